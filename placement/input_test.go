package placement_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	fuzz "github.com/google/gofuzz"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var mostMemory = must(resources.New(resources.Whole("memory", int64(math.MaxInt64))))

func errorOf[T any](_ T, err error) error { return err }

func TestL12BadFactsAreRefusedAndChangeNothing(t *testing.T) {
	f := newFixture(t, queue.Config{Name: "limited", Max: resources.MustParseLimit("cpu=1")})
	n := f.node("n", "cpu=4, memory=4")
	run := f.start(n, f.task("t", "memory=1"), f.task("u", "memory=1"))
	app := func(spec placement.AppSpec) func() error {
		return func() error { return errorOf(f.Submit(f.now, spec)) }
	}
	// A good task with a new resource comes first, and must be forgotten too.
	task := func(bad placement.TaskSpec) func() error {
		return func() error {
			return errorOf(f.AddTasks("t", placement.TaskSpec{ID: "good", Demand: vec("novel=1")}, bad))
		}
	}
	constraint := func(c placement.Constraint) func() error {
		return task(placement.TaskSpec{ID: "bad", Constraints: []placement.Constraint{c}})
	}
	gang := func(groups ...placement.GroupSpec) func() error {
		return app(placement.AppSpec{ID: "gang", Queue: "root.limited", Gang: &placement.GangSpec{Groups: groups}})
	}
	node := func(spec placement.NodeSpec) func() error { return func() error { return f.PutNode(spec) } }
	foreign := func(spec placement.ForeignSpec) func() error { return func() error { return f.PutForeign(spec) } }
	for want, cases := range map[error]map[string]func() error{
		placement.ErrInvalid: {
			"nameless node":      node(placement.NodeSpec{}),
			"half a device":      node(nodeSpec("n", "gpu=1.5")),
			"too many devices":   node(nodeSpec("n", "gpu=5000")),
			"nameless app":       app(placement.AppSpec{}),
			"nameless task":      task(placement.TaskSpec{}),
			"one and a half":     task(placement.TaskSpec{ID: "bad", Demand: vec("gpu=1.5")}),
			"negative run limit": task(placement.TaskSpec{ID: "bad", RunLimit: -1}),
			"negative wait":      task(placement.TaskSpec{ID: "bad", Locality: &placement.Locality{NodeWait: -1}}),
			"nil constraint":     constraint(placement.Constraint{Key: "k"}),
			"keyless constraint": constraint(placement.Constraint{Allows: uncrowded.Allows}),
			"no domain":          constraint(placement.Constraint{Key: "k", Scope: placement.ScopeDomain, Allows: uncrowded.Allows}),
			"no groups":          gang(),
			"zero minimum":       gang(placement.GroupSpec{Name: "g"}),
			"negative minimum":   gang(placement.GroupSpec{Name: "g", Min: -1}),
			"endless minimum":    gang(placement.GroupSpec{Name: "g", Min: math.MaxInt}),
			"nameless foreign":   foreign(placement.ForeignSpec{Node: "n"}),
			"nil tree":           func() error { return f.SetQueues(nil) },
			"a hold's cause":     func() error { return errorOf(f.End(run.ID(), placement.Outcome{Cause: placement.Used})) },
			"adopted twice":      func() error { return errorOf(f.Adopt(f.now, placement.AdoptSpec{App: "t", Task: "t", Node: "n"})) },
		},
		placement.ErrDuplicate: {
			"app":        app(placement.AppSpec{ID: "t"}),
			"task":       task(placement.TaskSpec{ID: "t"}),
			"task twice": task(placement.TaskSpec{ID: "good"}),
			"group":      gang(placement.GroupSpec{Name: "g", Min: 1}, placement.GroupSpec{Name: "g", Min: 1}),
		},
		placement.ErrUnknown: {
			"group":        task(placement.TaskSpec{ID: "bad", Group: "g"}),
			"node":         func() error { return f.RemoveNode("m") },
			"app":          func() error { return f.RemoveApp("m") },
			"task":         func() error { return f.RemoveTask("t", "m") },
			"app of tasks": func() error { return errorOf(f.AddTasks("m")) },
		},
		resources.ErrOverflow: {
			"cluster":     node(placement.NodeSpec{Name: "m", Capacity: mostMemory}),
			"gang":        gang(placement.GroupSpec{Name: "g", Min: 2, Demand: mostMemory}),
			"foreign run": foreign(placement.ForeignSpec{ID: "f", Node: "n", Demand: mostMemory}),
			"resize":      func() error { return f.Resize(run.ID(), mostMemory) },
		},
		placement.ErrAboveLimit: {"gang": gang(placement.GroupSpec{Name: "g", Min: 2, Demand: vec("cpu=1")})},
		queue.ErrUnknown:        {"queue": app(placement.AppSpec{ID: "a", Queue: "root.nowhere"})},
		queue.ErrNotLeaf:        {"queue": app(placement.AppSpec{ID: "a", Queue: "root"})},
	} {
		for name, call := range cases {
			before, kept := describeAll(f.View()), f.Kept()
			err := call()
			require.ErrorIs(t, err, want, name)
			require.ErrorAs(t, err, new(*placement.InputError), name)
			require.Equal(t, before, describeAll(f.View()), name)
			require.Equal(t, kept, f.Kept(), name)
			require.Nil(t, f.Task("t", "good"), name)
		}
	}
}

