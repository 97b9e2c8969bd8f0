package placement_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

// pendingIn returns the ids of the pending members of the first group of the app "gang".
func pendingIn(v placement.View) string {
	var ids []string
	for _, t := range v.PendingMembers(slices.Collect(v.App("gang").Groups())[0]) {
		ids = append(ids, t.ID())
	}
	return strings.Join(ids, " ")
}

func addMember(l *placement.Ledger, id string, priority int32) {
	must(l.AddTasks("gang", placement.TaskSpec{ID: id, Group: "g", Demand: vec("cpu=1"), Priority: priority}))
}

func (f *fixture) failMember(id string) {
	must(f.End(f.View().RunOf(f.Task("gang", id)).ID(), placement.Outcome{Cause: placement.Failed, Retry: true}))
}

func TestPendingMembersFollowStartsAndEnds(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "cpu=8")
	_, members := f.gang(placement.GangSpec{}, 3)
	addMember(f.Ledger, "late", 0)
	addMember(f.Ledger, "urgent", 1)
	must(f.AddTasks("gang", placement.TaskSpec{ID: "no member", Demand: vec("cpu=1")}))
	require.Equal(t, "urgent m0 m1 m2 late", pendingIn(f.View()))

	f.start(n, members...)
	require.Equal(t, "urgent late", pendingIn(f.View()))
	f.failMember("m2")
	f.end(f.View().RunOf(members[0]))
	require.Equal(t, "urgent m2 late", pendingIn(f.View()))

	require.NoError(t, f.RemoveTask("gang", "late"))
	f.task("in a freed slot", "cpu=1")
	addMember(f.Ledger, "last", 0)
	require.Equal(t, "urgent m2 last", pendingIn(f.View()))
	require.Equal(t, "urgent m2 last", pendingIn(must(placement.Restore(f.now, placement.Config{}, f.View().Facts())).View()))

	must(f.UpdateApp(f.now, "gang", placement.AppUpdate{Priority: new(int32(1))}))
	require.Equal(t, "urgent m2 last", pendingIn(f.View()))
	require.Empty(t, f.View().PendingMembers(nil))
}

func TestAVictimIsPendingOnceItHasLeft(t *testing.T) {
	f := newFixture(t)
	_, members := f.gang(placement.GangSpec{}, 1)
	run := f.start(f.node("n", "cpu=1"), members...)
	f.update(evicting(run))
	require.Empty(t, pendingIn(f.View()))
	must(f.End(run.ID(), placement.Outcome{Cause: placement.Evicted, Retry: true}))
	require.Equal(t, "m0", pendingIn(f.View()))
}

func TestAMemberThatFailsOftenIsPendingOnce(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "cpu=8")
	_, members := f.gang(placement.GangSpec{}, 2)
	addMember(f.Ledger, "idle", 0)
	f.start(n, members...)
	for range 50 {
		f.failMember("m1")
		require.Equal(t, "m1 idle", pendingIn(f.View()))
		f.start(n, members[1])
		require.Equal(t, "idle", pendingIn(f.View()))
	}
}

func TestEachVersionHasItsOwnPendingMembers(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "cpu=8")
	_, members := f.gang(placement.GangSpec{}, 3) // their list has room for a fourth
	snapshot, fork := f.Snapshot(), f.Fork(nil)
	addMember(f.Ledger, "ours", 0)
	must(fork.AddTasks("gang", placement.TaskSpec{ID: "no member", Demand: vec("cpu=1")})) // so that the slots differ
	addMember(fork, "theirs", 0)
	require.Equal(t, "m0 m1 m2 ours", pendingIn(f.View()))
	require.Equal(t, "m0 m1 m2 theirs", pendingIn(fork.View()))

	d := snapshot.Draft(f.now)
	mark := d.Mark()
	require.NoError(t, d.Place(members[1], n))
	require.Equal(t, "m0 m2", pendingIn(d.View()))
	require.Equal(t, "m0 m1 m2", pendingIn(snapshot.View()))
	d.Undo(mark)
	require.Equal(t, "m0 m1 m2", pendingIn(d.View()))
}
