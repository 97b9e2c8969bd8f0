package workload_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/resources"
)

const everyKey = `settings: {policy: spread, preemptionDelay: 0s, reserveAfter: 1m, reserveFor: 2h, exitTime: 5s, until: 3h}
x-small: &small {cpu: 0.5}
queues: [{name: Research, resources: {max: {gpu: 32}}}]
nodes:
  - {name: n, count: "2", resources: {vcore: 64, gpu: 8.0}, labels: {rack: 1.10}, partition: fast}
  - {name: n-1, at: 6m, resources: *small}
apps:
  - name: träin
    count: 2
    at: 10s
    every: 1m
    queue: root.Research
    user: y
    groups: [ml, staff]
    priority: -3
    refuse: true
    gang: {timeout: 10m, style: soft, require: zone, prefer: [host, rack]}
    tasks:
      - {name: driver, resources: *small, runs: 0s, leader: true, protected: true, neverPreempts: true}
      - {name: worker, count: 0, min: 4, resources: {gpu: 4}, placeholder: {gpu: 8}, at: 40s,
         runs: 2h, limit: 1h, selector: {rack: n}, partition: fast}
events:
  - {at: 7m, cancel: träin-1, restart: true}
  - {at: 6m, removeNode: n-1}
  - {at: 8m, queues: [{name: other}]}
expect: [anything at all]
`

func TestScenarioWithEveryKey(t *testing.T) {
	s, v := mustRead(t, workload.ReadScenario, everyKey), resources.MustParse
	assert.Equal(t, workload.Settings{
		Policy: "spread", ReserveAfter: time.Minute, ReserveFor: 2 * time.Hour, ExitTime: 5 * time.Second, Until: 3 * time.Hour,
	}, s.Settings)
	labels := map[string]string{"rack": "1.10"}
	assert.Equal(t, []workload.Node{
		{Name: "n-0", Resources: v("cpu=64, gpu=8"), Labels: labels, Partition: "fast"},
		{Name: "n-1", Resources: v("cpu=64, gpu=8"), Labels: labels, Partition: "fast"},
		{Name: "n-1", At: 6 * time.Minute, Resources: v("cpu=500m")},
	}, s.Nodes)

	require.Len(t, s.Apps, 2)
	assert.Equal(t, workload.App{
		Name: "träin-1", At: 70 * time.Second, Queue: "root.research", User: "y", Groups: []string{"ml", "staff"}, Priority: -3, Refuse: true,
		Gang: &workload.Gang{Timeout: 10 * time.Minute, Soft: true, Require: "zone", Prefer: []string{"host", "rack"}},
		Tasks: []workload.TaskGroup{{
			Name: "driver", Count: 1, Min: 1, Resources: v("cpu=500m"), Placeholder: v("cpu=500m"), Limit: workload.Forever,
			Leader: true, Protected: true, NeverPreempts: true,
		}, {
			Name: "worker", Min: 4, At: 40 * time.Second, Resources: v("gpu=4"), Placeholder: v("gpu=8"),
			Runs: 2 * time.Hour, Limit: time.Hour, Selector: map[string]string{"rack": "n"}, Partition: "fast",
		}},
	}, s.Apps[1])
	worker := s.Apps[0].Tasks[1]
	assert.Equal(t, 40*time.Second, s.Apps[0].Arrival(worker))
	assert.Equal(t, 70*time.Second, s.Apps[1].Arrival(worker))
	assert.Equal(t, time.Hour, worker.Lasts())
	assert.Equal(t, "träin-0/worker/3", s.Apps[0].TaskName(worker, 3))
	_, err := s.Queues.Leaf(s.Apps[0].Queue)
	require.NoError(t, err)

	require.Len(t, s.Events, 4)
	assert.Equal(t, []workload.Event{
		{At: 6 * time.Minute, Kind: workload.RemoveNode, Name: "n-1"},
		{At: 7 * time.Minute, Kind: workload.Cancel, Name: "träin-1"},
		{At: 7 * time.Minute, Kind: workload.Restart},
	}, s.Events[:3])
	assert.Equal(t, workload.SetQueues, s.Events[3].Kind)
	_, err = s.Events[3].Queues.Leaf("root.other")
	require.NoError(t, err)
	assert.Empty(t, s.Warnings)
	assert.Nil(t, s.Trace)
}

