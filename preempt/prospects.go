package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// prospects follows whether there may be more to take, for all claims at once.
type prospects struct {
	logged int // how much of the index's log it has seen
	// version counts the changes to nodes on which an eviction could gain anything, and the queues that come to borrow.
	version      uint64
	reservations map[*placement.App]*reservation
	rounds       uint64
	// The reservations were last looked at with this stamp, and these answers to whether a queue borrows with its reservations.
	// The map is nil once one of those has changed.
	stamp     uint64
	borrowing map[*placement.Pool]bool
	// nodes lists the nodes that were promising when they last changed. It is nil, and not kept, until someone asks.
	nodes map[int]bool
}

// Prospects returns a number that stays the same for as long as a claim which
// missed with [Miss.Settled] would miss again, as long as no gang changes.
// It looks at the nodes that have changed, and at each reservation if any may have.
func (p *Planner) Prospects(v placement.View) uint64 {
	p.follow(v, rootOf(v))
	if ps := &p.prospects; ps.nodes == nil {
		ps.nodes = map[int]bool{}
		for index := range p.index.nodes {
			p.review(v, index)
		}
	}
	p.followReservations(v)
	return p.prospects.version
}

func rootOf(v placement.View) *placement.Pool {
	for pool := range v.Pools() {
		if root := rootAbove(pool); root.Queue().Parent() == nil { // or else it is a user's
			return root
		}
	}
	return nil
}

func rootAbove(pool *placement.Pool) *placement.Pool {
	for pool.Parent() != nil {
		pool = pool.Parent()
	}
	return pool
}

// capacityOf returns the cluster's. The index must have followed the view.
func (p *Planner) capacityOf(v placement.View) resources.Vector {
	if x := &p.index; x.capacity.Len() == 0 {
		x.capacity = v.Capacity()
		for _, st := range p.standings.byQueue { // every share is a part of it
			st.wealth = wealth{}
		}
	}
	return p.index.capacity
}

// follow brings the index, and who borrows, up to date.
func (p *Planner) follow(v placement.View, root *placement.Pool) {
	x, ps := &p.index, &p.prospects
	if x.root != root {
		p.memos, *x = nil, newVictimIndex(root)
		*ps = prospects{version: ps.version + 1, reservations: map[*placement.App]*reservation{}}
		p.standings, p.ideals = newStandings(), ideals{}
	}
	x.advance(v.Assume(0))
	end := x.forgotten + len(x.log)
	if ps.logged == end {
		return
	}
	v = v.Assume(settled)
	if x.blind {
		p.ideals.inDoubt, ps.borrowing = true, nil
	}
	for _, touched := range x.touchedQueues {
		p.ideals.touch(touched.queue)
		ps.followUse(v, touched.queue)
	}
	widened := p.standings.widened
	p.standings.follow(v, x)
	if x.blind || p.standings.widened != widened || ps.logged < x.forgotten {
		ps.version++
	}
	for _, index := range x.log[max(ps.logged-x.forgotten, 0):] {
		if ps.nodes == nil {
			ps.version++
			break
		}
		if p.review(v, index) {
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
func reachOf(queue *placement.Pool, borrows func(*placement.Pool) bool) int {
	for queue.Parent() != nil && borrows(queue) {
		queue = queue.Parent()
	}
	return queue.Queue().Depth()
}

// promising reports whether a node has anything that a claim could take or wait for, or that adds to what one could take elsewhere.
func (p *Planner) promising(n placement.NodeState) bool {
	for _, payer := range p.index.nodes[n.Node().Index()].queues {
		if q := payer.queue.Queue(); !q.Protected() && (payer.borrows() || q.InQueuePreemption()) {
			return true
		}
		// The more a parent is above its guarantee, the more its other leaves can be made to give.
		for st := payer.standing.parent; st != nil && p.standings.borrowers.Len() > 0; st = st.parent {
			if st.above != 0 && !st.queue.Queue().Guarantee().IsZero() {
				return true
			}
		}
	}
	v := n.View().Assume(settled)
	for h := range n.Holds() {
		mustYield := h.Kind() == placement.Reservation && yields(v, h.App())
		if mustYield || h.Kind() == placement.Earmark {
			return true
		}
	}
	return !n.Usage().Leaving.IsZero()
}

// nothingToTake reports whether the whole cluster has nothing that the claimant could evict or wait for.
func (s *search) nothingToTake() bool {
	s.follow(s.d.View(), s.grounds.root)
	canGive := func(p *payer) bool { return p != nil && p.offers.Len() > 0 && !p.queue.Queue().Protected() }
	if len(s.grounds.stalled) > 0 || s.claim.mayMove() || (s.grounds.byPriority && canGive(s.index.queues[s.grounds.leaf])) {
		return false
	}
	if s.standings.anyBorrower(func(p *payer) bool { return p.queue != s.grounds.leaf && canGive(p) }) {
		return false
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
	return queue.Queue().InQueuePreemption() || !queue.Queue().IsLeaf() || borrows(v.Assume(placement.VictimsGone), queue)
}

// A reservation is what followReservations last saw of one.
type reservation struct {
	holds  []*placement.Hold
	latest placement.HoldID // which changes when a place moves
	reach  int              // see reachOf; unreachable if no claimant could take it
	seen   uint64
}

const unreachable = math.MaxInt

// followUse notes that a queue's runs or firm holds may have changed. The stamp tells of its reservations.
func (ps *prospects) followUse(v placement.View, queue *placement.Pool) {
	for ; queue != nil && len(ps.borrowing) > 0; queue = queue.Parent() {
		if was, asked := ps.borrowing[queue]; asked && was != borrows(v.Assume(placement.VictimsGone), queue) {
			ps.borrowing = nil
		}
	}
}

// followReservations is apart from follow, since the index does not log them.
func (p *Planner) followReservations(v placement.View) {
	ps := &p.prospects
	if ps.borrowing != nil && ps.stamp == v.ReservationsStamp() {
		return
	}
	ps.rounds++
	ps.stamp, ps.borrowing = v.ReservationsStamp(), make(map[*placement.Pool]bool, len(ps.borrowing))
	borrowsSoon := func(q *placement.Pool) bool {
		ps.borrowing[q] = borrows(v.Assume(placement.VictimsGone), q)
		return ps.borrowing[q]
	}
	for app := range v.Reserving() {
		old, leaf := ps.reservations[app], v.PoolsOf(app)[0]
		reach := unreachable
		if borrowsSoon(leaf) {
			reach = reachOf(cmp.Or(leaf.Parent(), leaf), borrowsSoon)
		} else if leaf.Queue().InQueuePreemption() || !leaf.Queue().IsLeaf() {
			reach = leaf.Queue().Depth()
		}
		if old == nil || old.latest != v.LatestHold(app) || len(old.holds) != v.HoldCount(app, placement.Reservation) {
			p.ended(v, old)
			if reach != unreachable { // it may have been in the way of a claim since
				ps.version++
			}
			old = &reservation{reach: unreachable, latest: v.LatestHold(app), holds: slices.DeleteFunc(v.Holds(app), func(h *placement.Hold) bool {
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
