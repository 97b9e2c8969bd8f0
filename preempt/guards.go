package preempt

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// A guard says that a queue's guarantee has saved a victim, and will go on doing so while the queue uses no more than an amount.
type guard struct {
	queue    *placement.Pool
	resource string
	counted  placement.Assumption
	// most is that amount. While a trial has evictions in the draft, it is only how much more the queue may use.
	most int64
}

// guards has the lowest of those that differ only in their amount.
type guards []guard

func (gs *guards) add(next guard) {
	for i := range *gs {
		if g := &(*gs)[i]; g.queue == next.queue && g.resource == next.resource && g.counted == next.counted {
			g.most = min(g.most, next.most)
			return
		}
	}
	*gs = append(*gs, next)
}

// note adds those of a queue that is within its guarantee in a contest, as a trial stands. The queue may be nil.
func (gs *guards) note(v placement.View, counted placement.Assumption, within *placement.Pool, c contest) {
	if within == nil {
		return
	}
	guarantee := within.Queue().Guarantee()
	for i := range guarantee.Len() {
		if bound := guarantee.At(i); c.judges(guarantee, bound.Name()) {
			gs.add(guard{within, bound.Name(), counted, v.Assume(counted).GuaranteeLeft(within, i)})
		}
	}
}

// keep adds those that were noted in a trial, which has been undone.
func (gs *guards) keep(v placement.View, noted guards) {
	for _, g := range noted {
		taken := g.taken(v)
		g.most = taken + min(g.most, math.MaxInt64-taken)
		gs.add(g)
	}
}

func (g *guard) taken(v placement.View) int64 {
	return units.Raw(v.Assume(g.counted).Taken(g.queue, g.resource))
}

func (gs guards) anyPassed(v placement.View) bool {
	return slices.ContainsFunc(gs, func(g guard) bool { return g.taken(v) > g.most })
}

// anyAbove reports whether one is that of a queue, or of an ancestor.
func (gs guards) anyAbove(queue *placement.Pool) bool {
	return slices.ContainsFunc(gs, func(g guard) bool { return beneath(queue, g.queue) })
}
