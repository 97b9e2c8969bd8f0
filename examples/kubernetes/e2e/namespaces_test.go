package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
)

// annotateNamespace sets one of YuniKorn's annotations.
func (w *world) annotateNamespace(key, value string) {
	w.patchNamespace(fmt.Sprintf(`{"metadata": {"annotations": {"yunikorn.apache.org/%s": %q}}}`, key, value))
}

// useRule has the scheduler read a file with one placement rule, and these children of the root.
func (w *world) useRule(rule, children string) {
	text := `partitions: [{name: default, placementrules: [` + rule + `], queues: [{name: root, submitacl: "*", queues: [` + children + `]}]}]`
	require.NoError(w, os.WriteFile(w.useQueues(""), []byte(text), 0o600))
}

func TestNamespaceQuotaIsNeverDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	w.annotateNamespace("namespace.quota", `{"cpu":"1","memory":"1.2Gi"}`)
	w.start()
	w.create("large", 4)
	w.waiting("large", skipped, "limit")
	w.run("small", 1)

	w.annotateNamespace("namespace.quota", `{"cpu": "two"}`)
	w.awaitEvent(w.name, w.name, "InvalidLimits", `"two" is not a quantity`)
	w.create("new", 0, label("applicationId", "new"))
	w.waiting("new", skipped, "a limit cannot be read")
	w.waiting("large", skipped, "limit")
	w.scheduler.Kill()
	w.start()
	w.waiting("large", skipped, "a limit cannot be read")

	w.annotateNamespace("namespace.quota", `{"cpu": "5"}`)
	w.running("large")
	w.running("new")
}

func TestNamespaceKeepsItsLimitUnderASmallerParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	w.useRule(`{name: tag, value: namespace, create: true, parent: {name: fixed, value: root.teams}}`, `{name: teams, parent: true, resources: {max: {vcore: 100}}}`)
	w.annotateNamespace("namespace.quota", `{"cpu": "200", "pods": "1"}`)
	w.annotateNamespace("namespace.guaranteed", `{"cpu": "150"}`)
	w.start()
	w.run("first", 1)
	w.create("second", 1)
	w.waiting("second", skipped, "over its limit")
	w.awaitEvent(w.name, w.name, "LimitsCut", "the limit {cpu=100, pods=1} and the guarantee {cpu=100}")
}

func TestGuestDoesNotLiftTheLimitOfAQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	w.useRule(`{name: provided, create: true}`, "")
	w.annotateNamespace("namespace.quota", `{"cpu": "1"}`)
	w.start()
	w.run("first", 1, inQueue(w.name, "first"))

	guests := shared.Client.CoreV1().Pods("default")
	require.NoError(t, errorOf(guests.Create(w.ctx, w.pod(w.name, 1, inQueue(w.name, "guest")), metav1.CreateOptions{})))
	w.create("second", 1, inQueue(w.name, "second"))
	w.waiting("second", skipped, "over its limit")
	require.NoError(t, guests.Delete(w.ctx, w.name, metav1.DeleteOptions{}))
}

func TestPlaceholdersObeyTheirNamespacesNodeSelector(t *testing.T) {
	t.Parallel()
	for name, dryRunsFail := range map[string]bool{"by a dry run": false, "by the first real placeholder": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 64)
			w.addNode("mine", 5, func(node *v1.Node) { node.Labels["tenant"] = w.name })
			w.patchNamespace(`{"metadata": {"annotations": {"scheduler.alpha.kubernetes.io/node-selector": "tenant=` + w.name + `"}}}`)
			w.await("admission knows the selector", func() bool {
				pod, err := w.pods.Create(w.ctx, w.pod("probe", 0), dryRun)
				return assert.NoError(t, err) && pod.Spec.NodeSelector["tenant"] != ""
			})
			if dryRunsFail {
				w.proxy.answer("dry run", http.StatusForbidden, false)
			}
			w.start()
			assert.Equal(t, "mine", w.run("driver", 1, w.driver(2, 2, "")))
			names := w.placeholders(2, 0)
			w.syncKubelets()
			for _, pod := range shared.kubelets.History(w.name) {
				if podinfo.IsPlaceholder(pod) {
					assert.NotEqual(t, w.node("a"), pod.Spec.NodeName)
				}
			}
			w.scheduler.Kill()
			w.start()
			w.run("first", 2, member("executor"))
			assert.Subset(t, names, w.placeholders(1, 0))
		})
	}
}

func TestPlaceholdersGetTheTolerationsOfTheirResources(t *testing.T) {
	t.Parallel()
	const gpu = "nvidia.com/gpu"
	w := newWorld(t, 1)
	w.addNode("gpus", 8, func(node *v1.Node) {
		node.Status.Allocatable[gpu] = resource.MustParse("3")
		node.Spec.Taints = []v1.Taint{{Key: gpu, Effect: v1.TaintEffectNoSchedule}}
	})
	w.start()
	w.run("driver", 1, label("applicationId", "job"), annotation("yunikorn.apache.org/task-groups",
		fmt.Sprintf(`[{"name": "worker", "minMember": 3, "minResource": {%q: 1}, "nodeSelector": {"pool": %q}}]`, gpu, w.name)))
	w.placeholders(3, 0)
}
