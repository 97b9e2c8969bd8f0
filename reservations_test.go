package berth_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func TestAReservationKeepsLargeWorkFromStarving(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(jobOf("a", "", 2, "cpu=1"))
	r.submit(jobOf("big", "", 1, "cpu=2"), jobOf("small", "", 9, "cpu=1")).expect("").wakesAt(300)
	r.at(299).finish("a/0").expect("start small/0 n1").at(300).expect("reservation big n1")
	r.finish("a/1").expect("").restart().expect("").finish("small/0").expect("start big/0 n1, reservation small n1")
	require.NotNil(t, r.decided(berth.Start)[0].Hold)
}

func TestEachLeafHasOneReservation(t *testing.T) {
	r := treeRig(t, "cpu=1; cpu=1; cpu=1", queue.Config{Name: "x"}, queue.Config{Name: "y"}).running(jobOf("a", "x", 3, "cpu=1"))
	r.submit(jobOf("b", "x", 2, "cpu=1"), jobOf("c", "x", 1, "cpu=1"), jobOf("d", "y", 1, "cpu=1"))
	r.at(300).expect("reservation d n1, reservation b n2").ok(r.RemoveApp(r.now, "b"))
	r.expect("released b n2 (cancelled), reservation c n2")
}

func TestAReservationTakesTheNodeThatIsFreeSoonestAndMoves(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1", "cpu=1", "cpu=1")
	r.running(jobOf("a", "", 1, "cpu=1"), jobOf("b", "", 1, "cpu=1", withRunLimit(900)), jobOf("c", "", 1, "cpu=1", withRunLimit(600)))
	r.submit(jobOf("d", "", 1, "cpu=1")).at(300).expect("reservation d n3")
	r.finish("a/0").expect("start d/0 n1").charged("n3", "cpu=1", "")
}

func TestWhatCanNeverFitReservesNothing(t *testing.T) {
	r := treeRig(t, "cpu=2,memory=9", queue.Config{Name: "q", Max: atMost("memory=4")}).running(jobOf("a", "q", 1, "cpu=2"))
	r.submit(jobOf("wide", "q", 1, "cpu=3"), jobOf("tall", "q", 1, "memory=5"), gangJob("many", "q", 3, 3, "cpu=1"), jobOf("b", "q", 1, "cpu=1"))
	r.at(300).expect("reservation b n1")
}

func TestAReservationExpiresUnlessTheEndsAreDeclared(t *testing.T) {
	reserved := func(runLimit int) *rig {
		r := newRig(t, berth.Config{ReserveFor: 100 * time.Second}, "cpu=2").running(jobOf("a", "", 1, "cpu=1", withRunLimit(runLimit)))
		return r.submit(jobOf("big", "", 1, "cpu=2")).at(300).expect("reservation big n1")
	}
	reserved(0).wakesAt(400).at(400).expect("released big n1 (timed out)").wakesAt(700).at(700).expect("reservation big n1")
	reserved(5000).at(400).expect("").at(4999).expect("")
}

func TestWorkThatALimitBlocksReservesQuotaAndThenNodes(t *testing.T) {
	r := treeRig(t, "cpu=2; cpu=1", queue.Config{Name: "q", Max: atMost("cpu=2")}, queue.Config{Name: "other"})
	r.running(jobOf("a", "q", 1, "cpu=1")).submit(jobOf("big", "q", 1, "cpu=2")).at(300).expect("reservation big quota")
	r.submit(jobOf("small", "q", 1, "cpu=1"), jobOf("b", "other", 2, "cpu=1")).expect("start b/0 n1, start b/1 n2")
	r.finish("a/0").pass(berth.Options{})
	r.charged("root.q", "", "cpu=2").charged("n1", "cpu=1", "cpu=2").finish("b/0").expect("start big/0 n1")
}

func TestAGangReservesItsWholeMinimum(t *testing.T) {
	spec := gangJob("g", "", 2, 2, "cpu=1")
	r := newRig(t, berth.Config{}, "cpu=1", "cpu=1").running(jobOf("a", "", 2, "cpu=1")).submit(spec)
	r.at(300).expect("reservation g n1, reservation g n2").wakesAt(360).submit(jobOf("b", "", 1, "cpu=1"))
	r.finish("a/0").expect("").finish("a/1").expect("start g/0 n1, start g/1 n2")
}

func TestAGangReservesTheDomainThatIsFreeSoonest(t *testing.T) {
	for want, runLimits := range map[string][2]int{"n1": {600, 900}, "n2": {900, 600}} {
		r, spec := newRig(t, berth.Config{}), gangJob("g", "", 1, 1, "cpu=1")
		for i, name := range []string{"n1", "n2"} {
			r.node(name, "cpu=1", "zone", name)
			r.running(jobOf("on "+name, "", 1, "cpu=1", withRunLimit(runLimits[i])))
		}
		spec.Gang.Require = "zone"
		r.submit(spec).at(300).expect("reservation g " + want)
	}
}

