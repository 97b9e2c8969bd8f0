package waits_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A world is a ledger whose changes reach the waits as they do in a Scheduler, and the asks that sleep there.
type world struct {
	*rand.Rand
	t      *testing.T
	now    time.Time
	ledger *placement.Ledger
	view   placement.View
	app    *placement.App
	tasks  int // ever added

	tree  rank.Tree
	group *rank.Node // takes the next ask
	waits *waits.Waits
	asks  []*ask // in turn order
}

// An ask is a sleeper beside what the naive twin knows of it.
type ask struct {
	waits.Sleeper
	index   int
	awake   bool
	flagged bool
	waits   []*wait
	usual   *wait // one that it always sleeps on, or nil
}

// A wait that is shared is one value for all its sleepers.
type wait struct {
	waits.Wait
	changed bool // something that ends it has happened since an ask last went to sleep on it
}

func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, now: time.Unix(1, 0)}
	w.ledger = placement.NewLedger(placement.Config{Observe: w.observe})
	w.view = w.ledger.View()
	w.waits = waits.New(&w.tree, w.view)
	var err error
	w.app, err = w.ledger.Submit(w.now, placement.AppSpec{ID: "app"})
	require.NoError(t, err)
	return w
}

func pick[T any](w *world, list ...T) T { return list[w.IntN(len(list))] }

// addAsk adds one that is awake, and last in turn order.
func (w *world) addAsk() *ask {
	a := &ask{index: len(w.asks), awake: true}
	a.Value, a.Arrival = a, rank.Arrival{At: int64(a.index)}
	if w.group == nil || w.IntN(8) == 0 {
		w.group = new(rank.Node)
		w.tree.AddGroup(&w.tree.Root, w.group)
	}
	w.tree.AddRequest(w.group, &a.Node)
	w.waits.Wake(&a.Sleeper)
	w.asks = append(w.asks, a)
	return a
}

func (w *world) next() *ask {
	if node := w.waits.Next(); node != nil {
		return node.Value.(*ask)
	}
	return nil
}

func (w *world) sleep(a *ask, on ...*wait) {
	var list []waits.Wait
	for _, one := range on {
		one.changed = false
		list = append(list, one.Wait)
	}
	a.awake, a.waits = false, on
	var flag rank.Marks
	if a.flagged {
		flag = waits.Flag(0)
	}
	w.waits.Sleep(&a.Sleeper, list, flag)
}

func (w *world) forget(a *ask) {
	w.waits.Forget(&a.Sleeper)
	a.awake, a.flagged, a.waits = true, false, nil
}

// noteInTwin ends the waits that a change ends whatever it has brought.
func (w *world) noteInTwin(change waits.Change) {
	for _, a := range w.asks {
		for _, one := range a.waits {
			one.changed = one.changed || one.EndedBy&change != 0
		}
	}
}

func (w *world) happened(change waits.Change) {
	w.waits.Happened(change)
	w.noteInTwin(change)
}

func (w *world) observe(c placement.Change) {
	w.happened(waits.AnyChange)
	var node *placement.Node
	if c.Run != nil {
		node = c.Run.Node()
	} else {
		node = c.Hold.Node()
	}
	change := waits.PoolFills
	if c.Kind == placement.RunEnded || c.Kind == placement.HoldEnded {
		change = waits.PoolDrops
		w.waits.NodeFreed(node)
	} else {
		w.waits.NodeFilled(node)
	}
	w.waits.PoolsChanged(w.view.PoolsOf(w.app), change)
	w.noteInTwin(change)
}

// changeNode tells the waits of a node as it was before a fact, and as it is after.
func (w *world) changeNode(name string, fact func() error) {
	before, known := w.view.Node(name)
	old := before.Node()
	require.NoError(w.t, fact())
	w.happened(waits.AnyChange | waits.ClusterChange)
	if known {
		w.waits.NodeFreed(old)
	}
	if after, ok := w.view.Node(name); ok {
		w.waits.NodeFreed(after.Node())
	}
}

func (w *world) putNode(spec placement.NodeSpec) {
	w.changeNode(spec.Name, func() error { return w.ledger.PutNode(spec) })
}

func (w *world) addTask(spec placement.TaskSpec) *placement.Task {
	w.tasks++
	spec.ID = strconv.Itoa(w.tasks)
	added, err := w.ledger.AddTasks(w.app.ID(), spec)
	require.NoError(w.t, err)
	return added[0]
}

// nodeFor returns a node that fits a shape, or nil. It looks at every one.
func nodeFor(v placement.View, shape *placement.Shape) *placement.Node {
	for n := range v.Nodes() {
		if n.Fits(shape) {
			return n.Node()
		}
	}
	return nil
}

// start runs a new task of a shape, if any node fits that.
func (w *world) start(shape *placement.Shape) (started bool) {
	node := nodeFor(w.view, shape)
	if node == nil {
		return false
	}
	task := w.addTask(placement.TaskSpec{Demand: shape.Demand()})
	require.NoError(w.t, w.ledger.Update(w.now, func(d *placement.Draft) error { return d.Place(task, node) }))
	return true
}

func (w *world) endAnyRun() {
	if runs := slices.Collect(w.view.Runs(w.app)); len(runs) > 0 {
		_, err := w.ledger.End(pick(w, runs...).ID(), placement.Outcome{Cause: placement.Finished})
		require.NoError(w.t, err)
	}
}

func runsOn(n placement.NodeState) int { return len(slices.Collect(n.Runs())) }

func runsInZoneOf(n placement.NodeState) (runs int) {
	zone, _ := n.Node().Label("zone")
	for other := range n.View().Domain("zone", zone) {
		runs += runsOn(other)
	}
	return runs
}

func vector(format string, amounts ...any) resources.Vector {
	return resources.MustParse(fmt.Sprintf(format, amounts...))
}

func untilNodeFits(shape *placement.Shape, assume placement.Assumption) *wait {
	return &wait{Wait: waits.Wait{EndedBy: waits.NodeFits, Subject: waits.Subject{Shape: shape, Assume: assume}}}
}

func sharedWait(subject int, endedBy waits.Change) *wait {
	return &wait{Wait: waits.Wait{EndedBy: endedBy, Shared: true, Subject: waits.Subject{Detail: int32(subject)}}}
}
