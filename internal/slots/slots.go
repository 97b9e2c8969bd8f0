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

const pageSize = 128

// Paged is a table that grows without moving its rows. The zero value is empty.
type Paged[T any] struct {
	pages [][]T // the nil check of a pointer to an array would fetch a second cache line
}

// Len returns the number of rows, which is never less than was asked for.
func (p *Paged[T]) Len() int { return len(p.pages) * pageSize }

// At returns a row that the table has.
func (p *Paged[T]) At(index int) *T { return &p.pages[uint(index)/pageSize][uint(index)%pageSize] }

// Find is At for any index. It returns nil beyond the end.
func (p *Paged[T]) Find(index int) *T {
	if page := uint(index) / pageSize; page < uint(len(p.pages)) {
		return &p.pages[page][uint(index)%pageSize]
	}
	return nil
}

// Extend adds zero rows until the table has the index.
func (p *Paged[T]) Extend(index int) {
	for index >= p.Len() {
		p.pages = append(p.pages, make([]T, pageSize))
	}
}

// Emptied returns a list with no entries. It keeps the memory of a short one for its next use, and nothing that it pointed to.
func Emptied[T any](list []T) []T {
	if cap(list) > 256 {
		return nil
	}
	clear(list)
	return list[:0]
}

// Trim drops the empty rows at the end of a table, and its memory if all are empty.
func Trim[T any](table []*T) []*T {
	for len(table) > 0 && table[len(table)-1] == nil {
		table = table[:len(table)-1]
	}
	if len(table) == 0 {
		return nil
	}
	return table
}
