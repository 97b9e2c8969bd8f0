package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
)

// A gangTurn is what the Scheduler keeps for a gang.
type gangTurn struct {
	app     *app
	ask     *ask // for its missing places; nil while there are none
	missing []placement.Batch
	needs   []placement.Need // missing, place by place; nil if the cluster could never hold them
	timer   timers.Timer

	stale                 bool // its members or places have changed
	regrouped             bool // so have the rules for its pending members
	lostMember, lostPlace bool
	recorded              gangSummary
}

// A gangSummary differs whenever a gang's record does.
type gangSummary struct {
	clock            placement.Clock
	finished, waived int
}

func summarise(state placement.GangState, app *placement.App) gangSummary {
	summary := gangSummary{clock: state.Clock()}
	for group := range app.Groups() {
		p := state.Progress(group)
		summary.finished, summary.waived = summary.finished+p.Finished, summary.waived+p.Waived
	}
	return summary
}

func (s *Scheduler) observeGang(g *gangTurn, c placement.Change) {
	g.stale = true
	finished := c.Cause == placement.Finished && c.Kind == placement.RunEnded && !s.view.Pending(c.Run.Task())
	g.regrouped = g.regrouped || c.Kind != placement.RunStarted && c.Cause != placement.Used && !finished
	known := g.lostMember || g.lostPlace
	switch {
	case c.Kind == placement.RunEnded && c.Run.Task().Group() != nil:
		_, leaving := c.Run.Eviction()
		g.lostMember = g.lostMember || !leaving && !finished && c.Cause != placement.Refused
		g.lostPlace = g.lostPlace || !finished
	case c.Kind == placement.RunEvicted && c.Run.Task().Group() != nil: // a host's own proposal may have left it a reservation
		g.lostPlace = true
	case c.Kind == placement.HoldEnded && c.Hold.Group() != nil:
		g.lostPlace = g.lostPlace || c.Cause == placement.Lost || c.Cause == placement.Evicted
	}
	if !known && (g.lostMember || g.lostPlace) {
		s.changes.losses = append(s.changes.losses, g)
	}
}

// applyGangRules follows up losses at once, so that their consequences are in the ledger before any restart.
func (s *Scheduler) applyGangRules() {
	for len(s.changes.losses) > 0 {
		g := s.changes.losses[0]
		s.changes.losses[0], s.changes.losses = nil, s.changes.losses[1:]
		lostMember := g.lostMember
		g.lostMember, g.lostPlace = false, false
		s.apply(func(d *placement.Draft) {
			if lostMember {
				gang.MemberLost(d, g.app.handle)
			}
			gang.PlaceLost(d, g.app.handle)
		})
	}
}

// settleGang gives a gang an ask for as long as it has places to find.
func (s *Scheduler) settleGang(g *gangTurn) {
	if !g.stale {
		return
	}
	handle := g.app.handle
	state, _ := s.view.Gang(handle)
	if summary := summarise(state, handle); summary != g.recorded {
		g.recorded = summary
		s.decide(Decision{Kind: Updated, App: handle, Gang: new(state.Record())})
	}
	deadline := state.Clock().Deadline
	if since, ok := gang.UnusedSince(s.view, handle); ok {
		deadline = since.Add(s.reserveFor)
	}
	s.timers.Set(&g.timer, deadline, g)

	seeks := !state.Secured() && !state.Clock().Phase.Final()
	if seeks && g.ask == nil {
		g.ask = s.addAsk(askKey{app: g.app})
	} else if !seeks && g.ask != nil {
		s.removeAsk(g.ask)
		g.ask, g.regrouped = nil, true
	}
	if g.regrouped {
		s.rouse(g.app)
	}
	g.missing, g.stale, g.regrouped = nil, false, false
	if a := g.ask; a != nil {
		a.node.Priority, a.hopelessIn, a.possibleIn = s.gangPriority(g), 0, 0
		s.backlog.order.Wake(&a.node)
		s.backlog.order.Touch(&a.node)
	}
}

