package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// makeQuota evicts beneath whatever limit is in the way, until one more of the shape is admitted.
func (s *search) makeQuota(shape *placement.Shape) bool {
	for {
		misfit := s.soon.Admits(s.grounds.app, shape)
		if misfit.Cause != placement.OverLimit && misfit.Cause != placement.NotLent {
			return misfit.OK()
		}
		pool, resource := misfit.Pool, misfit.Short.Name()
		g := shortage(func() (string, bool) {
			still := s.soon.Admits(s.grounds.app, shape)
			return resource, still.Cause == misfit.Cause && still.Pool == pool && still.Short.Name() == resource
		})
		if relieved := s.relieve(pool, resource, g, s.reservationsUnder(pool)); !relieved {
			return false
		}
	}
}

// reservationsUnder returns one unit for each app whose reservation is charged to a pool.
func (s *search) reservationsUnder(pool *placement.Pool) (units []unit) {
	for app := range s.soon.Reserving() {
		if !slices.Contains(s.soon.PoolsOf(app), pool) || (app == s.grounds.app && app.Gang() != nil) {
			continue
		}
		for _, h := range s.soon.Holds(app) {
			isLikeTheLast := len(units) > 0 && units[len(units)-1].app == app && units[len(units)-1].shape() == h.Shape()
			if h.Kind() == placement.Reservation && h.Binds(pool) && !isLikeTheLast {
				units = append(units, holdUnit(s.soon, h))
			}
		}
	}
	return units
}

// relieve evicts the cheapest units that are charged to a pool and meet a goal, on whichever nodes.
func (s *search) relieve(pool *placement.Pool, resource string, g goal, reservations []unit) (relieved bool) {
	s.survey()
	s.contest, s.firmContest, s.fullPool = contest{resource}, contest{resource}, pool
	s.guarded = s.guarded[:0]
	var best []unit
	for nodes := maxChoices; ; nodes *= 4 {
		candidates, next := s.candidatesUnder(pool, resource, nodes)
		candidates = append(candidates, reservations...)
		slices.SortFunc(candidates, byQueuePath)
		s.appraise(candidates)
		best = s.cheapest(g, candidates)
		// Whether it works at all may depend on what was chosen before, and on which resource is short first.
		s.unproven = s.unproven || len(s.taken) > 0 || len(s.guarded) > 0 || slices.ContainsFunc(candidates, s.hasGroundAgainst)
		if next == nil {
			break
		}
		found, least := costOf(best), s.leastCost(next.payer, next.rank)
		mayDoBetter := found.compareClass(&least) > 0 || found.dips || s.claim.TimeLost != nil
		if best != nil && (!mayDoBetter || nodes >= maxMisleading) {
			break
		}
	}
	for _, u := range best {
		s.take(u)
	}
	return best != nil
}

// hasGroundAgainst reports whether the claimant might take a candidate in some contest.
func (s *search) hasGroundAgainst(u unit) bool {
	return u.payer == nil || u.payer.queue != s.grounds.leaf || u.rank.priority() < s.grounds.priority
}

// candidatesUnder returns the units that are charged to a pool and have a resource, from the stalled gangs and from the
// first nodes of each tier of payers. It also returns the best offer that it has left out, or nil.
func (s *search) candidatesUnder(pool *placement.Pool, resource string, nodes int) (candidates []unit, next *offer) {
	visited := map[int]bool{}
	visit := func(n *placement.Node) {
		if state, known := s.soon.State(n); known && !visited[n.Index()] {
			visited[n.Index()] = true
			candidates = append(candidates, slices.DeleteFunc(s.candidatesOn(state, nil), func(u unit) bool {
				return u.isReservation() || !u.frees(resource) || !slices.Contains(s.soon.PoolsOf(u.app), pool)
			})...)
		}
	}
	for n := range s.stalledNodes {
		visit(n)
	}
	if !s.hasPayers(1, func(p *payer) bool { return beneath(p.queue, pool) }) { // which spares ranking them
		return candidates, nil
	}
	s.rankPayers()
	for p := range s.payersInOrder {
		if !beneath(p.queue, pool) {
			continue
		}
		// A queue that is tied with others is given a look at its best node at least.
		share := max(nodes-len(visited), 1)
		if next != nil && s.tierOf(next.payer) < s.tierOf(p) {
			break
		}
		s.index.visitOffers(p, func(o *offer) bool {
			if !s.mayOutrank(o) {
				return true
			}
			if share--; share < 0 {
				if next == nil || compareOffers(*o, *next) < 0 {
					next = new(*o)
				}
				return false
			}
			visit(o.node)
			return true
		})
	}
	return candidates, next
}

// mayOutrank reports whether a node may have a victim whose priority allows the claimant's ground against its queue.
func (s *search) mayOutrank(o *offer) bool {
	return o.payer.queue != s.grounds.leaf || o.lowest < s.grounds.priority
}
