package preempt

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// clear returns the fewest units, as far as it can tell, whose eviction lets the shape fit a node, or nil.
// If it is only probing, they need not be the fewest. It leaves the draft as it was.
func (s *search) clear(n *placement.Node, shape *placement.Shape, probing bool) []unit {
	state, ok := s.soon.State(n)
	if !ok || !shape.Selects(n) || n.Cordoned() || !shape.Demand().Fits(n.Capacity()) {
		return nil
	}
	candidates, severalPayers := s.candidatesOn(state)
	if len(candidates) == 0 {
		return nil
	}
	if s.leftByOthers(state, shape) != nil { // victims here might be needless once those have gone
		s.volatile = true
		return nil
	}
	// Whether a node can be cleared is found out with the queues in a fixed order.
	// Ideal shares, which change with every task that waits, only choose among the ways.
	slices.Reverse(candidates) // the newest run is mostly the first to go, and the sort is then quick
	slices.SortFunc(candidates, byQueuePath)
	taken := s.takeInSomeOrder(n, shape, candidates)
	if taken == nil || probing {
		return taken
	}
	if severalPayers {
		slices.SortFunc(candidates, inPayOrder)
		if fairer := s.takeInSomeOrder(n, shape, candidates); fairer != nil {
			taken = fairer
		}
	}
	if len(taken) > 1 {
		taken = s.fewest(taken, func() bool { return s.fit(n, shape).OK() })
	}
	if len(taken) > 1 {
		taken = s.byDevice(n, shape, candidates, taken)
	}
	return taken
}

// takeInSomeOrder is takeUntilFit with the candidates as they are, or else sorted by their size.
// Guarantees let a queue give only so much, so which goes first decides how much it gives.
func (s *search) takeInSomeOrder(n *placement.Node, shape *placement.Shape, candidates []unit) []unit {
	taken, short := s.takeUntilFit(n, shape, candidates)
	for _, sign := range [...]int{-1, 1} {
		if taken != nil || len(s.guarded) == 0 || short == "" {
			break
		}
		slices.SortStableFunc(candidates, func(a, b unit) int {
			return sign * cmp.Compare(units.Raw(a.shape().Demand().Get(short)), units.Raw(b.shape().Demand().Get(short)))
		})
		taken, _ = s.takeUntilFit(n, shape, candidates)
	}
	return taken
}

// byDevice looks for less harm than best by emptying one device first. Victims in their own order may be spread over several.
func (s *search) byDevice(n *placement.Node, shape *placement.Shape, candidates, best []unit) []unit {
	var devices []placement.Device
	on := map[placement.Device][]unit{}
	for _, u := range candidates {
		for _, d := range u.devices() {
			if len(on[d]) == 0 && shape.Demand().Get(d.Resource).Whole() > 0 {
				devices = append(devices, d)
			}
			on[d] = append(on[d], u)
		}
	}
	lastToPay := func(units []unit) int {
		return slices.MaxFunc(units, func(a, b unit) int { return a.position() - b.position() }).position()
	}
	for _, d := range devices {
		rest := slices.DeleteFunc(slices.Clone(candidates), func(u unit) bool { return slices.Contains(u.devices(), d) })
		taken, _ := s.takeUntilFit(n, shape, slices.Concat(on[d], rest))
		if len(taken) > 1 {
			taken = s.fewest(taken, func() bool { return s.fit(n, shape).OK() })
		}
		if len(taken) > 0 && lastToPay(taken) <= lastToPay(best) && costOf(s.soon, s.d.Now(), taken).less(costOf(s.soon, s.d.Now(), best)) {
			best = taken
		}
	}
	return best
}

// mayPay reports whether a queue is one of those that the present ground concerns.
func (s *search) mayPay(p *payer) bool {
	if s.ground == placement.HigherPriority {
		return p.queue == s.grounds.leaf
	}
	return p.borrows() && p.queue != s.grounds.leaf
}

// mayTakeFrom reports whether the claimant has its ground against a queue's runs.
func (s *search) mayTakeFrom(p *payer) bool {
	if !s.mayPay(p) || p.queue.Queue().Protected() {
		return false
	}
	ok, _ := s.grounds.against(s.soon.Assume(settled), s.ground, p.queue)
	return ok
}

// candidatesOn lists those of a node's units that may have to go, and says whether they are of several queues.
func (s *search) candidatesOn(n placement.NodeState) (list []unit, severalPayers bool) {
	list = s.scratch[:0]
	worthATry := slices.ContainsFunc(s.index.nodes[n.Node().Index()].offers, func(o offer) bool { return s.mayPay(o.payer) })
	for h := range n.Holds() {
		if h.Kind() == placement.Reservation {
			s.volatile, worthATry = true, worthATry || yields(s.soon, h.App())
		}
	}
	if !worthATry {
		return nil, false
	}
	var app *placement.App
	var first, current *payer
	for u := range unitsOn(n) {
		if u.isReservation() {
			list = append(list, u)
			continue
		}
		if u.app != app {
			app, current = u.app, s.index.queues[s.soon.PoolsOf(u.app)[0]]
		}
		if s.mayPay(current) {
			u.payer, first = current, cmp.Or(first, current)
			list, severalPayers = append(list, u), severalPayers || current != first
		}
	}
	s.scratch = list
	return list, severalPayers
}

// inPayOrder puts reservations first, and then goes by who pays first, and by rank.
func inPayOrder(a, b unit) int {
	if a.payer != b.payer {
		return a.position() - b.position()
	}
	return a.rank.compare(b.rank)
}

// byQueuePath is inPayOrder for payers that are not ranked.
func byQueuePath(a, b unit) int {
	switch {
	case a.payer == b.payer:
		return a.rank.compare(b.rank)
	case a.payer == nil || b.payer == nil:
		return compareBools(a.payer != nil, b.payer != nil)
	}
	return byPath(a.payer, b.payer)
}

