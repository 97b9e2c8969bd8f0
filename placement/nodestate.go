package placement

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// A NodeState is a node with its load, as a [View] sees it. It is valid until
// the draft or ledger behind the view changes, and as safe for concurrent use as
// the view. The zero value is a node that is gone, on which nothing fits.
type NodeState struct {
	row  *nodeRow
	view View
}

// orGone lets the zero value answer.
func (n NodeState) orGone() NodeState {
	if n.row == nil {
		return goneNode()
	}
	return n
}

func goneNode() NodeState {
	return NodeState{&nodeRow{node: &Node{absent: true, hardware: new(hardware)}}, View{s: emptyState()}}
}

// Node returns the node itself, or nil if it is gone.
func (n NodeState) Node() *Node {
	if n.row == nil {
		return nil
	}
	return n.row.node
}

// View returns the view that the state came from, for rules that look at other nodes.
func (n NodeState) View() View { return n.view }

// Free returns how much of a resource is neither used nor held.
func (n NodeState) Free(resource string) resources.Amount {
	n = n.orGone()
	column, known := n.view.s.names.column(resource)
	if !known {
		return resources.Whole(resource, 0)
	}
	return n.view.s.names.amount(column, max(n.row.free(column, n.view.assume), 0))
}

// Largest returns the most of a resource that one task could have: what is free, as far as the node's devices allow.
func (n NodeState) Largest(resource string) resources.Amount {
	n = n.orGone()
	column, known := n.view.s.names.column(resource)
	if !known {
		return resources.Whole(resource, 0)
	}
	return n.view.s.names.amount(column, max(n.row.largest(column, n.view.assume), 0))
}

// Usage returns what is charged to the node, whatever the view assumes.
func (n NodeState) Usage() Usage { return n.view.state().names.usage(n.orGone().row.loads) }

// HasVictims reports whether any room on the node is being left, whatever the view assumes.
func (n NodeState) HasVictims() bool {
	for _, l := range n.orGone().row.loads {
		if l.leaving > 0 {
			return true
		}
	}
	return false
}

// Devices yields the index and the free part of each device of a resource.
func (n NodeState) Devices(resource string) iter.Seq2[int, resources.Amount] {
	return func(yield func(int, resources.Amount) bool) {
		b := n.orGone().row.node.bankOf(Device{Resource: resource})
		for i := 0; b != nil && i < b.count; i++ {
			if !yield(i, n.view.s.names.amount(b.column, max(n.row.deviceFree(b, i, n.view.assume), 0))) {
				return
			}
		}
	}
}

// Runs yields the runs on the node, foreign ones too. A view that assumes
// [VictimsGone] or [RunsEnded] leaves out those that are leaving.
func (n NodeState) Runs() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		hideLeaving := n.view.assume&(VictimsGone|RunsEnded) != 0
		for _, r := range n.orGone().row.runs {
			if (!r.vacating() || !hideLeaving) && !yield(r) {
				return
			}
		}
	}
}

// Holds yields the holds on the node, in the order in which they are served.
func (n NodeState) Holds() iter.Seq[*Hold] {
	var holds []*Hold
	if n.row != nil {
		holds = n.row.holds
	}
	return slices.Values(holds)
}

// Fit says whether the shape fits the node, limits aside.
func (n NodeState) Fit(shape *Shape) Misfit {
	return n.view.state().misfitOf(shape, n.fit(shape, nil))
}

// Fits is Fit without the [Misfit].
func (n NodeState) Fits(shape *Shape) bool { return n.fit(shape, nil).cause == 0 }

// Allows is Fits whatever the shape's demand: by the node's partition, labels and cordon, and by the shape's constraints.
func (n NodeState) Allows(shape *Shape) bool {
	return shape != nil && n.row != nil && shape.belongs(n.row.node) == 0 && n.allowed(shape).cause == 0
}

// Copies returns how many tasks of the shape the node could take, at most
// [math.MaxInt32], if the shape's constraints allowed them all.
func (n NodeState) Copies(shape *Shape) int {
	if n.row == nil || !n.hasRoom(shape) {
		return 0
	}
	copies := int64(math.MaxInt32)
	for _, t := range shape.terms {
		copies = min(copies, n.row.free(t.column, n.view.assume)/t.amount)
		if b := n.row.node.bank(t.column); b != nil {
			copies = min(copies, n.row.deviceCopies(b, t.amount, n.view.assume))
		}
	}
	return int(copies)
}
