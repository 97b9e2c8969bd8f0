package berth_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

func patientGang(id, leaf string, members int, demand string) berth.AppSpec {
	spec := gangJob(id, leaf, members, members, demand)
	spec.Gang.Timeout = 0
	return spec
}

func neverReserving(t *testing.T, queues ...queue.Config) berth.Config {
	return berth.Config{Queues: treeOf(t, queues...), ReserveAfter: new(berth.Never)}
}

func TestAGangIsJudgedByTheResourcesThatItLacks(t *testing.T) {
	r := treeRig(t, "cpu=64, gpu=4", guaranteed("org", "", guaranteed("a", "cpu=8, gpu=2"), guaranteed("b", "cpu=8, gpu=2")))
	r.running(jobOf("prep", "org.a", 1, "cpu=12")).running(jobOf("b", "org.b", 4, "cpu=1, gpu=1")).submit(gangJob("g", "org.a", 2, 2, "cpu=1, gpu=1"))
	r.at(10).restart().expect("").at(30).expect("evict b/3 n1, evict b/2 n1, earmark g n1, earmark g n1")
}

func TestPriorityIsComparedAsSeenFromTheSharedAncestor(t *testing.T) {
	for name, c := range map[string]struct {
		ownOffset      int32
		loan           queue.Config
		victimPriority int32
		want           string
	}{
		"the victim's offset spares it":       {0, queue.Config{PriorityOffset: 1000}, 0, ""},
		"a fence hides the victim's priority": {1000, queue.Config{PriorityFence: true}, 100, "evict a/0 n1, earmark b n1"},
	} {
		own := guaranteed("own", "cpu=1")
		c.loan.Name, own.PriorityOffset, own.Preemption.SpareHigherPriority = "loan", c.ownOffset, queue.On
		t.Run(name, func(t *testing.T) {
			r := treeRig(t, "cpu=1", c.loan, own).running(jobOf("a", "loan", 1, "cpu=1", withPriority(c.victimPriority)))
			r.submit(jobOf("b", "own", 1, "cpu=1")).at(30).expect(c.want)
		})
	}
}

func TestAClaimantDoesNotWaitForEverForAStuckVictim(t *testing.T) {
	r := midEviction(t).at(3659).expect("overdue a/1 n1").restart().expect("evict a/1 n1, overdue a/1 n1").wakesAt(3660)
	r.at(3660).expect("released b n1 (lost), evict a/0 n1, earmark b n1")
	assert.True(t, r.view().RunOf(r.Task("a", "1")).Stuck())
	r.restart().expect("evict a/0 n1, evict a/1 n1, overdue a/1 n1").leave("a/0").expect("start b/0 n1, reservation a n1")
}

func TestAProtectedBorrowerKeepsItsPriorityOverAnOwner(t *testing.T) {
	for protection, want := range map[queue.Flag]string{queue.Off: "start own/0 n1", queue.On: "start loan/0 n1"} {
		r := treeRig(t, "cpu=1", queue.Config{Name: "loan", Preemption: queue.PreemptionConfig{Disabled: protection}}, guaranteed("own", "cpu=1"))
		r.submit(jobOf("loan", "loan", 1, "cpu=1", withPriority(9)), jobOf("own", "own", 1, "cpu=1")).expect(want)
	}
}

func TestL14ARunThatExposesItsQueueOutlastsItsPass(t *testing.T) {
	r := treeRig(t, "cpu=4", guaranteed("a", "cpu=2"), guaranteed("b", "cpu=4"))
	r.running(jobOf("old", "a", 1, "cpu=1")).submit(jobOf("own", "b", 1, "cpu=4")).at(30).expect("")
	r.submit(jobOf("new", "a", 1, "cpu=3")).expect("start new/0 n1").wakesAt(31)
	r.at(31).expect("evict old/0 n1, evict new/0 n1, earmark own n1")
}

