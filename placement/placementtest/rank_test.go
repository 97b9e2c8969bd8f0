package placementtest_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
	"github.com/berth-scheduler/berth/queue"
)

type app = *placement.App

func ofRank(newFunc func() placement.RankFunc) check {
	return func(o placementtest.Options) error { return placementtest.CheckRankFunc(newFunc, o) }
}

func ofStatelessRank(f placement.RankFunc) check {
	return ofRank(func() placement.RankFunc { return f })
}

func runCount(v view, a app) int64  { return int64(len(slices.Collect(v.Runs(a)))) }
func taskCount(v view, a app) int64 { return int64(len(slices.Collect(v.Tasks(a)))) }

const notItsOwn = "the rank depends on more than its app"

var rankFaults = []plantedFault{
	{"a random rank", "the rank is not deterministic", ofStatelessRank(func(view, app) int64 { return rand.Int64() }), true},
	{"a remembered rank", "the rank is not pure", ofRank(func() placement.RankFunc {
		var keys sync.Map
		return func(v view, a app) int64 {
			key, _ := keys.LoadOrStore(a, runCount(v, a))
			return key.(int64)
		}
	}), false},
	{"a rank with scratch", "the rank is not safe for concurrent use", ofRank(func() placement.RankFunc {
		var scratch, calls atomic.Int64
		return func(v view, a app) int64 {
			if scratch.Store(runCount(v, a)); calls.Add(1)%16 == 0 {
				runtime.Gosched()
			}
			return scratch.Load()
		}
	}), true},
	{"a rank by the queue's usage", notItsOwn, ofStatelessRank(func(v view, a app) int64 {
		return v.PoolUsage(v.PoolsOf(a)[0]).Used.Get("cpu").Whole()
	}), false},
	{"a rank by the share of the cluster", notItsOwn, ofStatelessRank(func(v view, a app) int64 {
		return 1000 * v.AppUsage(a).Used.Get("cpu").Whole() / v.Capacity().Get("cpu").Whole()
	}), false},
	{"a rank by the room beside its runs", notItsOwn, ofStatelessRank(func(v view, a app) (free int64) {
		for run := range v.Runs(a) {
			n, _ := v.State(run.Node())
			free += freeCPU(n)
		}
		return free
	}), false},
	{"a rank by others' tasks, only while several of its own run", notItsOwn, ofStatelessRank(func(v view, a app) int64 {
		live, _ := v.TaskCounts()
		return runCount(v, a) / 2 * int64(live)
	}), false},
	{"a rank that expects a task", "the rank panics", ofStatelessRank(func(v view, a app) int64 { return runCount(v, a) / taskCount(v, a) }), false},
	{"a rank that cannot be made", "making the rank", ofRank(func() placement.RankFunc { panic("no configuration") }), false},
}

func TestSoundRanksPass(t *testing.T) {
	for name, rank := range map[string]placement.RankFunc{
		"runs":    runCount,
		"tasks":   taskCount,
		"holds":   func(v view, a app) int64 { return int64(len(v.Holds(a))) },
		"usage":   func(v view, a app) int64 { return v.AppUsage(a).Used.Get("cpu").Whole() },
		"arrival": func(_ view, a app) int64 { return -a.Submitted().Unix() },
		"victims": func(v view, a app) (count int64) {
			for run := range v.Runs(a) {
				if _, leaving := run.Eviction(); leaving {
					count++
				}
			}
			return count
		},
	} {
		assert.NoError(t, ofStatelessRank(rank)(withDatabases()), name)
	}
}

func TestARankIsVacuousWithoutAppsThatItTellsApart(t *testing.T) {
	urgentFirst := ofStatelessRank(func(_ view, a app) int64 {
		if _, urgent := a.Label("urgent"); urgent && a.Queue() == "root.batch" {
			return 0
		}
		return 1
	})
	options := short
	require.ErrorIs(t, urgentFirst(options), placementtest.ErrVacuous)

	options.Apps = []placement.AppSpec{{Queue: "root.batch"}, {Queue: "root.batch", Labels: map[string]string{"urgent": ""}}}
	require.ErrorIs(t, urgentFirst(options), placement.ErrUnknown)

	var err error
	options.Queues, err = queue.New(queue.Config{Name: "root", Children: []queue.Config{{Name: "batch"}}})
	require.NoError(t, err)
	require.NoError(t, urgentFirst(options))
}

func TestARanksCheckRefusesANilFunction(t *testing.T) {
	require.ErrorIs(t, placementtest.CheckRankFunc(nil, short), placement.ErrInvalid)
	require.ErrorIs(t, ofStatelessRank(nil)(short), placement.ErrInvalid)
}
