package backlog

import (
	"math"
	"time"

	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// An Ask takes turns for an app's tasks that fare alike, or for its gang's missing places. Others only read it, but for Notes.
type Ask struct {
	// What each turn reads comes first, to share cache lines.
	Key
	// Task is the one that has waited longest, and Count how many there are. A gang's ask has none.
	Task       *placement.Task
	Count      int
	head, tail int32
	waits.Sleeper

	slot         int // in App.Asks
	gangPriority int32
	// Surplus says that it is for members above their group's minimum, which take their turns last.
	Surplus bool
	// Notes are the caller's own.
	Notes any
}

// A Key is what the tasks of an ask have in common.
type Key struct {
	App   *App
	Shape *placement.Shape // nil for a gang's places
	Group *placement.Group
	// alone is set for a task that has a hold, a back-off, a locality, alternatives or a set of its own.
	alone         *placement.Task
	RunLimit      time.Duration
	priority      int32
	NeverPreempts bool
	Holds         bool // the task has an earmark or a reservation
	Evicted       bool // its tasks have lost a run or an earmark to a claim
	Singled       bool // it is apart from its equals only for a proposer
}

// AskOf returns the ask that has a node of the turn order, or nil for nil.
func AskOf(n *rank.Node) *Ask {
	if n == nil {
		return nil
	}
	return n.Value.(*Ask)
}

// IsGang reports whether the ask is for a gang's missing places.
func (a *Ask) IsGang() bool { return a.Shape == nil }

// IsOrdinary reports whether the ask is for tasks that have no hold, back-off, time, locality, alternatives or set of their own.
func (a *Ask) IsOrdinary() bool { return a.Shape != nil && a.alone == nil }

// Owner returns whose back-offs bind the ask.
func (a *Ask) Owner() backoff.Owner { return backoff.Owner{App: a.App.Handle, Task: a.Task} }

// keyOf says in which ask a task belongs. That follows from the state alone, so a restart finds the same asks.
func (b *Backlog) keyOf(a *App, t *placement.Task, holds bool) Key {
	key := Key{App: a, Shape: t.Shape(), Group: t.Group(), RunLimit: t.RunLimit(), priority: t.Priority(),
		NeverPreempts: t.NeverPreempts(), Holds: holds, Evicted: b.view.Evicted(t) || b.backoffs.Is(backoff.Evicted, backoff.Of(t))}
	if holds || b.policy.EachTaskAlone || t.Locality() != nil || t.Alternatives() > 0 || b.hasBackedOff(t) {
		key.alone = t
	}
	if a.Handle.Paused() {
		key.priority = whilePaused
	}
	return key
}

// whilePaused is the priority of a paused app's asks, so that they do not bring its queue forward.
const whilePaused = math.MinInt32

func (b *Backlog) hasBackedOff(t *placement.Task) bool {
	if !b.view.NotBefore(t).IsZero() {
		return true
	}
	if !b.backoffs.Has(t.App()) {
		return false
	}
	return b.backoffs.Get(backoff.Start, backoff.Of(t)).Length > 0 || b.backoffs.Get(backoff.Claim, backoff.Of(t)).Length > 0
}

// ask finds or makes the ask with a key.
func (b *Backlog) ask(key Key) *Ask {
	if b.lastAsk != nil && b.lastAsk.Key == key {
		return b.lastAsk
	}
	var a *Ask
	if key.alone == nil {
		a = b.asks[key]
	}
	if a == nil {
		a = &Ask{Key: key, slot: len(key.App.Asks), head: none, tail: none}
		a.Value, a.Priority, a.AppID = a, key.priority, key.App.Handle.ID()
		a.Arrival.At = math.MinInt64 // a gang's places go before any task
		key.App.Asks = append(key.App.Asks, a)
		if key.alone == nil {
			b.asks[key] = a
		}
		b.tree.AddRequest(&key.App.node, &a.Node)
		b.waits.Wake(&a.Sleeper)
	}
	b.lastAsk = a
	return a
}

func (b *Backlog) removeAsk(a *Ask) {
	if a.Out() {
		b.PutBack(a)
	}
	b.waits.Forget(&a.Sleeper)
	b.tree.Remove(&a.Node)
	app := a.App
	last := len(app.Asks) - 1
	app.Asks[a.slot], app.Asks[last].slot = app.Asks[last], a.slot
	app.Asks[last], app.Asks = nil, app.Asks[:last]
	if a.alone == nil {
		delete(b.asks, a.Key)
	}
	if b.lastAsk == a {
		b.lastAsk = nil
	}
}

// SetGangSeeks gives an app an ask for its gang's missing places, or takes that away.
func (b *Backlog) SetGangSeeks(a *App, seeks bool) {
	if !seeks {
		if a.Gang != nil {
			b.removeAsk(a.Gang)
			a.Gang = nil
		}
		return
	}
	if a.Gang == nil {
		a.Gang = b.ask(Key{App: a})
	}
	// It has the priority of the highest pending member, so that the gang's turn comes before theirs.
	priority, found := a.Handle.Priority(), false
	if a.Handle.Paused() {
		priority = whilePaused
	}
	for _, ask := range a.Asks {
		if ask.Group != nil && (!found || ask.priority > priority) {
			priority, found = ask.priority, true
		}
	}
	a.Gang.gangPriority = priority
	if a.Queue.Pool.Queue().Aging() == 0 {
		a.Gang.Priority = priority
	}
	b.tree.Touch(&a.Gang.Node)
}

// FollowMinimums puts the asks of those of a gang's groups that run their minimum behind the leaf's other work.
func (b *Backlog) FollowMinimums(a *App, gang placement.GangState) {
	for _, ask := range a.Asks {
		surplus := ask.Group != nil && gang.Progress(ask.Group).Running >= ask.Group.Min()
		if surplus == ask.Surplus {
			continue
		}
		parent := &a.node
		if surplus {
			if a.surplus == nil {
				a.surplus = &rank.Node{Rule: a.node.Rule, Arrival: a.node.Arrival, Last: true}
				b.tree.AddGroup(a.Queue.Node, a.surplus)
			}
			parent = a.surplus
		}
		ask.Surplus = surplus
		b.tree.Remove(&ask.Node)
		b.tree.AddRequest(parent, &ask.Node)
	}
}

// Arrival returns the app's place in the order of submission.
func (a *App) Arrival() rank.Arrival { return a.node.Arrival }
