package placement

import (
	"maps"
	"slices"

	"go.uber.org/atomic"

	"github.com/berth-scheduler/berth/resources"
)

// A Node is a node as it was last put. It is immutable, and stands for the
// same node after later updates, until that node is removed.
type Node struct {
	slot   int
	life   *life
	absent bool // only runs have named it so far
	open   bool // it is there, not cordoned, and in the unnamed partition: all that most shapes ask
	// windowed says that it has windows, which are here by their beginning.
	windowed bool
	*hardware
	spec    NodeSpec
	windows []Window
}

// hardware is a node's capacity in the ledger's terms. Equal nodes that join
// one after another share it, which keeps it in the processor's cache.
type hardware struct {
	terms    []term
	capacity sparse
	banks    []bank
	devices  int // in all banks
	// accelerated says that it has devices or pooled GPUs.
	accelerated bool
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

// HasDevices reports whether the node has devices, or pooled GPUs.
func (n *Node) HasDevices() bool { return n.accelerated }

// Cordoned reports whether the node takes nothing new, which is also so while it drains.
func (n *Node) Cordoned() bool { return n.spec.Cordoned || n.spec.Draining }

// Draining reports whether the node's runs are to leave.
func (n *Node) Draining() bool { return n.spec.Draining }

// Value returns the host's own value.
func (n *Node) Value() any { return n.spec.Value }

// Spec returns a copy of the node's spec.
func (n *Node) Spec() NodeSpec { return n.spec.clone() }

func (s NodeSpec) clone() NodeSpec {
	s.Devices, s.Pooled, s.Labels = slices.Clone(s.Devices), slices.Clone(s.Pooled), maps.Clone(s.Labels)
	s.Windows = slices.Clone(s.Windows)
	return s
}

// A nodeRow is a node with what is on it.
type nodeRow struct {
	node     *Node
	owner    uint64 // the writer that may change it in place
	overfull bool
	loads    loads
	devices  []load  // the node's banks, one after another
	runs     []*Run  // in the order of runBefore
	holds    []*Hold // by id, which is commit order
	// endings is nil until someone asks, which readers of a snapshot may do at once.
	endings atomic.Pointer[[]ending]
}

func (r *nodeRow) copy(owner uint64) *nodeRow {
	return &nodeRow{node: r.node, owner: owner, overfull: r.overfull, loads: slices.Clone(r.loads), devices: slices.Clone(r.devices),
		runs: slices.Clone(r.runs), holds: slices.Clone(r.holds)}
}

// runBefore orders a node's runs alike whatever their history: foreign ones by their id, and then the others by theirs.
func runBefore(a, b *Run) bool {
	if a.task == nil && b.task == nil {
		return a.foreign.ID < b.foreign.ID
	}
	return a.id < b.id
}

// addRun spares the newest run of all a look at the others, which are seldom in the processor's cache.
func (r *nodeRow) addRun(run *Run, newest bool) {
	if r.runs == nil {
		r.runs = make([]*Run, 0, 8) // a cache line, which spares growing it three times
	}
	i := len(r.runs)
	for !newest && i > 0 && runBefore(run, r.runs[i-1]) {
		i--
	}
	if r.runs = append(r.runs, run); i < len(r.runs)-1 {
		copy(r.runs[i+1:], r.runs[i:])
		r.runs[i] = run
	}
}

func (r *nodeRow) free(column int, a Assumption) int64 {
	return r.node.capacity.at(column) - r.loads.at(column).taken(a)
}

// largest returns the most of a resource that one task could have.
func (r *nodeRow) largest(column int, a Assumption) int64 {
	if b := r.node.bank(column); b != nil {
		return min(r.free(column, a), r.deviceRoom(b, a))
	}
	return r.free(column, a)
}

func (r *nodeRow) charge(as charge, shape *Shape, devices []Device, sign int64) {
	r.loads.add(as, shape.terms, sign)
	if len(devices) > 0 {
		r.chargeDevices(as, shape, devices, sign)
	}
}

func (r *nodeRow) chargeDevices(as charge, shape *Shape, devices []Device, sign int64) {
	for _, d := range devices {
		if b := r.node.bankOf(d); b != nil {
			r.devices[b.offset+d.Index].add(as, sign*min(shape.amount(b.column), b.unit))
		}
	}
}