func TestScenarioDefaults(t *testing.T) {
	s := mustRead(t, workload.ReadScenario, `{"apps": [{"name": "a", "tasks": [{"resources": {}}]}]}`)
	assert.Equal(t, workload.Settings{
		Policy: "pack", PreemptionDelay: 30 * time.Second, ReserveAfter: 5 * time.Minute, ReserveFor: time.Hour, Until: workload.Forever,
	}, s.Settings)
	assert.Equal(t, []workload.App{{Name: "a", Queue: "root.default", Tasks: []workload.TaskGroup{
		{Name: "task", Count: 1, Runs: workload.Forever, Limit: workload.Forever},
	}}}, s.Apps)
	_, err := s.Queues.Leaf("root.default")
	require.NoError(t, err)

	for text, want := range map[string]workload.Gang{
		"":               {Timeout: workload.Forever},
		"{}":             {Timeout: workload.Forever},
		"{prefer: rack}": {Timeout: workload.Forever, Prefer: []string{"rack"}},
	} {
		s := mustRead(t, workload.ReadScenario, "apps:\n- name: a\n  tasks: []\n  gang: "+text)
		assert.Equal(t, &want, s.Apps[0].Gang, text)
	}
}

func TestWhatTheSchedulerRejectsIsNoFault(t *testing.T) {
	s := mustRead(t, workload.ReadScenario, `
queues: [{name: default, resources: {max: {gpu: 1}}}]
apps:
  - {name: lost, queue: root.nowhere, tasks: [{resources: {gpu: 1.5}}]}
  - {name: large, gang: {}, tasks: [{count: 2000000, resources: {gpu: 1}}]}`)
	assert.Equal(t, "root.nowhere", s.Apps[0].Queue)
	assert.Equal(t, 2_000_000, s.Apps[1].Tasks[0].Min)
}

func TestQueuesMaySpellAResourceAsTheNodesDo(t *testing.T) {
	s := mustRead(t, workload.ReadScenario, "nodes: [{name: n, resources: {GPU: 8}}]\nqueues: [{name: a, resources: {max: {GPU: 2}}}]")
	assert.Equal(t, resources.MustParseLimit("GPU=2"), s.Queues.Config().Children[0].Max)
}

func TestScenarioHoweverSaved(t *testing.T) {
	requireSameHoweverSaved(t, workload.ReadScenario, everyKey)
}

func TestScenarioWarnings(t *testing.T) {
	s := mustRead(t, workload.ReadScenario, `nodes: [{name: n, at: 1m, resources: {}}]
apps: [{name: a, every: 1s, tasks: []}]
events:
  - {at: 1m, removeNode: n}
  - {at: 2m, queues: [{name: q, properties: {preemption.policy: disabled}}]}`)
	var got []string
	for _, w := range s.Warnings {
		got = append(got, fmt.Sprint(w.Line, " ", w.Key))
	}
	assert.ElementsMatch(t, []string{"2 every", "4 removeNode", "5 preemption.policy"}, got)
}

func TestARuleWarnsOnceOfALabelThatNoNodeHas(t *testing.T) {
	s := mustRead(t, workload.ReadScenario, `apps:
  - {name: a, tasks: [{resources: {}, apart: zone, spread: zone}]}
  - {name: b, tasks: [{resources: {}, apart: zoen}]}
  - {name: c, tasks: [{resources: {}, apart: zoen, spread: building}]}
nodes: [{name: n, resources: {}}, {name: late, at: 1h, resources: {}, labels: {zone: a}}]`)
	var got []string
	for _, w := range s.Warnings {
		got = append(got, fmt.Sprint(w.Line, " ", w.Key, " ", w.Message))
	}
	assert.Equal(t, []string{
		`3 apart has no effect: no node has the label "zoen"; did you mean "zone"?`,
		`4 spread keeps its tasks from starting: no node has the label "building"`,
	}, got)
}