func TestL12ArbitrarySpecsAreTakenOrRefusedWhole(t *testing.T) {
	outcomes := map[bool]int{}
	eachWorld(t, func(t *testing.T, w *world, seed int) {
		specs := fuzz.NewWithSeed(int64(seed)).NilChance(0.6).NumElements(0, 2).Funcs(
			func(*any, fuzz.Continue) {},
			func(s *string, c fuzz.Continue) {
				*s = oneOf(c.Intn, "", "n1", "a1", "g", "gpu", "root.free", "\xff", c.RandString())
			},
			func(n *int, c fuzz.Continue) { *n = oneOf(c.Intn, -1, 0, 1, 1, 2, math.MaxInt) },
			func(at *time.Time, c fuzz.Continue) { *at = time.Unix(c.Int63n(1<<33), 0) },
			func(rule *placement.Constraint, c fuzz.Continue) {
				*rule = oneOf(c.Intn, uncrowded, placement.Constraint{})
			},
			func(v *resources.Vector, c fuzz.Continue) {
				*v = oneOf(c.Intn, resources.Vector{}, mostMemory, vec("gpu=2.5"), fuzzDemand(c.Intn))
			})
		for i := range historyLength / 2 {
			var in struct {
				Node    placement.NodeSpec
				App     placement.AppSpec
				Foreign placement.ForeignSpec
			}
			specs.Fuzz(&in)
			in.App.Queue = oneOf(w.IntN, in.App.Queue, "root.free", "root.users."+in.App.Queue)
			_ = w.ledger.Commit(w.propose().Proposal())
			before, kept := w.ledger.Snapshot().View(), w.ledger.Kept()
			var err error
			switch i % 3 {
			case 0:
				err = w.ledger.PutNode(in.Node)
			case 1:
				_, err = w.ledger.Submit(w.now, in.App)
			default:
				err = w.ledger.PutForeign(in.Foreign)
			}
			if outcomes[err == nil]++; err != nil {
				require.ErrorAs(t, err, new(*placement.InputError))
				require.Equal(t, describeAll(before), describeAll(w.ledger.View()))
				require.Equal(t, kept, w.ledger.Kept())
			}
		}
	})
	assert.Greater(t, min(outcomes[true], outcomes[false]), 10**histories)
}

func TestL12RepeatedAndUnknownReportsChangeNothing(t *testing.T) {
	f := newFixture(t)
	n, task := f.node("n", "cpu=1"), f.task("t", "cpu=1")
	old := f.start(n, task)
	must(f.End(old.ID(), placement.Outcome{Cause: placement.Failed, Retry: true}))
	f.start(n, task)
	before := describeAll(f.View())
	assert.Nil(t, must(f.End(old.ID(), placement.Outcome{})), "a late report must not end the retry")
	require.NoError(t, f.Resize(old.ID(), vec("cpu=9")))
	assert.False(t, f.LoseHold(7))
	assert.Nil(t, f.RemoveForeign("unknown"))
	assert.Equal(t, before, describeAll(f.View()))
}

