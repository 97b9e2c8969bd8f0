package turn

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/resources"
)

// A twin is the naive model of a node, which ranks its children afresh for each question.
type twin struct {
	node     Node[*twin]
	parent   *twin
	children []*twin
	request  bool
	flagged  bool
	awake    bool
	gates    []*Gate[*twin]
	// mayBeDue is set once a gate has opened since the request went to sleep.
	// If the gate closes again, whether the request is still visited depends on whether the gate had a bit.
	mayBeDue bool
}

type standing struct {
	twin     *twin
	priority int64
	arrival  Arrival
}

// ranking returns the children that have requests, best first.
func (n *twin) ranking() (list []standing) {
	for _, child := range n.children {
		if s, plays := child.standing(); plays {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b standing) int {
		priority, at := cmp.Compare(b.priority, a.priority), cmp.Compare(a.arrival.At, b.arrival.At)
		main := at
		if n.node.Rule.ByShare {
			main = a.twin.node.Share.Compare(b.twin.node.Share)
		}
		if !n.node.Rule.PriorityLast {
			main = cmp.Or(priority, main)
		}
		return cmp.Or(main, priority, at, cmp.Compare(a.arrival.Sequence, b.arrival.Sequence))
	})
	return list
}

func (n *twin) standing() (_ standing, plays bool) {
	if n.request {
		return standing{n, int64(n.node.Priority), n.node.Arrival}, true
	}
	list, rule := n.ranking(), n.node.Rule
	if len(list) == 0 {
		return standing{}, false
	}
	s := standing{n, int64(rule.Offset), list[0].arrival}
	if rule.OwnArrival {
		s.arrival = n.node.Arrival
	}
	if !rule.Fence {
		highest := slices.MaxFunc(list, func(a, b standing) int { return cmp.Compare(a.priority, b.priority) })
		s.priority = min(max(s.priority+highest.priority, math.MinInt32), math.MaxInt32)
	}
	return s, true
}

// inTurn lists the requests beneath a node.
func (n *twin) inTurn() (requests []*twin) {
	if n.request {
		return []*twin{n}
	}
	for _, s := range n.ranking() {
		requests = append(requests, s.twin.inTurn()...)
	}
	return requests
}

type model struct {
	*rand.Rand
	order            *Order[*twin]
	root             *twin
	groups, requests []*twin
	gates            []*Gate[*twin]
	open             map[*Gate[*twin]]bool
	sleepers         map[*Gate[*twin]]int
	emptied, wanted  int
	sequence         uint64
}

func newModel(seed uint64, gates int) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), root: &twin{}, open: map[*Gate[*twin]]bool{}, sleepers: map[*Gate[*twin]]int{}}
	m.order = NewOrder(func(*Gate[*twin]) { m.emptied++ })
	m.root.node.Rule = Rule{ByShare: seed%2 == 0}
	m.order.Root.Rule, m.groups = m.root.node.Rule, []*twin{m.root}
	for range gates {
		m.gates = append(m.gates, &Gate[*twin]{Mixed: m.IntN(10) == 0})
	}
	for range 12 {
		m.add(false)
	}
	return m
}

func pick[T any](m *model, list []T) T { return list[m.IntN(len(list))] }

func (m *model) nodeOf(n *twin) *Node[*twin] {
	if n == m.root {
		return &m.order.Root
	}
	return &n.node
}

func (m *model) priority() int32 {
	return pick(m, []int32{0, 0, 0, 1, -1, math.MaxInt32, math.MinInt32})
}

func (m *model) add(request bool) *twin {
	m.sequence++
	n := &twin{parent: pick(m, m.groups), request: request, awake: true}
	n.node = Node[*twin]{Value: n, Arrival: Arrival{m.Int64N(4), m.sequence}, Priority: m.priority(), Share: resources.Ratio(m.Int64N(3), 4),
		Rule: Rule{m.IntN(2) == 0, m.IntN(3) == 0, m.priority(), m.IntN(4) == 0, m.IntN(2) == 0}}
	n.parent.children = append(n.parent.children, n)
	if request {
		m.order.AddRequest(m.nodeOf(n.parent), &n.node)
		m.requests = append(m.requests, n)
	} else {
		m.order.AddGroup(m.nodeOf(n.parent), &n.node)
		m.groups = append(m.groups, n)
	}
	return n
}

