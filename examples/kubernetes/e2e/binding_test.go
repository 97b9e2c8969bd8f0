package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/host"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/testcluster"
)

func TestPodsOfEverySchedulerCount(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4)
	w.run("foreign", 3, w.foreignOn("a"), slowToStop)
	w.create("not-ours", 1, func(pod *v1.Pod) { pod.Spec.SchedulerName = "other" })
	w.create("gated", 1, func(pod *v1.Pod) { pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "test/gate"}} })
	w.start()
	w.run("small", 1)
	w.awaitEvent(w.name, "small", "Scheduled", w.node("a"))
	w.create("large", 3)
	w.waiting("large", unschedulable, "lacks cpu")
	w.awaitEvent(w.name, "large", "FailedScheduling", "lacks cpu")

	var reasons []host.Reason
	require.True(t, w.getJSON("/api/reasons", &reasons))
	require.Len(t, reasons, 1)
	assert.Equal(t, w.name+"/large", reasons[0].Pod)
	assert.Equal(t, "root."+w.name, w.app("yunikorn-"+w.name+"-autogen").Queue)
	w.awaitMetric(fmt.Sprintf(`berth_queue_resources{queue="root.%s",resource="cpu",state="used"} 1`, w.name))
	w.awaitMetric("berth_pending_pods 1")
	status, _ := w.scheduler.get("/healthz")
	assert.Equal(t, http.StatusOK, status)

	// A terminating pod still counts. The probe shows that the scheduler has heard of it.
	require.NoError(t, w.pods.Delete(w.ctx, "foreign", metav1.DeleteOptions{}))
	w.run("probe", 0)
	w.waiting("large", unschedulable, "lacks cpu")
	w.remove("foreign")
	w.running("large")

	w.patch("gated", `{"spec": {"schedulingGates": null}}`)
	w.waiting("gated", unschedulable, "lacks cpu")
	w.patch("small", `{"status": {"phase": "Succeeded"}}`, "status")
	w.running("gated")
	assert.Empty(t, w.get("not-ours").Spec.NodeName)
}

func TestResizedAndPreboundPodsCount(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4)
	w.start()
	w.run("prebound", 1, label("applicationId", "app"), func(pod *v1.Pod) { pod.Spec.NodeName = w.node("a") })
	w.run("resized", 3, label("applicationId", "app"))
	assert.Equal(t, "cpu=4, pods=2", w.app("app").Used.String())
	w.create("next", 2)
	w.waiting("next", unschedulable, "lacks cpu")
	w.patch("resized", `{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}}`, "resize")
	w.running("next")
}

func TestUnknownOutcomeKeepsItsCharge(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.start()
	failing := w.proxy.answer("POST .*/first/binding", http.StatusGatewayTimeout, false)
	w.create("first", 2)
	w.awaitFault(failing, 2)
	w.create("second", 2)
	w.waiting("second", unschedulable, "lacks cpu")

	// Now the binding succeeds, and only its answer is lost.
	lost := w.proxy.answer("POST .*/first/binding", http.StatusGatewayTimeout, true)
	failing.lift()
	w.running("first")
	lost.lift()
	w.awaitEvent(w.name, "first", "Scheduled", "")
	w.waiting("second", unschedulable, "lacks cpu")
}

func TestRefusedBindingIsRolledBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.start()
	refusing := w.proxy.answer("POST .*/first/binding", http.StatusForbidden, false)
	w.create("first", 2)
	w.awaitEvent(w.name, "first", "FailedScheduling", "the binding was refused")
	w.run("second", 2)
	refusing.lift()
	w.remove("second")
	w.running("first")
}

