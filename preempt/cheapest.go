package preempt

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// A goal is room on one node, or under one bound.
type goal interface {
	// lacks returns whether the draft falls short, and in which resource. That is empty if a constraint is in the way.
	lacks() (resource string, short bool)
	// accepts has the last word once nothing is lacking.
	accepts() bool
	// beginWith has lacks name one resource first from now on.
	beginWith(resource string)
}

// A shortage is the goal that a function no longer reports one.
type shortage func() (resource string, short bool)

func (f shortage) lacks() (resource string, short bool) { return f() }
func (shortage) accepts() bool                          { return true }
func (shortage) beginWith(string)                       {}

// maxSteps bounds the evictions that are tried in search of cheaper victims for one goal.
const maxSteps = 96

// takeInSomeOrder is takeInOrder with the candidates as they are, or else sorted by their size, or else with the resource that stayed short first.
// Guarantees and budgets let a queue or an app give only so much, so which goes first decides how much it gives.
func (s *search) takeInSomeOrder(g goal, candidates []unit) []unit {
	taken, short := s.takeInOrder(g, candidates)
	if rationed := len(s.guarded) > 0 || s.budgeted; taken != nil || !rationed || short == "" {
		return taken
	}
	for _, sign := range [...]int{-1, 1} {
		sortBy(candidates, short, sign)
		if taken, _ = s.takeInOrder(g, candidates); taken != nil {
			return taken
		}
	}
	if usual, _ := g.lacks(); usual != short {
		g.beginWith(short)
		sortBy(candidates, usual, 1) // giving that may be what has used up the queue's ration
		taken, _ = s.takeInOrder(g, candidates)
	}
	return taken
}

// sortBy puts first the units with the least of a resource, or with a sign of -1 the most.
func sortBy(candidates []unit, resource string, sign int) {
	slices.SortStableFunc(candidates, func(a, b unit) int {
		return sign * cmp.Compare(units.Raw(a.shape().Demand().Get(resource)), units.Raw(b.shape().Demand().Get(resource)))
	})
}

// takeInOrder evicts candidates until the goal is met, and undoes that.
// If it never is, it returns nil and the resource that was short.
func (s *search) takeInOrder(g goal, candidates []unit) (taken []unit, resource string) {
	defer s.d.Undo(s.d.Mark())
	forget(candidates)
	for {
		resource, short := g.lacks()
		if !short {
			if !g.accepts() {
				s.volatile, s.inDoubt = true, true
				return nil, ""
			}
			s.volatile = s.volatile || taken == nil // it fits already, outside the domain
			return taken, ""
		}
		i := slices.IndexFunc(candidates, func(u unit) bool { return !u.considered && u.frees(resource) })
		if i < 0 {
			s.inDoubt = s.inDoubt || slices.ContainsFunc(taken, s.drawsOnAGuard)
			return nil, resource
		}
		candidates[i].considered = true
		u, ok := s.justified(&candidates[i], len(taken) > 0)
		if !ok {
			continue
		}
		if evicted := u.evict(s.d, s.eviction()); evicted {
			taken = with(taken, u)
		} else {
			s.volatile, s.inDoubt = true, true
		}
	}
}

// drawsOnAGuard reports whether a unit that may have parts on other nodes has used up some of what a queue could give.
func (s *search) drawsOnAGuard(u unit) bool {
	return (u.isMember() || u.isReservation()) && s.guarded.anyAbove(s.soon.PoolsOf(u.app)[0])
}

func forget(candidates []unit) {
	for i := range candidates {
		candidates[i].considered = false
	}
}

