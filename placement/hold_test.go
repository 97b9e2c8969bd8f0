package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A bottleneck is 8 cpus, either of a node or of a queue's limit. Holds behave alike under both.
type bottleneck struct {
	*fixture
	n *placement.Node
	// held is the cause for room that is free but held.
	held placement.Cause
}

func eachBottleneck(t *testing.T, test func(t *testing.T, b bottleneck)) {
	t.Run("node", func(t *testing.T) {
		f := newFixture(t, queue.Config{Name: "q"})
		test(t, bottleneck{f, f.node("n", "cpu=8"), placement.HeldForOthers})
	})
	t.Run("limit", func(t *testing.T) {
		f := newFixture(t, queue.Config{Name: "q", Max: resources.MustParseLimit("cpu=8")})
		test(t, bottleneck{f, f.node("n", "cpu=100"), placement.OverLimit})
	})
}

func (b bottleneck) job(id, demand string, limit time.Duration) *placement.Task {
	return b.taskIn("q", placement.TaskSpec{ID: id, Demand: vec(demand), RunLimit: limit})
}

func (b bottleneck) try(task *placement.Task) error { return b.draft().Place(task, b.n) }

func (b bottleneck) ready(holds ...*placement.Hold) (ready []bool) {
	for _, h := range holds {
		ready = append(ready, b.View().Ready(h).OK())
	}
	return ready
}

func TestHoldsAreServedInCommitOrder(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, b bottleneck) {
		runs := []*placement.Run{b.start(b.n, b.job("r0", "cpu=2", 0)), b.start(b.n, b.job("r1", "cpu=3", 0)), b.start(b.n, b.job("r2", "cpu=3", 0))}
		large, small := b.reserve(b.job("large", "cpu=5", 0), b.n), b.reserve(b.job("small", "cpu=1", 0), b.n)
		b.end(runs[0])
		assert.Equal(t, []bool{false, false}, b.ready(large, small), "the small hold would fit, but comes later")
		requireCause(t, b.held, b.try(small.Task()))
		b.end(runs[1])
		assert.Equal(t, []bool{true, false}, b.ready(large, small))

		b.start(b.n, large.Task()) // a ready hold is a credit, whatever later holds say
		assert.Equal(t, []bool{false}, b.ready(small))
		b.end(runs[2])
		assert.Equal(t, []bool{true}, b.ready(small))
	})
}

func TestEachKindOfHoldMayOverlapOnlyWhatItWaitsFor(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, b bottleneck) {
		b.update(evicting(b.start(b.n, b.job("leaving", "cpu=2", 0))))
		b.start(b.n, b.job("staying", "cpu=3", 0))
		b.reserve(b.job("earlier", "cpu=1", 0), b.n)
		for kind, most := range map[placement.HoldKind]int{placement.Placeholder: 2, placement.Earmark: 4, placement.Reservation: 7} {
			app := b.submit(placement.AppSpec{ID: kind.String(), Queue: "root.q",
				Gang: &placement.GangSpec{Groups: []placement.GroupSpec{{Name: "g", Min: 8, Demand: vec("cpu=1")}}}})
			d, made := b.draft(), 0
			for group := range app.Groups() {
				for holding(kind, placement.Need{Group: group}, b.n)(d) == nil {
					made++
				}
			}
			assert.Equal(t, most, made, kind)
		}
	})
}

func TestL7WhatAVictimFreesGoesToTheEarmark(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, b bottleneck) {
		victim, claimant := b.start(b.n, b.job("victim", "cpu=6", 0)), b.job("claimant", "cpu=8", 0)
		b.update(evicting(victim))
		earmark, other := b.hold(placement.Earmark, placement.Need{Task: claimant}, b.n), b.job("other", "cpu=1", time.Second)
		requireCause(t, b.held, b.try(other))
		require.Error(t, b.try(claimant), "a victim counts until its end is reported")
		assert.True(t, b.View().Assume(placement.VictimsGone).Ready(earmark).OK())
		b.end(victim)
		requireCause(t, b.held, b.try(other))

		b.observed = nil
		b.start(b.n, claimant)
		require.Len(t, b.observed, 2)
		assert.Same(t, earmark, b.observed[0].Hold, "the start names the hold")
		assert.Equal(t, placement.Used, b.observed[1].Cause)
	})
}

