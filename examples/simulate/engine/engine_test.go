package engine_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

func read(tb testing.TB, text string) *workload.Scenario {
	tb.Helper()
	scenario, err := workload.ReadScenario("test.yaml", strings.NewReader(text))
	require.NoError(tb, err)
	return scenario
}

type eventLog []engine.Event

func play(t *testing.T, scenario *workload.Scenario) (summary *engine.Summary, events eventLog) {
	t.Helper()
	summary, err := engine.Run(scenario, engine.Options{Observe: func(e engine.Event) { events = append(events, e) }})
	require.NoError(t, err)
	return summary, events
}

// of writes the events of some kinds as "time kind app why".
func (l eventLog) of(kinds ...engine.Kind) (lines []string) {
	for _, e := range l {
		if slices.Contains(kinds, e.Kind) {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(e.T, " ", e.Kind, " ", e.App, " ", e.Why)))
		}
	}
	return lines
}

const (
	oneNode   = "nodes: [{name: n, resources: {cpu: 2}}]\n"
	twoQueues = "queues: [{name: owner, resources: {guaranteed: {cpu: 2}}}, {name: default}]\n"
)

func TestHostRules(t *testing.T) {
	for _, c := range []struct {
		name, scenario string
		want           []string
		end            float64
	}{
		{"a run time of zero ends at once", oneNode + `
apps: [{name: a, tasks: [{count: 2, resources: {cpu: 2}, runs: 0s}]}]`,
			[]string{"0 start a", "0 end a finished", "0 start a", "0 end a finished"}, 0},
		{"a task ends at its limit", oneNode + `
apps: [{name: a, tasks: [{resources: {cpu: 2}, runs: 1h, limit: 1m}]}]`,
			[]string{"0 start a", "60 end a finished"}, 60},
		{"a victim that finishes while leaving has finished", oneNode + twoQueues + `
settings: {preemptionDelay: 0s, exitTime: 50s}
apps:
  - {name: a, tasks: [{resources: {cpu: 2}, runs: 1m}]}
  - {name: b, queue: root.owner, at: 10s, tasks: [{resources: {cpu: 2}}]}`,
			[]string{"0 start a", "10 evict a", "60 end a finished", "60 start b"}, 60},
		{"an evicted task runs from the beginning", oneNode + twoQueues + `
apps:
  - {name: a, tasks: [{resources: {cpu: 2}, runs: 1m}]}
  - {name: b, queue: root.owner, at: 10s, tasks: [{resources: {cpu: 2}, runs: 5s}]}`,
			[]string{"0 start a", "40 evict a", "40 end a evicted", "40 start b", "45 end b finished", "45 start a", "105 end a finished"}, 105},
		{"an app that is cancelled before it arrives never does", oneNode + `
apps: [{name: a, at: 1m, tasks: [{resources: {cpu: 1}}]}]
events: [{at: 1m, cancel: a}]`,
			[]string{"60 cancel a"}, 60},
		{"late tasks of a cancelled app never arrive", oneNode + `
apps: [{name: a, tasks: [{resources: {cpu: 1}}, {name: late, at: 1h, resources: {cpu: 1}}]}]
events: [{at: 1m, cancel: a}]`,
			[]string{"0 start a", "60 cancel a", "60 end a cancelled"}, 60},
		{"ends come before events, and events before nodes", `
nodes: [{name: n, resources: {cpu: 2}}, {name: n, at: 1m, resources: {cpu: 2}}]
apps: [{name: a, tasks: [{resources: {cpu: 1}, runs: 1m}]}, {name: b, tasks: [{resources: {cpu: 1}}]}]
events: [{at: 1m, removeNode: n}]`,
			[]string{"0 start a", "0 start b", "60 end a finished", "60 end b lost", "60 start b"}, 60},
		{"the room of a failed gang is used at once", `
nodes: [{name: n, count: 2, resources: {cpu: 2}}]
apps: [{name: a, gang: {timeout: 1m}, tasks: [{count: 2, resources: {cpu: 2}}]}, {name: b, tasks: [{resources: {cpu: 2}}]}]
events: [{at: 10s, removeNode: n-1}]`,
			[]string{"0 start a", "0 start a", "10 end a lost", "70 fail a", "70 end a failed", "70 start b"}, 70},
		{"an unknown queue is rejected", oneNode + `
apps: [{name: a, queue: root.nowhere, tasks: [{resources: {cpu: 1}}]}]`,
			[]string{"0 reject a"}, 0},
		{"until includes its instant", oneNode + `
settings: {until: 1m}
apps: [{name: a, tasks: [{count: 3, resources: {cpu: 2}, runs: 1m}]}]`,
			[]string{"0 start a", "60 end a finished", "60 start a", "60 pending a"}, 60},
		{"a long gang timeout has its effect", oneNode + `
apps: [{name: a, gang: {timeout: 100h}, tasks: [{count: 2, resources: {cpu: 2}}]}]`,
			[]string{"360000 fail a"}, 360000},
		{"a long minimum run time has its effect", oneNode + `
queues: [{name: owner, resources: {guaranteed: {cpu: 2}}}, {name: default, properties: {preemption.minruntime: 10h}}]
settings: {reserveFor: 1000h}
apps: [{name: a, tasks: [{resources: {cpu: 2}}]}, {name: b, queue: root.owner, at: 1s, tasks: [{resources: {cpu: 2}}]}]`,
			[]string{"0 start a", "36000 evict a", "36000 end a evicted", "36000 start b", "36000 pending a"}, 36000},
		{"an expiry lets other work start", oneNode + `
apps:
  - {name: a, tasks: [{resources: {cpu: 1}}]}
  - {name: big, tasks: [{resources: {cpu: 2}}]}
  - {name: small, at: 10m, tasks: [{resources: {cpu: 1}}]}`,
			[]string{"0 start a", "3900 start small", "4200 pending big"}, 3900},
	} {
		t.Run(c.name, func(t *testing.T) {
			summary, events := play(t, read(t, c.scenario))
			assert.Equal(t, c.want, events.of(engine.Start, engine.End, engine.Evict, engine.Cancel, engine.Fail, engine.Reject, engine.Pending))
			assert.InDelta(t, c.end, summary.EndSeconds, 1e-9)
		})
	}
}

