package berth_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// These tests keep a gang from running below its minimum, and from holding room for ever.

func withTimeout(spec berth.AppSpec, timeout time.Duration) berth.AppSpec {
	spec.Gang.Timeout = timeout
	return spec
}

func TestAnEvictedGangComesBackWholeWhateverCauseItsEndsHave(t *testing.T) {
	for _, cause := range []placement.EndCause{0, placement.Finished, placement.Evicted} {
		r := treeRig(t, "cpu=4", guaranteed("owner", "cpu=2"), queue.Config{Name: "b"}).running(withTimeout(gangJob("g", "b", 4, 4, "cpu=1"), 0))
		r.submit(jobOf("o", "owner", 1, "cpu=2")).at(30).pass(berth.Options{})
		require.Len(t, r.decided(berth.Evict), 4)
		r.end(berth.Outcome{Cause: cause, Retry: true}, "g/0", "g/1", "g/2", "g/3").expect("start o/0 n1" + strings.Repeat(", reservation g n1", 4))
		assert.Zero(t, r.progress().Finished)
		r.finish("o/0").expect("start g/0 n1, start g/1 n1, start g/2 n1, start g/3 n1")
	}
}

func TestAVictimsZeroCauseIsEvicted(t *testing.T) {
	r := treeRig(t, "cpu=2", guaranteed("owner", "cpu=2"), queue.Config{Name: "b"}).running(gangJob("g", "b", 2, 2, "cpu=1"))
	r.submit(jobOf("o", "owner", 1, "cpu=2")).at(30).pass(berth.Options{})
	assert.Zero(t, r.finish("g/0").progress().Finished)
	assert.Equal(t, 1, r.end(berth.Outcome{Cause: placement.Finished}, "g/1").progress().Finished)
}

func TestAMemberThatFinishesAndIsRetriedKeepsItsPlaceInTheMinimum(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(gangJob("g", "", 2, 2, "cpu=1"))
	r.submit(jobOf("other", "", 1, "cpu=1", withPriority(1))).end(berth.Outcome{Retry: true}, "g/0").expect("start other/0 n1")
	assert.Equal(t, placement.Progress{Running: 1, Missing: 1}, r.progress())
}

func TestNoMemberStartsWhileOneIsTooLarge(t *testing.T) {
	t.Run("it is there from the start", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=4").submit(gangJob("g", "", 3, 2, "cpu=1")).members("g", "cpu=5", "large").expect("")
		r.node("n2", "cpu=5")
		r.expect("start g/large n2, start g/0 n1, start g/1 n1")
	})
	t.Run("it comes after the placeholders", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=4").submit(gangJob("g", "", 2, 0, "cpu=1")).expect("placeholder g n1, placeholder g n1")
		r.members("g", "cpu=1", "small").members("g", "cpu=5", "large").expect("").restart().expect("")
		r.node("n2", "cpu=5")
		r.expect("start g/small n1, start g/large n2")
	})
	t.Run("unless another member can take its place", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=4").submit(gangJob("g", "", 2, 0, "cpu=1"))
		r.members("g", "cpu=5", "large").members("g", "cpu=1", "0", "1").expect("placeholder g n1, start g/0 n1, start g/1 n1")
	})
}

func TestAGangUnderWaySeeksALargerPlaceForAMemberThatIsTooLarge(t *testing.T) {
	begin := func(t *testing.T, timeout time.Duration) *rig {
		r := newRig(t, berth.Config{}, "cpu=4").running(jobOf("old", "", 1, "cpu=2"))
		r.submit(withTimeout(gangJob("g", "", 2, 1, "cpu=1"), timeout)).expect("start g/0 n1, placeholder g n1")
		return r.members("g", "cpu=3", "large").expect("")
	}
	t.Run("it reserves one", func(t *testing.T) {
		r := begin(t, 0).wakesAt(300).at(300).expect("released g n1 (cancelled)")
		r.at(301).expect("reservation g n1").finish("old/0").expect("start g/large n1")
	})
	t.Run("or times out, and does not run on without it", func(t *testing.T) {
		r := begin(t, time.Minute).at(60).expect("released g n1 (cancelled)")
		assert.Zero(t, r.progress().Waived)
		r.at(120).expect("timed out g, failed g")
	})
}

func TestPlaceholdersWithoutATimeoutGoAfterReserveFor(t *testing.T) {
	const hour = 3600
	t.Run("no member came", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=2").submit(withTimeout(gangJob("g", "", 2, 0, "cpu=1"), 0)).expect("placeholder g n1, placeholder g n1")
		r.at(hour - 1).restart().expect("").wakesAt(hour)
		r.at(hour).expect("released g n1 (unused), released g n1 (unused)").at(9 * hour).restart().expect("")
		r.members("g", "cpu=1", "0").expect("start g/0 n1, placeholder g n1").wakesAt(10 * hour)
	})
	t.Run("the places of a gang that stays together are sought again, all at once", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=3").submit(withTimeout(gangJob("g", "", 3, 1, "cpu=1"), 0))
		r.expect("start g/0 n1, placeholder g n1, placeholder g n1").submit(jobOf("other", "", 1, "cpu=1"))
		r.at(hour).expect("released g n1 (unused), released g n1 (unused), start other/0 n1")
		assert.Zero(t, r.progress().Waived)
		r.restart().members("g", "cpu=1", "1").expect("reservation g n1, reservation g n1")
		r.finish("other/0").expect("start g/1 n1").charged("n1", "cpu=2", "cpu=1")
	})
	t.Run("those of a start-only gang are waived", func(t *testing.T) {
		spec := withTimeout(gangJob("g", "", 3, 1, "cpu=1"), 0)
		spec.Gang.StartOnly = true
		r := newRig(t, berth.Config{}, "cpu=3").submit(spec).expect("start g/0 n1, placeholder g n1, placeholder g n1")
		r.at(hour).expect("released g n1 (unused), released g n1 (unused)").members("g", "cpu=1", "1").expect("start g/1 n1")
	})
	t.Run("Never keeps them", func(t *testing.T) {
		r := newRig(t, berth.Config{}, "cpu=1").submit(withTimeout(gangJob("g", "", 1, 0, "cpu=1"), berth.Never)).expect("placeholder g n1")
		_, wakes := r.at(9000 * hour).expect("").NextWake()
		assert.False(t, wakes)
	})
}

func TestAHugeMinimumCostsWhatItsGroupsDo(t *testing.T) {
	const places = 1 << 20
	r := treeRig(t, "cpu=16; cpu=16", guaranteed("q", "cpu=32"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range 20 {
		r.submit(withTimeout(gangJob(strconv.Itoa(i), "q", places, 0, "cpu=1m"), 0))
	}
	r.expect("").at(600).expect("")
	short := r.why("0").Reasons[0]
	assert.Equal(t, []any{berth.GroupShort, places, 32000}, []any{short.Kind, short.Count, short.Available})
	assert.Equal(t, places, r.Unmet()[0].Count)
	_, miss, err := r.WhatIf(r.now, "0")
	require.NoError(t, err)
	assert.NotNil(t, miss)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(places), "a byte for each place of one gang")
}
