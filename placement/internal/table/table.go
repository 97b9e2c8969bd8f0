// Package table holds the ledger's rows in copy-on-write chunks, so that a
// snapshot costs nothing until something is written, and a reader can find
// what differs between two versions without looking at the rest.
package table

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
)

const (
	shift   = 4
	width   = 1 << shift
	allBits = 1<<width - 1
)

// A branch at level 1 uses leaves, and any higher one uses branches. All that
// is known about a leaf is here, so that reaching a row touches no more of it.
type branch[T any] struct {
	owner      uint64
	used, full uint16
	owned      uint16 // the leaves that the owner may change
	leaves     [width]*[width]T
	rowsUsed   [width]uint16
	branches   [width]*branch[T]
}

// A Table maps small integers, its slots, to rows. The zero value is empty.
// Copying a Table and giving each copy a fresh Writer makes two independent tables.
type Table[T any] struct {
	root *branch[T]
	top  int // the root's level
	len  int
	// directory lists the leaves of the version that lives on, so that reaching a row is one step.
	directory []listed[T]
	isListed  bool
	// filling is the branch of level 1 that has had the last Add, for the slot lastAdded. It is nil once a slot before that may be free.
	filling   *branch[T]
	lastAdded int
}

type listed[T any] struct {
	rows  *[width]T // nil if the leaf has no row
	owner uint64    // a writer that may change it in place, or zero
}

// Listed returns an empty table that is quicker to read and to edit. It must be copied by [Table.Share] or [Table.Fork].
func Listed[T any]() Table[T] { return Table[T]{isListed: true} }

// Share returns a version that costs nothing to make.
func (t *Table[T]) Share() Table[T] { return Table[T]{root: t.root, top: t.top, len: t.len} }

// Fork returns a version that is as quick as t.
func (t *Table[T]) Fork() Table[T] {
	fork := *t
	fork.directory = slices.Clone(t.directory)
	return fork
}

// list enters in the directory a slot's leaf, which w has just written.
func (t *Table[T]) list(w *Writer, slot int) {
	i := slot >> shift
	if !t.isListed {
		return
	}
	t.directory = slots.Extend(t.directory, i)
	t.directory[i] = listed[T]{t.leafOf(slot), w.id}
	for last := len(t.directory) - 1; last >= 0 && t.directory[last].rows == nil; last-- {
		t.directory = t.directory[:last]
	}
}

// ownsListed reports whether the directory has a slot's leaf, and w may change that.
func (t *Table[T]) ownsListed(w *Writer, slot int) bool {
	i := slot >> shift
	return i < len(t.directory) && t.directory[i].owner == w.id && t.directory[i].rows != nil
}

func digit(slot, level int) int { return slot >> (uint(level) * shift & 63) & (width - 1) }

// within reports whether a tree whose root is at a level has room for a slot.
func within(slot, level int) bool { return slot>>(uint(level+1)*shift&63) == 0 }

// Len returns the number of rows.
func (t *Table[T]) Len() int { return t.len }

// Get returns the row in slot, or the zero value.
func (t *Table[T]) Get(slot int) (row T) {
	var leaf *[width]T
	if i := uint(slot) >> shift; i < uint(len(t.directory)) {
		leaf = t.directory[i].rows
	} else if !t.isListed {
		leaf = t.leafOf(slot)
	}
	if leaf != nil {
		row = leaf[uint(slot)%width]
	}
	return row
}

// branchOf returns that of level 1 above a slot, or nil.
func (t *Table[T]) branchOf(slot int) *branch[T] {
	b := t.root
	for level := t.top; level > 1 && b != nil; level-- {
		b = b.branches[digit(slot, level)]
	}
	return b
}

func (t *Table[T]) leafOf(slot int) *[width]T {
	b := t.branchOf(slot)
	if b == nil || !within(slot, t.top) {
		return nil
	}
	return b.leaves[digit(slot, 1)]
}

// own makes *link a branch that w may change.
func own[T any](w *Writer, link **branch[T]) *branch[T] {
	b := *link
	if b == nil || b.owner != w.id {
		b = copied(b)
		b.owner, b.owned, *link = w.id, 0, b
	}
	return b
}

// ownLeaf returns a leaf that the branch's owner may change.
func (b *branch[T]) ownLeaf(i int) *[width]T {
	if l := b.leaves[i]; l != nil && b.owned&(1<<i) != 0 {
		return l
	}
	l := copied(b.leaves[i])
	b.leaves[i], b.owned = l, b.owned|1<<i
	return l
}

