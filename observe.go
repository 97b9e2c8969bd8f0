package berth

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// observe turns each change of the ledger into a decision, and tells the owners whom it concerns.
// The change may be the Scheduler's own, a fact, or someone else's proposal.
func (s *Scheduler) observe(c placement.Change) {
	if s.ledger == nil { // Restore could not keep a hold
		s.decisions = append(s.decisions, Decision{Kind: Released, App: c.App, Hold: c.Hold, Cause: c.Cause})
		return
	}
	if c.Kind == placement.AppUpdated {
		s.appUpdated(c.Previous(), c.App)
	}
	a := s.backlog.App(c.App)
	s.backlog.Touch(a)
	s.backlog.UseChanged(a)
	s.changed = true
	s.waits.Happened(waits.AnyChange)
	if s.waits.Awaited(waits.VictimsChange) && s.mayConcernVictims(&c) {
		s.waits.Happened(waits.VictimsChange)
	}
	if c.Hold != nil {
		s.promises.HoldChanged(c.Hold)
	}
	switch c.Kind {
	case placement.RunStarted:
		s.started(a, &c)
	case placement.RunAdopted:
		s.decide(Decision{Kind: Updated, App: c.App, Run: c.Run})
		s.stopWaiting(c.Run.Task())
		s.runChanged(a, c.Run)
	case placement.RunEnded:
		s.ended(a, &c)
	case placement.RunEvicted:
		s.stats.Evictions++
		s.decide(Decision{Kind: Evict, App: c.App, Run: c.Run, Plan: s.addToPlan(&c)})
		s.victims.Update(c.Run, s.now)
		s.promises.NodeFreed(c.Run.Node()) // it has a declared end now
		s.waits.NodeMayYield(c.Run.Node())
		s.countsForLess(a)
	case placement.RunResized, placement.EvictionCancelled, placement.RunRewound, placement.RunWrittenOff, placement.RunStopped:
		s.decide(Decision{Kind: Updated, App: c.App, Run: c.Run})
		s.victims.Update(c.Run, s.now)
		s.runChanged(a, c.Run)
	case placement.HoldMade:
		s.addToPlan(&c)
		s.held(a, c.Hold)
	case placement.HoldPromoted, placement.HoldUpdated:
		s.decide(Decision{Kind: Updated, App: c.App, Hold: c.Hold})
		s.wakeOwner(c.Hold)
		s.filled(a, c.Hold.Node())
		s.freed(a, c.Hold.Node())
	case placement.HoldEnded:
		s.decide(Decision{Kind: Released, App: c.App, Hold: c.Hold, Cause: c.Cause})
		s.holds.Forget(c.Hold)
		if c.Cause == placement.Evicted {
			s.addToPlan(&c)
			s.lostToAClaim(c.Hold)
		}
		s.wakeOwner(c.Hold)
		if c.Hold != s.usedInPlace {
			s.freed(a, c.Hold.Node())
		}
		s.usedInPlace = nil
	}
	if c.App.Gang() != nil {
		s.gangs.Observe(&c)
		s.waits.Happened(waits.Prospects) // what must go with one of its members may differ now
	}
	s.budgetChanged(c.App)
}

// mayConcernVictims reports whether a change may be on a node that has a victim, or had one before it.
func (s *Scheduler) mayConcernVictims(c *placement.Change) bool {
	var node *placement.Node
	switch c.Kind {
	case placement.RunStarted, placement.RunEnded:
		if _, wasLeaving := c.Run.Eviction(); wasLeaving {
			return true
		}
		node = c.Run.Node()
	case placement.HoldMade, placement.HoldEnded:
		node = c.Hold.Node()
	default:
		return true
	}
	state, _ := s.view.State(node)
	return state.HasVictims()
}

// budgetChanged notes that an app may be able to give more victims.
func (s *Scheduler) budgetChanged(app *placement.App) {
	if _, hasBudget := app.Budget(); hasBudget {
		s.waits.Happened(waits.Prospects | waits.AnyChange)
		s.drains.Review()
	}
}

// runChanged notes a change to a run that no fit has checked.
func (s *Scheduler) runChanged(a *backlog.App, r *placement.Run) {
	s.overdrawn(a, r.Node())
	n, _ := s.view.State(r.Node())
	s.drains.Follow(n.Node())
}

// A claimPlan is what one commit has done for one claimant.
type claimPlan struct {
	claimant string
	*preempt.Plan
}

