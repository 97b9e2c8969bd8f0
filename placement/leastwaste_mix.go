package placement

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
)

const (
	// sampleSize is how many tasks stand for the mix, however many shapes it has.
	sampleSize = 256
	// appetites is how many quantiles describe the need for another resource per device.
	appetites = 4
	// unfilledOdds is the weight, in sampled tasks, of the chance that nothing comes to fill a piece.
	unfilledOdds = 6
	// mostContention keeps a selector that matches next to nothing from outweighing all waste.
	mostContention = 2 * wholeDevice
)

// A sampleSet has one bit for each task of the sample, so that a few words say which of them fit.
type sampleSet [sampleSize / 64]uint64

func (s *sampleSet) add(i int) { s[i/64] |= 1 << (i % 64) }

func (s *sampleSet) join(other *sampleSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *sampleSet) keep(other *sampleSet) {
	for i := range s {
		s[i] &= other[i]
	}
}

// common counts the tasks that are in both sets.
func (s *sampleSet) common(other *sampleSet) (n int64) {
	for i := range s {
		n += int64(bits.OnesCount64(s[i] & other[i]))
	}
	return n
}

// A taskMix describes the tasks that ask for a device resource. It is immutable once learned.
type taskMix struct {
	resource  string
	devices   sampleDemand
	others    []sampleDemand
	selectors []sampleSelector
	// selections is by [Node.Index].
	selections []nodeSelection
	// remainders is, for each size of piece, what is expected to be left when fractions have filled it.
	remainders [wholeDevice]int64
	// wider is, by rank in devices, the part of the demand that is in larger tasks, times the scarcity.
	wider []int64
	// scarcity goes from 0 in an empty cluster to wholeDevice in a full one.
	scarcity int64
}

// A sampleDemand is what the sample asks of one resource.
type sampleDemand struct {
	resource  string
	amounts   []int64     // distinct and rising
	sets      []sampleSet // sets[i] asks for one of amounts[:i]
	appetites [appetites]float64
}

// rank counts the amounts that free covers.
func (d *sampleDemand) rank(free int64) int {
	i, found := slices.BinarySearch(d.amounts, free)
	if found {
		i++
	}
	return i
}

// within returns the tasks that ask for no more than free.
func (d *sampleDemand) within(free int64) *sampleSet { return &d.sets[d.rank(free)] }

// A sampleSelector is the tasks of the sample that select the same nodes.
type sampleSelector struct {
	shape *Shape // one of them
	tasks sampleSet
	// contention is their part of the demand over their nodes' part of the devices, in thousandths.
	contention int64
}

// A nodeSelection is the tasks that select a node, and how dear they make each of its devices.
type nodeSelection struct {
	node       *Node
	tasks      sampleSet
	contention int64
}

// selection works out anew only a node that was put since the mix was learned.
func (m *taskMix) selection(n *Node) nodeSelection {
	if i := n.Index(); i < len(m.selections) && m.selections[i].node == n {
		return m.selections[i]
	}
	sum := nodeSelection{node: n}
	for i := range m.selectors {
		if s := &m.selectors[i]; s.shape.Selects(n) {
			sum.tasks.join(&s.tasks)
			sum.contention += s.contention
		}
	}
	sum.contention = min(sum.contention, mostContention) * m.scarcity / wholeDevice
	return sum
}

// learnMix returns nil if no task asks for the resource.
func learnMix(v View, resource string) *taskMix {
	sample := sampleShapes(v, resource)
	if sample == nil {
		return nil
	}
	m := &taskMix{resource: resource}
	asked := make([]int64, sampleSize)
	others := map[string]bool{}
	for i, shape := range sample {
		asked[i] = deviceAmount(shape.Demand().Get(resource))
		for a := range shape.Demand().All() {
			others[a.Name()] = true
		}
	}
	delete(others, resource)
	m.devices = newSampleDemand(resource, asked, asked)
	for _, other := range slices.Sorted(maps.Keys(others)) {
		amounts := make([]int64, sampleSize)
		for i, shape := range sample {
			amounts[i] = thousandths(shape.Demand().Get(other))
		}
		m.others = append(m.others, newSampleDemand(other, amounts, asked))
	}
	m.learnSelectors(sample)
	m.learnSupply(v)
	m.learnSelections(v)
	m.learnRemainders(asked)
	m.learnWider(asked)
	return m
}

