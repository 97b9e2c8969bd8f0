package berth_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// Each of these fails if one wake-up is missed. Random histories seldom bring them about.

func urgent(spec berth.AppSpec) berth.AppSpec {
	spec.Priority = 1
	return spec
}

// busyNode adds a node that a run of the app "a" fills already, so that it has room only once it is empty.
func (r *rig) busyNode(name, capacity, task string) *rig {
	r.t.Helper()
	r.ok(r.AddTasks(r.now, "a", berth.TaskSpec{ID: task, Demand: vec(capacity)}))
	_, err := r.Adopt(r.now, berth.AdoptSpec{App: "a", Task: task, Node: name})
	r.ok(err)
	r.pass(berth.Options{})
	r.node(name, capacity)
	return r
}

func TestATaskReservesInThePassThatTakesTheRoomWhichItWasNotOffered(t *testing.T) {
	r := newRig(t, berth.Config{ReserveAfter: new(time.Duration(0))}, "cpu=1", "cpu=2")
	r.submit(jobOf("w", "", 1, "cpu=2"), gangJob("g", "", 1, 1, "cpu=2"))
	require.Equal(t, "start g/0 n2, reservation w n2", r.pass(berth.Options{Set: placement.OneNode("n1")}))
}

func TestAnObservedPlanChangesWhenABetterVictimComesOfAge(t *testing.T) {
	loan := queue.Config{Name: "loan", Preemption: queue.PreemptionConfig{MinRunTime: new(100 * time.Second)}}
	r := newRig(t, berth.Config{Queues: treeOf(t, guaranteed("own", "cpu=1"), loan), ObserveOnly: true}, "cpu=2")
	r.running(jobOf("old", "loan", 1, "cpu=1")).at(90).running(jobOf("new", "loan", 1, "cpu=1")).submit(jobOf("w", "own", 1, "cpu=1"))
	for _, c := range []struct {
		at     int
		victim string
	}{{120, "old"}, {190, "new"}} {
		r.at(c.at).pass(berth.Options{})
		plans := r.decided(berth.WouldEvict)
		require.Len(t, plans, 1)
		require.Equal(t, c.victim, plans[0].Plan.Victims[0].Run.Task().App().ID())
	}
}

func TestATaskReservesItsUsersLimitAndThenItsQueues(t *testing.T) {
	r := treeRig(t, "cpu=9", queue.Config{Name: "q", Max: atMost("cpu=4"), Limits: []queue.UserLimit{{Users: []string{"*"}, Max: atMost("cpu=3")}}})
	r.running(ownedBy(jobOf("a", "q", 1, "cpu=1"), "ann"), ownedBy(jobOf("b", "q", 1, "cpu=3"), "bob"))
	r.submit(ownedBy(jobOf("w", "q", 1, "cpu=3"), "ann")).at(300).expect("reservation w quota").charged("root.q", "cpu=4", "")
	r.finish("a/0").expect("released w quota (cancelled), reservation w quota").charged("root.q", "cpu=3", "cpu=3")
}

func TestATaskReservesQuotaOnceACapHasRoom(t *testing.T) {
	r := treeRig(t, "cpu=9", queue.Config{Name: "p", MaxApps: 2, Children: []queue.Config{{Name: "x", Max: atMost("cpu=1")}, {Name: "y"}}})
	r.running(jobOf("a", "p.x", 1, "cpu=1"), jobOf("b", "p.y", 1, "cpu=1")).submit(jobOf("w", "p.x", 1, "cpu=1")).at(300).expect("")
	r.finish("b/0").expect("reservation w quota")
}

func TestEachGangThatWasTooLargeStandsInLineOnceTheClusterHasGrown(t *testing.T) {
	r := treeRig(t, "cpu=1", queue.Config{Name: "q"}, queue.Config{Name: "x"}, queue.Config{Name: "y"}, queue.Config{Name: "z"})
	pair := func(leaf string) berth.AppSpec { return withTimeout(gangJob("g"+leaf, leaf, 2, 2, "cpu=1"), 0) }
	r.running(jobOf("a", "q", 1, "cpu=1")).submit(pair("y"), pair("z")).expect("")
	r.at(100).submit(urgent(pair("x"))).expect("")
	r.busyNode("n2", "cpu=1", "1").expect("").at(300).expect("reservation gy n1, reservation gy n2")
}

