package backlog

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/placement"
)

// none ends the list of an ask's tasks.
const none = -1

// A waiter is a pending task. Those of one ask form a list, by arrival.
type waiter struct {
	task       *placement.Task
	ask        *Ask
	since      time.Time
	sequence   uint64 // the task's, which spares a look at it
	prev, next int32
}

func (w *waiter) arrival() rank.Arrival {
	return rank.Arrival{At: w.since.UnixMicro(), Sequence: w.sequence}
}

func (b *Backlog) at(index int32) *waiter { return b.waiters.At(int(index)) }

// waiter returns nil for a task that does not wait.
func (b *Backlog) waiter(t *placement.Task) *waiter {
	if w := b.waiters.Find(t.Index()); w != nil && w.task == t {
		return w
	}
	return nil
}

// AskFor returns the ask of a task, or nil if it does not wait.
func (b *Backlog) AskFor(t *placement.Task) *Ask {
	if w := b.waiter(t); w != nil {
		return w.ask
	}
	return nil
}

// Since returns when a task began to wait, or the zero time if it does not.
func (b *Backlog) Since(t *placement.Task) time.Time {
	if w := b.waiter(t); w != nil {
		return w.since
	}
	return time.Time{}
}

// FirstSince returns when the first task of an ask began to wait.
func (b *Backlog) FirstSince(a *Ask) time.Time { return b.at(a.head).since }

// Tasks yields the tasks of an ask, first the one that has waited longest.
func (b *Backlog) Tasks(a *Ask) iter.Seq[*placement.Task] {
	return func(yield func(*placement.Task) bool) {
		for i := a.head; i != none && yield(b.at(i).task); {
			i = b.at(i).next
		}
	}
}

// Enqueue makes a task that holds nothing wait, since a time.
func (b *Backlog) Enqueue(a *App, t *placement.Task, since time.Time) {
	b.enqueue(b.keyOf(a, t, false), t, since)
}

// EnqueueQuietly is Enqueue that does not touch the app, if the task only joins the end of an ask and no plug-in ranks apps.
func (b *Backlog) EnqueueQuietly(a *App, t *placement.Task, since time.Time) {
	into := b.ask(b.keyOf(a, t, false))
	if b.add(into, t, since); into.Task == t || b.policy.Rank != nil {
		b.Touch(a)
	}
}

func (b *Backlog) enqueue(key Key, t *placement.Task, since time.Time) {
	b.add(b.ask(key), t, since)
	b.Touch(key.App)
}

func (b *Backlog) add(into *Ask, t *placement.Task, since time.Time) {
	index := int32(t.Index())
	b.waiters.Extend(t.Index())
	w := b.at(index)
	w.task, w.ask, w.since, w.sequence = t, into, since, t.Sequence()
	if last := b.lastOf(into); last != nil && last.since.Equal(since) && last.sequence < w.sequence { // tasks mostly come in batches, in their app's order
		w.prev, w.next, last.next, into.tail = into.tail, none, index, index
	} else {
		prev, next := b.neighbours(into, w)
		b.link(into, prev, index)
		b.link(into, index, next)
		b.byLatest.Raise(&into.App.latest, since, into.App)
	}
	into.Count++
	b.waiting++
	if b.began != nil {
		b.began[t] = since
	}
	b.countPending(into, 1)
}

func (b *Backlog) lastOf(a *Ask) *waiter {
	if a.tail == none {
		return nil
	}
	return b.at(a.tail)
}

// neighbours returns between which of an ask's tasks a new one belongs. That is nearly always at one end, so it looks from both.
func (b *Backlog) neighbours(a *Ask, w *waiter) (prev, next int32) {
	arrival := w.arrival()
	for front, back := a.head, a.tail; front != none; front, back = b.at(front).next, b.at(back).prev {
		if arrival.Compare(b.at(back).arrival()) > 0 {
			return back, b.at(back).next
		}
		if arrival.Compare(b.at(front).arrival()) < 0 {
			return b.at(front).prev, front
		}
	}
	return none, none
}

// Dequeue stops a task from waiting, if it does.
func (b *Backlog) Dequeue(t *placement.Task) {
	w := b.waiter(t)
	if w == nil {
		return
	}
	a, prev, next := w.ask, w.prev, w.next
	*w = waiter{}
	a.Count--
	b.waiting--
	if b.began != nil {
		delete(b.began, t)
	}
	b.countPending(a, -1)
	b.Touch(a.App)
	if a.Count == 0 {
		b.removeAsk(a)
	} else {
		b.link(a, prev, next)
	}
}

// link makes next follow prev among an ask's tasks.
func (b *Backlog) link(a *Ask, prev, next int32) {
	if next == none {
		a.tail = prev
	} else {
		b.at(next).prev = prev
	}
	if prev != none {
		b.at(prev).next = next
		return
	}
	// What was found out about the task that was first is not yet known of this one.
	first := b.at(next)
	a.head, a.Task, a.Arrival = next, first.task, first.arrival()
	b.waits.Wake(&a.Sleeper)
	b.tree.Touch(&a.Node)
}

// Regroup moves a waiting task whose hold or back-offs have changed to the ask in which it now belongs, and wakes that.
func (b *Backlog) Regroup(t *placement.Task) {
	w := b.waiter(t)
	if w == nil {
		return
	}
	key, since := b.keyOf(w.ask.App, t, b.view.HoldOf(t) != nil), w.since
	if key == w.ask.Key {
		b.waits.Wake(&w.ask.Sleeper)
		return
	}
	b.Dequeue(t)
	b.enqueue(key, t, since)
}

// Rewind follows a clock that has gone back: each task that began to wait after now begins now.
func (b *Backlog) Rewind(now time.Time) {
	var early []*placement.Task
	for a, ok := b.byLatest.PopAfter(now); ok; a, ok = b.byLatest.PopAfter(now) {
		b.byLatest.Set(&a.latest, now, a)
		for _, ask := range a.Asks {
			for i := ask.tail; i != none && b.at(i).arrival().At >= now.UnixMicro(); i = b.at(i).prev {
				if b.at(i).since.After(now) {
					early = append(early, b.at(i).task)
				}
			}
		}
	}
	slices.SortFunc(early, func(x, y *placement.Task) int {
		return cmp.Or(placement.CompareArrival(x.App(), y.App()), cmp.Compare(x.Sequence(), y.Sequence()))
	})
	keys := make([]Key, len(early))
	for i, t := range early {
		keys[i] = b.AskFor(t).Key
		b.Dequeue(t)
	}
	for i, t := range early {
		b.enqueue(keys[i], t, now)
	}
}

// AskOfHold returns the ask for which an earmark or a reservation is, or nil.
func (b *Backlog) AskOfHold(h *placement.Hold) *Ask {
	if h.Task() != nil {
		return b.AskFor(h.Task())
	}
	return b.App(h.App()).Gang
}
