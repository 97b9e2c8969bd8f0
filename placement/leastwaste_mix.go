package placement

import (
	"maps"
	"math/bits"
	"slices"

	"go.uber.org/atomic"

	"github.com/berth-scheduler/berth/resources"
)

const (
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

// A taskMix is a wasteLesson in the form that makes scores quick. It is safe for concurrent use.
type taskMix struct {
	resource  string
	devices   sampleDemand
	others    []sampleDemand
	selectors []selectorTasks
	// selections is a cache, by [Node.Index].
	selections atomic.Pointer[[]atomic.Pointer[nodeSelection]]
	// remainders is, for each size of piece, what is expected to be left when fractions have filled it.
	remainders [wholeDevice]int64
	// wider is, by rank in devices, the part of the demand that is in larger tasks, times the scarcity.
	wider    []int64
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

// selectorTasks are the tasks of the sample that select the same nodes.
type selectorTasks struct {
	sampledSelector
	tasks sampleSet
}

// A nodeSelection is the tasks that select a node, and how dear they make each of its devices.
type nodeSelection struct {
	node       *Node
	tasks      sampleSet
	contention int64
}

// selection works out anew only a node that was put since it was last asked.
func (m *taskMix) selection(n *Node) *nodeSelection {
	cache := m.selections.Load()
	if cache == nil || n.Index() >= len(*cache) {
		cache = new(make([]atomic.Pointer[nodeSelection], 2*n.Index()+1))
		m.selections.Store(cache)
	}
	cached := &(*cache)[n.Index()]
	if sum := cached.Load(); sum != nil && sum.node == n {
		return sum
	}
	sum := &nodeSelection{node: n}
	for i := range m.selectors {
		if s := &m.selectors[i]; s.selects(n) {
			sum.tasks.join(&s.tasks)
			sum.contention += s.Contention
		}
	}
	sum.contention = min(sum.contention, mostContention) * m.scarcity / wholeDevice
	cached.Store(sum)
	return sum
}

// newTaskMix takes a lesson that has a sample.
func newTaskMix(lesson *wasteLesson, resource string) *taskMix {
	m := &taskMix{resource: resource, scarcity: lesson.Scarcity}
	for _, selector := range lesson.Selectors {
		m.selectors = append(m.selectors, selectorTasks{sampledSelector: selector})
	}
	var sample []resources.Vector
	others := map[string]bool{}
	for _, shape := range lesson.Sample {
		for range shape.Count {
			m.selectors[shape.Selector].tasks.add(len(sample))
			sample = append(sample, shape.Demand)
		}
		for a := range shape.Demand.All() {
			others[a.Name()] = true
		}
	}
	delete(others, resource)
	asked, amounts := make([]int64, sampleSize), make([]int64, sampleSize)
	for i, demand := range sample {
		asked[i] = deviceAmount(demand.Get(resource))
	}
	m.devices = newSampleDemand(resource, asked, asked)
	for _, other := range slices.Sorted(maps.Keys(others)) {
		for i, demand := range sample {
			amounts[i] = thousandths(demand.Get(other))
		}
		m.others = append(m.others, newSampleDemand(other, amounts, asked))
	}
	m.learnRemainders(asked)
	m.learnWider(asked)
	return m
}

// newSampleDemand takes each sampled task's amount of the resource and of the devices.
func newSampleDemand(resource string, amounts, asked []int64) sampleDemand {
	distinct := slices.Compact(slices.Sorted(slices.Values(amounts)))
	d := sampleDemand{resource: resource, amounts: slices.Clone(distinct)} // which lets the unused room go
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
