package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/resources"
)

// maxSteps is how many steps a chart has at most.
const maxSteps = 360

// A series is a value that changes in steps, and is zero before the first.
type series []step

type step struct{ at, value float64 }

// usage has a series for each resource.
type usage map[string]series

func (u usage) add(at float64, v resources.Vector, sign float64) {
	for amount := range v.All() {
		s, change := u[amount.Name()], sign*engine.Units(amount)
		switch last := len(s) - 1; {
		case last < 0:
			u[amount.Name()] = series{{at, change}}
		case s[last].at == at:
			s[last].value = exact(s[last].value + change)
		default:
			u[amount.Name()] = append(s, step{at, exact(s[last].value + change)})
		}
	}
}

// exact keeps sums of thousandths from drifting.
func exact(v float64) float64 { return math.Round(v*1000) / 1000 }

// means returns the mean of the series between each pair of neighbouring edges.
func (s series) means(edges []float64) []float64 {
	means, value := make([]float64, len(edges)-1), 0.0
	for i := range means {
		at, area := edges[i], 0.0
		for ; len(s) > 0 && s[0].at < edges[i+1]; s = s[1:] {
			next := max(s[0].at, at)
			area, at, value = area+value*(next-at), next, s[0].value
		}
		means[i] = (area + value*(edges[i+1]-at)) / (edges[i+1] - edges[i])
	}
	return means
}

// edges returns where the steps of a chart meet: at each instant if they are few, and else evenly.
func edges(instants []float64, end float64) []float64 {
	list := []float64{0}
	if len(instants) <= maxSteps {
		for _, at := range instants {
			if at > 0 && at < end {
				list = append(list, at)
			}
		}
		return append(list, end)
	}
	for i := 1; i <= maxSteps; i++ {
		list = append(list, end*float64(i)/maxSteps)
	}
	return list
}

// byImportance puts GPUs first, then CPUs, memory and the rest.
func byImportance(a, b string) int {
	rank := func(name string) int { return -slices.Index([]string{"memory", "cpu", "nvidia.com/gpu", "gpu"}, name) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
