// Package index orders nodes, named by their slots, so that the best one with
// enough room is found without looking at the others. Lower scores come first,
// and ties go to the lower slot. No type here is safe for concurrent use.
package index

import (
	"math/bits"
	"slices"
)

// Lanes is the number of resources that a Room tells apart.
const Lanes = 8

// Room bounds what a node can give. Resources beyond Lanes share a lane, which
// holds their maximum: the index then skips less, but never too much.
type Room struct {
	lanes   int // those after are zero
	amounts [Lanes]int64
}

// Raise has the room be at least an amount, in the lane of a resource's column.
func (r *Room) Raise(column int, amount int64) {
	if lane := uint(column) % Lanes; amount > r.amounts[lane] {
		r.amounts[lane], r.lanes = amount, max(r.lanes, int(lane)+1)
	}
}

const fanout = 16

// A page is a node of the B+tree. In a branch, keys[i] is a lower bound of
// child i (unused for the first) and rooms[lane][i] no less than any room beneath it.
// That bound comes down only when it has misled a visit, so a node that fills costs no walk up the tree.
type page struct {
	len      int
	leaf     bool
	keys     [fanout]key
	children [fanout]*page
	// barren has a bit for each need that a visit did not find beneath child i, although its room covers it.
	barren [fanout]uint64
	// rooms is by lane first, so that unused lanes stay out of the processor's cache.
	rooms [Lanes][fanout]int64
}

// covers reports whether entry i has the room, in all the lanes of need.
func (p *page) covers(i int, need []int64) bool {
	for lane, n := range need {
		if p.rooms[lane%Lanes][i%fanout] < n {
			return false
		}
	}
	return true
}

// covering returns a bit for each entry that covers need. It takes no branch on the rooms, since the processor could not foresee those.
func (p *page) covering(need []int64) uint64 {
	entries := uint64(1)<<p.len - 1
	for lane := 0; lane < len(need) && entries != 0; lane++ {
		var short uint64
		rooms, n := &p.rooms[lane%Lanes], need[lane]
		for i := (p.len - 1) / 4 * 4; i >= 0; i -= 4 {
			four := rooms[i : i+4]
			short = pushLess(pushLess(pushLess(pushLess(short, four[3], n), four[2], n), four[1], n), four[0], n)
		}
		entries &^= short
	}
	return entries
}

// pushLess shifts a list of bits, and adds one that says whether a is less than b. Neither may be negative.
func pushLess(list uint64, a, b int64) uint64 {
	_, borrow := bits.Sub64(uint64(a), uint64(b), 0)
	list, _ = bits.Add64(list, list, borrow)
	return list
}

func (p *page) set(i int, k key, room []int64) {
	p.keys[i] = k
	for lane, n := range room {
		p.rooms[lane][i] = n
	}
}

// Ranked is a B+tree of nodes by score that skips any subtree in which nothing
// has enough room. It serves every shape. The zero value is empty.
type Ranked struct {
	root   *page
	lanes  int     // those in which any node ever had room
	places []place // by slot
	spare  []*page

	// One node may have most of one resource and another most of the next, so
	// that a subtree seems to have room which no node has. The needs that this
	// misleads get a bit with which to mark such subtrees.
	misled  map[*Room]uint64
	refused int // needs that found no bit left
	// No node before the slot lastFound has had room for lastNeed, which is nil once a node has moved or gained room.
	lastNeed  *Room
	lastFound int
}

type place struct {
	score int64
	leaf  *page // nil if the node is not there
	hint  int   // where in the leaf it was last seen
}

// find returns the node's entry in its leaf.
func (at *place) find(slot int) int {
	if at.hint < at.leaf.len && at.leaf.keys[at.hint%fanout].slot == slot {
		return at.hint
	}
	for at.hint = 0; at.leaf.keys[at.hint].slot != slot; {
		at.hint++
	}
	return at.hint
}

// Put adds a node or moves it.
func (r *Ranked) Put(slot int, score int64, room *Room) {
	r.lanes = max(r.lanes, room.lanes)
	k := newKey(score, slot)
	if slot < len(r.places) && r.places[slot].leaf != nil {
		at := &r.places[slot]
		if kept := at.leaf.update(at.find(slot), k, room.amounts[:r.lanes]); kept {
			at.score = score
			return
		}
		r.Delete(slot)
	}
	r.lastNeed = nil
	for len(r.places) <= slot {
		r.places = append(r.places, place{})
	}
	if r.root == nil {
		r.root = r.newPage(true)
	}
	if r.root.len == fanout {
		old := r.root
		r.root = r.newPage(false)
		r.root.len, r.root.children[0] = 1, old
		r.split(r.root, 0, k)
	}
	p := r.root
	for !p.leaf {
		i := p.childFor(k)
		if p.children[i].len == fanout {
			r.split(p, i, k)
			i = p.childFor(k)
		}
		for lane, n := range room.amounts[:r.lanes] {
			p.rooms[lane][i] = max(p.rooms[lane][i], n)
		}
		p.barren[i] = 0
		p = p.children[i]
	}
	i := p.len
	for i > 0 && k.before(p.keys[i-1]) {
		i--
	}
	p.open(i, r.lanes)
	p.set(i, k, room.amounts[:r.lanes])
	r.places[slot] = place{score, p, i}
}

