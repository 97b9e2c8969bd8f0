package berth_test

import (
	"encoding"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/sampletest"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// restoreSample starts a rig from saved facts.
func restoreSample(t *testing.T, path string) (r *rig, text []byte, facts berth.Facts) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &facts))
	for c := range facts.Constraints() {
		c.Allows = func(placement.NodeState) bool { return true }
	}
	r = newRig(t, berth.Config{Queues: treeOf(t, queue.Config{Name: "batch"}, guaranteed("serve", "cpu=4"))})
	r.Scheduler, err = berth.Restore(r.now, r.config, facts)
	require.NoError(t, err)
	return r, text, facts
}

func TestSavedFactsCoverEveryFieldAndLoseNothing(t *testing.T) {
	paths, err := filepath.Glob("testdata/formats/*/facts*.json")
	require.NoError(t, err)
	var samples []berth.Facts
	for _, path := range paths {
		r, text, facts := restoreSample(t, path)
		require.NoError(t, sampletest.Kept(text, []byte(r.saved())), path)
		samples = append(samples, facts)
	}
	onlyInATree := []string{"Config.Children", "Config.Name", "Config.Parent", "Config.Template"}
	assert.Equal(t, onlyInATree, sampletest.Uncovered(samples...), "add a sample with the other fields, and leave the old ones as they are")
}

// Two keys that changed places, or a number that changed its unit, would still be written as they were read.
func TestSavedFactsOfVersion1KeepTheirMeaning(t *testing.T) {
	r, _, _ := restoreSample(t, "testdata/formats/v1/facts.json")
	v, at := r.view(), dayOne.Add
	r.charged("cpu-1", "cpu=7, memory=2Gi", "cpu=4").charged("gpu-1", "cpu=2.25, gpu=1.25", "cpu=3, gpu=1.5")
	r.charged("root.batch", "cpu=10, memory=2Gi, gpu=1", "cpu=4, gpu=1.5").charged("root.serve", "", "cpu=4")

	gpu, _ := v.Node("gpu-1")
	assert.Equal(t, berth.NodeSpec{Name: "gpu-1", Capacity: vec("cpu=16, gpu=4"), Devices: []string{"gpu"},
		Labels: map[string]string{"rack": "r2", "zone": "z1"}, Partition: "ml"}, gpu.Node().Spec())
	var free []string
	for _, amount := range gpu.Devices("gpu") {
		free = append(free, amount.Quantity())
	}
	assert.Equal(t, []string{"0", "750m", "0", "500m"}, free)
	old, _ := v.Node("old-1")
	assert.True(t, old.Node().Cordoned())

	batch := v.App("batch")
	assert.Equal(t, berth.AppSpec{ID: "batch", Queue: "root.batch", User: "ann", UserGroups: []string{"staff"}, Priority: -2,
		NeverPreempts: true, Submitted: at(-time.Hour), Sequence: 1}, batch.Spec())
	assert.Equal(t, uint64(1<<53+1), v.App("serve").Sequence())
	tasks := slices.Collect(v.Tasks(batch))
	driver, victim, outranked, waiter := tasks[0], tasks[1], tasks[2], tasks[3]
	assert.Equal(t, berth.TaskSpec{ID: "driver", Demand: vec("cpu=0.5, memory=1Gi"), Priority: 5, RunLimit: 2 * time.Hour,
		Leader: true, Protected: true}, driver.Spec())
	assert.Equal(t, berth.TaskSpec{ID: "waiter", Demand: vec("cpu=1"), Selector: placement.Selector{"zone": {"z1", "z2"}}, NeverPreempts: true,
		Locality: &placement.Locality{Nodes: []string{"cpu-1"}, RackLabel: "zone", NodeWait: 3 * time.Second, RackWait: 5 * time.Second},
	}, waiter.Spec())
	assert.Equal(t, at(-10*time.Minute+1), r.Facts().Apps[0].Tasks[3].Since)

	assert.Equal(t, placement.RunRecord{ID: 1894003200000000001, App: "batch", Task: "driver", Node: "cpu-1", Started: at(-time.Hour),
		Resized: new(vec("cpu=1, memory=2Gi"))}, v.RunOf(driver).Record())
	assert.Equal(t, &placement.Eviction{For: "serve", Ground: placement.Reclaim, Deadline: at(20 * time.Second)}, v.RunOf(victim).Record().Eviction)
	apart := outranked.Shape().Constraints()[0]
	assert.Equal(t, []any{"apart/db", "apart", placement.ScopeDomain, "rack"}, []any{apart.Key, apart.Name, apart.Scope, apart.Domain})
	assert.Equal(t, placement.HigherPriority, v.RunOf(outranked).Record().Eviction.Ground)
	assert.Equal(t, placement.HoldRecord{ID: 1894006795000000000, Kind: placement.Reservation, App: "batch", Task: "waiter",
		Deadline: at(time.Hour - 5*time.Second)}, v.HoldOf(waiter).Record())
	assert.Equal(t, 1, v.HoldCount(v.App("serve"), placement.Earmark))

	train := v.App("train")
	assert.Equal(t, &berth.GangSpec{Timeout: 10 * time.Minute, StartOnly: true, Exact: true, Require: "zone", Prefer: []string{"rack"},
		Groups: []berth.GroupSpec{{Name: "worker", Min: 6, Demand: vec("cpu=2, gpu=1"), Selector: placement.Selector{"zone": {"z1"}}, Partition: "ml"}},
	}, train.Gang())
	assert.Equal(t, placement.HoldRecord{ID: 1894006740000000000, Turn: 1894006500000000002, Kind: placement.Placeholder, App: "train",
		Group: "worker", Member: "w1", Demand: new(vec("cpu=1, gpu=0.5")), Node: "gpu-1", Devices: []placement.Device{{Resource: "gpu", Index: 3}},
	}, v.Holds(train)[1].Record())
	gang, _ := v.Gang(train)
	assert.Equal(t, placement.GangRecord{App: "train", Clock: placement.Clock{Since: at(-5 * time.Minute), Deadline: at(5 * time.Minute)},
		Finished: map[string]int{"worker": 1}, Waived: map[string]int{"worker": 2}}, gang.Record())
	for app, phase := range map[string]placement.Phase{"broken": placement.Broken, "dormant": placement.Dormant, "lapsed": placement.Lapsed} {
		gang, _ := v.Gang(v.App(app))
		assert.Equal(t, phase, gang.Clock().Phase)
	}

	assert.Contains(t, r.pass(berth.Options{}), "failed broken, start train/w1 gpu-1")
	r.wakesAt(20)
	assert.Greater(t, r.runs["train/w1"], placement.RunID(1894010400000000007), "lastId lies an hour ahead of the clock")
	r.ok(r.End(r.now, v.RunOf(victim).ID(), berth.Outcome{Cause: placement.Evicted}))
	assert.Contains(t, r.pass(berth.Options{}), "start serve/api cpu-1")
}

