package placement_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Two proposals from one snapshot want the same node. The second conflicts, and is made again.
func Example() {
	now, ledger := time.Now(), placement.NewLedger(placement.Config{})
	check(ledger.PutNode(placement.NodeSpec{Name: "a", Capacity: resources.MustParse("cpu=4")}))
	check(ledger.PutNode(placement.NodeSpec{Name: "b", Capacity: resources.MustParse("cpu=4")}))
	three := resources.MustParse("cpu=3")
	_, err := ledger.Submit(now, placement.AppSpec{ID: "app", Tasks: []placement.TaskSpec{
		{ID: "first", Demand: three}, {ID: "second", Demand: three},
	}})
	check(err)

	set := placement.AllNodes(placement.Pack())
	propose := func(id string) placement.Proposal {
		draft, task := ledger.Snapshot().Draft(now), ledger.Task("app", id)
		for node := range set.Candidates(draft.View(), task.Shape()) {
			if draft.Place(task, node) == nil {
				break
			}
		}
		return draft.Proposal()
	}
	first, second := propose("first"), propose("second")
	check(ledger.Commit(first))
	if conflict, ok := errors.AsType[*placement.Conflict](ledger.Commit(second)); ok {
		fmt.Println(conflict)
		check(ledger.Commit(propose("second")))
	}
	fmt.Println(ledger.Snapshot().View().RunOf(ledger.Task("app", "second")).Node().Name())
	// Output:
	// app "app": task "second": node "a": not enough room (cpu=2)
	// b
}

// Anti-affinity: no two replicas share a node.
func ExampleConstraint() {
	apart := placement.Constraint{Key: "one replica a node", Allows: func(n placement.NodeState) bool {
		for run := range n.Runs() {
			if run.Value() == "replica" {
				return false
			}
		}
		return true
	}}
	now, ledger := time.Now(), placement.NewLedger(placement.Config{})
	check(ledger.PutNode(placement.NodeSpec{Name: "a"}))
	app, err := ledger.Submit(now, placement.AppSpec{ID: "db", Tasks: []placement.TaskSpec{
		{ID: "0", Constraints: []placement.Constraint{apart}, Value: "replica"},
		{ID: "1", Constraints: []placement.Constraint{apart}, Value: "replica"},
	}})
	check(err)

	snapshot := ledger.Snapshot()
	node, _ := snapshot.View().Node("a")
	draft := snapshot.Draft(now)
	for task := range snapshot.View().Tasks(app) {
		fmt.Println(draft.Place(task, node.Node()))
	}
	// Output:
	// <nil>
	// app "db": task "1": node "a": a constraint is not met ("one replica a node")
}

// A user's order, and a set that prefers one zone.
func ExampleByNode() {
	ledger := placement.NewLedger(placement.Config{})
	for _, n := range []struct{ name, zone, capacity string }{
		{"small", "east", "memory=8Gi"}, {"large", "east", "memory=64Gi"}, {"huge", "west", "memory=1Ti"},
	} {
		check(ledger.PutNode(placement.NodeSpec{Name: n.name, Capacity: resources.MustParse(n.capacity),
			Labels: map[string]string{"zone": n.zone}}))
	}
	_, err := ledger.Submit(time.Now(), placement.AppSpec{ID: "app", Tasks: []placement.TaskSpec{
		{ID: "cache", Demand: resources.MustParse("memory=4Gi")},
	}})
	check(err)

	mostMemory := placement.AllNodes(placement.ByNode(func(n placement.NodeState) int64 { return -n.Free("memory").Whole() }))
	set := placement.Else(placement.Domain(mostMemory, "zone", "east"), placement.Domain(mostMemory, "zone", "west"))
	for node := range set.Candidates(ledger.Snapshot().View(), ledger.Task("app", "cache").Shape()) {
		fmt.Println(node.Name())
	}
	// Output:
	// large
	// small
	// huge
}

// A reservation overlaps a run, and is ready when that has ended.
func ExampleDraft_Hold() {
	now, ledger := time.Now(), placement.NewLedger(placement.Config{})
	check(ledger.PutNode(placement.NodeSpec{Name: "a", Capacity: resources.MustParse("cpu=4")}))
	_, err := ledger.Submit(now, placement.AppSpec{ID: "app", Tasks: []placement.TaskSpec{
		{ID: "small", Demand: resources.MustParse("cpu=1")}, {ID: "large", Demand: resources.MustParse("cpu=4")},
	}})
	check(err)
	small, large := ledger.Task("app", "small"), ledger.Task("app", "large")

	draft := ledger.Snapshot().Draft(now)
	node, _ := draft.View().Node("a")
	a := node.Node()
	check(draft.Place(small, a))
	_, err = draft.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: placement.Need{Task: large}, Node: a})
	check(err)
	check(ledger.Commit(draft.Proposal()))

	view := ledger.View()
	fmt.Println(view.Ready(view.HoldOf(large)))
	_, err = ledger.End(view.RunOf(small).ID(), placement.Outcome{})
	check(err)
	fmt.Println(view.Ready(view.HoldOf(large)))
	// Output:
	// not enough room (cpu=1)
	// fits
}