func TestL14AMemberThatStartsAtItsGangsDeadlineOutlastsItsPass(t *testing.T) {
	r := newRig(t, neverReserving(t, queue.Config{Name: "q", Preemption: queue.PreemptionConfig{InQueue: queue.On}}), "cpu=2")
	r.submit(gangJob("g", "q", 2, 0, "cpu=1")).expect("placeholder g n1, placeholder g n1")
	r.submit(jobOf("high", "q", 1, "cpu=2", withPriority(9))).members("g", "cpu=1", "0", "1")
	r.at(60).expect("start g/0 n1, start g/1 n1").wakesAt(61)
	r.at(61).expect("evict g/0 n1, evict g/1 n1, earmark high n1")
}

func TestAGangTakesAnEarmarkOverWithNoNewVictim(t *testing.T) {
	r := newRig(t, neverReserving(t, queue.Config{Name: "q", Preemption: queue.PreemptionConfig{InQueue: queue.On}}), "cpu=2")
	r.running(jobOf("low", "q", 1, "cpu=2")).submit(gangJob("mid", "q", 2, 2, "cpu=1", withPriority(5)))
	r.at(10).submit(gangJob("high", "q", 2, 2, "cpu=1", withPriority(9))).at(30).expect("evict low/0 n1, earmark mid n1, earmark mid n1")
	r.at(40).expect("released mid n1 (evicted), released mid n1 (evicted), earmark high n1, earmark high n1")
	r.leave("low/0").expect("start high/0 n1, start high/1 n1")
}

func TestAQueueUsesItsOwnIdleRoomBeforeItEvicts(t *testing.T) {
	r := newRig(t, berth.Config{Queues: treeOf(t, queue.Config{Name: "loan"}, guaranteed("own", "cpu=2"))}, "cpu=2", "cpu=2", "cpu=2")
	r.running(jobOf("a", "loan", 2, "cpu=2")).submit(patientGang("wide", "own", 2, "cpu=2")).at(300).expect("reservation wide n3, reservation wide n1")
	r.submit(jobOf("small", "own", 1, "cpu=2")).at(330).pass(berth.Options{})
	assert.Empty(t, r.decided(berth.Evict))
	assert.NotNil(t, r.view().RunOf(r.Task("small", "0")))
}

func TestAStalledGangYieldsToAnyWork(t *testing.T) {
	r := newRig(t, neverReserving(t, queue.Config{Name: "a"}, queue.Config{Name: "b"}), "cpu=1", "cpu=1")
	r.running(patientGang("g", "a", 2, "cpu=1")).submit(jobOf("other", "b", 1, "cpu=1"))
	r.at(100).ok(r.RemoveNode(r.now, "n2"))
	r.expect("ended g/1 n2 (lost)").at(3699).restart().expect("").wakesAt(3700).at(3700).expect("evict g/0 n1, earmark other n1")
	assert.Equal(t, placement.Stalled, r.decided(berth.Evict)[0].Plan.Victims[0].Ground)
}

func TestAStalledGangStopsItsSurvivorsToBeWholeInAnotherDomain(t *testing.T) {
	r := newRig(t, neverReserving(t, queue.Config{Name: "a"}))
	r.node("a1", "cpu=1", "rack", "a")
	r.node("a2", "cpu=1", "rack", "a")
	spec := patientGang("g", "a", 2, "cpu=1")
	spec.Gang.Require = "rack"
	r.running(spec).node("b1", "cpu=2", "rack", "b")
	r.ok(r.RemoveNode(r.now, "a2"))
	r.expect("ended g/1 a2 (lost)").at(3600).expect("evict g/0 a1, earmark g b1, earmark g b1")
	r.restart().expect("evict g/0 a1").leave("g/0").expect("start g/0 b1, start g/1 b1")
}

