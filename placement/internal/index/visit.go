package index

import "math/bits"

// Visit calls yield, best first, for the nodes whose room covers need, until it
// returns false. The index knows a need by its address, so that must not be used for another.
func (r *Ranked) Visit(need *Room, yield func(slot int) bool) {
	if r.root == nil || need.lanes > r.lanes {
		return
	}
	v := visitor{need: need.amounts[:r.lanes], offered: -1}
	if leaf := r.leafOfLastFound(need); leaf != nil && leaf.covers(r.places[r.lastFound].find(r.lastFound), v.need) {
		if v.offered = r.lastFound; !yield(v.offered) {
			return
		}
	}
	if len(r.misled) > 0 {
		v.bit = r.misled[need]
	}
	if v.visit(r.root, yield); v.found > 0 {
		r.lastNeed, r.lastFound = need, v.first
	}
	if v.bit == 0 && v.wasted > 2 {
		r.giveBit(need)
	}
}

// leafOfLastFound returns that of the node with which to begin, or nil. Equal tasks mostly come in a row, and fill one node.
func (r *Ranked) leafOfLastFound(need *Room) *page {
	if need != r.lastNeed {
		return nil
	}
	return r.places[r.lastFound].leaf
}

func (r *Ranked) giveBit(need *Room) {
	const bits = 64
	if len(r.misled) == bits {
		if r.refused++; r.refused < 16*bits {
			return
		}
		r.root.forgetBarren() // the needs that have the bits may be long gone
		r.misled, r.refused = nil, 0
	}
	if r.misled == nil {
		r.misled = map[*Room]uint64{}
	}
	r.misled[need] = 1 << len(r.misled)
}

func (p *page) forgetBarren() {
	p.barren = [fanout]uint64{}
	for i := 0; !p.leaf && i < p.len; i++ {
		p.children[i].forgetBarren()
	}
}

type visitor struct {
	need           []int64
	bit            uint64
	found, wasted  int
	first, offered int // the slot that was found first, and one that the caller has had already or -1
}

func (v *visitor) visit(p *page, yield func(int) bool) (goOn bool) {
	// Unless nodes are packed, the first mostly has room.
	if p.len > 0 && p.covers(0, v.need) && !v.enter(p, 0, yield) {
		return false
	}
	for rest := p.covering(v.need) &^ 1; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros64(rest) % fanout; (p.leaf || p.barren[i]&v.bit == 0) && !v.enter(p, i, yield) {
			return false
		}
	}
	return true
}

// enter visits one entry that covers the need.
func (v *visitor) enter(p *page, i int, yield func(int) bool) (goOn bool) {
	if p.leaf {
		slot := p.keys[i].slot
		if v.found++; v.found == 1 {
			v.first = slot
		}
		return slot == v.offered || yield(slot)
	}
	if p.barren[i]&v.bit != 0 {
		return true
	}
	before := v.found
	if goOn = v.visit(p.children[i], yield); !goOn || v.found > before {
		return goOn
	}
	if p.tighten(i, len(v.need)); p.covers(i, v.need) {
		p.barren[i] |= v.bit
		v.wasted++
	}
	return true
}
