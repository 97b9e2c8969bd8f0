package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	fuzz "github.com/google/gofuzz"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A world makes a random history for a ledger. It chooses by names and never by
// addresses, so two worlds of one seed make the same history while their ledgers agree.
type world struct {
	*rand.Rand
	ledger   *placement.Ledger
	specs    *fuzz.Fuzzer
	now      time.Time
	nodes    int // how many names nodes draw from
	ids      int
	observed []placement.Change
}

func newWorld(seed, nodes int) *world {
	w := &world{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), now: epoch, nodes: nodes}
	w.specs = fuzz.NewWithSeed(int64(seed)).Funcs(fuzzNode, w.fuzzTask, w.fuzzApp)
	w.ledger = placement.NewLedger(placement.Config{Queues: w.tree(), Observe: func(c placement.Change) { w.observed = append(w.observed, c) }})
	for i := range nodes {
		w.putNode(fmt.Sprint("n", i))
	}
	for range 4 {
		w.submit()
	}
	return w
}

func oneOf[T any](intn func(int) int, choices ...T) (choice T) {
	if len(choices) > 0 {
		choice = choices[intn(len(choices))]
	}
	return choice
}

// extras are enough resources that some must share a lane of the index.
const extras = 10

func fuzzNode(spec *placement.NodeSpec, c fuzz.Continue) {
	capacity := fmt.Sprintf("cpu=%d, memory=%d, gpu=%d", 2+c.Intn(7), 4+c.Intn(9), oneOf(c.Intn, 0, 1, 2, 4))
	for i := range extras {
		capacity += fmt.Sprintf(", x%d=%d", i, c.Intn(3))
	}
	*spec = nodeSpec("", capacity, "zone", oneOf(c.Intn, "a", "a", "b"), "rack", fmt.Sprint(c.Intn(5)))
	spec.Cordoned = c.Intn(12) == 0
	switch c.Intn(12) {
	case 0:
		spec.Partition = "other"
	case 1:
		spec.Devices, spec.Pooled = nil, spec.Devices
	case 2:
		spec.Labels = nil
	}
}

func fuzzDemand(intn func(int) int) resources.Vector {
	demand := fmt.Sprintf("cpu=%s, memory=%d, gpu=%s", oneOf(intn, "0", "0.5", "1", "1", "2", "3"), intn(4),
		oneOf(intn, "0", "0", "0", "0", "0.3", "0.6", "1", "2"))
	if intn(5) == 0 {
		demand += fmt.Sprintf(", x%d=1", intn(extras+1)) // no node has the last
	}
	return vec(demand)
}

var uncrowded = placement.Constraint{Key: "uncrowded", Allows: func(n placement.NodeState) bool { return len(slices.Collect(n.Runs())) < 2 }}

func (w *world) id(prefix string) string {
	w.ids++
	return fmt.Sprint(prefix, w.ids)
}

func (w *world) fuzzTask(spec *placement.TaskSpec, c fuzz.Continue) {
	*spec = placement.TaskSpec{ID: w.id("t"), Demand: fuzzDemand(c.Intn), Protected: c.Intn(10) == 0, Leader: c.RandBool(),
		RunLimit: oneOf(c.Intn, 0, time.Second, time.Minute, time.Hour)}
	switch c.Intn(14) {
	case 0:
		spec.Partition = "other"
	case 1:
		spec.Selector = placement.Selector{"zone": {"a"}}
	case 2:
		spec.Selector = placement.Selector{"zone": {"b", "a"}, "rack": {"1", "2"}}
	case 3:
		spec.Constraints = []placement.Constraint{uncrowded}
	}
}

