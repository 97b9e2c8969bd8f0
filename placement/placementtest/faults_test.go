package placementtest_test

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
)

// The faulty plug-ins guard their memory, so that the checks find them and not the race detector.

type check func(placementtest.Options) error

func ofSet(newSet func() setFunc) check {
	return func(o placementtest.Options) error {
		return placementtest.CheckSet(func() placement.Set { return newSet() }, o)
	}
}

func ofStatelessSet(set setFunc) check { return ofSet(func() setFunc { return set }) }

func byNode(score func(node) int64) func() placement.Order {
	return func() placement.Order { return placement.ByNode(score) }
}

func ofScore(newScore func() func(node) int64) check {
	return func(o placementtest.Options) error {
		return placementtest.CheckOrder(func() placement.Order { return placement.ByNode(newScore()) }, o)
	}
}

func ofStatelessScore(score func(node) int64) check {
	return ofScore(func() func(node) int64 { return score })
}

func ofRule(newAllows func() func(node) bool) check {
	return func(o placementtest.Options) error {
		return placementtest.CheckConstraint(func() placement.Constraint { return rule(placement.ScopeNode, newAllows())() }, o)
	}
}

func ofScope(scope placement.Scope, allows func(node) bool) check {
	return func(o placementtest.Options) error { return placementtest.CheckConstraint(rule(scope, allows), o) }
}

func (c check) learning() check {
	return func(o placementtest.Options) error {
		o.Learns = true
		return c(o)
	}
}

// remembered keeps the first answer for each node's name.
func remembered[T any](f func(node) T) func(node) T {
	var answers sync.Map
	return func(n node) T {
		answer, _ := answers.LoadOrStore(n.Node().Name(), f(n))
		return answer.(T)
	}
}

// throughScratch passes each answer through a variable that all callers share.
func throughScratch[T any](f func(node) T) func(node) T {
	var scratch atomic.Value
	var calls atomic.Int64
	return func(n node) T {
		if scratch.Store(f(n)); calls.Add(1)%16 == 0 {
			runtime.Gosched()
		}
		return scratch.Load().(T)
	}
}

func inMapOrder(v view, s shape) nodes {
	all := map[*placement.Node]bool{}
	for n := range scan(v, s) {
		all[n] = true
	}
	return maps.Keys(all)
}

func roundRobin() setFunc {
	var turn atomic.Int64
	return func(v view, s shape) nodes {
		all := slices.Collect(scan(v, s))
		first := int(turn.Add(1)) % max(len(all), 1)
		return slices.Values(slices.Concat(all[first:], all[:first]))
	}
}

func cpuAgainstTheCluster(n node) (score int64) {
	for other := range n.View().Nodes() {
		score -= freeCPU(other)
	}
	return score + freeCPU(n)
}

func firstNodeOfAnotherLedger() *placement.Node {
	other := placement.NewLedger(placement.Config{})
	_ = other.PutNode(placement.NodeSpec{Name: "n1"})
	n, _ := other.View().Node("n1")
	return n.Node()
}

type plantedFault struct {
	name, want string
	check      check
	byChance   bool // the message may differ between runs
}

