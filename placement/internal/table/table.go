// Package table holds the ledger's rows in copy-on-write chunks, so that a
// snapshot costs nothing until something is written, and a reader can find
// what differs between two versions without looking at the rest.
package table

import (
	"iter"
	"math/bits"

	"go.uber.org/atomic"
)

const (
	shift   = 4
	width   = 1 << shift
	allBits = 1<<width - 1

	// stampBlock is how many stamps a Writer draws from the shared counter at once.
	stampBlock = 1 << 10
)

// A Writer is the right to change chunks in place. Chunks made by any other
// Writer may be shared, and are copied first. It belongs to one goroutine.
type Writer struct {
	stamps *atomic.Uint64 // shared by all forks, so that no stamp is used twice
	id     uint64
	next   uint64
}

// NewWriter starts a family of Writers.
func NewWriter() Writer { return Writer{stamps: atomic.NewUint64(0)}.Fork() }

// Fork returns a Writer of the same family that owns nothing yet.
func (w Writer) Fork() Writer {
	first := w.stamps.Add(stampBlock)
	return Writer{stamps: w.stamps, id: first, next: first}
}

// ID is unique in the family and never zero. Rows use it to mark the slices that they own.
func (w *Writer) ID() uint64 { return w.id }

func (w *Writer) stamp() uint64 {
	if w.next++; w.next%stampBlock == 0 {
		w.next = w.stamps.Add(stampBlock)
	}
	return w.next
}

// A chunk at level 0 uses rows, and any other uses children.
type chunk[T any] struct {
	owner      uint64
	used, full uint16
	rows       *[width]T // in the same allocation
	children   [width]*chunk[T]
	// stamps holds the last write beneath each entry, or 0 if it is empty.
	// Equal stamps mean equal contents, in any two versions of a table.
	stamps [width]uint64
}

type leaf[T any] struct {
	chunk[T]
	storage [width]T
}

// A Table maps small integers, its slots, to rows. The zero value is empty.
// Copying a Table and giving each copy a fresh Writer makes two independent tables.
type Table[T any] struct {
	root *chunk[T]
	top  int // the root's level
	len  int
}

func digit(slot, level int) int { return slot >> (uint(level) * shift & 63) & (width - 1) }

// Len returns the number of rows.
func (t *Table[T]) Len() int { return t.len }

// Get returns the row in slot for reading, or nil. It is valid until the next write.
func (t *Table[T]) Get(slot int) *T {
	c := t.root
	if c == nil || slot>>(uint(t.top+1)*shift&63) != 0 {
		return nil
	}
	for level := t.top; level > 0; level-- {
		if c = c.children[digit(slot, level)]; c == nil {
			return nil
		}
	}
	i := slot & (width - 1)
	if c.used&(1<<i) == 0 {
		return nil
	}
	return &c.rows[i]
}

// own makes *link a chunk that w may change.
func own[T any](w *Writer, link **chunk[T], level int) *chunk[T] {
	if c := *link; c != nil && c.owner == w.id {
		return c
	}
	return replace(w, link, level)
}

func replace[T any](w *Writer, link **chunk[T], level int) *chunk[T] {
	old := *link
	var c *chunk[T]
	if level > 0 {
		if c = new(chunk[T]); old != nil {
			*c = *old
		}
	} else {
		l := new(leaf[T])
		if old != nil {
			l.used, l.full, l.stamps, l.storage = old.used, old.full, old.stamps, *old.rows
		}
		c, l.rows = &l.chunk, &l.storage
	}
	c.owner, *link = w.id, c
	return c
}

// Edit returns the row in slot, which must exist, for writing.
func (t *Table[T]) Edit(w *Writer, slot int) *T {
	stamp := w.stamp()
	c := own(w, &t.root, t.top)
	for level := t.top; level > 0; level-- {
		i := digit(slot, level)
		c.stamps[i] = stamp
		c = own(w, &c.children[i], level-1)
	}
	i := slot & (width - 1)
	c.stamps[i] = stamp
	return &c.rows[i]
}

// Add makes a zero row in the lowest free slot.
func (t *Table[T]) Add(w *Writer) (slot int, row *T) {
	if old := t.root; old != nil && old.full == allBits {
		t.root = &chunk[T]{owner: w.id, used: 1, full: 1}
		t.root.children[0], t.root.stamps[0] = old, w.stamp()
		t.top++
	}
	t.len++
	return add(w, own(w, &t.root, t.top), t.top, w.stamp())
}

func add[T any](w *Writer, c *chunk[T], level int, stamp uint64) (int, *T) {
	i := bits.TrailingZeros16(^c.full)
	c.used |= 1 << i
	c.stamps[i] = stamp
	if level == 0 {
		c.full = c.used
		return i, &c.rows[i]
	}
	child := own(w, &c.children[i], level-1)
	slot, row := add(w, child, level-1, stamp)
	if child.full == allBits {
		c.full |= 1 << i
	}
	return i<<(level*shift) | slot, row
}

// Remove empties slot, which must exist, and lets go of chunks that become empty.
func (t *Table[T]) Remove(w *Writer, slot int) {
	if t.len--; t.len == 0 {
		*t = Table[T]{}
		return
	}
	remove(w, own(w, &t.root, t.top), t.top, slot, w.stamp())
}

func remove[T any](w *Writer, c *chunk[T], level, slot int, stamp uint64) {
	i := digit(slot, level)
	c.full &^= 1 << i
	if level > 0 {
		child := own(w, &c.children[i], level-1)
		remove(w, child, level-1, slot, stamp)
		if child.used != 0 {
			c.stamps[i] = stamp
			return
		}
	} else {
		clear(c.rows[i : i+1])
	}
	c.used &^= 1 << i
	c.children[i], c.stamps[i] = nil, 0
}

// All yields the rows in slot order, for reading.
func (t *Table[T]) All() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) { walk(t.root, t.top, 0, yield) }
}

func walk[T any](c *chunk[T], level, prefix int, yield func(int, *T) bool) bool {
	if c == nil {
		return true
	}
	for used := c.used; used != 0; used &= used - 1 {
		i := bits.TrailingZeros16(used)
		if level == 0 && !yield(prefix<<shift|i, &c.rows[i]) {
			return false
		}
		if level > 0 && !walk(c.children[i], level-1, prefix<<shift|i, yield) {
			return false
		}
	}
	return true
}
