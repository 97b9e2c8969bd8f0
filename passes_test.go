package berth_test

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

func TestABudgetSplitsAPass(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=9").submit(jobOf("a", "", 3, "cpu=1"), gangJob("g", "", 2, 2, "cpu=1")).at(5)
	require.Equal(t, "start a/0 n1, start a/1 n1", r.pass(berth.Options{Budget: 2}))
	r.wakesAt(5)
	require.Equal(t, "start a/2 n1, start g/0 n1, start g/1 n1", r.pass(berth.Options{Budget: 2}))
	wake, _ := r.NextWake()
	require.NotEqual(t, r.now, wake)
}

func TestAHeartbeatOffersOneNode(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1", "cpu=1", "cpu=1").submit(jobOf("a", "", 3, "cpu=1"))
	for _, beat := range [][2]string{{"n2", "start a/0 n2"}, {"n2", ""}, {"unknown", ""}, {"n3", "start a/1 n3"}} {
		require.Equal(t, beat[1], r.pass(berth.Options{Set: placement.OneNode(beat[0])}))
	}
	r.expect("start a/2 n1")
}

func TestAnInvalidSetForAPassOffersNothing(t *testing.T) {
	for _, set := range []placement.Set{placement.Among(nil, "n1"), placement.Else(nil), placement.AllNodes(placement.ByNode(nil))} {
		r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1"))
		require.NotPanics(t, func() { require.Empty(t, r.pass(berth.Options{Set: set})) })
		r.expect("start a/0 n1")
	}
}

// An allowList is a user's set that the test changes.
type allowList struct{ names []string }

func (l *allowList) Candidates(v placement.View, _ *placement.Shape) iter.Seq[*placement.Node] {
	return func(yield func(*placement.Node) bool) {
		for _, name := range l.names {
			if n, ok := v.Node(name); ok && !yield(n.Node()) {
				return
			}
		}
	}
}

func TestTheSchedulersSetBindsAllWork(t *testing.T) {
	set := &allowList{[]string{"n2"}}
	r := newRig(t, berth.Config{Set: set, Queues: treeOf(t, queue.Config{Name: "x"}, guaranteed("y", "cpu=1"))}, "cpu=2", "cpu=1")
	r.submit(jobOf("a", "x", 1, "cpu=1"), gangJob("g", "x", 1, 0, "cpu=1")).expect("start a/0 n2")
	r.submit(jobOf("b", "y", 1, "cpu=1")).at(30).expect("evict a/0 n2, earmark b n2").leave("a/0").expect("start b/0 n2, reservation a n2")
	set.names = []string{"n1"}
	r.expect("").Retry()
	r.expect("start a/0 n1, placeholder g n1")
}

func TestAnOutsideConstraintIsAskedAgainOnRetry(t *testing.T) {
	attached := false
	volume := placement.Constraint{Key: "volume", Scope: placement.ScopeOutside, Allows: func(placement.NodeState) bool { return attached }}
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1", withConstraint(volume))).expect("")
	attached = true
	r.expect("").Retry()
	r.expect("start a/0 n1")
}

func TestAShapeIsRetriedOnlyWhereSomethingChanged(t *testing.T) {
	for name, c := range map[string]struct {
		scope        placement.Scope
		reserveAfter *time.Duration
		want         []string
	}{
		"node":                    {placement.ScopeNode, new(berth.Never), []string{"n0"}},
		"domain":                  {placement.ScopeDomain, new(berth.Never), []string{"n0", "n1"}},
		"node, with reservations": {placement.ScopeNode, nil, []string{"n0"}},
	} {
		t.Run(name, func(t *testing.T) {
			var asked []string
			never := placement.Constraint{Key: "never", Scope: c.scope, Allows: func(n placement.NodeState) bool {
				asked = append(asked, n.Node().Name())
				return false
			}}
			if c.scope == placement.ScopeDomain {
				never.Domain = "rack"
			}
			r := newRig(t, berth.Config{ReserveAfter: c.reserveAfter})
			for i := range 40 {
				r.node(fmt.Sprint("n", i), "cpu=2", "rack", fmt.Sprint(i/2))
			}
			r.running(jobOf("a", "", 1, "cpu=1")).submit(jobOf("b", "", 50, "cpu=1", withConstraint(never))).expect("")
			asked = nil
			r.at(1).expect("")
			require.Empty(t, asked, "nothing has changed")
			r.finish("a/0").expect("")
			require.Equal(t, c.want, slices.Compact(slices.Sorted(slices.Values(asked))))

			asked = nil
			r.submit(jobOf("c", "", 1, "cpu=1", withConstraint(never))).expect("")
			require.Empty(t, asked, "the same shape in another app")
		})
	}
}

