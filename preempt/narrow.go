package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// mightGoRound reports whether the plan that begins at a mark is one that evicted work may not have.
// Evictions can go round only if such work claims, and the search for cycles has found one for each of these.
func (s *search) mightGoRound(start placement.Mark) bool {
	return s.grounds.narrow && (s.invitesAClaimBack(start) || s.borrowsByPriority(start))
}

// borrowsByPriority reports whether a claim by priority takes one of its queues from within a guarantee to above it.
// Others could then reclaim, do the same in their own queue, and be reclaimed from by the victim.
func (s *search) borrowsByPriority(start placement.Mark) bool {
	var lost []placement.Need
	for i := range s.taken {
		if u := &s.taken[i]; u.payer != nil && u.payer.queue == s.grounds.leaf {
			lost = append(lost, s.placesLostBy(u, start)...)
		}
	}
	for queue := s.grounds.leaf; queue != nil && len(lost) > 0; queue = queue.Parent() {
		for i, guarantee := 0, queue.Queue().Guarantee(); i < guarantee.Len(); i++ {
			bound, after := guarantee.At(i), s.soon.Assume(settled).GuaranteeLeft(queue, i)
			if before := after + askedOf(s.claim.Needs, bound.Name()) - askedOf(lost, bound.Name()); after < 0 && before >= 0 {
				return true
			}
		}
	}
	return false
}

// invitesAClaimBack reports whether a plan takes so much that one of its victims could come back within
// its guarantees. That one could reclaim in its turn, and priority or a borrower could then close the circle.
func (s *search) invitesAClaimBack(start placement.Mark) bool {
	if len(s.taken) < 2 {
		return false
	}
	return slices.ContainsFunc(s.taken, func(u unit) bool {
		if u.ground != placement.Reclaim || u.isReservation() {
			return false
		}
		queue := s.soon.PoolsOf(u.app)[0]
		return u.contest.firstWithin(s.soon.Assume(settled), queue, sharedAncestor(s.grounds.leaf, queue), s.placesLostBy(&u, start)) != nil
	})
}

// placesLostBy returns the places that went with a unit that has been evicted since a mark.
func (s *search) placesLostBy(u *unit, start placement.Mark) (places []placement.Need) {
	switch {
	case !u.whole && u.run != nil:
		return []placement.Need{u.run.Need()}
	case !u.whole:
		return []placement.Need{u.hold.Need()}
	}
	for c := range s.d.Changes(start) {
		if c.App == u.app && c.Kind == placement.RunEvicted {
			places = append(places, c.Run.Need())
		} else if c.App == u.app && c.Kind == placement.HoldEnded {
			places = append(places, c.Hold.Need())
		}
	}
	return places
}
