// Package rank knows turn order. It is the one copy of that rule, for the Scheduler and for queue.Usage.
//
// Queues, apps and their requests form a tree in which each node ranks its
// children. A request carries [Marks], and each node knows which marks lie beneath
// it. So finding the first request with a mark skips all that lack it.
//
// Nothing here is safe for concurrent use.
package rank

import (
	"cmp"
	"iter"
	"math"

	"github.com/berth-scheduler/berth/resources"
)

// A Rule is how a node ranks its children and shows its priority.
type Rule struct {
	ByShare      bool // the lowest share goes before the earliest arrival
	PriorityLast bool // priority only breaks ties
	Offset       int32
	Fence        bool // the parent sees the offset alone
	OwnArrival   bool // the node has an Arrival of its own, rather than its best child's
}

// Settings are those of a queue that bear on turns.
type Settings interface {
	IsLeaf() bool
	IgnoresPriority() bool
	PriorityOffset() int32
	PriorityFence() bool
}

// QueueRule returns the rule of a queue, whose apps may take turns fairly.
func QueueRule(q Settings, fair bool) Rule {
	return Rule{ByShare: fair || !q.IsLeaf(), PriorityLast: q.IgnoresPriority(), Offset: q.PriorityOffset(), Fence: q.PriorityFence()}
}

// AppRule returns the rule of an app: its requests go by priority, and then by arrival.
func AppRule() Rule { return Rule{OwnArrival: true} }

// An Arrival is a place in the order of submission.
type Arrival struct {
	At       int64
	Sequence uint64
}

// Compare orders arrivals as [cmp.Compare] does.
func (a Arrival) Compare(b Arrival) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return cmp.Compare(a.Sequence, b.Sequence)
}

// A Node is a request, or a group of nodes. After a change to its exported
// fields, call [Tree.Touch] on it or on a node beneath it. Its Rule may change only while it has no children.
type Node struct {
	// What a match reads comes first, to share a cache line.
	Share    resources.Share
	Arrival  Arrival
	Key      int64 // the lowest goes first, before share or arrival
	Priority int32 // a group's is that of its highest child, by its Rule
	Last     bool  // it goes after its siblings of the same priority
	dirty    dirt
	marks    Marks
	first    *Node // the best request beneath it, whatever its marks; a request is its own

	// Value is the owner's.
	Value   any
	parent  *Node
	slot    int32
	Rule    Rule
	bracket bracket
	sizes   []Sized
	sized   Marks // those of the sizes
	// Length is for [Tree.Shortest].
	Length int64
	// AppID is the id of a request's app. It breaks the last tie, which would otherwise go by history.
	AppID string
}

func (n *Node) isRequest() bool { return n.first == n }

// Len returns the number of a group's children.
func (n *Node) Len() int { return len(n.bracket.players) }

// Waiting yields those of a group's children that have a request, in no particular order.
func (t *Tree) Waiting(group *Node) iter.Seq[*Node] {
	t.rank()
	return func(yield func(*Node) bool) {
		for _, child := range group.bracket.players {
			if child.first != nil && !yield(child) {
				return
			}
		}
	}
}

// A Tree is the nodes beneath a root. The zero value is empty.
type Tree struct {
	// Root is the top group.
	Root  Node
	dirty []*Node
}

// AddGroup puts a group under parent.
func (t *Tree) AddGroup(parent, group *Node) {
	group.parent = parent
	parent.bracket.add(group, &parent.Rule)
	t.soil(group, everything)
}

// AddRequest puts a request under parent.
func (t *Tree) AddRequest(parent, request *Node) {
	request.first = request
	t.AddGroup(parent, request)
}

// Remove takes a node out of the tree. A group keeps what is beneath it, to be added elsewhere.
func (t *Tree) Remove(n *Node) {
	n.parent.bracket.remove(n, &n.parent.Rule)
	t.soil(n.parent, everything)
	n.parent = nil
}