func TestBackfill(t *testing.T) {
	for name, c := range map[string]struct {
		awaited int // the run limit of what the reservation waits for
		app     berth.AppSpec
		want    string
	}{
		"it ends in time":         {1000, jobOf("b", "", 1, "cpu=1", withRunLimit(700)), "start b/0 n1"},
		"it ends a second late":   {1000, jobOf("b", "", 1, "cpu=1", withRunLimit(701)), ""},
		"it declares no limit":    {1000, jobOf("b", "", 1, "cpu=1"), ""},
		"no end is declared":      {0, jobOf("b", "", 1, "cpu=1", withRunLimit(1)), ""},
		"only idle room is lent":  {1000, jobOf("b", "", 3, "cpu=1", withRunLimit(1)), "start b/0 n1, start b/1 n1"},
		"a gang that is there":    {1000, gangJob("g", "", 2, 2, "cpu=1", withRunLimit(700)), "start g/0 n1, start g/1 n1"},
		"a gang that is not, yet": {1000, gangJob("g", "", 2, 1, "cpu=1", withRunLimit(700)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, berth.Config{}, "cpu=3").running(jobOf("a", "", 1, "cpu=1", withRunLimit(c.awaited)))
			r.submit(jobOf("big", "", 1, "cpu=3")).at(300).expect("reservation big n1").submit(c.app).expect(c.want)
		})
	}
}

func TestTheExpectedStartIsTheLatestEndThatIsNeeded(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=3")
	r.running(jobOf("a", "", 1, "cpu=1", withRunLimit(400)), jobOf("b", "", 1, "cpu=1", withRunLimit(9000)), jobOf("c", "", 1, "cpu=1", withRunLimit(500)))
	r.submit(jobOf("big", "", 1, "cpu=2")).at(300).expect("reservation big n1")
	require.Contains(t, r.why("big").Reasons, berth.Reason{Kind: berth.Reserved, Expected: true, Wait: 200 * time.Second})
}

func TestAReservationIsNotProlongedByARunThatHasEnded(t *testing.T) {
	r := newRig(t, berth.Config{ReserveAfter: new(time.Duration(0)), ReserveFor: time.Minute}, "cpu=2")
	r.running(jobOf("overdue", "", 1, "cpu=1", withRunLimit(10)), jobOf("long", "", 1, "cpu=1", withRunLimit(1000)))
	r.submit(jobOf("large", "", 1, "cpu=2")).expect("reservation large n1")
	r.at(100).expect("").wakesAt(1060)
	r.finish("long/0").expect("").wakesAt(160).at(160).expect("released large n1 (timed out)")
}

func TestAStepBackOnlyDelaysTheNextReservation(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(jobOf("a", "", 1, "cpu=1"))
	r.submit(jobOf("b", "", 1, "cpu=2"), jobOf("c", "", 1, "cpu=2")).at(300).expect("reservation b n1")
	r.ok(r.RemoveApp(r.now, "b"))
	r.at(299).expect("released b n1 (cancelled)").wakesAt(300).at(300).expect("reservation c n1")
}

func TestAnAskThatHoldsKeptFromReservingTriesAgainAfterAnothersTurn(t *testing.T) {
	r := newRig(t, berth.Config{ReserveAfter: new(time.Duration(0))}, "cpu=3")
	gang := gangJob("g", "", 1, 0, "cpu=2")
	r.running(jobOf("a", "", 1, "cpu=1")).submit(gang).expect("placeholder g n1")
	r.submit(jobOf("large", "", 1, "cpu=3")).expect("")
	r.submit(jobOf("urgent", "", 1, "cpu=1", withPriority(1))).expect("reservation urgent n1")
	r.members("g", "cpu=2", "0").expect("start g/0 n1")
	r.ok(r.RemoveApp(r.now, "urgent"))
	r.expect("released urgent n1 (cancelled), reservation large n1")
}

func TestPausesDoubleUntilTheWorkHasStarted(t *testing.T) {
	r := newRig(t, berth.Config{ReserveAfter: new(time.Duration(0)), ReserveFor: 120 * time.Second}, "cpu=2")
	r.running(jobOf("service", "", 1, "cpu=1")).submit(jobOf("large", "", 2, "cpu=2"))
	now := 0
	for _, pause := range []int{10, 20, 40, 80, 160, 320, 480, 480} {
		r.at(now).expect("reservation large n1").at(now + 120).expect("released large n1 (timed out)").restart()
		now += 120 + pause
		r.expect("").wakesAt(now)
	}
	r.finish("service/0").expect("start large/0 n1, reservation large n1")
}

