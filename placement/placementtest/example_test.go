package placementtest_test

import (
	"fmt"
	"time"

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

// This function says how long it holds out in all, and not for how much longer.
func ExampleCheckSetFunc() {
	rackFirst := func(r placement.Request) (placement.Set, time.Duration) {
		if r.Waited < time.Minute {
			return placement.Domain(r.Set, "rack", "r1"), time.Minute
		}
		return nil, 0
	}
	fmt.Println(placementtest.CheckSetFunc(func() placement.SetFunc { return rackFirst }, placementtest.Options{}))
	// Output:
	// placementtest: the set function changes its answer before its holdOut ends
	// 	seed 0, step 0: the nodes have joined
	// 	for the task "small-0" of "app-0-tasks", which has waited 1m0s
	// 	after 1ms, it holds out for 1m0s and offers ["n1" "n2" "n3"]
	// 	after 1m0s, it holds out for 0s and offers ["n1" "n2" "n3" "n4" "n5" "n6" "n7" "n8" "n9" "n10" "n11" "n12"]
	// 	those are for the shape {cpu=500m, memory=1Gi} at step 0
}

func ExampleCheckRankFunc() {
	leastUseFirst := func(v placement.View, app *placement.App) int64 { return v.AppUsage(app).Used.Get("cpu").Whole() }
	fmt.Println(placementtest.CheckRankFunc(func() placement.RankFunc { return leastUseFirst }, placementtest.Options{}))
	// Output: <nil>
}
