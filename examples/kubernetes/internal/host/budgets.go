package host

import (
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/placement"
)

// budgets has the PodDisruptionBudgets, by namespace and name.
type budgets map[string]map[string]*budget

type budget struct {
	selector labels.Selector
	// allowed is what its status allows, less the evictions that were begun since.
	allowed int
}

func (h *Host) putBudget(object *policyv1.PodDisruptionBudget, gone bool) {
	old := h.budgets[object.Namespace][object.Name]
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if gone || err != nil { // the API server ignores one that does not parse, too
		if delete(h.budgets[object.Namespace], object.Name); len(h.budgets[object.Namespace]) == 0 {
			delete(h.budgets, object.Namespace)
		}
		h.retry = true
		return
	}
	b := &budget{selector: selector}
	if object.Status.ObservedGeneration >= object.Generation {
		b.allowed = int(object.Status.DisruptionsAllowed)
	}
	if h.budgets[object.Namespace] == nil {
		h.budgets[object.Namespace] = map[string]*budget{}
	}
	h.budgets[object.Namespace][object.Name] = b
	h.retry = h.retry || old != nil && (b.allowed > old.allowed || old.selector.String() != selector.String())
}

// of returns the budget that an eviction of the pod would spend, if any. The API server evicts no pod that has two.
func (all budgets) of(object *v1.Pod) (found *budget) {
	if object.Status.Phase == v1.PodPending || object.DeletionTimestamp != nil {
		return nil
	}
	for _, b := range all[object.Namespace] {
		if b.selector.Matches(labels.Set(object.Labels)) {
			if found != nil {
				return &budget{}
			}
			found = b
		}
	}
	return found
}

// spare keeps the search for victims away from pods whose budget is spent.
func (h *Host) spare(run *placement.Run) bool {
	if len(h.budgets) == 0 {
		return false
	}
	b := h.budgets.of(h.podOf(run).object)
	return b != nil && b.allowed <= 0
}
