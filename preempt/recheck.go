package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// requireGround has a commit check again what entitled the plan that has just been written. Others may have
// used up the claimant's guarantee since the snapshot, or taken back all that a victim's side had borrowed.
func (s *search) requireGround() {
	if len(s.taken) == 0 || s.d.Direct() {
		return
	}
	taken, app := slices.Clone(s.taken), s.grounds.app
	for i := range taken {
		s.d.Require(taken[i].evictedAt, func(v placement.View) bool { return taken[i].isStillExposed(v, app) })
	}
	// The last change is an earmark, so all the victims and the other places count by then.
	last := Claim{Needs: []placement.Need{s.seats[len(s.seats)-1].need}, Evicted: s.grounds.narrow}
	needs, priority := slices.Clone(s.claim.Needs), s.grounds.priority
	s.d.Require(s.d.Mark()-1, func(v placement.View) bool {
		g, ok := newClaimant(v, &last, nil)
		g.priority = priority
		for i := range g.sides {
			g.sides[i].entitles = namesAny(g.sides[i].queue, needs)
		}
		return ok && !slices.ContainsFunc(taken, func(u unit) bool { return !g.stillEntitledTo(v, &u) })
	})
}

func namesAny(queue *placement.Pool, needs []placement.Need) bool {
	for bound := range queue.Queue().Guarantee().All() {
		if askedOf(needs, bound.Name()) > 0 {
			return true
		}
	}
	return false
}

// isStillExposed checks the victim's part of its ground.
func (u *unit) isStillExposed(v placement.View, claimant *placement.App) bool {
	own, theirs := v.PoolsOf(claimant), v.PoolsOf(u.app)
	switch {
	case len(own) == 0 || len(theirs) == 0:
		return false
	case u.ground == placement.Stalled:
		return lacksAMember(v, u.app)
	}
	shared := sharedAncestor(own[0], theirs[0])
	mayDip := u.ground == placement.Reclaim || !u.contest.dips(u.countedIn(v), theirs[0], shared, u.places(v, nil))
	return mayDip && u.contest.firstWithin(u.countedIn(v), theirs[0], shared, nil) == nil
}

// stillEntitledTo checks the claimant's part of its ground against a unit.
func (g *grounds) stillEntitledTo(v placement.View, u *unit) bool {
	pools := v.PoolsOf(u.app)
	if len(pools) == 0 || !g.outranks(u.ground, pools[0], u.rank.priority()) {
		return false
	}
	switch shared := sharedAncestor(g.leaf, pools[0]); u.ground {
	case placement.Reclaim:
		return (u.isReservation() && pools[0] == g.leaf) || g.entitled(shared, u.contest)
	case placement.HigherPriority:
		return (g.byPriority && pools[0] == g.leaf) || (g.sharesAt(shared) && shared.Queue().CrossQueuePreemption())
	case placement.FairShare: // all its victims have gone, and all but its last place count
		return g.sharesAt(shared) && shared != pools[0] &&
			weightedShare(v.Assume(settled), v.Capacity(), sideBeneath(g.leaf, shared), g.needs, 1) <= weightedShare(v.Assume(settled), v.Capacity(), sideBeneath(pools[0], shared), nil, 1)
	default:
		return shared.Queue().Depth() >= g.fence
	}
}
