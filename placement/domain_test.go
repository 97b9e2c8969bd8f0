package placement_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

func TestAFactThatMovesAGangEndsTheHoldsThatItLeavesBehind(t *testing.T) {
	adopt := func(f *fixture, member, node string) *placement.Run {
		return must(f.Adopt(f.now, placement.AdoptSpec{App: "gang", Task: member, Node: node}))
	}
	// The first member that runs says where the gang is.
	straddle := func(f *fixture) (near, far *placement.Run) { return adopt(f, "m0", "near"), adopt(f, "m1", "far") }
	refused := placement.Outcome{Cause: placement.Refused, Retry: true}

	for name, c := range map[string]struct {
		facts func(*fixture)
		holds int
	}{
		"a member is adopted in the zone":        {func(f *fixture) { adopt(f, "m0", "near") }, 2},
		"a member is adopted in another":         {func(f *fixture) { adopt(f, "m0", "far") }, 0},
		"a member is adopted on an unknown node": {func(f *fixture) { adopt(f, "m0", "unknown") }, 2},
		"that node turns out to be in another zone": {func(f *fixture) {
			adopt(f, "m0", "unknown")
			f.node("unknown", "cpu=1", "zone", "b")
		}, 0},
		"a member's node is relabelled": {func(f *fixture) {
			adopt(f, "m0", "near")
			f.node("near", "cpu=1", "zone", "b")
		}, 0},
		"a later member is adopted in another zone": {func(f *fixture) { straddle(f) }, 2},
		"and its start is refused": {func(f *fixture) {
			_, far := straddle(f)
			must(f.End(far.ID(), refused))
		}, 2},
		"and the first ends": {func(f *fixture) {
			near, _ := straddle(f)
			f.end(near)
		}, 0},
		"and the first is refused": {func(f *fixture) {
			near, _ := straddle(f)
			must(f.End(near.ID(), refused))
		}, 0},
		"and the first is removed": {func(f *fixture) {
			straddle(f)
			require.NoError(f.t, f.RemoveTask("gang", "m0"))
		}, 0},
		"and the first loses its node": {func(f *fixture) {
			straddle(f)
			require.NoError(f.t, f.RemoveNode("near"))
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			group, _ := f.gang(placement.GangSpec{Require: "zone"}, 5)
			f.node("near", "cpu=1", "zone", "a")
			f.node("far", "cpu=1", "zone", "b")
			held := f.node("held", "cpu=2", "zone", "a")
			f.hold(placement.Placeholder, placement.Need{Group: group}, held)
			f.hold(placement.Placeholder, placement.Need{Group: group}, held)

			c.facts(f)
			assert.Len(t, f.View().Holds(group.App()), c.holds)
			twin := restart(t, rand.New(rand.NewPCG(0, 0)), f.View())
			assert.Equal(t, savedFacts(f.Ledger), savedFacts(twin))
		})
	}
}
