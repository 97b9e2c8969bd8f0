// Package text writes the simulator's numbers and names for people to read.
package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Span writes a length of time, rounded to its two largest units.
func Span(seconds float64) string {
	if seconds < 59.95 {
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	}
	whole := int64(math.Round(seconds))
	switch minutes, hours := (whole+30)/60, (whole+1800)/3600; {
	case whole < 3600:
		return pair(whole/60, "m", whole%60, "s")
	case minutes < 24*60:
		return pair(minutes/60, "h", minutes%60, "m")
	default:
		return pair(hours/24, "d", hours%24, "h")
	}
}

func pair(large int64, largeUnit string, small int64, smallUnit string) string {
	if small == 0 {
		return fmt.Sprint(large, largeUnit)
	}
	return fmt.Sprint(large, largeUnit, small, smallUnit)
}

// Instant writes a time as a scenario would, to the microsecond.
func Instant(seconds float64) string {
	s := (time.Duration(math.Round(seconds*1e6)) * time.Microsecond).String()
	return strings.Replace(strings.Replace(s, "m0s", "m", 1), "h0m", "h", 1)
}

// Count writes a number with a noun that takes an s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Plain quotes a user's text if a terminal might not show it as it is.
func Plain(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}
