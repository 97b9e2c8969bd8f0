package host

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/queues"
)

// An onDemandQueue takes its limits from the annotations of one namespace.
type onDemandQueue struct {
	namespace string
	limits    queues.Limits
	// fault says what is wrong with the annotations, and cut what the tree could not take of them.
	fault error
	cut   string
}

// limited reports whether the namespace says, or tries to say, anything about the queue.
func (q onDemandQueue) limited() bool { return q.fault != nil || !q.limits.Equal(queues.Limits{}) }

// limitQueue applies a namespace's annotations to a queue, if that is made on demand. Where rules let
// namespaces share a queue, none lifts another's limits, except that the one with the queue's name has the last word.
func (h *Host) limitQueue(path, namespace string) {
	leaf, err := h.queues.policy.Tree.Leaf(path)
	object := h.objects.Namespace(namespace)
	if err != nil || !leaf.OnDemand() || object == nil {
		return
	}
	old := h.queues.onDemand[path]
	taken := (old.limited() || old.namespace == leaf.Name()) && h.objects.Namespace(old.namespace) != nil
	if taken && namespace != old.namespace && namespace != leaf.Name() {
		return
	}
	q := onDemandQueue{namespace: namespace, cut: old.cut}
	q.limits, q.fault = queues.LimitsOf(object)
	if errors.Is(q.fault, queues.ErrUnreadableLimit) { // the pods that are in the queue already stay bound as they were
		q.limits = old.limits
	}
	h.queues.onDemand[path] = q
	if q.fault != nil && fmt.Sprint(old.fault) != q.fault.Error() {
		h.report(kube.Event{About: kube.AboutNamespace(object), Warning: true, Reason: "InvalidLimits", Message: q.fault.Error()})
	}
	if !q.limits.Equal(old.limits) {
		h.buildTree()
	}
}

// unknownLimit says why a queue takes no more pods: it has a limit, and nobody can tell which.
func (h *Host) unknownLimit(path string) error {
	fault := h.queues.onDemand[path].fault
	if !errors.Is(fault, queues.ErrUnreadableLimit) {
		return nil
	}
	if leaf, err := h.queues.policy.Tree.Leaf(path); err == nil && !leaf.OnDemand() { // a reload has configured it
		return nil
	}
	return fault
}

// buildTree puts the namespaces' limits on the policy's tree.
func (h *Host) buildTree() {
	limits := map[string]queues.Limits{}
	for path, q := range h.queues.onDemand {
		if !q.limits.Equal(queues.Limits{}) {
			limits[path] = q.limits
		}
	}
	tree, cuts, err := h.queues.policy.With(limits)
	if err != nil { // the last tree has more of the limits than the bare policy has
		check(err)
		return
	}
	h.queues.tree = tree
	for _, path := range slices.Sorted(maps.Keys(h.queues.onDemand)) {
		h.noteCut(path, cuts[path])
	}
	if h.restoring == nil {
		check(h.scheduler.SetQueues(tree))
		h.reporting.stale = true
		h.inbox.post(func() { h.readmit = true })
	}
}

func (h *Host) noteCut(path, cut string) {
	q := h.queues.onDemand[path]
	if object := h.objects.Namespace(q.namespace); cut != "" && cut != q.cut && object != nil {
		h.report(kube.Event{About: kube.AboutNamespace(object), Warning: true, Reason: "LimitsCut", Message: cut})
	}
	q.cut = cut
	h.queues.onDemand[path] = q
}

// forgetUnusedQueues keeps those that have limits while their namespace exists: a refused app may be waiting for them to change.
func (h *Host) forgetUnusedQueues() {
	used := map[string]bool{}
	for _, a := range h.apps {
		if a.handle != nil {
			used[a.handle.Queue()] = true
		}
	}
	limited := false
	maps.DeleteFunc(h.queues.onDemand, func(path string, q onDemandQueue) bool {
		unused := !used[path] && (!q.limited() || h.objects.Namespace(q.namespace) == nil)
		limited = limited || unused && q.limited()
		return unused
	})
	if limited {
		h.buildTree()
	}
}
