package gang_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

const one = "cpu=1"

var (
	hard      = placement.GangSpec{Timeout: timeout}
	soft      = placement.GangSpec{Timeout: timeout, Soft: true}
	startOnly = placement.GangSpec{Timeout: timeout, StartOnly: true}
)

func TestTheMinimumIsOneProposalLargestFirst(t *testing.T) {
	c := newCluster(t, "cpu=4", "cpu=2")
	app := c.submit(hard, group("small", 2, one), group("large", 1, "cpu=4"))
	require.True(t, c.gather(app))
	var made []string
	for _, h := range c.View().Facts().Holds {
		made = append(made, h.Group+" "+h.Kind.String()+" on "+h.Node)
	}
	assert.Equal(t, []string{"large placeholder on n0", "small placeholder on n1", "small placeholder on n1"}, made)
	assert.True(t, gang.Complete(c.View(), app))
	assert.Empty(t, c.needs(app))
}

func TestAGangThatDoesNotFitHoldsNothing(t *testing.T) {
	c := newCluster(t, "cpu=3", "cpu=3")
	app := c.submit(hard, group("g", 3, "cpu=2"))
	assert.False(t, c.gather(app))
	assert.Zero(t, c.clock(app))
}

func TestOfTwoRivalGangsOneGetsAllAndTheOtherNothing(t *testing.T) {
	c := newCluster(t, "cpu=2", "cpu=2")
	winner, loser := c.submit(hard, group("g", 3, one)), c.submit(hard, group("g", 3, one))
	stale := c.draft()
	require.True(t, c.gatherOn(stale, loser))
	require.True(t, c.gather(winner))
	requireCause(t, placement.HeldForOthers, c.Commit(stale.Proposal()))
	assert.Empty(t, c.nodesOf(loser))
}

func TestRivalGathersDoNotDoubleThePlaces(t *testing.T) {
	c := newCluster(t, "cpu=8")
	app := c.submit(hard, group("g", 2, one))
	early := c.draft()
	require.True(t, c.gatherOn(early, app))
	c.arrive(app, "g", one, one)
	late := c.draft()
	require.True(t, c.gatherOn(late, app))

	require.NoError(t, c.Commit(early.Proposal()))
	requireCause(t, placement.NotPending, c.Commit(early.Proposal()))
	require.NoError(t, c.Commit(late.Proposal()))
	assert.Equal(t, placement.Progress{Running: 2, Made: 2, Replaced: 2}, c.progress(app))
}

func TestMembersThatAreThereNeedNoPlaceholder(t *testing.T) {
	c := newCluster(t, "cpu=3")
	app := c.submit(hard, group("g", 3, one))
	c.arrive(app, "g", one, one)
	require.True(t, c.gather(app))
	assert.Equal(t, placement.Progress{Running: 2, Held: 1, Made: 1}, c.progress(app))

	c.arrive(app, "g", one)
	assert.Equal(t, 1, c.replaceAll(app))
	assert.Equal(t, placement.Progress{Running: 3, Made: 1, Replaced: 1}, c.progress(app))
}

func TestNeedsCountOnlyTheMembersThatArePresent(t *testing.T) {
	c := newCluster(t, "cpu=3")
	app := c.submit(hard, group("g", 2, one))
	members := c.arrive(app, "g", one, one)
	needs := gang.Needs(c.View(), app, func(member *placement.Task) bool { return member == members[1] })
	assert.Equal(t, []placement.Need{{Group: firstGroup(app), Task: members[1]}, {Group: firstGroup(app)}}, needs)
}

func TestAMemberReplacesOnlyItsOwnGroupsPlaceholder(t *testing.T) {
	c := newCluster(t, one, one)
	app := c.submit(hard, group("driver", 1, one), group("worker", 1, one))
	require.True(t, c.gather(app))
	workers := c.arrive(app, "worker", one, one)
	assert.Equal(t, 1, c.replaceAll(app))
	assert.Equal(t, "n1", c.View().RunOf(workers[0]).Node().Name())
	requireCause(t, placement.HeldForOthers, c.place(workers[1], "n0"))
}

