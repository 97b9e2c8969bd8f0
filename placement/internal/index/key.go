package index

import "math/bits"

// A key is a node's place in an order: one 128-bit number, so that comparing two takes no branch.
type key struct {
	score uint64 // shifted, so that the lowest is zero
	slot  int
}

func newKey(score int64, slot int) key { return key{uint64(score) ^ 1<<63, slot} }

// precedes is 1 if k comes before o, and else 0.
func (k key) precedes(o key) uint64 {
	_, borrow := bits.Sub64(uint64(k.slot), uint64(o.slot), 0)
	_, borrow = bits.Sub64(k.score, o.score, borrow)
	return borrow
}

func (k key) before(o key) bool { return k.precedes(o) != 0 }

// first returns whichever comes first. The processor could not foresee which.
func first(a, b key) key {
	choice := -a.precedes(b)
	return key{b.score ^ (a.score^b.score)&choice, b.slot ^ (a.slot^b.slot)&int(choice)}
}
