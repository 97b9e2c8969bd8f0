package placement_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func contendedFixture(t *testing.T) (*fixture, []*placement.Task) {
	f := newFixture(t, queue.Config{Name: "limited", Max: resources.MustParseLimit("cpu=12")})
	var tasks []*placement.Task
	for i := range 60 {
		demand := vec([]string{"cpu=1", "cpu=2, gpu=1", "cpu=1, gpu=0.4"}[i%3])
		tasks = append(tasks, f.taskIn([]string{"default", "limited"}[i%2], placement.TaskSpec{ID: fmt.Sprint(i), Demand: demand}))
	}
	return f, tasks
}

// changeNode removes, resizes or cordons one of a few nodes.
func changeNode(r *rand.Rand, l *placement.Ledger) {
	spec := nodeSpec(fmt.Sprint("n", r.IntN(8)), fmt.Sprintf("cpu=%d, gpu=2", 2+r.IntN(6)))
	if spec.Cordoned = r.IntN(6) == 0; r.IntN(5) == 0 {
		_ = l.RemoveNode(spec.Name) // it may be gone already
	} else {
		must(0, l.PutNode(spec))
	}
}

// contend starts, evicts or ends a few tasks from one snapshot.
func contend(r *rand.Rand, l *placement.Ledger, set placement.Set, tasks []*placement.Task) error {
	snapshot := l.Snapshot()
	d := snapshot.Draft(epoch)
	for range 1 + r.IntN(3) {
		task := oneOf(r.IntN, tasks...)
		switch run := d.View().RunOf(task); {
		case run == nil:
			_ = d.Place(task, placement.First(set, d.View(), task.Shape()))
		case r.IntN(2) == 0:
			_ = evicting(run)(d)
		case run == snapshot.View().RunOf(task):
			must(l.End(run.ID(), placement.Outcome{Cause: placement.Failed, Retry: true}))
		}
	}
	runtime.Gosched() // lets the snapshot go stale, even on one core
	return l.Commit(d.Proposal())
}

func TestConcurrentCommitsEqualTheirSerialReplay(t *testing.T) {
	f, tasks := contendedFixture(t)
	set := placement.AllNodes(placement.Pack())
	var group sync.WaitGroup
	conflicts := make([]int, 8)
	for i := range conflicts {
		group.Go(func() {
			r := rand.New(rand.NewPCG(uint64(i), 0))
			for range 300 {
				if r.IntN(10) == 0 {
					changeNode(r, f.Ledger)
				}
				if err := contend(r, f.Ledger, set, tasks); errors.As(err, new(*placement.Conflict)) {
					conflicts[i]++
				} else {
					assert.NoError(t, err)
				}
			}
		})
	}
	group.Wait()
	assert.Positive(t, slices.Max(conflicts))
	assert.Greater(t, len(f.observed), 100)
	requireSums(t, f.View())

	// Each start must be acceptable at its place in the order, on its node as that was then.
	serial, _ := contendedFixture(t)
	for _, c := range f.observed {
		task := serial.Task(c.App.ID(), c.Run.Task().ID())
		switch c.Kind {
		case placement.RunStarted:
			require.Equal(t, c.Run.Record(), serial.start(serial.put(c.Run.Node().Spec()), task).Record())
		case placement.RunEvicted:
			serial.update(evicting(serial.View().RunOf(task)))
		default:
			require.NotNil(t, must(serial.End(c.Run.ID(), placement.Outcome{Cause: c.Cause, Retry: true})))
		}
	}
	for _, n := range serial.View().Facts().Nodes {
		if _, ok := f.View().Node(n.Name); !ok {
			require.NoError(t, serial.RemoveNode(n.Name))
		}
	}
	for n := range f.View().Nodes() {
		serial.put(n.Node().Spec())
	}
	assert.Equal(t, describeAll(serial.View()), describeAll(f.View()))
}

func TestASnapshotIsFrozenWhileOthersDraftAndWrite(t *testing.T) {
	w := newWorld(1, 3)
	for range 10 {
		snapshot := w.ledger.Snapshot()
		want := describeAll(snapshot.View())
		var group sync.WaitGroup
		for range 3 {
			author := &world{Rand: rand.New(rand.NewPCG(w.Uint64(), 0))}
			group.Go(func() {
				for range 5 {
					author.scribble(snapshot.Draft(epoch))
					assert.Equal(t, want, describeAll(snapshot.View()))
				}
			})
		}
		for range 20 {
			w.step()
		}
		group.Wait()
	}
}
