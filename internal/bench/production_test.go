package bench_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/btree"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var slow = flag.Bool("slow", false, "also run the production cluster with fair share, which may take hours")

const (
	productionNodes   = 5000
	productionBacklog = 50000 // tasks
	parents           = 20
	leavesEach        = 10
)

// A production is a full cluster with a steady backlog, and the host that keeps it so.
type production struct {
	*berth.Scheduler
	b      *testing.B
	random *rand.Rand
	// runLimit draws that of the next app.
	runLimit func(*rand.Rand) time.Duration

	now     time.Time
	endings *btree.BTreeG[ending]
	ends    map[placement.RunID]time.Time
	left    map[string]int // each app's tasks that have not finished
	waiting int
	apps    int
}

type ending struct {
	at  time.Time
	run *placement.Run
}

func endsBefore(a, b ending) bool {
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.run.ID() < b.run.ID()
}

func productionQueues() queue.Config {
	guarantee := resources.MustParseLimit("cpu=1200, gpu=30")
	var root queue.Config
	for p := range parents {
		parent := queue.Config{Name: "p" + strconv.Itoa(p)}
		for l := range leavesEach {
			order := []queue.Order{queue.FIFO, queue.Fair}[l%2]
			parent.Children = append(parent.Children, queue.Config{Name: "l" + strconv.Itoa(l), Guarantee: guarantee, Order: order})
		}
		root.Children = append(root.Children, parent)
	}
	return root
}

func newProduction(b *testing.B, settings sharing, runLimit func(*rand.Rand) time.Duration) *production {
	s, err := berth.New(berth.Config{Queues: settings.tree(b, productionQueues())})
	require.NoError(b, err)
	kinds := slices.Concat(slices.Repeat([]string{"cpu=64, memory=256Gi"}, 6),
		[]string{"cpu=32, memory=128Gi", "cpu=64, memory=1024Gi", "cpu=96, memory=768Gi, gpu=8", "cpu=96, memory=768Gi, gpu=8"})
	for i := range productionNodes {
		require.NoError(b, s.PutNode(berth.NodeSpec{Name: "node-" + strconv.Itoa(i), Capacity: resources.MustParse(kinds[i%len(kinds)])}))
	}
	return &production{Scheduler: s, b: b, random: rand.New(rand.NewPCG(1, 1)), runLimit: runLimit, now: epoch,
		endings: btree.NewG(16, endsBefore), ends: map[placement.RunID]time.Time{}, left: map[string]int{}}
}

// nextApp draws a job: a few small tasks, a task with GPUs or much memory, or a gang. Hardly two ask for the same memory.
func (p *production) nextApp() berth.AppSpec {
	cpus, gibibytesEach, gpus, tasks, isGang := 2<<p.random.IntN(4), 3, 0, 1+p.random.IntN(3), false
	switch kind := p.random.IntN(100); {
	case kind < 8:
		gpus, tasks = 1<<p.random.IntN(4), 1
		cpus = 8 * gpus
	case kind < 12:
		cpus, gibibytesEach, tasks = 32, 20, 1
	case kind < 16:
		cpus, tasks, isGang = 32, 2<<p.random.IntN(4), true
	case kind < 17:
		cpus, gpus, tasks, isGang = 64, 8, 2<<p.random.IntN(3), true
	}
	mebibytes := cpus * (gibibytesEach*1024 - 512 + p.random.IntN(1024))
	demand := resources.MustParse(fmt.Sprintf("cpu=%d, memory=%dMi, gpu=%d", cpus, mebibytes, gpus))
	task := berth.TaskSpec{Demand: demand, RunLimit: p.runLimit(p.random)}
	p.apps++
	app := berth.AppSpec{ID: "app-" + strconv.Itoa(p.apps), Queue: fmt.Sprintf("root.p%d.l%d", p.random.IntN(parents), p.random.IntN(leavesEach))}
	if isGang {
		task.Group, app.Gang = "workers", &berth.GangSpec{Groups: []berth.GroupSpec{{Name: "workers", Min: tasks, Demand: demand}}}
	}
	app.Tasks = copies(task, tasks)
	return app
}