func (w *world) fuzzApp(spec *placement.AppSpec, c fuzz.Continue) {
	*spec = placement.AppSpec{ID: w.id("a"), User: oneOf(c.Intn, "ann", "bob"), Tasks: make([]placement.TaskSpec, 1+c.Intn(4)),
		Queue: oneOf(c.Intn, "root.free", "root.team.x", "root.team.y", "root.safe", "root.users.u1", "root.users.u2")}
	for i := range spec.Tasks {
		c.Fuzz(&spec.Tasks[i])
	}
	if c.Intn(3) > 0 {
		return
	}
	spec.Gang = &placement.GangSpec{Timeout: oneOf(c.Intn, 0, 5*time.Second), Soft: c.RandBool(), StartOnly: c.RandBool(), Require: oneOf(c.Intn, "", "", "zone")}
	for i := range 1 + c.Intn(2) {
		spec.Gang.Groups = append(spec.Gang.Groups, placement.GroupSpec{Name: fmt.Sprint("g", i), Min: 1 + c.Intn(2), Demand: fuzzDemand(c.Intn)})
	}
	for i := range spec.Tasks {
		group := oneOf(c.Intn, spec.Gang.Groups...)
		if spec.Tasks[i].Group = group.Name; c.Intn(3) > 0 {
			spec.Tasks[i].Demand = group.Demand
		}
	}
}

func (w *world) tree() *queue.Tree {
	cpu := func(least int) resources.Limit { return resources.MustParseLimit(fmt.Sprint("cpu=", least+w.IntN(4))) }
	team := queue.Config{Name: "team", Max: cpu(4), MaxApps: w.IntN(4), Children: []queue.Config{{Name: "x", Max: cpu(1)}, {Name: "y"}}}
	team.Children = team.Children[:2-w.IntN(4)/3] // y may have to drain
	return treeOf(team,
		queue.Config{Name: "free", Limits: []queue.UserLimit{{Users: []string{"*"}, Max: cpu(3)}}},
		queue.Config{Name: "safe", Preemption: queue.PreemptionConfig{Disabled: queue.On}},
		queue.Config{Name: "users", Template: &queue.Config{Max: resources.MustParseLimit("gpu=2, x3=1")}})
}

func (w *world) nodeName() string { return fmt.Sprint("n", w.IntN(w.nodes+1)) }

func (w *world) putNode(name string) {
	var spec placement.NodeSpec
	w.specs.Fuzz(&spec)
	spec.Name = name
	must(0, w.ledger.PutNode(spec))
}

func (w *world) submit() {
	var spec placement.AppSpec
	w.specs.Fuzz(&spec)
	_, _ = w.ledger.Submit(w.now, spec) // its queue may be draining, or its gang too large
}

// contents is what a view has, in an order that depends on names alone.
type contents struct {
	nodes          []*placement.Node
	apps           []*placement.App
	tasks, pending []*placement.Task
	groups         []*placement.Group
	runs           []*placement.Run
	holds          []*placement.Hold
}

func contentsOf(v placement.View) (c contents) {
	for n := range v.Nodes() {
		c.nodes = append(c.nodes, n.Node())
	}
	for app := range v.Apps() {
		c.apps, c.holds = append(c.apps, app), append(c.holds, v.Holds(app)...)
		c.tasks, c.runs = slices.AppendSeq(c.tasks, v.Tasks(app)), slices.AppendSeq(c.runs, v.Runs(app))
		c.groups = slices.AppendSeq(c.groups, app.Groups())
	}
	c.pending = slices.DeleteFunc(slices.Clone(c.tasks), func(t *placement.Task) bool { return !v.Pending(t) })
	return c
}

