package filekind_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/filekind"
)

func TestKindsAreToldApart(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: kueue.x-k8s.io/v1beta1\nkind: ClusterQueue":        "Kueue",
		`{"apiVersion": "scheduling.volcano.sh/v1beta1"}`:               "Volcano",
		"apiVersion: v1\nkind: Pod":                                     "Kubernetes",
		"apiVersion: v1\ndata:\n  queues.yaml: |\n    partitions:":      "YuniKorn",
		"<?xml version='1.0'?>\n<allocations>":                          "fair-scheduler",
		"<configuration><property><name> yarn.scheduler.capacity.root.": "capacity-scheduler.xml",
		"<configuration><property><name>fs.defaultFS":                   "Hadoop",
		"yarn.scheduler.capacity.root.queues=a":                         "not as XML",
		"\n<!DOCTYPE html><p>partitions:":                               "web page",
		"name,cpu_milli,num_gpu\n":                                      "simulate pack",
		"job_id,num_gpu,duration\r\n":                                   "CSV",
		"<pools/>":                                                      "XML",
		"PK\x03\x04":                                                    "spreadsheet",
		"# JobID\nnodes: []":                                            "scenario",
		`{"meta": {"plugin": {"type": "openapi/dbv0.0.39"}}}`:           "Slurm's JSON",
		"NodeName=n[1-4] CPUs=8":                                        "slurm.conf",
		"Cluster - 'main':Fairshare=1":                                  "sacctmgr",
		"User|JobID|Submit":                                             "Slurm's sacct",
		"7|2024-01-02T03:04:05|ann":                                     "Slurm's sacct",
		"01/02/2024 03:04:05;E;7.head;user=ann":                         "PBS",
		`"JOB_FINISH" "10.1" 1`:                                         "LSF",
		strings.Repeat(" -1", 18) + "\r\n":                              "Standard Workload",
	} {
		assert.Contains(t, filekind.Of([]byte(text)), want, text)
	}
	assert.Empty(t, filekind.Of([]byte("partitons: []")))
}

func TestAnExpectedKindIsNotForeign(t *testing.T) {
	both := []byte("# as in partitions: of the queue file\nnodes: []")
	require.NoError(t, filekind.Foreign(both, "", filekind.Scenario))
	require.NoError(t, filekind.Foreign([]byte("anything"), "", filekind.Scenario))
	require.EqualError(t, filekind.Foreign(both, "want a trace", filekind.Trace), "this looks like YuniKorn's queues; want a trace")
}
