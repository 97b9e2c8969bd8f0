package placement_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

// costlyScore packs, and spends microseconds on it, as a small learned model would.
func costlyScore(n placement.NodeState) int64 {
	x := float64(n.Free("cpu").Whole())
	for range 200 {
		x += math.Sin(x) / 1000
	}
	return int64(1000 * x)
}

// A chooser picks a node for a task, for one of two streams of work.
type chooser func(v placement.View, shape *placement.Shape, stream int) *placement.Node

var proposerStyles = []struct {
	name string
	make func(score func(placement.NodeState) int64) chooser
}{
	// As kube-scheduler does: score a few nodes that fit. All the costly work is the proposer's own.
	{"sampled", func(score func(placement.NodeState) int64) chooser {
		fitting := placement.AllNodes(placement.FirstFit())
		return func(v placement.View, shape *placement.Shape, _ int) (best *placement.Node) {
			lowest, left := int64(math.MaxInt64), 16
			for n := range fitting.Candidates(v, shape) {
				state, _ := v.State(n)
				if s := score(state); s < lowest {
					best, lowest = n, s
				}
				if left--; left == 0 {
					break
				}
			}
			return best
		}
	}},
	// The library indexes the score. Each proposer's index scores every node that anyone has changed.
	{"indexed", func(score func(placement.NodeState) int64) chooser {
		all := placement.AllNodes(placement.ByNode(score))
		return func(v placement.View, shape *placement.Shape, _ int) *placement.Node {
			return placement.First(all, v, shape)
		}
	}},
	// As before, but each stream has a zone of its own, so no node is scored twice and none is contended.
	{"zoned", func(score func(placement.NodeState) int64) chooser {
		all := placement.AllNodes(placement.ByNode(score))
		zones := []placement.Set{placement.Domain(all, "zone", "0"), placement.Domain(all, "zone", "1")}
		return func(v placement.View, shape *placement.Shape, stream int) *placement.Node {
			return placement.First(zones[stream], v, shape)
		}
	}},
}

// BenchmarkProposers fills 500 nodes with 4,000 tasks, from one goroutine or
// two. A proposal has one task or eight, and is made again after a conflict.
func BenchmarkProposers(b *testing.B) {
	for _, style := range proposerStyles {
		for _, batch := range []int{1, 8} {
			for _, proposers := range []int{1, 2} {
				b.Run(fmt.Sprintf("style=%s/batch=%d/proposers=%d", style.name, batch, proposers), func(b *testing.B) {
					var scores, conflicts atomic.Int64
					placed := 0
					for b.Loop() {
						b.StopTimer()
						ledger, tasks := proposersCluster(b)
						choose := style.make(func(n placement.NodeState) int64 { scores.Add(1); return costlyScore(n) })
						b.StartTimer()
						var group sync.WaitGroup
						for p := range proposers {
							group.Go(func() {
								for stream := p; stream < 2; stream += proposers {
									for part := range slices.Chunk(tasks[stream*len(tasks)/2:][:len(tasks)/2], batch) {
										conflicts.Add(placeAll(b, ledger, part, choose, stream))
									}
								}
							})
						}
						group.Wait()
						placed += len(tasks)
					}
					b.ReportMetric(float64(placed)/b.Elapsed().Seconds(), "placements/s")
					b.ReportMetric(float64(conflicts.Load())/float64(conflicts.Load()+int64(placed/batch)), "conflicts/commit")
					b.ReportMetric(float64(scores.Load())/float64(placed), "scores/placement")
				})
			}
		}
	}
}

func proposersCluster(b *testing.B) (*placement.Ledger, []*placement.Task) {
	ledger := placement.NewLedger(placement.Config{})
	for i := range 500 {
		require.NoError(b, ledger.PutNode(nodeSpec(fmt.Sprint(i), "cpu=32, memory=128Gi", "zone", fmt.Sprint(i%2))))
	}
	var tasks []*placement.Task
	for i := range 100 {
		app, demand := placement.AppSpec{ID: fmt.Sprint(i)}, vec(fmt.Sprintf("cpu=%d, memory=4Gi", 1+i%4))
		for j := range 40 {
			app.Tasks = append(app.Tasks, placement.TaskSpec{ID: fmt.Sprint(j), Demand: demand})
		}
		tasks = slices.AppendSeq(tasks, ledger.View().Tasks(must(ledger.Submit(epoch, app))))
	}
	return ledger, tasks
}

func placeAll(b *testing.B, ledger *placement.Ledger, tasks []*placement.Task, choose chooser, stream int) (conflicts int64) {
	for ; ; conflicts++ {
		d := ledger.Snapshot().Draft(epoch)
		for _, task := range tasks {
			if err := d.Place(task, choose(d.View(), task.Shape(), stream)); err != nil {
				b.Error(err)
				return conflicts
			}
		}
		if ledger.Commit(d.Proposal()) == nil {
			return conflicts
		}
	}
}
