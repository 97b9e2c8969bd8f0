package berth_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

func ownedBy(app berth.AppSpec, user string, groups ...string) berth.AppSpec {
	app.User, app.UserGroups = user, groups
	return app
}

func (r *rig) queuePaths() (paths []string) {
	for pool := range r.view().Pools() {
		paths = append(paths, pool.Queue().Path())
	}
	return paths
}

func TestARemovedQueueDrains(t *testing.T) {
	r := treeRig(t, "cpu=1", queue.Config{Name: "old"}).submit(jobOf("a", "old", 2, "cpu=1")).expect("start a/0 n1")
	r.ok(r.SetQueues(treeOf(t, queue.Config{Name: "new"})))
	require.Error(t, r.Submit(r.now, jobOf("b", "old", 1, "cpu=1")))
	r.finish("a/0").expect("start a/1 n1").charged("root.old", "cpu=1", "")
	r.ok(r.RemoveApp(r.now, "a"))
	require.ElementsMatch(t, []string{"root", "root.new"}, r.queuePaths())
}

func TestAReloadMovesLimitsAndKeepsRuns(t *testing.T) {
	limited := func(limit string) queue.Config { return queue.Config{Name: "q", Max: atMost(limit)} }
	r := treeRig(t, "cpu=9", limited("cpu=1")).submit(jobOf("a", "q", 3, "cpu=1")).expect("start a/0 n1")
	r.ok(r.SetQueues(treeOf(t, limited("cpu=2"))))
	r.expect("start a/1 n1").ok(r.SetQueues(treeOf(t, limited("cpu=1"))))
	r.expect("").finish("a/0").expect("").finish("a/1").expect("start a/2 n1")
}

func TestQueuesOnDemandComeAndGo(t *testing.T) {
	r := treeRig(t, "cpu=9", queue.Config{Name: "users", Template: &queue.Config{Max: atMost("cpu=1")}})
	r.submit(jobOf("a", "users.ann", 2, "cpu=1"), jobOf("b", "users.bob", 2, "cpu=1")).expect("start a/0 n1, start b/0 n1")
	r.restart().expect("").ok(r.RemoveApp(r.now, "a"))
	require.ElementsMatch(t, []string{"root", "root.users", "root.users.bob"}, r.queuePaths())
}

func TestACapCountsAppsAndNotTasks(t *testing.T) {
	r := treeRig(t, "cpu=9", queue.Config{Name: "p", MaxApps: 1, Children: []queue.Config{{Name: "x"}, {Name: "y"}}})
	second := jobOf("b", "p.y", 2, "cpu=1")
	second.Tasks[1].Demand = vec("cpu=2")
	r.submit(jobOf("a", "p.x", 2, "cpu=1"), second, gangJob("g", "p.y", 1, 1, "cpu=1")).expect("start a/0 n1, start a/1 n1")
	r.finish("a/0").expect("").finish("a/1").expect("start b/0 n1, start b/1 n1")
	r.finish("b/0", "b/1").expect("start g/0 n1")
}

// In a fair leaf, the turn of c comes between those of b's two shapes.
func TestACapHoldsBackNoTaskOfAnAppThatHasBegun(t *testing.T) {
	r := treeRig(t, "cpu=9", queue.Config{Name: "q", MaxApps: 1, Order: queue.Fair}).running(jobOf("a", "q", 1, "cpu=1"))
	second := jobOf("b", "q", 2, "cpu=1")
	second.Tasks[1].Demand = vec("cpu=2")
	r.submit(second, jobOf("c", "q", 1, "cpu=1")).expect("").finish("a/0").expect("start b/0 n1, start b/1 n1")
}

func TestUserAndGroupLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limit       queue.UserLimit
		first, then string
	}{
		"one user":         {queue.UserLimit{Users: []string{"ann"}, Max: atMost("cpu=1")}, "start a/0 n1, start c/0 n1, start d/0 n1", "start b/0 n1"},
		"each user":        {queue.UserLimit{Users: []string{"*"}, Max: atMost("cpu=1")}, "start a/0 n1, start c/0 n1", "start b/0 n1"},
		"each user's apps": {queue.UserLimit{Users: []string{"*"}, MaxApps: 1}, "start a/0 n1, start c/0 n1", "start b/0 n1"},
		"a group together": {queue.UserLimit{Groups: []string{"dev"}, Max: atMost("cpu=2")}, "start a/0 n1, start b/0 n1, start d/0 n1", "start c/0 n1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := treeRig(t, "cpu=9", queue.Config{Name: "q", Limits: []queue.UserLimit{c.limit}})
			job := func(id string) berth.AppSpec { return jobOf(id, "q", 1, "cpu=1") }
			r.submit(ownedBy(job("a"), "ann", "dev"), ownedBy(job("b"), "ann", "dev"), ownedBy(job("c"), "bob", "dev"), ownedBy(job("d"), "bob"))
			r.expect(c.first).finish("a/0").expect(c.then)
		})
	}
}

func TestTheWildcardGroupBindsAUserWithNoGroups(t *testing.T) {
	r := treeRig(t, "cpu=9", queue.Config{Name: "q", Limits: []queue.UserLimit{
		{Groups: []string{"dev"}, Max: atMost("cpu=4")}, {Groups: []string{"*"}, Max: atMost("cpu=1")}}})
	r.submit(ownedBy(jobOf("a", "q", 2, "cpu=1"), "ann"), ownedBy(jobOf("b", "q", 1, "cpu=1"), "bob", "art")).expect("start a/0 n1")
}

func TestANodeWhoseGPUsAreNotWholeIsRefusedButRestored(t *testing.T) {
	for _, capacity := range []string{"gpu=2.5", "gpu=5000"} {
		spec := berth.NodeSpec{Name: "n1", Capacity: vec(capacity)}
		require.ErrorIs(t, newRig(t, berth.Config{}).PutNode(spec), berth.ErrInvalid, capacity)
		_, err := berth.Restore(dayOne, berth.Config{}, berth.Facts{Nodes: []berth.NodeSpec{spec}})
		require.NoError(t, err, capacity)
	}
	require.NoError(t, newRig(t, berth.Config{}).PutNode(berth.NodeSpec{Name: "n1", Capacity: vec("gpu=2.5"), Pooled: []string{"gpu"}}))
}
