package resources

import (
	"slices"
	"strings"
)

// A list is what Vector and Limit share: sound amounts, sorted by name, with
// no name twice. It is never written once built, and is nil when empty.
type list []Amount

// newList takes ownership of amounts.
func newList(amounts []Amount) (list, error) {
	if len(amounts) == 0 {
		return nil, nil
	}
	slices.SortFunc(amounts, func(a, b Amount) int { return strings.Compare(a.name, b.name) })
	for i, a := range amounts {
		if err := a.check(); err != nil {
			return nil, err
		}
		if i > 0 && a.name == amounts[i-1].name {
			return nil, &Error{Resource: a.name, Err: ErrDuplicate}
		}
	}
	return amounts, nil
}

func (l list) get(name string) (Amount, bool) {
	// Most lists have a handful of names, for which == beats ordering strings.
	const short = 8
	for len(l) > short {
		if mid := len(l) / 2; name < l[mid].name {
			l = l[:mid]
		} else {
			l = l[mid:]
		}
	}
	for i := range l {
		if l[i].name == name {
			return l[i], true
		}
	}
	return Amount{name: name}, false
}

func (l list) units(name string) int64 {
	a, _ := l.get(name)
	return a.units
}

func (l list) equal(other list) bool {
	if len(l) != len(other) {
		return false
	}
	return len(l) == 0 || &l[0] == &other[0] || slices.Equal(l, other)
}

func (l list) withoutZeros() list {
	isZero := func(a Amount) bool { return a.units == 0 }
	if !slices.ContainsFunc(l, isZero) {
		return l
	}
	if l = slices.DeleteFunc(slices.Clone(l), isZero); len(l) == 0 {
		return nil
	}
	return l
}

// merge applies f to the two quantities of every name in either list. A list
// that lacks the name contributes missing.
func merge(a, b list, missing int64, f func(x, y int64) int64) list {
	if len(a)+len(b) == 0 {
		return nil
	}
	out := make(list, 0, max(len(a), len(b)))
	for len(a)+len(b) > 0 {
		switch {
		case len(a) > 0 && len(b) > 0 && a[0].name == b[0].name:
			out = append(out, Amount{name: a[0].name, units: f(a[0].units, b[0].units)})
			a, b = a[1:], b[1:]
		case len(b) == 0 || len(a) > 0 && a[0].name < b[0].name:
			out = append(out, Amount{name: a[0].name, units: f(a[0].units, missing)})
			a = a[1:]
		default:
			out = append(out, Amount{name: b[0].name, units: f(missing, b[0].units)})
			b = b[1:]
		}
	}
	return out
}
