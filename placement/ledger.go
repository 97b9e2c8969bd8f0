package placement

import (
	"sync"
	"time"

	"github.com/google/btree"
	"go.uber.org/atomic"

	"github.com/berth-scheduler/berth/placement/internal/table"
	"github.com/berth-scheduler/berth/queue"
)

// Config sets up a [Ledger]. The zero value works.
type Config struct {
	// Queues is the tree. Nil means one leaf, root.default.
	Queues *queue.Tree
	// Observe, if set, is told of each committed change to runs, holds and
	// gang clocks, in order. It is called with the ledger locked, once the
	// whole commit or fact is in: it may read [Ledger.View], and call nothing else.
	Observe func(Change)
}

// A Ledger is the one true record of nodes, apps, tasks, runs and holds. Facts
// change it through its methods, and decisions through [Ledger.Commit]. It is
// safe for concurrent use. The zero value is that of the zero [Config].
type Ledger struct {
	opened sync.Once
	mu     sync.Mutex
	state
	live    Draft // writes to the state itself
	latest  atomic.Pointer[Snapshot]
	trail   *step // the last of the starts that drafts can follow, or nil
	observe func(Change)
	books
}

// NewLedger returns an empty ledger.
func NewLedger(config Config) *Ledger {
	l := new(Ledger)
	l.opened.Do(func() { l.open(config) })
	return l
}

func (l *Ledger) open(config Config) {
	l.state = state{
		origin:      new(life),
		writer:      table.NewWriter(),
		tasks:       table.Listed[taskRow](),
		retries:     table.Listed[*retry](),
		holds:       btree.NewG(treeDegree, servedBefore),
		names:       &names{columns: map[string]int{}},
		nodesByName: btree.NewG(treeDegree, nameBefore),
		appsByName:  btree.NewG(treeDegree, nameBefore),
		labels:      btree.NewG(treeDegree, labelBefore),
	}
	l.live.s, l.observe, l.books = &l.state, config.Observe, newBooks()
	if config.Queues == nil {
		config.Queues = queue.Default()
	}
	l.openQueues(config.Queues)
}

func (l *Ledger) ensureOpen() { l.opened.Do(func() { l.open(Config{}) }) }

func (l *Ledger) lock() {
	l.ensureOpen()
	l.mu.Lock()
}

// View returns a view that follows the ledger at no cost. It is for a ledger's
// only writer: where another goroutine may write, take a snapshot.
func (l *Ledger) View() View {
	l.ensureOpen()
	return View{s: &l.state}
}

// Commit makes all of a proposal's changes, or returns a [*Conflict] and makes
// none. It checks meaning, not versions: a proposal from an old snapshot passes
// if each of its changes would be accepted now. Runs and holds get their final
// ids and devices here: read them from [Config.Observe] or a later snapshot.
func (l *Ledger) Commit(p Proposal) error {
	if len(p.changes) == 0 {
		return nil
	}
	if l.ensureOpen(); p.origin != l.origin {
		return malformed("the proposal is of another ledger")
	}
	return l.Update(p.now, p.replay)
}

// Update drafts on the ledger itself, under its lock, which spares the copies
// and the replay. If change returns an error or panics, or [Draft.Check] fails,
// nothing has changed. It must not keep the draft or call the ledger.
func (l *Ledger) Update(now time.Time, change func(*Draft) error) error {
	if change == nil {
		return malformed("no function")
	}
	l.lock()
	trail, keep := l.trail, Mark(0)
	d := l.beginLocked(now)
	defer func() {
		if keep == 0 {
			d.Undo(0)
		}
		l.trail = trail.followedBy(d)
		l.finish()
	}()
	err := change(d)
	if err == nil {
		err = d.Check()
	}
	if err == nil {
		keep = d.Mark()
	}
	return err
}

// begin locks the ledger for a write, which finish completes.
func (l *Ledger) begin(now time.Time) *Draft {
	l.lock()
	return l.beginLocked(now)
}

func (l *Ledger) beginLocked(now time.Time) *Draft {
	l.outdateCopies()
	l.live.now = now
	return &l.live
}

// outdateCopies notes that the snapshots and drafts which exist are no longer of the present version.
func (l *Ledger) outdateCopies() {
	if l.latest.Load() != nil {
		l.latest.Store(nil)
	}
	l.trail = nil
}

// keptJournal is the largest journal whose memory is kept for the next write.
const keptJournal = 1024

func (l *Ledger) finish() {
	changes := l.live.journal
	defer func() {
		clear(changes)
		l.live.guards = nil
		if l.live.journal = changes[:0]; cap(changes) > keptJournal {
			l.live.journal = nil
		}
		l.mu.Unlock()
	}()
	// Shapes gain their uses before any loses one, so that none is dropped in between.
	for i := range changes {
		l.register(&changes[i])
	}
	for i := range changes {
		l.deregister(&changes[i])
	}
	if l.observe != nil {
		l.tell(changes)
	}
}

// tell has the observer hear of each change. They are committed, so a panic about one must not hide the rest.
func (l *Ledger) tell(changes []Change) {
	defer func() {
		if len(changes) > 0 {
			l.tell(changes)
		}
	}()
	for len(changes) > 0 {
		next := &changes[0]
		changes = changes[1:]
		l.observe(*next)
	}
}

func (l *Ledger) register(c *Change) {
	switch c.Kind {
	case RunStarted, RunAdopted:
		l.shapeUses[c.Run.shape.slot]++
		l.runsByID.Put(c.Run.id, c.Run.task)
		l.noteRun(c.Run)
	case RunEvicted:
		l.noteRun(c.Run)
	case HoldMade:
		l.shapeUses[c.Hold.shape.slot]++
		l.holdsByID.Put(c.Hold.id, c.Hold)
		l.noteHold(c.Hold)
	case HoldPromoted:
		l.noteHold(c.Hold)
	case ClockSet:
		l.noteClock(c.App)
	}
}

func (l *Ledger) deregister(c *Change) {
	switch c.Kind {
	case RunEnded:
		l.dropShape(c.Run.shape)
		l.runsByID.Delete(c.Run.id)
	case RunResized:
		l.dropShape(c.oldRun.shape)
	case HoldUpdated:
		if c.oldHold != nil { // it has another shape
			l.dropShape(c.oldHold.shape)
		}
	case HoldEnded:
		l.dropShape(c.Hold.shape)
		l.holdsByID.Delete(c.Hold.id)
	}
}

// Task returns an app's task by id, or nil.
func (l *Ledger) Task(app, id string) *Task {
	l.lock()
	defer l.mu.Unlock()
	return l.taskNamed(l.View().App(app), id)
}

// Run returns the run with that id, or nil.
func (l *Ledger) Run(id RunID) *Run {
	l.lock()
	defer l.mu.Unlock()
	return l.View().RunOf(l.runsByID.Get(id))
}
