package workload_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

func ExampleReadScenario() {
	s, err := workload.ReadScenario("nightly.yaml", strings.NewReader(`
nodes: [{name: n, count: 4, resources: {gpu: 8}}]
apps:
  - {name: train, count: 2, every: 1m, tasks: [{count: 16, resources: {gpu: 1}, runs: 1h}]}
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, app := range s.Apps {
		for _, group := range app.Tasks {
			fmt.Println(app.Arrival(group), app.TaskName(group, group.Count-1), group.Lasts())
		}
	}

	_, err = workload.ReadScenario("typo.yaml", strings.NewReader("settings: {polcy: pack}"))
	fmt.Println(err)
	// Output:
	// 0s train-0/task/15 1h0m0s
	// 1m0s train-1/task/15 1h0m0s
	// typo.yaml:1: unknown key "polcy": did you mean "policy"?
}
