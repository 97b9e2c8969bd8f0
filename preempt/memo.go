package preempt

import (
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// maxMemos bounds what is remembered. Beyond it, all is forgotten.
const maxMemos = 8192

// A memoKey is what makes claims fare alike on a node.
type memoKey struct {
	leaf     *placement.Pool
	shape    *placement.Shape
	scope    scope
	narrow   bool
	priority int32
	standing string
}

// A memo lists the nodes on which no eviction makes room for one kind of
// claim. That stays so until the node changes, a queue begins to borrow something,
// or one whose guarantee stood in the way uses so much more that it would not.
type memo struct {
	hopeless nodeSet
	guards   guards
	logged   int // how much of the index's log it has seen
	// exhausted says that every other node is hopeless but those in changed.
	exhausted     bool
	changed       []int
	widened       int
	lastSucceeded bool // the last search found a node
	// claimants counts how often it has served another app than the last.
	claimants int
	last      uint64
}

// A nodeSet has a bit for each node's index. The zero value is empty.
type nodeSet []uint64

func (s nodeSet) has(index int) bool { return index/64 < len(s) && s[index/64]&(1<<(index%64)) != 0 }

func (s *nodeSet) add(index int) {
	*s = slots.Extend(*s, index/64)
	(*s)[index/64] |= 1 << (index % 64)
}

func (s nodeSet) remove(index int) {
	if s.has(index) {
		s[index/64] &^= 1 << (index % 64)
	}
}

// memoFor returns what is known for a shape. A constraint may look beyond its
// node, and shares follow every start, so nothing is kept for a claim that depends on either.
func (s *search) memoFor(shape *placement.Shape) *memo {
	g, x := &s.grounds, &s.index
	end := x.forgotten + len(x.log)
	key := memoKey{g.leaf, shape, g.scope, g.narrow, g.priority, g.standing()}
	m := s.memos[key]
	if m == nil || s.sharesRuns() || m.logged < x.forgotten || m.widened != s.standings.widened || m.guards.anyPassed(s.soon) {
		m = &memo{logged: end, widened: s.standings.widened}
		if s.memos == nil || len(s.memos) >= maxMemos {
			s.memos = map[memoKey]*memo{}
		}
		if len(shape.Constraints()) == 0 && !s.sharesRuns() {
			s.memos[key] = m
		}
	}
	for _, index := range x.log[m.logged-x.forgotten:] {
		m.hopeless.remove(index)
		if m.exhausted {
			m.changed = append(m.changed, index)
		}
	}
	if m.logged = end; m.last != g.app.Sequence() {
		m.claimants, m.last = m.claimants+1, g.app.Sequence()
	}
	return m
}
