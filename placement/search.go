package placement

import (
	"cmp"
	"iter"
	"slices"
)

// fewNodes is how many nodes are quicker to look at than to index.
const fewNodes = 48

// An orderedSet is AllNodes, or a part of it.
type orderedSet struct {
	scorer  *scorer
	scope   scope
	indexes *indexes
}

// Candidates yields in the order that held when the iteration began, the nodes that fit when their turn comes.
func (s *orderedSet) Candidates(v View, shape *Shape) iter.Seq[*Node] {
	return func(yield func(*Node) bool) { s.search(v, shape, false, yield) }
}

// search is told if yield will stop at the first node.
func (s *orderedSet) search(v View, shape *Shape, firstOnly bool, yield func(*Node) bool) {
	v.s = v.state()
	by := s.scorer
	for by.choose != nil {
		by = cmp.Or(by.choose(v).scorer, s.indexes.zeroOrder.scorer)
	}
	if shape == nil || !by.valid() || !s.scope.admitsPartition(shape.filter.partition) {
		return
	}
	offer := func(slot int) bool {
		row := v.s.nodes.Get(slot)
		return row == nil || !(NodeState{row, v}).Fits(shape) || yield(row.node)
	}
	if s.scope.named {
		s.searchFew(v, shape, by, s.namedSlots(v), offer)
		return
	}
	key := indexKey{origin: v.s.origin, scorer: by, assume: v.assume, scope: s.scope.labels.key, filter: shape.filter.key}
	if by.shape != nil && !by.soonest {
		key.shape = shape
	}
	x := s.indexes.take(&key, v.s.nodes.Len())
	if x == nil {
		matches := slices.Concat(shape.filter.matches, s.scope.labels.matches)
		if slots, areFew := v.s.labelledSlots(matches, fewNodes); areFew {
			s.searchFew(v, shape, by, slots, offer)
			return
		}
		if firstOnly && s.searchShared(v, shape, key, offer) {
			return
		}
		x = newNodeIndex(v, key, shape.filter, s.scope.labels)
	}
	// If a user's function panics, the index is dropped rather than put back half done.
	x.advance(v)
	if len(shape.tallies) > 0 {
		x.visit(v, shape, x.closed.offerer(v, shape, yield))
	} else {
		x.visit(v, shape, offer)
	}
	s.indexes.put(x, v.s.nodes.Len())
}

func (x *nodeIndex) visit(v View, shape *Shape, offer func(slot int) bool) {
	switch {
	case x.key.shape != nil:
		x.tournament.Visit(offer)
	case x.key.scorer.soonest:
		x.timeline.visit(v, shape, offer)
	default:
		x.ranked.Visit(&shape.room, offer)
	}
}

// scored is a node's slot with its score.
type scored struct {
	score int64
	slot  int
}

func (a scored) compare(b scored) int { return cmp.Or(cmp.Compare(a.score, b.score), a.slot-b.slot) }

func (s *orderedSet) namedSlots(v View) []int {
	slots := make([]int, 0, len(s.scope.names))
	for _, name := range s.scope.names {
		if row := v.s.nodeNamed(name); row != nil {
			slots = append(slots, row.node.slot)
		}
	}
	return slots
}

func (s *orderedSet) searchFew(v View, shape *Shape, by *scorer, slots []int, offer func(slot int) bool) {
	var buffer [8]scored
	ranking := buffer[:0]
	for _, slot := range slots {
		n := NodeState{v.s.nodes.Get(slot), v}
		if s.scope.labels.matchesLabels(n.row.node) && n.hasRoom(shape) {
			ranking = append(ranking, scored{by.score(n, shape), slot})
		}
	}
	slices.SortFunc(ranking, scored.compare)
	for _, n := range ranking {
		if !offer(n.slot) {
			return
		}
	}
}

// hasRoom is the part of the fit that an index can keep, since it depends on the node alone.
func (n NodeState) hasRoom(shape *Shape) bool {
	return shape != nil && shape.belongs(n.row.node) == 0 && n.row.lacks(shape, n.view.assume, nil).cause == 0
}

// labelledSlots returns the nodes that satisfy the narrowest of the matches, if there are any matches and those are not too many.
func (s *state) labelledSlots(matches []match, most int) (fewest []int, listed bool) {
	// Raising the bound by steps keeps the cost near that of the narrowest match, wherever it stands.
	for bound := fewNodes; len(matches) > 0 && bound <= most; bound *= 8 {
		for _, m := range matches {
			var slots []int
			for _, value := range m.values {
				for n := range (View{s: s}).Domain(m.label, value) {
					if slots = append(slots, n.row.node.slot); len(slots) > bound {
						break
					}
				}
			}
			if len(slots) <= bound {
				return slots, true
			}
		}
	}
	return nil, false
}