func (m *model) setGates(n *twin, gates []*Gate[*twin]) {
	for _, g := range gates {
		m.sleepers[g]++
		m.open[g] = false
	}
	for _, g := range n.gates {
		if m.sleepers[g]--; m.sleepers[g] == 0 {
			m.wanted, m.open[g] = m.wanted+1, false
		}
	}
	n.gates, n.awake, n.mayBeDue = gates, false, false
}

func (m *model) sleep(n *twin) {
	gates := slices.Compact([]*Gate[*twin]{pick(m, m.gates), pick(m, m.gates)})
	m.order.Sleep(&n.node, gates...)
	m.setGates(n, gates)
}

func (m *model) remove(n *twin) {
	m.order.Remove(&n.node)
	m.setGates(n, nil)
	isIt := func(o *twin) bool { return o == n }
	m.requests, n.parent.children = slices.DeleteFunc(m.requests, isIt), slices.DeleteFunc(n.parent.children, isIt)
}

func (m *model) step() {
	n, g := pick(m, m.requests), pick(m, m.gates)
	switch m.IntN(9) {
	case 0:
		m.add(true)
		m.remove(n)
	case 1:
		m.order.Wake(&n.node)
		n.awake = true
	case 2, 3:
		m.order.Open(g)
		m.open[g] = true
		for _, r := range m.requests {
			r.mayBeDue = r.mayBeDue || slices.Contains(r.gates, g)
			r.awake = r.awake || g.Mixed && slices.Contains(r.gates, g)
		}
	case 4:
		m.order.Close(g)
		m.open[g] = false
	case 5:
		n.flagged = !n.flagged
		m.order.Flag(&n.node, n.flagged)
	case 6:
		n.node.Priority, n.parent.node.Share = m.priority(), resources.Ratio(m.Int64N(3), 4)
		m.order.Touch(&n.node)
	default:
		m.sleep(n)
	}
}

// check requires that Next skips no request that is due, and returns none that cannot be.
func (m *model) check(t *testing.T) *twin {
	group := pick(m, m.groups)
	beneath, flagged := group.inTurn(), m.order.FirstFlagged(m.nodeOf(group))
	if i := slices.IndexFunc(beneath, func(n *twin) bool { return n.flagged }); i >= 0 {
		require.Same(t, &beneath[i].node, flagged)
	} else {
		require.Nil(t, flagged)
	}
	require.Equal(t, m.wanted, m.emptied)
	next := m.order.Next()
	for _, n := range m.root.inTurn() {
		if next == &n.node {
			require.True(t, n.awake || n.mayBeDue, "a sleeper was visited")
			return n
		}
		if n.awake || slices.ContainsFunc(n.gates, func(g *Gate[*twin]) bool { return m.open[g] }) {
			t.Fatal("a request that is due was skipped")
		}
	}
	require.Nil(t, next)
	return nil
}

func TestOrderMatchesASortedTree(t *testing.T) {
	for _, c := range []struct{ seeds, gates, requests, rounds int }{{20, 3, 8, 100}, {6, 12, 60, 100}, {1, 2 * 128, 500, 25}} {
		for seed := range uint64(c.seeds) {
			m := newModel(seed, c.gates)
			for range c.requests {
				m.sleep(m.add(true))
			}
			if c.gates > 128 {
				require.Equal(t, mask{math.MaxUint64, math.MaxUint64}, m.order.taken, "the bits must run out")
			}
			for range c.rounds {
				for range 1 + m.IntN(6) {
					m.step()
				}
				for n := m.check(t); n != nil && m.IntN(8) > 0; n = m.check(t) {
					m.sleep(n)
				}
			}
			for len(m.requests) > 0 {
				if m.remove(pick(m, m.requests)); m.IntN(10) == 0 {
					m.check(t)
				}
			}
			assert.Nil(t, m.check(t))
			assert.Equal(t, awakeBit.or(flagBit), m.order.taken, "every bit is free again")
		}
	}
}

func TestOneVerdictServesAWholeGate(t *testing.T) {
	for mixed, visits := range map[bool]int{false: 1, true: 100} {
		order, gate := NewOrder(func(*Gate[int]) {}), &Gate[int]{Mixed: mixed}
		for i := range uint64(100) {
			n := &Node[int]{Arrival: Arrival{Sequence: i}}
			order.AddRequest(&order.Root, n)
			order.Sleep(n, gate)
		}
		order.Open(gate)
		assert.True(t, gate.IsOpen())
		visited := 0
		for n := order.Next(); n != nil; n = order.Next() {
			order.Sleep(n, gate)
			visited++
		}
		assert.Equal(t, visits, visited)
		assert.False(t, gate.IsOpen())
	}
}