func TestRefusedStartsDoNotKeepARunGoing(t *testing.T) {
	summary, events := play(t, read(t, oneNode+"apps: [{name: a, refuse: true, tasks: [{resources: {cpu: 1}, runs: 1m}]}]"))
	assert.Equal(t, []string{"0 start a", "1 start a", "3 start a"}, events.of(engine.Start)[:3])
	assert.Zero(t, summary.EndSeconds)
	assert.Zero(t, summary.Starts)
	assert.Len(t, summary.Pending, 1)
}

func TestARefusedClaimantDoesNotKeepARunGoing(t *testing.T) {
	summary, _ := play(t, read(t, oneNode+twoQueues+`
apps:
  - {name: a, tasks: [{resources: {cpu: 2}, runs: 1000h}]}
  - {name: b, queue: root.owner, at: 1s, refuse: true, tasks: [{resources: {cpu: 2}}]}`))
	assert.Less(t, summary.Evictions, 100)
	assert.Equal(t, summary.AppsFinished == 0, summary.Livelock)
}

func TestSummary(t *testing.T) {
	summary, _ := play(t, read(t, oneNode+`
apps:
  - {name: a, tasks: [{resources: {cpu: 2}, runs: 100s}]}
  - {name: b, tasks: [{resources: {cpu: 1}, runs: 5s}]}
  - {name: c, at: 20s, tasks: [{resources: {cpu: 1}, runs: 100s}]}
  - {name: d, tasks: [{count: 2, resources: {cpu: 3}}]}`))
	assert.Equal(t, engine.Waits{AppsStarted: 3, MeanWaitSeconds: 60, P95WaitSeconds: 100, MaxWaitSeconds: 100}, summary.Waits)
	assert.InDelta(t, (1+10.5+1.8)/3, summary.MeanBoundedSlowdown, 1e-9)
	assert.Equal(t, []engine.ResourceSummary{{Name: "cpu", MeanPercent: 100 * 305.0 / 400}}, summary.Resources)
	assert.Equal(t, []int{4, 3, 1}, []int{summary.Apps, summary.AppsFinished, summary.AppsUnfinished})
	require.Len(t, summary.Pending, 1)
	assert.Equal(t, 2, summary.Pending[0].Tasks)
	assert.Contains(t, summary.Pending[0].Reason, "cpu")
}

