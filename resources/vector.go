package resources

import (
	"iter"
	"math"
	"slices"
)

// Vector is an immutable set of amounts in which a missing name is zero: a
// demand, a capacity or a usage. The zero Vector is empty.
type Vector struct{ amounts list }

// New returns the vector of the given amounts. No name may appear twice.
func New(amounts ...Amount) (Vector, error) {
	return vectorOf(newList(slices.Clone(amounts)))
}

// Parse reads a vector such as "cpu=2, memory=4Gi", with quantities as for
// [ParseAmount]. Empty text is the empty vector.
func Parse(text string) (Vector, error) { return vectorOf(parseList(text)) }

// MustParse is [Parse] for literals. It panics on an error.
func MustParse(text string) Vector { return must(Parse(text)) }

// FromMap returns the vector for a map from names to quantities.
func FromMap(quantities map[string]string) (Vector, error) {
	return vectorOf(listFromMap(quantities))
}

func vectorOf(l list, err error) (Vector, error) { return Vector{l.withoutZeros()}, err }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Get returns the amount of one resource, which is zero if v lacks it.
func (v Vector) Get(name string) Amount {
	a, _ := v.amounts.get(name)
	return a
}

// Len returns the number of resources whose amount is not zero.
func (v Vector) Len() int { return len(v.amounts) }

// At returns the i'th amount in order of name. Like a slice, it panics unless
// 0 <= i < Len().
func (v Vector) At(i int) Amount { return v.amounts[i] }

// All yields the amounts that are not zero, in order of name.
func (v Vector) All() iter.Seq[Amount] { return slices.Values(v.amounts) }

// IsZero reports whether every amount is zero.
func (v Vector) IsZero() bool { return len(v.amounts) == 0 }

// Equal reports whether every amount is the same. It takes constant time for
// copies of one Vector.
func (v Vector) Equal(other Vector) bool { return v.amounts.equal(other.amounts) }

// Add returns v + other, or [ErrOverflow].
func (v Vector) Add(other Vector) (Vector, error) {
	switch {
	case other.IsZero():
		return v, nil
	case v.IsZero():
		return other, nil
	}
	// The sum of two non-negative int64s overflows exactly when it turns negative.
	return refuseNegative(merge(v.amounts, other.amounts, 0, func(x, y int64) int64 { return x + y }), ErrOverflow)
}

// Sub returns v − other, or [ErrNegative] unless other fits in v.
func (v Vector) Sub(other Vector) (Vector, error) {
	return refuseNegative(merge(v.amounts, other.amounts, 0, func(x, y int64) int64 { return x - y }), ErrNegative)
}

func refuseNegative(l list, cause error) (Vector, error) {
	for _, a := range l {
		if a.units < 0 {
			return Vector{}, &Error{Resource: a.name, Err: cause}
		}
	}
	return Vector{l.withoutZeros()}, nil
}

// Mul returns v × n, or [ErrOverflow], or [ErrNegative] if an amount would be negative.
func (v Vector) Mul(n int64) (Vector, error) {
	switch {
	case n == 0 || v.IsZero():
		return Vector{}, nil
	case n < 0:
		return Vector{}, &Error{Resource: v.amounts[0].name, Err: ErrNegative}
	}
	product := slices.Clone(v.amounts)
	for i, a := range product {
		if a.units > math.MaxInt64/n {
			return Vector{}, &Error{Resource: a.name, Err: ErrOverflow}
		}
		product[i].units *= n
	}
	return Vector{product}, nil
}

// Excess returns how far v is above other: max(v − other, 0) for each resource.
func (v Vector) Excess(other Vector) Vector {
	return v.combine(other, func(x, y int64) int64 { return max(x-y, 0) })
}

// Min returns the smaller amount of each resource.
func (v Vector) Min(other Vector) Vector {
	return v.combine(other, func(x, y int64) int64 { return min(x, y) })
}

// Max returns the larger amount of each resource.
func (v Vector) Max(other Vector) Vector {
	return v.combine(other, func(x, y int64) int64 { return max(x, y) })
}

func (v Vector) combine(other Vector, f func(x, y int64) int64) Vector {
	return Vector{merge(v.amounts, other.amounts, 0, f).withoutZeros()}
}

// Fits reports whether no amount of v is larger than that of in.
func (v Vector) Fits(in Vector) bool {
	for _, a := range v.amounts {
		if a.units > in.amounts.units(a.name) {
			return false
		}
	}
	return true
}

// Within reports whether v respects every bound that the limit names.
func (v Vector) Within(limit Limit) bool {
	for _, bound := range limit.bounds {
		if v.amounts.units(bound.name) > bound.units {
			return false
		}
	}
	return true
}

// String returns the form that [Parse] reads. It is "" for the empty vector.
func (v Vector) String() string { return v.amounts.String() }