func TestABudgetBindsOnePassAndEndsWhenTheVictimIsBack(t *testing.T) {
	service := jobOf("web", "loan", 3, "cpu=1")
	service.Budget = new(1)
	r := newRig(t, neverReserving(t, queue.Config{Name: "loan"}, guaranteed("own", "cpu=2")), "cpu=3")
	r.running(service).submit(jobOf("b", "own", 2, "cpu=1", onNodesWith("disk", "ssd"))).node("n1", "cpu=3", "disk", "ssd")
	r.at(30).expect("evict web/2 n1, earmark b n1").leave("web/2").expect("start b/0 n1").restart().expect("")
	r.node("n2", "cpu=1")
	r.expect("start web/2 n2, evict web/1 n1, earmark b n1")
}

func TestAHostCanSpareRunsThatAreAboutToCheckpoint(t *testing.T) {
	const runs = 20
	config := neverReserving(t, queue.Config{Name: "loan"}, guaranteed("own", "cpu=1"))
	config.TimeLost = func(run *placement.Run, now time.Time) time.Duration { return now.Sub(run.Started()) % time.Hour }
	r := newRig(t, config)
	for i := range runs {
		r.at(60*i).node(fmt.Sprint("n", i), "cpu=1")
		r.running(jobOf(fmt.Sprint("job", i), "loan", 1, "cpu=1"))
	}
	r.submit(jobOf("b", "own", 1, "cpu=1")).at(3670).expect("evict job1/0 n1, earmark b n1")
}

func TestAnEvictionHasItsPlanAfterACommit(t *testing.T) {
	inQueue := guaranteed("own", "cpu=2")
	inQueue.Preemption.InQueue = queue.On
	r := treeRig(t, "cpu=2", queue.Config{Name: "loan"}, inQueue)
	r.running(jobOf("lesser", "own", 1, "cpu=1")).running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=2", withPriority(9)))
	d := r.Snapshot().Draft(r.now)
	_, miss := new(preempt.Planner).Plan(d, preempt.Claim{Needs: []placement.Need{{Task: r.Task("b", "0")}}})
	require.Nil(t, miss)
	r.ok(r.Commit(d.Proposal()))

	grounds := map[string]placement.Ground{}
	for _, decision := range r.Flush() {
		if decision.Kind != berth.Evict {
			continue
		}
		eviction, _ := decision.Run.Eviction()
		grounds[decision.App.ID()] = eviction.Ground
		assert.Contains(t, decision.Plan.Victims, preempt.Victim{Run: decision.Run, Ground: eviction.Ground})
		assert.Equal(t, r.view().Holds(r.view().App("b")), decision.Plan.Earmarks)
	}
	assert.Equal(t, map[string]placement.Ground{"a": placement.Reclaim, "lesser": placement.HigherPriority}, grounds)
}

func TestASideThatIsFarAboveItsGuaranteeIsNotShed(t *testing.T) {
	for siblings, evictions := range map[int]int{4: 4, 100: 0} {
		org := guaranteed("org", "cpu=2", guaranteed("a", "cpu=1"), guaranteed("b", "cpu=1"))
		r := rootRig(t, "cpu="+strconv.Itoa(siblings), queue.Config{}, org, queue.Config{Name: "spot"})
		r.running(jobOf("b", "org.b", siblings, "cpu=1")).node("n2", "cpu=1", "kind", "rare")
		r.running(jobOf("s", "spot", 1, "cpu=1")).at(1)
		r.submit(jobOf("a", "org.a", 1, "cpu=1", onNodesWith("kind", "rare"))).pass(berth.Options{})
		assert.Len(t, r.decided(berth.Evict), evictions, "with %d runs of a sibling", siblings)
	}
}

func TestOwnersWhoCouldEvictEachOtherLetOneThatIsSafeGoFirst(t *testing.T) {
	const all = "cpu=2, memory=2Gi"
	r := treeRig(t, all, guaranteed("a", "cpu=1, memory=9Gi"), guaranteed("b", "cpu=9, memory=1Gi"), guaranteed("safe", all))
	r.submit(jobOf("a1", "a", 1, all), jobOf("b1", "b", 1, all), jobOf("a2", "a", 1, all), jobOf("b2", "b", 1, all), jobOf("last", "safe", 1, all))
	r.expect("start last/0 n1")
}
