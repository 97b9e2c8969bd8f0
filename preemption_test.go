package berth_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// lending has the queue "loan", which has no guarantee, and "own", which has.
func lending(t *testing.T, capacity string) *rig {
	return treeRig(t, capacity, queue.Config{Name: "loan"}, guaranteed("own", "cpu=4,gpu=4"))
}

// midEviction is at 30 s, when b has just claimed the room of a/1.
func midEviction(t *testing.T) *rig {
	r := lending(t, "cpu=2").running(jobOf("a", "loan", 2, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1"))
	return r.expect("").wakesAt(30).at(29).expect("").at(30).expect("evict a/1 n1, earmark b n1")
}

func TestAnEvictionIsRepeatedOnceItsGraceHasPassed(t *testing.T) {
	r := midEviction(t)
	eviction, _ := r.decided(berth.Evict)[0].Run.Eviction()
	require.Equal(t, placement.Eviction{For: "b", Ground: placement.Reclaim, Deadline: r.now.Add(30 * time.Second)}, eviction)
	r.wakesAt(60).at(59).expect("").at(60).expect("overdue a/1 n1").expect("").wakesAt(90).at(90).expect("overdue a/1 n1")
	r.leave("a/1").expect("start b/0 n1, reservation a n1").at(120).expect("")
}

func TestARestartInMidEvictionEvictsNobodyElse(t *testing.T) {
	r := midEviction(t).at(40).restart().expect("evict a/1 n1")
	again := r.decided(berth.Evict)[0]
	eviction, _ := again.Run.Eviction()
	require.Equal(t, dayOne.Add(time.Minute), eviction.Deadline, "it is the old eviction that is said again")
	require.Nil(t, again.Plan)
	require.Zero(t, r.Stats().Evictions)
	r.expect("").wakesAt(60).at(70).restart().expect("evict a/1 n1, overdue a/1 n1")
	r.leave("a/1").restart().expect("start b/0 n1, reservation a n1")
}

func TestAnEarmarkHoldsTheFreePartAndGoesWithItsClaimant(t *testing.T) {
	r := lending(t, "cpu=2").running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=2"))
	r.at(30).expect("evict a/0 n1, earmark b n1").submit(jobOf("c", "loan", 1, "cpu=1", withPriority(9))).expect("").ok(r.RemoveApp(r.now, "b"))
	r.expect("released b n1 (cancelled), start c/0 n1")

	// Capacity that is already leaving pays first.
	r.submit(jobOf("d", "own", 1, "cpu=1", func(t *berth.TaskSpec) { t.Since = dayOne })).expect("earmark d n1")
}

func TestAClaimantThatFitsElsewhereGivesUpItsEarmark(t *testing.T) {
	r := midEviction(t)
	r.node("n2", "cpu=1")
	r.expect("start b/0 n2").charged("n1", "cpu=2", "")
}

func TestARefusedEvictionBacksOffAndLooksElsewhere(t *testing.T) {
	r := midEviction(t)
	r.RefuseEviction(r.now, r.runs["a/1"])
	r.expect("released b n1 (refused)").wakesAt(31).at(31).expect("evict a/0 n1, earmark b n1")
	r.RefuseEviction(r.now, r.runs["a/0"])
	r.expect("released b n1 (refused)").wakesAt(33).at(33).expect("evict a/1 n1, earmark b n1")
	require.EqualValues(t, 2, r.Stats().RefusedEvictions)
}

func TestATaskAtItsLongestBackOffNoLongerEvicts(t *testing.T) {
	for refusals, want := range map[int]string{6: "evict a/0 n1, earmark b n1", 7: ""} {
		r := lending(t, "cpu=1").submit(jobOf("b", "own", 1, "cpu=1"))
		for i := range refusals {
			r.at(60 * i).expect("start b/0 n1").refuse("b/0")
		}
		r.running(jobOf("a", "loan", 1, "cpu=1")).at(60 * refusals).expect(want)
	}
}

func TestTheEvictionOfAGangCanBeRefusedMemberByMember(t *testing.T) {
	r := lending(t, "cpu=1; cpu=1").running(gangJob("g", "loan", 2, 2, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1"))
	r.at(30).expect("evict g/0 n1, evict g/1 n2, earmark b n2")
	r.RefuseEviction(r.now, r.runs["g/0"])
	r.RefuseEviction(r.now, r.runs["g/1"])
	r.pass(berth.Options{})
	require.Equal(t, placement.Progress{Running: 2}, r.progress())
	r.charged("root", "cpu=2", "")
}

func planText(plan preempt.Plan) (text []string) {
	for _, v := range plan.Victims {
		text = append(text, fmt.Sprint(v.Run.Record().App, v.Run.Record().Task, v.Ground))
	}
	for _, h := range plan.Earmarks {
		text = append(text, fmt.Sprint(h.Node().Name(), h.Shape()))
	}
	return text
}

func TestObserveOnlyAndWhatIfGiveThePlanThatIsCommitted(t *testing.T) {
	r := newRig(t, berth.Config{ObserveOnly: true, Queues: treeOf(t, queue.Config{Name: "loan"}, guaranteed("own", "cpu=4"))}, "cpu=3", "cpu=3")
	r.running(jobOf("a", "loan", 6, "cpu=1")).submit(gangJob("g", "own", 2, 2, "cpu=2")).expect("")
	before := r.Facts()
	foreseen, miss, err := r.WhatIf(r.now, "g")
	r.ok(err)
	require.Nil(t, miss)
	require.Len(t, foreseen.Victims, 4)
	observed := r.at(30).expect("would evict g").decided(berth.WouldEvict)[0].Plan
	require.Equal(t, before, r.Facts())
	r.Retry()
	r.expect("") // the same plan is told once

	r.config.ObserveOnly = false
	r.restart().pass(berth.Options{})
	evictions := r.decided(berth.Evict)
	require.Len(t, evictions, 4)
	require.Same(t, evictions[0].Plan, evictions[3].Plan)
	require.Equal(t, planText(*evictions[0].Plan), planText(foreseen))
	require.Equal(t, planText(*evictions[0].Plan), planText(*observed))
}

func TestWhatIfHasNoVictimsForWorkThatFits(t *testing.T) {
	r := lending(t, "cpu=2").running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1"))
	plan, miss, err := r.WhatIf(r.now, "b")
	r.ok(err)
	require.Nil(t, miss)
	require.Empty(t, plan.Victims)
	_, _, err = r.WhatIf(r.now, "nobody")
	require.ErrorIs(t, err, placement.ErrUnknown)
}

// In each case a/0 fills the node from p.x, and b/0 asks for it from q.y.
func TestWhoMayEvictWhom(t *testing.T) {
	type setting struct {
		p, x, q, y queue.PreemptionConfig
		a, b       berth.TaskSpec
		kept, own  string // the guarantees of x and y
	}
	const never = -1
	for name, c := range map[string]struct {
		edit func(*setting)
		at   int
	}{
		"a borrower":                     {func(*setting) {}, 30},
		"a queue within its guarantee":   {func(s *setting) { s.kept = "cpu=2" }, never},
		"a queue just above it":          {func(s *setting) { s.kept = "cpu=1999m" }, 30},
		"a claimant without a guarantee": {func(s *setting) { s.own = "" }, never},
		"one with too small a guarantee": {func(s *setting) { s.own = "cpu=1" }, never},
		"one for another resource":       {func(s *setting) { s.own = "gpu=1" }, never},
		"a protected leaf":               {func(s *setting) { s.x.Disabled = queue.On }, never},
		"a protected parent":             {func(s *setting) { s.p.Disabled = queue.On }, never},
		"a child that overrides it":      {func(s *setting) { s.p.Disabled, s.x.Disabled = queue.On, queue.Off }, 30},
		"a protected claimant":           {func(s *setting) { s.y.Disabled = queue.On }, 30},
		"a fence around the claimant":    {func(s *setting) { s.q.Fence = true }, never},
		"a fence around the victim":      {func(s *setting) { s.p.Fence = true }, 30},
		"the claimant's delay":           {func(s *setting) { s.q.Delay = new(5 * time.Second) }, 5},
		"the victim's delay":             {func(s *setting) { s.x.Delay = new(5 * time.Second) }, 30},
		"a minimum run time":             {func(s *setting) { s.p.MinRunTime = new(100 * time.Second) }, 100},
		"a protected task":               {func(s *setting) { s.a.Protected = true }, never},
		"a leader":                       {func(s *setting) { s.a.Leader = true }, 30},
		"a task that never preempts":     {func(s *setting) { s.b.NeverPreempts = true }, never},
		"a higher priority":              {func(s *setting) { s.a.Priority = 1 }, 30},
		"a higher priority, spared":      {func(s *setting) { s.a.Priority, s.y.SpareHigherPriority = 1, queue.On }, never},
		"an equal priority, not spared":  {func(s *setting) { s.y.SpareHigherPriority = queue.On }, 30},
	} {
		t.Run(name, func(t *testing.T) {
			task := berth.TaskSpec{ID: "0", Demand: vec("cpu=2")}
			s := setting{a: task, b: task, own: "cpu=2"}
			c.edit(&s)
			r := treeRig(t, "cpu=2",
				queue.Config{Name: "p", Preemption: s.p, Children: []queue.Config{{Name: "x", Preemption: s.x, Guarantee: atMost(s.kept)}}},
				queue.Config{Name: "q", Preemption: s.q, Children: []queue.Config{{Name: "y", Preemption: s.y, Guarantee: atMost(s.own)}}})
			r.running(berth.AppSpec{ID: "a", Queue: "root.p.x", Tasks: []berth.TaskSpec{s.a}})
			r.submit(berth.AppSpec{ID: "b", Queue: "root.q.y", Tasks: []berth.TaskSpec{s.b}}).expect("")
			if c.at == never {
				r.at(299).expect("")
			} else {
				r.at(c.at - 1).expect("").wakesAt(c.at).at(c.at).expect("evict a/0 n1, earmark b n1")
			}
		})
	}
}

func TestPriorityEvictsOnlyLowerOnesInTheSameLeaf(t *testing.T) {
	for name, c := range map[string]struct {
		config queue.PreemptionConfig
		victim berth.AppSpec
		want   string
	}{
		"lower":       {queue.PreemptionConfig{InQueue: queue.On}, jobOf("a", "x", 1, "cpu=1"), "evict a/0 n1, earmark b n1"},
		"equal":       {queue.PreemptionConfig{InQueue: queue.On}, jobOf("a", "x", 1, "cpu=1", withPriority(1)), ""},
		"other leaf":  {queue.PreemptionConfig{InQueue: queue.On}, jobOf("a", "y", 1, "cpu=1"), ""},
		"not enabled": {queue.PreemptionConfig{}, jobOf("a", "x", 1, "cpu=1"), ""},
		"protected":   {queue.PreemptionConfig{InQueue: queue.On, Disabled: queue.On}, jobOf("a", "x", 1, "cpu=1"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := treeRig(t, "cpu=1", queue.Config{Name: "x", Preemption: c.config}, queue.Config{Name: "y", Preemption: c.config})
			r.running(c.victim).submit(jobOf("b", "x", 1, "cpu=1", withPriority(1))).at(30).expect(c.want)
		})
	}
}

func TestVictimOrder(t *testing.T) {
	leader := func(t *berth.TaskSpec) { t.Leader = true }
	for name, c := range map[string]struct {
		older, newer berth.AppSpec
		want         string
	}{
		"least work lost":            {jobOf("a", "loan", 2, "cpu=1"), jobOf("b", "loan", 1, "cpu=1"), "b"},
		"lowest priority":            {jobOf("a", "loan", 2, "cpu=1"), jobOf("b", "loan", 1, "cpu=1", withPriority(1)), "a"},
		"leaders last":               {jobOf("a", "loan", 2, "cpu=1", withPriority(1)), jobOf("b", "loan", 1, "cpu=1", leader), "a"},
		"elastic members":            {gangJob("a", "loan", 1, 2, "cpu=1"), jobOf("b", "loan", 1, "cpu=1"), "a"},
		"priority before elasticity": {gangJob("a", "loan", 1, 2, "cpu=1", withPriority(1)), jobOf("b", "loan", 1, "cpu=1"), "b"},
	} {
		for _, nodes := range []string{"cpu=3", "cpu=1; cpu=1; cpu=1"} {
			r := lending(t, nodes).running(c.older).at(10).running(c.newer).submit(jobOf("c", "own", 1, "cpu=1"))
			r.at(40).pass(berth.Options{})
			require.Len(t, r.decided(berth.Evict), 1)
			require.Equal(t, c.want, r.decided(berth.Evict)[0].App.ID(), "%s on %s", name, nodes)
		}
	}
}

// Runs that cannot be victims, or that free nothing of use, must not draw the search to their nodes.
func TestLeadersGoLastAmongManyNodes(t *testing.T) {
	for name, decoy := range map[string]func(*berth.TaskSpec){
		"protected": func(t *berth.TaskSpec) { t.Protected = true },
		"of no use": func(*berth.TaskSpec) {},
	} {
		t.Run(name, func(t *testing.T) {
			r := lending(t, "cpu=1").running(jobOf("worker", "loan", 1, "cpu=1"))
			for i := range 20 {
				r.node(fmt.Sprint("m", i), "cpu=1,memory=1")
			}
			r.running(jobOf("leader", "loan", 20, "cpu=1", func(t *berth.TaskSpec) { t.Leader = true }), jobOf("decoy", "loan", 20, "memory=1", decoy))
			r.submit(jobOf("c", "own", 1, "cpu=1")).at(30).expect("evict worker/0 n1, earmark c n1")
		})
	}
}

func TestTheQueueFurthestAboveItsIdealSharePays(t *testing.T) {
	// With 3 for own, the ideal shares of the other 9 are 6.75 and 2.25.
	r := treeRig(t, "cpu=12", guaranteed("large", "cpu=3"), guaranteed("small", "cpu=1"), guaranteed("own", "cpu=3"))
	r.running(jobOf("s", "small", 5, "cpu=1", withPriority(9)), jobOf("l", "large", 7, "cpu=1")).submit(jobOf("c", "own", 3, "cpu=1"))
	r.at(30).expect("evict s/4 n1, earmark c n1, evict s/3 n1, earmark c n1, evict s/2 n1, earmark c n1")
}

func TestAReservationPaysBeforeARun(t *testing.T) {
	protected := queue.Config{Name: "safe", Preemption: queue.PreemptionConfig{Disabled: queue.On}}
	r := treeRig(t, "cpu=1; cpu=2", queue.Config{Name: "loan"}, protected, guaranteed("own", "cpu=1")).running(jobOf("a", "loan", 2, "cpu=1"))
	r.submit(jobOf("big", "safe", 1, "cpu=2")).at(300).expect("reservation big n2").submit(jobOf("c", "own", 1, "cpu=1"))
	r.at(330).expect("released big n2 (evicted), earmark c n2, start c/0 n2, reservation big n2")
}

func TestEvictionMakesRoomUnderASharedLimit(t *testing.T) {
	team := queue.Config{Name: "team", Max: atMost("cpu=2"), Children: []queue.Config{{Name: "x"}, guaranteed("y", "cpu=1")}}
	r := treeRig(t, "cpu=9", team, queue.Config{Name: "loan"}).running(jobOf("a", "team.x", 2, "cpu=1"), jobOf("other", "loan", 5, "cpu=1"))
	r.submit(jobOf("b", "team.y", 1, "cpu=1")).at(30).expect("evict a/1 n1, earmark b n1").expect("")
	r.leave("a/1").expect("start b/0 n1, reservation a quota").charged("root.team", "cpu=2", "cpu=1")
}

func TestEvictionClearsOneDevice(t *testing.T) {
	r := lending(t, "gpu=2").running(jobOf("a", "loan", 4, "gpu=500m")).finish("a/0").submit(jobOf("b", "own", 1, "gpu=1"))
	r.at(30).expect("evict a/1 n1, earmark b n1").leave("a/1").expect("start b/0 n1, reservation a n1")
	require.Equal(t, []placement.Device{{Resource: "gpu", Index: 0}}, r.decided(berth.Start)[0].Run.Devices())
}

func TestEvictionKeepsToSelectorsAndConstraints(t *testing.T) {
	r := lending(t, "cpu=1").running(jobOf("a", "loan", 1, "cpu=1", withPriority(-9)))
	r.node("n2", "cpu=3", "disk", "ssd")
	r.running(jobOf("port", "loan", 1, "cpu=1", withPriority(9), func(t *berth.TaskSpec) { t.Value = 80 }), jobOf("b", "loan", 2, "cpu=1"))
	port := placement.Constraint{Key: "port 80", Allows: func(n placement.NodeState) bool {
		for run := range n.Runs() {
			if run.Value() == 80 {
				return false
			}
		}
		return true
	}}
	r.submit(jobOf("c", "own", 1, "cpu=1", onNodesWith("disk", "ssd"), withConstraint(port)))
	r.at(30).expect("evict port/0 n2, earmark c n2").finish("port/0").expect("start c/0 n2")
}

func TestAGangIsEvictedWholeAndGathersOnAFreshClock(t *testing.T) {
	r := lending(t, "cpu=2").running(gangJob("g", "loan", 2, 2, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1"))
	r.at(30).expect("evict g/0 n1, evict g/1 n1, earmark b n1").at(50).leave("g/0", "g/1").expect("start b/0 n1, reservation g n1, reservation g n1").wakesAt(110)
	r.at(100).finish("b/0").expect("start g/0 n1, start g/1 n1")

	spark := gangJob("g", "loan", 2, 2, "cpu=1")
	spark.Gang.StartOnly = true
	lending(t, "cpu=2").running(spark).submit(jobOf("b", "own", 1, "cpu=1")).at(30).expect("evict g/1 n1, earmark b n1")
}

func TestAGangEvictsForAllOfItOrNotAtAll(t *testing.T) {
	r := lending(t, "cpu=1; cpu=1").running(jobOf("a", "loan", 2, "cpu=1")).submit(gangJob("g", "own", 3, 3, "cpu=1")).at(30).expect("")
	r.submit(gangJob("h", "own", 2, 2, "cpu=1")).at(60).expect("evict a/1 n2, evict a/0 n1, earmark h n2, earmark h n1")
	r.finish("a/0").expect("").finish("a/1").expect("start h/0 n2, start h/1 n1")
}

func TestSpareNamesRunsThatAreLeftAlone(t *testing.T) {
	budgetSpent := true
	r := newRig(t, berth.Config{Queues: treeOf(t, queue.Config{Name: "loan"}, guaranteed("own", "cpu=1")), Spare: func(*placement.Run) bool { return budgetSpent }}, "cpu=1")
	r.running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1")).at(30).expect("")
	budgetSpent = false
	r.Retry()
	r.expect("evict a/0 n1, earmark b n1")
}

func TestAHopelessClaimantIsNotSearchedForAgain(t *testing.T) {
	for name, claimant := range map[string]berth.AppSpec{"tasks": jobOf("b", "own", 2, "cpu=2"), "gang": gangJob("b", "own", 1, 1, "cpu=2")} {
		t.Run(name, func(t *testing.T) {
			r := treeRig(t, "cpu=2; memory=9", guaranteed("x", "cpu=2"), guaranteed("own", "cpu=4"), guaranteed("z", "memory=9"))
			r.running(jobOf("a", "x", 1, "cpu=2")).submit(claimant).at(30).expect("")
			require.EqualValues(t, 1, r.Stats().Searches)
			r.at(40).expect("").at(50).expect("")
			require.EqualValues(t, 1, r.Stats().Searches, "only time has passed")
			r.running(jobOf("c", "z", 3, "memory=1")).finish("c/0").expect("").finish("c/1").expect("").finish("c/2").expect("")
			require.EqualValues(t, 1, r.Stats().Searches, "a queue that borrows nothing came and went on another node")

			r.node("n3", "cpu=1")
			r.submit(jobOf("d", "x", 1, "cpu=1")).expect("start d/0 n3, evict a/0 n1, earmark b n1")
		})
	}
}

func TestANodeListsWhoLeavesForWhom(t *testing.T) {
	r := lending(t, "cpu=4").running(jobOf("a", "loan", 4, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1"), jobOf("c", "own", 1, "cpu=2"))
	r.at(30).pass(berth.Options{})
	n, _ := r.view().Node("n1")
	leaving, held := map[string]string{}, map[string]string{}
	for run := range n.Runs() {
		if eviction, ok := run.Eviction(); ok {
			leaving[run.Task().ID()] = eviction.For
		}
	}
	for h := range n.Holds() {
		held[h.App().ID()] = h.Shape().Demand().String()
	}
	require.Equal(t, map[string]string{"3": "b", "2": "c", "1": "c"}, leaving)
	require.Equal(t, map[string]string{"b": "cpu=1", "c": "cpu=2"}, held)
	require.Equal(t, "cpu=3", n.Usage().Leaving.String())
}

func TestAnAppThatNeverPreemptsClaimsNothingForAbsentMembers(t *testing.T) {
	for never, evictions := range map[bool]uint64{false: 1, true: 0} {
		claimant := gangJob("g", "own", 1, 0, "cpu=1")
		claimant.NeverPreempts = never
		r := lending(t, "cpu=1").running(jobOf("a", "loan", 1, "cpu=1")).submit(claimant)
		r.at(30).pass(berth.Options{})
		require.Equal(t, evictions, r.Stats().Evictions, "never: %v", never)
	}
}

func TestAnEarmarkGoesWhenAFactTakesItsQuota(t *testing.T) {
	r := treeRig(t, "cpu=2", queue.Config{Name: "loan"}, queue.Config{Name: "own", Guarantee: atMost("cpu=2"), Max: atMost("cpu=4")})
	r.running(jobOf("a", "loan", 1, "cpu=2")).submit(jobOf("b", "own", 1, "cpu=2")).at(30).expect("evict a/0 n1, earmark b n1")
	_, err := r.submit(jobOf("c", "own", 1, "cpu=3")).Adopt(r.now, berth.AdoptSpec{App: "c", Task: "0", Node: "elsewhere"})
	r.ok(err)
	r.expect("released b n1 (lost)")
}

func TestAClaimantEarmarksFreedRoomWhileItsQuotaIsLeaving(t *testing.T) {
	r := treeRig(t, "cpu=1; cpu=2", queue.Config{Name: "q", Max: atMost("cpu=2"), Preemption: queue.PreemptionConfig{InQueue: queue.On}},
		queue.Config{Name: "other", Preemption: queue.PreemptionConfig{Disabled: queue.On}})
	r.running(jobOf("low", "q", 1, "cpu=1"), jobOf("o", "other", 1, "cpu=2"))
	d := r.Snapshot().Draft(r.now)
	for run := range d.View().Runs(d.View().App("low")) {
		r.ok(d.Evict(run, placement.Eviction{Deadline: r.now.Add(time.Hour)}))
	}
	r.ok(r.Commit(d.Proposal()))
	r.submit(jobOf("high", "q", 1, "cpu=2", withPriority(1))).at(30).expect("evict low/0 n1")
	r.finish("o/0").expect("earmark high n2")
}

func TestAPlannersGroundIsCheckedAgainAtTheCommit(t *testing.T) {
	// Each claim wants one of two nodes, which the borrower fills.
	for name, c := range map[string]struct {
		borrower, second queue.Config
		secondIn         string
		want             placement.Cause
	}{
		"the victim would lose its guarantee":   {guaranteed("b", "cpu=4"), guaranteed("y", "cpu=4"), "y", placement.GroundGone},
		"the claimant would pass its guarantee": {queue.Config{Name: "b"}, guaranteed("y", "cpu=4"), "x", placement.GroundGone},
		"both are still lawful":                 {queue.Config{Name: "b"}, guaranteed("y", "cpu=4"), "y", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := treeRig(t, "cpu=4; cpu=4", c.borrower, guaranteed("x", "cpu=4"), c.second).running(jobOf("b", "b", 2, "cpu=4"))
			snapshot := r.submit(jobOf("first", "x", 1, "cpu=4"), jobOf("second", c.secondIn, 1, "cpu=4")).Snapshot()
			claim := func(app, node string) error {
				d := snapshot.Draft(r.now)
				needs := []placement.Need{{Task: slices.Collect(d.View().Tasks(d.View().App(app)))[0]}}
				_, miss := new(preempt.Planner).Plan(d, preempt.Claim{Needs: needs, Set: placement.OneNode(node)})
				require.Nil(t, miss)
				return r.Commit(d.Proposal())
			}
			require.NoError(t, claim("first", "n1"))
			var got placement.Cause
			if conflict, ok := errors.AsType[*placement.Conflict](claim("second", "n2")); ok {
				got = conflict.Cause
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestEachVictimsGroundIsCheckedAgainAtTheCommit(t *testing.T) {
	r := treeRig(t, "cpu=2; cpu=2", guaranteed("b", "cpu=2"), guaranteed("x", "cpu=2")).running(jobOf("b", "b", 4, "cpu=1"))
	d := r.submit(jobOf("x", "x", 1, "cpu=2")).Snapshot().Draft(r.now)
	needs := []placement.Need{{Task: slices.Collect(d.View().Tasks(d.View().App("x")))[0]}}
	_, miss := new(preempt.Planner).Plan(d, preempt.Claim{Needs: needs, Set: placement.OneNode("n2")})
	require.Nil(t, miss)
	// Now it borrows one CPU, and the plan takes two.
	require.ErrorContains(t, r.finish("b/0").Commit(d.Proposal()), "the ground no longer holds")
}

// A change on a node that is not known casts doubt on every queue's use. The later places of a claim must still go by ideal shares.
func TestIdealSharesOutlastAVictimOnAnUnknownNode(t *testing.T) {
	r := unreserved(t, parentOf(guaranteed("own", "cpu=2"), guaranteed("big", "cpu=1"), guaranteed("small", "cpu=1")), "cpu=1")
	first := gangJob("g", "big", 2, 2, "cpu=1")
	first.Priority = -1
	r.submit(first)
	for task, node := range []string{"n1", "unknown"} {
		_, err := r.Adopt(r.now, berth.AdoptSpec{App: "g", Task: first.Tasks[task].ID, Node: node})
		r.ok(err)
	}
	for _, n := range []string{"n2", "n3", "n4", "n5", "n6", "n7"} {
		r.node(n, "cpu=1")
	}
	r.running(jobOf("b", "big", 6, "cpu=1"))
	r.node("n8", "cpu=1")
	r.node("n9", "cpu=1")
	r.at(1).running(jobOf("s", "small", 2, "cpu=1"))
	r.at(2).submit(gangJob("w", "own", 2, 2, "cpu=1")).expect("evict g/0 n1, evict g/1 unknown, evict b/5 n7, earmark w n1, earmark w n7")
}

// Once the run with the GPUs has gone, its queue is within its guarantee and gives nothing more.
func TestAClaimTakesWhatElseItNeedsBeforeTheVictimThatEndsTheBorrowing(t *testing.T) {
	r := unreserved(t, parentOf(guaranteed("own", "gpu=2"), guaranteed("loan", "gpu=3")), "gpu=4, memory=16")
	r.running(jobOf("large", "loan", 1, "gpu=4, memory=2"), jobOf("small", "loan", 2, "memory=4"))
	r.submit(jobOf("w", "own", 1, "gpu=2, memory=12")).expect("evict small/1 n1, evict large/0 n1, earmark w n1")
}