func TestScenarioFaults(t *testing.T) {
	app := func(keys string) string { return "apps:\n- {name: a, tasks: [], " + keys + "}" }
	task := func(keys string) string { return "apps:\n- name: a\n  tasks:\n  - {resources: {}, " + keys + "}" }
	const nodes = "nodes:\n- {name: node, count: 2, resources: {}}\n"
	requireFaults(t, workload.ReadScenario, []fault{
		{"", 1, "empty"},
		{"- 1", 1, "want a mapping"},
		{"nodes: []\naps: []", 2, `did you mean "apps"?`},
		{"settings:\n  policy: sprad", 2, `did you mean "spread"?`},
		{"settings:\n  until: 30", 2, "until: want a duration"},
		{"settings:\n  until: 900000h", 2, "more than 100 years"},
		{"queues:\n- name: a\n- name: b.c", 3, "invalid queue name"},
		{"nodes:\n- resources: {}", 2, "name: a value is required"},
		{"nodes:\n- name: n", 2, "resources: a value is required"},
		{"nodes:\n- name: n\n  resources: {gpu: 1.5}", 3, "a node has whole GPUs"},
		{"nodes:\n- {name: \"a\\nb\", resources: {}}", 2, "control character"},
		{nodes + "- {name: node-1, at: 1s, resources: {}}", 3, `node "node-1" joins at 1s, while the one of line 2`},
		{nodes + "- {name: node-1, at: 1s, resources: {}}\nevents: [{at: 2s, removeNode: node-1}]", 3, "is present"},
		{nodes + "events:\n- {at: 1s, removeNode: node}", 4, `name one of its copies, such as "node-0"`},
		{nodes + "events:\n- {at: 1s, removeNode: ndoe-1}", 4, `no node is named "ndoe-1"; did you mean "node-1"?`},
		{"queues:\n- {name: a, properties: {preemption.policy: disable}}", 2, `did you mean "disabled"?`},
		{"events:\n- {at: 1s, queues: [{name: a, properties: {Preemption.Policy: disabled}}]}", 2, `did you mean "preemption.policy"?`},
		{"nodes: [{name: n, resources: {fpga: 1}}]\nqueues: [{name: a, resources: {max: {FPGA: 0}}}]", 2, `did you mean "fpga"?`},
		{"nodes: [{name: n, resources: {CPU: 1}}]\nqueues: [{name: a, resources: {max: {vcore: 0}}}]", 2, `did you mean "CPU"?`},
		{"apps:\n- name: a\n  tasks: []\n  groups: ml, staff", 4, "write a list in brackets"},
		{"nodes:\n- {name: n, count: null, resources: {}}", 2, "count: a value is required"},
		{task("count: "), 4, "count: a value is required"},
		{task("protected: "), 4, "protected: a value is required"},
		{app("count: -1"), 2, "count: -1 is negative"},
		{app("count: 1.5"), 2, "count: want a whole number"},
		{app("at: -1s"), 2, "at: -1s is negative"},
		{app("count: 1000, every: 10000h"), 2, "until the last app"},
		{app("priority: 3000000000"), 2, "priority: want"},
		{app("gang: {style: firm}"), 2, "style: unknown value"},
		{app("gang: {prefer: [rack, '']}"), 2, "prefer: an item is empty"},
		{app("count: 2") + "\n- {name: a-1, tasks: []}", 3, `already an app named "a-1", on line 2`},
		{app("count: 2") + "\n- {name: a, count: 5, tasks: []}", 3, `already an app named "a-0", on line 2`},
		{"apps:\n- {name: a-1, tasks: []}\n- {name: a, count: 2, tasks: []}", 3, `already an app named "a-1", on line 2`},
		{"apps:\n- name: a", 2, "tasks: a value is required"},
		{task("min: 1"), 4, "min: is only for a gang"},
		{task("placeholder: {cpu: 1}"), 4, "placeholder: is only for a gang"},
		{task("apart: "), 4, "apart: a value is required"},
		{task("spread: ''"), 4, "spread: a value is required"},
		{task("apart: [rack, zone]"), 4, `apart: want the key of one node label, such as "zone"`},
		{task("spread: {zone: 2}"), 4, "spread: want the key of one node label"},
		{task("apart: true"), 4, `such as "zone", not "true"`},
		{task("spread: 'rack, zone'"), 4, `not "rack, zone"`},
		{task("spread: zone=a"), 4, `not "zone=a"`},
		{task("apart: " + strings.Repeat("x", 257)), 4, "more than 256 bytes"},
		{task("name: a/b"), 4, "has a slash"},
		{task("name: ''"), 4, "name: a value is required"},
		{task("count: 1") + "\n  - {resources: {}}", 5, `already has tasks named "task", on line 4`},
		{"events:" + strings.Repeat("\n- {at: 1s, queues: []}", 10_001), 10_002, "more than 10000 events with queues"},
		{"events:\n- {at: 1s}", 2, "an event needs"},
		{"events:\n- {restart: true}", 2, "at: a value is required"},
		{"events:\n- {at: 1s, cancel: a}", 2, `no app is named "a"`},
		{"events:\n- {at: 2s, restart: true}\n- at: 1s\n  queues: [{nme: a}]", 4, `did you mean "name"?`},
	})
}