func TestNoMemberStartsBeforeEveryPlaceIsReady(t *testing.T) {
	c := newCluster(t, one, one)
	blocker := c.occupy("n1", one, 0)
	app := c.submit(hard, group("g", 2, one))
	members := c.arrive(app, "g", one)
	c.reserve(app, "n0", "n1")
	assert.False(t, c.promote(app))
	assert.Zero(t, c.replaceAll(app))
	requireCause(t, placement.GangIncomplete, c.place(members[0], "n0"))

	c.end(blocker.Task(), placement.Finished)
	assert.True(t, c.promote(app))
	assert.Equal(t, 1, c.replaceAll(app))
}

func TestGatherGivesUpReservationsThatItNoLongerNeeds(t *testing.T) {
	for _, reserved := range []string{"n0", ""} { // on a node, or of quota alone
		c := newCluster(t, "cpu=2")
		c.occupy("n0", one, 0)
		app := c.submit(hard, group("g", 2, one))
		c.reserve(app, reserved, reserved)
		require.False(t, c.gather(app))
		require.False(t, c.promote(app))

		c.now = c.now.Add(time.Second)
		c.node("n1", one, nil)
		require.True(t, c.gather(app))
		assert.Equal(t, placement.Progress{Held: 2, Made: 4, Released: 2}, c.progress(app))
		assert.Equal(t, epoch.Add(timeout), c.clock(app).Deadline, "the clock runs on")
	}
}

func TestAMemberOfAnotherSize(t *testing.T) {
	for name, c := range map[string]struct {
		nodes              []string
		member, node, held string
	}{
		"returns the difference":  {[]string{"cpu=4"}, one, "n0", "cpu=2"},
		"takes the difference":    {[]string{"cpu=5"}, "cpu=3", "n0", "cpu=2"},
		"goes to another place":   {[]string{"cpu=4", "cpu=3"}, "cpu=3", "n1", "cpu=2"},
		"costs its group nothing": {[]string{"cpu=4", "cpu=2"}, "cpu=3", "", "cpu=4"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newCluster(t, c.nodes...)
			app := l.submit(hard, group("g", 2, "cpu=2"))
			require.True(t, l.gather(app))
			member := l.arrive(app, "g", c.member)[0]
			require.Equal(t, c.node != "", apply(l, func(d *placement.Draft) bool { return gang.Replace(d, member, l.set) }))
			assert.Equal(t, c.held, l.View().AppUsage(app).Held.String())
			if c.node != "" {
				assert.Equal(t, c.node, l.View().RunOf(member).Node().Name())
			}
		})
	}
}

func TestAMemberThatIsTooLargeDoesNotKeepAStartOnlyGangFromGathering(t *testing.T) {
	c := newCluster(t, "cpu=2")
	app := c.submit(placement.GangSpec{StartOnly: true}, group("g", 2, one))
	c.arrive(app, "g", "cpu=9", one)
	require.True(t, c.gather(app))
	assert.Equal(t, placement.Progress{Running: 1, Held: 1, Made: 1}, c.progress(app))
}

func TestAnyOtherGangWaitsForAMemberThatIsTooLarge(t *testing.T) {
	for _, spec := range []placement.GangSpec{{}, {StartOnly: true, Exact: true}} {
		c := newCluster(t, "cpu=2")
		app := c.submit(spec, group("g", 2, one))
		c.arrive(app, "g", "cpu=9", one)
		require.False(t, c.gather(app))
		c.node("large", "cpu=9", nil)
		require.True(t, c.gather(app))
		assert.Equal(t, placement.Progress{Running: 2}, c.progress(app))
	}
}

func TestMembersAboveTheMinimumAreOrdinaryTasks(t *testing.T) {
	c := newCluster(t, "cpu=3")
	app := c.submit(hard, group("g", 2, one))
	members := c.arrive(app, "g", one, one, one)
	require.True(t, c.gather(app))
	assert.True(t, c.View().Pending(members[2]))
	require.NoError(t, c.place(members[2], "n0"))
	assert.NoError(t, c.evict(members[0]))
}

