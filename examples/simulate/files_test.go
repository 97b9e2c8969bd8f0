package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withOwnFiles moves the test into a folder with the files of other schedulers.
func withOwnFiles(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"cluster.yaml": "nodes: [{name: n, count: 2, resources: {cpu: 8, memory: 8Gi}}]",
		"jobs.txt": `JobID|User|Account|Submit|Elapsed|Timelimit|AllocTRES
1|ann|physics|2024-03-01T00:00:00|01:00|02:00|cpu=3,node=2
1.0||physics|2024-03-01T00:00:00|01:00||cpu=3,node=2
2|bob|bio|2024-03-01T00:00:10|01:00|02:00|cpu=5,node=1`,
		"bare.txt": "1 0 -1 100 12 -1 -1 12 -1 -1 1 1 1 1 1 1 -1 -1",
		"cs.xml": `<configuration>
<property><name>yarn.scheduler.capacity.root.queues</name><value>Physics,bio</value></property>
<property><name>yarn.scheduler.capacity.root.Physics.capacity</name><value>75</value></property>
<property><name>yarn.scheduler.capacity.root.bio.capacity</name><value>25</value></property>
</configuration>`,
		"kueue.yaml":  "apiVersion: kueue.x-k8s.io/v1beta1\nkind: ClusterQueue",
		"table.csv":   "User,Submit,Elapsed\nann,2024-03-01T00:00:00,01:00",
		"wide.txt":    "JobID|Submit|Elapsed|AllocTRES\n1|2024-03-01T00:00:00|01:00|cpu=3,node=3",
		"values.yaml": "yunikornDefaults: {}",
		"s.yaml":      "nodes: [{name: n, resources: {cpu: 4}}]\napps: [{name: a, queue: root.Physics, tasks: [{resources: {cpu: 3}, runs: 1s}]}]",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func TestSacctRunsOnACluster(t *testing.T) {
	withOwnFiles(t)
	summary := decode(t, succeed(t, "run", "-cluster", "cluster.yaml", "jobs.txt", "-json", "-events", "log"))
	assert.Equal(t, []any{2.0, 70.0, 1.0}, []any{summary["apps_finished"], summary["end_seconds"], summary["steps_skipped"]})
	var nodes []any
	for line := range strings.Lines(contents(t, "log")) {
		if event := decode(t, line); event["event"] == "start" && event["app"] == "1" {
			nodes = append(nodes, event["node"])
		}
	}
	assert.ElementsMatch(t, []any{"n-0", "n-1"}, nodes, "the job had two nodes, though it would fit one")
	assert.Contains(t, succeed(t, "compare", "-cluster", "cluster.yaml", "bare.txt"), "1m40s")
}

func TestAJobOnMoreNodesThanThereAreIsSaidNeverToFit(t *testing.T) {
	withOwnFiles(t)
	assert.Regexp(t, "needs 3 places and there is room for 2; .*apart.*; it could not start even if nothing else ran", succeed(t, "run", "-cluster", "cluster.yaml", "wide.txt"))
}

func TestYARNsQueuesAreShownAndTried(t *testing.T) {
	withOwnFiles(t)
	queues := decode(t, succeed(t, "queues", "-json", "-total", "cpu=400", "cs.xml"))["queues"]
	assert.Equal(t, []any{nil, object{"cpu": "300"}, object{"cpu": "100"}}, field(queues, "guaranteed"))

	// Of the cluster's 16 CPUs, one user of bio may have 4.
	summary := decode(t, succeed(t, "run", "-json", "-cluster", "cluster.yaml", "-queues", "cs.xml", "jobs.txt"))
	assert.Equal(t, []any{"2"}, field(summary["rejected"], "app"))
	assert.Equal(t, []any{"root.Physics"}, field(summary["queues"], "path"))
	assert.EqualValues(t, 1, decode(t, succeed(t, "run", "-json", "-queues", "cs.xml", "s.yaml"))["apps_finished"])
}

func TestARefusalSaysWhatToGive(t *testing.T) {
	withOwnFiles(t)
	for command, message := range map[string]string{
		"run jobs.txt":                        "give -cluster",
		"run bare.txt":                        "give -cluster",
		"queues cs.xml":                       "give it as in -total",
		"queues -total cpu=1 values.yaml":     "-total is only for YARN",
		"queues kueue.yaml":                   "looks like Kueue's manifests; Berth reads queues from",
		"run kueue.yaml":                      "looks like Kueue's manifests; the simulator runs",
		"run table.csv":                       "looks like a table in CSV; the simulator runs",
		"run -cluster cluster.yaml table.csv": "the header lacks JobID",
		"run cs.xml":                          "takes a queue file with -queues",
		"run -cluster jobs.txt cluster.yaml":  "looks like the output of Slurm's sacct; -cluster takes a scenario",
		"run -cluster cluster.yaml s.yaml":    "looks like a scenario of the simulator; with -cluster, the jobs are",
		"run -cluster s.yaml jobs.txt":        "it has apps",
		"run -cluster cluster.yaml jobs.txt -events cluster.yaml": "cluster.yaml",
	} {
		code, _, stderr := simulate(strings.Fields(command)...)
		assert.Equal(t, 2, code, command)
		assert.Contains(t, stderr, message, command)
	}
}

// Scaled up, a trace is past the size from which each job is one task on one node.
func TestALargeTraceWaitsAsASmallOneDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	waits := func(scale int) []any {
		random, at := rand.New(rand.NewPCG(1, 2)), 0
		trace := fmt.Sprintf("; MaxProcs: %d\n", 16*scale)
		for job := range 200 {
			at += random.IntN(60)
			runs := 1 + random.IntN(100)
			trace += fmt.Sprintf("%d %d -1 %d %d -1 -1 -1 %d -1 1 1 1 1 1 1 -1 -1\n", job, at, runs, scale*(1+random.IntN(16)), runs+random.IntN(100))
		}
		require.NoError(t, os.WriteFile("t.swf", []byte(trace), 0o600))
		s := decode(t, succeed(t, "run", "-json", "t.swf"))
		assert.Equal(t, scale > 1, s["starts"] == s["apps"])
		return []any{s["mean_wait_seconds"], s["max_wait_seconds"], s["end_seconds"]}
	}
	assert.Equal(t, waits(1), waits(2048))
}
