package preempt

import (
	"math"

	"github.com/berth-scheduler/berth/resources"
)

// A Round turns the amounts that [Shares] would take into whole runs, for
// authors who preempt in rounds. Offer it each leaf's runs in victim order.
// It is not safe for concurrent use.
type Round struct {
	shares Shares
	budget []int64         // what the cap still allows, by column
	taken  map[int][]int64 // by queue, then column
}

// Round starts a round in which nothing has been taken.
func (s Shares) Round() *Round {
	r := &Round{shares: s, budget: make([]int64, len(s.columns)), taken: map[int][]int64{}}
	for c, column := range s.columns {
		r.budget[c] = column.budget
	}
	return r
}

// Take reports whether the round takes a run of this size from the named leaf,
// and if so counts it. It does while the run has some resource that the leaf
// still owes and the cap still allows. The last run may overshoot both, or a
// run larger than the cap could never be taken.
func (r *Round) Take(leaf string, size resources.Vector) bool {
	i, ok := r.shares.index[leaf]
	if !ok || !r.shares.leaves[i] {
		return false
	}
	taken := r.taken[i]
	if taken == nil {
		taken = make([]int64, len(r.budget))
		r.taken[i] = taken
	}
	due := false
	for c, column := range r.shares.columns {
		due = due || taken[c] < column.cells[i].take && r.budget[c] > 0 && rawAmount(size, column.resource) > 0
	}
	if !due {
		return false
	}
	for c, column := range r.shares.columns {
		amount := rawAmount(size, column.resource)
		taken[c] = addUpToMax(taken[c], amount)
		r.budget[c] -= min(amount, r.budget[c])
	}
	return true
}

func roundBudget(total int64, opts ShareOptions) int64 {
	if opts.CapPercent == 0 {
		return math.MaxInt64
	}
	return percentUp(total, opts.CapPercent)
}

// planRound fills in what a round takes from each queue, once the ideals are
// known.
func (t *loadTree) planRound(column shareColumn, opts ShareOptions) {
	deadZone := opts.DeadZonePercent
	if deadZone > 0 && t.starves(column, deadZone) {
		deadZone = 0
	}
	payers, due := t.portions[:0], int64(0)
	for i, q := range t.queues {
		used, guarantee := q.passedUp.used, q.passedUp.guarantee
		if excess := used - column.cells[i].ideal; q.isLeaf() && excess > 0 && exceedsPercent(used-guarantee, deadZone, guarantee) {
			payers = append(payers, portion{member: i, weight: excess, amount: excess})
			due += excess
		}
	}
	t.portions = payers
	if due > column.budget {
		apportion(payers, column.budget, due)
	}
	for _, p := range payers {
		if opts.DampingPercent > 0 {
			p.amount = percentUp(p.amount, opts.DampingPercent)
		}
		column.cells[p.member].take = p.amount
	}
	for i := len(t.queues) - 1; i >= 0; i-- {
		for _, child := range column.cells[t.queues[i].first:][:len(t.queues[i].Children)] {
			column.cells[i].take += child.take
		}
	}
}

// starves reports whether a leaf that is owed something is further below its
// guarantee than the dead zone. A large queue's dead zone can hold the whole
// guarantee of a small one, so it must then give way.
func (t *loadTree) starves(column shareColumn, deadZone int) bool {
	for i, q := range t.queues {
		used, guarantee := q.passedUp.used, q.passedUp.guarantee
		if q.isLeaf() && used < column.cells[i].ideal && exceedsPercent(guarantee-used, deadZone, guarantee) {
			return true
		}
	}
	return false
}

// exceedsPercent reports whether amount is more than that percentage of whole.
func exceedsPercent(amount int64, percent int, whole int64) bool {
	return amount > 0 && compareProducts(amount, 100, int64(percent), whole) > 0
}

// percentUp rounds up, or the last few units would never be taken.
func percentUp(amount int64, percent int) int64 {
	part, rest := mulDiv(amount, int64(percent), 100)
	if rest > 0 {
		part++
	}
	return part
}