// Score returns that of a node which is there.
func (r *Ranked) Score(slot int) int64 { return r.places[slot].score }

// Delete removes a node, if it is there.
func (r *Ranked) Delete(slot int) {
	if slot >= len(r.places) || r.places[slot].leaf == nil {
		return
	}
	old := r.places[slot]
	r.places[slot].leaf = nil
	if old.leaf.close(old.find(slot), r.lanes); old.leaf.len > 0 || old.leaf == r.root {
		return
	}
	r.prune(r.root, newKey(old.score, slot))
	for !r.root.leaf && r.root.len == 1 {
		r.root = r.root.children[0]
	}
}

// prune drops the empty pages on the way to k. They are not merged before: nodes move often, and pages refill.
func (r *Ranked) prune(p *page, k key) {
	i := p.childFor(k)
	child := p.children[i]
	if !child.leaf {
		r.prune(child, k)
	}
	if child.len == 0 {
		p.close(i, r.lanes)
		r.spare = append(r.spare, child)
	}
}

// update gives entry i another key and room, if it has no more room and can stand in the same place. One that is being filled mostly can.
func (p *page) update(i int, next key, room []int64) (kept bool) {
	old := p.keys[i]
	staysInPlace := next == old ||
		(next.before(old) && i > 0 && p.keys[i-1].before(next)) ||
		(old.before(next) && i+1 < p.len && next.before(p.keys[i+1]))
	if kept = staysInPlace && p.covers(i, room); kept {
		p.set(i, next, room)
	}
	return kept
}

// tighten brings the bound on child i's room down to that of its entries.
func (p *page) tighten(i, lanes int) {
	child := p.children[i]
	for lane := range lanes {
		p.rooms[lane][i] = slices.Max(child.rooms[lane][:child.len])
	}
}

func (r *Ranked) newPage(leaf bool) *page {
	n := len(r.spare)
	if n == 0 {
		return &page{leaf: leaf}
	}
	p := r.spare[n-1]
	r.spare, p.leaf, p.barren = r.spare[:n-1], leaf, [fanout]uint64{}
	return p
}

// split divides the full child i of parent, to make room for k.
func (r *Ranked) split(parent *page, i int, k key) {
	left, cut := parent.children[i], fanout/2
	if i == parent.len-1 && left.keys[fanout-1].before(k) { // equal nodes come in order, and would leave each page half empty
		cut = fanout - 2
	}
	right := r.newPage(left.leaf)
	copy(right.keys[:], left.keys[cut:])
	copy(right.children[:], left.children[cut:])
	copy(right.barren[:], left.barren[cut:])
	clear(left.children[cut:])
	left.len, right.len = cut, fanout-cut
	for j := 0; right.leaf && j < right.len; j++ {
		r.places[right.keys[j].slot].leaf = right
	}
	parent.open(i+1, r.lanes)
	parent.keys[i+1], parent.children[i+1] = right.keys[0], right
	parent.barren[i+1] = parent.barren[i]
	for lane := range r.lanes {
		stays, moves := left.rooms[lane][:cut], left.rooms[lane][cut:]
		copy(right.rooms[lane][:], moves)
		parent.rooms[lane][i], parent.rooms[lane][i+1] = slices.Max(stays), slices.Max(moves)
	}
}

// childFor returns the last child whose bound is not after k. Nodes mostly leave at one end of the order and come back at the other.
func (p *page) childFor(k key) int {
	last := p.len - 1
	if last == 0 || !k.before(p.keys[last]) {
		return last
	}
	i := 0
	for !k.before(p.keys[i+1]) {
		i++
	}
	return i
}

// open makes a gap at i.
func (p *page) open(i, lanes int) {
	if i < p.len {
		copy(p.keys[i+1:], p.keys[i:p.len])
		for lane := range lanes {
			copy(p.rooms[lane][i+1:], p.rooms[lane][i:p.len])
		}
		if !p.leaf {
			copy(p.children[i+1:], p.children[i:p.len])
			copy(p.barren[i+1:], p.barren[i:p.len])
		}
	}
	p.len++
}

// close removes entry i.
func (p *page) close(i, lanes int) {
	copy(p.keys[i:], p.keys[i+1:p.len])
	for lane := range lanes {
		copy(p.rooms[lane][i:], p.rooms[lane][i+1:p.len])
	}
	if !p.leaf {
		copy(p.children[i:], p.children[i+1:p.len])
		copy(p.barren[i:], p.barren[i+1:p.len])
		p.children[p.len-1] = nil
	}
	p.len--
}
