package queues

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/resources"
)

const nested = `
partitions:
  - name: default
    placementrules: [{name: provided, create: true}]
    queues:
      - name: capped
        parent: true
        resources: {max: {vcore: 100}}
      - name: org
        maxapplications: 10
        resources: {max: {vcore: 100}, guaranteed: {vcore: 50}}
        queues:
          - {name: fixed, resources: {guaranteed: {vcore: 20}}}
          - name: teams
            parent: true
            childtemplate:
              resources: {guaranteed: {vcore: 8}, max: {vcore: 40}}
`

func TestLimitsAreKeptAndGuaranteesCut(t *testing.T) {
	policy, err := Parse("nested", nested)
	require.NoError(t, err)
	limit := resources.MustParseLimit
	for name, c := range map[string]struct{ asked, want map[string]Limits }{
		"a quota above the parent's": {
			map[string]Limits{"root.capped.a": {Max: limit("cpu=200, nvidia.com/gpu=2")}},
			map[string]Limits{"root.capped.a": {Max: limit("cpu=100, nvidia.com/gpu=2")}},
		},
		"a guarantee above the quota": {
			map[string]Limits{"root.capped.a": {Max: limit("cpu=4"), Guarantee: limit("cpu=5")}},
			map[string]Limits{"root.capped.a": {Max: limit("cpu=4"), Guarantee: limit("cpu=4")}},
		},
		"guarantees above the parent's limit": {
			map[string]Limits{"root.capped.a": {Guarantee: limit("cpu=60")}, "root.capped.b": {Max: limit("cpu=70"), Guarantee: limit("cpu=60")}},
			map[string]Limits{"root.capped.a": {Guarantee: limit("cpu=60")}, "root.capped.b": {Max: limit("cpu=70"), Guarantee: limit("cpu=40")}},
		},
		"more than a grandparent has left": {
			map[string]Limits{"root.org.teams.a": {Guarantee: limit("cpu=35"), MaxApps: 11}},
			map[string]Limits{"root.org.teams.a": {Max: limit("cpu=40"), Guarantee: limit("cpu=30"), MaxApps: 10}},
		},
	} {
		tree, cuts, err := policy.With(c.asked)
		require.NoError(t, err, name)
		assert.Len(t, cuts, 1, name)
		for path, want := range c.want {
			leaf, err := tree.Leaf(path)
			require.NoError(t, err)
			assert.Equal(t, want, Limits{leaf.Max(), leaf.Guarantee(), leaf.MaxApps()}, name)
		}
	}
}

func TestNoNamespaceMakesTheTreeInvalidOrLosesItsLimit(t *testing.T) {
	policy, err := Parse("nested", nested)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	someLimit := func() resources.Limit {
		var amounts []resources.Amount
		for _, name := range []string{"cpu", "nvidia.com/gpu"} {
			if random.IntN(3) > 0 {
				amounts = append(amounts, resources.Whole(name, random.IntN(130)))
			}
		}
		limit, err := resources.NewLimit(amounts...)
		require.NoError(t, err)
		return limit
	}
	parents := []string{"root", "root.capped", "root.capped.made", "root.org", "root.org.teams", "root.org.teams.made"}
	for range 500 {
		asked := map[string]Limits{}
		for i := range 8 {
			asked[fmt.Sprint(parents[random.IntN(len(parents))], ".ns", i)] = Limits{someLimit(), someLimit(), random.IntN(14)}
		}
		tree, _, err := policy.With(asked)
		require.NoError(t, err, asked)
		for path, limits := range asked {
			leaf, err := tree.Leaf(path)
			require.NoError(t, err)
			if !limits.Max.IsZero() {
				require.Equal(t, limits.Max.Len(), leaf.Max().Len())
				require.True(t, leaf.Max().Vector().Within(limits.Max))
			}
		}
	}
}

// One namespace may have the name that another gives as its parent queue.
func TestLeafAndParentOfOneName(t *testing.T) {
	policy, err := Parse("nested", nested)
	require.NoError(t, err)
	one := Limits{Max: resources.MustParseLimit("cpu=1"), Guarantee: resources.MustParseLimit("cpu=1")}
	tree, _, err := policy.With(map[string]Limits{"root.a": one, "root.a.b": {Max: resources.MustParseLimit("cpu=9")}})
	require.NoError(t, err)
	outer, ok := tree.Lookup("root.a")
	require.True(t, ok)
	assert.Equal(t, one.Max, outer.Max())
}