// fact tells the ledger one thing, and moves the clock, sometimes backwards.
func (w *world) fact() {
	w.now = w.now.Add(time.Duration(w.IntN(4)-1) * time.Second)
	l, c := w.ledger, contentsOf(w.ledger.View())
	app, task, run, hold := oneOf(w.IntN, c.apps...), oneOf(w.IntN, c.tasks...), oneOf(w.IntN, c.runs...), oneOf(w.IntN, c.holds...)
	switch n := w.IntN(24); {
	case n < 2:
		w.putNode(w.nodeName())
	case n == 2:
		_ = l.RemoveNode(w.nodeName()) // it may be gone already
	case n == 3:
		must(0, l.PutForeign(placement.ForeignSpec{ID: fmt.Sprint("f", w.IntN(3)), Node: w.nodeName(), Demand: fuzzDemand(w.IntN)}))
	case n == 4:
		l.RemoveForeign(fmt.Sprint("f", w.IntN(3)))
	case n == 5:
		must(0, l.SetQueues(w.tree()))
	case n == 6 && task != nil:
		must(0, l.RemoveTask(task.App().ID(), task.ID()))
	case n == 7 && hold != nil:
		l.LoseHold(hold.ID())
	case n == 8 && run != nil:
		must(0, l.Resize(run.ID(), fuzzDemand(w.IntN)))
	case n == 9 && task != nil:
		_, _ = l.Adopt(w.now, placement.AdoptSpec{App: task.App().ID(), Task: task.ID(), Node: w.nodeName()}) // it may run already
	case n == 10 && app != nil:
		var spec placement.TaskSpec
		w.specs.Fuzz(&spec)
		must(l.AddTasks(app.ID(), spec))
	case n < 18 && run != nil:
		cause := oneOf(w.IntN, placement.Finished, placement.Failed, placement.Evicted, placement.Refused, placement.Refused)
		must(l.End(run.ID(), placement.Outcome{Cause: cause, Retry: w.IntN(4) > 0}))
	case len(c.apps) > 6:
		must(0, l.RemoveApp(app.ID()))
	default:
		w.submit()
	}
}

// scribble tries a few changes, as a careless author would. Many are refused, and the rest may not pass as a whole.
func (w *world) scribble(d *placement.Draft) {
	for range 1 + w.IntN(5) {
		_ = w.change(d)
	}
}

func (w *world) change(d *placement.Draft) (err error) {
	c := contentsOf(d.View())
	node, task, group := oneOf(w.IntN, c.nodes...), oneOf(w.IntN, c.pending...), oneOf(w.IntN, c.groups...)
	run, hold := oneOf(w.IntN, c.runs...), oneOf(w.IntN, c.holds...)
	kind := oneOf(w.IntN, placement.Earmark, placement.Reservation, placement.Reservation)
	switch n := w.IntN(20); {
	case n < 2:
		return d.Evict(run, placement.Eviction{For: "someone", Ground: placement.Reclaim, Deadline: d.Now().Add(time.Minute)})
	case n == 2:
		return d.CancelEviction(run)
	case n == 3:
		return d.Release(hold, oneOf(w.IntN, placement.Cancelled, placement.Evicted, placement.TimedOut, placement.Unused))
	case n == 4:
		return d.Promote(hold)
	case n < 7:
		_, err = d.Hold(placement.HoldSpec{Kind: kind, Need: placement.Need{Task: task}, Node: oneOf(w.IntN, node, node, node, nil),
			Replaces: d.View().HoldOf(task), Deadline: d.Now().Add(time.Hour)})
	case n < 10 && group != nil:
		kind = oneOf(w.IntN, kind, placement.Placeholder, placement.Placeholder)
		for g := range group.App().Groups() {
			for range g.Min() {
				need := placement.Need{Group: g}
				if task != nil && task.Group() == g {
					need.Task = task
				}
				_, err = d.Hold(placement.HoldSpec{Kind: kind, Need: need, Node: oneOf(w.IntN, c.nodes...)})
			}
		}
	case n == 10 && group != nil:
		app := group.App()
		return d.SetClock(app, oneOf(w.IntN, placement.Clock{Deadline: d.Now().Add(app.Gang().Timeout)},
			placement.Clock{Phase: placement.Lapsed}, placement.Clock{Phase: placement.Broken}))
	case n < 14 && hold != nil:
		mine := slices.DeleteFunc(c.pending, func(t *placement.Task) bool { return t.App() != hold.App() })
		return d.Use(hold, oneOf(w.IntN, mine...), oneOf(w.IntN, hold.Node(), hold.Node(), node))
	default:
		return d.Place(task, node)
	}
	return err
}

// propose returns a scribbled draft of the present state.
func (w *world) propose() *placement.Draft {
	d := w.ledger.Snapshot().Draft(w.now)
	w.scribble(d)
	return d
}

// step tells a fact or commits a proposal, which may be rejected.
func (w *world) step() {
	if w.IntN(3) == 0 {
		w.fact()
	} else {
		_ = w.ledger.Commit(w.propose().Proposal())
	}
}