func TestL12ADraftRefusesNilAndAlienHandles(t *testing.T) {
	type handles struct {
		node  *placement.Node
		task  *placement.Task
		run   *placement.Run
		hold  *placement.Hold
		group *placement.Group
		app   *placement.App
	}
	fill := func(f *fixture) handles {
		n := f.node("n", "cpu=8")
		group, _ := f.gang(placement.GangSpec{}, 2)
		return handles{n, f.task("t", "cpu=1"), f.start(n, f.task("r", "cpu=1")), f.hold(placement.Earmark, placement.Need{Group: group}, n), group, group.App()}
	}
	f, other := newFixture(t), newFixture(t)
	own := fill(f)
	for _, bad := range []handles{{}, fill(other)} {
		d := f.draft()
		for i, err := range []error{
			d.Place(bad.task, own.node), d.Place(own.task, bad.node), d.Use(bad.hold, own.task, own.node), d.Use(own.hold, own.task, own.node),
			d.Evict(bad.run, placement.Eviction{}), d.CancelEviction(bad.run), d.CancelEviction(own.run), d.Promote(bad.hold),
			d.Release(bad.hold, placement.Cancelled), d.Release(own.hold, 0), d.SetClock(bad.app, placement.Clock{}),
			d.SetClock(own.app, placement.Clock{Phase: "other"}),
			holding(placement.Earmark, placement.Need{Task: bad.task}, own.node)(d),
			holding(placement.Placeholder, placement.Need{Group: bad.group}, own.node)(d),
			holding(placement.Placeholder, placement.Need{Group: own.group}, bad.node)(d),
			holding(placement.Placeholder, placement.Need{Task: own.task}, own.node)(d),
			holding(99, placement.Need{Task: own.task}, own.node)(d),
		} {
			require.ErrorAs(t, err, new(*placement.Conflict), "call %d", i)
		}
		assert.Zero(t, d.Proposal().Len())
	}
	d := f.draft()
	require.NoError(t, d.Place(own.task, own.node))
	requireCause(t, placement.Malformed, other.Commit(d.Proposal()))
	require.NoError(t, f.Commit(placement.Proposal{}))
}

func TestL12NilArguments(t *testing.T) {
	f := newFixture(t, queue.Config{Name: "limited", Max: resources.MustParseLimit("cpu=1")})
	app, v := f.taskIn("limited", placement.TaskSpec{ID: "t"}).App(), f.View()
	n, _ := v.State(f.node("n", "cpu=1"))
	group, _ := f.gang(placement.GangSpec{}, 1)
	gang, _ := v.Gang(group.App())
	noGang, isGang := v.Gang(nil)
	for i, empty := range []any{
		n.Fits(nil), n.Copies(nil), n.Outlook(nil), v.Admits(app, nil).OK(), v.Admits(nil, group.Shape()).OK(), v.SafeUntil(nil, epoch),
		v.AdmitsAll(app, []placement.Need{{}}), !v.MightFit([]placement.Need{{}}), gang.Progress(nil), gang.Holds(nil),
		isGang, noGang.Started(), noGang.Progress(group), v.Pending(nil), v.RunOf(nil), v.HoldOf(nil), v.Holds(nil), v.Ready(nil).OK(),
		v.PoolUsage(nil), v.AppUsage(nil), v.PoolShare(nil), v.Outlook(nil), slices.Collect(v.Tasks(nil)),
		placement.First(nil, v, group.Shape()), placement.First(placement.OneNode("n"), v, nil),
	} {
		assert.Zero(t, empty, "call %d", i)
	}
	requireCause(t, placement.Malformed, f.Update(epoch, nil))
	require.ErrorIs(t, errorOf(placement.Restore(epoch, placement.Config{}, placement.Facts{Version: 2})), placement.ErrInvalid)
	assert.NoError(t, errorOf(placement.NewLedger(placement.Config{Queues: &queue.Tree{}}).Submit(epoch, placement.AppSpec{ID: "a"})))
}

func TestL12NilPlugInsAreReportedAndOfferNothing(t *testing.T) {
	f := newFixture(t)
	f.node("n", "cpu=1")
	shape := f.task("t", "cpu=1").Shape()
	for i, set := range []placement.Set{
		nil, placement.AllNodes(placement.ByNode(nil)), placement.AllNodes(placement.ByNodeAndShape(nil)),
		placement.AllNodes(placement.Adaptive(nil)), placement.Else(nil), placement.Among(nil, "n"),
		placement.Reorder(nil, placement.Pack()), placement.Reorder(ownSet{placement.OneNode("n")}, placement.ByNode(nil)),
	} {
		require.ErrorIs(t, placement.Validate(set), placement.ErrInvalid, "set %d", i)
		assert.Nil(t, placement.First(set, f.View(), shape), "set %d", i)
	}
}

