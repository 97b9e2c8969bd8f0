package resources

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/exp/constraints"
)

const (
	milliPerWhole = 1000
	// maxNameBytes fits the longest Kubernetes name: a DNS subdomain, a slash and 63 bytes.
	maxNameBytes = 317
)

// Integer is any integer type.
type Integer interface{ constraints.Integer }

// Fractional reports whether the resource counts thousandths. That is so for
// "cpu" and for names that end in "gpu".
func Fractional(name string) bool {
	return name == "cpu" || strings.HasSuffix(name, "gpu")
}

// Amount is an exact quantity of one resource. Amounts may be compared with ==.
type Amount struct {
	name  string
	units int64 // thousandths of a fractional resource, whole units of any other
	flaw  flaw
}

// A flaw is why a constructor could not represent its argument. It travels in
// the Amount so that Whole and Milli can be nested in a call of New.
type flaw uint8

const (
	sound flaw = iota
	negative
	tooLarge
	tooFine
)

func (f flaw) err() error {
	switch f {
	case negative:
		return ErrNegative
	case tooLarge:
		return ErrOverflow
	case tooFine:
		return ErrPrecision
	default:
		return nil
	}
}

// Whole returns n whole units of a resource. A bad name or value is reported
// by [New] or [NewLimit]; until then a bad value reads as zero.
func Whole[N Integer](name string, n N) Amount {
	scale := uint64(1)
	if Fractional(name) {
		scale = milliPerWhole
	}
	switch {
	case n < 0:
		return Amount{name: name, flaw: negative}
	case uint64(n) > math.MaxInt64/scale:
		return Amount{name: name, flaw: tooLarge}
	}
	return Amount{name: name, units: int64(uint64(n) * scale)}
}

// Milli returns n thousandths of a resource. Unless the resource is
// [Fractional], n must be a multiple of 1000. Bad input is treated as by [Whole].
func Milli[N Integer](name string, n N) Amount {
	switch {
	case n < 0:
		return Amount{name: name, flaw: negative}
	case !Fractional(name):
		if uint64(n)%milliPerWhole != 0 {
			return Amount{name: name, flaw: tooFine}
		}
		return Amount{name: name, units: int64(uint64(n) / milliPerWhole)}
	case uint64(n) > math.MaxInt64:
		return Amount{name: name, flaw: tooLarge}
	}
	return Amount{name: name, units: int64(n)}
}

// Units returns n of a resource's smallest unit: thousandths if it is [Fractional], and otherwise whole ones. Bad input is treated as by [Whole].
func Units(name string, n int64) Amount {
	if n < 0 {
		return Amount{name: name, flaw: negative}
	}
	return Amount{name: name, units: n}
}

// Units returns the quantity in its resource's smallest unit, for arithmetic among amounts of that one resource.
func (a Amount) Units() int64 { return a.units }

// Name returns the name of the resource.
func (a Amount) Name() string { return a.name }

// Whole returns the quantity in whole units, rounded up.
func (a Amount) Whole() int64 {
	if !Fractional(a.name) || a.units == 0 {
		return a.units
	}
	return (a.units-1)/milliPerWhole + 1
}

// Milli returns the quantity in thousandths, or false if that overflows.
func (a Amount) Milli() (int64, bool) {
	switch {
	case Fractional(a.name):
		return a.units, true
	case a.units > math.MaxInt64/milliPerWhole:
		return 0, false
	}
	return a.units * milliPerWhole, true
}

// String returns the name and the quantity, as in "cpu=500m".
func (a Amount) String() string { return a.name + "=" + a.Quantity() }

func (a Amount) check() error {
	if err := checkName(a.name); err != nil {
		return err
	}
	if a.flaw != sound {
		return &Error{Resource: a.name, Err: a.flaw.err()}
	}
	return nil
}

func checkName(name string) error {
	reserved := func(r rune) bool {
		return r == '=' || r == ',' || unicode.IsSpace(r) || unicode.IsControl(r)
	}
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, reserved) {
		return &Error{Resource: name, Err: fmt.Errorf(
			"%w: want 1 to %d bytes of text with no space, control character, '=' or ','", ErrName, maxNameBytes)}
	}
	return nil
}