func TestTheClockStartsOnce(t *testing.T) {
	c := newCluster(t, "cpu=4")
	timed, untimed := c.submit(hard, group("g", 1, one)), c.submit(placement.GangSpec{}, group("g", 1, one))
	c.now = epoch.Add(time.Hour)
	require.True(t, c.gather(timed) && c.gather(untimed))
	deadline := c.now.Add(timeout)
	c.now = c.now.Add(time.Second)
	c.follow(gang.StartClock, timed)
	assert.Equal(t, deadline, c.clock(timed).Deadline)

	assert.False(t, c.expire(untimed, 1000*time.Hour))
	assert.Equal(t, placement.Progress{Held: 1, Made: 1}, c.progress(untimed))
}

func TestAStaleProposalDoesNotMoveTheDeadline(t *testing.T) {
	c := newCluster(t, one)
	app := c.submit(hard, group("g", 1, one))
	stale := c.Snapshot().Draft(epoch.Add(time.Second))
	require.True(t, c.gatherOn(stale, app))
	c.follow(gang.StartClock, app)
	require.NoError(t, c.Commit(stale.Proposal()))
	assert.Equal(t, epoch.Add(timeout), c.clock(app).Deadline)
}

func TestAnIncompleteGangTimesOut(t *testing.T) {
	for phase, spec := range map[placement.Phase]placement.GangSpec{placement.Broken: hard, placement.Lapsed: soft} {
		c := newCluster(t, one, one)
		c.occupy("n1", one, 0)
		app := c.submit(spec, group("g", 2, one))
		member := c.arrive(app, "g", one)[0]
		c.reserve(app, "n0", "n1")
		require.False(t, c.expire(app, timeout-1))
		require.True(t, c.expire(app, 1))
		assert.Equal(t, phase, c.clock(app).Phase)
		assert.Equal(t, placement.Progress{Missing: 2, Made: 2, TimedOut: 2}, c.progress(app))
		assert.Empty(t, c.needs(app))
		assert.False(t, c.expire(app, timeout))
		if err := c.place(member, "n0"); spec.Soft {
			assert.NoError(t, err)
		} else {
			requireCause(t, placement.GangIncomplete, err)
		}
	}
}

func TestACompleteGangLosesOnlyUnusedPlaceholders(t *testing.T) {
	c := newCluster(t, "cpu=3")
	app := c.submit(hard, group("g", 3, one))
	c.arrive(app, "g", one)
	require.True(t, c.gather(app))
	assert.False(t, c.expire(app, timeout))
	assert.Equal(t, placement.Progress{Running: 1, Waived: 2, Made: 2, TimedOut: 2}, c.progress(app))
	assert.Empty(t, c.needs(app))
	assert.NoError(t, c.place(c.arrive(app, "g", one)[0], "n0"), "a late member is an ordinary task")
}

func TestAGangForWhichNoMemberCameWaitsForOne(t *testing.T) {
	c := newCluster(t, "cpu=2")
	app := c.submit(hard, group("g", 2, one))
	require.True(t, c.gather(app))
	assert.False(t, c.expire(app, timeout))
	assert.Equal(t, placement.Dormant, c.clock(app).Phase)
	assert.Empty(t, c.needs(app))

	requireCause(t, placement.GangIncomplete, c.place(c.arrive(app, "g", one)[0], "n0"))
	require.True(t, c.gather(app))
	assert.Equal(t, placement.Clock{Deadline: c.now.Add(timeout)}, c.clock(app))
}

