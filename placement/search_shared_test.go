package placement_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

// The nodes that come first are in the zone "0", so that a search for other zones gives up on the index of all nodes.
func TestAWideSelectorGetsTheNodeOfAPlainScan(t *testing.T) {
	score := func(n placement.NodeState) int64 {
		zone, _ := n.Node().Label("zone")
		if zone == "0" {
			return 0
		}
		return 1 + n.Free("cpu").Whole()
	}
	scan := func(v placement.View, shape *placement.Shape) (best *placement.Node) {
		var least int64
		for n := range v.Nodes() {
			if n.Fits(shape) && (best == nil || score(n) < least || score(n) == least && n.Node().Index() < best.Index()) {
				best, least = n.Node(), score(n)
			}
		}
		return best
	}
	for name, selector := range map[string]placement.Selector{
		"among the best of all":     {"zone": {"0", "1"}},
		"one value":                 {"zone": {"2"}},
		"several values":            {"zone": {"1", "2", "3"}},
		"a value that no node has":  {"zone": {"3", "9"}},
		"two labels":                {"zone": {"1", "2"}, "disk": {"0"}},
		"too many values":           {"rack": {"1", "2", "3", "5", "6", "7", "9", "10", "11"}},
		"too many of the one label": {"rack": {"1", "2", "3", "5", "6", "7", "9", "10", "11"}, "zone": {"1", "3"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, random, set := newFixture(t), rand.New(rand.NewPCG(1, 0)), placement.AllNodes(placement.ByNode(score))
			for i := range 240 {
				f.node(fmt.Sprint("n", i), fmt.Sprint("cpu=", 2+random.IntN(3)),
					"zone", strconv.Itoa(i%4), "rack", strconv.Itoa(i%12), "disk", strconv.Itoa(i/4%2))
			}
			var runs []*placement.Run
			misses := 0
			for i := range 400 {
				task := f.taskIn("default", placement.TaskSpec{ID: strconv.Itoa(i), Demand: vec(fmt.Sprint("cpu=", 1+random.IntN(4))), Selector: selector})
				n := placement.First(set, f.View(), task.Shape())
				require.Same(t, scan(f.View(), task.Shape()), n, "task %d", i)
				if n == nil {
					misses++
				} else if runs = append(runs, f.start(n, task)); i%5 == 0 {
					f.end(runs[0])
					runs = runs[1:]
				}
			}
			require.NotEmpty(t, runs)
			require.Positive(t, misses)
		})
	}
}