// gangPriority is that of the highest pending member, so that the gang's turn comes before theirs.
func (s *Scheduler) gangPriority(g *gangTurn) int32 {
	priority, found := g.app.handle.Priority(), false
	for _, a := range g.app.asks {
		if a.group != nil && (!found || a.priority > priority) {
			priority, found = a.priority, true
		}
	}
	return priority
}

// present reports whether a pending member can start now.
func (s *Scheduler) present(t *placement.Task) bool {
	return len(s.backoffs) == 0 || !s.backoffs[t].inForce(s.now)
}

// batchesOf returns what an ask would place at its turn, which is nothing for a member that waits for its gang.
func (s *Scheduler) batchesOf(a *ask) []placement.Batch {
	g := a.app.gang
	switch {
	case a.isGang():
		if g.missing == nil || len(s.backoffs) > 0 { // who is present then depends on the time
			g.missing, g.needs = gang.Missing(s.view, a.app.handle, s.present), nil
		}
		return g.missing
	case a.group != nil && g.ask != nil:
		return nil
	}
	return []placement.Batch{{Need: placement.Need{Task: a.task}, Count: 1}}
}

// needsOf is batchesOf place by place. It is empty for a gang that is far too large for the cluster.
func (s *Scheduler) needsOf(a *ask) []placement.Need {
	g := a.app.gang
	if a.isGang() {
		if missing := s.batchesOf(a); g.needs == nil && s.reserver.MightExist(s.view, missing) {
			g.needs = gang.Expand(missing)
		}
		return g.needs
	}
	if a.group != nil && g.ask != nil {
		return nil
	}
	return []placement.Need{{Task: a.task}}
}

func (s *Scheduler) gangSince(a *ask) time.Time {
	state, _ := s.view.Gang(a.app.handle)
	return state.WaitingSince()
}

func (s *Scheduler) visitGang(a *ask) {
	handle := a.app.handle
	needs, own := s.needsOf(a), s.ownHold(a)
	var n nap
	if missing := s.batchesOf(a); len(needs) == 0 && len(missing) > 0 {
		s.visitOversizedGang(a, missing)
		return
	}
	if len(needs) == 0 { // it is dormant or leaving, and settleGang wakes it
		if gang.Leaving(s.view, handle) {
			n.wait.kind = GangLeaving
		}
		s.sleep(a, &n)
		return
	}
	// A reservation was made without regard to what the gang prefers.
	inPlace := own != nil && (own.Kind() == placement.Earmark || len(handle.Gang().Prefer) == 0)
	ready := own != nil && s.announcedReady(a)
	if ready && inPlace && s.promote(handle) || s.gather(handle, needs) || ready && !inPlace && s.promote(handle) {
		return
	}
	state, _ := s.view.Gang(handle)
	if own != nil || s.view.HoldCount(handle, placement.Placeholder) > 0 {
		// What it has is of no use unless that is all it needs.
		if s.apply(func(d *placement.Draft) { gang.PlaceLost(d, handle) }) {
			return
		}
		state, _ = s.view.Gang(handle)
	}
	awaitsClock := gang.TimesOut(handle) && state.Clock().Deadline.IsZero()
	if awaitsClock && (state.Started() || own != nil || s.partFits(s.batchesOf(a))) &&
		s.apply(func(d *placement.Draft) { gang.StartClock(d, handle) }) {
		return
	}

	verdict := mixedGate(needs...)
	if verdict.kind == anyRoom && !awaitsClock && own == nil {
		verdict = s.sharedVerdict(needs)
	}
	if n.wait.gate = noTotal; s.reportWaits {
		n.wait.pool = s.view.AdmitsAll(handle, needs).Pool
	}
	s.escalate(a, needs, s.gangSince(a), own, verdict, &n)
}

