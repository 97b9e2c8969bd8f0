package filter

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	corev1 "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/placement"
)

// The names of the constraints that look at the node's object alone.
const (
	cordonName         = "cordon"
	taintsName         = "taints"
	nodeAffinityName   = "node affinity"
	volumeAffinityName = "volume affinity"
	featuresName       = "declared features"
)

var cordonTaint = v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}

// Selector returns a pod's node selector. The ledger indexes that, where it must ask a constraint about each node.
func Selector(pod *v1.Pod) placement.Selector {
	if len(pod.Spec.NodeSelector) == 0 {
		return nil
	}
	selector := placement.Selector{}
	for key, value := range pod.Spec.NodeSelector {
		selector[key] = []string{value}
	}
	return selector
}

// Suits reports whether a node's labels, taints, cordon, features and attach limits still admit a shape.
// The ledger does not ask constraints again about a hold that it has made.
func Suits(n placement.NodeState, shape *placement.Shape) bool {
	for _, c := range shape.Constraints() {
		switch c.Name {
		case cordonName, taintsName, nodeAffinityName, volumeAffinityName, featuresName, attachLimitName:
			if !c.Allows(n) {
				return false
			}
		}
	}
	return shape.Selects(n.Node())
}

// Admits reports whether a node passes a pod's node selector and node affinity, and has no taint or cordon that bars it.
func Admits(n placement.NodeState, pod *v1.Pod) bool {
	all := append(nodeConstraints(pod), onNode("", "", selected(pod.Spec.NodeSelector, nil)))
	return !slices.ContainsFunc(all, func(c placement.Constraint) bool { return !c.Allows(n) })
}

func onNode(name, key string, allows func(*v1.Node) bool) placement.Constraint {
	return placement.Constraint{Name: name, Key: key, Allows: func(n placement.NodeState) bool {
		node, ok := n.Node().Value().(*v1.Node)
		return ok && allows(node)
	}}
}

// nodeConstraints treats a cordon as a constraint, since a pod may tolerate it.
func nodeConstraints(pod *v1.Pod) (all []placement.Constraint) {
	if !corev1.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &cordonTaint, false) {
		all = append(all, onNode(cordonName, "", func(n *v1.Node) bool { return !n.Spec.Unschedulable }))
	}
	all = append(all, onNode(taintsName, digest(pod.Spec.Tolerations), tolerated(pod)))
	if required := requiredNodes(pod); required != nil {
		all = append(all, onNode(nodeAffinityName, digest(required), selected(nil, pod.Spec.Affinity)))
	}
	return all
}

func tolerated(pod *v1.Pod) func(*v1.Node) bool {
	tolerations := pod.Spec.Tolerations
	return func(n *v1.Node) bool {
		return !slices.ContainsFunc(n.Spec.Taints, func(t v1.Taint) bool {
			return t.Effect != v1.TaintEffectPreferNoSchedule && !corev1.TolerationsTolerateTaint(klog.Background(), tolerations, &t, false)
		})
	}
}

func requiredNodes(pod *v1.Pod) *v1.NodeSelector {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func selected(selector map[string]string, affinity *v1.Affinity) func(*v1.Node) bool {
	required := nodeaffinity.NewRequiredNodeAffinity(selector, affinity)
	return func(n *v1.Node) bool {
		ok, _ := required.Match(n) // a term that does not parse matches nothing
		return ok
	}
}

// featuresVersion is that of the module which lists the features. A later version takes some for granted.
var featuresVersion = version.MajorMinor(1, 37)

// declaredFeatures keeps a pod from kubelets that lack a feature which it uses.
func declaredFeatures(pod *v1.Pod, _ *Pod) ([]placement.Constraint, error) {
	features := nodedeclaredfeatures.DefaultFramework
	needed, err := features.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec, Status: &pod.Status}, featuresVersion)
	if err != nil || needed.IsEmpty() {
		return nil, err
	}
	return []placement.Constraint{onNode(featuresName, needed.String(), func(n *v1.Node) bool {
		result, err := features.MatchNode(needed, n)
		return err == nil && result.IsMatch
	})}, nil
}
