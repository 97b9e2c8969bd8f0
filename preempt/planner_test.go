package preempt_test

import (
	"errors"
	"fmt"
	"log"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A queue takes back its guarantee from one that has borrowed the whole node.
func ExamplePlanner() {
	now := time.Date(2030, time.January, 1, 9, 0, 0, 0, time.UTC)
	queues, err := queue.New(queue.Config{Name: "root", Children: []queue.Config{
		{Name: "batch"},
		{Name: "web", Guarantee: resources.MustParseLimit("cpu=2")},
	}})
	if err != nil {
		log.Fatal(err)
	}
	two := resources.MustParse("cpu=2")
	ledger, err := placement.Restore(now, placement.Config{Queues: queues}, placement.Facts{
		Nodes: []placement.NodeSpec{{Name: "a", Capacity: resources.MustParse("cpu=4")}},
		Apps: []placement.AppSpec{
			{ID: "crawl", Queue: "root.batch", Tasks: []placement.TaskSpec{{ID: "old", Demand: two}, {ID: "new", Demand: two}}},
			{ID: "shop", Queue: "root.web", Tasks: []placement.TaskSpec{{ID: "first", Demand: two}, {ID: "second", Demand: two}}},
		},
		Runs: []placement.RunRecord{
			{ID: 1, App: "crawl", Task: "old", Node: "a", Started: now.Add(-time.Hour)},
			{ID: 2, App: "crawl", Task: "new", Node: "a", Started: now.Add(-time.Minute)},
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	var planner preempt.Planner
	for _, id := range []string{"first", "second"} {
		draft := ledger.Snapshot().Draft(now)
		plan, miss := planner.Plan(draft, preempt.Claim{Needs: []placement.Need{{Task: ledger.Task("shop", id)}}, Grace: 30 * time.Second})
		if miss != nil {
			fmt.Printf("%s waits: %v by %v\n", id, miss.Kind, miss.Excess)
			continue
		}
		if err := ledger.Commit(draft.Proposal()); err != nil {
			log.Fatal(err)
		}
		victim := plan.Victims[0]
		fmt.Printf("%s evicts %s (%s) and holds room on %s\n", id, victim.Run.Task().ID(), victim.Ground, plan.Earmarks[0].Node().Name())
	}
	// Output:
	// first evicts new (reclaim) and holds room on a
	// second waits: above guarantee by cpu=2
}

// twoClaimants has runs of one CPU in "loan" on a full node, and the pending tasks b/0 and c/0 in "own".
func twoClaimants(t *testing.T, loan, own string) *placement.Ledger {
	queues, err := queue.New(queue.Config{Name: "root", Children: []queue.Config{
		{Name: "loan", Guarantee: resources.MustParseLimit(loan)}, {Name: "own", Guarantee: resources.MustParseLimit(own)},
	}})
	require.NoError(t, err)
	cpu := resources.MustParse("cpu=1")
	one := []placement.TaskSpec{{ID: "0", Demand: cpu}}
	ledger, err := placement.Restore(dayOne, placement.Config{Queues: queues}, placement.Facts{
		Nodes: []placement.NodeSpec{{Name: "n0", Capacity: cpu}, {Name: "n1", Capacity: cpu}},
		Apps: []placement.AppSpec{
			{ID: "a", Queue: "root.loan", Tasks: []placement.TaskSpec{{ID: "0", Demand: cpu}, {ID: "1", Demand: cpu}}},
			{ID: "b", Queue: "root.own", Tasks: one}, {ID: "c", Queue: "root.own", Tasks: one},
		},
		Runs: []placement.RunRecord{{ID: 1, App: "a", Task: "0", Node: "n0"}, {ID: 2, App: "a", Task: "1", Node: "n1"}},
	})
	require.NoError(t, err)
	return ledger
}

func claimFor(l *placement.Ledger, app string) preempt.Claim {
	return preempt.Claim{Needs: []placement.Need{{Task: l.Task(app, "0")}}}
}

func TestTwoPlansThatShareAVictimGiveOneCommitAndOneConflict(t *testing.T) {
	ledger := twoClaimants(t, "", "cpu=2")
	snapshot, apps := ledger.Snapshot(), [2]string{"b", "c"}
	var errs [2]error
	var planners sync.WaitGroup
	for i, app := range apps {
		planners.Go(func() {
			d := snapshot.Draft(dayOne)
			new(preempt.Planner).Plan(d, claimFor(ledger, app))
			errs[i] = ledger.Commit(d.Proposal())
		})
	}
	planners.Wait()
	require.NotEqual(t, errs[0] == nil, errs[1] == nil)
	var conflict *placement.Conflict
	require.ErrorAs(t, errors.Join(errs[:]...), &conflict)
	require.Equal(t, placement.VictimClaimed, conflict.Cause)

	loser := apps[0]
	if errs[0] == nil {
		loser = apps[1]
	}
	require.Empty(t, ledger.View().Holds(ledger.View().App(loser)))
	plan, _ := new(preempt.Planner).Plan(ledger.Snapshot().Draft(dayOne), claimFor(ledger, loser))
	require.Equal(t, []string{"a/0 {cpu=1} on n0, reclaim", "earmark for " + loser + " {cpu=1} on n0"}, describe(plan))
}

func TestABadClaimIsAMiss(t *testing.T) {
	ledger, other := twoClaimants(t, "", "cpu=2"), twoClaimants(t, "", "cpu=2")
	b, c := claimFor(ledger, "b").Needs[0], claimFor(ledger, "c").Needs[0]
	for name, claim := range map[string]preempt.Claim{
		"no needs":         {},
		"an empty need":    {Needs: []placement.Need{{}}},
		"another ledger's": claimFor(other, "b"),
		"a running task":   claimFor(ledger, "a"),
		"one task twice":   {Needs: []placement.Need{b, b}},
		"two apps":         {Needs: []placement.Need{b, c}},
		"an invalid set":   {Needs: []placement.Need{b}, Set: placement.Among(nil, "n0")},
	} {
		t.Run(name, func(t *testing.T) {
			d := ledger.Snapshot().Draft(dayOne)
			_, miss := new(preempt.Planner).Plan(d, claim)
			require.NotNil(t, miss)
			require.Zero(t, d.Proposal().Len())
		})
	}
}
