package workload_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/resources"
)

// jobLine takes number, submit time, run time, processors, requested
// processors, requested time and status.
func jobLine(fields ...any) string {
	return fmt.Sprintf("%v %v -1 %v %v -1 -1 %v %v -1 %v 1 1 -1 -1 -1 -1 -1\n", fields...)
}

var smallTrace = "; MaxNodes: 2\n; MaxProcs: 4 (1 3)\n" +
	jobLine(1, 50, 100, 2, 3, 200, 1) +
	jobLine(1, 50, 40, 2, 3, 200, 2) + // a checkpointed part of job 1
	jobLine(2, 10, 0, "1.0", -1, -1, 1) +
	jobLine(3, 10, 90.5, -1, 4, 60, 0) +
	jobLine(4, 60, -1, 1, 1, 60, 5) +
	jobLine(5, 70, 10, -1, -1, 60, 5)

func gzipped(t testing.TB, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestTraceBecomesGangs(t *testing.T) {
	s, cpu := mustRead(t, workload.ReadTrace, smallTrace), resources.MustParse("cpu=1")
	job := func(name string, at time.Duration, size int, runs, limit time.Duration) workload.App {
		return workload.App{
			Name: name, At: at, Queue: "root.default", Gang: &workload.Gang{Timeout: workload.Forever},
			Tasks: []workload.TaskGroup{{Name: "task", Count: size, Min: size, Resources: cpu, Placeholder: cpu, Runs: runs, Limit: limit}},
		}
	}
	assert.Equal(t, []workload.App{
		job("2", 10*time.Second, 1, 0, 0),
		job("3", 10*time.Second, 4, 90500*time.Millisecond, time.Minute),
		job("1", 50*time.Second, 2, 100*time.Second, 200*time.Second),
	}, s.Apps)
	assert.Equal(t, &workload.Trace{Skipped: 2, Overran: 1}, s.Trace)
	require.Len(t, s.Nodes, 4)
	assert.Equal(t, workload.Node{Name: "node-3", Resources: cpu}, s.Nodes[3])
	assert.Zero(t, s.Settings.ReserveAfter)
	assert.Len(t, mustRead(t, workload.ReadTrace, ";MaxProcs: -1\n;maxnodes:3").Nodes, 3)
}

func TestTraceHoweverSaved(t *testing.T) {
	requireSameHoweverSaved(t, workload.ReadTrace, smallTrace)
	want := mustRead(t, workload.ReadTrace, smallTrace)
	assert.Equal(t, want, mustRead(t, workload.ReadTrace, gzipped(t, "\ufeff"+smallTrace)))
	assert.Equal(t, want, mustRead(t, workload.ReadTrace, strings.ReplaceAll(smallTrace, " ", "\t")))
}

func TestTraceFaults(t *testing.T) {
	const header = "; MaxProcs: 4\n"
	good, packed := jobLine(1, 0, 1, 1, 1, 1, 1), gzipped(t, header)
	requireFaults(t, workload.ReadTrace, []fault{
		{good, 1, "the size of the cluster is missing"},
		{"; MaxProcs: many", 1, `MaxProcs: want a whole number, got "many"`},
		{header + "; MaxProcs: 8", 2, "8 contradicts the earlier 4"},
		{header + good + "2 0 -1 10", 3, "this line has 4"},
		{header + good + good, 3, "job 1 is also on line 2"},
		{header + jobLine(1, -1, 1, 1, 1, 1, 1), 2, "job 1 has no submit time"},
		{header + jobLine(1, 0, "nan", 1, 1, 1, 1), 2, "run time: want a number of seconds"},
		{header + jobLine(1, 0, -5, 1, 1, 1, 1), 2, "only -1 means unknown"},
		{header + jobLine(1, 0, 1, 1.5, 1, 1, 1), 2, "processors: want a whole number"},
		{header + jobLine(1, "1e10", 1, 1, 1, 1, 1), 2, "more than 100 years"},
		{header + jobLine("inf", 0, 1, 1, 1, 1, 1), 2, `job number: "inf" is too large`},
		{"\x1f\x8b", 1, "cannot read"},
		{packed[:len(packed)-4], 1, "unexpected EOF"},
	})
}

func TestTraceLimits(t *testing.T) {
	refuse := func(input io.Reader, message string) { requireRefusedCheaply(t, workload.ReadTrace, input, message) }
	refuse(strings.NewReader("; MaxProcs: 1000001"), "1000000 nodes")
	refuse(strings.NewReader(jobLine(1, 0, 1, 20_000_001, 1, 1, 1)), "20000000 tasks")
	// Gzip streams may be joined, so this unpacks without end.
	refuse(&endless{text: gzipped(t, strings.Repeat("0", 1<<20))}, "64 KiB in a line")
}

func TestPublicTracesLoad(t *testing.T) {
	for name, want := range map[string][3]int{
		"swf/lublin_256.swf":                {256, 10_000, 221_010},
		"swf/NASA-iPSC-1993-3.1-cln.swf.gz": {128, 18_239, 309_953},
	} {
		s, err := workload.Load(publicData(t, name))
		require.NoError(t, err)
		tasks := 0
		for _, app := range s.Apps {
			tasks += app.Tasks[0].Count
		}
		assert.Equal(t, want, [3]int{len(s.Nodes), len(s.Apps), tasks}, name)
		assert.Equal(t, &workload.Trace{}, s.Trace, name)
	}
}
