package preempt

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// settled is how usage counts towards a guarantee: victims are as good as gone,
// and a reservation is only a wish.
const settled = placement.VictimsGone | placement.NoReservations

var groundsInOrder = [...]placement.Ground{placement.Reclaim, placement.HigherPriority}

// grounds is what entitles one claimant to evict.
type grounds struct {
	app      *placement.App
	leaf     *placement.Pool
	root     *placement.Pool
	priority int32
	// The claimant may reclaim from a queue with which the nearest shared
	// ancestor is between these depths. Neither bound is met if lowest < highest.
	lowest, highest int
	bounded         bool // a guarantee keeps it from reaching higher
}

// CanClaim reports whether an app's queue could ever give it a ground to evict.
func CanClaim(v placement.View, app *placement.App) bool {
	pools := v.PoolsOf(app)
	if len(pools) == 0 {
		return false
	}
	for q := pools[0].Queue(); q != nil; q = q.Parent() {
		if !q.Guarantee().IsZero() {
			return true
		}
	}
	return pools[0].Queue().InQueuePreemption()
}

// Groundless returns the Miss of a claim for needs that have no ground at all, or nil. It looks at no node.
func Groundless(v placement.View, needs []placement.Need) *Miss {
	_, miss := newGrounds(v, needs)
	return miss
}

func newGrounds(v placement.View, needs []placement.Need) (grounds, *Miss) {
	if len(needs) == 0 || slices.Contains(needs, placement.Need{}) || len(v.PoolsOf(needs[0].App())) == 0 {
		return grounds{}, &Miss{Kind: NoGround}
	}
	app := needs[0].App()
	g := grounds{app: app, leaf: v.PoolsOf(app)[0], priority: math.MaxInt32, lowest: -1}
	for _, need := range needs {
		if need.App() != app || app.NeverPreempts() {
			return g, &Miss{Kind: NoGround}
		}
		switch {
		case need.Task == nil:
			g.priority = min(g.priority, app.Priority())
		case need.Task.NeverPreempts():
			return g, &Miss{Kind: NoGround}
		default:
			g.priority = min(g.priority, need.Task.Priority())
		}
	}
	for g.root = g.leaf; g.root.Parent() != nil; {
		g.root = g.root.Parent()
	}
	miss := g.climb(v.Assume(settled), needs)
	g.bounded = miss != nil
	if g.has(placement.Reclaim) || g.has(placement.HigherPriority) {
		return g, nil
	}
	if miss == nil {
		miss = &Miss{Kind: NoGround}
	}
	return g, miss
}

// climb finds how far up the claimant's guarantees reach, and returns the one that stopped it.
func (g *grounds) climb(v placement.View, needs []placement.Need) *Miss {
	entitled := false
	for side := g.leaf; side.Parent() != nil && !side.Queue().PreemptionFence(); side = side.Parent() {
		guarantee := side.Queue().Guarantee()
		for i := range guarantee.Len() {
			name := guarantee.At(i).Name()
			room := units.Raw(guarantee.At(i)) - units.Raw(v.Taken(side, name))
			asked := askedOf(needs, name)
			if asked > room {
				return &Miss{Kind: AboveGuarantee, Queue: side, Excess: units.Amount(name, max(asked-room, asked-max(room, 0)))}
			}
			entitled = entitled || asked > 0
		}
		g.highest = side.Queue().Depth() - 1
		if entitled && g.lowest < 0 {
			g.lowest = g.highest
		}
	}
	return nil
}

func askedOf(needs []placement.Need, resource string) (sum int64) {
	for _, need := range needs {
		amount := units.Raw(need.Shape().Demand().Get(resource))
		sum += min(amount, math.MaxInt64-sum)
	}
	return sum
}

func (g *grounds) has(ground placement.Ground) bool {
	if ground == placement.HigherPriority {
		return g.leaf.Queue().InQueuePreemption()
	}
	return g.lowest >= g.highest
}

// against reports whether the claimant has the ground against a queue as v
// counts its usage. If only the usage stands in the way, it returns the queue
// on the victim's side that is within its guarantee.
func (g *grounds) against(v placement.View, ground placement.Ground, victim *placement.Pool) (ok bool, within *placement.Pool) {
	if ground == placement.HigherPriority || victim == g.leaf {
		return ground == placement.HigherPriority && victim == g.leaf, nil
	}
	shared := sharedAncestor(g.leaf, victim)
	if depth := shared.Queue().Depth(); depth > g.lowest || depth < g.highest || shared == victim {
		return false, nil
	}
	within = withinGuarantee(v, victim, shared)
	return within == nil, within
}

// withinGuarantee returns the first queue from the victim's up to an ancestor, without that, which does not borrow.
func withinGuarantee(v placement.View, victim, ancestor *placement.Pool) *placement.Pool {
	for side := victim; side != ancestor; side = side.Parent() {
		if !borrows(v, side) {
			return side
		}
	}
	return nil
}

// outranks reports whether a victim's priority allows the ground.
func (g *grounds) outranks(ground placement.Ground, priority int32) bool {
	if ground == placement.HigherPriority {
		return priority < g.priority
	}
	return priority <= g.priority || !g.leaf.Queue().SparesHigherPriority()
}

func sharedAncestor(a, b *placement.Pool) *placement.Pool {
	for a != b {
		if a.Queue().Depth() > b.Queue().Depth() {
			a = a.Parent()
		} else {
			b = b.Parent()
		}
	}
	return a
}

// borrows reports whether a queue has no guarantee, or is above it in a resource that it names.
func borrows(v placement.View, queue *placement.Pool) bool {
	guarantee := queue.Queue().Guarantee()
	for i := range guarantee.Len() {
		if bound := guarantee.At(i); units.Raw(v.Taken(queue, bound.Name())) > units.Raw(bound) {
			return true
		}
	}
	return guarantee.Len() == 0
}

// requireGround has a commit check again what entitled the plan that begins at start. Others may have
// used up the claimant's guarantee since the snapshot, or taken back all that a victim's side had borrowed.
func (s *search) requireGround(start placement.Mark) {
	if len(s.taken) == 0 || s.d.Direct() {
		return
	}
	needs, ground, taken := slices.Clone(s.claim.Needs), s.ground, slices.Clone(s.taken)
	s.d.Require(start, func(v placement.View) bool {
		g, miss := newGrounds(v, needs)
		return miss == nil && g.has(ground) && !slices.ContainsFunc(taken, func(u unit) bool {
			pools := v.PoolsOf(u.app)
			if len(pools) == 0 {
				return true
			}
			ok, _ := g.against(u.countedIn(v), ground, pools[0])
			return !ok || !g.outranks(ground, u.rank.priority)
		})
	})
	// Each victim must be above its guarantees once those before it have gone.
	for i := range taken {
		u := &taken[i]
		if ground != placement.Reclaim || u.evictedAt == start {
			continue
		}
		s.d.Require(u.evictedAt, func(v placement.View) bool {
			own, theirs := v.PoolsOf(needs[0].App()), v.PoolsOf(u.app)
			return len(own) > 0 && len(theirs) > 0 && withinGuarantee(u.countedIn(v), theirs[0], sharedAncestor(own[0], theirs[0])) == nil
		})
	}
}
