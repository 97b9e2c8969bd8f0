package table

import (
	"iter"
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
)

// Rows is a [Table] of large rows, which lie behind pointers. The version that lives
// on also lists them by slot, so that a lookup is one step. The zero value is empty.
type Rows[T any] struct {
	directory []*T // nil in a shared version
	table     Table[*T]
	shared    bool
}

// Share returns a version that costs nothing to make. It may be copied as a Table is.
func (r *Rows[T]) Share() Rows[T] { return Rows[T]{table: r.table, shared: true} }

// Fork returns a version that is as quick to read as r.
func (r *Rows[T]) Fork() Rows[T] { return Rows[T]{slices.Clone(r.directory), r.table, r.shared} }

// Len returns the number of rows.
func (r *Rows[T]) Len() int { return r.table.len }

// Get returns the row in slot, or nil.
func (r *Rows[T]) Get(slot int) *T {
	if slot < len(r.directory) {
		return r.directory[slot]
	}
	return r.table.Get(slot)
}

// All yields the rows in slot order.
func (r *Rows[T]) All() iter.Seq[*T] { return r.table.All() }

// Diff is [Diff] for rows.
func (r *Rows[T]) Diff(other *Rows[T], visit func(row, otherRow *T)) {
	Diff(&r.table, &other.table, visit)
}

// Add puts a row in the lowest free slot.
func (r *Rows[T]) Add(w *Writer, row *T) int {
	slot, place := r.table.Add(w)
	*place = row
	r.list(slot, row)
	return slot
}

// Insert puts a row in a slot, which must be free.
func (r *Rows[T]) Insert(w *Writer, slot int, row *T) {
	*r.table.Insert(w, slot) = row
	r.list(slot, row)
}

// Replace puts a row in place of the one in slot.
func (r *Rows[T]) Replace(w *Writer, slot int, row *T) {
	*r.table.Edit(w, slot) = row
	r.list(slot, row)
}

// Remove empties slot, which must exist.
func (r *Rows[T]) Remove(w *Writer, slot int) {
	r.table.Remove(w, slot)
	r.list(slot, nil)
	r.directory = slots.Trim(r.directory)
}

func (r *Rows[T]) list(slot int, row *T) {
	if !r.shared {
		r.directory = slots.Extend(r.directory, slot)
		r.directory[slot] = row
	}
}
