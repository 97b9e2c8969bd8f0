package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// A cost is the harm of a choice of victims, in the order of what matters most.
type cost struct {
	tier     tier // that of the last of their queues to pay
	leaders  int
	priority int32   // the highest
	rigid    bool    // one is not a member above a minimum
	stranded int     // runs that cannot start elsewhere at once
	dips     bool    // a victim's side is left below its guarantee
	work     float64 // that is lost, in hours of the claimant's largest place
	strewn   int     // preferred levels of topology that the claimant does not get
	runs     int
}

// free is the cost of no victim at all.
var free = cost{tier: idleTier, priority: math.MinInt32}

// compareClass orders costs by what the index of victims knows of each.
func (a *cost) compareClass(b *cost) int {
	return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.leaders, b.leaders), cmp.Compare(a.priority, b.priority), compareBools(a.rigid, b.rigid))
}

func (a *cost) compare(b *cost) int {
	if c := a.compareClass(b); c != 0 {
		return c
	}
	return cmp.Or(compareWork(a.harm(), b.harm()), cmp.Compare(a.strewn, b.strewn), cmp.Compare(a.runs, b.runs))
}

// What else a plan does wrong counts as so many hours of work. Were each to go before
// any amount of work, a day of it would be lost to spare two runs of a minute.
const (
	hoursForEachStranded = 2
	hoursForAnyStranded  = 6
	hoursForADip         = 4
)

func (a *cost) harm() float64 {
	fees := a.stranded * hoursForEachStranded
	if a.stranded > 0 {
		fees += hoursForAnyStranded
	}
	if a.dips {
		fees += hoursForADip
	}
	return a.work + float64(fees)
}

// compareWork takes for equal what only the rounding of a sum tells apart.
func compareWork(a, b float64) int {
	if math.Abs(a-b) <= max(a, b)/(1<<40) {
		return 0
	}
	return cmp.Compare(a, b)
}

func (a cost) less(b cost) bool { return a.compare(&b) < 0 }

func (a cost) plus(b cost) cost {
	return cost{tier: max(a.tier, b.tier), leaders: a.leaders + b.leaders, priority: max(a.priority, b.priority), rigid: a.rigid || b.rigid,
		stranded: a.stranded + b.stranded, dips: a.dips || b.dips, work: a.work + b.work, runs: a.runs + b.runs}
}

// leastCost returns the least that any victim behind an offer costs.
func (s *search) leastCost(p *payer, offered rank) cost {
	c := cost{tier: s.tierOf(p), priority: offered.priority(), rigid: offered.rigid()}
	if offered.leader() {
		c.leaders = 1
	}
	return c
}

// costOf adds up the prices of units. Those of one shape compete for the room that is free elsewhere.
func costOf(units []unit) cost {
	total := free
	var sheltered map[*placement.Shape]int
	for i := range units {
		u := &units[i]
		total = total.plus(u.price)
		if u.refuge == 0 || u.price.stranded > 0 || len(units) == 1 {
			continue
		}
		if sheltered == nil {
			sheltered = map[*placement.Shape]int{}
		}
		if sheltered[u.shape()] += u.price.runs; sheltered[u.shape()] > u.refuge {
			total.stranded += u.price.runs
		}
	}
	return total
}

// priceOf returns what it costs to evict a unit as the draft stands.
func (s *search) priceOf(u *unit) cost {
	var buffer [4]*placement.Run
	runs, c := u.runs(s.soon, buffer[:0]), free
	c.runs = len(runs)
	if u.payer == nil { // it does no work
		return c
	}
	c.tier, c.priority, c.rigid = s.tierOf(u.payer), u.rank.priority(), u.rank.rigid()
	restarts := len(runs) <= u.refuge
	for _, r := range runs {
		c.priority, c.work = max(c.priority, r.Task().Priority()), c.work+s.workLost(r)
		restarts = restarts && r.Shape() == u.shape()
		if r.Task().Leader() {
			c.leaders++
		}
	}
	if !restarts {
		c.stranded = len(runs)
	}
	var lost [4]placement.Need
	queue := u.payer.queue
	c.dips = queue != s.grounds.leaf && s.contest.dips(s.soon.Assume(settled), queue, sharedAncestor(s.grounds.leaf, queue), u.places(s.soon, lost[:0]))
	return c
}

