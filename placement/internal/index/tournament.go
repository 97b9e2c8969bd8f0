package index

import (
	"math"
	"slices"
)

// absent loses to every node.
var absent = key{math.MaxUint64, math.MaxInt}

// A Tournament ranks the nodes that fit one shape. An update costs far less
// than in Ranked, which matters when every live shape must see every change.
// The zero value is empty.
type Tournament struct {
	// winners is a binary tree in an array: the root is 1, and slot s is len/2 + s.
	winners []key
}

// Put adds a node or changes its score.
func (t *Tournament) Put(slot int, score int64) {
	if slot >= len(t.winners)/2 {
		t.grow(slot)
	}
	t.set(slot, newKey(score, slot))
}

// Delete removes a node, if it is there.
func (t *Tournament) Delete(slot int) {
	if slot < len(t.winners)/2 {
		t.set(slot, absent)
	}
}

func (t *Tournament) set(slot int, k key) {
	winners := t.winners
	for i := uint(len(winners)/2 + slot); i > 0 && winners[i] != k; i /= 2 {
		winners[i], k = k, first(k, winners[i^1])
	}
}

func (t *Tournament) grow(slot int) {
	old := t.winners[len(t.winners)/2:]
	size := max(len(old), fanout)
	for size <= slot {
		size *= 2
	}
	t.winners = slices.Repeat([]key{absent}, 2*size)
	for s, k := range old {
		t.set(s, k)
	}
}

// Visit calls yield for each node, best first, until it returns false.
func (t *Tournament) Visit(yield func(slot int) bool) {
	if len(t.winners) == 0 || t.winners[1] == absent || !yield(t.winners[1].slot) {
		return
	}
	// The runner-up is the winner once the winner is out. All are put back after.
	var out []key
	for {
		out = append(out, t.winners[1])
		t.set(t.winners[1].slot, absent)
		if t.winners[1] == absent || !yield(t.winners[1].slot) {
			break
		}
	}
	for _, k := range out {
		t.set(k.slot, k)
	}
}
