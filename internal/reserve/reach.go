package reserve

import (
	"encoding/binary"
	"maps"
	"math/big"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// Nodes is a set of nodes, by their index. The zero value is empty.
type Nodes struct{ bits *big.Int }

func (s Nodes) has(n *placement.Node) bool { return s.bits != nil && s.bits.Bit(n.Index()) == 1 }

// IsEmpty reports whether it has no node.
func (s Nodes) IsEmpty() bool { return s.bits == nil || s.bits.Sign() == 0 }

func (s Nodes) meets(other Nodes) bool {
	a, b := s.bits.Bits(), other.bits.Bits()
	for i := range min(len(a), len(b)) {
		if a[i]&b[i] != 0 {
			return true
		}
	}
	return false
}

// A reach is the nodes that some shapes could use if those were empty: by selector, partition and size.
// Shapes that no node's capacity tells apart share one, however their demands differ.
type reach struct {
	shapes []*placement.Shape // of the first that had it
	spans  []span
	nodes  Nodes // zero until it is needed
	uses   int
}

// A span is the demands for one resource that have shared a reach. No node has a capacity above floor and below most.
type span struct {
	resource    string
	floor, most int64
}

func (r *reach) includes(n *placement.Node) bool {
	return n != nil && !n.Cordoned() && slices.ContainsFunc(r.shapes, func(s *placement.Shape) bool {
		return s.Selects(n) && s.Demand().Fits(n.Capacity())
	})
}

// reaches finds the reach of shapes. Its view must be set.
type reaches struct {
	view  placement.View
	byKey map[string]*reach
	swept int // how many the last sweep has left
	// capacities has, for each resource, the amounts that nodes have of it, in order. It is nil until the first question.
	capacities map[string][]capacity
	key        []byte
	spans      []span
}

type capacity struct {
	amount int64
	nodes  int
}

func findCapacity(list []capacity, amount int64) (int, bool) {
	return slices.BinarySearchFunc(list, amount, func(c capacity, amount int64) int { return int(min(max(c.amount-amount, -1), 1)) })
}

// shapesOf returns the shapes of some places, each once.
func shapesOf[P interface{ Shape() *placement.Shape }](places []P) (shapes []*placement.Shape) {
	for _, place := range places {
		if !slices.Contains(shapes, place.Shape()) {
			shapes = append(shapes, place.Shape())
		}
	}
	return shapes
}

func (rs *reaches) of(shapes []*placement.Shape) *reach {
	if rs.capacities == nil {
		rs.capacities, rs.byKey = map[string][]capacity{}, map[string]*reach{}
		for n := range rs.view.Nodes() {
			rs.countNode(n.Node(), 1)
		}
	}
	rs.key, rs.spans = rs.key[:0], rs.spans[:0]
	for _, shape := range shapes {
		demand := shape.Demand()
		rs.key = binary.AppendUvarint(shape.AppendPlace(rs.key), uint64(demand.Len()))
		for i := range demand.Len() {
			s := span{resource: demand.At(i).Name(), most: units.Raw(demand.At(i))}
			if below, _ := findCapacity(rs.capacities[s.resource], s.most); below > 0 {
				s.floor = rs.capacities[s.resource][below-1].amount
			}
			rs.key, rs.spans = binary.AppendVarint(append(append(rs.key, s.resource...), 0), s.floor), append(rs.spans, s)
		}
	}
	r := rs.byKey[string(rs.key)]
	if r == nil {
		r = &reach{shapes: slices.Clone(shapes), spans: slices.Clone(rs.spans)}
		rs.byKey[string(rs.key)] = r
	}
	for i := range r.spans {
		r.spans[i].most = max(r.spans[i].most, rs.spans[i].most)
	}
	return r
}

func (rs *reaches) nodesOf(r *reach) Nodes {
	if r.nodes.bits == nil {
		r.nodes.bits = new(big.Int)
		for n := range rs.view.Nodes() {
			if r.includes(n.Node()) {
				r.nodes.bits.SetBit(r.nodes.bits, n.Node().Index(), 1)
			}
		}
	}
	return r.nodes
}

func (rs *reaches) overlap(a, b *reach) bool { return a == b || rs.nodesOf(a).meets(rs.nodesOf(b)) }

// countNode counts a node's capacities, or takes them out if sign is -1. It reports whether shapes that have a reach would now have another.
func (rs *reaches) countNode(n *placement.Node, sign int) (regrouped bool) {
	if n == nil {
		return false
	}
	for a := range n.Capacity().All() {
		list, amount := rs.capacities[a.Name()], units.Raw(a)
		i, known := findCapacity(list, amount)
		if !known {
			list = slices.Insert(list, i, capacity{amount: amount})
			regrouped = regrouped || rs.anySpan(a.Name(), func(s span) bool { return s.floor < amount && amount < s.most })
		}
		if list[i].nodes += sign; list[i].nodes == 0 {
			list = slices.Delete(list, i, i+1)
			regrouped = regrouped || rs.anySpan(a.Name(), func(s span) bool { return s.floor == amount })
		}
		if rs.capacities[a.Name()] = list; len(list) == 0 {
			delete(rs.capacities, a.Name())
		}
	}
	return regrouped
}

func (rs *reaches) anySpan(resource string, is func(span) bool) bool {
	for _, r := range rs.byKey {
		if slices.ContainsFunc(r.spans, func(s span) bool { return s.resource == resource && is(s) }) {
			return true
		}
	}
	return false
}

// replaceNode follows a node that was put or removed. Either version may be nil. It reports whether
// any reach has gained or lost it, and whether the reaches are void, so that all must be found again.
func (rs *reaches) replaceNode(before, after *placement.Node) (differ, void bool) {
	if rs.capacities == nil {
		return false, false
	}
	added, removed := rs.countNode(after, 1), rs.countNode(before, -1)
	if added || removed {
		clear(rs.byKey)
		return true, true
	}
	n := before
	if n == nil {
		n = after
	}
	for _, r := range rs.byKey {
		if bits := r.nodes.bits; bits != nil && r.nodes.has(n) != r.includes(after) {
			bits.SetBit(bits, n.Index(), 1-bits.Bit(n.Index()))
			differ = true
		}
	}
	return differ, false
}

// sweep forgets the reaches that are out of use, once they may be half of all.
func (rs *reaches) sweep() {
	const few = 64
	if len(rs.byKey) > 2*rs.swept+few {
		maps.DeleteFunc(rs.byKey, func(_ string, r *reach) bool { return r.uses == 0 })
		rs.swept = len(rs.byKey)
	}
}