func TestScenarioLimits(t *testing.T) {
	var names strings.Builder
	for i := range workload.MaxResourceNames + 1 {
		fmt.Fprintf(&names, "- {name: n%d, resources: {r%d: 1}}\n", i, i)
	}
	aliases := "x-0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		aliases += fmt.Sprintf("x-%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for text, message := range map[string]string{
		"nodes: [{name: a, count: 600000, resources: {}}, {name: b, count: 600000, resources: {}}]": "1000000 nodes",
		"apps: [{name: a, count: 9223372036854775807, tasks: []}]":                                  "5000000 apps",
		"apps: [{name: a, count: 4000000, tasks: [{count: 4611686018427387904, resources: {}}]}]":   "20000000 tasks",
		"apps: [{name: a, gang: {}, tasks: [{min: 20000001, resources: {}}]}]":                      "20000000 tasks",
		"nodes: [{name: n, resources: {gpu: 1025}}]":                                                "1024 GPUs",
		"nodes: [{count: 1000000, resources: {}, name: " + strings.Repeat("n", 257) + "}]":          "256 bytes",
		"nodes:\n" + names.String(): "256 resource names",
		aliases:                     "aliases",
	} {
		requireRefusedCheaply(t, workload.ReadScenario, strings.NewReader(text), message)
	}
}

func TestEveryScenarioLoads(t *testing.T) {
	paths, err := filepath.Glob("../testdata/scenarios/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		s, err := workload.Load(path)
		require.NoError(t, err)
		assert.NotEmpty(t, s.Nodes, path)
		assert.NotEmpty(t, s.Apps, path)
	}
}

func TestLoadNamesAMissingFileOnce(t *testing.T) {
	_, err := workload.Load("absent.yaml")
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Equal(t, 1, strings.Count(err.Error(), "absent.yaml"))
}

func TestAScenarioOfManyAppsLoads(t *testing.T) {
	const apps = 60_000
	var text strings.Builder
	for i := range apps {
		fmt.Fprintf(&text, `{"name": "j%d", "queue": "root.t1", "at": "%[1]d0s", "gang": {}, `+
			`"tasks": [{"count": 1, "resources": {"gpu": 8}, "runs": "86400s"}]}, `, i)
	}
	assert.Len(t, mustRead(t, workload.ReadScenario, `{"apps": [`+text.String()+"]}").Apps, apps)
}

func TestAFaultInANameIsFoundBeforeAppsAreCopied(t *testing.T) {
	const many = "apps:\n- {name: a, count: 4000000, tasks: []}\n"
	for text, message := range map[string]string{
		many + "- {name: a-3999999, tasks: []}":         `already an app named "a-3999999"`,
		many + "events: [{at: 1s, cancel: a-4000000}]":  `no app is named "a-4000000"`,
		many + "events: [{at: 1s, removeNode: absent}]": `no node is named "absent"`,
	} {
		var err error
		cost := allocatedBy(func() { _, err = workload.ReadScenario("in", strings.NewReader(text)) })
		require.ErrorContains(t, err, message)
		assert.Less(t, cost, cheap, message)
	}
}

func TestNamesThatOnlyLookLikeCopiesAreDistinct(t *testing.T) {
	s := mustRead(t, workload.ReadScenario, `apps: [{name: a, count: 2, tasks: []}, {name: a, tasks: []}, {name: a-2, tasks: []},
  {name: a-01, tasks: []}, {name: a-1, count: 1, tasks: []}, {name: a, count: 0, tasks: []}]`)
	assert.Len(t, s.Apps, 6)
}
