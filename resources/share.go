package resources

import (
	"math/bits"
	"strconv"
)

// Share is an exact ratio, from zero to infinity. The zero Share is 0. Compare
// shares with [Share.Compare].
type Share struct {
	_   [0]func() // == would tell 1/2 from 2/4
	num int64
	// denLess1 is the denominator minus one, so that the zero value is 0/1 and
	// Compare needs no special case.
	denLess1 int64
}

// Ratio returns num/den. It is 0 if num is 0, and otherwise infinite if den is
// 0. A negative argument counts as 0.
func Ratio(num, den int64) Share {
	if num <= 0 {
		return Share{}
	}
	return Share{num: num, denLess1: max(den, 0) - 1}
}

// DominantShare returns the largest ratio of used to total over all resources.
// It is infinite if something is used of which the total has none.
func DominantShare(used, total Vector) Share {
	var dominant Share
	for _, a := range used.amounts {
		if s := Ratio(a.units, total.amounts.units(a.name)); s.Compare(dominant) > 0 {
			dominant = s
		}
	}
	return dominant
}

// Compare returns -1, 0 or +1 as s is less than, equal to or greater than
// other. All infinite shares are equal.
func (s Share) Compare(other Share) int {
	hi, lo := bits.Mul64(uint64(s.num), uint64(other.denLess1+1))
	otherHi, otherLo := bits.Mul64(uint64(other.num), uint64(s.denLess1+1))
	if hi != otherHi {
		lo, otherLo = hi, otherHi
	}
	if lo < otherLo {
		return -1
	}
	if lo > otherLo {
		return 1
	}
	return 0
}

// Float64 returns an approximation, for display.
func (s Share) Float64() float64 { return float64(s.num) / float64(s.denLess1+1) }

// String returns a rounded percentage such as "37.5%", or "infinite".
func (s Share) String() string {
	if s.denLess1 < 0 {
		return "infinite"
	}
	return strconv.FormatFloat(100*s.Float64(), 'f', 1, 64) + "%"
}
