package berth_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

// twoBorrowers has a cluster of so many nodes, of which only n1 has CPUs. The queue "rich" has them all.
func twoBorrowers(t *testing.T, nodes int) *rig {
	r := rootRig(t, "cpu=4", withFairShare, queue.Config{Name: "rich"}, queue.Config{Name: "poor"})
	for i := 1; i < nodes; i++ {
		r.node(fmt.Sprint("filler", i), "memory=1")
	}
	return r.running(jobOf("a", "rich", 4, "cpu=1"))
}

// comeToOwe makes "rich" so much richer that it can give three CPUs.
func comeToOwe(r *rig) *rig {
	r.node("n2", "gpu=1")
	return r.submit(jobOf("b", "rich", 1, "gpu=1"))
}

const threeForThree = "evict a/3 n1, evict a/2 n1, evict a/1 n1, earmark w n1"

func TestOnASmallClusterAClaimByFairShareIsTriedAfterEachChange(t *testing.T) {
	r := twoBorrowers(t, 255).submit(jobOf("w", "poor", 1, "cpu=3")).expect("")
	comeToOwe(r).expect("start b/0 n2, " + threeForThree)
}

func TestOnALargeClusterAClaimByFairShareBacksOff(t *testing.T) {
	r := twoBorrowers(t, 257).submit(jobOf("w", "poor", 1, "cpu=3"))
	for _, next := range []int{1, 3, 7, 15, 31, 63, 123, 183} {
		r.expect("").wakesAt(next)
		require.Equal(t, berth.NoVictims, r.why("w").Reasons[1].Kind)
		r.at(next)
	}
	comeToOwe(r.expect("")).expect("start b/0 n2")
	require.Equal(t, berth.PreemptionDelayed, r.why("w").Reasons[1].Kind)
	r.restart().expect("").wakesAt(243).at(243).expect(threeForThree)
}

func TestEqualTasksBackOffTogether(t *testing.T) {
	r := twoBorrowers(t, 257).submit(jobOf("w", "poor", 50, "cpu=3")).expect("")
	r.submit(jobOf("other", "poor", 1, "memory=1")).expect("start other/0 filler1")
	require.EqualValues(t, 1, r.Stats().Searches)
}

func TestAClaimBacksOffOnlyOnceEachAlternativeHasMissed(t *testing.T) {
	r := twoBorrowers(t, 257).submit(jobOf("w", "poor", 1, "cpu=3", orElse("cpu=1")))
	r.expect("evict a/3 n1, earmark w n1")
}

func TestAClusterThatHasShrunkIsSmallAgain(t *testing.T) {
	r := twoBorrowers(t, 257).submit(jobOf("w", "poor", 1, "cpu=3")).expect("").wakesAt(1)
	r.ok(r.RemoveNode(r.now, "filler1"))
	_, wakes := r.at(1).expect("").NextWake()
	require.False(t, wakes)
}
