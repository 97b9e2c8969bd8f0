// Package slots helps with tables that are indexed by small numbers.
package slots

import "slices"

// Extend grows s with zeros until it has the index.
func Extend[S ~[]T, T any](s S, index int) S {
	if index < len(s) {
		return s
	}
	if index >= cap(s) { // append would grow a long table by only a quarter
		s = slices.Grow(s, max(index+1-len(s), len(s)))
	}
	return append(s, make(S, index+1-len(s))...)
}
