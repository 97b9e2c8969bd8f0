package placement_test

import (
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

// listedNodes is a user's set that offers them whatever it is asked.
type listedNodes []*placement.Node

func (l listedNodes) Candidates(placement.View, *placement.Shape) iter.Seq[*placement.Node] {
	return slices.Values(l)
}

// derivedSets returns a user's set in each of the library's wrappings. They admit the nodes of rack r.
func derivedSets(set placement.Set) map[string]placement.Set {
	return map[string]placement.Set{
		"itself":    set,
		"Among":     placement.Among(set, "good", "gone", "replaced"),
		"Partition": placement.Partition(set, ""),
		"Domain":    placement.Domain(set, "rack", "r"),
		"Else":      placement.Else(placement.OneNode("unknown"), set),
		"Reorder":   placement.Reorder(set, placement.FirstFit()),
	}
}

func TestASetsBadNodesLeaveTheLedgerIntact(t *testing.T) {
	f := newFixture(t)
	good, gone := f.node("good", "cpu=1", "rack", "r"), f.node("gone", "cpu=1", "rack", "r")
	require.NoError(t, f.RemoveNode("gone"))
	alien := newFixture(t).node("alien", "cpu=1", "rack", "r")
	require.Equal(t, good.Index(), alien.Index())
	task, bad := f.task("t", "cpu=1"), listedNodes{nil, new(placement.Node), gone, alien}

	before := describeAll(f.View())
	for _, n := range bad {
		require.Error(t, f.Update(epoch, placing(n, task)))
		require.Error(t, f.Update(epoch, holding(placement.Earmark, placement.Need{Task: task}, n)))
	}
	for name, set := range derivedSets(bad) {
		assert.Nil(t, placement.First(set, f.View(), task.Shape()), name)
	}
	for name, set := range derivedSets(append(bad, good)) {
		assert.Same(t, good, placement.First(set, f.View(), task.Shape()), name)
	}
	assert.Equal(t, before, describeAll(f.View()))
	f.start(good, task)
}

func TestANodeDoesNotStandForItsNamesake(t *testing.T) {
	f := newFixture(t)
	replaced := f.node("replaced", "cpu=1", "rack", "r")
	require.NoError(t, f.RemoveNode("replaced"))
	f.node("replaced", "cpu=1", "rack", "r")
	f.node("good", "cpu=1", "rack", "r")
	shape := f.task("t", "cpu=1").Shape()
	for name, set := range derivedSets(listedNodes{replaced, newFixture(t).node("good", "cpu=1", "rack", "r")}) {
		assert.Nil(t, placement.First(set, f.View(), shape), name)
	}
}

type panickingSet struct{}

func (panickingSet) Candidates(placement.View, *placement.Shape) iter.Seq[*placement.Node] {
	return func(func(*placement.Node) bool) { panic(errPlugIn) }
}

func TestAPanicInASearchUndoesTheUpdate(t *testing.T) {
	sets := derivedSets(panickingSet{})
	sets["ByNode"] = placement.AllNodes(placement.ByNode(func(placement.NodeState) int64 { panic(errPlugIn) }))
	sets["ByNodeAndShape"] = placement.AllNodes(placement.ByNodeAndShape(func(placement.NodeState, *placement.Shape) int64 { panic(errPlugIn) }))
	sets["Adaptive"] = placement.AllNodes(placement.Adaptive(func(placement.View) placement.Order { panic(errPlugIn) }))
	for name, set := range sets {
		f := newFixture(t)
		n, first, second := f.node("good", "cpu=2", "rack", "r"), f.task("first", "cpu=1"), f.task("second", "cpu=1")
		before := describeAll(f.View())
		assert.PanicsWithValue(t, errPlugIn, func() {
			_ = f.Update(epoch, func(d *placement.Draft) error {
				require.NoError(t, d.Place(first, n))
				return d.Place(second, placement.First(set, d.View(), second.Shape()))
			})
		}, name)
		assert.Equal(t, before, describeAll(f.Snapshot().View()), name)
		assert.Empty(t, f.observed, name)
		f.start(n, first, second)
	}
}

// A fact is in whole before Observe hears of it, so the ledger must end as one whose observer is sound.
func TestAPanickingObserverLeavesEachFactWhole(t *testing.T) {
	for name, fact := range map[string]func(f *fixture, r *placement.Run, h *placement.Hold){
		"End":      func(f *fixture, r *placement.Run, _ *placement.Hold) { f.end(r) },
		"Resize":   func(f *fixture, r *placement.Run, _ *placement.Hold) { _ = f.Resize(r.ID(), vec("cpu=2")) },
		"LoseHold": func(f *fixture, _ *placement.Run, h *placement.Hold) { f.LoseHold(h.ID()) },
		"Adopt": func(f *fixture, _ *placement.Run, _ *placement.Hold) {
			_, _ = f.Adopt(epoch, placement.AdoptSpec{App: "held", Task: "held", Node: "n"})
		},
		"PutNode":    func(f *fixture, _ *placement.Run, _ *placement.Hold) { f.node("n", "cpu=1") },
		"RemoveNode": func(f *fixture, _ *placement.Run, _ *placement.Hold) { _ = f.RemoveNode("n") },
		"RemoveTask": func(f *fixture, _ *placement.Run, _ *placement.Hold) { _ = f.RemoveTask("running", "running") },
		"RemoveApp":  func(f *fixture, _ *placement.Run, _ *placement.Hold) { _ = f.RemoveApp("held") },
	} {
		t.Run(name, func(t *testing.T) {
			after := func(faulty bool) (string, map[string]int) {
				armed := false
				f := &fixture{t: t, now: epoch, Ledger: placement.NewLedger(placement.Config{Observe: func(placement.Change) {
					if armed {
						panic(errPlugIn)
					}
				}})}
				n := f.node("n", "cpu=2")
				r, h := f.start(n, f.task("running", "cpu=1")), f.reserve(f.task("held", "cpu=2"), n)
				if armed = faulty; faulty {
					require.PanicsWithValue(t, errPlugIn, func() { fact(f, r, h) })
				} else {
					fact(f, r, h)
				}
				armed = false
				f.start(f.node("other", "cpu=1"), f.task("next", "cpu=1"))
				requireSums(t, f.View())
				return describeAll(f.Snapshot().View()), f.Kept()
			}
			want, wantKept := after(false)
			got, kept := after(true)
			assert.Equal(t, want, got)
			assert.Equal(t, wantKept, kept)
		})
	}
}