// sizeOf returns a shape's dominant share of the cluster.
func (s *search) sizeOf(shape *placement.Shape) (size float64) {
	for i, demand := 0, shape.Demand(); i < demand.Len(); i++ {
		size = max(size, float64(units.Raw(demand.At(i)))/float64(max(units.Raw(s.capacity().Get(demand.At(i).Name())), 1)))
	}
	return size
}

// workLost returns the hours that a run's eviction would waste, at the size of the claimant's largest place.
func (s *search) workLost(r *placement.Run) float64 {
	lost := s.d.Now().Sub(r.Started())
	if s.claim.TimeLost != nil {
		lost = s.claim.TimeLost(r, s.d.Now())
	}
	if shapes := [2]*placement.Shape{r.Shape(), s.claim.Needs[0].Shape()}; shapes != s.sized {
		s.sized, s.size = shapes, s.sizeOf(shapes[0])/cmp.Or(s.sizeOf(shapes[1]), 1)
	}
	return float64(s.size * max(lost, 0).Hours()) // the conversion keeps any processor from fusing this with the sum
}

// A refuge is a node with free room for victims of a shape.
type refuge struct {
	node   *placement.Node
	copies int
}

// maxRefuges bounds the nodes that are counted for one shape.
const maxRefuges = 16

// appraise gives each candidate its refuge and its price. No trial may be under way.
func (s *search) appraise(candidates []unit) {
	for i := range candidates {
		u := &candidates[i]
		if i > 0 && u.costsAs(&candidates[i-1]) {
			u.refuge, u.price = candidates[i-1].refuge, candidates[i-1].price
			u.price.work = s.workLost(u.run)
			continue
		}
		if u.run != nil && u.payer != nil && !s.losesItsQuota(u) {
			for _, r := range s.refugesFor(u.run.Need()) {
				if r.node.Index() != u.run.Node().Index() {
					u.refuge += r.copies
				}
			}
		}
		if i > 0 && u.whole && candidates[i-1].whole && candidates[i-1].app == u.app && candidates[i-1].refuge == u.refuge {
			u.price = candidates[i-1].price
		} else {
			u.price = s.priceOf(u)
		}
	}
}

// costsAs reports whether two units differ at most in the work that is lost, as neighbours on a node mostly do.
func (u *unit) costsAs(other *unit) bool {
	areSingleRuns := u.run != nil && other.run != nil && !u.whole && !other.whole && u.payer != nil
	return areSingleRuns && u.app == other.app && u.run.Shape() == other.run.Shape() && u.run.Node() == other.run.Node() &&
		u.rank.class == other.rank.class
}

// losesItsQuota reports whether a victim is under a limit that is in the claimant's way.
func (s *search) losesItsQuota(u *unit) bool {
	return s.fullPool != nil && slices.Contains(s.soon.PoolsOf(u.app), s.fullPool)
}

func (s *search) refugesFor(need placement.Need) []refuge {
	found, known := s.refuges[need.Shape()]
	if !known {
		if s.d.View().MightFit([]placement.Need{need}) {
			found = s.findRefuges(need.Shape())
		}
		s.refuges[need.Shape()] = found
	}
	return found
}

func (s *search) findRefuges(shape *placement.Shape) (found []refuge) {
	v := s.d.View()
	for n := range s.nodes.Candidates(v, shape) {
		state, _ := v.State(n)
		if found = append(found, refuge{n, min(state.Copies(shape), math.MaxInt16)}); len(found) == maxRefuges {
			break
		}
	}
	return found
}

// strewn counts the levels that the claimant prefers and on which its earmarks are in several domains.
func (s *search) strewn() (levels int) {
	if s.claim.Needs[0].Member() == nil {
		return 0
	}
	app := s.grounds.app
	for _, key := range app.Gang().Prefer {
		value, labelled := cmp.Or(s.soon.Anchor(app), s.seats[0].hold.Node()).Label(key)
		if !labelled || slices.ContainsFunc(s.seats, func(p place) bool {
			other, ok := p.hold.Node().Label(key)
			return !ok || other != value
		}) {
			levels++
		}
	}
	return levels
}