func (p *production) topUp() {
	for p.waiting < productionBacklog {
		app := p.nextApp()
		require.NoError(p.b, p.Submit(p.now, app))
		p.waiting, p.left[app.ID] = p.waiting+len(app.Tasks), len(app.Tasks)
	}
}

func (p *production) endAt(run *placement.Run, at time.Time) {
	p.endings.Delete(ending{p.ends[run.ID()], run})
	p.ends[run.ID()] = at
	p.endings.ReplaceOrInsert(ending{at, run})
}

// pass runs one and returns how long it took. A run lasts for a part of its limit that is the same throughout its app.
func (p *production) pass() time.Duration {
	began := time.Now()
	decisions := p.Schedule(p.now, berth.Options{})
	took := time.Since(began)
	for _, d := range decisions {
		switch d.Kind {
		case berth.Start:
			p.waiting--
			part := 0.2 + 0.8*rand.New(rand.NewPCG(d.App.Sequence(), 0)).Float64()
			p.endAt(d.Run, p.now.Add(time.Duration(part*float64(d.Run.Task().RunLimit()))))
		case berth.Evict:
			p.endAt(d.Run, p.now.Add(10*time.Second))
		}
	}
	return took
}

// advance reports the ends up to a time, and submits as much as has started.
func (p *production) advance(to time.Time) {
	p.now = to
	for next, ok := p.endings.Min(); ok && !next.at.After(to); next, ok = p.endings.Min() {
		p.endings.DeleteMin()
		delete(p.ends, next.run.ID())
		_, evicted := next.run.Eviction()
		require.NoError(p.b, p.End(to, next.run.ID(), berth.Outcome{Retry: evicted}))
		app := next.run.Task().App().ID()
		if evicted {
			p.waiting++
		} else if p.left[app]--; p.left[app] == 0 {
			delete(p.left, app)
			require.NoError(p.b, p.RemoveApp(to, app))
		}
	}
	p.topUp()
}

// measureProduction lets the cluster fill and age, and then times a pass after each end.
func measureProduction(b *testing.B, settings sharing, runLimit func(*rand.Rand) time.Duration) {
	p := newProduction(b, settings, runLimit)
	for p.now.Before(epoch.Add(time.Hour)) {
		p.advance(p.now.Add(5 * time.Minute))
		p.pass()
	}
	before := p.Stats()
	var passes []time.Duration
	for b.Loop() {
		next, _ := p.endings.Min()
		p.advance(next.at)
		passes = append(passes, p.pass())
	}
	slices.Sort(passes)
	b.ReportMetric(float64(passes[len(passes)/2].Microseconds()), "median-µs/pass")
	b.ReportMetric(float64(passes[len(passes)*99/100].Microseconds()), "p99-µs/pass")
	after := p.Stats()
	b.ReportMetric(float64(after.Attempts-before.Attempts)/float64(b.N), "attempts/op")
	b.ReportMetric(float64(after.Starts-before.Starts)/float64(b.N), "starts/op")
	b.ReportMetric(float64(after.Evictions-before.Evictions)/float64(b.N), "evictions/op")
}

func BenchmarkProduction(b *testing.B) {
	b.Run("limits=equal", func(b *testing.B) {
		measureProduction(b, sharing{}, func(*rand.Rand) time.Duration { return 2 * time.Hour })
	})
	b.Run("limits=distinct", func(b *testing.B) {
		withEachSharing(b, func(b *testing.B, settings sharing) {
			if settings.fairShare && !*slow {
				b.Skip("needs -slow")
			}
			measureProduction(b, settings, func(random *rand.Rand) time.Duration {
				return 10*time.Minute + time.Duration(random.Int64N(int64(220*time.Minute)))
			})
		})
	})
}