// Edit returns the row in slot, which must exist, for writing.
func (t *Table[T]) Edit(w *Writer, slot int) *T {
	if t.ownsListed(w, slot) {
		return &t.directory[slot>>shift].rows[uint(slot)%width]
	}
	b := t.branchOf(slot)
	if b.owner != w.id { // whoever owns a branch owns the path to it
		b = own(w, &t.root)
		for level := t.top; level > 1; level-- {
			b = own(w, &b.branches[digit(slot, level)])
		}
	}
	row := &b.ownLeaf(digit(slot, 1))[digit(slot, 0)]
	t.list(w, slot)
	return row
}

// Add makes a zero row in the lowest free slot.
func (t *Table[T]) Add(w *Writer) (slot int, row *T) {
	t.len++
	if row = t.addBesideTheLast(w); row != nil {
		return t.lastAdded, row
	}
	if t.root == nil || t.root.full == allBits {
		t.grow(w)
	}
	if slot, row = own(w, &t.root).add(w, t.top, lowestFree); !t.ownsListed(w, slot) {
		t.list(w, slot)
	}
	t.filling, t.lastAdded = t.branchOf(slot), slot
	return slot, row
}

// addBesideTheLast is Add with no walk down the tree, or nil if the next slot is taken or would change more than its leaf. Rows mostly come in batches.
func (t *Table[T]) addBesideTheLast(w *Writer) *T {
	slot, b := t.lastAdded+1, t.filling
	if b == nil || b.owner != w.id || slot%width == 0 {
		return nil
	}
	i, bit := digit(slot, 1), uint16(1)<<digit(slot, 0)
	if b.rowsUsed[i]&bit != 0 || b.rowsUsed[i]|bit == allBits {
		return nil
	}
	b.rowsUsed[i], t.lastAdded = b.rowsUsed[i]|bit, slot
	return &b.leaves[i][digit(slot, 0)]
}

// Insert makes a zero row in a slot, which must be free.
func (t *Table[T]) Insert(w *Writer, slot int) *T {
	for t.top == 0 || !within(slot, t.top) {
		t.grow(w)
	}
	t.len++
	_, row := own(w, &t.root).add(w, t.top, slot)
	t.list(w, slot)
	return row
}

// grow adds a level above the root.
func (t *Table[T]) grow(w *Writer) {
	t.top++
	if old := t.root; old != nil {
		t.root = &branch[T]{owner: w.id, used: 1}
		t.root.branches[0] = old
		if old.full == allBits {
			t.root.full = 1
		}
	}
}

// lowestFree stands for whichever free slot is the lowest.
const lowestFree = -1

// choose returns the entry that leads to a slot, given which entries at that level are full.
func choose(slot, level int, full uint16) int {
	if slot == lowestFree {
		return bits.TrailingZeros16(^full)
	}
	return digit(slot, level)
}

func (b *branch[T]) add(w *Writer, level, wanted int) (slot int, row *T) {
	i := choose(wanted, level, b.full)
	var full uint16
	if level > 1 {
		child := own(w, &b.branches[i])
		slot, row = child.add(w, level-1, wanted)
		full = child.full
	} else {
		slot = choose(wanted, 0, b.rowsUsed[i])
		b.rowsUsed[i] |= 1 << slot
		row, full = &b.ownLeaf(i)[slot], b.rowsUsed[i]
	}
	if b.used |= 1 << i; full == allBits {
		b.full |= 1 << i
	}
	return i<<(level*shift) | slot, row
}

// Remove empties slot, which must exist, and lets go of chunks that become empty.
func (t *Table[T]) Remove(w *Writer, slot int) {
	if t.len--; t.len == 0 {
		*t = Table[T]{isListed: t.isListed}
		return
	}
	t.filling = nil
	own(w, &t.root).remove(w, t.top, slot)
	t.list(w, slot)
}

func (b *branch[T]) remove(w *Writer, level, slot int) {
	i := digit(slot, level)
	var left uint16
	if level > 1 {
		child := own(w, &b.branches[i])
		child.remove(w, level-1, slot)
		left = child.used
	} else {
		b.rowsUsed[i] &^= 1 << digit(slot, 0)
		b.ownLeaf(i)[digit(slot, 0)], left = *new(T), b.rowsUsed[i]
	}
	if b.full &^= 1 << i; left == 0 {
		b.used, b.owned = b.used&^(1<<i), b.owned&^(1<<i)
		b.branches[i], b.leaves[i] = nil, nil
	}
}

// All yields the rows in slot order.
func (t *Table[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) { t.root.walk(yield) }
}

func (b *branch[T]) walk(yield func(T) bool) bool {
	for i := 0; b != nil && i < width; i++ {
		if !b.branches[i].walk(yield) {
			return false
		}
		for used := b.rowsUsed[i]; used != 0; used &= used - 1 {
			if !yield(b.leaves[i][bits.TrailingZeros16(used)]) {
				return false
			}
		}
	}
	return true
}
