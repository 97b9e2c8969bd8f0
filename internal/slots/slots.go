// Package slots helps with tables that are indexed by small numbers.
package slots

// Extend grows s with zeros until it has the index.
func Extend[S ~[]T, T any](s S, index int) S {
	if index < len(s) {
		return s
	}
	return append(s, make(S, index+1-len(s))...)
}
