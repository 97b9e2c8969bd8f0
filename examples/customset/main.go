// Customset places tasks with a user's own set and order, from several
// goroutines that propose against one ledger, and counts their conflicts.
//
//	go run ./examples/customset
//
// The counts differ from run to run, since they depend on how the goroutines interleave.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

func main() {
	ledger := placement.NewLedger(placement.Config{})
	if err := run(os.Stdout, ledger, 4); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, ledger *placement.Ledger, proposers int) error {
	tasks, err := populate(ledger)
	if err != nil {
		return err
	}
	set := newGPUsLast(leastMemoryLeft())
	tallies, errs := make([]tally, proposers), make([]error, proposers)
	var group sync.WaitGroup
	for i := range proposers {
		group.Go(func() { tallies[i], errs[i] = propose(ledger, set, tasks) })
	}
	group.Wait()
	for i, t := range tallies {
		fmt.Fprintf(out, "proposer %d placed %d tasks and found no room for %d\n", i, t.placed, t.unplaced)
		for _, cause := range slices.Sorted(maps.Keys(t.conflicts)) {
			fmt.Fprintf(out, "  retried %d: %v\n", t.conflicts[cause], cause)
		}
	}
	return errors.Join(errs...)
}

// populate adds 200 nodes of each kind, and tasks that fill the plain nodes and all GPUs.
func populate(ledger *placement.Ledger) (<-chan *placement.Task, error) {
	const nodes = 200
	plain, gpu := resources.MustParse("cpu=16, memory=64Gi"), resources.MustParse("cpu=16, memory=64Gi, gpu=4")
	serve, train := resources.MustParse("cpu=2, memory=8Gi"), resources.MustParse("cpu=1, memory=4Gi, gpu=0.5")
	app := placement.AppSpec{ID: "mixed"}
	for i := range nodes {
		err := errors.Join(
			ledger.PutNode(placement.NodeSpec{Name: fmt.Sprint("gpu-", i), Capacity: gpu, Devices: []string{"gpu"},
				Labels: map[string]string{"kind": "gpu"}}),
			ledger.PutNode(placement.NodeSpec{Name: fmt.Sprint("plain-", i), Capacity: plain,
				Labels: map[string]string{"kind": "plain"}}))
		if err != nil {
			return nil, err
		}
	}
	for i := range 8 * nodes {
		app.Tasks = append(app.Tasks,
			placement.TaskSpec{ID: fmt.Sprint("serve-", i), Demand: serve},
			placement.TaskSpec{ID: fmt.Sprint("train-", i), Demand: train})
	}
	submitted, err := ledger.Submit(time.Now(), app)
	if err != nil {
		return nil, err
	}
	tasks := make(chan *placement.Task, len(app.Tasks))
	for task := range ledger.Snapshot().View().Tasks(submitted) {
		tasks <- task
	}
	close(tasks)
	return tasks, nil
}
