package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/host"
)

func TestQueueFileIsReloaded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	path := w.useQueues(`{name: team, resources: {max: {vcore: 1}}}`)
	w.start()
	w.run("first", 1, inQueue("team", "app"))
	w.create("lost", 1, inQueue("other", "lost"))
	w.waiting("lost", skipped, "no queue admits the app")

	require.NoError(t, os.WriteFile(path, []byte(queueFile(`{name: team, resources: {max: {vcore: many}}}`)), 0o600))
	w.awaitMetric("berth_queues_invalid 1")
	var queues host.Queues
	require.True(t, w.getJSON("/api/queues", &queues))
	assert.Contains(t, queues.Error, path)
	w.create("second", 1, inQueue("team", "app"))
	w.waiting("second", skipped, "root.team would be over its limit")

	w.useQueues(`{name: team, resources: {max: {vcore: 2}}}, {name: other}`)
	w.running("second")
	w.running("lost")
	w.awaitMetric("berth_queues_invalid 0")

	// Pods that run stay in their queue, even if a restart finds it gone.
	w.scheduler.Kill()
	w.useQueues(`{name: other}`)
	w.start()
	assert.Equal(t, "root.team", w.app("app").Queue)
}

func TestQueuesFromAConfigMap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	maps := shared.Client.CoreV1().ConfigMaps("berth")
	with := func(text string) *v1.ConfigMap {
		return &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "berth-queues"}, Data: map[string]string{"queues.yaml": text}}
	}
	_, err := maps.Create(w.ctx, with(queueFile(`{name: team, resources: {max: {vcore: 1}}}`)), metav1.CreateOptions{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, maps.Delete(w.ctx, "berth-queues", metav1.DeleteOptions{})) }()
	w.start("-queues-configmap=berth/berth-queues")

	_, err = maps.Update(w.ctx, with("partitions: 7"), metav1.UpdateOptions{})
	require.NoError(t, err)
	w.awaitEvent("berth", "berth-queues", "InvalidQueues", "berth/berth-queues")
	w.create("pod", 2, inQueue("team", "app"))
	w.waiting("pod", skipped, "over its limit")

	_, err = maps.Update(w.ctx, with(queueFile(`{name: team}`)), metav1.UpdateOptions{})
	require.NoError(t, err)
	w.running("pod")
}

func TestNamespaceQuota(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	w.patchNamespace(`{"metadata": {"annotations": {"yunikorn.apache.org/namespace.quota": "{\"cpu\": \"2\"}"}}}`)
	w.start()
	w.create("driver", 1, w.driver(1, 2, ""))
	w.waiting("driver", skipped, "can never fit its limit")
	w.run("first", 2)
	w.create("second", 2)
	w.waiting("second", skipped, "over its limit")
	w.patchNamespace(`{"metadata": {"annotations": null}}`)
	w.running("second")
	w.running("driver")
}

func TestUserLimitsFollowUserInfo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	w.useQueues(`{name: team, limits: [{users: [ada], maxresources: {vcore: 1}}]}`)
	w.start()
	w.run("first", 1, inQueue("team", "first"), asUser("ada"))
	w.create("second", 1, inQueue("team", "second"), asUser("ada"))
	w.waiting("second", skipped, "ada")
	w.run("other", 2, inQueue("team", "other"), asUser("bob"))
	w.remove("first")
	w.running("second")
}
