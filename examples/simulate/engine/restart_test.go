package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

// outcome counts what happened to whom, when and where. It leaves out which of
// a group's equal tasks it was, and so a hold that takes another's place is no change.
func (l eventLog) outcome() map[string]int {
	counts := map[string]int{}
	for _, e := range l {
		when := fmt.Sprintf("%012.3f %s %s", e.T, e.App, e.Node)
		switch e.Kind {
		case engine.Restart, engine.Pending, engine.Promote:
		case engine.Hold:
			counts[when+" holds"]++
		case engine.Release:
			counts[when+" holds"]--
		default:
			counts[fmt.Sprint(when, " ", e.Kind, " ", path.Dir(e.Task), " ", e.Why, e.For)]++
		}
	}
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	return counts
}

// checkRestartsChangeNothing plays a scenario without restarts, and again with
// one at and just after every instant at which something happened.
func checkRestartsChangeNothing(t *testing.T, scenario workload.Scenario) (events eventLog) {
	t.Helper()
	// A scheduler forgets how long a reservation that has expired is to rest,
	// and breaks ties between nodes by name. Neither is a fact.
	scenario.Settings.ReserveFor, scenario.Settings.Until = 100*time.Hour, min(scenario.Settings.Until, 99*time.Hour)
	scenario.Nodes = slices.SortedStableFunc(slices.Values(scenario.Nodes), func(a, b workload.Node) int { return cmp.Compare(a.Name, b.Name) })
	scenario.Events = slices.DeleteFunc(slices.Clone(scenario.Events), func(e workload.Event) bool { return e.Kind == workload.Restart })
	_, events = play(t, &scenario)

	for _, e := range slices.CompactFunc(slices.Clone(events), func(a, b engine.Event) bool { return a.T == b.T }) {
		at := time.Duration(e.T * float64(time.Second))
		scenario.Events = append(scenario.Events,
			workload.Event{At: at, Kind: workload.Restart}, workload.Event{At: at + time.Millisecond, Kind: workload.Restart})
	}
	summary, restarted := play(t, &scenario)
	require.Positive(t, summary.Restarts)
	assert.Equal(t, events.outcome(), restarted.outcome())
	return events
}

func TestRestartsChangeNoOutcomeOfAScenario(t *testing.T) {
	paths, err := filepath.Glob("../testdata/scenarios/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, file := range append(paths, "../demo.yaml") {
		scenario, err := workload.Load(file)
		require.NoError(t, err)
		if slices.ContainsFunc(scenario.Apps, func(a workload.App) bool { return a.Refuse }) {
			continue // back-offs begin again
		}
		t.Run(filepath.Base(file), func(t *testing.T) { checkRestartsChangeNothing(t, *scenario) })
	}
}

func TestRestartsChangeNoOutcomeOfARandomWorkload(t *testing.T) {
	seen := map[engine.Kind]bool{}
	for seed := range uint64(40) {
		text := randomScenario(rand.New(rand.NewPCG(seed, 0)))
		for _, e := range checkRestartsChangeNothing(t, *read(t, text)) {
			seen[e.Kind] = true
		}
		require.False(t, t.Failed(), "seed %d:\n%s", seed, text)
	}
	for _, kind := range []engine.Kind{engine.Evict, engine.Hold, engine.Promote, engine.Timeout, engine.Fail} {
		assert.True(t, seen[kind], "no workload had a %s", kind)
	}
}

func randomScenario(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var text strings.Builder
	fmt.Fprintf(&text, `settings: {exitTime: %s, reserveAfter: %s}
queues:
  - {name: a, resources: {guaranteed: {cpu: 6}}, properties: {preemption.inqueue: enabled}}
  - {name: b, resources: {guaranteed: {cpu: 2}, max: {cpu: 10}}}
nodes: [{name: n, count: 4, resources: {cpu: 4, gpu: 2}}]
events: [{at: %ds, removeNode: n-3}]
apps:
`, pick("0s", "15s"), pick("0s", "1m"), 1+random.IntN(300))
	for i := range 8 {
		// Only hard gangs have several tasks. Others may take turns within their app in another order after a restart.
		count := 1 + random.IntN(4)
		gang, apps, tasks := pick("", "gang: {},", "gang: {timeout: 50s},"), 1, count
		if gang == "" {
			apps, tasks = count, 1
		}
		fmt.Fprintf(&text, "  - {name: app%d, count: %d, queue: root.%s, at: %ds, priority: %d, %s\n",
			i, apps, pick("a", "b"), random.IntN(120), random.IntN(3), gang)
		fmt.Fprintf(&text, "     tasks: [{count: %d, resources: {cpu: %d, gpu: %s}, %s %s runs: %ds}]}\n",
			tasks, 1+random.IntN(3), pick("0", "0.5", "1"), pick("", "", "at: 100s,"), pick("", "limit: 3m,"), 10+random.IntN(300))
	}
	return text.String()
}