func TestAReservationLendsUntilTheLastDeclaredEnd(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, b bottleneck) {
		b.start(b.n, b.job("short", "cpu=2", time.Minute))
		b.start(b.n, b.job("long", "cpu=2", time.Hour))
		b.start(b.n, b.job("not waited for", "cpu=1", 9*time.Hour))
		h := b.reserve(b.job("large", "cpu=7", 0), b.n)
		assert.Equal(t, placement.Outlook{Until: epoch.Add(time.Hour)}, b.View().Outlook(h))

		b.now = epoch.Add(10 * time.Minute)
		requireCause(t, b.held, b.try(b.job("undeclared", "cpu=1", 0)))
		requireCause(t, b.held, b.try(b.job("too long", "cpu=1", 50*time.Minute+1)))
		require.Error(t, b.try(b.job("too large", "cpu=4", time.Second)))
		assert.True(t, b.draft().Lends(50*time.Minute))
		b.start(b.n, b.job("borrower", "cpu=3", 50*time.Minute))
		assert.Equal(t, epoch.Add(time.Hour), b.View().Outlook(h).Until, "the loan delays nothing")
	})
}

func TestAReservationLendsNothing(t *testing.T) {
	for name, setUp := range map[string]func(b bottleneck){
		"without a declared end": func(b bottleneck) {
			b.start(b.n, b.job("run", "cpu=4", 0))
			b.reserve(b.job("large", "cpu=8", 0), b.n)
		},
		"once it is ready": func(b bottleneck) {
			run := b.start(b.n, b.job("run", "cpu=4", time.Hour))
			b.reserve(b.job("large", "cpu=8", 0), b.n)
			b.end(run)
		},
		"unless all that are in the way do": func(b bottleneck) {
			b.start(b.n, b.job("run", "cpu=4", time.Hour))
			b.reserve(b.job("ready", "cpu=2", 0), b.n)
			b.reserve(b.job("large", "cpu=6", 0), b.n)
		},
		"ahead of a later earmark": func(b bottleneck) {
			victim := b.start(b.n, b.job("run", "cpu=4", time.Hour))
			b.reserve(b.job("large", "cpu=6", 0), b.n)
			b.update(func(d *placement.Draft) error {
				return d.Evict(victim, placement.Eviction{Deadline: epoch.Add(time.Hour)})
			})
			b.hold(placement.Earmark, placement.Need{Task: b.job("claimant", "cpu=1", 0)}, b.n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachBottleneck(t, func(t *testing.T, b bottleneck) {
				setUp(b)
				requireCause(t, b.held, b.try(b.job("borrower", "cpu=1", time.Second)))
			})
		})
	}
}

func TestAReservationLendsNothingAheadOfAnEarmarkThatSharesOnlyItsLimit(t *testing.T) {
	f := newFixture(t, queue.Config{Name: "q", Max: resources.MustParseLimit("cpu=8")})
	b := bottleneck{fixture: f, n: f.node("n", "cpu=100")}
	victim, borrower := b.start(b.n, b.job("run", "cpu=4", time.Hour)), b.job("borrower", "cpu=1", time.Second)
	b.reserve(b.job("large", "cpu=6", 0), b.n)
	b.update(func(d *placement.Draft) error {
		return d.Evict(victim, placement.Eviction{Deadline: epoch.Add(time.Hour)})
	})
	require.NoError(t, b.try(borrower))
	b.hold(placement.Earmark, placement.Need{Task: b.job("claimant", "cpu=1", 0)}, f.node("other", "cpu=1"))
	requireCause(t, placement.OverLimit, b.try(borrower))
}

func TestAQuotaHoldKeepsItsTurnWhenItFindsANode(t *testing.T) {
	f := newFixture(t, queue.Config{Name: "q", Max: resources.MustParseLimit("cpu=8")})
	b := bottleneck{fixture: f, n: f.node("n", "cpu=100")}
	b.start(b.n, b.job("run", "cpu=4", 0))
	first, second := b.reserve(b.job("first", "cpu=4", 0), nil), b.reserve(b.job("second", "cpu=4", 0), nil)
	b.update(func(d *placement.Draft) error {
		_, err := d.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: placement.Need{Task: first.Task()}, Node: b.n, Replaces: first})
		return err
	})
	assert.Nil(t, b.View().Current(first))
	assert.Equal(t, []bool{true, false}, b.ready(b.View().HoldOf(first.Task()), second))
}

