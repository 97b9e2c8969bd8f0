package gang_test

import (
	"fmt"
	"log"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A gang holds its whole minimum in one rack, and a member that arrives later takes a place.
func Example() {
	now, gpus := time.Now(), resources.MustParse("gpu=8")
	ledger := placement.NewLedger(placement.Config{Observe: func(c placement.Change) {
		switch c.Kind {
		case placement.HoldMade:
			fmt.Println(c.Hold.Kind(), "on", c.Hold.Node().Name())
		case placement.RunStarted:
			fmt.Println(c.Run.Task().ID(), "starts on", c.Run.Node().Name())
		}
	}})
	for _, name := range []string{"a1", "b1", "b2"} {
		check(ledger.PutNode(placement.NodeSpec{Name: name, Capacity: gpus, Labels: map[string]string{"rack": name[:1]}}))
	}
	app, err := ledger.Submit(now, placement.AppSpec{ID: "train", Gang: &placement.GangSpec{
		Require: "rack",
		Groups:  []placement.GroupSpec{{Name: "workers", Min: 2, Demand: gpus}},
	}})
	check(err)

	var planner gang.Planner
	set := placement.AllNodes(placement.Pack())
	draft := ledger.Snapshot().Draft(now)
	if planner.Gather(draft, gang.Needs(draft.View(), app, nil), set) {
		check(ledger.Commit(draft.Proposal()))
	}

	members, err := ledger.AddTasks("train", placement.TaskSpec{ID: "worker-0", Group: "workers", Demand: gpus})
	check(err)
	draft = ledger.Snapshot().Draft(now)
	if gang.Replace(draft, members[0], set) {
		check(ledger.Commit(draft.Proposal()))
	}
	// Output:
	// placeholder on b1
	// placeholder on b2
	// worker-0 starts on b1
}

// A soft gang that is incomplete at its deadline lapses, and its members may then run one by one.
func ExampleExpire() {
	now, ledger := time.Now(), placement.NewLedger(placement.Config{})
	app, err := ledger.Submit(now, placement.AppSpec{ID: "etl", Gang: &placement.GangSpec{
		Timeout: time.Minute, Soft: true,
		Groups: []placement.GroupSpec{{Name: "executors", Min: 10, Demand: resources.MustParse("cpu=4")}},
	}})
	check(err)
	draft := ledger.Snapshot().Draft(now)
	gang.StartClock(draft, app)
	check(ledger.Commit(draft.Proposal()))

	for _, waited := range []time.Duration{59 * time.Second, time.Minute} {
		draft = ledger.Snapshot().Draft(now.Add(waited))
		fmt.Println("timed out after", waited, "-", gang.Expire(draft, app))
		check(ledger.Commit(draft.Proposal()))
	}
	state, _ := ledger.Snapshot().View().Gang(app)
	fmt.Println(state.Clock().Phase)
	// Output:
	// timed out after 59s - false
	// timed out after 1m0s - true
	// lapsed
}