func TestL12AHugeFinishedCountDoesNotWrap(t *testing.T) {
	f := newFixture(t)
	group, members := f.gang(placement.GangSpec{}, 4)
	f.start(f.node("n", "cpu=4"), members...)
	facts := f.View().Facts()
	facts.Gangs[0].Finished, facts.Gangs[0].Waived = map[string]int{"g": math.MaxInt}, map[string]int{"g": math.MaxInt}
	v := must(placement.Restore(epoch, placement.Config{}, facts)).View()
	gang, _ := v.Gang(v.App(group.App().ID()))
	assert.True(t, gang.Secured())
}

func TestL12ASumThatOverflowsIsAConflict(t *testing.T) {
	f := newFixture(t)
	n := f.put(placement.NodeSpec{Name: "n", Capacity: mostMemory})
	f.start(n, f.taskIn("default", placement.TaskSpec{ID: "all", Demand: mostMemory}))
	requireCause(t, placement.OverLimit, f.Update(epoch, holding(placement.Reservation, placement.Need{Task: f.task("t", "memory=1")}, n)))
}

func TestSpecsAreCopied(t *testing.T) {
	f := newFixture(t)
	node := nodeSpec("n", "gpu=1", "zone", "a")
	app := placement.AppSpec{ID: "a", UserGroups: []string{"staff"},
		Gang:  &placement.GangSpec{Prefer: []string{"rack"}, Groups: []placement.GroupSpec{{Name: "g", Min: 1}}},
		Tasks: []placement.TaskSpec{{ID: "t", Selector: placement.Selector{"zone": {"a"}}, Locality: &placement.Locality{Nodes: []string{"n"}}}}}
	f.put(node)
	f.submit(app)
	before := describeAll(f.View())
	node.Labels["zone"], node.Devices[0], app.UserGroups[0], app.Gang.Prefer[0], app.Gang.Groups[0].Name = "x", "x", "x", "x", "x"
	app.Tasks[0].Selector["zone"][0], app.Tasks[0].Locality.Nodes[0] = "x", "x"
	assert.Equal(t, before, describeAll(f.View()))
}

var errPlugIn = errors.New("the plug-in failed")

func TestAPanickingConstraintLeavesTheLedgerIntact(t *testing.T) {
	f, armed := newFixture(t), false
	n, other := f.node("n", "cpu=8"), f.task("other", "cpu=1")
	faulty := f.taskIn("default", placement.TaskSpec{ID: "faulty", Demand: vec("cpu=1"), Constraints: []placement.Constraint{{Key: "k",
		Allows: func(placement.NodeState) bool {
			if armed {
				panic(errPlugIn)
			}
			return true
		}}}})
	h := f.reserve(faulty, n)
	before := describeAll(f.View())
	for _, change := range []func(*placement.Draft) error{placing(n, other, faulty), func(d *placement.Draft) error {
		return errorOf(d.Hold(placement.HoldSpec{Kind: placement.Earmark, Need: placement.Need{Task: faulty}, Node: n, Replaces: h}))
	}} {
		d := f.draft()
		require.NoError(t, change(d))
		armed = true
		assert.PanicsWithValue(t, errPlugIn, func() { _ = f.Commit(d.Proposal()) })
		assert.PanicsWithValue(t, errPlugIn, func() { _ = f.Update(epoch, change) })
		assert.Equal(t, before, describeAll(f.Snapshot().View()))
		armed = false
	}
	f.start(n, other, faulty)
}

func TestAPanickingScoreLeavesItsSetUsable(t *testing.T) {
	f, calls := newFixture(t), 0
	for _, name := range []string{"a", "b", "c"} {
		f.node(name, "cpu=1")
	}
	shape := f.task("t", "cpu=1").Shape()
	set := placement.AllNodes(placement.ByNode(func(placement.NodeState) int64 {
		if calls++; calls == 2 {
			panic(errPlugIn)
		}
		return 0
	}))
	assert.PanicsWithValue(t, errPlugIn, func() { placement.First(set, f.View(), shape) })
	assert.Equal(t, []string{"a", "b", "c"}, namesOf(set.Candidates(f.View(), shape)))
}

func TestAPanickingObserverLeavesTheCommitWhole(t *testing.T) {
	f := &fixture{t: t, Ledger: placement.NewLedger(placement.Config{Observe: func(placement.Change) { panic(errPlugIn) }})}
	n, a, b := f.node("n", "cpu=2"), f.task("a", "cpu=1"), f.task("b", "cpu=1")
	assert.PanicsWithValue(t, errPlugIn, func() { f.start(n, a, b) })
	assert.NotNil(t, f.Run(f.Snapshot().View().RunOf(b).ID()))
	requireSums(t, f.View())
}
