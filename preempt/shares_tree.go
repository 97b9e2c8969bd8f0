package preempt

import (
	"fmt"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// A loadTree is a tree of loads in breadth-first order, so that parents come
// before children and siblings are adjacent, with scratch space for dividing
// one resource at a time.
type loadTree struct {
	queues []loadQueue
	basins []basin        // parallel to queues; a weight is a guarantee
	index  map[string]int // of a queue, by name
	filler filler
}

type loadQueue struct {
	*Load
	first   int     // the index of its first child
	weights []int64 // its children's, in thousandths, or nil if they share by guarantee
	used    int64   // of the resource being divided
}

func (q loadQueue) isLeaf() bool { return len(q.Children) == 0 }

func flattenLoads(root *Load) (*loadTree, error) {
	queues := []loadQueue{{Load: root}}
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
		weights, err := weightsOf(load.Children)
		if err != nil {
			return nil, err
		}
		index[load.Name] = i
		queues[i].first, queues[i].weights = len(queues), weights
		queues = slices.Grow(queues, len(load.Children))
		for c := range load.Children {
			queues = append(queues, loadQueue{Load: &load.Children[c]})
		}
	}
	return &loadTree{queues: queues, basins: make([]basin, len(queues)), index: index}, nil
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
		if t.queues[i].isLeaf() {
			t.boundLeaf(i, resource, opts.Rebalance, cells)
		} else if !t.boundParent(i, resource, cells) {
			return shareColumn{}, fmt.Errorf("adding up %q below queue %.200q: %w", resource, t.queues[i].Name, resources.ErrOverflow)
		}
	}

	// The root has no sibling to hold its guarantee against, so it exceeds the
	// total only by what cannot be taken from its children.
	root := &t.basins[0]
	if children := t.basins[1:][:len(t.queues[0].Children)]; len(children) > 0 {
		root.floor = 0
		for _, child := range children {
			root.floor += child.floor
		}
	}
	root.level = max(root.floor, min(total, root.ceiling))
	for i, q := range t.queues {
		cells[i].ideal = t.basins[i].level
		switch children := t.basins[q.first:][:len(q.Children)]; {
		case q.weights != nil:
			t.filler.fillByWeight(children, q.weights, cells[i].ideal)
		case !q.isLeaf():
			t.filler.fill(children, cells[i].ideal)
		}
	}

	column := shareColumn{resource: resource, budget: roundBudget(total, opts), cells: cells}
	t.planRound(column, opts)
	return column, nil
}

// boundLeaf sets a leaf's weight, floor and ceiling, and splits its extra.
func (t *loadTree) boundLeaf(i int, resource string, rebalance bool, cells []shareCell) {
	q := &t.queues[i]
	q.used = rawAmount(q.Used, resource)
	guarantee := rawLimit(q.Guarantee, resource, 0)
	canGive := q.used
	if q.Protected {
		canGive = 0
	}
	wanted := addUpToMax(q.used, rawAmount(q.Pending, resource))
	if !rebalance {
		wanted = min(wanted, max(guarantee, q.used))
	}
	t.bound(i, resource, guarantee, canGive, wanted, cells)
}

// boundParent does the same from the queue's children. It reports false if a
// sum overflows.
func (t *loadTree) boundParent(i int, resource string, cells []shareCell) bool {
	q := &t.queues[i]
	var used, guarantees, canGive, wanted int64
	for c := q.first; c < q.first+len(q.Children); c++ {
		used += t.queues[c].used
		guarantees += t.basins[c].weight
		if used < 0 || guarantees < 0 {
			return false
		}
		canGive += cells[c].preemptable
		// Ceilings rather than demand: a parent must not claim what the
		// limits below it leave no use for.
		wanted = addUpToMax(wanted, t.basins[c].ceiling)
	}
	q.used = used
	t.bound(i, resource, rawLimit(q.Guarantee, resource, guarantees), canGive, wanted, cells)
	return true
}

func (t *loadTree) bound(i int, resource string, guarantee, canGive, wanted int64, cells []shareCell) {
	q := t.queues[i]
	extra := max(q.used-guarantee, 0)
	cells[i].preemptable = min(extra, canGive)
	cells[i].untouchable = extra - cells[i].preemptable
	// A parent wants less than it uses when a leaf is above its limit.
	floor := min(q.used-cells[i].preemptable, wanted)
	ceiling := min(wanted, rawLimit(q.Max, resource, math.MaxInt64))
	t.basins[i] = basin{weight: guarantee, floor: floor, ceiling: max(floor, ceiling)}
}

// addUpToMax adds two ceilings. Stopping at MaxInt64 loses nothing, since no
// pool is larger.
func addUpToMax(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
