package berth_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

func TestWeightsHoldAlthoughEveryLeafHasWaitedLongEnoughToReserve(t *testing.T) {
	root := withHistory
	root.Children = []queue.Config{weighted("a", 3), weighted("b", 1), weighted("spot", 0)}
	tree, err := queue.New(root)
	require.NoError(t, err)
	r := newRig(t, berth.Config{Queues: tree}, "cpu=1", "cpu=1", "cpu=1", "cpu=1")
	for _, leaf := range []string{"a", "b", "spot"} {
		r.submit(jobOf(leaf, leaf, 400, "cpu=1", withRunLimit(3600)))
	}
	starts := map[string]int{}
	var running []string
	for step := range 200 { // each node is free once in twenty minutes
		r.at(300 * step).pass(berth.Options{})
		for _, d := range r.decided(berth.Start) {
			starts[d.App.ID()]++
			running = append(running, fmt.Sprint(d.App.ID(), "/", d.Run.Task().ID()))
		}
		r.at(300 * (step + 1)).finish(running[0])
		running = running[1:]
	}
	// A reservation follows the shares of when it was made, so the starts are only close to three to one.
	assert.InDelta(t, 152, starts["a"], 10)
	assert.InDelta(t, 51, starts["b"], 10)
	assert.Zero(t, starts["spot"])
}

// richAndPoor has three full nodes, of which the queue "rich" has two. Nothing waits yet.
func richAndPoor(t *testing.T, poor queue.Config) *rig {
	r := treeRig(t, "cpu=2; cpu=2; cpu=2", weighted("rich", 1), poor)
	return r.running(jobOf("r", "rich", 2, "cpu=2")).running(jobOf("p", "poor", 1, "cpu=2"))
}

// richIsHeldBack has the poor queue reserve, and wait for more.
func richIsHeldBack(t *testing.T) *rig {
	r := richAndPoor(t, weighted("poor", 1))
	r.submit(jobOf("w", "rich", 1, "cpu=2"), jobOf("first", "poor", 1, "cpu=2"), jobOf("second", "poor", 1, "cpu=2"))
	return r.at(300).expect("reservation first n1")
}

func TestAQueueAboveItsShareReservesOnceThePoorerWaitsForNoMore(t *testing.T) {
	r := richIsHeldBack(t).restart().expect("")
	r.ok(r.RemoveApp(r.now, "second"))
	r.expect("reservation w n2")
}

func TestAQueueAboveItsShareReservesInThePassThatEvensItOut(t *testing.T) {
	r := richAndPoor(t, weighted("poor", 1))
	r.submit(jobOf("w", "rich", 1, "cpu=2"), jobOf("many", "poor", 3, "cpu=2")).at(300).expect("reservation many n1")
	r.node("n4", "cpu=2")
	assert.Contains(t, r.pass(berth.Options{}), "reservation w")
}

func TestPoorerWorkThatLacksMoreThanNodesKeepsNobodyFromReserving(t *testing.T) {
	t.Run("it is at its limit", func(t *testing.T) {
		poor := weighted("poor", 1)
		poor.Max = atMost("cpu=2")
		r := richAndPoor(t, poor).submit(jobOf("w", "rich", 1, "cpu=2"), jobOf("many", "poor", 2, "cpu=2"))
		r.at(300).expect("reservation many quota, reservation w n1")
	})
	t.Run("it has only just come", func(t *testing.T) {
		r := richAndPoor(t, weighted("poor", 1)).submit(jobOf("w", "rich", 1, "cpu=2"))
		r.at(299).submit(jobOf("many", "poor", 2, "cpu=2")).at(300).expect("reservation w n1")
	})
	t.Run("it could never fit", func(t *testing.T) {
		r := richAndPoor(t, weighted("poor", 1)).submit(jobOf("w", "rich", 1, "cpu=2"), jobOf("many", "poor", 2, "cpu=3"))
		r.at(300).expect("reservation w n1")
	})
	t.Run("it wants other nodes", func(t *testing.T) {
		r := richAndPoor(t, weighted("poor", 9))
		r.node("n4", "memory=1")
		r.running(jobOf("m", "poor", 1, "memory=1")).submit(jobOf("w", "rich", 1, "cpu=2"), jobOf("many", "poor", 2, "memory=1"))
		r.at(300).expect("reservation many n4, reservation w n1")
	})
}

func TestQueuesWithinTheirSharesReserveBesideThePoorest(t *testing.T) {
	r := treeRig(t, "cpu=2; cpu=2; cpu=2; cpu=2", weighted("rich", 1), weighted("middle", 1), weighted("poor", 1))
	r.running(jobOf("r", "rich", 3, "cpu=2")).running(jobOf("m", "middle", 1, "cpu=2"))
	r.submit(jobOf("rich", "rich", 2, "cpu=2"), jobOf("middle", "middle", 2, "cpu=2"), jobOf("poor", "poor", 2, "cpu=2"))
	r.at(300).expect("reservation poor n1, reservation middle n2")
}

func TestWithoutWeightsEveryLeafReserves(t *testing.T) {
	r := treeRig(t, "cpu=2; cpu=2", queue.Config{Name: "rich"}, queue.Config{Name: "poor"}).running(jobOf("r", "rich", 2, "cpu=2"))
	r.submit(jobOf("w", "rich", 2, "cpu=2"), jobOf("many", "poor", 2, "cpu=2"))
	r.at(300).expect("reservation many n1, reservation w n2")
}

func TestAQueueAboveItsShareReservesOnceTheirNodesNoLongerOverlap(t *testing.T) {
	r := richAndPoor(t, weighted("poor", 1))
	r.node("n1", "cpu=2", "for-rich", "yes")
	r.node("n2", "cpu=2", "for-rich", "yes", "for-poor", "yes")
	r.node("n3", "cpu=2", "for-poor", "yes")
	r.submit(jobOf("w", "rich", 1, "cpu=2", onNodesWith("for-rich", "yes")), jobOf("many", "poor", 2, "cpu=2", onNodesWith("for-poor", "yes")))
	r.at(300).expect("reservation many n2")
	r.node("n1", "cpu=2", "for-rich", "yes", "rack", "1")
	r.expect("").node("n2", "cpu=2", "for-poor", "yes")
	r.expect("reservation w n1")
}
