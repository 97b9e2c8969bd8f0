package placement_test

import (
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A task without a GPU goes to the fuller node under Pack, and takes the CPU
// that the node's second GPU needs. LeastWaste has seen what GPU tasks ask for.
func ExampleLeastWaste() {
	const train, compile = "cpu=8, gpu=1", "cpu=8"
	nodesFor := func(order placement.Order, demands ...string) (names []string) {
		ledger, set, now := placement.NewLedger(placement.Config{}), placement.AllNodes(order), time.Unix(0, 0)
		check(ledger.PutNode(placement.NodeSpec{Name: "lean", Capacity: resources.MustParse("cpu=16, gpu=2"), Devices: []string{"gpu"}}))
		check(ledger.PutNode(placement.NodeSpec{Name: "rich", Capacity: resources.MustParse("cpu=32, gpu=2"), Devices: []string{"gpu"}}))
		for i, demand := range demands {
			id := fmt.Sprint(i)
			_, err := ledger.Submit(now, placement.AppSpec{ID: id, Tasks: []placement.TaskSpec{{ID: id, Demand: resources.MustParse(demand)}}})
			check(err)
			task, name := ledger.Task(id, id), "nowhere"
			if node := placement.First(set, ledger.View(), task.Shape()); node != nil {
				check(ledger.Update(now, func(d *placement.Draft) error { return d.Place(task, node) }))
				name = node.Name()
			}
			names = append(names, name)
		}
		return names
	}
	fmt.Println(nodesFor(placement.Pack(), train, compile, train, train, train))
	fmt.Println(nodesFor(placement.LeastWaste("gpu"), train, compile, train, train, train))
	// Output:
	// [lean lean rich rich nowhere]
	// [lean rich lean rich rich]
}
