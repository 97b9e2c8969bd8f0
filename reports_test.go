package berth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func TestRunIDsAreNotReusedAfterARestart(t *testing.T) {
	for name, c := range map[string]struct {
		restartAt int
		keep      func(*berth.Facts)
	}{
		"the clock has stepped back": {50, func(*berth.Facts) {}},
		"the host kept no last id":   {101, func(f *berth.Facts) { f.LastID = 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, berth.Config{}, "cpu=1").at(100).running(jobOf("a", "", 1, "cpu=1"))
			first := r.runs["a/0"]
			r.leave("a/0").at(c.restartAt).restart(c.keep).expect("start a/0 n1")
			require.Greater(t, r.runs["a/0"], first)
		})
	}
}

func TestLateRepeatedAndUnknownReportsChangeNothing(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1"))
	first := r.runs["a/0"]
	r.leave("a/0").expect("start a/0 n1")
	before := r.Facts()
	r.ok(r.End(r.now, first, berth.Outcome{}))
	r.ok(r.End(r.now, 0, berth.Outcome{}))
	r.ok(r.Resize(r.now, first, vec("cpu=9")))
	r.RefuseEviction(r.now, r.runs["a/0"])
	r.LoseHold(r.now, 7)
	r.RemoveForeign("nobody")
	require.Empty(t, r.Schedule(r.now, berth.Options{}))
	require.Equal(t, before, r.Facts())
	require.EqualValues(t, 4, r.Stats().StaleReports)
}

func TestARefusedStartBacksOffFromASecondToAMinute(t *testing.T) {
	r, now := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1")), 0
	for _, delay := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		r.refuse("a/0").charged("n1", "", "").expect("").wakesAt(now + delay)
		now += delay
		r.at(now - 1).expect("").at(now).expect("start a/0 n1")
	}
	require.EqualValues(t, 8, r.Stats().Refusals)

	// A run that did start ends the series.
	r.leave("a/0").expect("start a/0 n1").refuse("a/0").expect("").wakesAt(now + 1)
}

func TestABackOffHoldsBackNoOtherTask(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 2, "cpu=1")).expect("start a/0 n1")
	r.refuse("a/0").expect("start a/1 n1")
}

func TestRemovalsEndRuns(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2", "cpu=2").running(jobOf("a", "", 2, "cpu=1"))
	r.ok(r.RemoveNode(r.now, "n1"))
	require.Len(t, r.Flush(), 2)
	r.expect("start a/0 n2, start a/1 n2")
	r.ok(r.RemoveTask(r.now, "a", "0"))
	r.expect("ended a/0 n2 (cancelled)").charged("root", "cpu=1", "")
	r.ok(r.RemoveApp(r.now, "a"))
	r.expect("ended a/1 n2 (cancelled)").charged("root", "", "").charged("n2", "", "")
	require.Equal(t, berth.Stats{Passes: 4, Attempts: 4, Starts: 4, Ends: 4, EndsBy: berth.EndStats{Lost: 2, Cancelled: 2}}, r.Stats())
}