func TestStaleExpiryDoesNotFailACompleteGang(t *testing.T) {
	for _, spec := range []placement.GangSpec{hard, soft} {
		c := newCluster(t, "cpu=2")
		app := c.submit(spec, group("g", 2, one))
		c.follow(gang.StartClock, app)
		stale := c.Snapshot().Draft(epoch.Add(timeout))
		require.True(t, gang.Expire(stale, app))
		require.True(t, c.gather(app))
		require.Error(t, c.Commit(stale.Proposal()))
		assert.Empty(t, c.clock(app).Phase)
	}
}

func TestALostPlaceholder(t *testing.T) {
	for name, c := range map[string]struct {
		members []string
		want    placement.Progress
	}{
		"before a start releases the rest": {nil, placement.Progress{Missing: 3, Made: 3, Lost: 1, Released: 2}},
		"later is sought alone":            {[]string{one}, placement.Progress{Running: 1, Held: 1, Missing: 1, Made: 2, Lost: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newCluster(t, one, one, one, one)
			app := l.submit(hard, group("g", 3, one))
			l.arrive(app, "g", c.members...)
			require.True(t, l.gather(app))
			require.NoError(t, l.RemoveNode("n2"))
			l.follow(gang.PlaceLost, app)
			assert.Equal(t, c.want, l.progress(app))
			assert.Len(t, l.needs(app), c.want.Missing)
			require.True(t, l.gather(app))
			assert.Equal(t, []string{"n0", "n1", "n3"}, l.nodesOf(app))
		})
	}
}

// running returns a gang of two on n0 and n1, whose first deadline is behind it.
func running(t *testing.T, spec placement.GangSpec) (*cluster, *placement.App, []*placement.Task) {
	c := newCluster(t, one, one)
	app := c.submit(spec, group("g", 2, one))
	members := c.arrive(app, "g", one, one)
	require.True(t, c.gather(app))
	require.False(t, c.expire(app, time.Hour))
	return c, app, members
}

func TestAGangThatStaysTogetherSeeksALostMembersPlace(t *testing.T) {
	for _, found := range []bool{true, false} {
		c, app, members := running(t, hard)
		require.NoError(t, c.RemoveNode("n1"))
		c.follow(gang.MemberLost, app)
		assert.Equal(t, placement.Clock{Since: c.now, Deadline: c.now.Add(timeout)}, c.clock(app))
		assert.Equal(t, []placement.Need{{Group: firstGroup(app), Task: members[1]}}, c.needs(app))
		if found {
			c.node("n2", one, nil)
		}
		assert.Equal(t, found, c.gather(app))
		assert.Equal(t, !found, c.expire(app, timeout))
	}
}

func TestAGangThatStaysTogetherIsEvictedWhole(t *testing.T) {
	c, app, members := running(t, hard)
	requireCause(t, placement.GangSplit, c.evict(members[0]))
	require.NoError(t, c.evict(members...))
	c.end(members[0], placement.Evicted)
	assert.True(t, gang.Leaving(c.View(), app))
	assert.Empty(t, c.needs(app))
	requireCause(t, placement.GangIncomplete, c.place(members[0], "n0"))

	c.end(members[1], placement.Evicted)
	require.True(t, c.gather(app))
	assert.Equal(t, 2, c.progress(app).Running)
	assert.Equal(t, c.now.Add(timeout), c.clock(app).Deadline)
}

func TestAGangThatOnlyStartsTogetherLetsMembersGo(t *testing.T) {
	c, app, members := running(t, startOnly)
	require.NoError(t, c.evict(members[0]))
	c.end(members[0], placement.Evicted)
	require.NoError(t, c.RemoveNode("n1"))
	c.follow(gang.MemberLost, app)
	assert.Empty(t, c.needs(app))
	assert.Zero(t, c.clock(app))
	assert.NoError(t, c.place(members[0], "n0"))
}

func TestMembersThatFinishAreNotMissing(t *testing.T) {
	c, app, members := running(t, hard)
	c.end(members[0], placement.Finished)
	assert.Empty(t, c.needs(app))
	c.end(members[1], placement.Failed)
	assert.Len(t, c.needs(c.restart(app)), 1)
}

