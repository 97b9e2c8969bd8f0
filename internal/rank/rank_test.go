package rank_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/resources"
)

// A twin is the naive model of a node, which sorts its children afresh for each question.
type twin struct {
	node     *rank.Node
	parent   *twin
	children []*twin
	request  bool
	sizes    []rank.Sized // one for each of a request's marks
}

// A standing is what a node shows its parent, with the requests beneath it in turn order.
type standing struct {
	share    resources.Share
	priority int64
	arrival  rank.Arrival
	requests []*twin
}

func (n *twin) standing() standing {
	if n.request {
		return standing{n.node.Share, int64(n.node.Priority), n.node.Arrival, []*twin{n}}
	}
	var children []standing
	for _, child := range n.children {
		if s := child.standing(); len(s.requests) > 0 {
			children = append(children, s)
		}
	}
	if len(children) == 0 {
		return standing{}
	}
	rule := n.node.Rule
	slices.SortFunc(children, func(a, b standing) int { return compareSiblings(rule, a, b) })
	own := standing{share: n.node.Share, priority: int64(rule.Offset), arrival: children[0].arrival}
	if rule.OwnArrival {
		own.arrival = n.node.Arrival
	}
	if !rule.Fence {
		highest := slices.MaxFunc(children, func(a, b standing) int { return cmp.Compare(a.priority, b.priority) })
		own.priority = min(max(own.priority+highest.priority, math.MinInt32), math.MaxInt32)
	}
	for _, child := range children {
		own.requests = append(own.requests, child.requests...)
	}
	return own
}

func compareSiblings(rule rank.Rule, a, b standing) int {
	priority, at := cmp.Compare(b.priority, a.priority), cmp.Compare(a.arrival.At, b.arrival.At)
	main := at
	if rule.ByShare {
		main = a.share.Compare(b.share)
	}
	if !rule.PriorityLast {
		main = cmp.Or(priority, main)
	}
	return cmp.Or(main, priority, at, cmp.Compare(a.arrival.Sequence, b.arrival.Sequence),
		cmp.Compare(a.requests[0].node.AppID, b.requests[0].node.AppID))
}

func (n *twin) isWithin(group *twin) bool {
	return n != nil && (n == group || n.parent.isWithin(group))
}

// answers reports whether a request is one that First looks for.
func (n *twin) answers(wanted []rank.Marks, offers []rank.Offer) bool {
	for _, sized := range n.sizes {
		if slices.Contains(wanted, sized.Mark) {
			return true
		}
		for _, offer := range offers {
			hasRoom := slices.ContainsFunc(offer.Rooms, func(room rank.Size) bool { return room.Max(sized.Size) == room })
			if offer.Mark == sized.Mark && hasRoom {
				return true
			}
		}
	}
	return false
}

// allMarks lists the marks one by one.
func allMarks() (marks []rank.Marks) {
	for used := (rank.Marks{}); !used.FirstMissing().IsZero(); used = used.With(used.FirstMissing()) {
		marks = append(marks, used.FirstMissing())
	}
	return marks
}

func union(marks []rank.Marks) (all rank.Marks) {
	for _, mark := range marks {
		all = all.With(mark)
	}
	return all
}

// A model is a tree beside its twin. Its keys have few values, so that every tie-break is needed.
type model struct {
	*rand.Rand
	tree             rank.Tree
	root             *twin
	groups, requests []*twin // without the root
	marks            []rank.Marks
}

func newModel(seed uint64, groups int) *model {
	all := allMarks()
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), marks: []rank.Marks{all[0], all[63], all[64], all[127]}}
	m.root = &twin{node: &m.tree.Root}
	m.tree.Root.Rule = m.rule()
	for range groups {
		group := &twin{node: &rank.Node{Rule: m.rule()}}
		m.setKeys(group)
		m.attach(group)
		m.groups = append(m.groups, group)
	}
	return m
}

func pick[T any](m *model, list []T) T { return list[m.IntN(len(list))] }

func (m *model) anyGroup() *twin { return pick(m, append([]*twin{m.root}, m.groups...)) }

func (m *model) priority() int32 {
	return pick(m, []int32{0, 0, 0, 0, 1, -1, math.MaxInt32, math.MinInt32})
}

func (m *model) rule() rank.Rule {
	return rank.Rule{ByShare: m.IntN(2) == 0, PriorityLast: m.IntN(3) == 0, Offset: m.priority(), Fence: m.IntN(4) == 0, OwnArrival: m.IntN(2) == 0}
}

func (m *model) size() rank.Size {
	return rank.Size{m.Int64N(8), m.Int64N(8), m.Int64N(3), m.Int64N(3) - 1}
}

// someMarks picks each mark with a chance of one in so many.
func (m *model) someMarks(oneIn int) []rank.Marks {
	return slices.DeleteFunc(slices.Clone(m.marks), func(rank.Marks) bool { return m.IntN(oneIn) > 0 })
}

// setKeys changes what is the caller's to set.
func (m *model) setKeys(n *twin) {
	n.node.Share = resources.Ratio(m.Int64N(3), 4)
	if n.request {
		n.node.Priority = m.priority()
	}
	if n.request || n.node.Rule.OwnArrival {
		n.node.Arrival = rank.Arrival{At: m.Int64N(2), Sequence: m.Uint64N(2)}
	}
}

func (m *model) setMarks(request *twin) {
	marks := m.someMarks(3)
	request.sizes = nil
	for _, mark := range marks {
		request.sizes = append(request.sizes, rank.Sized{Mark: mark, Size: m.size()})
	}
	m.tree.SetMarks(request.node, union(marks))
	m.tree.SetSizes(request.node, request.sizes)
}

