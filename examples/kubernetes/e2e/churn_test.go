package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
)

var churnSeed, churnSteps = flag.Uint64("churn.seed", 1, "seed of TestChurn"), flag.Int("churn.steps", 300, "steps of TestChurn")

// TestChurn mixes gangs, preemption, deletions, cordons and crashes at random. The world's own checks apply.
func TestChurn(t *testing.T) {
	t.Parallel()
	w, random := newWorld(t, 4, 4, 6, 6), rand.New(rand.NewPCG(*churnSeed, 0))
	w.useQueues(`{name: q0, resources: {guaranteed: {vcore: 8}}}, {name: q1, resources: {guaranteed: {vcore: 8}}}, {name: q2, resources: {max: {vcore: 12}}}`)
	groups := []option{w.podGroup("g0", 2), w.podGroup("g1", 3)}
	w.start("-reserve-after=0s")
	for step := range *churnSteps {
		name, cpus := fmt.Sprint("p", step), 1+random.Int64N(2)
		inApp := inQueue(fmt.Sprint("q", random.IntN(3)), fmt.Sprint("job", step/12-random.IntN(2)))
		switch pods, dice := w.list(), random.IntN(100); {
		case dice < 3:
			w.scheduler.Kill()
			w.start("-reserve-after=0s")
		case dice < 8:
			w.patchNode(string(rune('a'+random.IntN(4))), fmt.Sprintf(`{"spec": {"unschedulable": %v}}`, random.IntN(3) == 0))
		case len(pods) > 25 || len(pods) > 0 && dice < 35:
			w.remove(pods[random.IntN(len(pods))].Name)
		case dice < 52:
			w.create(name, 1, w.driver(1+random.IntN(3), 2, []string{"", "placeholderTimeoutInSeconds=1", "placeholderTimeoutInSeconds=1 gangSchedulingStyle=Hard"}[random.IntN(3)]), inApp)
		case dice < 75:
			w.create(name, cpus, member("executor"), inApp)
		case dice < 88:
			w.create(name, cpus, groups[random.IntN(2)], inApp)
		default:
			w.create(name, cpus, inApp, label("applicationId", name))
		}
	}

	seen := map[string]map[string]bool{"placeholders": {}, "victims": {}, "bound": {}}
	for _, pod := range shared.kubelets.History(w.name) {
		for kind, is := range map[string]bool{"placeholders": podinfo.IsPlaceholder(pod), "bound": pod.Spec.NodeName != "",
			"victims": podinfo.Condition(pod, v1.DisruptionTarget).Status == v1.ConditionTrue} {
			if is {
				seen[kind][pod.Name] = true
			}
		}
	}
	t.Logf("%d pods were bound, %d were victims and %d placeholders, under %d schedulers",
		len(seen["bound"]), len(seen["victims"]), len(seen["placeholders"]), len(w.schedulers))
	assert.NotEmpty(t, seen["bound"])

	// Whatever happened, all the room comes back.
	for _, pod := range w.list() {
		if !podinfo.IsPlaceholder(&pod) {
			w.remove(pod.Name)
		}
	}
	for node, cpus := range map[string]int64{"a": 4, "b": 4, "c": 6, "d": 6} {
		w.patchNode(node, `{"spec": {"unschedulable": false}}`)
		assert.Equal(t, node, w.run("last-"+node, cpus, inQueue("q0", "last"), w.only(node)))
	}
}
