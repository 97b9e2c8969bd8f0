package berth_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

// unmet checks the demand, written as "[group] shape: count + over the limit".
func (r *rig) unmet(want ...string) *rig {
	r.t.Helper()
	var got []string
	for _, d := range r.Unmet() {
		text := fmt.Sprintf("%v: %d + %d", d.Shape, d.Count, d.OverLimit)
		if d.Group != nil {
			text = d.Group.Name() + " " + text
		}
		got = append(got, text)
	}
	require.Equal(r.t, want, got)
	return r
}

func TestUnmetAddsUpShapesApartFromQuota(t *testing.T) {
	r := treeRig(t, "cpu=1", queue.Config{Name: "x", Max: atMost("cpu=4")}, queue.Config{Name: "y"}, queue.Config{Name: "z", MaxApps: 1})
	r.submit(jobOf("a", "x", 3, "cpu=1"), jobOf("b", "x", 3, "cpu=1"), jobOf("c", "y", 4, "cpu=1"), jobOf("d", "z", 2, "cpu=2"), jobOf("e", "z", 3, "cpu=2"))
	r.expect("start a/0 n1").unmet("cpu=1: 7 + 2", "cpu=2: 2 + 3").node("n2", "cpu=99")
	r.pass(berth.Options{})
	require.Len(t, r.decided(berth.Start), 7+2)
	r.unmet("cpu=1: 0 + 2", "cpu=2: 0 + 3")
}

func TestUnmetListsGangsByGroupAndWhole(t *testing.T) {
	spec := gangJob("g", "q", 3, 1, "cpu=1")
	spec.Gang.Groups = append(spec.Gang.Groups, berth.GroupSpec{Name: "driver", Min: 1, Demand: vec("cpu=2")})
	r := treeRig(t, "cpu=1", queue.Config{Name: "q", Max: atMost("cpu=6")}).submit(spec, gangJob("h", "q", 2, 0, "cpu=1"))
	r.expect("").unmet("driver cpu=2: 1 + 0", "w cpu=1: 3 + 0", "w cpu=1: 0 + 2")
}

func TestUnmetLeavesOutWhatNoNodeWouldStart(t *testing.T) {
	t.Run("backing off", func(t *testing.T) {
		newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1")).refuse("a/0").expect("").unmet()
	})
	t.Run("victims are leaving", func(t *testing.T) {
		midEviction(t).unmet()
	})
	t.Run("failed gang", func(t *testing.T) {
		newRig(t, berth.Config{}, "cpu=1").submit(gangJob("g", "", 2, 2, "cpu=1")).expect("").at(60).expect("timed out g, failed g").unmet()
	})
	t.Run("members that have placeholders", func(t *testing.T) {
		threeOfFiveReady(t).expect("").unmet()
	})
}
