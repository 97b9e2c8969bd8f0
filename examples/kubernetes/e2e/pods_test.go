package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/testcluster"
)

// These are spelled out, since others rely on them.
const (
	recordKey     = "berth-scheduler.github.io/app"
	unschedulable = "Unschedulable"
	skipped       = "SchedulingSkipped"
)

type option = func(*v1.Pod)

// create makes a pod for the world's scheduler and nodes.
func (w *world) create(name string, cpus int64, options ...option) {
	_, err := w.pods.Create(w.ctx, w.pod(name, cpus, options...), metav1.CreateOptions{})
	require.NoError(w, err)
}

func (w *world) pod(name string, cpus int64, options ...option) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.PodSpec{
		SchedulerName:   w.schedulerName,
		NodeSelector:    map[string]string{"pool": w.name},
		SecurityContext: &v1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault}},
		Containers: []v1.Container{{
			Name: "main", Image: "none",
			Resources:       v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI)}},
			SecurityContext: &v1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}}},
		}},
	}}
	for _, option := range options {
		option(pod)
	}
	return pod
}

// run creates a pod, and returns its node once it is running.
func (w *world) run(name string, cpus int64, options ...option) string {
	w.Helper()
	w.create(name, cpus, options...)
	return w.running(name)
}

func label(key, value string) option {
	return func(pod *v1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
}

func annotation(key, value string) option {
	return func(pod *v1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func all(options ...option) option {
	return func(pod *v1.Pod) {
		for _, option := range options {
			option(pod)
		}
	}
}

func inQueue(queue, app string) option {
	return all(label("queue", "root."+queue), label("applicationId", app))
}

func asUser(name string) option {
	return annotation("yunikorn.apache.org/user.info", fmt.Sprintf(`{"user": %q, "groups": ["staff"]}`, name))
}

var slowToStop = annotation(testcluster.SlowToStop, "true")

// foreignOn makes a pod that another scheduler has bound.
func (w *world) foreignOn(node string) option {
	return func(pod *v1.Pod) { pod.Spec.SchedulerName, pod.Spec.NodeName = "other", w.node(node) }
}

func (w *world) only(node string) option {
	return func(pod *v1.Pod) { pod.Spec.NodeSelector[v1.LabelHostname] = w.node(node) }
}

// urgent gives a pod a priority above the default.
func (w *world) urgent() option {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100}
	if _, err := shared.Client.SchedulingV1().PriorityClasses().Create(w.ctx, class, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		require.NoError(w, err)
	}
	w.await("admission knows the class", func() bool {
		probe := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: v1.PodSpec{PriorityClassName: class.Name, Containers: []v1.Container{{Name: "c", Image: "none"}}}}
		_, err := shared.Client.CoreV1().Pods("default").Create(w.ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil
	})
	return func(pod *v1.Pod) { pod.Spec.PriorityClassName = class.Name }
}

// driver is the first pod of the app "job": a gang of itself, with 1 CPU, and executors.
func (w *world) driver(executors, cpus int, parameters string) option {
	group := `{"name": %q, "minMember": %d, "minResource": {"cpu": %d}, "nodeSelector": {"pool": %q}}`
	return all(member("driver"), annotation("yunikorn.apache.org/schedulingPolicyParameters", parameters),
		annotation("yunikorn.apache.org/task-groups",
			"["+fmt.Sprintf(group, "driver", 1, 1, w.name)+","+fmt.Sprintf(group, "executor", executors, cpus, w.name)+"]"))
}

func member(group string) option {
	return all(label("applicationId", "job"), annotation("yunikorn.apache.org/task-group-name", group))
}

func (w *world) list() []v1.Pod {
	list, err := w.pods.List(w.ctx, metav1.ListOptions{})
	require.NoError(w, err)
	return list.Items
}

// get returns nil for a pod that is gone.
func (w *world) get(name string) *v1.Pod {
	pod, err := w.pods.Get(w.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(w, err)
	return pod
}

func (w *world) awaitPod(name, what string, condition func(*v1.Pod) bool) (pod *v1.Pod) {
	w.Helper()
	w.await(name+" "+what, func() bool {
		pod = w.get(name)
		return pod != nil && condition(pod)
	})
	return pod
}

// running returns the short name of a pod's node once it is running.
func (w *world) running(name string) string {
	w.Helper()
	pod := w.awaitPod(name, "is running", func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodRunning })
	return strings.TrimPrefix(pod.Spec.NodeName, w.name+"-")
}

// waiting waits until an unbound pod is told a reason, with a message that has some text.
func (w *world) waiting(name, reason, text string) {
	w.Helper()
	w.awaitPod(name, fmt.Sprintf("is %s with %q", reason, text), func(pod *v1.Pod) bool {
		require.Empty(w, pod.Spec.NodeName, "%s was bound", name)
		c := podinfo.Condition(pod, v1.PodScheduled)
		return c.Status == v1.ConditionFalse && c.Reason == reason && strings.Contains(c.Message, text)
	})
}

func (w *world) terminating(name string) *v1.Pod {
	w.Helper()
	return w.awaitPod(name, "is terminating", func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (w *world) gone(name string) {
	w.Helper()
	w.await(name+" is gone", func() bool { return w.get(name) == nil })
}

// untouched asserts that pods are neither evicted nor marked for it.
func (w *world) untouched(names ...string) {
	w.Helper()
	for _, name := range names {
		pod := w.get(name)
		require.NotNil(w, pod, name)
		require.Nil(w, pod.DeletionTimestamp, name)
		require.Empty(w, podinfo.Condition(pod, v1.DisruptionTarget), name)
	}
}

func (w *world) remove(name string) {
	if err := w.pods.Delete(w.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}); !apierrors.IsNotFound(err) {
		require.NoError(w, err)
	}
}

func (w *world) patch(name, patch string, subresource ...string) {
	_, err := w.pods.Patch(w.ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(w, err)
}

// placeholders waits for exactly so many that run, and so many that ask for nodes, and returns their names in order.
func (w *world) placeholders(bound, unbound int) (names []string) {
	w.Helper()
	w.await(fmt.Sprintf("there are %d bound and %d unbound placeholders", bound, unbound), func() bool {
		names = nil
		running, asking := 0, 0
		for _, pod := range w.list() {
			if !podinfo.IsPlaceholder(&pod) {
				continue
			}
			if names = append(names, pod.Name); pod.Status.Phase == v1.PodRunning {
				running++
			} else if podinfo.Condition(&pod, v1.PodScheduled).Reason == unschedulable {
				asking++
			}
		}
		return running == bound && asking == unbound && len(names) == bound+unbound
	})
	return names
}

// placeholdersEver returns the names of all that have existed.
func (w *world) placeholdersEver() (names []string) {
	w.syncKubelets()
	for _, pod := range shared.kubelets.History(w.name) {
		if podinfo.IsPlaceholder(pod) {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
