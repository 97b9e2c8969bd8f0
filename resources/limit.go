package resources

import (
	"iter"
	"math"
	"slices"
)

// Limit is an immutable set of bounds in which a missing name is unlimited and
// a zero forbids the resource. The zero Limit allows everything.
type Limit struct{ bounds list }

// NewLimit returns the limit with the given bounds. No name may appear twice.
func NewLimit(bounds ...Amount) (Limit, error) {
	return limitOf(newList(slices.Clone(bounds)))
}

// ParseLimit reads a limit in the form that [Parse] reads.
func ParseLimit(text string) (Limit, error) { return limitOf(parseList(text)) }

// MustParseLimit is [ParseLimit] for literals. It panics on an error.
func MustParseLimit(text string) Limit { return must(ParseLimit(text)) }

// LimitFromMap returns the limit for a map from names to quantities.
func LimitFromMap(quantities map[string]string) (Limit, error) {
	return limitOf(listFromMap(quantities))
}

func limitOf(l list, err error) (Limit, error) { return Limit{l}, err }

// Get returns the bound on one resource, or false if it is unlimited.
func (l Limit) Get(name string) (Amount, bool) { return l.bounds.get(name) }

// Len returns the number of resources that have a bound.
func (l Limit) Len() int { return len(l.bounds) }

// At returns the i'th bound in order of name. Like a slice, it panics unless
// 0 <= i < Len().
func (l Limit) At(i int) Amount { return l.bounds[i] }

// All yields the bounds in order of name.
func (l Limit) All() iter.Seq[Amount] { return slices.Values(l.bounds) }

// IsZero reports whether l is the zero Limit, which names no resource.
func (l Limit) IsZero() bool { return len(l.bounds) == 0 }

// Equal reports whether both limits have the same bounds.
func (l Limit) Equal(other Limit) bool { return l.bounds.equal(other.bounds) }

// Min returns the limit that allows only what both allow.
func (l Limit) Min(other Limit) Limit {
	switch {
	case other.IsZero():
		return l
	case l.IsZero():
		return other
	}
	return Limit{merge(l.bounds, other.bounds, math.MaxInt64, func(x, y int64) int64 { return min(x, y) })}
}

// Vector returns the bounds as amounts. What is unlimited becomes zero.
func (l Limit) Vector() Vector { return Vector{l.bounds.withoutZeros()} }

// String returns the form that [ParseLimit] reads. It is "" for the zero Limit.
func (l Limit) String() string { return l.bounds.String() }