func TestExpiredNodesAreTriedAgainInTurn(t *testing.T) {
	r := newRig(t, berth.Config{ReserveAfter: new(time.Duration(0)), ReserveFor: 120 * time.Second}, "cpu=3", "cpu=3")
	r.running(jobOf("a", "", 1, "cpu=2"), jobOf("b", "", 1, "cpu=2")).submit(jobOf("large", "", 1, "cpu=3"))
	for i, node := range []string{"n1", "n2", "n1", "n2"} {
		r.at(1000 * i).expect("reservation large " + node).at(1000*i + 120).expect("released large " + node + " (timed out)").restart()
	}
}

func TestOnlyTheEndOfARunThatItWaitsForRenewsAReservation(t *testing.T) {
	r := newRig(t, berth.Config{ReserveAfter: new(time.Duration(0)), ReserveFor: 100 * time.Second}, "cpu=2, memory=9")
	r.running(jobOf("a", "", 2, "cpu=1"), jobOf("other", "", 1, "memory=1")).submit(jobOf("large", "", 1, "cpu=2, memory=1")).expect("reservation large n1")
	r.at(50).finish("other/0").expect("").wakesAt(100)
	r.at(60).finish("a/0").restart().expect("").wakesAt(160)
}

func TestADepthAllowsSeveralReservationsOnTheSameNodes(t *testing.T) {
	r := newRig(t, berth.Config{ReserveDepth: 2}, "cpu=1", "cpu=1", "cpu=1").running(jobOf("a", "", 3, "cpu=1"))
	r.submit(jobOf("b", "", 3, "cpu=1")).at(300).expect("reservation b n1, reservation b n2")
	_, err := berth.New(berth.Config{ReserveDepth: -1})
	require.ErrorContains(t, err, "ReserveDepth")
}

func TestSeniorityTakesAReservationOverExceptInAFairLeaf(t *testing.T) {
	for order, want := range map[queue.Order]string{queue.FIFO: "released young n1 (cancelled), reservation old n1", queue.Fair: ""} {
		r := treeRig(t, "cpu=2", queue.Config{Name: "q", Order: order}).running(jobOf("a", "q", 1, "cpu=1")).submit(jobOf("old", "q", 0, ""))
		r.at(1).submit(jobOf("young", "q", 1, "cpu=2")).at(301).expect("reservation young n1")
		r.ok(r.AddTasks(r.now, "old", berth.TaskSpec{ID: "0", Demand: vec("cpu=2")}))
		r.at(600).expect("").at(601).expect(want)
	}
}

func TestSeniorWorkHearsOfRoomThatFreesUnderAJuniorsReservation(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=3").running(jobOf("a", "", 3, "cpu=1")).submit(jobOf("large", "", 1, "cpu=3"))
	r.at(300).expect("reservation large n1").submit(jobOf("urgent", "", 1, "cpu=1", withPriority(1))).expect("")
	r.finish("a/0").expect("released large n1 (cancelled), start urgent/0 n1, reservation large n1")
}

func TestExplainSaysForWhomRoomIsKeptAndUntilWhen(t *testing.T) {
	for _, c := range []struct {
		capacity, limit string
		runLimit        int
		want            string
	}{
		{"cpu=2", "cpu=9", 900, `room for {cpu=1} on 1 node is held for "large", which should have all of it in 10m0s`},
		{"cpu=2", "cpu=9", 0, `room for {cpu=1} on 1 node is held for "large"`},
		{"cpu=9", "cpu=2", 900, `queue root.q would be over its limit by cpu=1; ` +
			`room for {cpu=1} under the limit of queue root.q is held for "large", which should have all of it in 10m0s`},
	} {
		r := treeRig(t, c.capacity, queue.Config{Name: "q", Max: atMost(c.limit)}).running(jobOf("a", "q", 1, "cpu=1", withRunLimit(c.runLimit)))
		r.submit(jobOf("large", "q", 1, "cpu=2")).at(300).pass(berth.Options{})
		require.Equal(t, c.want, r.submit(jobOf("small", "q", 1, "cpu=1")).expect("").why("small").String())
	}
}

func TestWhatCanNeverFitKeepsNobodyFromTakingAReservationOver(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1"))
	r.submit(jobOf("senior", "", 0, "cpu=1")).at(1).submit(jobOf("junior", "", 1, "cpu=1")).at(301).expect("reservation junior n1")
	hopeless := gangJob("hopeless", "", 2, 2, "cpu=1")
	hopeless.Tasks = append(hopeless.Tasks, berth.TaskSpec{ID: "puts it first", Demand: resources.MustParse("cpu=9"), Priority: 1})
	r.submit(hopeless).ok(r.AddTasks(r.now, "senior", jobOf("senior", "", 1, "cpu=1").Tasks...))
	r.at(601).expect("released junior n1 (cancelled), reservation senior n1")
}
