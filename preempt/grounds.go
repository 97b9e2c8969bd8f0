package preempt

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// grounds is what entitles one claimant to evict.
type grounds struct {
	app        *placement.App
	leaf, root *placement.Pool
	priority   int32
	needs      []placement.Need
	// narrow says that the claimant has been evicted. It then claims on one ground, and all of each guarantee binds it.
	narrow bool
	// fence is the depth of the highest queue beneath which it may evict.
	fence int
	// sides are its queues that have a guarantee, below the fence, from the top down.
	sides []side
	// stalled are the gangs that it may evict for that reason.
	stalled []*placement.App
	scope
}

// A side is one of the claimant's queues, as it would stand after the placement.
type side struct {
	queue *placement.Pool
	// entitles says that the guarantee names a resource that the claimant asks for.
	entitles bool
	// over are the resources in which it would be above the guarantee. Of those, tooLarge are the ones that no shedding mends.
	over, tooLarge []string
	// unshed adds to tooLarge those for which it has no victims of its own. Only a search finds that out,
	// and whether it lacksVictims although it has a ground.
	unshed       []string
	lacksVictims bool
}

// maxShed is by how many times the claim a side may be above its guarantee, and still be brought within it.
// Without a bound, hundreds of a sibling's runs would go so that one outsider can.
const maxShed = 4

// A scope is the grounds that one attempt may use.
type scope struct {
	reclaims, byPriority bool
	// shares is for fair share and priority across queues.
	shares bool
	// shedding lets the claimant get within its guarantees by evicting on its own side.
	shedding bool
	// ownReservations lets it take those of its leaf that are beyond the guarantee.
	ownReservations bool
}

// CanClaim reports whether an app's queue could ever give it a ground to evict. A stalled gang yields to any.
func CanClaim(v placement.View, app *placement.App) bool {
	pools := v.PoolsOf(app)
	if len(pools) == 0 {
		return false
	}
	for q := pools[0].Queue(); q != nil; q = q.Parent() {
		if !q.Guarantee().IsZero() || q.FairSharePreemption() || q.CrossQueuePreemption() {
			return true
		}
	}
	return pools[0].Queue().InQueuePreemption()
}

// Groundless returns the Miss of a claim that has no ground at all, or nil. It looks at no node.
func (p *Planner) Groundless(v placement.View, claim Claim) *Miss {
	g, miss := newGrounds(v, &claim, p.sides)
	p.sides = g.sides
	return miss
}

// newGrounds returns a claim's grounds, with the widest scope that needs no shedding.
func newGrounds(v placement.View, claim *Claim, spare []side) (grounds, *Miss) {
	g, ok := newClaimant(v, claim, spare)
	switch {
	case !ok:
		return g, &Miss{Kind: NoGround}
	case g.reclaims || g.byPriority || g.shares || len(g.stalled) > 0 || claim.mayMove():
		return g, nil
	}
	if miss := g.aboveGuarantee(v, claim.Needs); miss != nil {
		return g, miss
	}
	return g, &Miss{Kind: NoGround}
}

// newClaimant is newGrounds that only fails for a claimant who may never evict. It may use the memory of spare.
func newClaimant(v placement.View, claim *Claim, spare []side) (g grounds, ok bool) {
	needs := claim.Needs
	if len(needs) == 0 || slices.ContainsFunc(needs, func(n placement.Need) bool { return n.Shape() == nil }) || len(v.PoolsOf(needs[0].App())) == 0 {
		return g, false
	}
	app := needs[0].App()
	g = grounds{app: app, needs: needs, leaf: v.PoolsOf(app)[0], priority: lowestPriority(needs), narrow: claim.Evicted, sides: spare[:0]}
	for _, need := range needs {
		if need.App() != app || app.NeverPreempts() || (need.Task != nil && need.Task.NeverPreempts()) {
			return g, false
		}
		g.narrow = g.narrow || v.Evicted(need.Task)
	}
	g.climb(v.Assume(settled), needs)
	g.byPriority, g.shares = g.leaf.Queue().InQueuePreemption(), g.firstSharing() != nil
	g.reclaims = slices.ContainsFunc(g.sides, func(s side) bool { return g.mayReclaimAt(s.queue.Parent(), needs) })
	g.stalled = g.yielding(v, claim.Stalled)
	return g, true
}

func lowestPriority(needs []placement.Need) int32 {
	lowest := int32(math.MaxInt32)
	for _, need := range needs {
		if need.Task == nil {
			lowest = min(lowest, need.App().Priority())
		} else {
			lowest = min(lowest, need.Task.Priority())
		}
	}
	return lowest
}

// climb finds the root, the fence and the sides.
func (g *grounds) climb(v placement.View, needs []placement.Need) {
	fenced := false
	for g.root = g.leaf; g.root.Parent() != nil; g.root = g.root.Parent() {
		q := g.root.Queue()
		if !fenced && q.PreemptionFence() {
			fenced, g.fence = true, q.Depth()
		}
		if fenced || q.Guarantee().Len() == 0 {
			continue
		}
		g.sides = slices.Grow(g.sides, 1)[:len(g.sides)+1]
		s := &g.sides[len(g.sides)-1]
		*s = side{queue: g.root, over: s.over[:0], tooLarge: s.tooLarge[:0]}
		for i := range q.Guarantee().Len() {
			bound := q.Guarantee().At(i)
			asked := askedOf(needs, bound.Name())
			s.entitles = s.entitles || asked > 0
			room := v.GuaranteeLeft(s.queue, i)
			if asked > room {
				s.over = append(s.over, bound.Name())
			}
			if isFarAbove := asked > 0 && -room/maxShed > asked; isFarAbove || asked > units.Raw(bound) {
				s.tooLarge = append(s.tooLarge, bound.Name())
			}
		}
	}
	slices.Reverse(g.sides)
}

