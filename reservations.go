package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// reserve makes a reservation if the ask is the first that is blocked in its
// leaf and has waited long enough. Otherwise it returns the gate, if any,
// behind which to wait for another chance.
func (s *Scheduler) reserve(a *ask, needs []placement.Need, since time.Time, own *placement.Hold, n *nap) (key gateKey, reserved bool) {
	q := a.app.queue
	if q.tried == a { // it sleeps behind other gates after this turn, unless it tries again
		q.tried = nil
	}
	switch {
	case own != nil && own.Node() != nil:
		return key, false
	case own != nil: // it has reserved quota, and goes on to nodes once that is ready
		return gateKey{kind: anyRoom}, s.announcedReady(a) && s.try(func(d *placement.Draft) bool { return s.reserver.Nodes(d, needs) })
	case s.reserveAfter == Never:
		return key, false
	case a.hopelessIn == s.changes.cluster+1:
		return gateKey{kind: anyGrowth}, false
	case s.now.Before(a.app.mayReserveAt):
		n.atMostUntil(a.app.mayReserveAt)
		return key, false
	}
	limit := s.view.AdmitsAll(a.app.handle, needs)
	if !limit.OK() && (limit.Cause != placement.OverLimit || limit.Pool.Quota().Kind != queue.QueueQuota) {
		return key, false // only its own user or group, or the cap on apps, is in the way
	}
	// What can never fit must not keep those behind it from reserving, even while it is too young to.
	// Where the answer cannot be kept, and may take a look at every node, it waits until it matters.
	reserveAt := since.Add(s.reserveAfter)
	young := s.now.Before(reserveAt)
	a.ripe = !young
	if varies := fickle(a, needs); varies && !young || !varies && a.possibleIn != s.changes.cluster+1 {
		if !s.reserver.Possible(s.view, needs) {
			return s.hopeless(a, needs), false
		}
		a.possibleIn = s.changes.cluster + 1
	}
	if n.blocked = true; young {
		n.atMostUntil(reserveAt)
		return key, false
	}
	if s.flag(a, true); q.reservers > 0 || s.backlog.order.FirstFlagged(q.node) != &a.node {
		return key, false // elect wakes it
	}
	if s.try(func(d *placement.Draft) bool { return s.makeReservation(d, a, needs, limit.OK()) }) {
		s.flag(a, false)
		return key, true
	}
	if s.view.PoolUsage(s.rootPool(a)).Held.IsZero() { // nobody's hold is in the way, so it will never fit
		n.blocked = false
		return s.hopeless(a, needs), false
	}
	q.tried = a
	return gateKey{kind: anyChange}, false
}

func (s *Scheduler) makeReservation(d *placement.Draft, a *ask, needs []placement.Need, withinLimits bool) bool {
	if a.isGang() {
		gang.StartClock(d, a.app.handle)
	}
	if withinLimits {
		return s.reserver.Nodes(d, needs)
	}
	return s.reserver.Quota(d, needs)
}

// hopeless passes an ask over until the cluster changes.
func (s *Scheduler) hopeless(a *ask, needs []placement.Need) gateKey {
	if fickle(a, needs) {
		return gateKey{}
	}
	a.hopelessIn = s.changes.cluster + 1
	return gateKey{kind: anyGrowth}
}

// fickle reports whether more than the cluster decides if the needs could ever fit: a constraint, or where the rest of a gang is.
func fickle(a *ask, needs []placement.Need) bool {
	return a.group != nil && a.app.handle.Gang().Require != "" || slices.ContainsFunc(needs, constrained)
}

func constrained(n placement.Need) bool { return len(n.Shape().Constraints()) > 0 }

func (s *Scheduler) rootPool(a *ask) *placement.Pool {
	q := a.app.queue
	for q.parent != nil {
		q = q.parent
	}
	return q.pool
}

// flag says whether an ask is among those from which its leaf picks the one that reserves.
func (s *Scheduler) flag(a *ask, blocked bool) {
	q := a.app.queue
	switch {
	case !s.backlog.order.Flag(&a.node, blocked):
	case blocked:
		q.flagged++
	default:
		if q.flagged--; q.tried == a {
			q.tried = nil
		}
		s.callElection(q)
	}
}

func (s *Scheduler) setReserving(a *app, reserving bool) {
	switch {
	case a.reserving == reserving:
	case reserving:
		a.queue.reservers++
	default:
		a.queue.reservers--
		s.callElection(a.queue)
	}
	a.reserving = reserving
}

func (s *Scheduler) callElection(q *queueTurn) {
	if !q.electing && q.flagged > 0 && q.reservers == 0 {
		q.electing = true
		s.changes.queues = append(s.changes.queues, q)
	}
}

// elect wakes the ask that may now make its leaf's reservation.
func (s *Scheduler) elect(q *queueTurn) {
	if q.electing = false; q.flagged == 0 || q.reservers > 0 {
		return
	}
	if first := s.backlog.order.FirstFlagged(q.node); first.Value != q.tried && first.Value.ripe {
		s.backlog.order.Wake(first)
	}
}
