// Package backlog knows what waits, grouped into asks, and since when.
//
// It keeps the turn order filled: queues, their apps, and the apps' asks. Since when
// each task has waited is state. All else follows from that, the ledger and the back-offs.
// Nothing here is safe for concurrent use.
package backlog

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/history"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A Backlog is all that waits. Use [New].
type Backlog struct {
	tree     *rank.Tree
	waits    *waits.Waits
	backoffs *backoff.Table
	view     placement.View
	policy   Policy

	queues  map[*placement.Pool]*Queue
	apps    []*App              // by index
	asks    map[Key]*Ask        // those that another task could join
	lastAsk *Ask                // tasks mostly come in runs of equals
	waiters slots.Paged[waiter] // by task index
	waiting int
	began   map[*placement.Task]time.Time // for TakeChanges; nil until its first call
	out     []outing

	// now is the time of the last pass, by which asks age and history fades.
	now         time.Time
	aging       *timers.Queue[*App]
	history     *history.Book
	remembering int              // queues that remember
	reshares    uint64           // see Reshares
	used        []*App           // for Remember
	total       resources.Vector // for the method capacity

	withGrounds int      // queues of which givesGrounds holds
	resources   []string // by measure: see guarantees
	borrower    borrower

	touched  []*App
	byLatest *timers.Queue[*App] // by when their latest task began to wait
}

// A Policy is what the host's plug-ins mean for the backlog.
type Policy struct {
	Rank placement.RankFunc // may be nil
	// EachTaskAlone says that a plug-in is told the task, so no two tasks are known to fare alike.
	EachTaskAlone bool
	// Reranked is told of an app whose asks have gained priority by waiting, or lost that.
	Reranked func(*App)
	// Reordered is told of a leaf whose apps may have changed places as time has passed.
	Reordered func(*Queue)
	// PendingChanged is told of a queue for which the last answer of [Backlog.Pending] may be out of date.
	PendingChanged func(*placement.Pool)
}

// New returns an empty backlog, which follows a live view.
func New(tree *rank.Tree, w *waits.Waits, backoffs *backoff.Table, book *history.Book, v placement.View, policy Policy) *Backlog {
	return &Backlog{tree: tree, waits: w, backoffs: backoffs, history: book, view: v, policy: policy, aging: timers.New[*App](),
		queues: map[*placement.Pool]*Queue{}, asks: map[Key]*Ask{}, byLatest: timers.New[*App]()}
}

// An App is an app's place in the turn order. Others only read it.
type App struct {
	// What each turn reads comes first, to share cache lines.
	Handle *placement.App
	Queue  *Queue
	// Pools are kept, since the ledger forgets them before the app's last changes are observed.
	Pools   []*placement.Pool
	Removed bool

	touched, useChanged bool
	capped              bool // one of its pools has a cap on running apps
	active              bool // only followed if it is capped

	// surplus is a second place in its leaf, for members above a minimum. It is nil until it has had any.
	surplus *rank.Node
	user    *user // or nil
	node    rank.Node
	Asks    []*Ask
	// Gang is the ask for its gang's missing places, or nil while there are none.
	Gang *Ask

	latest, ages timers.Timer
	slot         int // in Queue.Apps
}

// Waiting returns how many tasks wait.
func (b *Backlog) Waiting() int { return b.waiting }

// IsEmpty reports whether it has no app.
func (b *Backlog) IsEmpty() bool { return len(b.apps) == 0 }

// App returns the place of an app that has been added.
func (b *Backlog) App(handle *placement.App) *App { return b.apps[handle.Index()] }

// Apps yields all apps, in no particular order.
func (b *Backlog) Apps(yield func(*App) bool) {
	for _, a := range b.apps {
		if a != nil && !yield(a) {
			return
		}
	}
}