// binding returns the sides that must stay within their guarantees for a reclaim from beneath a shared ancestor: the
// highest, and the next for as long as none names what the claimant asks for. If none ever does, there is no ground.
func (g *grounds) binding(shared *placement.Pool) []side {
	depth, below := shared.Queue().Depth(), g.sides
	for len(below) > 0 && below[0].queue.Queue().Depth() <= depth {
		below = below[1:]
	}
	for i := 0; i < len(below) && depth >= g.fence; i++ {
		if below[i].entitles {
			return below[:i+1]
		}
	}
	return nil
}

// own returns the contest by which the claimant's own side is judged.
func (g *grounds) own(c contest) contest {
	if g.narrow {
		return nil
	}
	return c
}

// entitled reports whether the claimant's side allows a reclaim from beneath a shared ancestor.
func (g *grounds) entitled(shared *placement.Pool, c contest) bool {
	binding := g.binding(shared)
	for i := range binding {
		s := &binding[i]
		for _, resource := range g.barred(s) {
			if g.own(c).judges(s.queue.Queue().Guarantee(), resource) {
				return false
			}
		}
	}
	return len(binding) > 0
}

// barred returns the resources in which a side cannot be within its guarantee in this scope.
func (g *grounds) barred(s *side) []string {
	if g.shedding {
		return s.unshed
	}
	return s.over
}

// mayReclaimAt reports whether the claimant is entitled in any contest.
func (g *grounds) mayReclaimAt(shared *placement.Pool, needs []placement.Need) bool {
	if g.entitled(shared, nil) {
		return true
	}
	if g.narrow || len(g.binding(shared)) == 0 {
		return false
	}
	// The contest in which it fares best has all that it asks for, but for what is barred.
	best := make(contest, 0, 8)
	for resource := range askedFor(needs) {
		isBarred := func(s side) bool { return slices.Contains(g.barred(&s), resource) }
		if !slices.ContainsFunc(g.binding(shared), isBarred) {
			best = append(best, resource)
		}
	}
	return g.entitled(shared, best)
}

// askedFor yields the resources of some places. Where their shapes differ, one may come again.
func askedFor(needs []placement.Need) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, need := range needs {
			if i > 0 && need.Shape() == needs[i-1].Shape() {
				continue
			}
			for amount := range need.Shape().Demand().All() {
				if !yield(amount.Name()) {
					return
				}
			}
		}
	}
}

// against returns the claimant's ground against a queue that has some more places, or "". If only
// the usage stands in the way, it returns the queue on the victim's side that is within its guarantee.
func (g *grounds) against(v placement.View, victim *placement.Pool, c contest, more []placement.Need) (_ placement.Ground, within *placement.Pool) {
	if victim == g.leaf && g.byPriority {
		return placement.HigherPriority, nil
	}
	shared := sharedAncestor(g.leaf, victim)
	if !g.reclaims || !g.entitled(shared, c) {
		return "", nil
	}
	if within = c.firstWithin(v, victim, shared, more); within != nil {
		return "", within
	}
	return placement.Reclaim, nil
}

// outranks reports whether a victim's priority allows a ground.
func (g *grounds) outranks(ground placement.Ground, victim *placement.Pool, priority int32) bool {
	own, byPriority := g.leaf.Queue(), ground == placement.HigherPriority
	if (byPriority || ground == placement.FairShare) && priority > own.MaxVictimPriority() {
		return false
	}
	if !byPriority && !own.SparesHigherPriority() {
		return true
	}
	shared := sharedAncestor(g.leaf, victim).Queue()
	theirs, ours := victim.Queue().PrioritySeenFrom(shared, priority), own.PrioritySeenFrom(shared, g.priority)
	return theirs < ours || (theirs == ours && !byPriority)
}

// couldTake reports whether the claimant would have a ground against work of a priority, in a contest for one resource.
func (g *grounds) couldTake(v placement.View, victim *placement.Pool, priority int32, resource string, more []placement.Need) bool {
	ground, _ := g.against(v, victim, contest{resource}, more)
	return ground != "" && g.outranks(ground, victim, priority)
}

// isBounded reports whether a guarantee keeps the claimant from a ground that it would have with less usage.
func (g *grounds) isBounded() bool {
	return slices.ContainsFunc(g.sides, func(s side) bool { return len(s.over) > 0 })
}

// aboveGuarantee returns the Miss that lists each guarantee that the claim would pass, from the leaf up, or nil.
func (g *grounds) aboveGuarantee(v placement.View, needs []placement.Need) *Miss {
	var all []Excess
	for _, s := range slices.Backward(g.sides) {
		for i, guarantee := 0, s.queue.Queue().Guarantee(); i < guarantee.Len(); i++ {
			if name := guarantee.At(i).Name(); slices.Contains(s.over, name) {
				asked, room := askedOf(needs, name), v.Assume(settled).GuaranteeLeft(s.queue, i)
				all = append(all, Excess{s.queue, units.Amount(name, max(asked-room, asked-max(room, 0)))})
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	return &Miss{Kind: AboveGuarantee, Queue: all[0].Queue, Excess: all[0].Amount, Excesses: all}
}

// standing is equal for the claims of a leaf that are entitled alike, in every contest.
func (g *grounds) standing() string {
	text := make([]byte, 0, 64)
	for i := range g.sides {
		if s := &g.sides[i]; !s.entitles || len(g.barred(s)) > 0 {
			text = strconv.AppendBool(strconv.AppendInt(text, int64(i), 10), s.entitles)
			for _, resource := range g.barred(s) {
				text = append(append(text, resource...), ',')
			}
		}
	}
	return string(text)
}
