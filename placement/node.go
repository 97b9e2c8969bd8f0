package placement

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// A Node is a node as it was last put. It is immutable, and stands for the
// same node after later updates, until that node is removed.
type Node struct {
	slot   int
	life   *life
	absent bool // only runs have named it so far
	open   bool // it is there, not cordoned, and in the unnamed partition: all that most shapes ask
	*hardware
	spec NodeSpec
}

// hardware is a node's capacity in the ledger's terms. Equal nodes that join
// one after another share it, which keeps it in the processor's cache.
type hardware struct {
	terms    []term
	capacity dense
	banks    []bank
	devices  int // in all banks
}

// A life tells a node from another that had its name before.
type life struct{ _ byte }

// Name returns the node's name.
func (n *Node) Name() string { return n.spec.Name }

// Index returns a small number that no other live node has, for the caller's own tables.
func (n *Node) Index() int { return n.slot }

// Capacity returns all that the node has.
func (n *Node) Capacity() resources.Vector { return n.spec.Capacity }

// Label returns the value of one label.
func (n *Node) Label(key string) (value string, ok bool) {
	value, ok = n.spec.Labels[key]
	return value, ok
}

// Partition returns the node's partition.
func (n *Node) Partition() string { return n.spec.Partition }

// Cordoned reports whether the node takes nothing new.
func (n *Node) Cordoned() bool { return n.spec.Cordoned }

// Value returns the host's own value.
func (n *Node) Value() any { return n.spec.Value }

// Spec returns a copy of the node's spec.
func (n *Node) Spec() NodeSpec { return n.spec.clone() }

func (s NodeSpec) clone() NodeSpec {
	s.Devices, s.Labels = slices.Clone(s.Devices), maps.Clone(s.Labels)
	return s
}

// A nodeRow is a node with what is on it.
type nodeRow struct {
	node     *Node
	owner    uint64 // the writer that may change it in place
	overfull bool
	loads    loads
	devices  []load // the node's banks, one after another
	runs     []*Run
	holds    []*Hold // by id, which is commit order
}

func (r *nodeRow) copy(owner uint64) *nodeRow {
	return &nodeRow{node: r.node, owner: owner, overfull: r.overfull, loads: slices.Clone(r.loads), devices: slices.Clone(r.devices),
		runs: slices.Clone(r.runs), holds: slices.Clone(r.holds)}
}

func (r *nodeRow) free(column int, a Assumption) int64 {
	return r.node.capacity.at(column) - r.loads.taken(column, a)
}

func (r *nodeRow) charge(unit *load, shape *Shape, devices []Device, sign int64) {
	r.loads.add(unit, shape.terms, sign)
	r.chargeDevices(unit, shape, devices, sign)
}

func (r *nodeRow) chargeDevices(unit *load, shape *Shape, devices []Device, sign int64) {
	for _, d := range devices {
		if b := r.node.bankOf(d); b != nil {
			r.devices[b.offset+d.Index].add(unit, sign*min(shape.amount(b.column), b.unit))
		}
	}
}

// A NodeState is a node with its load, as a [View] sees it. It is valid until
// the draft or ledger behind the view changes.
type NodeState struct {
	row  *nodeRow
	view View
}

// Node returns the node itself.
func (n NodeState) Node() *Node { return n.row.node }

// View returns the view that the state came from, for rules that look at other nodes.
func (n NodeState) View() View { return n.view }

// Free returns how much of a resource is neither used nor held.
func (n NodeState) Free(resource string) resources.Amount {
	column, known := n.view.s.names.column(resource)
	if !known {
		return resources.Whole(resource, 0)
	}
	return n.view.s.names.amount(column, max(n.row.free(column, n.view.assume), 0))
}

// Usage returns what is charged to the node, whatever the view assumes.
func (n NodeState) Usage() Usage { return n.view.s.names.usage(n.row.loads) }

// Devices yields the index and the free part of each device of a resource.
func (n NodeState) Devices(resource string) iter.Seq2[int, resources.Amount] {
	return func(yield func(int, resources.Amount) bool) {
		b := n.row.node.bankOf(Device{Resource: resource})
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
		for _, r := range n.row.runs {
			if (r.eviction == nil || !hideLeaving) && !yield(r) {
				return
			}
		}
	}
}

// Holds yields the holds on the node, in the order in which they are served.
func (n NodeState) Holds() iter.Seq[*Hold] { return slices.Values(n.row.holds) }

// Fit says whether the shape fits the node, limits aside.
func (n NodeState) Fit(shape *Shape) Misfit { return n.view.s.misfit(n.fit(shape, nil)) }

// Fits is Fit without the reason.
func (n NodeState) Fits(shape *Shape) bool { return n.fit(shape, nil).cause == 0 }

// Copies returns how many tasks of the shape the node could take, at most
// [math.MaxInt32], if the shape's constraints allowed them all.
func (n NodeState) Copies(shape *Shape) int {
	if !n.hasRoom(shape) {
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

// Usage is what is charged to a node, a pool or an app.
type Usage struct {
	// Used counts every run until its end is reported. Leaving is the part that victims use.
	Used, Leaving resources.Vector
	// Held counts holds, which may overlap Used. Reserved is the part that reservations hold.
	Held, Reserved resources.Vector
}

func (n *names) usage(ls loads) Usage {
	return Usage{
		Used:     n.vector(len(ls), func(c int) int64 { return ls[c].used }),
		Leaving:  n.vector(len(ls), func(c int) int64 { return ls[c].leaving }),
		Held:     n.vector(len(ls), func(c int) int64 { return ls[c].held }),
		Reserved: n.vector(len(ls), func(c int) int64 { return ls[c].reserved }),
	}
}
