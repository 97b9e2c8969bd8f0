// Package turn decides whose turn it is.
//
// Queues, apps and their requests form a tree in which each node ranks its
// children. A request that cannot be served sleeps behind a [Gate], and each
// node knows which gates lie beneath it. So opening a gate takes one step,
// however many sleep there, and finding the next request skips all that sleep.
//
// Nothing here is safe for concurrent use.
package turn

import (
	"cmp"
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

// An Arrival is a place in the order of submission.
type Arrival struct {
	At       int64
	Sequence uint64
}

// Compare orders arrivals as [cmp.Compare] does.
func (a Arrival) Compare(b Arrival) int {
	return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Sequence, b.Sequence))
}

// A Node is a request, or a group of nodes. After a change to its exported
// fields, call [Order.Touch] on it or on a node beneath it. Its Rule may change only while it has no children.
type Node[T any] struct {
	// What a match reads comes first, to share a cache line.
	Share    resources.Share
	Arrival  Arrival
	Priority int32 // a group's is that of its highest child, by its Rule
	dirty    bool
	mask     mask
	first    *Node[T] // the best request beneath it, asleep or not; a request is its own

	Value   T
	parent  *Node[T]
	slot    int32
	Rule    Rule
	bracket bracket[T]
	waits   []wait[T]
}

func (n *Node[T]) isRequest() bool { return n.first == n }

// An Order is a tree of nodes. Use [NewOrder].
type Order[T any] struct {
	// Root is the top group.
	Root Node[T]

	dirty   []*Node[T]
	open    mask
	taken   mask
	emptied func(*Gate[T])
}

// NewOrder returns an empty tree. It calls emptied when the last request leaves a gate.
func NewOrder[T any](emptied func(*Gate[T])) *Order[T] {
	return &Order[T]{open: awakeBit, taken: awakeBit.or(flagBit), emptied: emptied}
}

// AddGroup puts an empty group under parent.
func (o *Order[T]) AddGroup(parent, group *Node[T]) {
	group.parent = parent
	parent.bracket.add(group, &parent.Rule)
	o.Touch(group)
}

// AddRequest puts a request under parent. It is awake.
func (o *Order[T]) AddRequest(parent, request *Node[T]) {
	request.first, request.mask = request, awakeBit
	o.AddGroup(parent, request)
}

// Remove takes a node out of the tree. A group keeps what is beneath it, gates and all, to be added elsewhere.
func (o *Order[T]) Remove(n *Node[T]) {
	o.leaveGates(n, nil)
	n.parent.bracket.remove(n, &n.parent.Rule)
	o.Touch(n.parent)
	n.parent = nil
}

// Len returns the number of a group's children.
func (n *Node[T]) Len() int { return len(n.bracket.players) }

// Touch has the node and its ancestors ranked again before the next question.
func (o *Order[T]) Touch(n *Node[T]) {
	if !n.dirty {
		n.dirty = true
		o.dirty = append(o.dirty, n)
	}
}

func (o *Order[T]) rank() {
	for i, n := range o.dirty {
		n.dirty, o.dirty[i] = false, nil
		for !n.dirty && n.parent != nil { // a dirty ancestor comes later, and does the rest
			if !n.isRequest() {
				n.summarise()
			}
			n.parent.bracket.replay(int(n.slot), n, &n.parent.Rule)
			n = n.parent
		}
	}
	o.dirty = o.dirty[:0]
}

func (n *Node[T]) summarise() {
	top := &n.bracket.final
	if n.mask = top.mask; top.winner == nil {
		n.first = nil
		return
	}
	n.first = top.winner.first
	if !n.Rule.OwnArrival {
		n.Arrival = top.winner.Arrival
	}
	n.Priority = n.Rule.Offset
	if !n.Rule.Fence {
		n.Priority = int32(min(max(int64(top.priority)+int64(n.Rule.Offset), math.MinInt32), math.MaxInt32))
	}
}

// Next returns the first request that is awake or behind an open gate, or nil.
func (o *Order[T]) Next() *Node[T] { return o.first(&o.Root, o.open) }

// FirstFlagged returns the first flagged request beneath a group, or nil.
func (o *Order[T]) FirstFlagged(group *Node[T]) *Node[T] { return o.first(group, flagBit) }

func (o *Order[T]) first(n *Node[T], want mask) *Node[T] {
	o.rank()
	for {
		if n = n.bracket.bestPlayer(want, &n.Rule); n == nil {
			return nil
		}
		if n.first.mask.meets(want) {
			return n.first
		}
	}
}

// Flag marks a request for [Order.FirstFlagged], or takes the mark away. It reports whether that changed anything.
func (o *Order[T]) Flag(n *Node[T], on bool) bool {
	if n.mask.meets(flagBit) == on {
		return false
	}
	n.mask.low ^= flagBit.low
	o.Touch(n)
	return true
}

// compare is negative if a's turn comes first.
func compare[T any](r *Rule, a, b *Node[T]) int {
	if !r.PriorityLast && a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	if r.ByShare {
		if c := a.Share.Compare(b.Share); c != 0 {
			return c
		}
	} else if a.Arrival.At != b.Arrival.At {
		return cmp.Compare(a.Arrival.At, b.Arrival.At)
	}
	switch {
	case a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case a.Arrival.At != b.Arrival.At:
		return cmp.Compare(a.Arrival.At, b.Arrival.At)
	}
	return cmp.Compare(a.Arrival.Sequence, b.Arrival.Sequence)
}
