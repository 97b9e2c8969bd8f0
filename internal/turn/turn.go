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
	request  bool
	dirty    bool
	mask     mask

	Rule    Rule
	slot    int
	parent  *Node[T]
	bracket bracket[T]
	waits   []wait[T]
	Value   T
}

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
	request.request, request.mask = true, awakeBit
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
			if !n.request {
				n.summarise()
			}
			n.parent.bracket.replay(n.slot, &n.parent.Rule)
			n = n.parent
		}
	}
	o.dirty = o.dirty[:0]
}

func (n *Node[T]) summarise() {
	top := n.bracket.top()
	n.mask = top.mask
	if top.winner == nil {
		return
	}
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
	for n != nil && !n.request {
		n = n.bracket.best(1, want, nil, &n.Rule)
	}
	return n
}

// Flag marks a request for [Order.FirstFlagged], or takes the mark away. It reports whether that changed anything.
func (o *Order[T]) Flag(n *Node[T], on bool) bool {
	if n.mask.meets(flagBit) == on {
		return false
	}
	n.mask[0] ^= flagBit[0]
	o.Touch(n)
	return true
}

func before[T any](r *Rule, a, b *Node[T]) bool {
	if !r.PriorityLast && a.Priority != b.Priority {
		return a.Priority > b.Priority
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
	}
	return a.Arrival.Sequence < b.Arrival.Sequence
}
