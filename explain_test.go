package berth_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// Each case leaves the app "w" waiting. The sentence is made of the reason's fields, so it checks those too.
var waits = []struct {
	kind      berth.ReasonKind
	nodesHelp bool
	sentence  string
	setUp     func(*testing.T) *rig
}{
	{berth.OverLimit, false, `queue root.p would be over its limit by cpu=500m`, func(t *testing.T) *rig {
		r := treeRig(t, "cpu=9", queue.Config{Name: "p", Max: atMost("cpu=3"), Children: []queue.Config{{Name: "x"}, {Name: "y"}}})
		return r.running(jobOf("a", "p.x", 1, "cpu=2")).submit(jobOf("w", "p.y", 1, "cpu=1500m"))
	}},
	{berth.OverLimit, false, `user "ann" in root.q would be over its limit by cpu=1`, func(t *testing.T) *rig {
		r := treeRig(t, "cpu=9", queue.Config{Name: "q", Limits: []queue.UserLimit{{Users: []string{"*"}, Max: atMost("cpu=3")}}})
		return r.submit(ownedBy(jobOf("w", "q", 2, "cpu=2"), "ann"))
	}},
	{berth.TooManyApps, false, `queue root.q already runs its 1 app`, func(t *testing.T) *rig {
		return treeRig(t, "cpu=9", queue.Config{Name: "q", MaxApps: 1}).submit(jobOf("a", "q", 1, "cpu=1"), jobOf("w", "q", 1, "cpu=1"))
	}},
	{berth.NotLent, true, `it lacks cpu=1 that another queue beneath root does not lend`, func(t *testing.T) *rig {
		return treeRig(t, "cpu=4", lender("own", "cpu=4", "cpu=1"), queue.Config{Name: "q"}).submit(jobOf("w", "q", 1, "cpu=2"))
	}},
	{berth.BehindEarlierApp, false, `nothing in its queue may pass "b"`, func(t *testing.T) *rig {
		r := treeRig(t, "cpu=4", queue.Config{Name: "q", Order: queue.Strict}).running(jobOf("a", "q", 1, "cpu=2"))
		return r.submit(jobOf("b", "q", 1, "cpu=3"), jobOf("w", "q", 1, "cpu=1"))
	}},
	{berth.AwaitingDomain, true, `it holds out for a single "rack" for another 1m40s`, func(t *testing.T) *rig {
		spec := choosyGang("", 2, 2)
		spec.ID = "w"
		return racksRig(t, berth.Config{}, "a1 b1").submit(spec)
	}},
	{berth.Paused, false, `it is paused`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(jobOf("w", "", 1, "cpu=1")).update("w", berth.AppUpdate{Paused: new(true)})
	}},
	{berth.TooEarly, false, `it may not start for another 1m40s`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(jobOf("w", "", 1, "cpu=1", notBefore(100)))
	}},
	{berth.NoNodes, true, `the cluster has no nodes`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}).submit(jobOf("w", "", 1, "cpu=1"))
	}},
	{berth.NodesUnfit, true, `for {cpu=2, memory=9}, 2 nodes lack memory, 1 node is cordoned, 1 node is in another partition, 1 node lacks cpu`, func(t *testing.T) *rig {
		r := newRig(t, berth.Config{}, "cpu=2,memory=1", "cpu=2", "memory=1", "cpu=2,memory=9")
		r.cordon("n4", true)
		r.ok(r.PutNode(berth.NodeSpec{Name: "n5", Capacity: vec("cpu=2,memory=9"), Partition: "other"}))
		return r.submit(jobOf("w", "", 1, "cpu=2,memory=9"))
	}},
	{berth.NodesUnfit, true, `for {cpu=1}, 1 node does not match the selector, 1 node fails the constraint "apart"`, func(t *testing.T) *rig {
		r := newRig(t, berth.Config{}, "cpu=1")
		r.node("n2", "cpu=1", "disk", "ssd")
		never := placement.Constraint{Key: "k", Name: "apart", Allows: func(placement.NodeState) bool { return false }}
		return r.submit(jobOf("w", "", 1, "cpu=1", onNodesWith("disk", "ssd"), withConstraint(never)))
	}},
	{berth.NeverFits, true, `for {cpu=2}, 1 node lacks cpu`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(jobOf("w", "", 1, "cpu=2"))
	}},
	{berth.Fragmented, true, `for {cpu=2}, 2 nodes lack cpu; there is enough in total, but not on any one node or device`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1", "cpu=1").submit(jobOf("w", "", 1, "cpu=2"))
	}},
	{berth.Fragmented, true, `for {gpu=600m}, 1 node has no suitable gpu device; there is enough in total, but not on any one node or device`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "gpu=2").submit(jobOf("w", "", 3, "gpu=600m"))
	}},
	{berth.HeldForOthers, true, `room for {cpu=1} on 2 nodes is held for "g"`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=2", "cpu=1").submit(gangJob("g", "", 3, 0, "cpu=1"), jobOf("w", "", 1, "cpu=1"))
	}},
	{berth.GroupShort, true, `group "w" needs 5 places and there is room for 3; for {cpu=2}, 1 node lacks cpu`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=5", "cpu=2", "cpu=1").submit(gangJob("w", "", 5, 2, "cpu=2"))
	}},
	{berth.NoDomain, true, `no single "zone" has room for the whole gang`, func(t *testing.T) *rig {
		r, spec := newRig(t, berth.Config{}), gangJob("w", "", 2, 2, "cpu=1")
		spec.Gang.Require = "zone"
		r.node("n1", "cpu=1", "zone", "a")
		r.node("n2", "cpu=1", "zone", "b")
		return r.submit(spec)
	}},
	{berth.NotTogether, true, `the gang's members do not fit all at once`, func(t *testing.T) *rig {
		spec := gangJob("w", "", 2, 0, "cpu=1")
		spec.Gang.Groups = append(spec.Gang.Groups, berth.GroupSpec{Name: "driver", Min: 1, Demand: vec("cpu=2")})
		return newRig(t, berth.Config{}, "cpu=3").submit(spec)
	}},
	{berth.NotReady, false, `some of the gang's placeholders wait for runs to end`, func(t *testing.T) *rig {
		r := newRig(t, berth.Config{}, "cpu=2").submit(gangJob("w", "", 2, 0, "cpu=1")).expect("placeholder w n1, placeholder w n1")
		_, err := r.submit(jobOf("a", "", 1, "cpu=1")).Adopt(r.now, berth.AdoptSpec{App: "a", Task: "0", Node: "n1"})
		r.ok(err)
		return r.members("w", "cpu=1", "0")
	}},
	{berth.GangLeaving, false, `the gang was evicted and its members are still leaving`, func(t *testing.T) *rig {
		return lending(t, "cpu=2").running(gangJob("w", "loan", 2, 2, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1")).at(30)
	}},
	{berth.GangFailed, false, `the gang has timed out`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(gangJob("w", "", 2, 2, "cpu=1")).expect("").at(60)
	}},
	{berth.BackingOff, false, `a start was refused, and the next try is in 1s`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").running(jobOf("w", "", 1, "cpu=1")).refuse("w/0")
	}},
	{berth.AwaitingLocality, false, `it holds out for nearer nodes for another 7s`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(jobOf("w", "", 1, "cpu=1", func(t *berth.TaskSpec) {
			t.Locality = &placement.Locality{Nodes: []string{"elsewhere"}, NodeWait: 10 * time.Second}
		})).at(3)
	}},
	{berth.NotOffered, false, `a node has room, but is outside its set or has not been offered`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{Set: &allowList{}}, "cpu=1").submit(jobOf("w", "", 1, "cpu=1"))
	}},
	{berth.NotOffered, false, `a node has room, but is outside its set or has not been offered`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{Set: &allowList{}}, "cpu=1").submit(gangJob("w", "", 1, 1, "cpu=1"))
	}},
	{berth.AwaitingVictims, false, `room is held for it while victims leave`, func(t *testing.T) *rig {
		return lending(t, "cpu=1").running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("w", "own", 1, "cpu=1")).at(30)
	}},
	{berth.Reserved, true, `for {cpu=1}, 1 node lacks cpu; room is reserved for it as runs end`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(jobOf("w", "", 2, "cpu=1")).at(300)
	}},
	{berth.Reserved, true, `for {cpu=1}, 1 node lacks cpu; room is reserved for it, and it should start in 1m30s`, func(t *testing.T) *rig {
		return newRig(t, berth.Config{}, "cpu=1").submit(jobOf("w", "", 2, "cpu=1", withRunLimit(90))).at(300)
	}},
	{berth.PreemptionDelayed, true, `for {cpu=1}, 1 node lacks cpu; it may preempt in 18s`, func(t *testing.T) *rig {
		return lending(t, "cpu=1").running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("w", "own", 1, "cpu=1")).at(12)
	}},
	{berth.PreemptionDelayed, true, `for {cpu=1}, 1 node lacks cpu; it may preempt in 1m0s`, func(t *testing.T) *rig {
		return against(t, queue.PreemptionConfig{MinRunTime: new(100 * time.Second)}, "cpu=1").at(40)
	}},
	{berth.NoGround, true, `for {memory=1}, 1 node lacks memory; it has no ground to preempt`, func(t *testing.T) *rig {
		return lending(t, "memory=1").running(jobOf("a", "loan", 1, "memory=1")).submit(jobOf("w", "own", 1, "memory=1"))
	}},
	{berth.NoGround, true, `for {cpu=1}, 1 node lacks cpu; it has no ground to preempt`, func(t *testing.T) *rig {
		r := lending(t, "cpu=1").running(jobOf("a", "loan", 1, "cpu=1"))
		return r.submit(jobOf("w", "own", 1, "cpu=1", func(t *berth.TaskSpec) { t.NeverPreempts = true }))
	}},
	{berth.AboveGuarantee, true, `for {cpu=3}, 1 node lacks cpu; it cannot preempt, since queue root.own would be above its guarantee by cpu=2`, func(t *testing.T) *rig {
		return lending(t, "cpu=6").running(jobOf("a", "loan", 1, "cpu=3")).submit(jobOf("w", "own", 2, "cpu=3"))
	}},
	{berth.VictimsProtected, true, `for {cpu=1}, 1 node lacks cpu; preemption cannot help, since queue root.loan is protected`, func(t *testing.T) *rig {
		return against(t, queue.PreemptionConfig{Disabled: queue.On}, "cpu=1").at(30)
	}},
	{berth.NoVictims, true, `for {cpu=2}, 1 node lacks cpu; no eviction that is allowed would make room`, func(t *testing.T) *rig {
		return against(t, queue.PreemptionConfig{}, "cpu=2").at(30)
	}},
	{berth.NoVictims, true, `for {cpu=1}, 1 node lacks cpu; no eviction that is allowed would make room (queue root.own has the maxvictimpriority -1)`, func(t *testing.T) *rig {
		own := queue.Config{Name: "own", Preemption: queue.PreemptionConfig{InQueue: queue.On, MaxVictimPriority: new(int32(-1))}}
		urgent := jobOf("w", "own", 1, "cpu=1")
		urgent.Priority = 1
		return treeRig(t, "cpu=1", own).running(jobOf("a", "own", 1, "cpu=1")).submit(urgent).at(30)
	}},
	// Fair share lets it evict above its guarantee, so that is not to blame.
	{berth.NoVictims, true, `for {cpu=2}, 1 node lacks cpu; no eviction that is allowed would make room, even by fair share`, func(t *testing.T) *rig {
		org := queue.Config{Name: "org", Preemption: queue.PreemptionConfig{FairShare: queue.On}, Children: []queue.Config{{Name: "loan"}, guaranteed("own", "cpu=1")}}
		return treeRig(t, "cpu=2", org).running(jobOf("a", "org.loan", 1, "cpu=1")).submit(jobOf("w", "org.own", 1, "cpu=2")).at(30)
	}},
	// Neither protection nor time is to blame where the victim's room would not be enough.
	{berth.NoVictims, true, `for {cpu=2}, 1 node lacks cpu; no eviction that is allowed would make room`, func(t *testing.T) *rig {
		return against(t, queue.PreemptionConfig{Disabled: queue.On}, "cpu=2").at(30)
	}},
	{berth.NoVictims, true, `for {cpu=2}, 1 node lacks cpu; no eviction that is allowed would make room`, func(t *testing.T) *rig {
		r := against(t, queue.PreemptionConfig{MinRunTime: new(time.Hour)}, "cpu=2")
		r.node("n1", "cpu=2")
		r.ok(r.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=1")}))
		return r.at(30)
	}},
}

