package berth_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

func TestTurnOrder(t *testing.T) {
	type queues = []queue.Config
	type apps = []berth.AppSpec
	one := func(id, leaf string, priority int32) berth.AppSpec {
		return jobOf(id, leaf, 1, "cpu=1", withPriority(priority))
	}
	raised, mixed, earlier := one("b", "q", 3), jobOf("a", "q", 2, "cpu=1"), one("b", "q", 0)
	raised.Priority, mixed.Tasks[1].Priority, earlier.Submitted = 3, 9, dayOne.Add(-1e9)
	xy := queues{{Name: "x"}, {Name: "y"}}
	for _, c := range []struct {
		name   string
		queues queues
		apps   apps
		want   string // the apps of the starts, in order
	}{
		{"FIFO serves one app after another", queues{{Name: "q"}}, apps{jobOf("b", "q", 2, "cpu=1"), jobOf("a", "q", 2, "cpu=1")}, "bbaa"},
		{"a stated time of submission counts", queues{{Name: "q"}}, apps{one("a", "q", 0), earlier}, "ba"},
		{"fair serves the lowest share", queues{{Name: "q", Order: queue.Fair}}, apps{jobOf("a", "q", 2, "cpu=2"), jobOf("b", "q", 4, "cpu=1")}, "abbabb"},
		{"the share is the dominant one", queues{{Name: "q", Order: queue.Fair}}, apps{jobOf("a", "q", 2, "cpu=1,memory=30"), jobOf("b", "q", 3, "cpu=12")}, "abbba"},
		{"priority goes before submission", queues{{Name: "q"}}, apps{one("a", "q", -1), one("b", "q", 0), one("c", "q", 1)}, "cba"},
		{"priority goes before share", queues{{Name: "q", Order: queue.Fair}}, apps{one("a", "q", 0), jobOf("b", "q", 2, "cpu=1", withPriority(1))}, "bba"},
		{"an app's priority adds to its tasks'", queues{{Name: "q"}}, apps{one("a", "q", 5), raised}, "ba"},
		{"an app has the priority of its highest pending task", queues{{Name: "q"}}, apps{mixed, one("b", "q", 5)}, "aba"},
		{"ignored priority leaves FIFO alone", queues{{Name: "q", IgnorePriority: queue.On}}, apps{one("a", "q", 9), earlier}, "ba"},
		{"ignored priority still breaks ties", queues{{Name: "q", Order: queue.Fair, IgnorePriority: queue.On}}, apps{jobOf("a", "q", 2, "cpu=1"), jobOf("b", "q", 2, "cpu=1", withPriority(9))}, "baba"},
		{"what does not fit is passed over", queues{{Name: "q"}}, apps{jobOf("a", "q", 1, "cpu=101", withPriority(9)), one("b", "q", 0)}, "b"},
		{"queues tie by submission", xy, apps{jobOf("a", "y", 2, "cpu=1"), jobOf("b", "x", 2, "cpu=1")}, "abab"},
		{"a queue's share is over its guarantee", queues{guaranteed("x", "cpu=10"), guaranteed("y", "cpu=30")}, apps{jobOf("a", "x", 2, "cpu=1"), jobOf("b", "y", 4, "cpu=1")}, "abbbab"},
		{"or else over its limit", queues{{Name: "x", Max: atMost("cpu=50")}, {Name: "y"}}, apps{jobOf("a", "x", 2, "cpu=1"), jobOf("b", "y", 3, "cpu=1")}, "abbab"},
		{"parents share before their leaves", queues{{Name: "p", Children: xy}, {Name: "q"}}, apps{jobOf("a", "p.x", 2, "cpu=1"), jobOf("b", "p.y", 2, "cpu=1"), jobOf("c", "q", 2, "cpu=1")}, "acbcab"},
		{"priority reaches across queues", xy, apps{one("a", "x", 0), jobOf("b", "y", 2, "cpu=1", withPriority(1))}, "bba"},
		{"an offset adds to it", queues{{Name: "x"}, {Name: "y", PriorityOffset: 4}}, apps{one("a", "x", 5), one("b", "y", 2), one("c", "y", 0)}, "bac"},
		{"an offset saturates", queues{{Name: "x"}, {Name: "y", PriorityOffset: 9}}, apps{one("a", "x", 5), one("b", "y", math.MaxInt32)}, "ba"},
		{"a fence shows only the offset", queues{{Name: "x"}, {Name: "y", PriorityFence: true, PriorityOffset: 2}}, apps{one("a", "x", 1), one("b", "x", 3), one("c", "y", 0), one("d", "y", 99)}, "bdca"},
		{"a gang takes one turn, at its members' priority", queues{{Name: "q"}}, apps{one("a", "q", 1), gangJob("g", "q", 2, 2, "cpu=1", withPriority(2))}, "gga"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := treeRig(t, "cpu=100,memory=100", c.queues...).submit(c.apps...)
			r.pass(berth.Options{})
			var got strings.Builder
			for _, d := range r.decided(berth.Start) {
				got.WriteString(d.App.ID())
			}
			require.Equal(t, c.want, got.String())
		})
	}
}

func TestFreedRoomGoesToTheLowestShare(t *testing.T) {
	r := treeRig(t, "cpu=3", queue.Config{Name: "x"}, queue.Config{Name: "y"})
	r.submit(jobOf("a", "x", 9, "cpu=1")).expect("start a/0 n1, start a/1 n1, start a/2 n1")
	r.submit(jobOf("b", "y", 9, "cpu=1")).expect("")
	r.finish("a/0").expect("start b/0 n1")
	r.finish("b/0").expect("start b/1 n1")
	r.finish("a/1", "a/2").expect("start a/3 n1, start a/4 n1")
}

func TestTurnOrderSurvivesARestart(t *testing.T) {
	r := newRig(t, berth.Config{}).submit(jobOf("c", "", 1, "cpu=1"), jobOf("a", "", 1, "cpu=1"), jobOf("b", "", 1, "cpu=1"))
	r.restart().submit(jobOf("0", "", 1, "cpu=1")).node("n1", "cpu=4")
	r.expect("start c/0 n1, start a/0 n1, start b/0 n1, start 0/0 n1")
}
