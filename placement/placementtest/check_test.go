package placementtest_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
	"github.com/berth-scheduler/berth/resources"
)

type (
	view  = placement.View
	node  = placement.NodeState
	shape = *placement.Shape
	nodes = iter.Seq[*placement.Node]
)

type setFunc func(view, shape) nodes

func (f setFunc) Candidates(v view, s shape) nodes { return f(v, s) }

// scan is a plain set, of the nodes that fit.
func scan(v view, s shape) nodes {
	return func(yield func(*placement.Node) bool) {
		for n := range v.Nodes() {
			if n.Fits(s) && !yield(n.Node()) {
				return
			}
		}
	}
}

func freeCPU(n node) int64 { return n.Free("cpu").Whole() }

// withDatabases has tasks that hasDatabase tells apart.
func withDatabases() placementtest.Options {
	return placementtest.Options{Steps: 150, Tasks: []placement.TaskSpec{
		{Demand: resources.MustParse("cpu=1"), Value: "db"},
		{Demand: resources.MustParse("cpu=2"), Value: "web"},
	}}
}

func hasDatabase(n node) bool {
	return slices.ContainsFunc(slices.Collect(n.Runs()), func(r *placement.Run) bool { return r.Value() == "db" }) ||
		slices.ContainsFunc(slices.Collect(n.Holds()), func(h *placement.Hold) bool { return h.Value() == "db" })
}

func aloneOnNode(n node) bool { return !hasDatabase(n) }

func aloneIn(key string) func(node) bool {
	return func(n node) bool {
		value, _ := n.Node().Label(key)
		return !slices.ContainsFunc(slices.Collect(n.View().Domain(key, value)), hasDatabase)
	}
}

func aloneInCluster(n node) bool {
	return !slices.ContainsFunc(slices.Collect(n.View().Nodes()), hasDatabase)
}

// rule returns constraints whose domain, if they need one, is the rack.
func rule(scope placement.Scope, allows func(node) bool) func() placement.Constraint {
	c := placement.Constraint{Key: "rule", Scope: scope, Allows: allows}
	if scope == placement.ScopeDomain {
		c.Domain = "rack"
	}
	return func() placement.Constraint { return c }
}

// short is for the many plug-ins that have nothing to hide.
var short = placementtest.Options{Steps: 50}

func TestBuiltInOrdersPass(t *testing.T) {
	weights := map[string]float64{"cpu": 1, "gpu": 5}
	for name, newOrder := range map[string]func() placement.Order{
		"zero":           func() placement.Order { return placement.Order{} },
		"Pack":           placement.Pack,
		"Spread":         placement.Spread,
		"Soonest":        placement.Soonest,
		"WeightedPack":   func() placement.Order { return placement.WeightedPack(weights) },
		"WeightedSpread": func() placement.Order { return placement.WeightedSpread(weights) },
		"Adaptive": func() placement.Order {
			orders := []placement.Order{placement.Pack(), placement.Spread()}
			return placement.Adaptive(func(v view) placement.Order {
				live, _ := v.TaskCounts()
				return orders[live/10%2]
			})
		},
	} {
		require.NoError(t, placementtest.CheckOrder(newOrder, short), name)
	}
	assert.ErrorIs(t, placementtest.CheckOrder(placement.FirstFit, short), placementtest.ErrVacuous, "it has no fault, and ranks nothing")
}

func TestLeastWastePassesOnlyAsAnOrderThatLearns(t *testing.T) {
	leastWaste := func() placement.Order { return placement.LeastWaste("gpu") }
	require.NoError(t, placementtest.CheckOrder(leastWaste, placementtest.Options{Steps: 100, Learns: true}))
	require.ErrorContains(t, placementtest.CheckOrder(leastWaste, placementtest.Options{}), "is not pure")
}

func TestBuiltInSetsPass(t *testing.T) {
	for baseName, base := range map[string]func() placement.Set{
		"AllNodes":   func() placement.Set { return placement.AllNodes(placement.Pack()) },
		"a user set": func() placement.Set { return setFunc(scan) },
	} {
		for name, derive := range map[string]func(placement.Set) placement.Set{
			"itself":    func(s placement.Set) placement.Set { return s },
			"Among":     func(s placement.Set) placement.Set { return placement.Among(s, "n2", "n7", "unknown") },
			"Partition": func(s placement.Set) placement.Set { return placement.Partition(s, "") },
			"Matching": func(s placement.Set) placement.Set {
				return placement.Matching(s, placement.Selector{"rack": {"r1", "r4"}})
			},
			"Else": func(s placement.Set) placement.Set {
				return placement.Else(placement.Domain(s, "zone", "z2"), placement.OneNode("n3"), s)
			},
			"Reorder": func(s placement.Set) placement.Set { return placement.Reorder(s, placement.Spread()) },
		} {
			assert.NoError(t, placementtest.CheckSet(func() placement.Set { return derive(base()) }, placementtest.Options{Steps: 25}), "%s of %s", name, baseName)
		}
	}
}