func TestEveryAppOfALongBacklogHasItsOwnReason(t *testing.T) {
	summary, _ := play(t, read(t, oneNode+twoQueues+`
settings: {until: 20s}
apps:
  - {name: borrower, tasks: [{resources: {cpu: 2}}]}
  - {name: a, count: 200, tasks: [{resources: {cpu: 3}}]}
  - {name: b, tasks: [{resources: {gpu: 1}}]}
  - {name: c, count: 2, at: 5s, every: 5s, queue: root.owner, tasks: [{resources: {cpu: 1}}]}`))
	require.Len(t, summary.Pending, 203)
	assert.Equal(t, engine.AppReason{App: "a-199", Queue: "root.default", Tasks: 1, Reason: summary.Pending[0].Reason}, summary.Pending[199])
	assert.Contains(t, summary.Pending[200].Reason, "gpu")
	assert.Contains(t, summary.Pending[201].Reason, "15s")
	assert.Contains(t, summary.Pending[202].Reason, "20s")
}

func TestErrors(t *testing.T) {
	scenario := read(t, oneNode+"apps: [{name: a, tasks: [{count: 4, resources: {cpu: 2}, runs: 800000h, limit: 800000h}]}]")
	_, err := engine.Run(scenario, engine.Options{})
	require.ErrorIs(t, err, engine.ErrTooLong)
	_, err = engine.Run(scenario, engine.Options{Order: func() placement.Order { return placement.ByNode(nil) }})
	require.ErrorIs(t, err, placement.ErrInvalid)
	scenario.Settings.Policy = "best"
	_, err = engine.Run(scenario, engine.Options{})
	require.ErrorIs(t, err, engine.ErrUnknownPolicy)
}

// onlyNode is a user's own set.
type onlyNode string

func (name onlyNode) Candidates(v placement.View, _ *placement.Shape) iter.Seq[*placement.Node] {
	return func(yield func(*placement.Node) bool) {
		if n, ok := v.Node(string(name)); ok {
			yield(n.Node())
		}
	}
}

func TestEachSchedulerGetsAFreshSet(t *testing.T) {
	var nodes []string
	made := 0
	_, err := engine.Run(read(t, `
nodes: [{name: n, count: 3, resources: {cpu: 2}}]
apps: [{name: a, count: 2, every: 1m, tasks: [{resources: {cpu: 1}}]}]
events: [{at: 30s, restart: true}]`), engine.Options{
		Set: func() placement.Set {
			made++
			return onlyNode(fmt.Sprint("n-", made))
		},
		Observe: func(e engine.Event) {
			if e.Kind == engine.Start {
				nodes = append(nodes, e.Node)
			}
		},
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"n-1", "n-2"}, nodes)
}

func TestPackDropsWhatDoesNotFit(t *testing.T) {
	pod := func(name, demand string, models ...string) workload.Pod {
		return workload.Pod{Name: name, Resources: resources.MustParse(demand), Models: models}
	}
	var starts []string
	summary, err := engine.Pack(workload.Pack{
		Nodes: []workload.Node{{Name: "n", Resources: resources.MustParse("cpu=8, gpu=2"), Labels: map[string]string{workload.ModelLabel: "T4"}}},
		Pods: []workload.Pod{pod("a", "cpu=2, gpu=0.6"), pod("other-model", "gpu=0.1", "V100"), pod("b", "gpu=0.6", "T4"),
			pod("no-device", "gpu=0.6"), pod("c", "gpu=0.3")},
	}, engine.Options{Observe: func(e engine.Event) { starts = append(starts, e.Task) }})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, starts)
	assert.Equal(t, []int{3, 2}, []int{summary.Placed, summary.Dropped})
	assert.InDelta(t, 75, summary.GPUAllocatedPercent, 1e-9)
	assert.InDelta(t, 25, summary.CPUAllocatedPercent, 1e-9)
}