// attach puts a node under any group that is not beneath it.
func (m *model) attach(n *twin) {
	parent := m.anyGroup()
	if parent.isWithin(n) {
		parent = m.root
	}
	n.parent, parent.children = parent, append(parent.children, n)
	if n.request {
		m.tree.AddRequest(parent.node, n.node)
	} else {
		m.tree.AddGroup(parent.node, n.node)
	}
}

func (m *model) detach(n *twin) {
	m.tree.Remove(n.node)
	n.parent.children = slices.DeleteFunc(n.parent.children, func(other *twin) bool { return other == n })
	n.parent = nil
}

func (m *model) addRequest() {
	request := &twin{node: &rank.Node{AppID: strconv.FormatUint(m.Uint64(), 36)}, request: true}
	m.setKeys(request)
	m.attach(request)
	m.setMarks(request)
	m.requests = append(m.requests, request)
}

func (m *model) removeRequest() {
	i := m.IntN(len(m.requests))
	if m.requests[i].parent != nil {
		m.detach(m.requests[i])
	}
	m.requests = slices.Delete(m.requests, i, i+1)
}

func (m *model) step() {
	request, group := pick(m, m.requests), pick(m, m.groups)
	n := pick(m, []*twin{request, request, group})
	switch m.IntN(7) {
	case 0:
		m.addRequest()
		m.removeRequest()
	case 1: // it stays out, and may change meanwhile, until the next case picks it
		if n.parent != nil && m.IntN(3) == 0 {
			m.detach(n)
		}
	case 2:
		if n.parent != nil {
			m.detach(n)
		}
		m.attach(n)
	case 3:
		m.setKeys(n)
		m.tree.Touch(n.node)
	case 4: // to touch a node beneath it is enough
		if request.parent != nil {
			m.setKeys(request.parent)
			m.tree.Touch(request.node)
		}
	default:
		m.setMarks(request)
	}
}

func (m *model) checkFirst(t *testing.T, group *twin) {
	t.Helper()
	inTurn := group.standing().requests
	require.Equal(t, len(group.children), group.node.Len())
	for range 4 {
		wanted := m.someMarks(8)
		var offers []rank.Offer
		for _, mark := range m.someMarks(2) {
			offers = append(offers, rank.Offer{Mark: mark, Rooms: []rank.Size{m.size(), m.size(), m.size()}[:m.IntN(4)]})
		}
		first := m.tree.First(group.node, union(wanted), offers)
		want := slices.IndexFunc(inTurn, func(n *twin) bool { return n.answers(wanted, offers) })
		require.Equal(t, want, slices.IndexFunc(inTurn, func(n *twin) bool { return n.node == first }))
		require.Equal(t, want < 0, first == nil)
	}
}

func (m *model) checkCompare(t *testing.T) {
	t.Helper()
	inTurn := m.root.standing().requests
	for range min(len(inTurn), 8) {
		i := m.IntN(len(inTurn))
		j := pick(m, []int{m.IntN(len(inTurn)), max(i-1, 0)}) // neighbours are the likeliest to tie
		require.Equal(t, cmp.Compare(i, j), cmp.Compare(m.tree.Compare(inTurn[i].node, inTurn[j].node), 0))
	}
}

func (m *model) check(t *testing.T) {
	t.Helper()
	if m.IntN(2) == 0 { // either question may be the first after a change
		m.checkCompare(t)
	}
	m.checkFirst(t, m.root)
	m.checkFirst(t, m.anyGroup())
}

func TestATreeMatchesOneThatSortsForEachQuestion(t *testing.T) {
	for name, c := range map[string]struct{ seeds, groups, requests int }{
		"sparse": {12, 8, 6},
		"deep":   {6, 15, 60},
		"wide":   {3, 2, 200},
	} {
		for seed := range uint64(c.seeds) {
			t.Run(name+" "+strconv.FormatUint(seed, 10), func(t *testing.T) {
				m := newModel(seed, c.groups)
				for range c.requests {
					m.addRequest()
				}
				for range 100 {
					for range 1 + m.IntN(6) {
						m.step()
					}
					m.check(t)
				}
				for len(m.requests) > 0 { // the brackets shrink
					m.removeRequest()
					if m.IntN(4) == 0 {
						m.check(t)
					}
				}
				assert.Nil(t, m.tree.First(&m.tree.Root, union(m.marks), nil))
			})
		}
	}
}

func TestTheLastTieGoesByAppIDWhoeverWasAddedFirst(t *testing.T) {
	for _, ids := range [][]string{{"a", "b", "c"}, {"c", "b", "a"}, {"b", "a", "c"}} {
		var tree rank.Tree
		for _, id := range ids {
			app, request := &rank.Node{Rule: rank.AppRule()}, &rank.Node{AppID: id}
			tree.AddGroup(&tree.Root, app)
			tree.AddRequest(app, request)
			tree.SetMarks(request, rank.Mark(0))
		}
		for _, want := range []string{"a", "b", "c"} {
			first := tree.First(&tree.Root, rank.Mark(0), nil)
			require.Equal(t, want, first.AppID, "added as %v", ids)
			tree.Remove(first)
		}
	}
}

func TestThereAre128DistinctMarks(t *testing.T) {
	marks := allMarks()
	require.Len(t, marks, 128)
	for i, mark := range marks {
		others := union(marks).Without(mark)
		assert.False(t, others.Meets(mark), "mark %d", i)
		assert.Equal(t, mark, others.FirstMissing(), "mark %d", i)
	}
}
