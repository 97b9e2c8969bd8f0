package berth_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

// Like those in wakeups_test.go, each of these fails if one wake-up is missed.

// unreserved is a rig without reservations, whose waits would hide a missed wake-up, and whose claims have no delay.
func unreserved(t *testing.T, root queue.Config, capacities ...string) *rig {
	t.Helper()
	tree, err := queue.New(root)
	r := newRig(t, berth.Config{Queues: tree, ReserveAfter: new(berth.Never), PreemptionDelay: new(time.Duration(0))}, capacities...)
	r.ok(err)
	return r
}

func parentOf(children ...queue.Config) queue.Config { return queue.Config{Children: children} }

func TestAClaimIsTriedAgainWhenItsVictimsQueueBorrowsMoreElsewhere(t *testing.T) {
	r := unreserved(t, parentOf(guaranteed("own", "cpu=2"), guaranteed("loan", "cpu=2")), "cpu=2", "cpu=1")
	r.running(jobOf("a", "loan", 3, "cpu=1")).submit(jobOf("w", "own", 1, "cpu=2")).expect("")
	r.node("n3", "cpu=1")
	r.expect("").submit(jobOf("b", "loan", 1, "cpu=1")).expect("start b/0 n3, evict a/1 n1, evict a/0 n1, earmark w n1")
}

func TestAClaimIsTriedAgainWhenItsOwnSideHasAVictimToShed(t *testing.T) {
	safe := queue.Config{Name: "safe", Preemption: queue.PreemptionConfig{Disabled: queue.On}}
	r := unreserved(t, parentOf(guaranteed("p", "cpu=4", guaranteed("own", "cpu=2"), guaranteed("sibling", "cpu=2"), safe), queue.Config{Name: "loan"}), "cpu=2, memory=1")
	r.running(jobOf("a", "loan", 1, "cpu=2")).node("n2", "cpu=4")
	r.running(jobOf("b", "p.sibling", 1, "cpu=2"), jobOf("c", "p.safe", 1, "cpu=1")).submit(jobOf("w", "p.own", 1, "cpu=2, memory=1")).expect("")
	r.node("n3", "memory=1") // the first change has it look at n1 again
	r.expect("").submit(jobOf("d", "p.sibling", 1, "cpu=1")).expect("start d/0 n2, evict a/0 n1, evict b/0 n2, earmark w n1")
}

func TestAClaimThatCountedOnOthersVictimsIsTriedAgainWhenTheirRoomIsTaken(t *testing.T) {
	own := queue.Config{Name: "own", Preemption: queue.PreemptionConfig{InQueue: queue.On}}
	r := unreserved(t, parentOf(own, queue.Config{Name: "loan"}, guaranteed("owner", "cpu=4")), "cpu=4", "cpu=1")
	r.running(jobOf("a", "loan", 1, "cpu=4"), jobOf("b", "own", 1, "cpu=1")).submit(jobOf("first", "owner", 1, "cpu=2")).expect("evict a/0 n1, earmark first n1")
	r.submit(urgent(jobOf("w", "own", 1, "cpu=1"))).expect("")
	r.submit(jobOf("second", "owner", 1, "cpu=2")).expect("earmark second n1, evict b/0 n2, earmark w n2")
}

func TestAClaimThatCountedOnOthersVictimsIsTriedAgainWhenTheirQueueBorrows(t *testing.T) {
	loan := guaranteed("loan", "cpu=6")
	loan.Preemption.InQueue = queue.On
	r := unreserved(t, parentOf(guaranteed("own", "cpu=1"), loan), "cpu=4, memory=1", "cpu=1")
	r.running(jobOf("a", "loan", 1, "cpu=4")).submit(urgent(jobOf("first", "loan", 1, "cpu=2"))).expect("evict a/0 n1, earmark first n1")
	r.submit(jobOf("w", "own", 1, "cpu=1, memory=1")).expect("")
	r.submit(jobOf("b", "loan", 1, "cpu=1")).expect("start b/0 n2, earmark w n1")
}

func TestAClaimByFairShareIsTriedAgainWhenTheClusterHasGrown(t *testing.T) {
	root := parentOf(queue.Config{Name: "x"}, queue.Config{Name: "y"})
	root.Preemption.FairShare = queue.On
	r := unreserved(t, root, "cpu=4", "memory=8")
	r.running(jobOf("a", "x", 1, "memory=8"), jobOf("b", "y", 4, "cpu=1")).submit(jobOf("w", "x", 1, "cpu=1")).expect("")
	r.node("n3", "memory=100")
	r.expect("evict b/3 n1, earmark w n1")
}

func TestAGangThatLackedTheTotalStartsOnANewNode(t *testing.T) {
	r := unreserved(t, parentOf(queue.Config{Name: "q"}), "cpu=2").running(jobOf("a", "q", 1, "cpu=1"))
	r.submit(withTimeout(gangJob("g", "q", 2, 2, "cpu=1"), 0)).expect("").node("n2", "cpu=1")
	r.expect("start g/0 n1, start g/1 n2")
}

