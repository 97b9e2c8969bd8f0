package main

import (
	"iter"

	"github.com/berth-scheduler/berth/placement"
)

// leastMemoryLeft is a user's own order: best fit by memory. It is only a score,
// and the library indexes it.
func leastMemoryLeft() placement.Order {
	return placement.ByNode(func(n placement.NodeState) int64 { return n.Free("memory").Whole() })
}

// gpusLast is a user's own set. Work without a GPU goes to a node with GPUs
// only when no other has room, so that it does not strand them.
type gpusLast struct{ plain, gpu placement.Set }

// newGPUsLast derives both parts from one built-in set, which keeps them indexed.
func newGPUsLast(order placement.Order) gpusLast {
	all := placement.AllNodes(order)
	return gpusLast{plain: placement.Domain(all, "kind", "plain"), gpu: placement.Domain(all, "kind", "gpu")}
}

// Candidates keeps no state, so any number of goroutines may call it.
func (s gpusLast) Candidates(v placement.View, shape *placement.Shape) iter.Seq[*placement.Node] {
	if milli, _ := shape.Demand().Get("gpu").Milli(); milli > 0 {
		return s.gpu.Candidates(v, shape)
	}
	return placement.Else(s.plain, s.gpu).Candidates(v, shape)
}