var faults = []plantedFault{
	{"a set in map order", "the set is not deterministic", ofStatelessSet(inMapOrder), true},
	{"a set that learns, in map order", "the set is not deterministic", ofStatelessSet(inMapOrder).learning(), true},
	{"a set that takes turns", "the set is not pure", ofSet(roundRobin), false},
	{"a set that takes equal views for equal states", "the set is not pure", ofSet(func() setFunc {
		var answers sync.Map
		return func(v view, s shape) nodes {
			answer, _ := answers.LoadOrStore([2]any{v, s}, slices.Collect(scan(v, s)))
			return slices.Values(slices.DeleteFunc(slices.Clone(answer.([]*placement.Node)), func(n *placement.Node) bool {
				_, known := v.State(n)
				return !known
			}))
		}
	}), false},
	{"a set that expects no older view", "the set is not pure", ofSet(func() setFunc {
		var newest atomic.Uint64
		return func(v view, s shape) nodes {
			if _, ever := v.TaskCounts(); newest.Swap(ever) > ever {
				return placement.Else().Candidates(v, s)
			}
			return scan(v, s)
		}
	}), false},
	{"a set with one buffer", "asked again before this answer was read", ofSet(func() setFunc {
		var buffer atomic.Value
		return func(v view, s shape) nodes {
			buffer.Store(slices.Collect(scan(v, s)))
			return func(yield func(*placement.Node) bool) {
				for _, n := range buffer.Load().([]*placement.Node) {
					if _, known := v.State(n); known && !yield(n) {
						return
					}
				}
			}
		}
	}), false},
	{"a set with scratch", "the set is not safe for concurrent use", ofSet(func() setFunc {
		allows := throughScratch(aloneOnNode)
		return func(v view, _ shape) nodes {
			return func(yield func(*placement.Node) bool) {
				for n := range v.Nodes() {
					if allows(n) && !yield(n.Node()) {
						return
					}
				}
			}
		}
	}), true},
	{"a set that ignores yield", "the set goes on after yield has returned false", ofStatelessSet(func(v view, s shape) nodes {
		return func(yield func(*placement.Node) bool) {
			for n := range scan(v, s) {
				yield(n)
			}
		}
	}), false},
	{"a set that goes round for ever", "the set does not end", ofStatelessSet(func(v view, s shape) nodes {
		return func(yield func(*placement.Node) bool) {
			for yield(placement.First(setFunc(scan), v, s)) {
				continue
			}
		}
	}), false},
	{"a set with a nil node", "the set offers a nil node", ofStatelessSet(func(view, shape) nodes {
		return slices.Values([]*placement.Node{nil})
	}), false},
	{"a set that keeps a removed node", "the set offers a node that the view does not have", ofSet(func() setFunc {
		var first atomic.Value
		return func(v view, _ shape) nodes {
			var all []*placement.Node
			for n := range v.Nodes() {
				all = append(all, n.Node())
			}
			if first.Load() == nil {
				first.Store(all)
			}
			return slices.Values(first.Load().([]*placement.Node))
		}
	}), false},
	{"a set of another ledger", `"n1" was removed, or is of another ledger`, ofStatelessSet(func(view, shape) nodes {
		return slices.Values([]*placement.Node{firstNodeOfAnotherLedger()})
	}), false},
	{"a set that expects a node to stay", "the set panics", ofStatelessSet(func(v view, s shape) nodes {
		_ = slices.Collect(v.Nodes())[11]
		return scan(v, s)
	}), false},
	{"a set without a sequence", "the set panics", ofStatelessSet(func(view, shape) nodes { return nil }), false},
	{"a set that cannot be made", "making the set", ofSet(func() setFunc { panic("no configuration") }), false},

	{"a random score", "the order is not deterministic", ofStatelessScore(func(node) int64 { return rand.Int64() }), true},
	{"a remembered score", "the order is not pure", ofScore(func() func(node) int64 { return remembered(freeCPU) }), false},
	{"a score of other nodes", "depends on more than its node", ofStatelessScore(cpuAgainstTheCluster), false},
	{"a score of other nodes that learns", "depends on more than its node", ofStatelessScore(cpuAgainstTheCluster).learning(), false},
	{"a score of other nodes, where all tasks have selectors", "depends on more than its node", func(o placementtest.Options) error {
		o.Tasks = []placement.TaskSpec{{Demand: o.Tasks[0].Demand, Selector: placement.Selector{"zone": {"z1"}}}}
		return placementtest.CheckOrder(func() placement.Order {
			return placement.ByNodeAndShape(func(n node, _ shape) int64 { return cpuAgainstTheCluster(n) })
		}, o)
	}, false},
	{"a score with scratch", "the order is not safe for concurrent use", ofScore(func() func(node) int64 { return throughScratch(freeCPU) }), true},
	{"a score that divides by what is free", "the order panics", ofStatelessScore(func(n node) int64 { return 100 / freeCPU(n) }), false},

	{"a random rule", "the constraint is not deterministic", ofScope(placement.ScopeNode, func(node) bool { return rand.IntN(2) == 0 }), true},
	{"a remembered rule", "the constraint is not pure", ofRule(func() func(node) bool { return remembered(aloneOnNode) }), false},
	{"a rule that claims to learn", "the constraint is not pure", ofRule(func() func(node) bool { return remembered(aloneOnNode) }).learning(), false},
	{"a rule with scratch", "the constraint is not safe for concurrent use", ofRule(func() func(node) bool { return throughScratch(aloneOnNode) }), true},
	{"a rack as ScopeNode", "though that node has not changed", ofScope(placement.ScopeNode, aloneIn("rack")), false},
	{"the cluster as ScopeNode", "though that node has not changed", ofScope(placement.ScopeNode, aloneInCluster), false},
	{"a rack as ScopeOutside", "though that node has not changed", ofScope(placement.ScopeOutside, aloneIn("rack")), false},
	{"a zone as a rack", `though no node with its value of "rack" has changed`, ofScope(placement.ScopeDomain, aloneIn("zone")), false},
	{"waiting tasks as ScopeCluster", "though no node has changed", ofScope(placement.ScopeCluster, func(n node) bool {
		live, _ := n.View().TaskCounts()
		return live%2 == 0
	}), false},
	{"a rule that forgets foreign runs", "the constraint panics", ofScope(placement.ScopeNode, func(n node) bool {
		return !slices.ContainsFunc(slices.Collect(n.Runs()), func(r *placement.Run) bool { return r.Task().Leader() })
	}), false},
	{"a rule that forgets placeholders", "the constraint panics", ofScope(placement.ScopeNode, func(n node) bool {
		return !slices.ContainsFunc(slices.Collect(n.Holds()), func(h *placement.Hold) bool { return h.Task().Leader() })
	}), false},
}

func TestEveryFaultIsFoundAndFoundAgain(t *testing.T) {
	for _, f := range slices.Concat(faults, setFuncFaults, rankFaults) {
		t.Run(f.name, func(t *testing.T) {
			options := withDatabases()
			err := f.check(options)
			require.ErrorContains(t, err, f.want)
			require.NotErrorIs(t, err, placementtest.ErrVacuous)
			if !f.byChance {
				require.EqualError(t, f.check(options), err.Error())
			}
		})
	}
}

func TestASetThatLearnsMayTakeTurns(t *testing.T) {
	require.NoError(t, ofSet(roundRobin).learning()(short))
}

func TestPlaceholdersAndForeignRunsHaveTheLabelsOfTheirTasks(t *testing.T) {
	options := withDatabases()
	options.Tasks[0].Labels = map[string]string{"role": "db"}
	for name, allows := range map[string]func(node) bool{
		"placeholders": func(n node) bool {
			return !slices.ContainsFunc(slices.Collect(n.Holds()), func(h *placement.Hold) bool {
				_, labelled := h.Label("role")
				return labelled && h.Task() == nil
			})
		},
		"foreign runs": func(n node) bool {
			return !slices.ContainsFunc(slices.Collect(n.Runs()), func(r *placement.Run) bool {
				_, labelled := r.Label("role")
				return labelled && r.Task() == nil
			})
		},
	} {
		require.NoError(t, ofScope(placement.ScopeNode, allows)(options), name) // it is vacuous if it never sees one
	}
}
