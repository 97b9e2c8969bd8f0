package berth_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// These tests pin what a restart, or a search that was undone, used to change.

func TestARestartKeepsTheOrderOfNodes(t *testing.T) {
	r := newRig(t, berth.Config{})
	for _, name := range []string{"gone", "z", "a"} {
		r.node(name, "cpu=1")
	}
	r.ok(r.RemoveNode(r.now, "gone"))
	r.restart().node("new", "cpu=1")
	r.submit(jobOf("j", "", 3, "cpu=1")).expect("start j/0 new, start j/1 z, start j/2 a")
}

func TestARestartKeepsTheSettingsOfAQueueThatDrains(t *testing.T) {
	owner := guaranteed("owner", "cpu=4")
	r := treeRig(t, "cpu=4", owner, queue.Config{Name: "old", Max: atMost("cpu=2"), Children: []queue.Config{{Name: "x"}}})
	r.submit(jobOf("a", "old.x", 2, "cpu=2")).expect("start a/0 n1")
	r.config.Queues = treeOf(t, owner)
	r.ok(r.SetQueues(r.config.Queues))
	r.restart().restart().expect("") // its parent's limit still binds
	r.submit(jobOf("o", "owner", 1, "cpu=4")).at(30).expect("evict a/0 n1, earmark o n1")
}

func TestARestartKeepsTheDomainThatAGangPrefers(t *testing.T) {
	next := func(restart bool) string {
		r := newRig(t, berth.Config{Order: placement.FirstFit()})
		for _, rack := range []string{"r1", "r2"} {
			r.node(rack+"-a", "cpu=1", "rack", rack)
		}
		spec := gangJob("g", "", 2, 2, "cpu=1")
		spec.Gang.Prefer = []string{"rack"}
		r.running(spec).finish("g/0").ok(r.RemoveNode(r.now, "r1-a"))
		for _, rack := range []string{"r1", "r2"} {
			r.node(rack+"-b", "cpu=1", "rack", rack)
		}
		if restart {
			r.restart()
		}
		return r.members("g", "cpu=1", "late").pass(berth.Options{})
	}
	assert.Equal(t, "start g/late r2-b", next(false))
	assert.Equal(t, "start g/late r2-b", next(true))
}

func TestALostNodeEndsItsRunsInTheSameOrderAfterARestart(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, berth.Config{}, "cpu=4, gpu=1").running(jobOf("a", "", 1, "cpu=1"), jobOf("b", "", 1, "gpu=1"), jobOf("c", "", 1, "cpu=1"))
		r.ok(r.Resize(r.now, r.runs["a/0"], vec("cpu=2")))
		if r.expect(""); restart {
			r.restart()
		}
		r.ok(r.RemoveNode(r.now, "n1"))
		r.expect("ended a/0 n1 (lost), ended b/0 n1 (lost), ended c/0 n1 (lost)")
	}
}

func TestAHoldWhoseMemberHasGoneIsTheSameAfterARestart(t *testing.T) {
	r := newRig(t, berth.Config{})
	r.node("n1", "cpu=2", "rack", "r1")
	r.running(gangJob("g", "", 1, 1, "cpu=1", onNodesWith("rack", "r1"))).refuse("g/0").expect("placeholder g n1")
	r.ok(r.RemoveTask(r.now, "g", "0"))
	before := r.saved()
	assert.Equal(t, before, r.restart().saved())
	assert.NotContains(t, before, "member")
}

func TestAForkGivesTheDecisionsThatWaitWithHandlesThatServeInIt(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1"))
	_, err := r.Adopt(r.now, berth.AdoptSpec{App: "a", Task: "0", Node: "n1"})
	r.ok(err)
	fork := r.Fork()
	decisions, v := fork.Flush(), fork.Snapshot().View()
	require.Len(t, decisions, 1)
	require.Same(t, v.App("a"), decisions[0].App)
	require.Same(t, v.RunOf(decisions[0].Run.Task()), decisions[0].Run)
	require.Len(t, r.Flush(), 1, "the original still has its own")
}

func TestAForkAndItsOriginalDoNotAffectEachOther(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1")).submit(jobOf("b", "", 1, "cpu=1"))
	before, fork := r.saved(), r.Fork()
	r.ok(fork.RemoveApp(r.now, "a"))
	require.Equal(t, 1, count(fork.Schedule(r.now, berth.Options{}), berth.Start))
	require.Equal(t, before, r.saved())
	r.expect("")
}

func TestForksGoTheirOwnWaysAtTheSameTime(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(jobOf("a", "", 2, "cpu=1"))
	var all sync.WaitGroup
	for i, s := range []*berth.Scheduler{r.Fork(), r.Fork(), r.Scheduler} {
		all.Go(func() {
			own := resources.MustParse(fmt.Sprintf("cpu=%dm", 100*(i+1)))
			assert.NoError(t, s.RemoveTask(r.now, "a", "0"))
			assert.NoError(t, s.AddTasks(r.now, "a", berth.TaskSpec{ID: "new", Demand: own}))
			assert.Equal(t, 1, count(s.Schedule(r.now, berth.Options{}), berth.Start))
			tasks := s.Facts().Apps[0].Tasks
			if assert.Len(t, tasks, 2) {
				assert.Equal(t, own, tasks[1].Demand)
			}
		})
	}
	all.Wait()
}

func TestTheIDOfATaskThatHasEndedIsFreeWithOrWithoutARestart(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, berth.Config{}, "cpu=2").running(jobOf("a", "", 2, "cpu=1")).finish("a/0")
		if restart {
			r.restart()
		}
		require.ErrorIs(t, r.RemoveTask(r.now, "a", "0"), berth.ErrUnknown)
		r.ok(r.AddTasks(r.now, "a", berth.TaskSpec{ID: "0", Demand: vec("cpu=1")}))
		r.expect("start a/0 n1")
	}
}