func TestATaskWithAConstraintReservesOnceANodeIsLargeEnough(t *testing.T) {
	anywhere := placement.Constraint{Key: "any", Allows: func(placement.NodeState) bool { return true }}
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1"))
	r.submit(jobOf("w", "", 1, "cpu=2", withConstraint(anywhere))).at(300).expect("")
	r.busyNode("n2", "cpu=2", "1").expect("reservation w n2")
}

func TestATaskReservesItsUsersLimitOnceThatHasFilled(t *testing.T) {
	r := treeRig(t, "cpu=2", queue.Config{Name: "q", Limits: []queue.UserLimit{{Users: []string{"*"}, Max: atMost("cpu=3")}}})
	r.running(ownedBy(jobOf("a", "q", 1, "cpu=2"), "cy")).submit(ownedBy(jobOf("b", "q", 1, "cpu=2"), "bob")).expect("")
	r.node("n2", "cpu=1")
	r.node("n3", "cpu=1")
	r.at(100).submit(urgent(ownedBy(jobOf("w", "q", 1, "cpu=2"), "ann"))).at(300).expect("reservation b n1")
	r.submit(ownedBy(jobOf("late", "q", 1, "cpu=2"), "cy"), ownedBy(jobOf("d", "q", 1, "cpu=2"), "dee")).ok(r.RemoveApp(r.now, "w"))
	r.at(600).expect("reservation late quota")
	r.submit(ownedBy(jobOf("small", "q", 2, "cpu=1"), "dee")).expect("start small/0 n2, start small/1 n3, reservation d quota")
}

func TestAClaimIsTriedAgainWhenAGangWithAProtectedMemberLapses(t *testing.T) {
	r, gang := lending(t, "cpu=1"), gangJob("g", "loan", 3, 3, "cpu=1")
	r.node("n2", "memory=1")
	r.node("n3", "memory=1")
	gang.Gang.Soft = true
	gang.Tasks[1].Demand, gang.Tasks[1].Protected, gang.Tasks[2].Demand = vec("memory=1"), true, vec("memory=1")
	r.running(gang).cordon("n3", true)
	r.end(berth.Outcome{Cause: placement.Failed, Retry: true}, "g/2").submit(jobOf("w", "own", 1, "cpu=1")).expect("").at(30).expect("")
	r.at(60).expect("timed out g, evict g/0 n1, earmark w n1")
}

func TestATaskStartsInTheRackThatANodeHasLeft(t *testing.T) {
	emptyRack := placement.Constraint{Key: "alone", Scope: placement.ScopeDomain, Domain: "rack", Allows: func(n placement.NodeState) bool {
		rack, _ := n.Node().Label("rack")
		for other := range n.View().Domain("rack", rack) {
			if !other.Usage().Used.IsZero() {
				return false
			}
		}
		return true
	}}
	r := newRig(t, berth.Config{})
	r.node("n1", "cpu=1", "rack", "r1")
	r.node("n2", "cpu=1", "rack", "r1")
	r.running(jobOf("a", "", 1, "cpu=1")).submit(jobOf("w", "", 1, "cpu=1", withConstraint(emptyRack))).expect("")
	r.node("n1", "cpu=1", "rack", "r2")
	r.expect("start w/0 n2")
}

func TestATaskThatHasWaitedLongerThanItsEqualsReservesAtOnce(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1")).at(300).submit(jobOf("w", "", 1, "cpu=1")).expect("")
	r.ok(r.AddTasks(r.now, "w", berth.TaskSpec{ID: "old", Demand: vec("cpu=1"), Since: dayOne}))
	r.expect("reservation w n1")
}