func TestSavedRulesKeepTheirMeaning(t *testing.T) {
	r, _, _ := restoreSample(t, "testdata/formats/v1/facts-rules.json")
	r.expect("start web/1 a1, start web/2 b1") // two nodes cannot keep the three replicas of db apart
	assert.Equal(t, map[string]string{"team": "shop"}, r.view().App("web").Spec().Labels)
}

func TestAConstraintIsNotLostInJSON(t *testing.T) {
	never := placement.Constraint{Key: "never", Allows: func(placement.NodeState) bool { return false }}
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1", withConstraint(never)))
	var facts berth.Facts
	r.ok(json.Unmarshal([]byte(r.saved()), &facts))
	_, err := berth.Restore(r.now, r.config, facts)
	require.ErrorContains(t, err, `constraint "never" has no Allows function`)
	r.restart(func(facts *berth.Facts) {
		for c := range facts.Constraints() {
			c.Allows = never.Allows
		}
	}).expect("")
}

type textual[E any] interface {
	*E
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// namesOf returns the stored name of each value that has one.
func namesOf[E ~uint8, P textual[E]](t *testing.T) map[string]int {
	names := map[string]int{}
	for i := range 256 {
		value, read := E(i), E(255)
		if text, err := P(&value).MarshalText(); err == nil {
			require.NoError(t, P(&read).UnmarshalText(text))
			require.Equal(t, value, read)
			require.Error(t, P(&read).UnmarshalText([]byte("no such name")))
			require.Equal(t, value, read)
			names[string(text)] = i
		}
	}
	delete(names, "")
	return names
}

func TestSavedNamesKeepTheirValues(t *testing.T) {
	text, err := os.ReadFile("testdata/formats/v1/names.json")
	require.NoError(t, err)
	names, err := json.Marshal(map[string]any{
		"berth.Kind": namesOf[berth.Kind](t), "berth.ReasonKind": namesOf[berth.ReasonKind](t),
		"placement.Cause": namesOf[placement.Cause](t), "placement.ChangeKind": namesOf[placement.ChangeKind](t),
		"placement.EndCause": namesOf[placement.EndCause](t), "placement.HoldKind": namesOf[placement.HoldKind](t),
		"placement.Nearness": namesOf[placement.Nearness](t), "placement.Scope": namesOf[placement.Scope](t),
		"preempt.MissKind": namesOf[preempt.MissKind](t), "queue.Flag": namesOf[queue.Flag](t),
		"queue.Order": namesOf[queue.Order](t), "queue.QuotaKind": namesOf[queue.QuotaKind](t),
	})
	require.NoError(t, err)
	require.NoError(t, sampletest.Kept(text, names))
}

func TestAnExplanationKeepsItsNumbersInJSON(t *testing.T) {
	r := treeRig(t, "cpu=1", queue.Config{Name: "q", Max: atMost("cpu=1.5")}).submit(jobOf("a", "q", 1, "cpu=2"))
	text, err := json.Marshal(r.expect("").why("a"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"app": "a", "reasons": [
		{"kind": "over limit", "quota": {"queue": "root.q", "kind": "queue", "max": {"cpu": "1500m"}}, "amount": "cpu=500m"},
		{"kind": "nodes unfit", "shape": {"demand": {"cpu": "2"}}, "cause": "no room", "name": "cpu", "count": 1},
		{"kind": "never fits"}
	]}`, string(text))
}
