package host

import (
	"context"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
)

const (
	// admissionPolicy names the policy and the binding of deploy/admission.yaml.
	admissionPolicy = "berth-scheduler"
	// policyLag allows for the second that an API server takes to load a policy, and for timestamps that have only whole seconds.
	policyLag = 3 * time.Second
)

var (
	errNoPolicy     = errors.New("the user that it names is not believed, since the admission policy " + admissionPolicy + " is not in force")
	errBeforePolicy = errors.New("the user that it names is not believed, since it is older than the admission policy " + admissionPolicy)
)

// vetting knows whether anything checks the users that pods name.
type vetting struct {
	// elsewhere is the operator's word that something other than the policy does.
	elsewhere bool
	policy    *admissionv1.ValidatingAdmissionPolicy
	binding   *admissionv1.ValidatingAdmissionPolicyBinding
}

func (h *Host) watchVetting(ctx context.Context) error {
	if h.vetting.elsewhere {
		return nil
	}
	return h.client.WatchAdmissionPolicy(ctx, admissionPolicy, latest(h, &h.vetting.policy), latest(h, &h.vetting.binding))
}

// inForce reports whether a false claim would be refused now, in every namespace.
func (v *vetting) inForce() bool {
	if v.elsewhere {
		return true
	}
	if v.policy == nil || v.binding == nil {
		return false
	}
	onError, binding := v.policy.Spec.FailurePolicy, v.binding.Spec
	return (onError == nil || *onError == admissionv1.Fail) &&
		binding.PolicyName == admissionPolicy && binding.MatchResources == nil && slices.Contains(binding.ValidationActions, admissionv1.Deny)
}

// userOf returns whose a pod is. If the pod names a user that nothing has checked, it is nobody's, and doubt says why.
func (v *vetting) userOf(pod *v1.Pod) (user podinfo.User, doubt error) {
	user = podinfo.ClaimedUser(pod)
	switch {
	case v.elsewhere || user.Name == podinfo.Nobody && len(user.Groups) == 0:
		return user, nil
	case !v.inForce():
		return podinfo.User{Name: podinfo.Nobody}, errNoPolicy
	}
	needed := pod.CreationTimestamp.Add(-policyLag) // the policy had to exist by then
	if v.policy.CreationTimestamp.After(needed) || v.binding.CreationTimestamp.After(needed) {
		return podinfo.User{Name: podinfo.Nobody}, errBeforePolicy
	}
	return user, nil
}

// userOf tells a pod, once, if its user is not believed.
func (h *Host) userOf(p *pod) podinfo.User {
	user, doubt := h.vetting.userOf(p.object)
	if doubt != nil && !p.doubted {
		p.doubted = true
		h.warn(p.object, "UncheckedUser", doubt.Error())
	}
	return user
}
