package bench_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func collect() *runtime.MemStats {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &stats
}

// fullCluster fills 5,000 nodes with 50 shapes, and leaves about so many tasks waiting.
func fullCluster(b *testing.B, waiting int) (*berth.Scheduler, []placement.RunID) {
	c := shapesCluster(placement.Pack())
	c.nodes = 5000
	apps := load{5000, 24 + waiting/5000, shapedTask}.specs(c)
	s := c.scheduler(b, berth.Config{})
	submitEmpty(b, s, apps)
	addTasks(b, s, apps)
	var runs []placement.RunID
	for _, d := range s.Schedule(epoch, berth.Options{}) {
		runs = append(runs, d.Run.ID())
	}
	require.GreaterOrEqual(b, s.Stats().Pending, waiting*3/4)
	return s, runs
}

// churn measures an end and the pass after it. The task waits again, so the backlog stays.
func churn(b *testing.B, now time.Time) {
	s, runs := fullCluster(b, 100000)
	random := rand.New(rand.NewPCG(1, 1))
	pass := func() {
		for decisions := s.Schedule(now, berth.Options{}); len(decisions) > 0; {
			evicted := false
			for _, d := range decisions {
				switch d.Kind {
				case berth.Start:
					runs = append(runs, d.Run.ID())
				case berth.Evict:
					evicted = s.End(now, d.Run.ID(), berth.Outcome{Cause: placement.Evicted, Retry: true}) == nil
				}
			}
			if decisions = nil; evicted {
				decisions = s.Schedule(now, berth.Options{})
			}
		}
	}
	pass()
	before := s.Stats()
	defer func() {
		b.ReportMetric(float64(s.Stats().Attempts-before.Attempts)/float64(b.N), "attempts/op")
		b.ReportMetric(float64(s.Stats().Evictions-before.Evictions)/float64(b.N), "evictions/op")
	}()
	for b.Loop() {
		i, last := random.IntN(len(runs)), len(runs)-1
		if err := s.End(now, runs[i], berth.Outcome{Retry: true}); err != nil {
			b.Fatal(err)
		}
		runs[i], runs = runs[last], runs[:last]
		pass()
	}
}

func BenchmarkChurn(b *testing.B) {
	b.Run("waited=0s", func(b *testing.B) { churn(b, epoch) })
	// By now every waiting task may evict, and each leaf reserves.
	b.Run("waited=10m", func(b *testing.B) { churn(b, epoch.Add(10*time.Minute)) })
}

func BenchmarkIdle(b *testing.B) {
	s, _ := fullCluster(b, 1000000)
	for b.Loop() {
		if len(s.Schedule(epoch, berth.Options{})) > 0 {
			b.Fatal("the cluster is not idle")
		}
	}
}

// BenchmarkSnapshot includes the change itself, since that is what copies.
func BenchmarkSnapshot(b *testing.B) {
	c := cluster{nodes: 50000, capacity: cpuAndMemory(16000, 64), fanout: 10, nodeOrder: placement.Spread()}
	apps := load{1000, 100, smallTask}.specs(c)
	s := c.scheduler(b, berth.Config{})
	submitEmpty(b, s, apps)
	addTasks(b, s, apps)
	decisions := s.Schedule(epoch, berth.Options{})
	i := 0
	for b.Loop() {
		d := &decisions[i%len(decisions)]
		require.NoError(b, s.End(epoch, d.Run.ID(), berth.Outcome{Retry: true}))
		*d = s.Schedule(epoch, berth.Options{})[0]
		s.Snapshot()
		i++
	}
}

// BenchmarkFork copies a full cluster with a backlog.
func BenchmarkFork(b *testing.B) {
	for _, tasksEach := range []int{1, 4} {
		b.Run(fmt.Sprint("tasks=", 10000*tasksEach), func(b *testing.B) {
			c := cluster{nodes: 1000, capacity: cpuAndMemory(8000*tasksEach, 32*tasksEach), fanout: 10}
			s := c.scheduler(b, berth.Config{})
			for _, app := range (load{10000, tasksEach, smallTask}).specs(c) {
				require.NoError(b, s.Submit(epoch, app))
			}
			require.Equal(b, 8000*tasksEach, count(s.Schedule(epoch, berth.Options{}), berth.Start))
			for b.Loop() {
				s.Fork()
			}
		})
	}
}

func BenchmarkMemory(b *testing.B) {
	c := cluster{nodes: 100000, capacity: cpuAndMemory(20000, 80), fanout: 10, appOrder: queue.Fair}
	l := load{20000, 100, smallTask}
	b.Run("state=full", func(b *testing.B) {
		for range b.N {
			start := collect().HeapAlloc
			s := c.scheduler(b, berth.Config{})
			empty := collect().HeapAlloc
			for _, app := range l.specs(c) {
				require.NoError(b, s.Submit(epoch, app))
			}
			b.ReportMetric(float64(collect().HeapAlloc-empty)/2e6, "B/waiting-task")
			require.Equal(b, 2000000, count(s.Schedule(epoch, berth.Options{}), berth.Start))
			b.ReportMetric(float64(collect().HeapAlloc-start)/(1<<20), "MiB-running")
			runtime.KeepAlive(s)
		}
	})
	b.Run("state=turnover", func(b *testing.B) {
		c.nodes = 1000
		apps := load{100, 100, smallTask}.specs(c)
		for range b.N {
			s := c.scheduler(b, berth.Config{})
			for round := 1; round <= 1000; round++ { // ten million starts and ends
				turnOver(b, s, apps)
				if round == 100 {
					b.ReportMetric(float64(collect().HeapAlloc)/(1<<20), "MiB-after-1M")
				}
			}
			b.ReportMetric(float64(collect().HeapAlloc)/(1<<20), "MiB-after-10M")
			runtime.KeepAlive(s)
		}
	})
}

// turnOver submits the apps, runs all their tasks and removes them.
func turnOver(b testing.TB, s *berth.Scheduler, apps []berth.AppSpec) {
	for _, app := range apps {
		require.NoError(b, s.Submit(epoch, app))
	}
	for _, d := range s.Schedule(epoch, berth.Options{}) {
		if err := s.End(epoch, d.Run.ID(), berth.Outcome{}); err != nil {
			b.Fatal(err)
		}
	}
	for _, app := range apps {
		require.NoError(b, s.RemoveApp(epoch, app.ID))
	}
}

func TestAPlacementAllocatesAtMostTwice(t *testing.T) {
	assert.LessOrEqual(t, allocationsPerPlacement(t, shapesCluster(placement.Pack()), shapedTask), 2.0)
}

// Without an index of its own, each search would list nodes with the label.
func TestACommonSelectorAllocatesLittleMore(t *testing.T) {
	c := shapesCluster(placement.Pack())
	c.labels = func(node int) map[string]string { return map[string]string{"pool": strconv.Itoa(node % 2)} }
	assert.LessOrEqual(t, allocationsPerPlacement(t, c, func(app int) berth.TaskSpec {
		task := shapedTask(app)
		task.Selector = placement.Selector{"pool": {strconv.Itoa(app % 2)}}
		return task
	}), 3.0)
}

func allocationsPerPlacement(t *testing.T, c cluster, task func(app int) berth.TaskSpec) float64 {
	c.nodes = 200
	apps := load{200, 22, task}.specs(c)
	s := c.scheduler(t, berth.Config{})
	submitEmpty(t, s, apps)
	before := collect().Mallocs
	addTasks(t, s, apps)
	started := count(s.Schedule(epoch, berth.Options{}), berth.Start)
	return float64(collect().Mallocs-before) / float64(started)
}