func TestForeignRunsCountOnTheirNodeAndAreNeverVictims(t *testing.T) {
	r := newRig(t, berth.Config{Queues: treeOf(t, guaranteed("q", "cpu=2"))})
	r.ok(r.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=2")}))
	r.node("n1", "cpu=2")
	r.submit(jobOf("a", "q", 2, "cpu=1")).at(60).expect("").charged("n1", "cpu=2", "").charged("root", "", "")
	r.ok(r.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=1")}))
	r.expect("start a/0 n1").RemoveForeign("daemon")
	r.expect("start a/1 n1")
}

func TestResizeOfRunsAndNodes(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=4").submit(jobOf("a", "", 4, "cpu=2")).expect("start a/0 n1, start a/1 n1")
	r.ok(r.Resize(r.now, r.runs["a/0"], vec("cpu=3")))
	r.expect("").charged("n1", "cpu=5", "").restart().finish("a/1").expect("")
	r.ok(r.Resize(r.now, r.runs["a/0"], vec("cpu=1")))
	r.expect("start a/2 n1")
	require.Equal(t, "cpu=1", r.decided(berth.Updated)[0].Run.Record().Resized.String())
	r.node("n1", "cpu=1")
	r.expect("").charged("n1", "cpu=3", "").node("n1", "cpu=5")
	r.expect("start a/3 n1")
}

func TestRelabellingAndUncordoningOpenANode(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").submit(jobOf("a", "", 1, "cpu=1", onNodesWith("disk", "ssd"))).expect("")
	r.node("n1", "cpu=2", "disk", "ssd")
	r.expect("start a/0 n1").cordon("n1", true)
	r.submit(jobOf("b", "", 1, "cpu=1")).expect("").cordon("n1", false)
	r.expect("start b/0 n1")
}

func TestAnEndAnywhereRetriesAConstraintOnTheCluster(t *testing.T) {
	alone := placement.Constraint{Key: "alone", Scope: placement.ScopeCluster, Allows: func(n placement.NodeState) bool {
		for other := range n.View().Nodes() {
			if !other.Usage().Used.IsZero() {
				return false
			}
		}
		return true
	}}
	r := newRig(t, berth.Config{}, "cpu=1", "memory=1").running(jobOf("a", "", 1, "cpu=1"))
	r.submit(jobOf("b", "", 1, "memory=1", withConstraint(alone))).expect("").finish("a/0").expect("start b/0 n2")
}

func TestACordonMovesHolds(t *testing.T) {
	t.Run("placeholder", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=1", "cpu=1").submit(gangJob("g", "", 1, 0, "cpu=1")).expect("placeholder g n1")
		r.at(10).cordon("n1", true)
		r.expect("released g n1 (lost), placeholder g n2").wakesAt(60)
	})
	t.Run("reservation", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=1", "cpu=1").running(jobOf("a", "", 2, "cpu=1"))
		r.submit(jobOf("b", "", 1, "cpu=1")).at(300).expect("reservation b n1").cordon("n1", true)
		r.expect("released b n1 (lost), reservation b n2")
	})
}

func TestAdoptCountsARunThatDoesNotFit(t *testing.T) {
	r := treeRig(t, "cpu=1", queue.Config{Name: "q", Max: atMost("cpu=1")}).submit(jobOf("a", "q", 1, "cpu=2")).expect("")
	run, err := r.Adopt(r.now, berth.AdoptSpec{App: "a", Task: "0", Node: "n1"})
	r.ok(err)
	r.expect("").charged("root.q", "cpu=2", "")
	require.Equal(t, run.Record(), r.decided(berth.Updated)[0].Run.Record())
	require.Zero(t, r.Stats().Pending)
	_, err = r.Adopt(r.now, berth.AdoptSpec{App: "a", Task: "0", Node: "n1"})
	require.Error(t, err)
	r.ok(r.End(r.now, run.ID(), berth.Outcome{}))
	r.charged("n1", "", "")
}

func TestFactsBeatPolicyAtARestart(t *testing.T) {
	r := treeRig(t, "cpu=4", queue.Config{Name: "x"}, queue.Config{Name: "y"}).running(jobOf("a", "x", 2, "cpu=1"), jobOf("b", "y", 1, "cpu=1"))
	r.config.Queues = treeOf(t, queue.Config{Name: "x", Max: atMost("cpu=1")})
	r.restart(func(f *berth.Facts) { f.Nodes = nil }).expect("").charged("root.x", "cpu=2", "").charged("root", "cpu=3", "")
	r.node("n1", "cpu=4")
	r.charged("n1", "cpu=3", "").finish("a/0", "a/1", "b/0").charged("root", "", "")
}

