package engine_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/placement"
)

// An order that keeps work off GPU nodes for as long as others have room, against the scenario's own.
func Example() {
	scenario, err := workload.ReadScenario("example.yaml", strings.NewReader(`
nodes:
  - {name: with-gpu, resources: {cpu: 8, gpu: 1}}
  - {name: plain, resources: {cpu: 8}}
apps:
  - {name: build, tasks: [{resources: {cpu: 8}, runs: 1h}]}
  - {name: train, at: 10m, tasks: [{resources: {cpu: 4, gpu: 1}, runs: 1h}]}
`))
	if err != nil {
		log.Fatal(err)
	}
	gpusLast := func() placement.Order {
		return placement.ByNode(func(n placement.NodeState) int64 { return n.Free("gpu").Whole() })
	}
	for _, options := range []engine.Options{{}, {Order: gpusLast}} {
		summary, err := engine.Run(scenario, options)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("longest wait:", summary.MaxWaitSeconds, "s")
	}
	// Output:
	// longest wait: 3000 s
	// longest wait: 0 s
}