// against has "w" claim on a node of one CPU, which a queue with these settings has borrowed.
func against(t *testing.T, settings queue.PreemptionConfig, demand string) *rig {
	r := treeRig(t, "cpu=1", queue.Config{Name: "loan", Preemption: settings}, guaranteed("own", "cpu=4"))
	return r.running(jobOf("a", "loan", 1, "cpu=1")).submit(jobOf("w", "own", 1, demand))
}

func TestEachReason(t *testing.T) {
	tested := map[berth.ReasonKind]bool{}
	for _, c := range waits {
		tested[c.kind] = true
		t.Run(c.sentence, func(t *testing.T) {
			r := c.setUp(t)
			r.pass(berth.Options{})
			before := r.saved()
			why := r.why("w")
			sentence := c.sentence
			if last := len(why.Reasons) - 1; last > 0 && why.Reasons[last].Kind == berth.NeverFits { // the smallest cases are mostly hopeless too
				sentence += "; it could not start even if nothing else ran"
			}
			require.Equal(t, sentence, why.String())
			var kinds []berth.ReasonKind
			for _, reason := range why.Reasons {
				kinds = append(kinds, reason.Kind)
			}
			require.Contains(t, kinds, c.kind)
			require.Equal(t, c.nodesHelp, why.NodesWouldHelp())
			require.JSONEq(t, before, r.saved(), "asking changes nothing")
			require.Empty(t, r.Flush())
		})
	}
	require.Len(t, tested, len(namesOf[berth.ReasonKind](t)))
}