// visitOversizedGang is the turn of a gang whose places could not all exist. It can only time out.
func (s *Scheduler) visitOversizedGang(a *ask, missing []placement.Batch) {
	handle := a.app.handle
	state, _ := s.view.Gang(handle)
	verdict := gateKey{kind: anyGrowth}
	if gang.TimesOut(handle) && state.Clock().Deadline.IsZero() {
		if (state.Started() || s.partFits(missing)) && s.apply(func(d *placement.Draft) { gang.StartClock(d, handle) }) {
			return
		}
		verdict.kind = anyChange
	}
	var n nap
	n.wait.gate = noTotal
	n.behind(s.gates.get(verdict))
	s.sleep(a, &n)
}

// sharedVerdict looks for a reason that also holds for other gangs, so that one turn can answer for all.
func (s *Scheduler) sharedVerdict(needs []placement.Need) gateKey {
	shape := needs[0].Shape()
	if slices.ContainsFunc(needs, func(n placement.Need) bool { return n.Shape() != shape || n.Group.Shape() != shape }) {
		return gateKey{kind: anyRoom}
	}
	limit := Never // a place without a member cannot borrow
	if t := needs[0].Task; t != nil {
		limit = cmp.Or(t.RunLimit(), Never)
	}
	if key, ok := s.noLoanFor(shape, limit); ok {
		return key
	}
	if !s.view.MightFit(needs) {
		return gateKey{kind: noTotal, shape: shape, size: int32(len(needs))}
	}
	return gateKey{kind: anyRoom}
}

func (s *Scheduler) promote(app *placement.App) bool {
	return s.try(func(d *placement.Draft) bool {
		if !gang.Promote(d, app) {
			return false
		}
		gang.ReplaceAll(d, app, s.present, s.set)
		return true
	})
}

func (s *Scheduler) gather(app *placement.App, needs []placement.Need) bool {
	return s.try(func(d *placement.Draft) bool {
		if !s.gangs.Gather(d, needs, s.set) {
			return false
		}
		gang.ReplaceAll(d, app, s.present, s.set)
		return !gang.ReleaseOutgrown(d, app, s.present, s.set)
	})
}

// partFits reports whether any one of the places could be had now.
func (s *Scheduler) partFits(needs []placement.Batch) bool {
	for i, need := range needs {
		if shape := need.Shape(); (i == 0 || shape != needs[i-1].Shape()) &&
			s.view.Admits(need.App(), shape).OK() && placement.First(s.set, s.view, shape) != nil {
			return true
		}
	}
	return false
}

// ring applies a gang's deadline. What is ready by then counts, and members that are there take their places first.
func (g *gangTurn) ring(s *Scheduler) {
	handle := g.app.handle
	g.stale = true // if a plug-in panics, the next pass sets the timer again
	s.touch(g.app)
	if !s.promote(handle) {
		s.apply(func(d *placement.Draft) { gang.ReplaceAll(d, handle, s.present, s.set) })
	}
	s.settle()
	if handle.Gang().Timeout == 0 {
		if since, ok := gang.UnusedSince(s.view, handle); ok && !s.now.Before(since.Add(s.reserveFor)) {
			s.apply(func(d *placement.Draft) { gang.ReleaseUnused(d, handle) })
		}
		return
	}
	var why *Explanation
	if !gang.Complete(s.view, handle) {
		if why = new(s.explain(g.app, g.app.asks)); len(why.Reasons) == 0 { // it has placeholders, and no member yet
			why.Reasons = []Reason{{Kind: NotReady}}
		}
		s.stats.Timeouts++
		s.decide(Decision{Kind: TimedOut, App: handle, Why: why})
	}
	s.apply(func(d *placement.Draft) { gang.Expire(d, handle) })
	s.settle()
	if why != nil && !handle.Gang().Soft {
		s.decide(Decision{Kind: Failed, App: handle, Why: why})
	}
}
