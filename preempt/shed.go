package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// mayShed reports whether the claimant is above a guarantee which victims on its own side may bring it within.
// It works out in which resources they cannot, or a search would count on those and fail only at its end.
func (s *search) mayShed() (may bool) {
	g, surveyed := &s.grounds, false
	for i := len(g.sides) - 1; i >= 0 && !g.narrow; i-- { // whom a side may take from depends on those beneath it
		side := &g.sides[i]
		side.unshed = side.over
		isSheddable := func(resource string) bool {
			return !slices.Contains(side.tooLarge, resource) && g.hasGroundBeneath(side.queue, resource)
		}
		if !slices.ContainsFunc(side.over, isSheddable) {
			continue
		}
		if !surveyed {
			s.survey()
			surveyed = true
		}
		if side.lacksVictims = !s.hasVictimsBeneath(side.queue); !side.lacksVictims {
			side.unshed, may = slices.DeleteFunc(slices.Clone(side.over), isSheddable), true
		}
	}
	return may
}

// hasGroundBeneath reports whether a claimant that sheds could have one, for a resource, at or beneath one of its own queues.
func (g *grounds) hasGroundBeneath(queue *placement.Pool, resource string) bool {
	defer func(before bool) { g.shedding = before }(g.shedding)
	g.shedding = true
	for shared := g.leaf; shared != queue; {
		if shared = shared.Parent(); g.entitled(shared, contest{resource}) || (g.shares && g.sharesAt(shared)) {
			return true
		}
	}
	return g.byPriority || len(g.stalled) > 0
}

func (s *search) hasVictimsBeneath(queue *placement.Pool) bool {
	return s.hasPayers(1, func(p *payer) bool { return beneath(p.queue, queue) && s.hasALesser(p) }) ||
		slices.ContainsFunc(s.grounds.stalled, func(gang *placement.App) bool { return beneath(s.soon.PoolsOf(gang)[0], queue) })
}

// hasALesser reports whether a queue has anything of a priority that allows the claimant's ground against it.
func (s *search) hasALesser(p *payer) (found bool) {
	s.index.visitOffers(p, func(o *offer) bool {
		found = s.mayOutrank(o)
		return !found
	})
	return found
}

// shed evicts on the claimant's own side, until that is within the guarantees on which its reclaims rest.
func (s *search) shed() bool {
	for {
		queue, resource := s.overGuarantee(s.taken, nil)
		if queue == nil {
			return true
		}
		g := shortage(func() (string, bool) {
			return resource, contest{resource}.above(s.soon.Assume(settled), queue, nil) != ""
		})
		if relieved := s.relieve(queue, resource, g, nil); !relieved {
			return false
		}
	}
}

// overGuarantee returns one of the claimant's queues that, with some more places, is too far above
// its guarantee for those of the units that the draft has evicted. It is nil if there is none.
func (s *search) overGuarantee(units []unit, more []placement.Need) (_ *placement.Pool, resource string) {
	for i := range units {
		u := &units[i]
		if u.ground != placement.Reclaim || !u.isGone(s.soon) {
			continue
		}
		for _, side := range s.grounds.binding(sharedAncestor(s.grounds.leaf, s.soon.PoolsOf(u.app)[0])) {
			if resource := u.contest.above(s.soon.Assume(settled), side.queue, more); resource != "" {
				return side.queue, resource
			}
		}
	}
	return nil, ""
}
