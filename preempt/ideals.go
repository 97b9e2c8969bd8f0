package preempt

import (
	"math"
	"math/bits"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// ideals are the ideal shares of a cluster's queues, rounded down. Few queues change between two claims,
// and a claim asks about few, so it follows the changes and works a share out only when it is asked.
type ideals struct {
	stamp    uint64 // of the queues that it has
	capacity resources.Vector
	scales   []scale // for each resource of the capacity
	queues   map[*placement.Pool]*idealQueue
	changed  []*idealQueue // leaves
	updates  uint64
	// inDoubt says that any queue may have changed. The shares still hold for the attempt that is under way.
	inDoubt bool
}

type idealQueue struct {
	pool     *placement.Pool
	parent   *idealQueue
	children []*idealQueue
	weight   int64
	changed  bool
	parts    []idealPart // for each resource of the capacity
	pouredAt uint64      // the update as of which its children have been given its share
}

// An idealPart is a queue's place in the division of one resource.
type idealPart struct {
	basin           basin
	stake, passedUp stake
	children        reservoir
}

// A scale is the power of two that gives a cluster about 2⁴⁰ units of a resource. They are so fine
// that rounding hardly matters, and so few that sums over a million queues cannot overflow.
type scale int

const scaleBits = 40

func scaleOf(total resources.Amount) scale {
	return scale(scaleBits - bits.Len64(uint64(units.Raw(total))))
}

// of returns an amount in the scale's units, rounded up if those are coarser. It stops at a few times the cluster.
func (s scale) of(a resources.Amount) int64 {
	const most = 4 << scaleBits
	if s >= 0 {
		return min(units.Raw(a), most>>s) << s
	}
	return min((units.Raw(a)-1)>>-s+1, most)
}

func (s scale) ofLimit(l resources.Limit, resource string, unnamed int64) int64 {
	if bound, named := l.Get(resource); named {
		return s.of(bound)
	}
	return unnamed
}

// PendingChanged says that [Planner.Pending] may now give another answer for a queue.
func (p *Planner) PendingChanged(queue *placement.Pool) { p.ideals.touch(queue) }

// touch notes that a queue may use or wait for more or less.
func (t *ideals) touch(pool *placement.Pool) {
	if q := t.queues[pool]; q != nil && !q.changed && len(q.children) == 0 {
		q.changed, t.changed = true, append(t.changed, q)
	}
}

// manyChanges is from how many changed leaves it is quicker to begin anew.
const manyChanges = 256

// updateIdeals brings them up to date with the draft, which the index must have followed.
func (s *search) updateIdeals() {
	t, v := &s.ideals, s.soon.Assume(settled)
	isOfThisCluster := t.queues != nil && t.stamp == v.QueuesStamp() && t.capacity.Equal(s.capacity())
	if !isOfThisCluster || t.inDoubt || len(t.changed) >= manyChanges {
		s.listIdeals(v)
	} else if s.Pending == nil || !s.ReportsPending {
		for pool := range t.queues { // the order makes no difference to the sums
			t.touch(pool)
		}
	}
	for _, leaf := range t.changed {
		leaf.changed = false
		pending := s.pending(leaf.pool)
		for r := range leaf.parts {
			t.restake(leaf, r, t.stakeOf(v, leaf, r, pending))
		}
	}
	t.changed = slots.Emptied(t.changed)
	t.updates++
}

// listIdeals begins anew.
func (s *search) listIdeals(v placement.View) {
	t := &s.ideals
	*t = ideals{stamp: v.QueuesStamp(), capacity: s.capacity(), queues: map[*placement.Pool]*idealQueue{}}
	for total := range t.capacity.All() {
		t.scales = append(t.scales, scaleOf(total))
	}
	for pool := range v.Pools() {
		if pool.Parent() != nil {
			t.add(pool)
		}
	}
	s.sumUp(v, t.add(s.grounds.root))
}

func (t *ideals) add(pool *placement.Pool) *idealQueue {
	if q := t.queues[pool]; q != nil {
		return q
	}
	q := &idealQueue{pool: pool, weight: unweighted, parts: make([]idealPart, len(t.scales))}
	if above := pool.Parent(); above != nil {
		q.parent = t.add(above)
		if q.parent.children = append(q.parent.children, q); above.Queue().SharesByWeight() {
			q.weight = pool.Queue().MilliWeight()
		}
	}
	t.queues[pool] = q
	return q
}

// sumUp gives their first stakes to a queue and to all beneath it.
func (s *search) sumUp(v placement.View, q *idealQueue) {
	t := &s.ideals
	if len(q.children) == 0 {
		pending := s.pending(q.pool)
		for r := range q.parts {
			t.bound(q, r, t.stakeOf(v, q, r, pending))
		}
		return
	}
	for _, child := range q.children {
		s.sumUp(v, child)
	}
	basins := make([]basin, len(q.children))
	for r := range q.parts {
		var sum stake
		for i, child := range q.children {
			basins[i], sum = child.parts[r].basin, sum.plus(child.parts[r].passedUp)
		}
		q.parts[r].children.reset(basins)
		t.bound(q, r, sum)
	}
}

func (t *ideals) stakeOf(v placement.View, leaf *idealQueue, r int, pending resources.Vector) stake {
	resource, scale, q := t.capacity.At(r).Name(), t.scales[r], leaf.pool.Queue()
	return leafStake(scale.of(v.Taken(leaf.pool, resource)), scale.of(pending.Get(resource)), scale.ofLimit(q.Guarantee(), resource, 0), q.Protected(), false)
}

// bound gives a queue a stake in one resource, and the basin that follows from it.
func (t *ideals) bound(q *idealQueue, r int, s stake) {
	resource, scale, part := t.capacity.At(r).Name(), t.scales[r], &q.parts[r]
	part.stake, s.guarantee = s, scale.ofLimit(q.pool.Queue().Guarantee(), resource, s.guarantee)
	part.basin, part.passedUp = s.bounded(scale.ofLimit(q.pool.Queue().Max(), resource, math.MaxInt64), q.weight)
}

// restake is bound for a queue whose ancestors have counted its old stake.
func (t *ideals) restake(q *idealQueue, r int, s stake) {
	part := &q.parts[r]
	if s == part.stake {
		return
	}
	oldBasin, oldPassedUp := part.basin, part.passedUp
	if t.bound(q, r, s); q.parent != nil {
		above := &q.parent.parts[r]
		above.children.replace(oldBasin, part.basin)
		t.restake(q.parent, r, above.stake.minus(oldPassedUp).plus(part.passedUp))
	}
}

// shareOf returns a queue's of one resource, in the units of its scale.
func (t *ideals) shareOf(q *idealQueue, r int) int64 {
	part := &q.parts[r]
	if q.parent == nil {
		return shareOfRoot(part.basin, part.children.floors, t.scales[r].of(t.capacity.At(r)))
	}
	if q.parent.pouredAt != t.updates {
		q.parent.pouredAt = t.updates
		for each := range q.parent.parts {
			q.parent.parts[each].children.pour(t.shareOf(q.parent, each))
		}
	}
	return q.parent.parts[r].children.shareOf(part.basin)
}

func (s *search) pending(p *placement.Pool) (sum resources.Vector) {
	if s.Pending != nil {
		return s.Pending(p)
	}
	for i := 0; p == s.grounds.leaf && i < len(s.claim.Needs); i++ {
		if next, err := sum.Add(s.claim.Needs[i].Shape().Demand()); err == nil {
			sum = next
		}
	}
	return sum
}
