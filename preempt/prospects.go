package preempt

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// prospects follows which queues borrow, for all claims at once.
type prospects struct {
	logged int // how much of the index's log it has seen
	// widened counts the times that a queue has come within reach of more claimants.
	widened int
	// version also counts the changes to nodes on which an eviction could gain anything.
	version      uint64
	reservations map[*placement.App]*reservation
	rounds       uint64
	// nodes lists the nodes that were promising when they last changed. It is nil, and not kept, until someone asks.
	nodes map[int]bool
}

// Prospects returns a number that stays the same for as long as a claim which
// missed with [Miss.Settled] would miss again. It looks at each queue that has
// runs, and at the nodes that have changed.
func (p *Planner) Prospects(v placement.View) uint64 {
	for pool := range v.Pools() {
		for pool.Parent() != nil {
			pool = pool.Parent()
		}
		if pool.Queue().Parent() == nil {
			p.follow(v, pool)
			break
		}
	}
	if ps := &p.prospects; ps.nodes == nil {
		ps.nodes = map[int]bool{}
		for index := range p.index.nodes {
			p.review(v, index)
		}
	}
	p.followReservations(v)
	return p.prospects.version
}

// follow brings the index, and who borrows, up to date.
func (p *Planner) follow(v placement.View, root *placement.Pool) {
	x, ps := &p.index, &p.prospects
	if x.advance(v, root) {
		p.donors, p.memos, *ps = donors{}, nil, prospects{version: ps.version + 1, reservations: map[*placement.App]*reservation{}}
	}
	end := x.forgotten + len(x.log)
	if ps.logged == end {
		return
	}
	v = v.Assume(settled)
	for _, d := range x.queues {
		reach := reachOf(v, d.queue)
		if reach < d.reach {
			p.donors.fresh = false
			ps.widened++
			ps.version++
		}
		d.reach = reach
	}
	if ps.logged < x.forgotten {
		ps.version++
	}
	for _, index := range x.log[max(ps.logged-x.forgotten, 0):] {
		if ps.nodes == nil || p.review(v, index) {
			ps.version++
		}
	}
	ps.logged = end
}

// review reports whether a node is promising, or was.
func (p *Planner) review(v placement.View, index int) bool {
	was := p.prospects.nodes[index]
	if n, ok := v.Assume(0).State(p.index.nodes[index].node); ok && p.promising(n) {
		p.prospects.nodes[index] = true
		return true
	}
	delete(p.prospects.nodes, index)
	return was
}

// reachOf returns the depth of the highest ancestor beneath which the queue's
// side borrows all the way. If the queue does not, that is its own depth.
func reachOf(v placement.View, queue *placement.Pool) int {
	for queue.Parent() != nil && borrows(v, queue) {
		queue = queue.Parent()
	}
	return queue.Queue().Depth()
}

func (d *donor) lends() bool { return d.reach < d.queue.Queue().Depth() }

// promising reports whether a node has anything that a claim could take or wait for, or that adds to what one could take elsewhere.
func (p *Planner) promising(n placement.NodeState) bool {
	v := n.View().Assume(settled)
	for _, o := range p.index.nodes[n.Node().Index()].offers {
		if q := o.donor.queue.Queue(); !q.Protected() && (o.donor.lends() || q.InQueuePreemption()) {
			return true
		}
		for q := o.donor.queue.Parent(); q != nil; q = q.Parent() {
			if !q.Queue().Guarantee().IsZero() && borrows(v, q) && slices.ContainsFunc(p.donors.list, (*donor).lends) {
				return true
			}
		}
	}
	for h := range n.Holds() {
		if h.Kind() == placement.Earmark || h.Kind() == placement.Reservation && yields(v, h.App()) {
			return true
		}
	}
	return !n.Usage().Leaving.IsZero()
}

// nothingToTake reports whether the whole cluster has nothing that the claimant could evict or wait for.
func (s *search) nothingToTake() bool {
	s.follow(s.d.View(), s.grounds.root)
	for _, d := range s.index.queues {
		own := d.queue == s.grounds.leaf
		if d.offers.Len() > 0 && !d.queue.Queue().Protected() && (own && s.grounds.has(placement.HigherPriority) || !own && d.lends()) {
			return false
		}
	}
	for app := range s.soon.Reserving() {
		if yields(s.soon, app) {
			return false
		}
	}
	return s.soon.PoolUsage(s.grounds.root).Leaving.IsZero()
}

func yields(v placement.View, app *placement.App) bool {
	queue := v.PoolsOf(app)[0]
	return queue.Queue().InQueuePreemption() || borrows(v.Assume(placement.VictimsGone), queue)
}

// A reservation is what followReservations last saw of one.
type reservation struct {
	holds []*placement.Hold
	reach int // see reachOf; unreachable if no claimant could take it
	seen  uint64
}

const unreachable = math.MaxInt

// followReservations is apart from follow, since the index does not log them.
func (p *Planner) followReservations(v placement.View) {
	ps := &p.prospects
	ps.rounds++
	for app := range v.Reserving() {
		old, reach := ps.reservations[app], unreachable
		if yields(v, app) {
			reach = reachOf(v.Assume(placement.VictimsGone), v.PoolsOf(app)[0])
		}
		if old == nil || v.Current(old.holds[0]) == nil {
			if p.ended(v, old); reach != unreachable { // it may have been in the way of a claim since
				ps.version++
			}
			old = &reservation{reach: unreachable, holds: slices.DeleteFunc(v.Holds(app), func(h *placement.Hold) bool {
				return h.Kind() != placement.Reservation
			})}
			ps.reservations[app] = old
		} else if reach < old.reach {
			ps.version++
		}
		old.reach, old.seen = reach, ps.rounds
	}
	for app, r := range ps.reservations {
		if r.seen != ps.rounds {
			p.ended(v, r)
			delete(ps.reservations, app)
		}
	}
}

// ended notes that a reservation, which may be nil, is no longer in the way.
func (p *Planner) ended(v placement.View, r *reservation) {
	if r != nil && slices.ContainsFunc(r.holds, func(h *placement.Hold) bool {
		n, ok := v.Assume(0).State(h.Node())
		return ok && p.promising(n)
	}) {
		p.prospects.version++
	}
}
