package berth

import (
	"math"
	"time"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/turn"
	"github.com/berth-scheduler/berth/placement"
)

// A backlog is all that waits, in turn order: queues, their apps, the apps' asks, and each ask's tasks.
type backlog struct {
	order   *turn.Order[*ask]
	queues  map[*placement.Pool]*queueTurn
	apps    []*app // by index
	asks    map[askKey]*ask
	lastAsk *ask
	waiters slots.Paged[waiter] // by task index
	waiting int
}

func (b *backlog) init(emptied func(*turn.Gate[*ask])) {
	b.order, b.queues, b.asks = turn.NewOrder(emptied), map[*placement.Pool]*queueTurn{}, map[askKey]*ask{}
}

// An ask takes turns for tasks that fare alike, or for a gang's missing places.
type ask struct {
	// What each turn reads comes first, to share cache lines.
	askKey
	head, tail int32           // its tasks, in the order in which they began to wait
	task       *placement.Task // the one at head
	count      int
	node       turn.Node[*ask]

	slot  int // in app.asks
	timer timers.Timer
	// claimBackoff holds back a claimant whose eviction was refused.
	claimBackoff backoff
	// ripe says that at its last turn it had waited long enough to reserve. Otherwise its timer wakes it.
	ripe    bool
	expires expiry
	// hopelessIn and possibleIn are one more than the version of the cluster in
	// which it was found that it could not, or could, fit if that were empty.
	hopelessIn, possibleIn uint64
	observed               []uint64 // the victims of its last WouldEvict
	wait                   waitSummary
}

type askKey struct {
	app           *app
	shape         *placement.Shape // nil for a gang's places
	group         *placement.Group
	alone         *placement.Task // set for a task that has a hold, a back-off or a locality of its own
	runLimit      time.Duration
	priority      int32
	neverPreempts bool
}

func (a *ask) isGang() bool { return a.shape == nil }

func (a *ask) ring(s *Scheduler) {
	s.backlog.order.Wake(&a.node)
	if a.group != nil { // a member is back from its back-off
		s.touch(a.app).gang.stale = true
	}
}

// none ends the list of an ask's tasks.
const none = -1

// A waiter is a pending task.
type waiter struct {
	task       *placement.Task
	ask        *ask
	since      time.Time
	sequence   uint64 // the task's
	prev, next int32
}

func (b *backlog) app(handle *placement.App) *app { return b.apps[handle.Index()] }

// waiter returns nil for a task that does not wait.
func (b *backlog) waiter(t *placement.Task) *waiter {
	if t.Index() < b.waiters.Len() && b.waiters.At(t.Index()).task == t {
		return b.waiters.At(t.Index())
	}
	return nil
}

func (b *backlog) at(index int32) *waiter { return b.waiters.At(int(index)) }

func (b *backlog) first(a *ask) *waiter { return b.at(a.head) }

// enqueue makes a task wait since a time, or from now if that is zero.
func (s *Scheduler) enqueue(a *app, t *placement.Task, since time.Time) {
	key := askKey{a, t.Shape(), t.Group(), nil, t.RunLimit(), t.Priority(), t.NeverPreempts()}
	if t.Locality() != nil || len(s.backoffs) > 0 && s.backoffs[t].delay > 0 {
		key.alone = t
	}
	s.enqueueIn(key, t, s.orNow(since))
	if t.Group() != nil {
		s.touch(a).gang.stale = true
	}
}

func (s *Scheduler) enqueueIn(key askKey, t *placement.Task, since time.Time) {
	b := &s.backlog
	into := b.lastAsk
	if into == nil || into.askKey != key {
		if into = b.asks[key]; into == nil {
			into = s.addAsk(key)
		}
		b.lastAsk = into
	}
	index := int32(t.Index())
	b.waiters.Extend(t.Index())
	prev, next := into.tail, int32(none)
	if into.count > 0 && since.Before(b.first(into).since) {
		prev, next = none, into.head
	}
	for prev != none && since.Before(b.at(prev).since) {
		prev, next = b.at(prev).prev, prev
	}
	*b.at(index) = waiter{task: t, ask: into, since: since, sequence: t.Sequence()}
	s.link(into, prev, index)
	s.link(into, index, next)
	into.count++
	if since.After(s.latest) {
		s.latest = since
	}
	b.waiting++
	key.app.queue.pendingKnown = false
}

// dequeue stops a task from waiting, if it does.
func (s *Scheduler) dequeue(t *placement.Task) {
	b := &s.backlog
	w := b.waiter(t)
	if w == nil {
		return
	}
	a, prev, next := w.ask, w.prev, w.next
	*w = waiter{}
	a.count--
	a.app.queue.pendingKnown = false
	b.waiting--
	if t.Group() != nil {
		s.touch(a.app).gang.stale = true
	}
	if a.count == 0 {
		s.removeAsk(a)
		return
	}
	s.link(a, prev, next)
}

// link makes next follow prev among an ask's tasks.
func (s *Scheduler) link(a *ask, prev, next int32) {
	b := &s.backlog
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
	a.head, a.task, a.node.Arrival = next, first.task, turn.Arrival{At: first.since.UnixMicro(), Sequence: first.sequence}
	s.flag(a, false)
	b.order.Wake(&a.node)
	b.order.Touch(&a.node)
}

// isolate gives a waiting task that now has a hold an ask of its own.
func (s *Scheduler) isolate(t *placement.Task) {
	if w := s.backlog.waiter(t); w != nil && w.ask.alone == nil {
		key, since := w.ask.askKey, w.since
		key.alone = t
		s.dequeue(t)
		s.enqueueIn(key, t, since)
	}
}

func (s *Scheduler) addAsk(key askKey) *ask {
	a := &ask{askKey: key, slot: len(key.app.asks), head: none, tail: none}
	a.node.Value, a.node.Priority = a, key.priority
	a.node.Arrival.At = math.MinInt64 // a gang's places go before any task
	a.app.asks = append(a.app.asks, a)
	s.backlog.asks[key] = a
	s.backlog.order.AddRequest(&a.app.node, &a.node)
	return a
}

func (s *Scheduler) removeAsk(a *ask) {
	s.flag(a, false)
	s.timers.Stop(&a.timer)
	s.backlog.order.Remove(&a.node)
	asks, last := a.app.asks, len(a.app.asks)-1
	asks[a.slot] = asks[last]
	asks[a.slot].slot = a.slot
	asks[last], a.app.asks = nil, asks[:last]
	if delete(s.backlog.asks, a.askKey); s.backlog.lastAsk == a {
		s.backlog.lastAsk = nil
	}
}

// rouse wakes all of an app's asks.
func (s *Scheduler) rouse(a *app) {
	for _, ask := range a.asks {
		s.backlog.order.Wake(&ask.node)
	}
}

// A backoff is a wait that doubles with each refusal.
type backoff struct {
	delay time.Duration
	until time.Time
}

const maxBackoff = time.Minute

func (b backoff) again(now time.Time) backoff {
	delay := min(max(2*b.delay, time.Second), maxBackoff)
	return backoff{delay, now.Add(delay)}
}

func (b backoff) inForce(now time.Time) bool { return b.delay > 0 && now.Before(b.until) }