// sampleShapes lines up the tasks that ask for the resource, by how much, and picks sampleSize at even steps.
func sampleShapes(v View, resource string) (sample []*Shape) {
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
	for _, shape := range shapes {
		passed += counts[shape]
		for int64(2*len(sample)+1)*total < 2*sampleSize*passed {
			sample = append(sample, shape)
		}
	}
	return sample
}

// newSampleDemand takes each sampled task's amount of the resource and of the devices.
func newSampleDemand(resource string, amounts, asked []int64) sampleDemand {
	d := sampleDemand{resource: resource, amounts: slices.Compact(slices.Sorted(slices.Values(amounts)))}
	d.sets = make([]sampleSet, len(d.amounts)+1)
	perDevice := make([]float64, sampleSize)
	for i, amount := range amounts {
		d.within(amount).add(i)
		perDevice[i] = float64(amount) / float64(asked[i])
	}
	for i := range d.amounts {
		d.sets[i+1].join(&d.sets[i])
	}
	slices.Sort(perDevice)
	for q := range d.appetites {
		d.appetites[q] = perDevice[(2*q+1)*sampleSize/(2*appetites)]
	}
	return d
}

func (m *taskMix) learnSelectors(sample []*Shape) {
	var selectors []Selector
	for i, shape := range sample {
		selector, at := shape.Selector(), 0
		for at < len(selectors) &&
			(m.selectors[at].shape.Partition() != shape.Partition() || !maps.EqualFunc(selectors[at], selector, slices.Equal)) {
			at++
		}
		if at == len(selectors) {
			selectors, m.selectors = append(selectors, selector), append(m.selectors, sampleSelector{shape: shape})
		}
		m.selectors[at].tasks.add(i)
	}
}

// learnSupply finds how scarce the devices are, in all and for each selector.
func (m *taskMix) learnSupply(v View) {
	var all, taken int64
	selected := make([]int64, len(m.selectors))
	for n := range v.Nodes() {
		if n.Node().Cordoned() {
			continue
		}
		capacity := deviceAmount(n.Node().Capacity().Get(m.resource))
		all, taken = all+capacity, taken+capacity-deviceAmount(n.Free(m.resource))
		for i := range m.selectors {
			if m.selectors[i].shape.Selects(n.Node()) {
				selected[i] += capacity
			}
		}
	}
	for i := range m.selectors {
		if s := &m.selectors[i]; selected[i] > 0 {
			s.contention = wholeDevice * all / selected[i] * s.tasks.common(&s.tasks) / sampleSize
		}
	}
	// Sparing whole nodes and sought-after ones costs balance, and pays only
	// when the cluster is nearly full. Hence the fourth power.
	m.scarcity = wholeDevice
	for range 4 {
		m.scarcity = m.scarcity * taken / max(all, 1)
	}
}

func (m *taskMix) learnSelections(v View) {
	for n := range v.Nodes() {
		i, selection := n.Node().Index(), m.selection(n.Node())
		for len(m.selections) <= i {
			m.selections = append(m.selections, nodeSelection{})
		}
		m.selections[i] = selection
	}
}

// learnRemainders works from small pieces to large, since a fraction leaves a smaller piece.
func (m *taskMix) learnRemainders(asked []int64) {
	for piece := range int64(wholeDevice) {
		sum, ways := piece*unfilledOdds, int64(unfilledOdds)
		for _, amount := range asked {
			if amount > piece {
				break
			}
			sum, ways = sum+m.remainders[piece-amount], ways+1
		}
		m.remainders[piece] = sum / ways
	}
}

func (m *taskMix) learnWider(asked []int64) {
	m.wider = make([]int64, len(m.devices.sets))
	var total int64
	for _, amount := range asked {
		total += amount
		for rank := range m.devices.rank(amount) {
			m.wider[rank] += amount
		}
	}
	for rank := range m.wider {
		m.wider[rank] = m.wider[rank] * m.scarcity / total
	}
}