func TestADraftsIDNamesNoRun(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").submit(jobOf("a", "", 2, "cpu=1"))
	snapshot := r.Snapshot()
	node, _ := snapshot.View().Node("n1")
	var provisional berth.RunID
	for task := range snapshot.View().Tasks(snapshot.View().App("a")) {
		d := snapshot.Draft(r.now)
		r.ok(d.Place(task, node.Node()))
		r.ok(r.Commit(d.Proposal()))
		provisional = d.View().RunOf(task).ID()
	}
	require.ErrorIs(t, r.End(r.now, provisional, berth.Outcome{}), berth.ErrInvalid)
	require.ErrorIs(t, r.Resize(r.now, provisional, vec("cpu=2")), berth.ErrInvalid)
	r.charged("n1", "cpu=2", "")

	// A host may take it for the highest id that it has seen.
	r.restart(func(facts *berth.Facts) { facts.LastID = uint64(provisional) }).node("n2", "cpu=1")
	r.running(jobOf("b", "", 1, "cpu=1")).restart().charged("n2", "cpu=1", "")
}

func TestAnAdoptedRunKeepsItsDevicesAndItsStart(t *testing.T) {
	r := newRig(t, berth.Config{}, "gpu=4").submit(jobOf("a", "", 1, "gpu=1")).at(60)
	devices := []placement.Device{{Resource: "gpu", Index: 2}}
	run, err := r.Adopt(r.now, berth.AdoptSpec{App: "a", Task: "0", Node: "n1", Devices: devices, Started: dayOne})
	r.ok(err)
	assert.Equal(t, placement.RunRecord{ID: run.ID(), App: "a", Task: "0", Node: "n1", Devices: devices, Started: dayOne}, run.Record())
}

func TestL12ARefusedFactOrAQuestionDoesNotMoveTheClock(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").submit(jobOf("a", "", 2, "cpu=1"))
	r.pass(berth.Options{Budget: 1})
	r.at(3600).why("a")
	require.ErrorIs(t, r.Submit(r.now, jobOf("b", "none", 1, "cpu=1")), berth.ErrUnknown)
	require.ErrorIs(t, r.Submit(r.now, jobOf("b", "no ne", 1, "cpu=1")), berth.ErrInvalid)
	r.wakesAt(0)
}

func TestWholeGPUsAreDevicesUnlessTheyArePooled(t *testing.T) {
	for _, c := range []struct {
		gpu    string
		node   berth.NodeSpec
		starts int
	}{
		{"gpu", berth.NodeSpec{}, 2},
		{"nvidia.com/gpu", berth.NodeSpec{Devices: []string{"fpga"}}, 2},
		{"gpu", berth.NodeSpec{Pooled: []string{"gpu"}}, 3},
	} {
		r := newRig(t, berth.Config{})
		c.node.Name, c.node.Capacity = "n", vec(c.gpu+"=2, fpga=1")
		r.ok(r.PutNode(c.node))
		r.restart().submit(jobOf("a", "", 3, c.gpu+"=0.6")).pass(berth.Options{})
		require.Len(t, r.decided(berth.Start), c.starts)
	}
}

func TestAHugeRunBlocksAtMostItsOwnNode(t *testing.T) {
	most := vec("memory=9223372036854775807")
	r := newRig(t, berth.Config{}, "memory=4", "memory=4")
	r.ok(r.PutForeign(berth.ForeignSpec{ID: "f", Node: "n1", Demand: most}))
	r.restart().submit(jobOf("a", "", 1, "memory=1")).expect("start a/0 n2")
	require.ErrorIs(t, r.Resize(r.now, r.runs["a/0"], most), resources.ErrOverflow)
	r.submit(jobOf("huge", "", 1, "memory=9223372036854775806"))
	_, err := r.Adopt(r.now, berth.AdoptSpec{App: "huge", Task: "0", Node: "n3"})
	require.ErrorIs(t, err, resources.ErrOverflow)
	r.submit(jobOf("b", "", 1, "memory=1")).expect("start b/0 n2")
}
