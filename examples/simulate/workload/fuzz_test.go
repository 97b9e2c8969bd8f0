package workload_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

// fuzzReader checks that a reader gives a typed error or a result that passes check.
func fuzzReader[T any](f *testing.F, read func(string, io.Reader) (T, error), check func(*testing.T, T), seeds ...string) {
	f.Helper()
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		result, err := read("in", strings.NewReader(text))
		if err == nil {
			check(t, result)
			return
		}
		var e *workload.Error
		require.ErrorAs(t, err, &e)
		require.Equal(t, "in", e.File)
		require.Zero(t, result)
	})
}

func checkScenario(t *testing.T, s *workload.Scenario) {
	t.Helper()
	require.NotNil(t, s.Queues)
	names := map[string]bool{}
	for _, app := range s.Apps {
		require.False(t, names[app.Name] || app.Name == "", "name %q", app.Name)
		names[app.Name] = true
		for _, g := range app.Tasks {
			require.True(t, app.At >= 0 && app.Arrival(g) <= workload.MaxTime, "%+v", app)
			require.True(t, g.Count >= 0 && g.Min >= 0 && g.Lasts() >= 0, "%+v", g)
		}
	}
	for i, e := range s.Events {
		require.True(t, i == 0 || s.Events[i-1].At <= e.At, "events are out of order")
		require.Equal(t, e.Kind == workload.SetQueues, e.Queues != nil)
		require.True(t, e.Kind != workload.Cancel || names[e.Name], "cancels %q", e.Name)
	}
}

func FuzzReadScenario(f *testing.F) {
	fuzzReader(f, workload.ReadScenario, checkScenario, everyKey, `{"apps": [{"name": "a", "tasks": [{"resources": {}}]}]}`)
}

func FuzzReadTrace(f *testing.F) {
	fuzzReader(f, workload.ReadTrace, checkScenario, smallTrace, gzipped(f, smallTrace))
}

func FuzzReadNodes(f *testing.F) {
	fuzzReader(f, workload.ReadNodes, func(t *testing.T, nodes []workload.Node) {
		for _, node := range nodes {
			milli, _ := node.Resources.Get("gpu").Milli()
			require.True(t, node.Name != "" && milli%1000 == 0, "%+v", node)
		}
	}, smallNodes, "title\n"+strings.ReplaceAll(smallNodes, ",", ";"))
}

func FuzzReadPods(f *testing.F) {
	fuzzReader(f, workload.ReadPods, func(t *testing.T, pods []workload.Pod) {
		for i, pod := range pods {
			milli := podGPUs(pods[i : i+1])
			require.True(t, pod.Name != "" && (milli < 1000 || milli%1000 == 0), "%+v", pod)
		}
	}, smallPods, "\ufeff"+strings.ReplaceAll(smallPods, ",", "\t"))
}
