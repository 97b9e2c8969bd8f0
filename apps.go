package berth

import (
	"time"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/turn"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// An app is an app's place in the turn order.
type app struct {
	// What each turn reads comes first, to share cache lines.
	handle *placement.App
	queue  *queueTurn
	gang   *gangTurn // nil unless it is one

	touched   bool
	removed   bool
	reserving bool
	capped    bool // an ask sleeps because the app may not begin to run
	reported  bool // it is among changes.waits

	node  turn.Node[*ask]
	pools []*placement.Pool // kept, since the ledger forgets them before its last changes are observed
	asks  []*ask
	// mayReserveAt is when it may reserve again, after a reservation came to nothing.
	mayReserveAt time.Time
	pause        time.Duration // how long that was ahead
}

// A queueTurn is the place in the turn order of a queue that has apps beneath it.
type queueTurn struct {
	node     *turn.Node[*ask]
	pool     *placement.Pool
	parent   *queueTurn
	canClaim bool
	apps     map[*app]struct{}

	reservers int  // its apps that have a reservation
	flagged   int  // its asks that are blocked and might reserve
	tried     *ask // the first of those, if others' holds were in its way
	electing  bool

	pending      resources.Vector
	pendingKnown bool
}

func (s *Scheduler) addApp(handle *placement.App) *app {
	a := &app{handle: handle}
	a.node.Rule.OwnArrival = true
	a.node.Arrival = turn.Arrival{At: handle.Submitted().UnixMicro(), Sequence: handle.Sequence()}
	if handle.Gang() != nil {
		a.gang = &gangTurn{app: a, stale: true}
	}
	b := &s.backlog
	b.apps = slots.Extend(b.apps, handle.Index())
	b.apps[handle.Index()] = a
	s.join(a)
	return a
}

func (s *Scheduler) removeApp(a *app) {
	for len(a.asks) > 0 {
		if last := a.asks[len(a.asks)-1]; last.isGang() {
			s.removeAsk(last)
		} else {
			t := last.task
			s.dequeue(t)
			delete(s.backoffs, t)
		}
	}
	if a.gang != nil {
		s.timers.Stop(&a.gang.timer)
	}
	s.touch(a) // the shares of its queues have changed
	s.leave(a)
	a.removed = true
	b := &s.backlog
	for b.apps[a.handle.Index()] = nil; len(b.apps) > 0 && b.apps[len(b.apps)-1] == nil; {
		b.apps = b.apps[:len(b.apps)-1]
	}
	if len(b.apps) == 0 {
		b.apps, b.waiters = nil, slots.Paged[waiter]{}
	}
}

// join puts an app beneath its queue.
func (s *Scheduler) join(a *app) {
	a.pools = s.view.PoolsOf(a.handle)
	a.queue = s.queueTurn(a.pools[0])
	a.queue.canClaim, a.queue.pendingKnown = preempt.CanClaim(s.view, a.handle), false
	a.queue.apps[a] = struct{}{}
	s.backlog.order.AddGroup(a.queue.node, &a.node)
	s.touch(a)
}

// leave undoes join, and drops the queues that are then empty.
func (s *Scheduler) leave(a *app) {
	s.setReserving(a, false)
	s.backlog.order.Remove(&a.node)
	delete(a.queue.apps, a)
	for q := a.queue; q != nil && q.node.Len() == 0; q = q.parent {
		if delete(s.backlog.queues, q.pool); q.parent != nil {
			s.backlog.order.Remove(q.node)
		}
	}
}

func (s *Scheduler) queueTurn(pool *placement.Pool) *queueTurn {
	b := &s.backlog
	if q := b.queues[pool]; q != nil {
		return q
	}
	config := pool.Queue()
	q := &queueTurn{node: &b.order.Root, pool: pool, apps: map[*app]struct{}{}}
	if pool.Parent() != nil {
		q.parent, q.node = s.queueTurn(pool.Parent()), new(turn.Node[*ask])
		b.order.AddGroup(q.parent.node, q.node)
	}
	q.node.Rule = turn.Rule{
		ByShare:      !config.IsLeaf() || config.Order() == queue.Fair,
		PriorityLast: config.IgnoresPriority(),
		Offset:       config.PriorityOffset(),
		Fence:        config.PriorityFence(),
	}
	b.queues[pool] = q
	return q
}

// rehome moves every app to its queue in a new tree.
func (s *Scheduler) rehome() {
	for _, a := range s.backlog.apps {
		if a != nil {
			for _, ask := range a.asks {
				s.flag(ask, false)
			}
			s.leave(a)
		}
	}
	for _, a := range s.backlog.apps {
		if a != nil {
			s.join(a)
		}
	}
}

// rerank gives an app and its queues their present shares.
func (s *Scheduler) rerank(a *app) {
	if a.queue.node.Rule.ByShare {
		a.node.Share = s.view.AppShare(a.handle)
	}
	for q := a.queue; q.parent != nil; q = q.parent {
		q.node.Share = s.view.PoolShare(q.pool)
		if a.removed { // its nearest queues may have gone too, so each is touched
			s.backlog.order.Touch(q.node)
		}
	}
	s.backlog.order.Touch(&a.node)
}

// pendingIn returns what the apps of one queue wait for.
func (s *Scheduler) pendingIn(pool *placement.Pool) resources.Vector {
	q := s.backlog.queues[pool]
	if q == nil {
		return resources.Vector{}
	}
	if q.pendingKnown {
		return q.pending
	}
	counts := map[*placement.Shape]int64{}
	for a := range q.apps {
		for _, ask := range a.asks {
			if !ask.isGang() && (ask.alone == nil || s.view.HoldOf(ask.alone) == nil) {
				counts[ask.shape] += int64(ask.count)
			}
		}
	}
	q.pending, q.pendingKnown = resources.Vector{}, true
	for shape, count := range counts {
		demand, err := shape.Demand().Mul(count)
		if err == nil {
			q.pending, err = q.pending.Add(demand)
		}
		if err != nil { // more than any cluster has
			q.pending = s.view.Capacity()
			break
		}
	}
	return q.pending
}
