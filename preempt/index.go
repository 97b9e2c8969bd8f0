package preempt

import (
	"hash/maphash"
	"slices"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// A victimIndex lists, for each queue, the nodes on which it has something to
// give, by the best victim there.
type victimIndex struct {
	root   *placement.Pool // a reload replaces it
	cursor placement.Cursor
	seed   maphash.Seed
	nodes  []indexedNode // by node index
	queues map[*placement.Pool]*donor
	added  []*donor // since donors last took them

	// log lists the nodes whose contents have changed. Its first entry is number forgotten.
	log       []int
	forgotten int
}

type indexedNode struct {
	node *placement.Node
	// contents tells a real change from a trial that was undone.
	contents uint64
	offers   []offer
}

// An offer is the best victim of one queue on one node.
type offer struct {
	rank  rank
	node  *placement.Node
	donor *donor
}

func offerBefore(a, b offer) bool {
	if c := a.rank.compare(b.rank); c != 0 {
		return c < 0
	}
	return a.node.Index() < b.node.Index()
}

// advance brings the index up to date, and reports whether it had to begin again.
func (x *victimIndex) advance(v placement.View, root *placement.Pool) (anew bool) {
	if anew = x.root != root; anew {
		*x = victimIndex{root: root, seed: maphash.MakeSeed(), queues: map[*placement.Pool]*donor{}}
	}
	x.cursor.Advance(v.Assume(0), func(n placement.NodeState) {
		index := n.Node().Index()
		x.nodes = slots.Extend(x.nodes, index)
		if contents := x.contents(n); contents != x.nodes[index].contents {
			x.nodes[index].node, x.nodes[index].contents = n.Node(), contents
			x.log = append(x.log, index)
			x.refresh(n)
		}
	}, func(index int) {
		// It is logged even if it was never known, since runs on an unknown node count in their queues.
		x.nodes = slots.Extend(x.nodes, index)
		x.replace(index, nil)
		x.nodes[index], x.log = indexedNode{}, append(x.log, index)
	})
	if keep := len(x.nodes) + 64; len(x.log) > 2*keep {
		x.forgotten += len(x.log) - keep
		x.log = slices.Clone(x.log[len(x.log)-keep:])
	}
	return anew
}

func (x *victimIndex) contents(n placement.NodeState) uint64 {
	sum := maphash.Comparable(x.seed, n.Node())
	for r := range n.Runs() {
		sum += maphash.Comparable(x.seed, r)
	}
	for h := range n.Holds() {
		if h.Kind() != placement.Reservation { // claimants set their own aside for each try
			sum += maphash.Comparable(x.seed, h)
		}
	}
	return sum
}

// refresh works out a node's offers again, and reports whether they changed.
// They can without the node: a member is elastic or not by its gang's count.
func (x *victimIndex) refresh(n placement.NodeState) bool {
	var buffer [8]offer
	offers := buffer[:0]
	var last *placement.App
	at := 0
	for u := range unitsOn(n) {
		if u.isReservation() {
			continue
		}
		if u.app != last {
			d := x.donor(n.View().PoolsOf(u.app)[0])
			if last, at = u.app, slices.IndexFunc(offers, func(o offer) bool { return o.donor == d }); at < 0 {
				at, offers = len(offers), append(offers, offer{u.rank, n.Node(), d})
			}
		}
		if u.rank.compare(offers[at].rank) < 0 {
			offers[at].rank = u.rank
		}
	}
	return x.replace(n.Node().Index(), offers)
}

func (x *victimIndex) replace(index int, offers []offer) (changed bool) {
	old := x.nodes[index].offers
	for _, o := range old {
		if !slices.Contains(offers, o) {
			o.donor.offers.Delete(o)
			changed = true
		}
	}
	for _, o := range offers {
		if !slices.Contains(old, o) {
			o.donor.offers.ReplaceOrInsert(o)
			changed = true
		}
	}
	x.nodes[index].offers = append(x.nodes[index].offers[:0], offers...)
	return changed
}

func (x *victimIndex) donor(queue *placement.Pool) *donor {
	d := x.queues[queue]
	if d == nil {
		d = &donor{queue: queue, offers: btree.NewG(8, offerBefore), reach: queue.Queue().Depth()}
		x.queues[queue], x.added = d, append(x.added, d)
	}
	return d
}

// unitsOn yields all that is on a node and is of a kind that can give way.
func unitsOn(n placement.NodeState) func(yield func(unit) bool) {
	return func(yield func(unit) bool) {
		for h := range n.Holds() {
			if h.Kind() != placement.Earmark && !yield(holdUnit(n.View(), h)) {
				return
			}
		}
		for r := range n.Runs() {
			if _, leaving := r.Eviction(); !leaving && r.Task() != nil && !r.Task().Protected() && !yield(runUnit(n.View(), r)) {
				return
			}
		}
	}
}
