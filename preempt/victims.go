package preempt

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// clear returns the cheapest units, as far as it can tell, whose eviction lets the shape fit a node, or nil.
// If it is only probing, any will do. It leaves the draft as it was.
func (s *search) clear(n *placement.Node, shape *placement.Shape, probing bool) []unit {
	state, ok := s.soon.State(n)
	if !ok {
		return nil
	}
	candidates := s.candidatesOn(state, s.scratch[:0])
	if s.scratch = candidates; len(candidates) == 0 {
		return nil
	}
	if s.leftByOthers(state, shape) != nil { // victims here might be needless once those have gone
		s.volatile = true
		s.noteWhatSparesLeavers(n)
		return nil
	}
	s.contest = contestOn(state, shape, s.contest)
	if s.firmContest = s.contest; s.soon.AnyReservation() {
		unreserved, _ := s.soon.Assume(settled).State(n)
		s.firmContest = contestOn(unreserved, shape, s.contest)
	}
	s.room = roomOn{search: s, node: n, shape: shape}
	g := &s.room

	// Whether a node can be cleared is found out with the queues in a fixed order.
	// Ideal shares, which change with every task that waits, only choose among the ways.
	slices.Reverse(candidates) // the newest run is mostly the first to go, and the sort is then quick
	slices.SortFunc(candidates, byQueuePath)
	if probing {
		return s.takeInSomeOrder(g, candidates)
	}
	s.appraise(candidates)
	taken := s.cheapest(g, candidates)
	if len(taken) > 1 {
		taken = s.byDevice(g, shape, candidates, taken)
	}
	return taken
}

// roomOn is the goal of room for a shape on one node.
type roomOn struct {
	*search
	node  *placement.Node
	shape *placement.Shape
	first string // a resource to name before the others, or empty
}

// lacks names what only a reservation makes short last. The order of victims bears on how many a queue
// can give, and a node that cannot be cleared without a reservation is not looked at again when one comes.
func (g *roomOn) lacks() (resource string, short bool) {
	state, _ := g.soon.State(g.node)
	misfit := state.Fit(g.shape)
	if misfit.OK() {
		return "", false
	}
	unreserved, _ := g.soon.Assume(settled).State(g.node)
	if g.first != "" && units.Raw(unreserved.Largest(g.first)) < units.Raw(g.shape.Demand().Get(g.first)) {
		return g.first, true
	}
	if len(g.contest) > 1 && g.soon.AnyReservation() {
		return cmp.Or(unreserved.Fit(g.shape).Short.Name(), misfit.Short.Name()), true
	}
	return misfit.Short.Name(), true
}

func (g *roomOn) beginWith(resource string) { g.first = resource }

func (g *roomOn) accepts() bool {
	return g.anywhere || placement.First(placement.Among(g.set, g.node.Name()), g.soon, g.shape) != nil
}

// candidatesOn appends those of a node's units that may have to go. The index must have followed the draft.
func (s *search) candidatesOn(n placement.NodeState, list []unit) []unit {
	entry, v := &s.index.nodes[n.Node().Index()], n.View()
	worthATry := len(s.grounds.stalled) > 0 || slices.ContainsFunc(entry.offers, func(o offer) bool { return s.mayPay(o.payer) })
	for h := range n.Holds() {
		if h.Kind() == placement.Reservation {
			s.volatile, worthATry = true, true
		}
	}
	if !worthATry {
		return list
	}
	// Making a unit is dear, and on many nodes few can be taken.
	mayHaveAny := func(p *payer) bool { return p.queue == s.grounds.leaf || len(s.grounds.stalled) > 0 || s.mayPay(p) }
	for h := range n.Holds() {
		if h.Kind() == placement.Reservation {
			list = s.keepIfItMayGo(append(list, holdUnit(v, h)), nil)
		}
	}
	for _, h := range entry.holds {
		if mayHaveAny(h.payer) {
			list = s.keepIfItMayGo(append(list, holdUnit(v, h.hold)), h.payer)
		}
	}
	for i := range entry.runs {
		if r := &entry.runs[i]; r.canGiveWay && mayHaveAny(r.payer) {
			list = s.keepIfItMayGo(append(list, rankedUnit(v, r.run, r.rank)), r.payer)
		}
	}
	return list
}

// keepIfItMayGo drops the last of the units unless it is a candidate. The payer is its queue's, unless it is a reservation.
func (s *search) keepIfItMayGo(list []unit, p *payer) []unit {
	last := len(list) - 1
	switch u := &list[last]; {
	case u.app == s.grounds.app && u.app.Gang() != nil: // a gang does not evict itself
		s.volatile = true
		return list[:last]
	case u.isReservation():
	case s.grounds.isStalled(u):
		u.whole, s.volatile = true, true
	case s.mayPay(p):
		u.payer = p
	default:
		return list[:last]
	}
	return list
}