// addToPlan enters an eviction or an earmark in its claimant's plan, and returns that.
func (s *Scheduler) addToPlan(c *placement.Change) *preempt.Plan {
	claimant := c.App.ID()
	if eviction, evicts := c.Eviction(); evicts {
		claimant = eviction.For
	} else if c.Kind != placement.HoldMade || c.Hold.Kind() != placement.Earmark {
		return nil
	} else if mover := s.view.RunOf(c.Hold.Task()); mover != nil { // its next place is a part of the plan that moves it
		eviction, _ := mover.Eviction()
		claimant = eviction.For
	}
	i := slices.IndexFunc(s.plans, func(p claimPlan) bool { return p.claimant == claimant })
	if i < 0 {
		i, s.plans = len(s.plans), append(s.plans, claimPlan{claimant, newPlan()})
	}
	s.plans[i].Add(c)
	return s.plans[i].Plan
}

// newPlan returns an empty one with room for a victim and an earmark, which is all that most have.
func newPlan() *preempt.Plan {
	p := new(struct {
		preempt.Plan
		victim  [1]preempt.Victim
		earmark [1]*placement.Hold
	})
	p.Victims, p.Earmarks = p.victim[:0], p.earmark[:0]
	return &p.Plan
}

// lostToAClaim has work that loses an earmark or a placeholder claim narrowly from now on, as if it had lost a run.
func (s *Scheduler) lostToAClaim(h *placement.Hold) {
	if h.Kind() == placement.Reservation {
		return
	}
	s.backoffs.Set(backoff.Evicted, backoff.Owner{App: h.App(), Task: h.Task()}, backoff.From(s.now, 0))
}

func (s *Scheduler) started(a *backlog.App, c *placement.Change) {
	t, n := c.Run.Task(), c.Run.Node()
	s.stats.Starts++
	s.decide(Decision{Kind: Start, App: c.App, Run: c.Run, Hold: c.Hold, Attempts: int32(min(s.view.Attempts(t), math.MaxInt32)),
		Waited: waited(s.backlog.Since(t), c.Run.Started())})
	s.stopWaiting(t)
	s.filled(a, n)
	if c.Hold != nil && takesItsPlace(c.Run, c.Hold) {
		s.usedInPlace = c.Hold
		s.promises.NodeFreed(n) // others may reserve the room of a run
		s.waits.Happened(waits.Loosening)
	}
	if t.Locality() != nil {
		s.stats.Locality.count(t.Locality().Nearness(s.view, n))
	}
}

// takesItsPlace reports whether a run has just the room that a firm hold had, so that the end of that frees nothing.
func takesItsPlace(r *placement.Run, h *placement.Hold) bool {
	return h.Kind() != placement.Reservation && h.Shape() == r.Shape() && h.Node().Index() == r.Node().Index() && slices.Equal(h.Devices(), r.Devices())
}

func (s *Scheduler) stopWaiting(t *placement.Task) {
	s.backlog.Dequeue(t)
	if !s.backoffs.Has(t.App()) {
		return
	}
	s.forgetWait(backoff.Of(t))
	if t.Group() != nil {
		s.backoffs.Delete(backoff.Owner{App: t.App()}, backoff.Spoilt)
	}
}

// forgetWait drops what is remembered of a task or a gang that has found its room. Its app's next pause is a first one again.
func (s *Scheduler) forgetWait(o backoff.Owner) {
	if s.backoffs.Is(backoff.Expired, o) {
		s.backoffs.Delete(backoff.Owner{App: o.App}, backoff.Reserve)
		s.backlog.Wake(s.backlog.App(o.App))
	}
	s.backoffs.Delete(o, backoff.Claim, backoff.Expired, backoff.Evicted)
	if o.Task != nil { // a gang's placeholders may yet turn out to be of no use
		s.backoffs.Delete(o, backoff.Spoilt)
	}
}

func (s *Scheduler) ended(a *backlog.App, c *placement.Change) {
	t := c.Run.Task()
	s.stats.Ends++
	s.stats.EndsBy.count(c.Cause)
	if c.Run.ID() != s.reported {
		s.decide(Decision{Kind: Ended, App: c.App, Run: c.Run, Cause: c.Cause})
	}
	s.victims.Forget(c.Run)
	s.freed(a, c.Run.Node())
	for _, h := range c.AwaitedBy() {
		// What has started on its room since its last progress has only delayed it.
		if !c.Run.Started().After(h.Deadline().Add(-s.reserveFor)) {
			s.toRenew = append(s.toRenew, h)
		}
	}
	_, wasLeaving := c.Run.Eviction()
	evicted := wasLeaving || c.Cause == placement.Evicted
	if state, _ := s.view.Gang(c.App); evicted && t.Group() != nil && !a.Removed && seeksPlaces(state) {
		s.backoffs.Set(backoff.Evicted, backoff.Owner{App: c.App}, backoff.From(s.now, 0))
	}

	last := s.backoffs.Get(backoff.Start, backoff.Of(t))
	s.backoffs.DeleteTask(t)
	refused := c.Cause == placement.Refused
	if refused {
		s.stats.Refusals++
		if _, known := s.view.State(c.Run.Node()); known {
			s.backoffs.Refused(c.Run, s.now)
		}
	} else {
		s.backoffs.Accepted(c.Run)
	}
	if c.App.Stopped() {
		s.toRemove = append(s.toRemove, c.App)
	}
	if !s.view.Pending(t) {
		return
	}
	if refused {
		s.backoffs.Set(backoff.Start, backoff.Of(t), last.Doubled(s.now))
	}
	s.backlog.Enqueue(a, t, s.now)
	if wasLeaving { // it may have a place to move to
		s.backlog.Regroup(t)
	}
}