func TestAGangAboveALimitIsRejectedAtSubmission(t *testing.T) {
	tree, err := queue.New(queue.Config{Name: "root", Children: []queue.Config{
		{Name: "team", Max: resources.MustParseLimit("cpu=3"), Children: []queue.Config{{Name: "leaf"}}},
	}})
	require.NoError(t, err)
	for minimum, want := range map[int]error{3: nil, 4: placement.ErrAboveLimit} {
		_, err := placement.NewLedger(placement.Config{Queues: tree}).Submit(epoch, placement.AppSpec{ID: "gang", Queue: "root.team.leaf",
			Gang: &placement.GangSpec{Groups: []placement.GroupSpec{group("g", minimum, one)}}})
		assert.ErrorIs(t, err, want)
	}
}

func TestARestartDoesNotTakeHoldsAsProofOfACompleteGang(t *testing.T) {
	c := newCluster(t, "cpu=3", "cpu=2")
	c.occupy("n1", "cpu=2", 0)
	app := c.submit(hard, group("g", 5, one))
	c.arrive(app, "g", slices.Repeat([]string{one}, 5)...)
	c.reserve(app, "n0", "n0", "n0", "n1", "n1")

	c.now = epoch.Add(timeout / 2)
	app = c.restart(app)
	assert.False(t, c.promote(app) || c.gather(app))
	assert.Zero(t, c.replaceAll(app))
	assert.Equal(t, placement.Progress{Held: 5, Tentative: 5, Made: 5}, c.progress(app))
	assert.Equal(t, epoch.Add(timeout), c.clock(app).Deadline)

	c.now = epoch.Add(time.Hour) // the deadline passes during the outage
	assert.True(t, c.expire(c.restart(app), 0))
}

func TestAGangBorrowsOnlyIfAllMembersAreThereAndEndInTime(t *testing.T) {
	for name, c := range map[string]struct {
		limits []time.Duration
		want   bool
	}{
		"all in time":    {[]time.Duration{time.Minute, time.Hour}, true},
		"one too long":   {[]time.Duration{time.Minute, time.Hour + 1}, false},
		"one undeclared": {[]time.Duration{time.Minute, 0}, false},
		"one not there":  {[]time.Duration{time.Minute}, false},
	} {
		l := newCluster(t, "cpu=3")
		l.occupy("n0", one, time.Hour)
		l.reserve(l.submit(hard, group("g", 1, "cpu=3")), "n0")
		app := l.submit(hard, group("g", 2, one))
		for _, limit := range c.limits {
			_, err := l.AddTasks(app.ID(), placement.TaskSpec{ID: l.id(), Group: "g", Demand: resources.MustParse(one), RunLimit: limit})
			require.NoError(t, err)
		}
		assert.Equal(t, c.want, l.gather(app), name)
	}
}

func TestTheRulesLeaveOtherAppsAlone(t *testing.T) {
	c := newCluster(t, one)
	plain, removed := c.occupy("n0", one, 0).Task(), c.submit(hard, group("g", 1, one))
	stale := c.needs(removed)
	require.NoError(t, c.RemoveApp(removed.ID()))
	c.node("n1", one, nil)
	d := c.draft()
	for _, app := range []*placement.App{nil, plain.App(), removed} {
		gang.StartClock(d, app)
		gang.PlaceLost(d, app)
		gang.MemberLost(d, app)
		assert.False(t, gang.Expire(d, app) || gang.Promote(d, app) || gang.Complete(d.View(), app) || gang.Leaving(d.View(), app))
		assert.Empty(t, gang.Needs(d.View(), app, nil))
		assert.Zero(t, gang.ReplaceAll(d, app, nil, c.set))
	}
	assert.False(t, gang.Replace(d, nil, c.set) || gang.Replace(d, plain, c.set))
	for _, needs := range [][]placement.Need{nil, {{}}, stale} {
		assert.False(t, c.planner.Gather(d, needs, c.set) || c.planner.Gather(d, needs, nil))
	}
	assert.Zero(t, d.Mark())
}