func TestASetMayKeepAnIndexAndHoldItsLockWhileItYields(t *testing.T) {
	require.NoError(t, placementtest.CheckSet(func() placement.Set {
		var mu sync.Mutex
		var cursor placement.Cursor
		var byIndex [12]*placement.Node
		return setFunc(func(v view, _ shape) nodes {
			return func(yield func(*placement.Node) bool) {
				mu.Lock()
				defer mu.Unlock()
				cursor.Advance(v, func(n node) { byIndex[n.Node().Index()] = n.Node() }, func(i int) { byIndex[i] = nil })
				for _, n := range byIndex {
					if n != nil && !yield(n) {
						return
					}
				}
			}
		})
	}, short))
}

func TestHonestConstraintsPass(t *testing.T) {
	for name, newConstraint := range map[string]func() placement.Constraint{
		"node":    rule(placement.ScopeNode, aloneOnNode),
		"domain":  rule(placement.ScopeDomain, aloneIn("rack")),
		"cluster": rule(placement.ScopeCluster, aloneInCluster),
		"outside": rule(placement.ScopeOutside, func(n node) bool { return n.Node().Name() != "n4" }),
	} {
		options := withDatabases()
		require.NoError(t, placementtest.CheckConstraint(newConstraint, options), name)
		options.Tasks[0].Constraints = []placement.Constraint{newConstraint()}
		require.NoError(t, placementtest.CheckConstraint(newConstraint, options), "%s, on the tasks too", name)
	}
}

func TestAVacuousCheckSaysSo(t *testing.T) {
	for why, err := range map[string]error{
		"never offered":      placementtest.CheckSet(func() placement.Set { return placement.OneNode("unknown") }, short),
		"never differed":     placementtest.CheckOrder(byNode(func(n node) int64 { return n.Free("fpga").Whole() }), short),
		"allowed every node": placementtest.CheckConstraint(rule(placement.ScopeNode, aloneOnNode), short),
		"allowed no node":    placementtest.CheckConstraint(rule(placement.ScopeNode, hasDatabase), short),
		"ScopeNode is":       placementtest.CheckConstraint(rule(placement.ScopeDomain, aloneOnNode), withDatabases()),
	} {
		require.ErrorIs(t, err, placementtest.ErrVacuous, why)
		require.ErrorContains(t, err, why)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for name, err := range map[string]error{
		"no set function":        placementtest.CheckSet(nil, short),
		"no order function":      placementtest.CheckOrder(nil, short),
		"no constraint function": placementtest.CheckConstraint(nil, short),
		"nil set":                placementtest.CheckSet(func() placement.Set { return nil }, short),
		"nil score":              placementtest.CheckOrder(byNode(nil), short),
		"nil Allows":             placementtest.CheckConstraint(rule(placement.ScopeNode, nil), short),
		"unknown scope":          placementtest.CheckConstraint(rule(99, aloneOnNode), short),
		"negative steps":         placementtest.CheckOrder(placement.Pack, placementtest.Options{Steps: -1}),
		"nameless node":          placementtest.CheckOrder(placement.Pack, placementtest.Options{Nodes: []placement.NodeSpec{{}}}),
		"bad task":               placementtest.CheckOrder(placement.Pack, placementtest.Options{Tasks: []placement.TaskSpec{{RunLimit: -1}}}),
	} {
		assert.ErrorIs(t, err, placement.ErrInvalid, name)
	}
}

func TestThePlugInMeetsTheAuthorsValuesInEveryRole(t *testing.T) {
	var seen sync.Map
	options := withDatabases()
	for i := range 4 {
		options.Nodes = append(options.Nodes, placement.NodeSpec{Name: fmt.Sprint(i), Capacity: resources.MustParse("cpu=8"), Value: "host"})
	}
	require.NoError(t, placementtest.CheckConstraint(rule(placement.ScopeNode, func(n node) bool {
		seen.Store(fmt.Sprint(n.Node().Value(), " cordoned ", n.Node().Cordoned()), true)
		for r := range n.Runs() {
			_, leaving := r.Eviction()
			seen.Store(fmt.Sprint(r.Value(), " foreign ", r.Task() == nil, " leaving ", leaving), true)
		}
		for h := range n.Holds() {
			seen.Store(fmt.Sprint(h.Value(), " ", h.Kind()), true)
		}
		return aloneOnNode(n)
	}), options))
	for _, want := range []string{"host cordoned false", "host cordoned true", "db foreign false leaving false",
		"db foreign false leaving true", "db foreign true leaving false", "db placeholder", "db earmark", "db reservation"} {
		_, ok := seen.Load(want)
		assert.True(t, ok, want)
	}
}

func TestTheSeedChoosesTheHistory(t *testing.T) {
	story := func(seed uint64) string {
		options := withDatabases()
		options.Seed = seed
		err := placementtest.CheckConstraint(rule(placement.ScopeNode, aloneIn("rack")), options)
		require.Error(t, err)
		_, step, _ := strings.Cut(err.Error(), fmt.Sprintf("seed %d, ", seed))
		return step
	}
	assert.NotEqual(t, story(1), story(2))
}
