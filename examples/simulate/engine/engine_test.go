package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

func read(tb testing.TB, text string) *workload.Scenario {
	tb.Helper()
	scenario, err := workload.ReadScenario("test.yaml", strings.NewReader(text))
	require.NoError(tb, err)
	return scenario
}
