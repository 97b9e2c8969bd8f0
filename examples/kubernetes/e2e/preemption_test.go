package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
)

const ownerAndBorrower = `{name: owner, resources: {guaranteed: {vcore: 8}}}, {name: borrower}`

// budget sets how many pods with the label "budget" may be disrupted, as the controller would.
func (w *world) budget(allowed int32) {
	budgets := shared.Client.PolicyV1().PodDisruptionBudgets(w.name)
	_, err := budgets.Create(w.ctx, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "budget"}, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"budget": "yes"}}}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(w, err)
	}
	patch, err := json.Marshal(map[string]any{"status": policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: 1, DisruptionsAllowed: allowed, DesiredHealthy: 1, CurrentHealthy: 1 + allowed}})
	require.NoError(w, err)
	_, err = budgets.Patch(w.ctx, "budget", types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(w, err)
}

var budgeted = label("budget", "yes")

func (w *world) nominated(name, node string) {
	w.Helper()
	pod := w.awaitPod(name, "is nominated", func(pod *v1.Pod) bool { return pod.Status.NominatedNodeName == w.node(node) })
	assert.Equal(w, skipped, podinfo.Condition(pod, v1.PodScheduled).Reason)
}

func TestReclaim(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 2)
	w.useQueues(ownerAndBorrower)
	w.start()
	w.run("important", 2, inQueue("borrower", "b"), w.urgent(), w.only("a"))
	w.run("victim", 2, inQueue("borrower", "b"), slowToStop)
	w.create("claimant", 2, inQueue("owner", "o"))
	condition := podinfo.Condition(w.terminating("victim"), v1.DisruptionTarget)
	assert.Equal(t, v1.ConditionTrue, condition.Status)
	assert.Equal(t, "PreemptionByScheduler", condition.Reason)
	w.awaitEvent(w.name, "victim", "Preempted", w.name+"/o")
	w.nominated("claimant", "b")

	w.create("replacement", 2, inQueue("borrower", "b"), w.urgent())
	w.waiting("replacement", unschedulable, "")
	w.remove("victim")
	assert.Equal(t, "b", w.running("claimant"))

	w.create("second", 2, inQueue("owner", "o"))
	w.waiting("second", unschedulable, "no eviction that is allowed would make room")
	w.untouched("important")
}

func TestGangReclaims(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 1)
	w.useQueues(ownerAndBorrower)
	w.start()
	w.run("large", 2, inQueue("borrower", "b"))
	w.run("small", 1, inQueue("borrower", "b"), w.urgent())
	w.create("driver", 1, w.driver(1, 2, ""), label("queue", "root.owner"))
	w.waiting("driver", unschedulable, "no eviction that is allowed would make room")
	w.untouched("large", "small")

	w.patch("large", `{"metadata": {"annotations": {"test/slow-to-stop": "true"}}}`)
	w.remove("small")
	w.terminating("large")
	w.nominated("driver", "b")
	w.placeholders(0, 0)
	w.remove("large")
	w.running("driver")
	w.placeholders(1, 0)
}

func TestPlaceholdersAreEvicted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3)
	w.useQueues(ownerAndBorrower)
	w.start()
	w.run("driver", 1, w.driver(1, 2, ""), label("queue", "root.borrower"))
	w.placeholders(1, 0)
	w.run("claimant", 2, inQueue("owner", "o"))
	w.placeholders(0, 0)
	w.awaitEvent(w.name, "driver", "PlaceholderPreempted", "")
	w.untouched("driver")
}

func TestBudgetsSteerAndDelayEvictions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 2)
	w.useQueues(ownerAndBorrower)
	w.budget(0)
	w.start()
	w.run("free", 2, inQueue("borrower", "b"))
	w.run("guarded", 2, inQueue("borrower", "b"), budgeted, slowToStop)
	w.run("first", 2, inQueue("owner", "o"))
	w.create("second", 2, inQueue("owner", "o"))
	w.waiting("second", unschedulable, "")
	w.untouched("guarded")
	w.budget(1)
	assert.Equal(t, "EvictionByEvictionAPI", podinfo.Condition(w.terminating("guarded"), v1.DisruptionTarget).Reason)
	w.remove("guarded")
	w.running("second")
}

// borrowingGang fills the nodes a and b with a gang that stays together.
func borrowingGang(t *testing.T, options ...option) *world {
	w := newWorld(t, 2, 2)
	w.useQueues(ownerAndBorrower)
	worker := all(append(options, w.podGroup("training", 2), label("queue", "root.borrower"))...)
	w.create("w0", 2, worker)
	w.create("w1", 2, worker)
	w.budget(1)
	w.start()
	w.running("w0")
	w.running("w1")
	return w
}