func TestPodBoundElsewhereIsBelieved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 2)
	w.start()
	stalled := w.proxy.stall("POST .*/moved/binding")
	w.create("moved", 2, w.only("a"))
	w.awaitFault(stalled, 1)
	binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "moved"}, Target: v1.ObjectReference{Name: w.node("b")}}
	require.NoError(t, w.pods.Bind(w.ctx, binding, metav1.CreateOptions{}))
	stalled.lift()
	assert.Equal(t, "a", w.run("next", 2))
	w.create("last", 1)
	w.waiting("last", unschedulable, "2 nodes lack cpu")
}

func TestPodsOutliveTheirNodesObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.start()
	w.run("old", 2)
	require.NoError(t, shared.Client.CoreV1().Nodes().Delete(w.ctx, w.node("a"), metav1.DeleteOptions{}))
	w.addNode("a", 3)
	w.run("small", 1)
	w.create("large", 1)
	w.waiting("large", unschedulable, "lacks cpu")
}

func TestStopsWhenAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.NoError(t, w.start().Signal(syscall.SIGTERM))
	assert.Zero(t, w.scheduler.ExitCode())
	w.start()
}

func TestFailingRequestsDoNotHoldUpOthers(t *testing.T) {
	t.Parallel()
	const stuck = 70 // more than are made at a time
	w := newWorld(t, 1)
	w.start()
	failing := w.proxy.answer("POST .*/stuck-.*/binding", http.StatusInternalServerError, false)
	for i := range stuck {
		w.create(fmt.Sprint("stuck-", i), 0)
	}
	w.awaitFault(failing, stuck)
	w.run("probe", 1)
	failing.lift()
	w.running("stuck-0")
}

func TestRoomOfAnotherSchedulersNomineeIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, 2)
	w.start()
	nominate := func(node string) {
		w.patch("nominee", fmt.Sprintf(`{"status": {"nominatedNodeName": %q}}`, node), "status")
	}
	w.run("victim", 2, w.foreignOn("a"))
	w.create("nominee", 2, w.urgent(), func(pod *v1.Pod) { pod.Spec.SchedulerName = "other" })
	nominate(w.node("a"))
	w.remove("victim")
	w.create("first", 2, w.only("a"))
	w.waiting("first", unschedulable, "cpu")

	nominate(w.node("b"))
	w.running("first")
	w.create("second", 2)
	w.waiting("second", unschedulable, "cpu")
	nominate("")
	assert.Equal(t, "b", w.running("second"))

	// Once it is bound, it counts where it is and nowhere else.
	nominate(w.node("b"))
	w.remove("first")
	w.remove("second")
	binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "nominee"}, Target: v1.ObjectReference{Name: w.node("a")}}
	require.NoError(t, w.pods.Bind(w.ctx, binding, metav1.CreateOptions{}))
	assert.Equal(t, "b", w.run("third", 2))
	w.create("fourth", 2)
	w.waiting("fourth", unschedulable, "cpu")
}

func TestWaitingPodFollowsItsAppLabel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start()
	w.create("pod", 1, label("applicationId", "before"))
	w.app("before")
	w.patch("pod", `{"metadata": {"labels": {"applicationId": "after"}}}`)
	w.app("after")
	assert.Len(t, w.apps(), 1)
}

func TestBoundPodPastTheLedgersLimitsStillCounts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The stand-in for the kubelets would take what no node has for an overcommit, so it does not know this node.
	node := testcluster.Node(w.node("a"), 4, map[string]string{"pool": w.name})
	require.NoError(t, errorOf(shared.Client.CoreV1().Nodes().Create(w.ctx, node, metav1.CreateOptions{})))
	w.start()
	w.run("probe", 0)
	w.create("many", 3, w.foreignOn("a"), func(pod *v1.Pod) {
		limits := v1.ResourceList{}
		for i := range 300 {
			limits[v1.ResourceName(fmt.Sprint("example.com/r", i))] = resource.MustParse("1")
		}
		pod.Spec.Containers[0].Resources.Limits = limits
	})
	w.create("next", 2)
	w.waiting("next", unschedulable, "lacks cpu")
	w.remove("many")
	w.running("next")
}