func TestAHoldKeepsTheDevicesThatAreFreeSoonest(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "gpu=2")
	f.start(n, f.taskIn("default", placement.TaskSpec{ID: "long", Demand: vec("gpu=0.6"), RunLimit: time.Hour}))
	short := f.start(n, f.taskIn("default", placement.TaskSpec{ID: "short", Demand: vec("gpu=0.6"), RunLimit: time.Minute}))
	h := f.reserve(f.task("whole", "gpu=1"), n)
	assert.Equal(t, short.Devices(), h.Devices())
	f.end(short)
	assert.NotEqual(t, h.Devices(), f.start(n, f.task("fraction", "gpu=0.3")).Devices())
	assert.Equal(t, h.Devices(), f.start(n, h.Task()).Devices())
}

func TestAHoldEnds(t *testing.T) {
	edited := func(edit func(*placement.NodeSpec)) func(*fixture, *placement.Hold) error {
		return func(f *fixture, h *placement.Hold) error {
			spec := h.Node().Spec()
			edit(&spec)
			return f.PutNode(spec)
		}
	}
	for name, c := range map[string]struct {
		event func(*fixture, *placement.Hold) error
		want  placement.EndCause
	}{
		"with its task": {func(f *fixture, _ *placement.Hold) error { return f.RemoveTask("t", "t") }, placement.Cancelled},
		"with its app":  {func(f *fixture, _ *placement.Hold) error { return f.RemoveApp("t") }, placement.Cancelled},
		"with its node": {func(f *fixture, _ *placement.Hold) error { return f.RemoveNode("n") }, placement.Lost},
		"on a cordon":   {edited(func(s *placement.NodeSpec) { s.Cordoned = true }), placement.Lost},
		"on a shrink":   {edited(func(s *placement.NodeSpec) { s.Capacity = vec("cpu=1") }), placement.Lost},
		"when its task runs elsewhere": {func(f *fixture, h *placement.Hold) error {
			return f.Update(f.now, placing(f.node("m", "cpu=2"), h.Task()))
		}, placement.Used},
		"when a foreign run takes its room": {func(f *fixture, _ *placement.Hold) error {
			return f.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n", Demand: vec("cpu=1")})
		}, placement.Lost},
		"under a lowered limit": {func(f *fixture, _ *placement.Hold) error {
			return f.SetQueues(treeOf(queue.Config{Name: "default", Max: resources.MustParseLimit("cpu=1")}))
		}, placement.Lost},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			h := f.reserve(f.task("t", "cpu=2"), f.node("n", "cpu=2"))
			require.NoError(t, c.event(f, h))
			last := f.observed[len(f.observed)-1]
			assert.Equal(t, []any{placement.HoldEnded, h.ID(), c.want}, []any{last.Kind, last.Hold.ID(), last.Cause})
			assert.False(t, f.LoseHold(h.ID()))
		})
	}
}

func TestARefusedMemberGoesBackToAPlaceholder(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "cpu=2")
	_, members := f.gang(placement.GangSpec{}, 2)
	refused := f.start(n, members...)
	later := f.reserve(f.task("later", "cpu=1"), n)
	must(f.End(refused.ID(), placement.Outcome{Cause: placement.Refused, Retry: true}))
	assert.Equal(t, 1, f.View().HoldCount(members[0].App(), placement.Placeholder))
	assert.False(t, f.View().Ready(later).OK())
	f.start(n, members[0])
}

func TestAHoldThatWaitedForARefusedMemberEnds(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, b bottleneck) {
		b.submit(placement.AppSpec{ID: "gang", Queue: "root.q", Tasks: []placement.TaskSpec{{ID: "m", Group: "g", Demand: vec("cpu=1")}},
			Gang: &placement.GangSpec{Groups: []placement.GroupSpec{{Name: "g", Min: 1, Demand: vec("cpu=1")}}}})
		refused := b.start(b.n, b.Task("gang", "m"))
		later := b.reserve(b.job("later", "cpu=8", 0), b.n)
		must(b.End(refused.ID(), placement.Outcome{Cause: placement.Refused, Retry: true}))
		assert.Nil(t, b.View().Current(later), "it would overlap the placeholder, and a restart would drop it")
	})
}

func TestAMembersOwnHoldKeepsToTheRequiredDomain(t *testing.T) {
	f := newFixture(t)
	_, members := f.gang(placement.GangSpec{Require: "zone"}, 1)
	f.start(f.node("near", "cpu=1", "zone", "a"), members...)
	extra := must(f.AddTasks("gang", placement.TaskSpec{ID: "extra", Group: "g", Demand: vec("cpu=1")}))[0]
	far := f.node("far", "cpu=1", "zone", "b")
	requireCause(t, placement.WrongDomain, f.Update(f.now, holding(placement.Earmark, placement.Need{Task: extra}, far)))
}