func TestAProtectedQueueIsNamedOnlyWhileItBorrows(t *testing.T) {
	safe := queue.Config{Name: "safe", Preemption: queue.PreemptionConfig{Disabled: queue.On}}
	r := treeRig(t, "cpu=1", safe, guaranteed("x", "cpu=1"), guaranteed("own", "cpu=1")).running(jobOf("a", "safe", 1, "cpu=1"))
	r.submit(jobOf("w", "own", 1, "cpu=1")).at(30).expect("")
	require.Equal(t, berth.VictimsProtected, r.why("w").Reasons[1].Kind)
	r.finish("a/0").running(jobOf("b", "x", 1, "cpu=1", withPriority(1)))
	require.Equal(t, berth.NoVictims, r.why("w").Reasons[1].Kind)
}

func TestOnlyWhatWaitsHasAReason(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 2, "cpu=1")).expect("start a/0 n1")
	for task, want := range map[string]string{"0": "nothing waits", "1": "for {cpu=1}, 1 node lacks cpu"} {
		why, err := r.ExplainTask(r.now, "a", task)
		r.ok(err)
		require.Equal(t, want, why.String())
	}
	require.Empty(t, r.finish("a/0").expect("start a/1 n1").why("a").Reasons)

	_, err := r.Explain(r.now, "nobody")
	require.ErrorIs(t, err, placement.ErrUnknown)
	_, err = r.ExplainTask(r.now, "a", "nothing")
	require.ErrorIs(t, err, placement.ErrUnknown)
}

