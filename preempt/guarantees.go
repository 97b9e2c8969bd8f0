package preempt

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// settled is how usage counts towards a guarantee: victims are as good as gone,
// and a reservation is only a wish.
const settled = placement.VictimsGone | placement.NoReservations

// A contest is the resources that a claimant lacks, on one node or under one limit. A queue is
// judged by those that its guarantee names, or if it names none of them, by all that it names.
type contest []string

// contestOn returns the resources of a shape that a node lacks. That may be a contest which is at hand, since none is ever changed.
func contestOn(n placement.NodeState, shape *placement.Shape, atHand contest) contest {
	c := make(contest, 0, 8)
	demand := shape.Demand()
	for i := range demand.Len() {
		if asked := demand.At(i); units.Raw(n.Largest(asked.Name())) < units.Raw(asked) {
			c = append(c, asked.Name())
		}
	}
	if slices.Equal(c, atHand) {
		return atHand
	}
	return append(contest(nil), c...)
}

// judges reports whether one of a guarantee's resources counts.
func (c contest) judges(guarantee resources.Limit, resource string) bool {
	return len(c) == 0 || slices.Contains(c, resource) || !slices.ContainsFunc(c, func(contested string) bool {
		_, named := guarantee.Get(contested)
		return named
	})
}

// above returns the first resource that counts in which a queue, with some more places, is above its guarantee, or "".
func (c contest) above(v placement.View, queue *placement.Pool, more []placement.Need) (resource string) {
	guarantee := queue.Queue().Guarantee()
	for i := range guarantee.Len() {
		bound := guarantee.At(i)
		if askedOf(more, bound.Name()) > v.GuaranteeLeft(queue, i) && c.judges(guarantee, bound.Name()) {
			return bound.Name()
		}
	}
	return ""
}

// borrows reports whether a queue, with some more places, has no guarantee or is above it.
func (c contest) borrows(v placement.View, queue *placement.Pool, more []placement.Need) bool {
	return queue.Queue().Guarantee().Len() == 0 || c.above(v, queue, more) != ""
}

// borrows reports whether a queue borrows in any contest.
func borrows(v placement.View, queue *placement.Pool) bool {
	return contest(nil).borrows(v, queue, nil)
}

// firstWithin returns the first queue from the victim's up to an ancestor, without that, which does not borrow.
func (c contest) firstWithin(v placement.View, victim, ancestor *placement.Pool, more []placement.Need) *placement.Pool {
	for side := victim; side != ancestor; side = side.Parent() {
		if !c.borrows(v, side, more) {
			return side
		}
	}
	return nil
}

// dips reports whether the loss of some places leaves a queue from the victim's up to an ancestor below its guarantee.
func (c contest) dips(v placement.View, victim, ancestor *placement.Pool, lost []placement.Need) bool {
	for side := victim; side != ancestor; side = side.Parent() {
		guarantee := side.Queue().Guarantee()
		for i := range guarantee.Len() {
			bound := guarantee.At(i)
			if loss := askedOf(lost, bound.Name()); loss > 0 && loss > -v.GuaranteeLeft(side, i) && c.judges(guarantee, bound.Name()) {
				return true
			}
		}
	}
	return false
}

func askedOf(needs []placement.Need, resource string) (sum int64) {
	each := meter{resource: resource}
	for _, need := range needs {
		sum += min(each.of(need.Shape()), math.MaxInt64-sum)
	}
	return sum
}

func useOf(runs []*placement.Run, resource string) (sum int64) {
	each := meter{resource: resource}
	for _, r := range runs {
		sum += each.of(r.Shape())
	}
	return sum
}

// A meter reads one resource off many shapes. Neighbours mostly have the same, which spares looking up the name.
type meter struct {
	resource string
	last     *placement.Shape
	amount   int64
}

func (m *meter) of(shape *placement.Shape) int64 {
	if shape != m.last {
		m.read(shape)
	}
	return m.amount
}

func (m *meter) read(shape *placement.Shape) {
	m.last, m.amount = shape, units.Raw(shape.Demand().Get(m.resource))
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

// beneath reports whether a queue is the pool's own or below it.
func beneath(queue, pool *placement.Pool) bool {
	for ; queue != nil; queue = queue.Parent() {
		if queue.Queue().Path() == pool.Queue().Path() {
			return true
		}
	}
	return false
}
