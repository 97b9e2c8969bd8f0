package gangs

import (
	"fmt"
	"maps"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/record"
)

// nobody is the user and group id that owns no file.
const nobody = 65534

// Placeholder returns an unbound pod that stands in for one member, and that passes the
// restricted Pod Security level. Its owner is the app's first pod, and its name ends in suffix.
func (g *Group) Placeholder(owner *v1.Pod, image, suffix string) *v1.Pod {
	app := podinfo.AppName(owner)
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, g.Labels)
	maps.Copy(annotations, g.Annotations)
	// The tenant wrote these, and admission would take them for the scheduler's word.
	delete(labels, podinfo.UserNameKey)
	for _, key := range []string{podinfo.UserInfoKey, record.AppKey, record.EvictionKey} {
		delete(annotations, key)
	}
	if len(validation.IsValidLabelValue(app)) == 0 {
		labels[podinfo.AppKey] = app
	} else {
		delete(labels, podinfo.AppKey)
	}
	annotations[podinfo.AppKey] = app
	annotations[podinfo.TaskGroupNameKey] = g.Name
	annotations[podinfo.PlaceholderKey] = "true"
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       owner.Namespace,
			Name:            fmt.Sprintf("tg-%.28s-%.20s-%s", nameSafe(app), nameSafe(g.Name), suffix),
			Labels:          labels,
			Annotations:     annotations,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: owner.Name, UID: owner.UID}},
		},
		Spec: v1.PodSpec{
			SchedulerName:                 owner.Spec.SchedulerName,
			PriorityClassName:             owner.Spec.PriorityClassName,
			ImagePullSecrets:              owner.Spec.ImagePullSecrets,
			NodeSelector:                  g.NodeSelector,
			Tolerations:                   g.Tolerations,
			Affinity:                      g.Affinity,
			TopologySpreadConstraints:     g.TopologySpreadConstraints,
			Containers:                    []v1.Container{g.container(image)},
			RestartPolicy:                 v1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext: &v1.PodSecurityContext{
				RunAsNonRoot:   new(true),
				RunAsUser:      new(int64(nobody)),
				RunAsGroup:     new(int64(nobody)),
				SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
}

// Admit gives a group the size and the filters of a placeholder that has been through admission.
func (g *Group) Admit(placeholder *v1.Pod) error {
	size, err := podinfo.Size(placeholder)
	if err != nil {
		return malformed("group %q, after admission: %w", g.Name, err)
	}
	g.Size, g.admitted = size, placeholder
	return nil
}

// Template returns a pod that has the filters of the group's places. The caller must not change it.
func (g *Group) Template(owner *v1.Pod) *v1.Pod {
	if g.admitted != nil {
		return g.admitted
	}
	return g.Placeholder(owner, "", "")
}

func (g *Group) container(image string) v1.Container {
	return v1.Container{
		Name:            "pause",
		Image:           image,
		ImagePullPolicy: v1.PullIfNotPresent,
		Resources:       v1.ResourceRequirements{Requests: g.MinResource, Limits: g.MinResource},
		SecurityContext: &v1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
		},
	}
}

func nameSafe(text string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(text))
}
