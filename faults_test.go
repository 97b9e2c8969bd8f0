package berth_test

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// Each case is a small reconstruction of a fault that Apache YuniKorn has had and fixed, under its number there.

func TestKnownFaultsOfGangs(t *testing.T) {
	gathered := func(t *testing.T, capacity string, minimum int, demand string) *rig {
		r := newRig(t, berth.Config{}, capacity).submit(gangJob("g", "", minimum, 0, demand))
		r.pass(berth.Options{})
		require.Len(t, r.decided(berth.Held), minimum)
		return r
	}
	t.Run("982 a member differs from its placeholder", func(t *testing.T) {
		gathered(t, "cpu=4", 1, "cpu=4").members("g", "cpu=2", "0").expect("start g/0 n1").charged("n1", "cpu=2", "").charged("root", "cpu=2", "")
		r := gathered(t, "cpu=5", 1, "cpu=4").members("g", "cpu=6", "0").expect("").charged("n1", "", "cpu=4")
		r.node("n2", "cpu=6")
		r.expect("start g/0 n2").charged("root", "cpu=6", "")

		r = treeRig(t, "cpu=9", queue.Config{Name: "q", Max: atMost("cpu=5")}).submit(gangJob("g", "q", 1, 0, "cpu=4")).expect("placeholder g n1")
		r.members("g", "cpu=6", "0").expect("")
	})
	t.Run("1242 a surplus member waits for another group", func(t *testing.T) {
		spec := gangJob("g", "", 1, 1, "cpu=1")
		spec.Gang.Groups = append(spec.Gang.Groups, berth.GroupSpec{Name: "other", Min: 1, Demand: vec("cpu=1")})
		newRig(t, berth.Config{}, "cpu=9").running(spec).members("g", "cpu=1", "1").expect("start g/1 n1").charged("n1", "cpu=2", "cpu=1")
	})
	t.Run("1900 the app is empty in mid-swap", func(t *testing.T) {
		r := treeRig(t, "cpu=9", queue.Config{Name: "q", MaxApps: 1}).submit(gangJob("g", "q", 1, 0, "cpu=1")).expect("placeholder g n1")
		r.submit(jobOf("rival", "q", 1, "cpu=1", withPriority(9))).members("g", "cpu=1", "0").expect("start g/0 n1")
	})
	t.Run("2926 placeholder counts drift", func(t *testing.T) {
		r := gathered(t, "cpu=4", 4, "cpu=1")
		lost := r.decided(berth.Held)[3].Hold.ID()
		r.members("g", "cpu=500m", "0").expect("start g/0 n1")
		r.ok(r.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=1")}))
		r.LoseHold(r.now, lost)
		r.at(60).pass(berth.Options{})
		require.Equal(t, placement.Progress{Running: 1, Missing: 3, Made: 4, Replaced: 1, Lost: 1, TimedOut: 2}, r.progress())
	})
	t.Run("2953 a placeholder's end goes uncounted", func(t *testing.T) {
		r := gathered(t, "cpu=3", 3, "cpu=1")
		made := r.decided(berth.Held)
		r.members("g", "cpu=500m", "0").expect("start g/0 n1")
		ended := r.decided(berth.Released)
		r.ok(r.RemoveApp(r.now, "g"))
		r.expect("released g n1 (cancelled), released g n1 (cancelled), ended g/0 n1 (cancelled)")
		ended = append(ended, r.decided(berth.Released)...)
		require.True(t, slices.EqualFunc(made, ended, func(a, b berth.Decision) bool { return a.Hold.ID() == b.Hold.ID() }))
	})
	t.Run("528 a release is reported twice", func(t *testing.T) {
		r := gathered(t, "cpu=2", 2, "cpu=1").members("g", "cpu=1", "0").expect("start g/0 n1")
		used := r.decided(berth.Start)[0].Hold.ID()
		r.LoseHold(r.now, used)
		r.LoseHold(r.now, used)
		r.expect("").charged("n1", "cpu=1", "cpu=1")
	})
	t.Run("567 placeholders leak quota", func(t *testing.T) {
		r := gathered(t, "cpu=2", 2, "cpu=1")
		r.ok(r.RemoveApp(r.now, "g"))
		r.charged("n1", "", "").charged("root.default", "", "").charged("root", "", "")
	})
	t.Run("1337 an abandoned gang keeps its slot", func(t *testing.T) {
		r := treeRig(t, "cpu=9", queue.Config{Name: "q", MaxApps: 1}).submit(gangJob("g", "q", 1, 0, "cpu=1"), jobOf("a", "q", 1, "cpu=1"))
		r.expect("placeholder g n1").at(60).expect("released g n1 (unused), start a/0 n1").finish("a/0").expect("")
	})
	t.Run("1337 an abandoned gang's placeholders are removed", func(t *testing.T) {
		r := treeRig(t, "cpu=9", queue.Config{Name: "q", MaxApps: 1}).submit(gangJob("g", "q", 1, 0, "cpu=1"), jobOf("a", "q", 1, "cpu=1"))
		r.expect("placeholder g n1").at(50)
		r.LoseHold(r.now, r.decided(berth.Held)[0].Hold.ID())
		r.expect("released g n1 (lost), placeholder g n1").at(60).expect("released g n1 (unused), start a/0 n1")
	})
	t.Run("578 the first gang of a queue on demand is too large", func(t *testing.T) {
		r := treeRig(t, "cpu=99", queue.Config{Name: "p", Template: &queue.Config{Max: atMost("cpu=4")}})
		require.ErrorIs(t, r.Submit(r.now, gangJob("g", "p.new", 10, 0, "cpu=1")), placement.ErrAboveLimit)
		require.ElementsMatch(t, []string{"root", "root.p"}, r.queuePaths())
	})
}

// The other faults of recovery have their tests with those of gangs:
//
//   - 1197: TestARestartWithThreeOfFivePlaceholdersReady and TestARestartWithThreeOfFivePlaceholdersKept
//   - 1597: TestACompleteGangGoesOnAfterARestart
//   - 1155: TestADeadlineThatPassedInTheOutageTakesEffect
//   - 1217: TestFactsInAnyOrderGiveTheSameState. The app defines the gang, and no task does.
//   - 686: TestFinishedMembersAreNotSoughtAgain
func TestKnownFault3374AnUnconfirmedStartBecomesAPhantom(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1"))
	unconfirmed := r.runs["a/0"]
	r.ok(r.RemoveNode(r.now, "n1"))
	r.node("n1", "cpu=1")
	r.charged("n1", "", "").expect("ended a/0 n1 (lost), start a/0 n1")
	require.NotEqual(t, unconfirmed, r.runs["a/0"])
}

func TestKnownFaultsOfPreemption(t *testing.T) {
	t.Run("2141 a swap and an eviction claim one placeholder", func(t *testing.T) {
		for first := range 2 {
			r := lending(t, "cpu=1").submit(gangJob("g", "loan", 1, 0, "cpu=1")).expect("placeholder g n1")
			r.members("g", "cpu=1", "0").submit(jobOf("b", "own", 1, "cpu=1"))
			task := func(app string) *placement.Task { return slices.Collect(r.view().Tasks(r.view().App(app)))[0] }
			drafts := [2]*placement.Draft{r.Snapshot().Draft(r.now), r.Snapshot().Draft(r.now)}
			require.True(t, gang.Replace(drafts[0], task("g"), nil))
			_, miss := new(preempt.Planner).Plan(drafts[1], preempt.Claim{Needs: []placement.Need{{Task: task("b")}}})
			require.Nil(t, miss)
			r.ok(r.Commit(drafts[first].Proposal()))
			require.ErrorAs(t, r.Commit(drafts[1-first].Proposal()), new(*placement.Conflict))
			require.Contains(t, r.at(30).pass(berth.Options{}), [2]string{"evict g/0 n1", "start b/0 n1"}[first])
		}
	})
	t.Run("3003 one victim pays twice", func(t *testing.T) {
		r := midEviction(t).submit(jobOf("c", "own", 2, "cpu=1")).at(59).expect("")
		r.at(60).expect("overdue a/1 n1, evict a/0 n1, earmark c n1").leave("a/0").expect("start b/0 n1, reservation a n1")
	})
	t.Run("2795 siblings evict each other", func(t *testing.T) {
		for guarantee, want := range map[string]string{"": "", "cpu=1": "evict a/1 n1, earmark b n1"} {
			r := treeRig(t, "cpu=2", guaranteed("p", "cpu=10", queue.Config{Name: "x"}, guaranteed("y", guarantee)))
			r.running(jobOf("a", "p.x", 2, "cpu=1")).submit(jobOf("b", "p.y", 1, "cpu=1")).at(30).expect(want)
		}
	})
	t.Run("2769 a parent's surplus hides a starved child", func(t *testing.T) {
		r := treeRig(t, "cpu=6", guaranteed("p", "cpu=4", guaranteed("x", "cpu=2"), guaranteed("y", "cpu=2"))).running(jobOf("a", "p.x", 6, "cpu=1"))
		r.submit(jobOf("b", "p.y", 1, "cpu=1")).at(30).expect("evict a/5 n1, earmark b n1")
		r.leave("a/5").expect("start b/0 n1, reservation a n1").charged("root.p", "cpu=6", "cpu=1")
	})
	t.Run("1685 a resource that no guarantee names vetoes", func(t *testing.T) {
		r := lending(t, "cpu=1,pods=9").running(jobOf("a", "loan", 1, "cpu=1,pods=1")).submit(jobOf("b", "own", 1, "cpu=1,pods=1"))
		r.at(30).expect("evict a/0 n1, earmark b n1")
	})
	t.Run("2270 what is freed is not held", func(t *testing.T) {
		r := lending(t, "gpu=1").running(jobOf("a", "loan", 1, "gpu=1", withPriority(9))).submit(jobOf("b", "own", 1, "gpu=1"))
		r.at(30).expect("evict a/0 n1, earmark b n1").leave("a/0").expect("start b/0 n1, reservation a n1")
	})
	t.Run("3092 reservations block preemption", func(t *testing.T) {
		r := lending(t, "cpu=2").running(jobOf("a", "loan", 2, "cpu=1")).submit(jobOf("big", "loan", 1, "cpu=2")).at(300).expect("reservation big n1")
		r.submit(jobOf("b", "own", 1, "cpu=1")).at(330).expect("released big n1 (evicted), evict a/1 n1, earmark b n1")
	})
}

func TestKnownFaultsOfAccounting(t *testing.T) {
	t.Run("1920 headroom ignores usage at an ancestor", func(t *testing.T) {
		limits := []queue.UserLimit{{Users: []string{"ann"}, Max: atMost("cpu=10")}}
		r := treeRig(t, "cpu=99", queue.Config{Name: "p", Limits: limits, Children: []queue.Config{{Name: "x"}, {Name: "y"}}})
		r.running(ownedBy(jobOf("a", "p.x", 1, "cpu=8"), "ann")).submit(ownedBy(jobOf("b", "p.y", 1, "cpu=4"), "ann")).expect("")
		require.Equal(t, resources.Whole("cpu", 2), r.why("b").Reasons[0].Amount)
	})
	t.Run("1993 a release races with completion", func(t *testing.T) {
		for _, endFirst := range []bool{true, false} {
			r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1"))
			if endFirst {
				r.finish("a/0")
			}
			r.ok(r.RemoveApp(r.now, "a"))
			r.finish("a/0").charged("n1", "", "").charged("root.default", "", "")
		}
	})
	t.Run("3329 a gang's total overflows", func(t *testing.T) {
		r, twoGroups := newRig(t, berth.Config{}), gangJob("g", "", 1, 0, "memory=4Ei")
		twoGroups.Gang.Groups = append(twoGroups.Gang.Groups, berth.GroupSpec{Name: "other", Min: 1, Demand: vec("memory=4Ei")})
		for _, spec := range []berth.AppSpec{gangJob("g", "", 4, 0, "memory=4Ei"), gangJob("g", "", math.MaxInt, 0, "cpu=1"), twoGroups} {
			require.ErrorAs(t, r.Submit(r.now, spec), new(*placement.InputError))
		}
		for _, minimum := range []int{0, -1} {
			require.ErrorIs(t, r.Submit(r.now, gangJob("g", "", minimum, 0, "cpu=1")), placement.ErrInvalid)
		}
		for _, text := range []string{"memory=-1", "memory=8Ei", "cpu=1,cpu=2"} {
			_, err := resources.Parse(text)
			require.Error(t, err, text)
		}
	})
	t.Run("2806 the search for victims deadlocks", func(t *testing.T) {
		r := lending(t, "cpu=4").running(jobOf("a", "loan", 4, "cpu=1")).submit(jobOf("b", "own", 4, "cpu=1")).at(30)
		var others sync.WaitGroup
		others.Go(func() { _ = r.SetQueues(r.config.Queues) })
		others.Go(func() { _, _, _ = r.WhatIf(r.now, "b") })
		others.Go(func() { _, _ = r.Explain(r.now, "b") })
		r.pass(berth.Options{})
		others.Wait()
		require.Len(t, r.decided(berth.Evict), 4)
	})
}