func TestWaitingIsSaidOnceForEachReason(t *testing.T) {
	r := newRig(t, berth.Config{ReportWaits: true}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1"), jobOf("b", "", 2, "cpu=1"))
	r.expect("start a/0 n1, waiting b").expect("").Retry()
	r.expect("").at(300).expect("reservation b n1, waiting b").at(301).expect("")
}

func TestWaitingIsSaidOfAGangThatIsNotReadyOrLeaving(t *testing.T) {
	t.Run("not ready", func(t *testing.T) {
		r := threeOfFiveReady(t)
		r.config.ReportWaits = true
		r.restart().expect("waiting g")
	})
	t.Run("leaving", func(t *testing.T) {
		r := lending(t, "cpu=2").running(gangJob("g", "loan", 2, 2, "cpu=1")).submit(jobOf("b", "own", 1, "cpu=1"))
		r.config.ReportWaits = true
		require.Contains(t, r.restart().at(30).pass(berth.Options{}), "waiting g")
	})
}

func TestWaitingIsSaidWhenTheReasonChanges(t *testing.T) {
	t.Run("a first node is too small", func(t *testing.T) {
		r := newRig(t, berth.Config{ReportWaits: true}).submit(jobOf("w", "", 1, "cpu=2")).expect("waiting w")
		r.node("n1", "cpu=1")
		r.expect("waiting w").expect("")
	})
	t.Run("the queue fills up", func(t *testing.T) {
		tree, err := queue.New(queue.Config{Children: []queue.Config{{Name: "q", Max: resources.MustParseLimit("cpu=2")}}})
		require.NoError(t, err)
		r := newRig(t, berth.Config{Queues: tree, ReportWaits: true}, "cpu=1", "cpu=1").submit(jobOf("w", "q", 1, "cpu=2")).expect("waiting w")
		r.submit(jobOf("a", "q", 2, "cpu=1")).expect("start a/0 n1, start a/1 n2, waiting w").expect("")
	})
}

func TestAQuestionAboutLaterDoesNotEndABackOff(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(gangJob("g", "", 1, 1, "cpu=1")).refuse("g/0")
	r.LoseHold(r.now, r.Facts().Holds[0].ID)
	r.Flush()
	r.at(30).why("g")
	r.at(0).expect("placeholder g n1")
}
