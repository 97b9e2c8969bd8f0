package berth_test

import (
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

var errPlugIn = errors.New("the plug-in failed")

// A troubled rig has a plug-in of every kind, of which one may panic, once.
type troubled struct {
	*rig
	faulty      string
	fuse, calls int               // the faulty one panics in this call
	strays      []*placement.Node // what the set offers before its real nodes
}

func newTroubled(t *testing.T, faulty string, fuse int) *troubled {
	r := &troubled{faulty: faulty, fuse: fuse}
	config := berth.Config{
		Queues:       treeOf(t, queue.Config{Name: "x"}, guaranteed("y", "cpu=6")),
		Order:        placement.ByNode(func(placement.NodeState) int64 { r.called("order"); return 0 }),
		Spare:        func(*placement.Run) bool { r.called("spare"); return false },
		ReserveAfter: new(2 * time.Minute),
	}
	if faulty == "set" {
		config.Set, config.Order = r, placement.Order{}
	}
	r.rig = newRig(t, config)
	for _, name := range []string{"n1", "n2", "n3"} {
		r.node(name, "cpu=2", "rack", "r")
	}
	return r
}

func (r *troubled) called(plugIn string) {
	if plugIn == r.faulty {
		if r.calls++; r.calls == r.fuse {
			panic(errPlugIn)
		}
	}
}

func (r *troubled) Candidates(v placement.View, _ *placement.Shape) iter.Seq[*placement.Node] {
	return func(yield func(*placement.Node) bool) {
		for _, n := range r.strays {
			if !yield(n) {
				return
			}
		}
		for n := range v.Nodes() {
			if r.called("set"); !yield(n.Node()) {
				return
			}
		}
	}
}

// rule gives a task a constraint, where that is what fails. Other plug-ins are called on more paths without one.
func (r *troubled) rule(t *berth.TaskSpec) {
	if r.faulty == "constraint" {
		t.Constraints = []placement.Constraint{{Key: "any", Allows: func(placement.NodeState) bool { r.called("constraint"); return true }}}
	}
}

// gang returns "g", whose two places each fill a node.
func (r *troubled) gang(leaf string, members int) berth.AppSpec {
	spec := gangJob("g", leaf, 2, members, "cpu=2", r.rule)
	var like berth.TaskSpec
	r.rule(&like)
	spec.Gang.Groups[0].Constraints, spec.Gang.Prefer = like.Constraints, []string{"rack"}
	return spec
}

// do makes a call as a host does that recovers from a panic: once more.
func (r *troubled) do(call func()) *troubled {
	defer func() {
		if p := recover(); p != nil {
			require.Equal(r.t, errPlugIn, p)
			r.requireRestorable()
			call()
		}
	}()
	call()
	return r
}

// requireRestorable checks the ledger's sums against those of one that is built from its facts alone.
func (r *troubled) requireRestorable() {
	restored, err := placement.Restore(r.now, placement.Config{Queues: r.config.Queues}, r.Facts())
	r.ok(err)
	usage := func(v placement.View) map[string]string {
		all := map[string]string{}
		for n := range v.Nodes() {
			all[n.Node().Name()] = fmt.Sprint(n.Usage())
		}
		for p := range v.Pools() {
			all[p.String()] = fmt.Sprint(v.PoolUsage(p), v.RunningApps(p))
		}
		return all
	}
	require.Equal(r.t, usage(restored.View()), usage(r.view()))
}

// add submits apps. One that was taken before a panic is a duplicate after it.
func (r *troubled) add(apps ...berth.AppSpec) *troubled {
	for _, app := range apps {
		r.do(func() {
			if err := r.Submit(r.now, app); !errors.Is(err, placement.ErrDuplicate) {
				r.ok(err)
			}
		})
	}
	return r
}

func (r *troubled) expectAt(seconds int, want string) {
	r.at(seconds)
	r.do(func() { r.expect(want) })
}

var troubledStories = map[string]func(r *troubled){
	"tasks that wait": func(r *troubled) {
		r.add(jobOf("a", "x", 5, "cpu=2", r.rule)).expectAt(0, "start a/0 n1, start a/1 n2, start a/2 n3")
		r.do(func() { r.finish("a/1") }).expectAt(1, "start a/3 n2")
		r.do(func() { r.node("n4", "cpu=2") }).expectAt(2, "start a/4 n4")
	},
	"a gang that gathers": func(r *troubled) {
		r.add(r.gang("x", 1)).expectAt(0, "start g/0 n1, placeholder g n2")
		member := berth.TaskSpec{ID: "1", Group: "w", Demand: vec("cpu=2")}
		r.rule(&member)
		r.ok(r.AddTasks(r.now, "g", member))
		r.expectAt(1, "start g/1 n2")
	},
	"a gang that times out": func(r *troubled) {
		r.add(jobOf("a", "x", 2, "cpu=2"), r.gang("x", 2)).expectAt(0, "start a/0 n1, start a/1 n2")
		r.expectAt(60, "timed out g, failed g")
	},
	"a member that comes at the deadline": func(r *troubled) {
		r.add(r.gang("x", 0)).expectAt(0, "placeholder g n1, placeholder g n2")
		member := berth.TaskSpec{ID: "0", Group: "w", Demand: vec("cpu=2")}
		r.rule(&member)
		r.ok(r.AddTasks(r.now, "g", member))
		r.expectAt(60, "start g/0 n1, released g n2 (unused)")
	},
	"a task that evicts": func(r *troubled) {
		r.add(jobOf("a", "x", 6, "cpu=1"))
		r.do(func() { r.pass(berth.Options{}) })
		r.add(jobOf("b", "y", 1, "cpu=2", r.rule)).expectAt(0, "")
		r.expectAt(30, "evict a/5 n3, evict a/4 n3, earmark b n3")
		r.do(func() { r.leave("a/4") }).do(func() { r.leave("a/5") }).expectAt(31, "start b/0 n3, reservation a n1")
	},
	"a gang that evicts": func(r *troubled) {
		r.add(jobOf("a", "x", 3, "cpu=2")).expectAt(0, "start a/0 n1, start a/1 n2, start a/2 n3")
		r.add(r.gang("y", 2)).expectAt(0, "")
		r.expectAt(30, "evict a/2 n3, evict a/1 n2, earmark g n3, earmark g n2")
		r.do(func() { r.leave("a/1") }).do(func() { r.leave("a/2") }).expectAt(31, "start g/0 n3, start g/1 n2, reservation a n1")
	},
	"a task that reserves": func(r *troubled) {
		r.add(jobOf("a", "x", 3, "cpu=1.5")).expectAt(0, "start a/0 n1, start a/1 n2, start a/2 n3")
		r.add(jobOf("b", "x", 1, "cpu=2", r.rule)).expectAt(0, "")
		r.expectAt(120, "reservation b n1")
		r.do(func() { r.finish("a/0") }).expectAt(121, "start b/0 n1")
	},
	"a gang that reserves": func(r *troubled) {
		r.add(jobOf("a", "x", 3, "cpu=1.5")).expectAt(0, "start a/0 n1, start a/1 n2, start a/2 n3")
		r.add(r.gang("x", 2)).expectAt(0, "")
		r.expectAt(120, "reservation g n1, reservation g n2")
		r.do(func() { r.finish("a/0") }).do(func() { r.finish("a/1") })
		r.expectAt(121, "released g n1 (cancelled), released g n2 (cancelled), start g/0 n1, start g/1 n2")
	},
}

// Each call of each plug-in panics in its turn. The host that recovers must get the same decisions.
func TestAStoryGoesOnAfterAPlugInPanics(t *testing.T) {
	for name, story := range troubledStories {
		for _, plugIn := range []string{"set", "order", "constraint", "spare"} {
			t.Run(name+"/"+plugIn, func(t *testing.T) {
				calm := newTroubled(t, plugIn, 0)
				story(calm)
				for fuse := 1; fuse <= calm.calls; fuse++ {
					t.Run(fmt.Sprint("call ", fuse), func(t *testing.T) {
						r := newTroubled(t, plugIn, fuse)
						story(r)
						require.GreaterOrEqual(t, r.calls, fuse, "it did not panic")
					})
				}
			})
		}
	}
}

func TestASetsBadNodesArePassedOver(t *testing.T) {
	for name, story := range troubledStories {
		t.Run(name, func(t *testing.T) {
			r := newTroubled(t, "set", 0)
			r.node("gone", "cpu=8", "rack", "r")
			gone, _ := r.view().Node("gone")
			r.ok(r.RemoveNode(r.now, "gone"))
			// It has the name and the index of one of this ledger's.
			alien, _ := newRig(t, berth.Config{}, "cpu=8").view().Node("n1")
			r.strays = []*placement.Node{nil, new(placement.Node), gone.Node(), alien.Node()}
			story(r)
			r.requireRestorable()
		})
	}
}

func TestAnotherLedgersNodeDoesNotStandForItsNamesake(t *testing.T) {
	alien, _ := newRig(t, berth.Config{}, "cpu=8").view().Node("n1")
	r := newRig(t, berth.Config{Set: onlyNode{alien.Node()}}, "cpu=2")
	r.submit(jobOf("a", "", 1, "cpu=1"), gangJob("g", "", 1, 1, "cpu=1")).expect("")
	r.at(3600).expect("").charged("n1", "", "")
}

type onlyNode struct{ *placement.Node }

func (s onlyNode) Candidates(placement.View, *placement.Shape) iter.Seq[*placement.Node] {
	return func(yield func(*placement.Node) bool) { yield(s.Node) }
}

// The host can get rid of an app whose constraint always panics, whichever call met it.
func TestAConstraintThatAlwaysPanicsGoesWithItsApp(t *testing.T) {
	armed := false
	rule := withConstraint(placement.Constraint{Key: "broken", Allows: func(placement.NodeState) bool {
		if armed {
			panic(errPlugIn)
		}
		return true
	}})
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("broken", "", 1, "cpu=1", rule), jobOf("sound", "", 1, "cpu=1"))
	draft := r.Snapshot().Draft(r.now)
	n, _ := draft.View().Node("n1")
	for task := range draft.View().Tasks(draft.View().App("broken")) {
		r.ok(draft.Place(task, n.Node()))
	}
	armed = true
	before := r.saved()
	for name, call := range map[string]func(){
		"Schedule": func() { r.pass(berth.Options{}) },
		"Commit":   func() { _ = r.Commit(draft.Proposal()) },
		"Explain":  func() { r.why("broken") },
	} {
		require.PanicsWithValue(t, errPlugIn, call, name)
		require.Equal(t, before, r.saved(), name)
	}
	r.ok(r.RemoveApp(r.now, "broken"))
	r.expect("start sound/0 n1")
}

func TestAQuestionLeavesNoLockBehindWhenAConstraintPanics(t *testing.T) {
	broken := false
	fragile := placement.Constraint{Key: "fragile", Allows: func(placement.NodeState) bool {
		if broken {
			panic(errPlugIn)
		}
		return true
	}}
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("a", "", 1, "cpu=1"))
	r.submit(jobOf("b", "", 1, "cpu=1", withConstraint(fragile))).expect("").finish("a/0")
	broken = true
	require.PanicsWithValue(t, errPlugIn, func() { r.why("b") })
	broken = false
	r.expect("start b/0 n1")
}