func (s *search) fit(n *placement.Node, shape *placement.Shape) placement.Misfit {
	state, _ := s.soon.State(n)
	return state.Fit(shape)
}

// takeUntilFit evicts candidates in order until the shape fits, and undoes that.
// If it never does, it returns nil and the resource that was short.
func (s *search) takeUntilFit(n *placement.Node, shape *placement.Shape, candidates []unit) (taken []unit, short string) {
	defer s.d.Undo(s.d.Mark())
	for i := range candidates {
		candidates[i].considered = false
	}
	for {
		misfit := s.fit(n, shape)
		if misfit.OK() {
			if !s.offers(n, shape) {
				s.volatile = true
				return nil, ""
			}
			s.volatile = s.volatile || taken == nil // it fits already, outside the domain
			return taken, ""
		}
		short = misfit.Short.Name()
		i := slices.IndexFunc(candidates, func(u unit) bool { return !u.considered && u.frees(short) })
		if i < 0 {
			return nil, short
		}
		candidates[i].considered = true
		u, ok := s.justified(candidates[i])
		if !ok {
			continue
		}
		if evicted := u.evict(s.d, s.eviction()); evicted {
			taken = with(taken, u)
		} else {
			s.volatile = true
		}
	}
}

// offers reports whether the claim's set has a node that now fits.
func (s *search) offers(n *placement.Node, shape *placement.Shape) bool {
	return s.anywhere || placement.First(placement.Among(s.set, n.Name()), s.soon, shape) != nil
}

// frees reports whether the unit has the resource. Where a constraint is in the way, any unit may help.
func (u *unit) frees(resource string) bool {
	return resource == "" || units.Raw(u.shape().Demand().Get(resource)) > 0
}

// justified returns the unit as it stands now, if the claimant may take it.
func (s *search) justified(u unit) (_ unit, ok bool) {
	v := s.soon
	if u.run != nil {
		if _, leaving := v.RunOf(u.run.Task()).Eviction(); leaving { // it went with its gang
			return u, false
		}
		payer := u.payer
		u = runUnit(v, u.run)
		u.payer = payer
	} else if v.Current(u.hold) == nil {
		return u, false
	}
	queue := v.PoolsOf(u.app)[0]
	if u.isReservation() {
		// Its queue's usage counts reservations, which the memo does not follow.
		s.volatile = true
	} else if queue.Queue().Protected() {
		return u, false
	}
	ok, within := s.grounds.against(u.countedIn(v), s.ground, queue)
	if within != nil && !slices.Contains(s.guarded, within) {
		s.guarded = append(s.guarded, within)
	}
	if !ok {
		return u, false
	}
	if u.app.Gang() != nil {
		s.volatile = true // what goes with it depends on other nodes
	}
	return u, (u.app != s.grounds.app || u.app.Gang() == nil) && s.mayGo(&u)
}

// mayGo checks each run of a unit.
func (s *search) mayGo(u *unit) bool {
	var buffer [1]*placement.Run
	for _, r := range u.runs(s.soon, buffer[:0]) {
		if !s.grounds.outranks(s.ground, r.Task().Priority()) {
			return false
		}
		if until := s.soon.SafeUntil(r, s.d.Now()); !until.IsZero() {
			s.volatile, s.retryAt = true, timers.Earlier(s.retryAt, until)
			return false
		}
		if s.claim.Spare != nil && s.claim.Spare(r) {
			s.volatile = true
			return false
		}
		if !s.d.Evictable(r) {
			return false
		}
	}
	return s.grounds.outranks(s.ground, u.rank.priority)
}

// makeQuota evicts beneath whatever limit is in the way, until one more of the shape is admitted.
func (s *search) makeQuota(shape *placement.Shape) bool {
	for {
		misfit := s.soon.Admits(s.grounds.app, shape)
		if misfit.Cause != placement.OverLimit {
			return misfit.OK()
		}
		s.follow(s.d.View(), s.grounds.root)
		if took := s.takeBeneath(misfit.Pool, misfit.Short.Name()); !took {
			return false
		}
	}
}

// takeBeneath evicts the first unit that is charged to a pool and has the resource.
func (s *search) takeBeneath(pool *placement.Pool, resource string) (done bool) {
	try := func(u unit) bool {
		if !u.frees(resource) || !slices.Contains(s.soon.PoolsOf(u.app), pool) || u.hold != nil && !u.hold.Binds(pool) {
			return false
		}
		u, ok := s.justified(u)
		return ok && s.take(u)
	}
	for app := range s.soon.Reserving() {
		for _, h := range s.soon.Holds(app) {
			if h.Kind() == placement.Reservation && try(holdUnit(s.soon, h)) {
				return true
			}
		}
	}
	mayGive := func(p *payer) bool { return s.mayTakeFrom(p) && beneath(p.queue, pool) }
	if !slices.ContainsFunc(s.payers(), mayGive) { // which spares ranking them
		return false
	}
	for _, p := range s.rankPayers() {
		if !mayGive(p) {
			continue
		}
		p.offers.Ascend(func(o offer) bool {
			state, _ := s.soon.State(o.node)
			candidates, _ := s.candidatesOn(state)
			slices.SortFunc(candidates, inPayOrder)
			done = slices.ContainsFunc(candidates, func(u unit) bool { return u.payer == p && try(u) })
			return !done
		})
		if done {
			return true
		}
	}
	return false
}

// beneath reports whether a queue is the pool's own or below it.
func beneath(queue, pool *placement.Pool) bool {
	for ; queue != nil; queue = queue.Parent() {
		if queue.Queue().Path() == pool.Queue().Path() {
			return true
		}
	}
	return false
}
