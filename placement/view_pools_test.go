package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func TestGuarantees(t *testing.T) {
	f := newFixture(t, queue.Config{Name: "own", Guarantee: resources.MustParseLimit("cpu=4, gpu=1")})
	n := f.node("n", "cpu=16, gpu=4, memory=64")
	own := func(id, demand string) *placement.Task {
		return f.taskIn("own", placement.TaskSpec{ID: id, Demand: vec(demand)})
	}
	first := own("first", "cpu=3")
	pool := f.View().PoolsOf(first.App())[0]
	one, two := f.task("one", "cpu=1, memory=64").Shape(), f.task("two", "cpu=2").Shape()
	f.start(n, first)
	require.True(t, f.View().Guarantees(pool, one), "exactly at the guarantee, which does not name memory")
	require.False(t, f.View().Guarantees(pool, two))

	gpus := f.start(n, own("gpus", "gpu=2"))
	require.False(t, f.View().Guarantees(pool, one), "above it in a resource that the shape does not ask for")
	f.update(evicting(gpus))
	require.False(t, f.View().Guarantees(pool, one))
	require.True(t, f.View().Assume(placement.VictimsGone).Guarantees(pool, one))
	f.end(gpus)

	f.reserve(own("waits", "cpu=1"), n)
	require.False(t, f.View().Guarantees(pool, one))
	require.True(t, f.View().Assume(placement.NoReservations).Guarantees(pool, one))
	require.False(t, f.View().Guarantees(pool, nil))
	require.False(t, f.View().Guarantees(nil, one))
}

func TestAQueueWithoutAGuaranteeGuaranteesNothing(t *testing.T) {
	f := newFixture(t)
	task := f.task("a", "cpu=1")
	require.False(t, f.View().Guarantees(f.View().PoolsOf(task.App())[0], task.Shape()))
}
