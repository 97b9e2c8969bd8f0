package bench_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
)

// A savedCluster is full, has a backlog, and has been saved once. Its store only counts.
type savedCluster struct {
	*berth.Scheduler
	runs           []*placement.Run
	random         *rand.Rand
	records, bytes int
}

// newSavedCluster has an app, 16 runs and 4 waiting tasks for each node.
func newSavedCluster(b testing.TB, nodes int) *savedCluster {
	c := cluster{nodes: nodes, capacity: cpuAndMemory(16000, 64), fanout: 10}
	s := &savedCluster{Scheduler: c.scheduler(b, berth.Config{}), random: rand.New(rand.NewPCG(1, 1))}
	for _, app := range (load{nodes, 20, smallTask}).specs(c) {
		require.NoError(b, s.Submit(epoch, app))
	}
	for _, d := range s.Schedule(epoch, berth.Options{}) {
		s.runs = append(s.runs, d.Run)
	}
	require.Len(b, s.runs, 16*nodes)
	require.NoError(b, s.Save(func([]berth.Record) error { return nil }))
	return s
}

// replaceARun has one task finish, one arrive and one start.
func (s *savedCluster) replaceARun(b testing.TB) {
	i := s.random.IntN(len(s.runs))
	ended := s.runs[i]
	require.NoError(b, s.End(epoch, ended.ID(), berth.Outcome{}))
	next := berth.TaskSpec{ID: ended.ID().String(), Demand: ended.Shape().Demand()}
	require.NoError(b, s.AddTasks(epoch, ended.Task().App().ID(), next))
	s.runs[i] = s.Schedule(epoch, berth.Options{})[0].Run
}

func (s *savedCluster) write(records []berth.Record) error {
	s.records += len(records)
	for _, r := range records {
		s.bytes += len(r.Key) + len(r.Value)
	}
	return nil
}

// BenchmarkSave measures an end, an arrival, a pass and a Save, and reports the Save's part too.
// The rest includes copying the rows that the last Save's snapshot shares.
func BenchmarkSave(b *testing.B) {
	for _, nodes := range []int{500, 5000, 50000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			s := newSavedCluster(b, nodes)
			collect()
			var saving time.Duration
			for b.Loop() {
				s.replaceARun(b)
				began := time.Now()
				require.NoError(b, s.Save(s.write))
				saving += time.Since(began)
			}
			b.ReportMetric(float64(saving)/float64(b.N), "save-ns/op")
			b.ReportMetric(float64(s.records)/float64(b.N), "records/op")
			b.ReportMetric(float64(s.bytes)/float64(b.N), "written-B/op")
		})
	}
}

func TestASaveGivesAndAllocatesNoMoreInALargerCluster(t *testing.T) {
	const passes = 200
	allocations := func(nodes int) float64 {
		s := newSavedCluster(t, nodes)
		each := testing.AllocsPerRun(passes-1, func() { // it adds one to warm up
			s.replaceARun(t)
			require.NoError(t, s.Save(s.write))
		})
		require.LessOrEqual(t, s.records, 6*passes, "two runs, three tasks and the ledger")
		return each
	}
	require.Less(t, allocations(2000), 1.25*allocations(100), "only the tables' depth may add to it")
}