func (s *Scheduler) held(a *backlog.App, h *placement.Hold) {
	s.stats.Holds++
	if h.Kind() == placement.Reservation {
		s.stats.Reservations++
	}
	s.decide(Decision{Kind: Held, App: h.App(), Hold: h})
	s.watch(h)
	s.filled(a, h.Node())
}

// watch follows a new hold until it is ready.
func (s *Scheduler) watch(h *placement.Hold) {
	s.wakeOwner(h)
	if h.Kind() == placement.Placeholder && s.view.Ready(h).OK() { // as nearly all are
		s.decide(Decision{Kind: Ready, App: h.App(), Hold: h})
	} else {
		s.holds.Watch(h)
	}
}

// wakeOwner wakes the ask for which a hold is, or was.
func (s *Scheduler) wakeOwner(h *placement.Hold) {
	if t := h.Task(); t != nil {
		s.backlog.Regroup(t)
	} else {
		s.backlog.Wake(s.backlog.App(h.App())) // the turn of each of a gang's asks depends on its holds
	}
}

// filled notes that an app has taken room, on a node that may be nil.
func (s *Scheduler) filled(a *backlog.App, n *placement.Node) {
	if n != nil {
		s.waits.NodeFilled(n)
	}
	s.promises.NodeFilled(n)
	s.promises.UseChanged(a)
	s.waits.PoolsChanged(a.Pools, waits.PoolFills)
	if s.view.AnyLender() && slices.ContainsFunc(a.Pools, keepsIdle) { // once it uses all of that, others need leave nothing
		s.holds.Freed(nil)
		s.waits.Happened(waits.Loosening)
	}
	if s.reportWaits {
		s.reports.noteLimits(a)
	}
}

func keepsIdle(pool *placement.Pool) bool { return pool.Queue().Unlent().Len() > 0 }

// freed notes that an app has given up room, on a node that may be nil.
func (s *Scheduler) freed(a *backlog.App, n *placement.Node) {
	s.nodeFreed(n)
	s.countsForLess(a)
}

func (s *Scheduler) nodeFreed(n *placement.Node) {
	s.holds.Freed(n)
	s.promises.NodeFreed(n)
	if n != nil {
		s.waits.NodeFreed(n)
	}
}

// countsForLess notes that an app may count for less in its pools.
func (s *Scheduler) countsForLess(a *backlog.App) {
	s.waits.Happened(waits.Loosening)
	s.waits.PoolsChanged(a.Pools, waits.PoolDrops)
	s.promises.UseChanged(a)
	if s.reportWaits {
		s.reports.noteLimits(a)
	}
}

// overdrawn notes a change to a run that no fit has checked. It may take more, or less.
func (s *Scheduler) overdrawn(a *backlog.App, n *placement.Node) {
	s.waits.Happened(waits.Overdraft)
	s.filled(a, n)
	s.freed(a, n)
}

// nodeChanged notes a fact about a node, which may be nil, or about a foreign run on it.
func (s *Scheduler) nodeChanged(n *placement.Node) {
	if n != nil {
		s.changed = true
		s.waits.Happened(waits.AnyChange | waits.Loosening | waits.ClusterChange)
		s.nodeFreed(n)
		if s.reportWaits {
			s.reports.noteLending()
		}
	}
}

// nodeReplaced notes that a node was put or removed. Either version may be nil.
func (s *Scheduler) nodeReplaced(before, after *placement.Node) {
	s.windows.ReplaceNode(before, after)
	s.drains.Follow(after)
	if lanesAreVoid := s.line.ReplaceNode(before, after); lanesAreVoid {
		s.retry()
	}
}

// followLosses applies the rules for what has ended at once, so that the consequences are in the ledger before any restart.
func (s *Scheduler) followLosses() {
	if len(s.plans) > 0 { // their commit is over
		s.plans = slots.Emptied(s.plans)
	}
	if len(s.toRenew) > 0 {
		for _, h := range s.toRenew {
			s.ledger.Renew(s.now, h, s.now.Add(s.reserveFor))
		}
		s.toRenew = slots.Emptied(s.toRenew)
	}
	for s.gangs.HasLosses() {
		s.apply(s.gangs.FollowLoss)
	}
	s.backlog.Remember(s.now)
	if len(s.toRemove) > 0 {
		s.removeStoppedApps()
	}
}
