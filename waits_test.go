package berth_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

func onlyOn(names ...string) placement.Set {
	return placement.Among(placement.AllNodes(placement.Pack()), names...)
}

func TestStartsDoNotWakeWhatASetTurnsAway(t *testing.T) {
	r := newRig(t, berth.Config{Set: onlyOn("n1")}, "cpu=100", "memory=100")
	for i := range 20 {
		r.submit(jobOf("away"+strconv.Itoa(i), "", 1, "memory="+strconv.Itoa(i+1)))
	}
	r.submit(jobOf("a", "", 100, "cpu=1")).pass(berth.Options{})
	assert.Len(t, r.decided(berth.Start), 100)
	assert.EqualValues(t, 120, r.Stats().Attempts)
}

func TestAGangThatASetCannotHoldLetsTheNextReserve(t *testing.T) {
	r, gang := newRig(t, berth.Config{Set: onlyOn("n1")}, "cpu=2", "cpu=2"), gangJob("g", "", 2, 2, "cpu=2")
	gang.Gang.Timeout = berth.Never
	r.running(jobOf("a", "", 1, "cpu=1")).submit(gang, jobOf("b", "", 1, "cpu=2")).expect("")
	r.at(300).expect("reservation b n1")
}

func TestWhatAPassCannotOfferDoesNotUseUpItsBudget(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1", "cpu=2").submit(jobOf("a", "", 1, "cpu=2"), jobOf("b", "", 1, "cpu=1"))
	require.Equal(t, "start b/0 n1", r.pass(berth.Options{Budget: 1, Set: placement.OneNode("n1")}))
}

func TestAnObservedPlanDoesNotUseUpEveryBudget(t *testing.T) {
	config := berth.Config{Queues: treeOf(t, guaranteed("own", "cpu=1"), guaranteed("loan", "memory=1")), ObserveOnly: true}
	r := newRig(t, config, "cpu=1, memory=4").running(jobOf("a", "loan", 1, "cpu=1, memory=2")).submit(jobOf("w", "own", 1, "cpu=1"))
	r.at(30).pass(berth.Options{})
	require.Len(t, r.decided(berth.WouldEvict), 1)
	r.at(31).submit(jobOf("b", "loan", 1, "memory=1"))
	require.Equal(t, "start b/0 n1", r.pass(berth.Options{Budget: 1}))
}

func TestADelayThatHadPassedReturnsWhenTheClockStepsBack(t *testing.T) {
	choosy := func(t *berth.TaskSpec) {
		t.Locality = &placement.Locality{Nodes: []string{"n1"}, NodeWait: 10 * time.Second}
	}
	r := newRig(t, berth.Config{ReserveAfter: new(berth.Never)}, "cpu=1").submit(jobOf("w", "", 1, "cpu=2", choosy))
	r.at(60).expect("").at(5).expect("").wakesAt(10)
}

func TestWorkIsNotSaidNeverToFitWhileANodeMayReturn(t *testing.T) {
	neverFits := func(r *rig) bool {
		reasons := r.why("w").Reasons
		return reasons[len(reasons)-1].Kind == berth.NeverFits
	}
	r := newRig(t, berth.Config{}).submit(jobOf("w", "", 1, "cpu=2"))
	assert.False(t, neverFits(r), "no nodes yet")
	r.node("n1", "cpu=1")
	r.cordon("n1", true)
	assert.True(t, neverFits(r), "too small, cordoned or not")
	r.node("n1", "cpu=2")
	r.cordon("n1", true)
	assert.False(t, neverFits(r), "cordoned")
	r.cordon("n1", false)
	r.ok(r.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=1")}))
	assert.False(t, neverFits(r), "in foreign use")
}

func TestAMemberStartsWhenItsPlaceholderIsReadyAgain(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(jobOf("a", "", 1, "cpu=1")).submit(gangJob("g", "", 1, 0, "cpu=1")).expect("placeholder g n1")
	r.ok(r.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n1", Demand: vec("cpu=1")}))
	r.members("g", "cpu=1", "0").expect("")
	r.RemoveForeign("daemon")
	r.expect("start g/0 n1")
}

func TestAClaimantStartsWhenItsEarmarkHasItsQuotaAgain(t *testing.T) {
	own := guaranteed("own", "cpu=2")
	own.Max = atMost("cpu=2")
	r := treeRig(t, "cpu=1; cpu=1", own, queue.Config{Name: "loan"}).running(jobOf("b", "own", 1, "cpu=1"), jobOf("a", "loan", 1, "cpu=1"))
	r.submit(jobOf("w", "own", 1, "cpu=1")).at(30).expect("evict a/0 n2, earmark w n2")
	r.finish("a/0").Flush() // which says that the earmark is ready
	r.ok(r.Resize(r.now, r.runs["b/0"], vec("cpu=2")))
	r.pass(berth.Options{})
	require.Empty(t, r.decided(berth.Start))
	r.ok(r.Resize(r.now, r.runs["b/0"], vec("cpu=1")))
	r.expect("start w/0 n2")
}