// cheapest returns the candidates, which have been appraised, whose eviction meets a goal with the least harm that it can find.
// Whether there are any depends on their present order alone, and not on their prices.
func (s *search) cheapest(g goal, candidates []unit) []unit {
	best := s.takeInSomeOrder(g, candidates)
	if best == nil {
		return nil
	}
	bestCost := costOf(best)
	if len(best) == 1 && !slices.ContainsFunc(candidates, func(u unit) bool { return u.price.less(bestCost) }) {
		return best
	}
	b := bargain{search: s, goal: g, candidates: slices.Clone(candidates), steps: maxSteps}
	b.consider(best)
	slices.SortStableFunc(b.candidates, func(x, y unit) int { return cmp.Or(x.price.compare(&y.price), x.rank.compare(y.rank)) })
	inOrderOfPrice, _ := s.takeInOrder(g, b.candidates)
	b.consider(inOrderOfPrice)
	forget(b.candidates)
	b.extend(nil)
	if b.steps < maxSteps {
		b.best = b.needed(b.best)
	}
	return b.best
}

// A bargain is a search, by branch and bound, for victims that cost less than the best so far.
type bargain struct {
	*search
	goal
	candidates []unit // the cheapest first
	steps      int
	best       []unit
	bestCost   cost
}

// consider keeps some units that meet the goal, or nil, if they are the best once the needless are spared.
func (b *bargain) consider(units []unit) {
	units = b.needed(units)
	if c := costOf(units); units != nil && (b.best == nil || c.less(b.bestCost)) {
		b.best, b.bestCost = units, c
	}
}

func (b *bargain) needed(units []unit) []unit {
	if len(units) < 2 {
		return units
	}
	return b.fewest(units, func() bool {
		_, short := b.lacks()
		return !short
	})
}

// extend tries each further victim beside those that the draft has evicted.
func (b *bargain) extend(taken []unit) {
	resource, short := b.lacks()
	if !short {
		if b.accepts() {
			b.best, b.bestCost = taken, costOf(taken)
		}
		return
	}
	// Each choice that has a candidate is tried in that one's branch, so the later branches leave it out.
	var tried []int
	sofar := costOf(taken)
	for i := 0; i < len(b.candidates) && b.steps > 0; i++ {
		next := &b.candidates[i]
		if next.considered || !next.frees(resource) || !sofar.plus(next.price).less(b.bestCost) {
			continue
		}
		isRepeat := slices.ContainsFunc(tried, func(j int) bool { return b.candidates[j].standsFor(next) })
		next.considered, tried = true, append(tried, i)
		if !isRepeat {
			b.branch(taken, next)
		}
	}
	for _, i := range tried {
		b.candidates[i].considered = false
	}
}

func (b *bargain) branch(taken []unit, candidate *unit) {
	u, ok := b.justified(candidate, len(taken) > 0)
	if !ok {
		return
	}
	defer b.d.Undo(b.d.Mark())
	b.steps--
	if more := with(slices.Clone(taken), u); costOf(more).less(b.bestCost) && u.evict(b.d, b.eviction()) {
		b.extend(more)
	}
}

// standsFor reports whether another unit would free just what this one does.
func (u *unit) standsFor(other *unit) bool {
	if u.whole || other.whole {
		return u.whole && other.whole && u.app == other.app
	}
	isPlain := func(u *unit) bool {
		_, hasBudget := u.app.Budget()
		return u.run != nil && u.app.Gang() == nil && !hasBudget && !u.refused && !u.sharesADevice()
	}
	return isPlain(u) && isPlain(other) && u.payer == other.payer && u.shape() == other.shape()
}

// byDevice looks for less harm than best by emptying one device first. Victims in their own order may be spread over several.
func (s *search) byDevice(g goal, shape *placement.Shape, candidates, best []unit) []unit {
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
	b := bargain{search: s, goal: g, best: best, bestCost: costOf(best)}
	for _, d := range devices {
		if !on[d][0].sharesADevice() {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(candidates), func(u unit) bool { return slices.Contains(u.devices(), d) })
		taken, _ := s.takeInOrder(g, slices.Concat(on[d], rest))
		b.consider(taken)
	}
	return b.best
}
