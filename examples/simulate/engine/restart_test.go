package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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

// lines writes every event but the restarts in full.
func (l eventLog) lines(t *testing.T) (lines []string) {
	t.Helper()
	for _, e := range l {
		if e.Kind != engine.Restart {
			line, err := json.Marshal(e)
			require.NoError(t, err)
			lines = append(lines, string(line))
		}
	}
	return lines
}

// checkRestartsChangeNothing plays a scenario without restarts, and again with
// one at and just after every instant at which something happened.
func checkRestartsChangeNothing(t *testing.T, scenario workload.Scenario) (events eventLog) {
	t.Helper()
	scenario.Events = slices.DeleteFunc(slices.Clone(scenario.Events), func(e workload.Event) bool { return e.Kind == workload.Restart })
	// Like any event, a restart prolongs a run that has no set end.
	_, events = play(t, &scenario)
	scenario.Settings.Until = time.Duration(events[len(events)-1].T*float64(time.Second)) + time.Second
	_, events = play(t, &scenario)

	for _, e := range slices.CompactFunc(slices.Clone(events), func(a, b engine.Event) bool { return a.T == b.T }) {
		at := time.Duration(e.T * float64(time.Second))
		scenario.Events = append(scenario.Events,
			workload.Event{At: at, Kind: workload.Restart}, workload.Event{At: at + time.Millisecond, Kind: workload.Restart})
	}
	summary, restarted := play(t, &scenario)
	require.Positive(t, summary.Restarts)
	assert.Equal(t, events.lines(t), restarted.lines(t))
	return events
}

func TestRestartsChangeNoEventOfAScenario(t *testing.T) {
	paths, err := filepath.Glob("../testdata/scenarios/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, file := range append(paths, "../demo.yaml") {
		scenario, err := workload.Load(file)
		require.NoError(t, err)
		t.Run(filepath.Base(file), func(t *testing.T) { checkRestartsChangeNothing(t, *scenario) })
	}
}

func TestRestartsChangeNoEventOfARandomWorkload(t *testing.T) {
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

// randomScenario makes a workload whose decisions depend on all that no decision tells: the order of the
// nodes, which is not that of their names, a queue that drains, back-offs, and what an order has learned.
func randomScenario(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var text strings.Builder
	fmt.Fprintf(&text, `settings: {policy: %s, exitTime: %s, reserveAfter: %s, reserveFor: %s, until: 15m}
queues:
  - &a {name: a, resources: {guaranteed: {cpu: 6}}, properties: {preemption.inqueue: enabled}}
  - {name: b, resources: {guaranteed: {cpu: 2}, max: {cpu: 10}}}
nodes:
  - {name: n, count: 2, resources: {cpu: 4, gpu: 2}, labels: {rack: n}}
  - {name: m, count: 2, resources: {cpu: 4, gpu: 2}, labels: {rack: m}}
events: [{at: %ds, removeNode: n-1}, {at: %ds, queues: [*a]}]
apps:
`, pick("pack", "first-fit", "least-waste"), pick("0s", "15s"), pick("0s", "1m"), pick("1m", "1h"), 1+random.IntN(300), 60+random.IntN(300))
	tasks := func(name, at string) string {
		return fmt.Sprintf("{name: %s, count: %d, resources: {cpu: %d, gpu: %s}, %s %s %s runs: %ds}",
			name, 1+random.IntN(2), 1+random.IntN(3), pick("0", "0.3", "0.5", "1"), at, pick("", "limit: 3m,"),
			pick("", "", "apart: rack,", "spread: rack,"), 10+random.IntN(300))
	}
	for i := range 8 {
		fmt.Fprintf(&text, "  - {name: app%d, queue: root.%s, at: %ds, priority: %d, refuse: %t, %s\n", i, pick("a", "b"),
			random.IntN(120), random.IntN(3), random.IntN(12) == 0, pick("", "", "gang: {},", "gang: {timeout: 50s},", "gang: {timeout: 50s, style: soft},"))
		// The tasks that are listed first may arrive last.
		fmt.Fprintf(&text, "     tasks: [%s, %s]}\n", tasks("x", pick("", "at: 100s,")), tasks("y", ""))
	}
	return text.String()
}