// dirt says what may have changed about a node, or beneath it. Most changes leave most of what its ancestors know as it is.
type dirt uint8

const (
	ofMarks dirt = 1 << iota
	ofSizes
	ofOrder
	ofDebts
	everything = ofMarks | ofSizes | ofOrder | ofDebts
)

// Touch has the node and its ancestors ranked again before the next question.
func (t *Tree) Touch(n *Node) { t.soil(n, ofOrder|ofDebts) }

// Reorder is Touch for a change that [Guarantees] would not tell of.
func (t *Tree) Reorder(n *Node) { t.soil(n, ofOrder) }

func (t *Tree) soil(n *Node, what dirt) {
	if n.dirty == 0 {
		t.dirty = append(t.dirty, n)
	}
	n.dirty |= what
}

// rank replays the path from each node that was touched.
func (t *Tree) rank() {
	for i, n := range t.dirty {
		what := n.dirty
		n.dirty, t.dirty[i] = 0, nil
		for ; n.parent != nil; n = n.parent {
			if !n.isRequest() {
				n.summarise()
			}
			n.parent.bracket.replay(int(n.slot), n, &n.parent.Rule, what)
			if n.parent.dirty != 0 { // it comes later, and does the rest
				n.parent.dirty |= what
				break
			}
		}
	}
	t.dirty = t.dirty[:0]
}

// summarise works out what a group shows its parent.
func (n *Node) summarise() {
	top := &n.bracket.final
	n.marks = top.marks
	if top.winner == nil {
		n.first = nil
		return
	}
	n.first = top.winner.first
	if !n.Rule.OwnArrival {
		n.Arrival = top.winner.Arrival
	}
	n.Priority = Shown(top.priority, n.Rule.Offset, n.Rule.Fence)
}

// Shown returns the priority that a queue shows its parent.
func Shown(priority, offset int32, fence bool) int32 {
	if fence {
		return offset
	}
	return int32(min(max(int64(priority)+int64(offset), math.MinInt32), math.MaxInt32))
}

// Compare is negative if the turn of request a comes before that of request b.
func (t *Tree) Compare(a, b *Node) int {
	t.rank()
	for deeper := a.depth() - b.depth(); deeper != 0; {
		if deeper > 0 {
			a, deeper = a.parent, deeper-1
		} else {
			b, deeper = b.parent, deeper+1
		}
	}
	for a.parent != b.parent {
		a, b = a.parent, b.parent
	}
	switch rule := &a.parent.Rule; {
	case a == b:
		return 0
	case before(rule, a, b):
		return -1
	}
	return 1
}

func (n *Node) depth() (depth int) {
	for ; n.parent != nil; n = n.parent {
		depth++
	}
	return depth
}

// compareClass is the part of before that comes before shares and arrivals.
func compareClass(r *Rule, a, b *Node) int {
	switch {
	case !r.PriorityLast && a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case a.Last && !b.Last:
		return 1
	case b.Last && !a.Last:
		return -1
	}
	return cmp.Compare(a.Key, b.Key)
}

// before reports whether a's turn comes before that of its sibling b.
func before(r *Rule, a, b *Node) bool {
	switch {
	case a.Priority != b.Priority && !r.PriorityLast:
		return a.Priority > b.Priority
	case a.Last != b.Last:
		return b.Last
	case a.Key != b.Key:
		return a.Key < b.Key
	}
	if r.ByShare {
		if c := a.Share.Compare(b.Share); c != 0 {
			return c < 0
		}
	} else if a.Arrival.At != b.Arrival.At {
		return a.Arrival.At < b.Arrival.At
	}
	switch {
	case a.Priority != b.Priority:
		return a.Priority > b.Priority
	case a.Arrival.At != b.Arrival.At:
		return a.Arrival.At < b.Arrival.At
	case a.Arrival.Sequence != b.Arrival.Sequence:
		return a.Arrival.Sequence < b.Arrival.Sequence
	}
	return a.first.AppID < b.first.AppID
}
