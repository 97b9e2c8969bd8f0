package berth_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

func TestAStartSaysHowLongItsTaskWaited(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 2, "cpu=1"))
	waited := func() time.Duration { return r.decided(berth.Start)[0].Waited }
	r.at(2).expect("start a/0 n1").at(10).leave("a/0").restart()
	assert.Equal(t, 2*time.Second, waited())
	r.at(11).expect("start a/1 n1, reservation a n1")
	assert.Equal(t, 11*time.Second, waited(), "a restart keeps the wait")
	r.at(30).finish("a/1").expect("start a/0 n1")
	assert.Equal(t, 20*time.Second, waited(), "a retry waits from the end of its last run")
}

func TestATaskThatCameBeforeAnyTimeHasNotWaitedForAges(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1")
	r.ok(r.Submit(time.Time{}, jobOf("a", "", 1, "cpu=1")))
	assert.Equal(t, berth.QueueStats{Queue: "root", Pending: 1}, r.QueueStats(r.now)[0])
	assert.Zero(t, r.expect("start a/0 n1").last[0].Waited)
}

func TestQueueStatsSumUpTheirChildren(t *testing.T) {
	team := queue.Config{Name: "team", Children: []queue.Config{{Name: "x"}, {Name: "y"}}}
	r := treeRig(t, "cpu=1", team, queue.Config{Name: "idle"}, queue.Config{Name: "old"})
	r.running(jobOf("runs", "team.x", 1, "cpu=1")).at(1).submit(jobOf("o", "old", 1, "cpu=1"))
	r.at(5).submit(jobOf("y", "team.y", 2, "cpu=1")).at(7).submit(gangJob("g", "team.x", 9, 3, "cpu=1")).expect("")
	r.ok(r.SetQueues(treeOf(t, team, queue.Config{Name: "idle"})))
	assert.Equal(t, []berth.QueueStats{
		{Queue: "root", Pending: 6, OldestWait: 9 * time.Second},
		{Queue: "root.idle"},
		{Queue: "root.old", Pending: 1, OldestWait: 9 * time.Second},
		{Queue: "root.team", Pending: 5, OldestWait: 5 * time.Second},
		{Queue: "root.team.x", Pending: 3, OldestWait: 3 * time.Second},
		{Queue: "root.team.y", Pending: 2, OldestWait: 5 * time.Second},
	}, r.QueueStats(r.at(10).now))
	assert.Equal(t, 6*time.Second, r.QueueStats(time.Time{})[0].OldestWait, "the zero time is the last one seen")
	assert.Zero(t, r.QueueStats(dayOne)[0].OldestWait, "the clock has gone back")
}

func TestTasksAndRunsAreFoundByID(t *testing.T) {
	r := midEviction(t)
	victim := r.decided(berth.Evict)[0].Run
	assert.Same(t, victim, r.Run(victim.ID()))
	assert.Same(t, victim.Task(), r.Task("a", "1"))
	assert.Equal(t, "b", r.Task("b", "0").App().ID())
	r.finish("a/1")
	assert.Nil(t, r.Run(victim.ID()))
	assert.Nil(t, r.Task("a", "1"))
	assert.Nil(t, r.Task("nobody", "0"))
}

func logged(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return strings.NewReplacer("2030-01-07T09:", "", "18940068", "").Replace(string(text)) // the starts of times and ids
}

func TestDecisionsAreFitForALog(t *testing.T) {
	r := lending(t, "cpu=1").submit(jobOf("a", "loan", 1, "cpu=1")).at(1).expect("start a/0 n1")
	const app, run = `"app": {"id": "a", "queue": "root.loan"}`, `"id": "01000000000", "app": "a", "task": "0", "node": "n1", "started": "00:01Z", "demand": {"cpu": "1"}`
	assert.JSONEq(t, `[{"kind": "start", `+app+`, "run": {`+run+`}, "waited": 1000000000}]`, logged(t, r.last))

	r.submit(jobOf("b", "own", 1, "cpu=1")).at(31).expect("evict a/0 n1, earmark b n1")
	const victim = `{` + run + `, "eviction": {"for": "b", "ground": "reclaim", "deadline": "01:01Z"}, "evicted": "00:31Z"}`
	const earmark = `{"id": "31000000000", "kind": "earmark", "app": "b", "task": "0", "demand": {"cpu": "1"}, "node": "n1"}`
	assert.JSONEq(t, `[{"kind": "evict", `+app+`, "run": `+victim+`}, {"kind": "held", "app": {"id": "b", "queue": "root.own"}, "hold": `+earmark+`}]`,
		logged(t, r.last))
	assert.JSONEq(t, `{"victims": [{"run": `+victim+`, "ground": "reclaim"}], "earmarks": [`+earmark+`]}`, logged(t, r.last[0].Plan))
	assert.Contains(t, logged(t, berth.Decision{Kind: berth.WouldEvict, Plan: r.last[0].Plan}), `"plan":{"victims":[`)
}

func TestHandlesAreFitForALog(t *testing.T) {
	spec := gangJob("g", "", 2, 1, "cpu=1", withPriority(3))
	spec.User, spec.Value = "ann", make(chan int) // which JSON would refuse
	r := newRig(t, berth.Config{}, "cpu=2").submit(spec)
	r.ok(r.PutForeign(berth.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=0.5")}))
	v, task := r.view(), r.Task("g", "0")
	n, _ := v.Node("n1")
	assert.JSONEq(t, `[
		{"id": "g", "queue": "root.default", "user": "ann"},
		{"app": "g", "id": "0", "demand": {"cpu": "1"}, "group": "w", "priority": 3},
		{"app": "g", "name": "w", "min": 2, "demand": {"cpu": "1"}},
		{"name": "n1", "capacity": {"cpu": "2"}},
		{"queue": "root.default", "kind": "queue"},
		{"id": "0", "app": "", "task": "daemon", "node": "n1", "demand": {"cpu": "500m"}},
		null
	]`, logged(t, []any{task.App(), task, task.Group(), n.Node(), v.PoolsOf(task.App())[0], slices.Collect(n.Runs())[0], (*placement.Run)(nil)}))
}
