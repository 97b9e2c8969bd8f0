package main

import (
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
)

const proposers = 4

func cluster(t *testing.T, proposers int) *scheduler {
	t.Helper()
	s, err := newCluster(berth.Config{}, proposers)
	require.NoError(t, err)
	return s
}

// tally submits apps and plays for a while. It counts the decisions as "time kind app", with the rack if the task has data.
func tally(t *testing.T, s *scheduler, from, until time.Duration, apps ...berth.AppSpec) map[string]int {
	t.Helper()
	for _, app := range apps {
		require.NoError(t, s.Submit(start.Add(from), app))
	}
	counts := map[string]int{}
	require.NoError(t, play(s, start.Add(from), start.Add(until), func(at time.Time, d berth.Decision) {
		line := fmt.Sprint(at.Sub(start), " ", d.Kind, " ", d.App.ID())
		if data, ok := d.Run.Task().Label(dataLabel); ok {
			where, _ := d.Run.Node().Label(rackLabel)
			if strings.Contains(data, d.Run.Node().Name()) {
				where = "its data"
			}
			line += " at " + where
		}
		counts[line]++
	}))
	return counts
}

func TestATaskHoldsOutForItsNodeAndThenItsRack(t *testing.T) {
	assert.Equal(t, map[string]int{"0s start scan at its data": 2, "3s start scan at a": 2, "8s start scan at b": 4},
		tally(t, cluster(t, proposers), 0, time.Minute, job("scan", "root.batch", 9, "a1")))
}

func TestATaskThatHoldsOutLetsOthersPassAndTakesItsNodeOnceThatIsFree(t *testing.T) {
	s := cluster(t, proposers)
	tally(t, s, 0, time.Second, job("first", "root.batch", 4, "a1,b2"))
	assert.Equal(t, map[string]int{"1s start plain": 2},
		tally(t, s, time.Second, 2*time.Second, job("scan", "root.batch", 2, "a1"), job("plain", "root.batch", 2, "")))
	require.NoError(t, s.RemoveApp(start.Add(2*time.Second), "first"))
	assert.Equal(t, map[string]int{"2s start scan at its data": 2}, tally(t, s, 2*time.Second, time.Minute))
}

func TestTheEarliestDeadlineGoesFirst(t *testing.T) {
	apps := []berth.AppSpec{job("whenever", "root.batch", 8, ""),
		due(job("weekly", "root.batch", 8, ""), 24*time.Hour), due(job("hourly", "root.batch", 6, ""), time.Hour)}
	assert.Equal(t, map[string]int{"0s start hourly": 6, "0s start weekly": 2}, tally(t, cluster(t, 1), 0, time.Minute, apps...))

	// Turns go out in that order, but those that are out race for the room.
	got := tally(t, cluster(t, proposers), 0, time.Minute, apps...)
	assert.GreaterOrEqual(t, got["0s start hourly"], 6-(proposers-1))
	assert.Equal(t, 8, got["0s start hourly"]+got["0s start weekly"])
}

func TestAGangStartsWholeOrNotAtAll(t *testing.T) {
	s := cluster(t, proposers)
	tally(t, s, 0, time.Second, job("filler", "root.batch", 6, ""))
	assert.Empty(t, tally(t, s, time.Second, time.Minute, asGang(job("train", "root.batch", 3, ""))))
	require.NoError(t, s.RemoveTask(start.Add(time.Minute), "filler", "0"))
	assert.Equal(t, map[string]int{"1m0s start train": 3}, tally(t, s, time.Minute, 2*time.Minute))
}

func TestBerthEvictsForWhatFitsNowhere(t *testing.T) {
	for _, claimant := range []berth.AppSpec{job("owner", "root.prod", 3, ""), asGang(job("owner", "root.prod", 3, ""))} {
		s := cluster(t, proposers)
		tally(t, s, 0, time.Second, job("borrower", "root.batch", 8, ""))
		assert.Equal(t, map[string]int{"31s evict borrower": 3, "31s start owner": 3}, tally(t, s, time.Second, time.Minute, claimant))
	}
}

func TestATaskEvictsOnlyOnceItHasStoppedHoldingOut(t *testing.T) {
	s, err := newCluster(berth.Config{PreemptionDelay: new(time.Duration(0))}, proposers)
	require.NoError(t, err)
	tally(t, s, 0, time.Second, job("borrower", "root.batch", 8, ""))
	assert.Empty(t, tally(t, s, time.Second, 9*time.Second, job("owner", "root.prod", 1, "a1")))
	assert.Equal(t, 1, tally(t, s, 9*time.Second, time.Minute)["9s evict borrower"])
}

// A meeting is a set that holds up the first search of each proposer until all have drafts.
type meeting struct {
	placement.Set
	searches atomic.Int32
	all      sync.WaitGroup
}

func (m *meeting) Candidates(v placement.View, shape *placement.Shape) iter.Seq[*placement.Node] {
	if m.searches.Add(1) <= proposers {
		m.all.Done()
		m.all.Wait()
	}
	return m.Set.Candidates(v, shape)
}

func TestProposersDraftAtOnceAndThoseThatCollideGoAgain(t *testing.T) {
	set := &meeting{Set: placement.AllNodes(placement.Pack())}
	set.all.Add(proposers)
	s, err := newCluster(berth.Config{Set: set}, proposers)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"0s start wide": proposers}, tally(t, s, 0, time.Second, job("wide", "root.batch", proposers, "")))
	assert.EqualValues(t, 2, s.Stats().Conflicts, "all four chose the first node, which holds two")
}

func TestThePlugInsKeepTheirContracts(t *testing.T) {
	options := placementtest.Options{
		Steps: 100,
		Tasks: []placement.TaskSpec{{Demand: slot, Labels: map[string]string{dataLabel: "n2,n7"}}, {Demand: slot}},
		Apps:  []placement.AppSpec{due(berth.AppSpec{}, time.Hour), {}},
	}
	require.NoError(t, placementtest.CheckSetFunc(func() placement.SetFunc { return nearData }, options))
	require.NoError(t, placementtest.CheckRankFunc(func() placement.RankFunc { return earliestDeadline }, options))
}

func TestTheStoryDoesWhatItsTitlesSay(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out))
	for line, count := range map[string]int{
		` 0s  start "scan"`: 2, ` 3s  start "scan"`: 2, ` 8s  start "scan"`: 2,
		`1m0s  start "hourly"`: 2, `2m30s  evict`: 3, `2m30s  start "train"`: 3,
	} {
		assert.Equal(t, count, strings.Count(out.String(), line), "%s in\n%s", line, &out)
	}
}
