package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

func TestOnlyKeepsTheNamedResources(t *testing.T) {
	shape := newFixture(t).task("a", "cpu=2, gpu=1, memory=8").Shape()
	require.Equal(t, vec("cpu=2, memory=8"), shape.Only("memory", "cpu", "cpu", "disk").Demand())
	require.True(t, shape.Only().Demand().IsZero())
	require.Equal(t, vec("cpu=2, gpu=1, memory=8"), shape.Demand())
}

func TestOnlyKeepsTheSelectorAndDropsTheConstraints(t *testing.T) {
	f := newFixture(t)
	f.node("elsewhere", "cpu=8, memory=8", "zone", "b")
	f.node("cpus", "cpu=2, memory=1", "zone", "a")
	f.node("memory", "cpu=1, memory=8", "zone", "a")
	never := placement.Constraint{Key: "never", Allows: func(placement.NodeState) bool { return false }}
	shape := f.taskIn("default", placement.TaskSpec{ID: "a", Demand: vec("cpu=2, memory=8"),
		Selector: placement.Selector{"zone": {"a"}}, Constraints: []placement.Constraint{never}}).Shape()

	set := placement.AllNodes(placement.FirstFit())
	require.Equal(t, "cpus", placement.First(set, f.View(), shape.Only("cpu")).Name())
	require.Equal(t, "memory", placement.First(set, f.View(), shape.Only("memory")).Name())
	require.Nil(t, placement.First(set, f.View(), shape.Only("cpu", "memory")))
	require.Empty(t, shape.Only("cpu").Constraints())
	require.Equal(t, shape.Unconstrained().AppendPlace(nil), shape.Only("cpu").AppendPlace(nil))
}
