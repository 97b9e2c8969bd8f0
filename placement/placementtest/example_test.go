package placementtest_test

import (
	"fmt"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
	"github.com/berth-scheduler/berth/resources"
)

func ExampleCheckOrder() {
	bestFit := func() placement.Order {
		return placement.ByNode(func(n placement.NodeState) int64 { return n.Free("memory").Whole() })
	}
	fmt.Println(placementtest.CheckOrder(bestFit, placementtest.Options{}))
	// Output: <nil>
}

// This constraint reads the whole rack, and at first does not say so.
func ExampleCheckConstraint() {
	onePerRack := placement.Constraint{Key: "one db per rack", Allows: func(n placement.NodeState) bool {
		rack, _ := n.Node().Label("rack")
		for neighbour := range n.View().Domain("rack", rack) {
			for run := range neighbour.Runs() {
				if run.Value() == "db" {
					return false
				}
			}
		}
		return true
	}}
	newConstraint := func() placement.Constraint { return onePerRack }
	options := placementtest.Options{Tasks: []placement.TaskSpec{
		{ID: "db", Demand: resources.MustParse("cpu=2"), Value: "db"},
		{ID: "web", Demand: resources.MustParse("cpu=1")},
	}}
	fmt.Println(placementtest.CheckConstraint(newConstraint, options))

	onePerRack.Scope, onePerRack.Domain = placement.ScopeDomain, "rack"
	fmt.Println(placementtest.CheckConstraint(newConstraint, options))
	// Output:
	// placementtest: the constraint looks beyond its scope
	// 	seed 0, step 9: "db-step9" gets its run on "n11"
	// 	its answer for "n10" became false, though that node has not changed
	// <nil>
}