func TestBudgetNeverHalvesAGang(t *testing.T) {
	t.Parallel()
	w := borrowingGang(t, budgeted)
	w.create("claimant", 2, inQueue("owner", "o"))
	w.awaitMetric("berth_refused_evictions_total [1-9]")
	w.untouched("w0", "w1")

	// The budget allows it, but the server refuses the first member.
	refusing := w.proxy.answer("POST .*/eviction", http.StatusForbidden, false)
	w.budget(2)
	w.awaitMetric(`berth_requests_total{kind="evict",result="refused"}`)
	w.await("the marks are taken back", func() bool {
		return podinfo.Condition(w.get("w0"), v1.DisruptionTarget).Status == "" && podinfo.Condition(w.get("w1"), v1.DisruptionTarget).Status == ""
	})

	// Once one has gone, the other follows whatever the server says.
	w.proxy.answer("POST .*/w1/eviction", http.StatusForbidden, false)
	refusing.lift()
	w.running("claimant")
	w.gone("w0")
	w.gone("w1")
}

func TestPlaceholdersHaveTheirGangsPriority(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3)
	w.useQueues(ownerAndBorrower)
	w.start()
	w.run("driver", 1, w.driver(1, 2, ""), label("queue", "root.borrower"), w.urgent())
	names := w.placeholders(1, 0)
	w.create("claimant", 2, inQueue("owner", "o"))
	w.waiting("claimant", unschedulable, "no eviction that is allowed would make room")
	assert.Equal(t, names, w.placeholders(1, 0))

	// A member has its own priority, which is not above the claimant's.
	w.create("first", 2, member("executor"))
	w.running("claimant")
}

func TestGangReclaimsAtItsPriority(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 1)
	w.useQueues(ownerAndBorrower)
	w.start()
	w.run("victim", 2, inQueue("borrower", "b"), w.urgent())
	w.run("driver", 1, w.driver(1, 2, ""), label("queue", "root.owner"), w.urgent())
	w.gone("victim")
	w.placeholders(1, 0)
}

func TestPodThatOptsOutIsEvictedLast(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 2)
	w.useQueues(ownerAndBorrower)
	w.start()
	// Otherwise the later start would go first.
	w.run("earlier", 2, inQueue("borrower", "b"))
	w.run("later", 2, inQueue("borrower", "b"), annotation("yunikorn.apache.org/allow-preemption", "false"))
	w.run("first", 2, inQueue("owner", "o"))
	w.gone("earlier")
	w.untouched("later")
	w.run("second", 2, inQueue("owner", "o"))
	w.gone("later")
}

func TestRefusedMemberFollowsItsGang(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 2, 2)
	w.useQueues(ownerAndBorrower)
	worker := all(w.podGroup("training", 3), label("queue", "root.borrower"))
	names := []string{"w0", "w1", "w2"}
	for _, name := range names {
		w.create(name, 2, worker)
	}
	w.start()
	for _, name := range names {
		w.running(name)
	}
	refusing := w.proxy.answer("DELETE .*/w1$", http.StatusForbidden, false)
	w.create("claimant", 2, inQueue("owner", "o"))
	w.gone("w0")
	w.gone("w2")
	w.awaitMetric(`berth_requests_total{kind="evict",result="refused"}`)
	assert.Equal(t, v1.ConditionTrue, podinfo.Condition(w.get("w1"), v1.DisruptionTarget).Status)
	refusing.lift()
	w.gone("w1")
	w.running("claimant")
}

func TestPodWithFullAnnotationsRunsAndCanBeEvicted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.useQueues(ownerAndBorrower)
	w.start()
	w.run("full", 2, inQueue("borrower", "b"), annotation("pad", strings.Repeat("x", 256<<10-20)))
	w.awaitEvent(w.name, "full", "FailedToSave", "no room")
	w.run("claimant", 2, inQueue("owner", "o"))
	w.gone("full")
}

func TestMovablePodMakesRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4)
	w.start()
	web := all(label("applicationId", "web"), annotation(podinfo.MovableKey, "true"), slowToStop, func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}}
	})
	w.run("web", 2, web)
	w.create("large", 4, label("applicationId", "large"))
	w.waiting("large", unschedulable, "")
	w.untouched("web")
	w.addNode("b", 2)
	w.terminating("web")
	w.awaitEvent(w.name, "web", "Preempted", "move")
	w.create("rival", 2, label("applicationId", "rival"), w.urgent())
	w.waiting("rival", unschedulable, "")
	assert.Equal(t, "b", w.run("replacement", 2, web))
	w.remove("web")
	assert.Equal(t, "a", w.running("large"))
}
