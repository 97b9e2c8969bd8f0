package placement

import (
	"cmp"
	"math/bits"
	"slices"
)

// sampleSize is how many tasks stand for the mix, however many shapes it has.
const sampleSize = 256

// appetites is how many quantiles describe the need for another resource per device.
const appetites = 4

// A sampleSet has one bit for each task of the sample.
type sampleSet [sampleSize / 64]uint64

func (s *sampleSet) add(i int) { s[i/64] |= 1 << (i % 64) }

func (s sampleSet) and(other *sampleSet) sampleSet {
	for i := range s {
		s[i] &= other[i]
	}
	return s
}

func (s sampleSet) count() (n int64) {
	for _, word := range s {
		n += int64(bits.OnesCount64(word))
	}
	return n
}

// A taskMix is a sample of the tasks that ask for a device resource. It is immutable.
type taskMix struct {
	resource  string
	sample    []*Shape
	devices   sampleDemand
	others    []sampleDemand
	remainder [wholeDevice]int64
	nodes     []selectedNode
}

type selectedNode struct {
	node *Node
	by   sampleSet
}

// A sampleDemand is what the sample asks of one resource.
type sampleDemand struct {
	name     string
	amounts  []int64
	sets     []sampleSet
	appetite [appetites]float64
}

func (d *sampleDemand) within(free int64) *sampleSet {
	i, found := slices.BinarySearch(d.amounts, free)
	if found {
		i++
	}
	return &d.sets[i]
}

func learnMix(v View, resource string) *taskMix {
	sample := sampleShapes(v, resource)
	if sample == nil {
		return nil
	}
	m := &taskMix{resource: resource, sample: sample}
	m.devices = m.demandFor(resource)
	seen := map[string]bool{resource: true}
	for _, shape := range sample {
		for a := range shape.Demand().All() {
			if !seen[a.Name()] {
				seen[a.Name()] = true
				m.others = append(m.others, m.demandFor(a.Name()))
			}
		}
	}
	m.learnRemainders()
	for n := range v.Nodes() {
		node := n.Node()
		by := m.selecting(node)
		if short := node.Index() + 1 - len(m.nodes); short > 0 {
			m.nodes = append(m.nodes, make([]selectedNode, short)...)
		}
		m.nodes[node.Index()] = selectedNode{node, by}
	}
	return m
}

func sampleShapes(v View, resource string) []*Shape {
	var shapes []*Shape
	counts, total := map[*Shape]int64{}, int64(0)
	for app := range v.Apps() {
		for task := range v.Tasks(app) {
			if shape := task.Shape(); thousandths(shape.Demand().Get(resource)) > 0 {
				if counts[shape] == 0 {
					shapes = append(shapes, shape)
				}
				counts[shape]++
				total++
			}
		}
	}
	slices.SortStableFunc(shapes, func(a, b *Shape) int {
		return cmp.Compare(thousandths(a.Demand().Get(resource)), thousandths(b.Demand().Get(resource)))
	})
	var sample []*Shape
	var passed int64
	for _, shape := range shapes {
		for passed += counts[shape]; int64(2*len(sample)+1)*total < 2*sampleSize*passed; {
			sample = append(sample, shape)
		}
	}
	return sample
}

func (m *taskMix) demandFor(name string) sampleDemand {
	var amounts [sampleSize]int64
	var perDevice [sampleSize]float64
	for i, shape := range m.sample {
		amounts[i] = thousandths(shape.Demand().Get(name))
		perDevice[i] = float64(amounts[i]) / float64(thousandths(shape.Demand().Get(m.resource)))
	}
	d := sampleDemand{name: name, amounts: slices.Compact(slices.Sorted(slices.Values(amounts[:])))}
	d.sets = make([]sampleSet, len(d.amounts)+1)
	for rank, most := range d.amounts {
		for i, amount := range amounts {
			if amount <= most {
				d.sets[rank+1].add(i)
			}
		}
	}
	slices.Sort(perDevice[:])
	for q := range d.appetite {
		d.appetite[q] = perDevice[(2*q+1)*sampleSize/(2*appetites)]
	}
	return d
}

func (m *taskMix) learnRemainders() {
	var amounts []int64
	for _, shape := range m.sample {
		amounts = append(amounts, thousandths(shape.Demand().Get(m.resource)))
	}
	for piece := range int64(wholeDevice) {
		sum, ways := piece, int64(1)
		for _, amount := range amounts {
			if amount > piece {
				break
			}
			sum, ways = sum+m.remainder[piece-amount], ways+1
		}
		m.remainder[piece] = sum / ways
	}
}

func (m *taskMix) selecting(node *Node) (by sampleSet) {
	if i := node.Index(); i < len(m.nodes) && m.nodes[i].node == node {
		return m.nodes[i].by
	}
	selects := false
	for i, shape := range m.sample {
		if i == 0 || shape != m.sample[i-1] {
			selects = shape.Selects(node)
		}
		if selects {
			by.add(i)
		}
	}
	return by
}
