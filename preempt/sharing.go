package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// Beneath a queue with fair share or priority across queues, borrowers may take from each other. Either ground leaves guarantees whole.

// sharesAt reports whether borrowers beneath a shared ancestor may take from each other.
func (g *grounds) sharesAt(shared *placement.Pool) bool {
	q := shared.Queue()
	return (q.FairSharePreemption() || q.CrossQueuePreemption()) && shared != g.leaf && q.Depth() >= g.fence
}

// firstSharing returns the lowest ancestor at which the claimant shares, or nil.
func (g *grounds) firstSharing() *placement.Pool {
	shared := g.leaf.Parent()
	for shared != nil && !g.sharesAt(shared) {
		shared = shared.Parent()
	}
	return shared
}

// sharesFairly reports whether the claimant's ground as a borrower is fair share. No path from the root has both kinds.
func (g *grounds) sharesFairly() bool {
	shared := g.firstSharing()
	return shared != nil && shared.Queue().FairSharePreemption()
}

// sharingGround returns the ground that the claimant has, as a borrower, against a queue that is to lose some places, or "".
func (s *search) sharingGround(v placement.View, victim *placement.Pool, lost []placement.Need) placement.Ground {
	g, c, own, capacity := &s.grounds, s.contest, s.claim.Needs[len(s.seats):], s.capacity()
	shared := sharedAncestor(g.leaf, victim)
	if !g.shares || !g.sharesAt(shared) || c.firstWithin(v, victim, shared, nil) != nil || c.dips(v, victim, shared, lost) {
		return ""
	}
	if shared.Queue().CrossQueuePreemption() {
		return placement.HigherPriority
	}
	if victim == shared { // apps that a reload has left in a parent have no share of their own
		return ""
	}
	// Comparing with the victim's share before it has paid would let the two take from each other for ever.
	theirs := weightedShare(v, capacity, sideBeneath(victim, shared), lost, -1)
	side, v := sideBeneath(g.leaf, shared), v.Assume(settled)
	if weightedShare(v, capacity, side, own, 1) <= theirs && weightedShare(v, capacity, side, g.placed(own), -1) < theirs {
		return placement.FairShare
	}
	return ""
}

// placed returns those of the claim's needs that come before the ones that are left.
func (g *grounds) placed(left []placement.Need) []placement.Need {
	return g.needs[:len(g.needs)-len(left)]
}

// sideBeneath returns the child of an ancestor that a queue is, or is beneath.
func sideBeneath(queue, ancestor *placement.Pool) *placement.Pool {
	for queue.Parent() != ancestor {
		queue = queue.Parent()
	}
	return queue
}

// weightedShare returns a queue's with some places more, or with a sign of -1 fewer.
func weightedShare(v placement.View, capacity resources.Vector, queue *placement.Pool, places []placement.Need, sign int64) fair.Share {
	return fair.Beyond(queue.Queue().Guarantee(), capacity, func(resource string) int64 {
		taken := units.Raw(v.Taken(queue, resource))
		return taken + sign*min(askedOf(places, resource), math.MaxInt64-taken)
	}).Over(queue.Queue().MilliWeight())
}

// rankSharers sorts, and gives their tiers to, the payers against which the claimant is a borrower. The highest weighted share pays first.
func (s *search) rankSharers(sharers []*payer) {
	v := s.soon.Assume(settled)
	shares := map[*placement.Pool]fair.Share{}
	for _, p := range sharers {
		p.share = 0
		if shared := sharedAncestor(s.grounds.leaf, p.queue); shared != p.queue && shared.Queue().FairSharePreemption() {
			side := sideBeneath(p.queue, shared)
			if _, known := shares[side]; !known {
				shares[side] = weightedShare(v, s.capacity(), side, nil, 1)
			}
			p.share = shares[side]
		}
	}
	slices.SortStableFunc(sharers, func(a, b *payer) int { return cmp.Compare(b.share, a.share) })
	for i, p := range sharers {
		if p.tier = sharingTier + tier(i); i > 0 && p.share == sharers[i-1].share {
			p.tier = sharers[i-1].tier
		}
	}
}
