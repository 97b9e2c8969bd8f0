package berth_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
)

// overdueGangs is at 60 s, when hard gangs of two time out on a node that has room for one member.
func overdueGangs(t *testing.T, gangs int) (r *rig, ids []string) {
	r = newRig(t, berth.Config{ReserveAfter: new(berth.Never)}, "cpu=1")
	for i := range gangs {
		ids = append(ids, fmt.Sprint("g", i))
		r.submit(gangJob(ids[i], "", 2, 2, "cpu=1"))
	}
	return r.expect("").wakesAt(60).at(60), ids
}

func TestABudgetSpreadsAMassTimeoutOverPasses(t *testing.T) {
	for budget, want := range map[int][]int{0: {150}, 1: {64, 64, 22}, 75: {75, 75}, 100: {100, 50}, 150: {150}} {
		t.Run(fmt.Sprint("budget=", budget), func(t *testing.T) {
			r, ids := overdueGangs(t, 150)
			r.node("n2", "cpu=1000") // room for them all, which comes too late
			var failed []string
			for i, timeouts := range want {
				if i > 0 {
					r.wakesAt(60)
				}
				r.pass(berth.Options{Budget: budget})
				require.Len(t, r.decided(berth.TimedOut), timeouts)
				require.Empty(t, r.decided(berth.Start))
				for _, d := range r.decided(berth.Failed) {
					failed = append(failed, d.App.ID())
				}
			}
			require.ElementsMatch(t, ids, failed)
			_, wakes := r.expect("").NextWake()
			require.False(t, wakes)
		})
	}
}

func TestNoTurnIsGivenWhileDeadlinesAreLeft(t *testing.T) {
	r, _ := overdueGangs(t, 65)
	r.submit(jobOf("a", "", 1, "cpu=1")).pass(berth.Options{Budget: 1})
	require.Empty(t, r.decided(berth.Start))
	require.Equal(t, "timed out g64, failed g64, start a/0 n1", r.wakesAt(60).pass(berth.Options{Budget: 1000}))
}

func TestDeadlinesThatAreLeftSurviveARestart(t *testing.T) {
	r, _ := overdueGangs(t, 65)
	r.pass(berth.Options{Budget: 1})
	r.node("n2", "cpu=1000")
	r.restart().wakesAt(60).pass(berth.Options{Budget: 1})
	require.Len(t, r.decided(berth.TimedOut), 1)
	require.Equal(t, "g64", r.decided(berth.TimedOut)[0].App.ID())
	require.Empty(t, r.decided(berth.Start))
}
