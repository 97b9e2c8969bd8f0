package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

func TestASearchOffersTheNodesThatRulesAllowWhateverItWasAskedBefore(t *testing.T) {
	web := placement.Selector{"app": {"web"}}
	rules := [][]placement.Rule{
		{placement.SpreadOver("zone", web, 1)},
		{placement.SpreadOver("zone", web, 2), placement.Apart("", web)},
	}
	for seed := range uint64(40) {
		f, random, set := newFixture(t), rand.New(rand.NewPCG(seed, 0)), placement.AllNodes(placement.FirstFit())
		nodes := make([]*placement.Node, 8)
		put := func(i int) { nodes[i] = f.node(fmt.Sprint("n", i), "cpu=100", "zone", fmt.Sprint(random.IntN(3))) }
		for i := range nodes {
			put(i)
		}
		allowed := func(v placement.View, task *placement.Task) []*placement.Node {
			offered := slices.Collect(set.Candidates(v, task.Shape()))
			for _, n := range nodes {
				state, _ := v.State(n)
				require.Equal(t, state.Fits(task.Shape()), slices.Contains(offered, n), "seed %d, node %s", seed, n.Name())
			}
			return offered
		}
		var runs []*placement.Run
		for step := range 60 {
			task := f.taskIn("default", placement.TaskSpec{ID: fmt.Sprint(step), Demand: vec("cpu=1"),
				Labels: map[string]string{"app": "web"}, Rules: rules[(int(seed)+step/20)%2]})
			offered := allowed(f.View(), task)
			switch what := random.IntN(6); {
			case what == 0:
				put(random.IntN(len(nodes)))
			case what == 1 && len(runs) > 0:
				f.end(runs[0])
				runs = runs[1:]
			case what == 2 && len(offered) > 0: // a draft that is dropped
				d := f.draft()
				require.NoError(t, d.Place(task, offered[0]))
				allowed(d.View(), task)
			case len(offered) > 0:
				runs = append(runs, f.start(offered[0], task))
			}
		}
	}
}
