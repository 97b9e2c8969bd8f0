package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/internal/testdata/shared"
	"github.com/berth-scheduler/berth/placement"
)

func loadTrace(tb testing.TB, name string) *workload.Scenario {
	tb.Helper()
	scenario, err := workload.Load(shared.Path(tb, "data/swf/"+name))
	require.NoError(tb, err)
	return scenario
}

func TestFirstFitOnTheAlibabaTrace(t *testing.T) {
	pack, err := workload.LoadPack(
		shared.Path(t, "data/openb/openb_node_list_gpu_node.csv"), shared.Path(t, "data/openb/openb_pod_list_default.csv"))
	require.NoError(t, err)
	pack, err = pack.Shuffle(42).Inflate(1.3, 42)
	require.NoError(t, err)
	summary, err := engine.Pack(pack, engine.Options{Order: placement.FirstFit})
	require.NoError(t, err)
	assert.InDelta(t, 94.5, summary.GPUAllocatedPercent, 0.3)
}
