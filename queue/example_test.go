package queue_test

import (
	"fmt"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func ExampleTree_Leaf() {
	tree, err := queue.New(queue.Config{Children: []queue.Config{{
		Name:     "users",
		Max:      resources.MustParseLimit("gpu=16"),
		Template: &queue.Config{Max: resources.MustParseLimit("gpu=2")},
	}}})
	if err != nil {
		panic(err)
	}
	leaf, err := tree.Leaf("root.users.ann")
	if err != nil {
		panic(err)
	}
	for _, quota := range leaf.Quotas("ann", nil) {
		fmt.Printf("%v [%v]\n", quota, quota.Max)
	}
	// Output:
	// queue root.users.ann [gpu=2]
	// queue root.users [gpu=16]
	// queue root []
}

// Two teams share eight GPUs in proportion to their guarantees.
func ExampleUsage() {
	tree, err := queue.New(queue.Config{Children: []queue.Config{
		{Name: "web", Guarantee: resources.MustParseLimit("gpu=1"), Max: resources.MustParseLimit("gpu=2")},
		{Name: "research", Guarantee: resources.MustParseLimit("gpu=3")},
	}})
	if err != nil {
		panic(err)
	}
	usage := queue.NewUsage(tree)
	cluster, gpu := resources.MustParse("gpu=8"), resources.MustParse("gpu=1")

	var requests []queue.Request
	for _, app := range []queue.App{{ID: "serve", Queue: "root.web"}, {ID: "train", Queue: "root.research"}} {
		if err := usage.Submit(app); err != nil {
			panic(err)
		}
		requests = append(requests, queue.Request{App: app.ID, Amount: gpu})
	}
	for i, ok := usage.Next(cluster, requests); ok; i, ok = usage.Next(cluster, requests) {
		if err := usage.Charge(requests[i].App, gpu); err != nil {
			panic(err)
		}
	}
	fmt.Println(usage.Used("root.web"), usage.Used("root.research"))
	fmt.Println(usage.Charge("serve", gpu))
	// Output:
	// gpu=2 gpu=6
	// queue root.web is short of gpu=1 under its limit of gpu=2
}
