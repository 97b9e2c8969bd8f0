package preempt

import (
	"fmt"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/resources"
)

// A loadTree is a tree of loads in breadth-first order, so that parents come
// before children and siblings are adjacent, with scratch space for dividing
// one resource at a time.
type loadTree struct {
	queues []loadQueue
	basins []basin        // parallel to queues
	index  map[string]int // of a queue, by name

	// These are kept for their memory.
	reservoir reservoir
	portions  []portion
}

type loadQueue struct {
	*Load
	first    int   // the index of its first child
	weight   int64 // as a basin has it
	passedUp stake // in the resource being divided
}

func (q loadQueue) isLeaf() bool { return len(q.Children) == 0 }

func flattenLoads(root *Load) (*loadTree, error) {
	queues := []loadQueue{{Load: root, weight: unweighted}}
	index := make(map[string]int, 1+len(root.Children))
	for i := 0; i < len(queues); i++ {
		load := queues[i].Load
		// This also ends a tree that contains itself.
		if _, seen := index[load.Name]; seen {
			return nil, fmt.Errorf("%w: two queues are named %.200q", ErrInvalidLoad, load.Name)
		}
		if len(load.Children) > 0 && (!load.Used.IsZero() || !load.Pending.IsZero()) {
			return nil, fmt.Errorf("%w: parent %.200q has Used or Pending of its own", ErrInvalidLoad, load.Name)
		}
		index[load.Name], queues[i].first = i, len(queues)
		queues = slices.Grow(queues, len(load.Children))
		byWeight := slices.ContainsFunc(load.Children, func(l Load) bool { return l.Weight != nil })
		for c := range load.Children {
			weight, err := weightOf(&load.Children[c], byWeight)
			if err != nil {
				return nil, err
			}
			queues = append(queues, loadQueue{Load: &load.Children[c], weight: weight})
		}
	}
	return &loadTree{queues: queues, basins: make([]basin, len(queues)), index: index}, nil
}

func weightOf(l *Load, byWeight bool) (int64, error) {
	switch {
	case !byWeight:
		return unweighted, nil
	case l.Weight == nil:
		return fair.One, nil
	case fair.IsWeight(*l.Weight):
		return fair.Thousandths(*l.Weight), nil
	}
	return 0, fmt.Errorf("%w: %.200q has the weight %v, not 0 to a million", ErrInvalidLoad, l.Name, *l.Weight)
}

// resources returns the sorted names that the cluster has or a queue uses.
// Every share of any other resource is zero.
func (t *loadTree) resources(total resources.Vector) []string {
	var names []string
	add := func(v resources.Vector) {
		for i := range v.Len() {
			name := v.At(i).Name()
			if at, found := slices.BinarySearch(names, name); !found {
				names = slices.Insert(names, at, name)
			}
		}
	}
	add(total)
	for _, q := range t.queues {
		add(q.Used)
	}
	return names
}

// divide computes every queue's share of one resource.
func (t *loadTree) divide(resource string, total int64, opts ShareOptions) (shareColumn, error) {
	cells := make([]shareCell, len(t.queues))
	for i := len(t.queues) - 1; i >= 0; i-- {
		q := &t.queues[i]
		s, ok := t.stakeOf(q, resource, opts.Rebalance)
		if !ok {
			return shareColumn{}, fmt.Errorf("adding up %q below queue %.200q: %w", resource, q.Name, resources.ErrOverflow)
		}
		t.basins[i], q.passedUp = s.bounded(rawLimit(q.Max, resource, math.MaxInt64), q.weight)
		cells[i].preemptable, cells[i].untouchable = q.passedUp.canGive, s.extra()-q.passedUp.canGive
	}

	cells[0].ideal = shareOfRoot(t.basins[0], t.basins[0].floor, total)
	for i := range t.queues {
		q := &t.queues[i]
		if q.isLeaf() {
			continue
		}
		children := t.basins[q.first:][:len(q.Children)]
		if t.reservoir.reset(children); i == 0 {
			cells[0].ideal = shareOfRoot(t.basins[0], t.reservoir.floors, total)
		}
		t.fill(children, cells[i].ideal, cells[q.first:])
	}

	column := shareColumn{resource: resource, budget: roundBudget(total, opts), cells: cells}
	t.planRound(column, opts)
	return column, nil
}

// stakeOf returns that of a queue whose children have passed theirs up. It reports false if a sum overflows.
func (t *loadTree) stakeOf(q *loadQueue, resource string, rebalance bool) (s stake, ok bool) {
	if q.isLeaf() {
		return leafStake(rawAmount(q.Used, resource), rawAmount(q.Pending, resource), rawLimit(q.Guarantee, resource, 0), q.Protected, rebalance), true
	}
	for c := range q.Children {
		if s = s.plus(t.queues[q.first+c].passedUp); s.used < 0 || s.guarantee < 0 {
			return s, false
		}
	}
	s.guarantee = rawLimit(q.Guarantee, resource, s.guarantee)
	return s, true
}

// fill divides an amount among the basins that the reservoir has, to the last unit.
func (t *loadTree) fill(basins []basin, amount int64, cells []shareCell) {
	r := &t.reservoir
	r.pour(amount)
	t.portions = slices.Grow(t.portions[:0], len(basins))
	for i, b := range basins {
		var rate int64
		if cells[i].ideal, rate = r.holds(b); rate > 0 {
			t.portions = append(t.portions, portion{member: i, weight: rate})
		}
	}
	if r.rising > 0 {
		apportion(t.portions, r.water(), r.rising)
	}
	for _, p := range t.portions {
		cells[p.member].ideal += p.amount
	}
}

// addUpToMax adds two ceilings. Stopping at MaxInt64 loses nothing, since no
// pool is larger.
func addUpToMax(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
