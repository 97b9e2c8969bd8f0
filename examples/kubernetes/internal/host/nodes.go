package host

import (
	"log/slog"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

func (h *Host) putNode(node *v1.Node, gone bool) {
	old := h.nodes[node.Name]
	if !gone && old != nil && sameForScheduling(old, node) { // most updates are heartbeats
		return
	}
	h.reporting.stale = true
	if !gone {
		capacity, err := podinfo.Vector(node.Status.Allocatable)
		if err == nil {
			err = h.scheduler.PutNode(berth.NodeSpec{Name: node.Name, Capacity: capacity, Pooled: gpusOf(capacity), Labels: node.Labels, Value: node})
		}
		if err == nil {
			h.nodes[node.Name] = node
			delete(h.goneNodes, node.Name)
			if old != nil {
				h.dropUnsuitedHolds(node.Name)
			}
			return
		}
		slog.Error("cannot use a node", "node", node.Name, "error", err)
	}
	// Pods outlive their node's object, and run on if it registers again. So it is emptied and not yet removed.
	delete(h.nodes, node.Name)
	h.goneNodes[node.Name] = true
	check(h.scheduler.PutNode(berth.NodeSpec{Name: node.Name, Cordoned: true}))
	h.forgetNodeIfEmpty(node.Name)
}

// gpusOf names a node's kinds of GPU. Only their totals count: pods ask for whole ones, and the kubelet picks which.
func gpusOf(capacity resources.Vector) (names []string) {
	for amount := range capacity.All() {
		if name := amount.Name(); name != string(v1.ResourceCPU) && resources.Fractional(name) {
			names = append(names, name)
		}
	}
	return names
}

func sameForScheduling(a, b *v1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) &&
		slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}

// dropUnsuitedHolds moves holds off a node that has been cordoned, tainted or relabelled, or can attach fewer volumes.
func (h *Host) dropUnsuitedHolds(name string) {
	n, ok := h.view().Node(name)
	if !ok {
		return
	}
	for _, hold := range slices.Collect(n.Holds()) {
		if !filter.Suits(n, hold.Shape()) {
			h.scheduler.LoseHold(h.now, hold.ID())
		}
	}
}

func (h *Host) forgetNodeIfEmpty(name string) {
	if !h.goneNodes[name] {
		return
	}
	if n, ok := h.view().Node(name); ok && n.Usage().Used.IsZero() {
		delete(h.goneNodes, name)
		check(h.scheduler.RemoveNode(h.now, name))
	}
}

// stillFits reports whether a node can serve a run that it is charged for.
// It may have shrunk since, or another scheduler may have taken the room.
func stillFits(view placement.View, run *placement.Run) bool {
	n, ok := view.State(run.Node())
	if !ok || !filter.Suits(n, run.Shape()) {
		return false
	}
	return n.Usage().Used.Excess(n.Node().Capacity()).Min(run.Shape().Demand()).IsZero()
}