func TestLocalityWidensWithTheWait(t *testing.T) {
	r := newRig(t, berth.Config{})
	r.node("far", "cpu=9", "rack", "2")
	r.node("near", "cpu=1", "rack", "1")
	r.node("home", "cpu=1", "rack", "1")
	r.submit(jobOf("a", "", 3, "cpu=1", func(t *berth.TaskSpec) {
		t.Locality = &placement.Locality{Nodes: []string{"home"}, NodeWait: 3 * time.Second, RackWait: 5 * time.Second}
	}))
	r.expect("start a/0 home").wakesAt(3).at(3).expect("start a/1 near").wakesAt(8).at(7).expect("").at(8).expect("start a/2 far")
	require.Equal(t, berth.LocalityStats{Asked: 3, OnNode: 1, InRack: 1, Anywhere: 1}, r.Stats().Locality)
}

func TestProposersAndPassesShareOneLedger(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=10", "cpu=10").submit(jobOf("a", "", 30, "cpu=1"))
	tasks := slices.Collect(r.view().Tasks(r.view().App("a")))
	var proposers sync.WaitGroup
	for range 4 {
		proposers.Go(func() {
			set := placement.AllNodes(placement.Spread())
			for _, task := range tasks {
				d := r.Snapshot().Draft(dayOne)
				if n := placement.First(set, d.View(), task.Shape()); n != nil && d.Place(task, n) == nil {
					_ = r.Commit(d.Proposal()) // a rival may have been first
				}
			}
		})
	}
	r.pass(berth.Options{Budget: 5})
	proposers.Wait()
	r.pass(berth.Options{})
	require.Len(t, r.runs, 20, "each start is told")
	require.EqualValues(t, 20, r.Stats().Starts)
	require.Equal(t, 10, r.Stats().Pending)
	r.charged("n1", "cpu=10", "").charged("n2", "cpu=10", "")
}

func TestAStaleProposalIsAConflict(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 2, "cpu=1"))
	d := r.Snapshot().Draft(r.now)
	n, _ := d.View().Node("n1")
	r.ok(d.Place(slices.Collect(d.View().Tasks(d.View().App("a")))[1], n.Node()))
	r.expect("start a/0 n1")
	var conflict *placement.Conflict
	require.ErrorAs(t, r.Commit(d.Proposal()), &conflict)
	require.Equal(t, placement.NoRoom, conflict.Cause)
	require.EqualValues(t, 1, r.Stats().Conflicts)
	r.finish("a/0").ok(r.Commit(d.Proposal()))
	r.expect("start a/1 n1")
}

func TestAnInvalidConfigIsRefused(t *testing.T) {
	negative := -time.Second
	for name, config := range map[string]berth.Config{
		"PreemptionDelay": {PreemptionDelay: &negative},
		"Grace":           {Grace: &negative},
		"ReserveAfter":    {ReserveAfter: &negative},
		"ReserveFor":      {ReserveFor: negative},
		"Order":           {Order: placement.Spread(), Set: placement.OneNode("n1")},
		"weight":          {Order: placement.WeightedPack(map[string]float64{"cpu": -1})},
		"order":           {Order: placement.ByNode(nil)},
		"set":             {Set: placement.Else(placement.OneNode("a"), nil)},
	} {
		s, err := berth.New(config)
		require.ErrorIs(t, err, placement.ErrInvalid, name)
		require.Nil(t, s)
	}
}

// The host that recovers from its own plug-in's panic loses no decision and has a Scheduler that works.
func TestAPanickingPlugInLeavesTheSchedulerWhole(t *testing.T) {
	for _, plugIn := range []string{"constraint", "order", "spare"} {
		for fuse := 1; fuse <= 12; fuse++ {
			calls := 0
			call := func(name string) {
				if name == plugIn {
					if calls++; calls == fuse {
						panic(name)
					}
				}
			}
			r := newRig(t, berth.Config{
				Queues: treeOf(t, queue.Config{Name: "x"}, guaranteed("y", "cpu=3")),
				Order:  placement.ByNode(func(placement.NodeState) int64 { call("order"); return 0 }),
				Spare:  func(*placement.Run) bool { call("spare"); return false },
			}, "cpu=1", "cpu=1", "cpu=1")
			rule := withConstraint(placement.Constraint{Key: "any", Allows: func(placement.NodeState) bool { call("constraint"); return true }})
			pass := func() (told string) {
				defer func() {
					if p := recover(); p != nil {
						require.Equal(t, plugIn, p)
						told = r.pass(berth.Options{})
					}
				}()
				return r.pass(berth.Options{})
			}
			r.submit(jobOf("a", "x", 1, "cpu=1", rule), gangJob("g", "x", 2, 2, "cpu=1", rule))
			require.Equal(t, "start a/0 n1, start g/0 n2, start g/1 n3", pass(), "%s, call %d", plugIn, fuse)
			r.submit(jobOf("b", "y", 1, "cpu=1", rule)).at(30)
			require.Equal(t, "evict a/0 n1, earmark b n1", pass(), "%s, call %d", plugIn, fuse)
		}
	}
}
