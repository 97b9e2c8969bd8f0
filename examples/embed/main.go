// Embed is a whole small resource manager. It runs commands as subprocesses of
// this machine, under queues with guarantees, and enforces run limits and evictions.
//
//	go run ./examples/embed
//
// A batch job borrows both cores and is evicted when the web queue wants its
// guarantee back. It runs again afterwards. A third job overruns its limit.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := demo(ctx, log.New(os.Stdout, "", log.Lmicroseconds))
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func demo(ctx context.Context, events *log.Logger) error {
	s, err := newScheduler(2 * time.Second)
	if err != nil {
		return err
	}
	one, two := resources.MustParse("cpu=1"), resources.MustParse("cpu=2")
	jobs := make(chan job, 3)
	jobs <- job{name: "report", queue: "root.batch", demand: two, command: []string{"sleep", "1"}}
	jobs <- job{name: "request", queue: "root.web", demand: one, command: []string{"sleep", "0.3"}}
	jobs <- job{name: "runaway", queue: "root.batch", demand: one, command: []string{"sleep", "60"}, limit: time.Second / 2}
	close(jobs)
	return newManager(s, events, os.Stdout).serve(ctx, jobs)
}

// newScheduler describes this machine as one node. The web queue may reclaim all of it at once.
func newScheduler(grace time.Duration) (*berth.Scheduler, error) {
	queues, err := queue.New(queue.Config{Name: "root", Children: []queue.Config{
		{Name: "web", Guarantee: resources.MustParseLimit("cpu=2")},
		{Name: "batch"},
	}})
	if err != nil {
		return nil, err
	}
	s, err := berth.New(berth.Config{Queues: queues, PreemptionDelay: new(time.Duration(0)), Grace: &grace})
	if err != nil {
		return nil, err
	}
	return s, s.PutNode(berth.NodeSpec{Name: "local", Capacity: resources.MustParse("cpu=2")})
}
