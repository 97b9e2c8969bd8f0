package bench_test

import (
	"math"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// A chooser picks a node of a set for a shape, as [placement.First] does.
type chooser func(placement.Set, placement.View, *placement.Shape) *placement.Node

func propose(s *berth.Scheduler, choose chooser) {
	for turn := range s.Turns(epoch) {
		draft := turn.Draft()
		if node := choose(turn.Set, draft.View(), turn.Task.Shape()); node != nil && draft.Place(turn.Task, node) == nil {
			_ = turn.Commit(draft.Proposal()) // after a conflict, the turn comes again
		}
	}
}

func withProposers(proposers int, choose chooser) func(*berth.Scheduler) []berth.Decision {
	return func(s *berth.Scheduler) []berth.Decision {
		var all sync.WaitGroup
		for range proposers {
			all.Go(func() { propose(s, choose) })
		}
		all.Wait()
		return s.Flush()
	}
}

func schedule(s *berth.Scheduler) []berth.Decision { return s.Schedule(epoch, berth.Options{}) }

// measurePass times one pass alone, in which all the tasks start.
func measurePass(b *testing.B, c cluster, l load, pass func(*berth.Scheduler) []berth.Decision) {
	apps := l.specs(c)
	measure(b, "placement", func() func() int {
		s := c.scheduler(b, berth.Config{})
		submitEmpty(b, s, apps)
		addTasks(b, s, apps)
		return func() int {
			started := count(pass(s), berth.Start)
			require.Equal(b, l.apps*l.tasksEach, started)
			return started
		}
	})
}

func proposersCluster() cluster {
	return cluster{nodes: 5000, capacity: cpuAndMemory(16000, 64), fanout: 10, appOrder: queue.Fair, nodeOrder: placement.Spread()}
}

// BenchmarkTurns compares Schedule with a proposer that places as it does.
func BenchmarkTurns(b *testing.B) {
	c, l := proposersCluster(), load{10000, 5, smallTask}
	b.Run("by=Schedule", func(b *testing.B) { measurePass(b, c, l, schedule) })
	b.Run("by=proposer", func(b *testing.B) { measurePass(b, c, l, withProposers(1, placement.First)) })
}

// bestOfSome scores the first 16 nodes that fit, and spends microseconds on each, as a small learned model would.
func bestOfSome(set placement.Set, v placement.View, shape *placement.Shape) (best *placement.Node) {
	lowest, left := math.Inf(1), 16
	for n := range set.Candidates(v, shape) {
		state, _ := v.State(n)
		score := float64(state.Free("cpu").Whole())
		for range 200 {
			score += math.Sin(score) / 1000
		}
		if score < lowest {
			best, lowest = n, score
		}
		if left--; left == 0 {
			break
		}
	}
	return best
}

// BenchmarkProposers needs two cores.
func BenchmarkProposers(b *testing.B) {
	for proposers := 1; proposers <= 2; proposers++ {
		b.Run("proposers="+strconv.Itoa(proposers), func(b *testing.B) {
			measurePass(b, proposersCluster(), load{10000, 2, smallTask}, withProposers(proposers, bestOfSome))
		})
	}
}

// BenchmarkSpreadRule times the submission and the pass.
func BenchmarkSpreadRule(b *testing.B) {
	c := cluster{nodes: 3000, capacity: cpuAndMemory(16000, 64), fanout: 1, labels: func(node int) map[string]string {
		return map[string]string{"zone": strconv.Itoa(node % 3), "rack": strconv.Itoa(node / 20)}
	}}
	web := placement.Selector{"app": {"web"}}
	for _, with := range []struct {
		name  string
		rules []placement.Rule
	}{
		{"over=zones", []placement.Rule{placement.SpreadOver("zone", web, 1)}},
		{"over=racks", []placement.Rule{placement.SpreadOver("rack", web, 1)}},
		{"over=nodes", []placement.Rule{placement.SpreadOver("", web, 1)}},
		{"over=zones,apart=nodes", []placement.Rule{placement.SpreadOver("zone", web, 1), placement.Apart("", web)}},
	} {
		task := berth.TaskSpec{Demand: cpuAndMemory(1000, 4), Labels: map[string]string{"app": "web"}, Rules: with.rules}
		app := berth.AppSpec{ID: "web", Queue: c.leaf(0), Tasks: copies(task, 1000)}
		b.Run(with.name, func(b *testing.B) {
			measure(b, "replica", func() func() int {
				s := c.scheduler(b, berth.Config{})
				return func() int {
					require.NoError(b, s.Submit(epoch, app))
					require.Equal(b, 1000, count(schedule(s), berth.Start))
					return 1000
				}
			})
		})
	}
}