// AddApp adds an app, of which nothing waits yet.
func (b *Backlog) AddApp(handle *placement.App) *App {
	a := &App{Handle: handle}
	a.node.Rule = rank.AppRule()
	a.node.Arrival = rank.Arrival{At: handle.Submitted().UnixMicro(), Sequence: handle.Sequence()}
	b.apps = slots.Extend(b.apps, handle.Index())
	b.apps[handle.Index()] = a
	b.join(a)
	b.UseChanged(a) // its queue or user may have an account from before a reload, with another half-life
	return a
}

// RemoveApp removes an app with all of it that waits.
func (b *Backlog) RemoveApp(a *App) {
	b.remove(a)
	b.history.Forget(appKey(a))
	b.apps = slots.Trim(b.apps)
	if len(b.apps) == 0 {
		b.waiters = slots.Paged[waiter]{}
		b.resources = nil
	}
}

// ReplaceApp removes an app, and adds it with the handle that an update has given it. Its tasks have waited as long as before.
func (b *Backlog) ReplaceApp(old *App, handle *placement.App) *App {
	since := map[int]time.Time{}
	for _, ask := range old.Asks {
		for t := range b.Tasks(ask) {
			since[t.Index()] = b.Since(t)
		}
	}
	b.remove(old)
	a := b.AddApp(handle)
	for t := range b.view.Tasks(handle) {
		if b.view.Pending(t) {
			b.enqueue(b.keyOf(a, t, b.view.HoldOf(t) != nil), t, since[t.Index()])
		}
	}
	return a
}

func (b *Backlog) remove(a *App) {
	b.SetGangSeeks(a, false)
	for len(a.Asks) > 0 {
		b.Dequeue(a.Asks[len(a.Asks)-1].Task)
	}
	b.Touch(a) // the shares of its queues have changed
	b.leave(a)
	b.byLatest.Stop(&a.latest, a)
	b.aging.Stop(&a.ages, a)
	a.Removed, b.apps[a.Handle.Index()] = true, nil
}

// Touch notes that something about an app has changed.
func (b *Backlog) Touch(a *App) {
	if !a.touched {
		a.touched, b.touched = true, append(b.touched, a)
	}
}

// Touched returns the apps that were touched, in that order, until [Backlog.Settle].
func (b *Backlog) Touched() []*App { return b.touched }

// Settle ranks the apps that were touched again.
func (b *Backlog) Settle() {
	for _, a := range b.touched {
		a.touched = false
		b.rerank(a)
		// A cap holds back only an app that does not run yet.
		if a.capped && a.active != b.view.Active(a.Handle) {
			a.active = !a.active
			b.Wake(a)
		}
	}
	b.touched = slots.Emptied(b.touched)
}

// Wake wakes all of an app's asks.
func (b *Backlog) Wake(a *App) {
	for _, ask := range a.Asks {
		b.waits.Wake(&ask.Sleeper)
	}
}

// WakeAll forgets what each ask waits for.
func (b *Backlog) WakeAll() {
	for a := range b.Apps {
		for _, ask := range a.Asks {
			b.waits.Forget(&ask.Sleeper)
		}
	}
}

// InTurnOrder returns a copy of some asks, sorted.
func (b *Backlog) InTurnOrder(asks []*Ask) []*Ask {
	return slices.SortedFunc(slices.Values(asks), func(x, y *Ask) int { return b.tree.Compare(&x.Node, &y.Node) })
}

// Shortest returns the shortest ask that a query wants, of those in a leaf that priority does not put behind a given one.
func (b *Backlog) Shortest(peer *Ask, query *rank.Query) *Ask {
	return AskOf(b.tree.Shortest(peer.App.Queue.Node, peer.Parent(), query.Wanted, query.Offers))
}

// FirstSuch returns the first ask of a leaf that takes accepts, awake or not.
func (b *Backlog) FirstSuch(leaf *Queue, takes func(*rank.Node) bool) *Ask {
	return AskOf(b.tree.FirstSuch(leaf.Node, takes))
}

// Kept counts the entries of its tables, for tests of what is freed.
func (b *Backlog) Kept() int {
	return len(b.queues) + len(b.apps) + len(b.asks) + len(b.out) + b.waiting + b.waiters.Len() + b.tree.Root.Len()
}