func TestAGangThatLackedTheTotalStartsBesideAnOverfullNode(t *testing.T) {
	r := unreserved(t, parentOf(queue.Config{Name: "q"}), "cpu=2").running(jobOf("a", "q", 1, "cpu=1"))
	r.node("n2", "memory=1")
	r.submit(withTimeout(gangJob("g", "q", 2, 2, "cpu=1"), 0), jobOf("b", "q", 1, "cpu=5")).expect("")
	_, err := r.Adopt(r.now, berth.AdoptSpec{App: "b", Task: "0", Node: "n2"})
	r.ok(err)
	r.expect("").finish("a/0").expect("start g/0 n1, start g/1 n1")
}

// Three gangs make a crowd, whose gate offers them the lent node twice in vain.
func TestAGangWithAReservationStartsOnceEnoughIsLentElsewhere(t *testing.T) {
	r := treeRig(t, "cpu=20", queue.Config{Name: "q"}, queue.Config{Name: "x"}, queue.Config{Name: "y"}, queue.Config{Name: "z"})
	r.running(jobOf("a", "q", 10, "cpu=2", withRunLimit(3000))).submit(jobOf("big", "q", 1, "cpu=20")).at(300).expect("reservation big n1")
	r.busyNode("n2", "cpu=18", "long")
	for i := range 6 { // so that the cluster has the total
		r.node(fmt.Sprint("small", i), "cpu=1")
	}
	for _, leaf := range []string{"x", "y", "z"} {
		r.submit(withTimeout(gangJob("g"+leaf, leaf, 3, 3, "cpu=2", withRunLimit(10)), 0))
	}
	r.at(600).pass(berth.Options{})
	require.Len(t, r.decided(berth.Held), 9)
	r.finish("a/0").expect("").finish("a/1").expect("").finish("a/2").pass(berth.Options{})
	require.Len(t, r.decided(berth.Start), 3)
}

// behindALaterReservation is at 400 s, when w would reserve n1 but for the reservation that "late" made while w was paused.
func behindALaterReservation(t *testing.T) *rig {
	r := treeRig(t, "cpu=2", queue.Config{Name: "q", Order: queue.Fair})
	r.node("n1", "cpu=2", "rack", "a")
	r.node("n2", "cpu=2", "rack", "b")
	w := jobOf("w", "q", 1, "cpu=2", onNodesWith("rack", "a"))
	w.Paused = true
	r.running(jobOf("a", "q", 2, "cpu=2")).submit(w).at(1).submit(jobOf("late", "q", 1, "cpu=2")).at(301).expect("reservation late n1")
	r.ok(r.UpdateApp(r.now, "w", berth.AppUpdate{Paused: new(false)}))
	return r.expect("").at(700).expect("")
}

func TestATaskReservesOnceTheLaterReservationInItsWayHasGone(t *testing.T) {
	r := behindALaterReservation(t)
	r.ok(r.RemoveApp(r.now, "late"))
	r.expect("released late n1 (cancelled), reservation w n1")
}

func TestAGangClaimsByTheHigherPriorityOfItsLastMember(t *testing.T) {
	r := unreserved(t, parentOf(queue.Config{Name: "q", Preemption: queue.PreemptionConfig{InQueue: queue.On}}), "cpu=2")
	r.running(jobOf("a", "q", 1, "cpu=2")).submit(gangJob("g", "q", 2, 1, "cpu=1", withPriority(1))).expect("")
	r.ok(r.AddTasks(r.now, "g", berth.TaskSpec{ID: "1", Group: "w", Demand: vec("cpu=1"), Priority: 1}))
	r.expect("evict a/0 n1, earmark g n1, earmark g n1")
}

func TestAGangGathersOnceEnoughOfItsMembersAreSmallerThanTheirPlaces(t *testing.T) {
	r := unreserved(t, parentOf(queue.Config{Name: "q"}), "cpu=4").submit(gangJob("g", "q", 3, 0, "cpu=2"))
	r.members("g", "cpu=1", "0").expect("").members("g", "cpu=1", "1").expect("placeholder g n1, start g/0 n1, start g/1 n1")
}

func TestAClaimCountsTheRoomOfItsOwnReservationAsFree(t *testing.T) {
	r := treeRig(t, "cpu=2, gpu=1", guaranteed("own", "cpu=1, gpu=1"), guaranteed("loan", "gpu=1"))
	r.running(jobOf("a", "loan", 1, "gpu=1")).node("n2", "gpu=1")
	r.submit(jobOf("w", "own", 1, "cpu=2, gpu=1")).at(300).expect("reservation w n1")
	r.submit(jobOf("b", "loan", 1, "gpu=1")).expect("start b/0 n2, released w n1 (cancelled), evict a/0 n1, earmark w n1")
}
