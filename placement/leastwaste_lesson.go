package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// sampleSize is how many tasks stand for the mix, however many shapes it has.
const sampleSize = 256

// A wasteLesson is all that LeastWaste takes from a ledger. It is stored with the facts, so
// its keys keep their meaning. It is empty if no task asks for the resource.
type wasteLesson struct {
	// Sample has sampleSize tasks, by how much of the resource they ask.
	Sample    []sampledShape    `json:"sample,omitempty"`
	Selectors []sampledSelector `json:"selectors,omitempty"`
	// Scarcity goes from 0 in an empty cluster to wholeDevice in a full one.
	Scarcity int64 `json:"scarcity,omitempty"`
}

// A sampledShape is Count equal tasks of the sample.
type sampledShape struct {
	Count  int              `json:"count"`
	Demand resources.Vector `json:"demand"`
	// Selector is an index of the lesson's Selectors.
	Selector int `json:"selector,omitempty"`
}

// A sampledSelector is the nodes that some tasks of the sample select.
type sampledSelector struct {
	Partition string   `json:"partition,omitempty"`
	Labels    Selector `json:"labels,omitempty"`
	// Contention is their part of the demand over their nodes' part of the devices, in thousandths.
	Contention int64 `json:"contention,omitempty"`
}

func (s *sampledSelector) selects(n *Node) bool {
	return n.Partition() == s.Partition && s.Labels.Matches(n)
}

func learnWaste(v View, resource string) (l wasteLesson) {
	shapes, counts := sampleShapes(v, resource)
	if len(shapes) == 0 {
		return l
	}
	for i, shape := range shapes {
		selector := sampledSelector{Partition: shape.Partition(), Labels: shape.Selector()}
		at := slices.IndexFunc(l.Selectors, func(s sampledSelector) bool {
			return s.Partition == selector.Partition && maps.EqualFunc(s.Labels, selector.Labels, slices.Equal)
		})
		if at < 0 {
			at, l.Selectors = len(l.Selectors), append(l.Selectors, selector)
		}
		l.Sample = append(l.Sample, sampledShape{Count: counts[i], Demand: shape.Demand(), Selector: at})
	}
	l.learnSupply(v, resource)
	return l
}

// sampleShapes lines up the tasks that ask for the resource, by how much, and picks sampleSize
// at even steps. It returns their shapes, and how many it picked of each.
func sampleShapes(v View, resource string) (sample []*Shape, picks []int) {
	asks := func(shape *Shape) int64 { return thousandths(shape.Demand().Get(resource)) }
	var shapes []*Shape
	var total, passed int64
	counts := map[*Shape]int64{}
	for app := range v.Apps() {
		for task := range v.Tasks(app) {
			if shape := task.Shape(); asks(shape) > 0 {
				if counts[shape] == 0 {
					shapes = append(shapes, shape)
				}
				counts[shape]++
				total++
			}
		}
	}
	slices.SortStableFunc(shapes, func(a, b *Shape) int { return cmp.Compare(asks(a), asks(b)) })
	picked := 0
	for _, shape := range shapes {
		passed += counts[shape]
		before := picked
		for int64(2*picked+1)*total < 2*sampleSize*passed {
			picked++
		}
		if picked > before {
			sample, picks = append(sample, shape), append(picks, picked-before)
		}
	}
	return sample, picks
}

// learnSupply finds how scarce the devices are, in all and for each selector.
func (l *wasteLesson) learnSupply(v View, resource string) {
	var all, taken int64
	selected := make([]int64, len(l.Selectors))
	for n := range v.Nodes() {
		if n.Node().Cordoned() {
			continue
		}
		capacity := deviceAmount(n.Node().Capacity().Get(resource))
		all, taken = all+capacity, taken+capacity-deviceAmount(n.Free(resource))
		for i := range l.Selectors {
			if l.Selectors[i].selects(n.Node()) {
				selected[i] += capacity
			}
		}
	}
	tasks := make([]int64, len(l.Selectors))
	for _, shape := range l.Sample {
		tasks[shape.Selector] += int64(shape.Count)
	}
	for i := range l.Selectors {
		if selected[i] > 0 {
			l.Selectors[i].Contention = wholeDevice * all / selected[i] * tasks[i] / sampleSize
		}
	}
	// Sparing whole nodes and sought-after ones costs balance, and pays only
	// when the cluster is nearly full. Hence the fourth power.
	l.Scarcity = wholeDevice
	for range 4 {
		l.Scarcity = l.Scarcity * taken / max(all, 1)
	}
}

// hasSample reports whether the lesson has a whole sample of tasks that ask for the resource. A damaged one may not.
func (l *wasteLesson) hasSample(resource string) bool {
	missing := sampleSize
	for _, shape := range l.Sample {
		counted := shape.Count > 0 && shape.Count <= missing
		hasSelector := shape.Selector >= 0 && shape.Selector < len(l.Selectors)
		if !counted || !hasSelector || thousandths(shape.Demand.Get(resource)) <= 0 {
			return false
		}
		missing -= shape.Count
	}
	return missing == 0 && len(l.Selectors) <= len(l.Sample)
}
