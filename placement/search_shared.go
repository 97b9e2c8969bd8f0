package placement

import "slices"

// An index of its own would cost each wide selector a look at every node. So the first node for one is sought in indexes that others share.

// fewValues is for how many values of a label it is quick to ask an index for each.
const fewValues = 8

// searchShared offers the first node for a shape with a selector, if there is any. It reports whether it could tell.
func (s *orderedSet) searchShared(v View, shape *Shape, key indexKey, offer func(slot int) bool) (settled bool) {
	if key.scorer.node == nil || key.scope != "" || len(shape.filter.matches) == 0 || shape.filter.partition != "" || len(shape.constraints) > 0 {
		return false
	}
	if s.indexes.isWorthAnIndex(key.filter, v.s.nodes.Len()) {
		return false
	}
	// Mostly one of the best few of all nodes has the labels. If not, the best is that of one value.
	best, settled := s.firstAmong(v, shape, key, filter{})
	for i := 0; i < len(shape.filter.matches) && !settled; i++ {
		best, settled = s.firstByValue(v, shape, key, shape.filter.matches[i])
	}
	if settled && best.slot >= 0 {
		offer(best.slot)
	}
	return settled
}

// firstByValue is firstAmong for the nodes with each value of a match.
func (s *orderedSet) firstByValue(v View, shape *Shape, key indexKey, m match) (best scored, settled bool) {
	if len(m.values) > fewValues {
		return best, false
	}
	best.slot = -1
	for _, value := range slices.DeleteFunc(slices.Clone(m.values), func(value string) bool { return !v.hasLabel(m.label, value) }) {
		first, settled := s.firstAmong(v, shape, key, newFilter("", Selector{m.label: {value}}))
		if !settled {
			return best, false
		}
		if first.slot >= 0 && (best.slot < 0 || first.compare(best) < 0) {
			best = first
		}
	}
	return best, true
}

func (v View) hasLabel(key, value string) bool {
	for range v.Domain(key, value) {
		return true
	}
	return false
}

// firstAmong returns the first of a filter's nodes that the shape fits, or the slot -1. It gives up after a few that do not.
func (s *orderedSet) firstAmong(v View, shape *Shape, key indexKey, f filter) (first scored, settled bool) {
	key.filter = f.key
	x := s.indexes.take(&key, v.s.nodes.Len())
	if x == nil {
		x = newNodeIndex(v, key, f, filter{})
	}
	x.advance(v)
	first.slot = -1
	misses := 0
	x.ranked.Visit(&shape.room, func(slot int) bool {
		if (NodeState{v.s.nodes.Get(slot), v}).Fits(shape) {
			first = scored{x.ranked.Score(slot), slot}
			return false
		}
		misses++
		return misses < fewNodes
	})
	s.indexes.put(x, v.s.nodes.Len())
	return first, misses < fewNodes
}