// byQueuePath puts what does no work first, and then goes by queue and by rank.
func byQueuePath(a, b unit) int {
	switch {
	case a.payer == b.payer:
		return a.rank.compare(b.rank)
	case a.payer == nil || b.payer == nil:
		return compareBools(a.payer != nil, b.payer != nil)
	}
	return byPath(a.payer, b.payer)
}

// justified returns a candidate as it stands now, with its ground, if the claimant may take it.
// It is stale if others have been evicted since it was listed.
func (s *search) justified(candidate *unit, stale bool) (u unit, ok bool) {
	u, v := *candidate, s.soon
	if u.isGone(v) { // it went with its gang
		return u, false
	}
	if stale && u.run != nil && u.payer != nil {
		fresh := runUnit(v, u.run)
		u.whole, u.rank = fresh.whole, fresh.rank
	}
	queue := v.PoolsOf(u.app)[0]
	if u.ground, u.contest = s.groundAgainst(&u, queue), s.contest; u.ground == "" {
		return u, false
	}
	if _, hasBudget := u.app.Budget(); hasBudget {
		s.volatile, s.inDoubt, s.budgeted = true, true, true
	}
	if u.app.Gang() != nil {
		s.volatile = true // what goes with it depends on other nodes
	}
	if !s.mayGo(&u, queue) {
		candidate.refused, s.inDoubt = true, s.inDoubt || u.app.Gang() != nil
		return u, false
	}
	if isAppraised := u.price != (cost{}); stale && isAppraised {
		u.price = s.priceOf(&u)
	}
	return u, true
}

// groundAgainst returns the claimant's ground against a unit in the present contest, or "".
func (s *search) groundAgainst(u *unit, queue *placement.Pool) placement.Ground {
	if s.grounds.isStalled(u) {
		return placement.Stalled
	}
	if s.grounds.ownReservations && u.isReservation() && queue == s.grounds.leaf {
		s.volatile = true
		if u.app != s.grounds.app && u.rank.priority() <= s.grounds.priority && s.contest.borrows(s.soon, queue, s.claim.Needs[len(s.seats):]) {
			return placement.Reclaim
		}
	}
	decisive := s.contest
	ground, within := s.grounds.against(u.countedIn(s.soon), queue, decisive, nil)
	if u.isReservation() {
		s.volatile = true // its queue's usage counts reservations, which the memo does not follow
	} else if ground != "" && len(s.firmContest) < len(s.contest) {
		// A reservation makes more resources contested, and must not expose a run by that.
		decisive = s.firmContest
		ground, within = s.grounds.against(u.countedIn(s.soon), queue, decisive, nil)
	}
	if ground == "" && s.grounds.shares && (s.sharesRuns() || u.isReservation()) {
		s.volatile, s.inDoubt = true, true // it follows the use of both sides
		ground = s.sharingGround(u.countedIn(s.soon), queue, u.places(s.soon, make([]placement.Need, 0, 4)))
	}
	s.guarded.note(s.soon, u.counted(), within, decisive)
	return ground
}

// mayGo checks the protection and the priority of all that goes with a unit.
func (s *search) mayGo(u *unit, queue *placement.Pool) bool {
	if !s.grounds.outranks(u.ground, queue, u.rank.priority()) || (u.hold != nil && !s.soon.CanGiveWay(u.hold)) {
		return false
	}
	if u.whole && u.hold != nil && u.hold.Kind() == placement.Earmark {
		for _, h := range s.soon.Holds(u.app) {
			if u.includes(h) && !s.grounds.outranks(u.ground, queue, holdRank(h).priority()) {
				return false
			}
		}
	}
	var buffer [1]*placement.Run
	return !slices.ContainsFunc(u.runs(s.soon, buffer[:0]), func(r *placement.Run) bool {
		return !s.grounds.outranks(u.ground, queue, r.Task().Priority()) || !s.mayStop(r)
	})
}

// mayStop reports whether nothing protects a run just now.
func (s *search) mayStop(r *placement.Run) bool {
	if until := s.soon.SafeUntil(r, s.d.Now()); !until.IsZero() {
		s.volatile, s.retryAt = true, timers.Earlier(s.retryAt, until)
		return false
	}
	if s.claim.Spare != nil && s.claim.Spare(r) {
		s.volatile, s.inDoubt = true, true
		return false
	}
	return s.d.Evictable(r)
}
