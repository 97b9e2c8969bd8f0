// Package input bounds the text and the times that users give, so that all
// which is accepted comes back the same from JSON, and no error grows with its input.
package input

import (
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"
)

// The limits.
const (
	// MaxText is the most bytes in an id, a name, or a label's key or value.
	MaxText = 1024
	// MaxList is the most entries in one list or map of such texts.
	MaxList = 100_000
	// MaxResources is the most resources in one demand, capacity or limit.
	MaxResources = 256
)

// quoted is how many characters of a text an error shows.
const quoted = 200

// Quote returns a text in quotes, or only its start if it is long.
func Quote(text string) string {
	count := 0
	for i := range text {
		if count == quoted {
			return strconv.Quote(text[:i]) + "…"
		}
		count++
	}
	return strconv.Quote(text)
}

// Text checks one text, which the error calls what.
func Text(what, text string) error { return TextUpTo(MaxText, what, text) }

// TextUpTo is Text with another limit.
func TextUpTo(most int, what, text string) error {
	switch {
	case len(text) > most:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(text), most)
	case !utf8.ValidString(text): // JSON would replace the bad bytes, and so rename it
		return fmt.Errorf("%s is not valid UTF-8: %s", what, Quote(text))
	}
	return nil
}

// Count checks the length of a list.
func Count(what string, count, most int) error {
	if count > most {
		return fmt.Errorf("there are %d %s, and the limit is %d", count, what, most)
	}
	return nil
}

// Texts checks a list of texts.
func Texts(what string, texts []string) error {
	err := Count(what, len(texts), MaxList)
	for i := 0; err == nil && i < len(texts); i++ {
		if Text("", texts[i]) != nil {
			err = Text("one of the "+what, texts[i])
		}
	}
	return err
}

// Map checks the keys of a map, and its values with check. Of several faults it gives that of the least key.
func Map[V any](what string, m map[string]V, check func(what string, value V) error) error {
	if len(m) == 0 {
		return nil
	}
	if err := Count(what, len(m), MaxList); err != nil {
		return err
	}
	var least string
	var fault error
	for key, value := range m {
		if Text("", key) == nil && check("", value) == nil || fault != nil && least < key {
			continue
		}
		least, fault = key, Text("a key of the "+what, key)
		if fault == nil {
			fault = check("value of "+Quote(key), value)
		}
	}
	return fault
}

// Time checks that JSON can write a time, and reads back the same instant.
func Time(what string, t time.Time) error {
	if isOrdinary(t) {
		return nil
	}
	const secondsInDay = 24 * 60 * 60
	if year := t.Year(); year < 0 || year > 9999 {
		return fmt.Errorf("%s is in the year %d, and must be between 0 and 9999", what, year)
	}
	if _, offset := t.Zone(); offset%60 != 0 || max(offset, -offset) >= secondsInDay {
		return fmt.Errorf("%s is in a zone %d s from UTC, which must be whole minutes and less than a day", what, offset)
	}
	return nil
}

// lastYear leaves room for the longest duration, so that every deadline is a valid time too.
const lastYear = 9700

// Now checks the time of a call.
func Now(t time.Time) error {
	if isOrdinary(t) {
		return nil
	}
	if year := t.Year(); year > lastYear {
		return fmt.Errorf("the time is in the year %d, and must be no later than %d", year, lastYear)
	}
	return Time("the time", t)
}

// isOrdinary reports whether a time is in UTC and far from the last year, which spares a look at the calendar.
func isOrdinary(t time.Time) bool {
	const year1, year4147 = -62135596800, 1 << 36
	seconds := t.Unix()
	return seconds >= year1 && seconds < year4147 && t.Location() == time.UTC
}
