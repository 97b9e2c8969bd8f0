package main

import (
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
	"github.com/berth-scheduler/berth/resources"
)

func TestProposersPlaceEveryTaskOnItsKindOfNode(t *testing.T) {
	ledger := placement.NewLedger(placement.Config{})
	var out strings.Builder
	require.NoError(t, run(&out, ledger, 4))
	assert.Equal(t, 4, strings.Count(out.String(), "found no room for 0\n"))

	want := map[string]string{"plain": "cpu=16, memory=64Gi", "gpu": "cpu=8, memory=32Gi, gpu=4"}
	nodes := 0
	for n := range ledger.View().Nodes() {
		kind, _ := n.Node().Label("kind")
		assert.Equal(t, resources.MustParse(want[kind]).String(), n.Usage().Used.String(), n.Node().Name())
		nodes++
	}
	assert.Equal(t, 400, nodes)
}

func TestThePlugInsKeepTheirContracts(t *testing.T) {
	var options placementtest.Options
	for i := range 3 {
		options.Nodes = append(options.Nodes,
			placement.NodeSpec{Name: fmt.Sprint("plain-", i), Capacity: resources.MustParse("cpu=16, memory=64Gi"),
				Labels: map[string]string{"kind": "plain"}},
			placement.NodeSpec{Name: fmt.Sprint("gpu-", i), Capacity: resources.MustParse("cpu=16, memory=64Gi, gpu=4"),
				Labels: map[string]string{"kind": "gpu"}, Devices: []string{"gpu"}})
	}
	require.NoError(t, placementtest.CheckOrder(leastMemoryLeft, options))
	require.NoError(t, placementtest.CheckSet(func() placement.Set { return newGPUsLast(leastMemoryLeft()) }, options))
}

// interrupted lets a rival act once, after the proposer has taken its snapshot.
type interrupted struct {
	placement.Set
	rival func()
}

func (s interrupted) Candidates(v placement.View, shape *placement.Shape) iter.Seq[*placement.Node] {
	s.rival()
	return s.Set.Candidates(v, shape)
}

func TestAConflictIsCountedAndRetried(t *testing.T) {
	ledger := placement.NewLedger(placement.Config{})
	for _, n := range []struct{ name, kind, capacity string }{
		{"gpu", "gpu", "memory=2, gpu=1"}, {"large", "plain", "memory=3"}, {"small", "plain", "memory=2"},
	} {
		require.NoError(t, ledger.PutNode(placement.NodeSpec{Name: n.name, Capacity: resources.MustParse(n.capacity),
			Labels: map[string]string{"kind": n.kind}}))
	}
	two := resources.MustParse("memory=2")
	_, err := ledger.Submit(time.Now(), placement.AppSpec{ID: "app", Tasks: []placement.TaskSpec{
		{ID: "rival", Demand: two}, {ID: "retried", Demand: two}, {ID: "spilled", Demand: two}, {ID: "left", Demand: two},
	}})
	require.NoError(t, err)

	own := newGPUsLast(leastMemoryLeft())
	set := interrupted{own, sync.OnceFunc(func() { require.NoError(t, new(tally).place(ledger, own, ledger.Task("app", "rival"))) })}
	tasks := make(chan *placement.Task, 3)
	for _, id := range []string{"retried", "spilled", "left"} {
		tasks <- ledger.Task("app", id)
	}
	close(tasks)
	got, err := propose(ledger, set, tasks)
	require.NoError(t, err)
	assert.Equal(t, tally{placed: 2, unplaced: 1, conflicts: map[placement.Cause]int{placement.NoRoom: 1}}, got)
	for id, node := range map[string]string{"rival": "small", "retried": "large", "spilled": "gpu"} {
		assert.Equal(t, node, ledger.View().RunOf(ledger.Task("app", id)).Node().Name(), id)
	}
}
