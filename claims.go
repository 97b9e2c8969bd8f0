package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// claimAt returns when an ask that has waited since then may evict, if it ever may.
func (s *Scheduler) claimAt(a *ask, since time.Time) (_ time.Time, ok bool) {
	delay, stated := a.queue().PreemptionDelay()
	if !stated {
		delay = s.preemptionDelay
	}
	at := since.Add(delay)
	if a.claimBackoff.delay > 0 && a.claimBackoff.until.After(at) {
		at = a.claimBackoff.until
	}
	// Others must not be evicted for ever for a task that the host never starts.
	neverStarts := len(s.backoffs) > 0 && slices.ContainsFunc(s.needsOf(a), func(n placement.Need) bool {
		return s.backoffs[n.Task].delay == maxBackoff
	})
	return at, a.app.queue.canClaim && !a.neverPreempts && !neverStarts && delay != Never
}

// claim evicts for an ask, or returns the gate, if any, behind which to wait for another chance.
func (s *Scheduler) claim(a *ask, needs []placement.Need, since time.Time, own *placement.Hold, n *nap) (key gateKey, claimed bool) {
	at, ok := s.claimAt(a, since)
	if !ok {
		return key, false
	}
	if s.now.Before(at) {
		n.atMostUntil(at)
		return key, false
	}
	key, missedBefore := s.claimGate(a, needs, own)
	if missedBefore {
		n.wait.miss = preempt.NoVictims
		return key, false
	}
	if own != nil && s.gates.awaitProspects() {
		s.preemption.Prospects(s.view) // while the ask's own reservation is still there to be seen
	}
	before := len(s.decisions)
	plan, miss := s.plan(a, needs, !s.observeOnly)
	switch {
	case miss != nil:
		n.wait.miss, n.searched, n.retryAt = miss.Kind, true, miss.RetryAt
		return s.gateAfter(miss, key), false
	case s.observeOnly:
		s.reportPlan(a, plan)
		return key, false
	}
	attachPlan(s.decisions[before:], plan)
	return key, true
}

// claimGate returns the gate behind which a claim waits if it finds no victims,
// and whether a claim like it has found none since that was last opened.
func (s *Scheduler) claimGate(a *ask, needs []placement.Need, own *placement.Hold) (key gateKey, missedBefore bool) {
	key = gateKey{kind: noVictims, shape: a.shape, pool: a.app.queue.pool, priority: a.priority}
	if own != nil || a.app.gang != nil || s.observeOnly || len(a.app.pools) > a.queue().Depth()+1 {
		key = gateKey{kind: noVictims, owner: a} // its own hold, gang or user's limit makes it unlike others
	}
	if slices.ContainsFunc(needs, constrained) {
		key.kind = noVictimsNow
	}
	key.limited = !a.isGang() && !s.view.Admits(a.app.handle, a.shape).OK()
	settled := key
	settled.kind = noProspects
	switch {
	case key.owner == nil && s.gates.isClosed(key):
		return key, true
	case !s.observeOnly && s.gates.isClosed(settled):
		return settled, true
	}
	return key, false
}

// gateAfter returns the gate, if any, behind which a claim waits after a miss. The key is that of claimGate.
func (s *Scheduler) gateAfter(miss *preempt.Miss, key gateKey) gateKey {
	switch miss.Kind {
	case preempt.NoGround:
		return gateKey{}
	case preempt.AboveGuarantee:
		return gateKey{kind: noGround, pool: miss.Queue, shape: key.shape, owner: key.owner}
	}
	if !s.gates.awaitProspects() { // it is the first to wait for them, and has seen them as they are
		s.gates.prospects, s.gates.loosened = s.preemption.Prospects(s.view), false
	}
	if s.stats.Searches++; miss.Settled {
		key.kind = noProspects
	}
	return key
}

func attachPlan(decisions []Decision, plan preempt.Plan) {
	for i := range decisions {
		if decisions[i].Kind == Evict {
			decisions[i].Plan = &plan
		}
	}
}

// plan searches for victims, and evicts them if commit is set.
func (s *Scheduler) plan(a *ask, needs []placement.Need, commit bool) (plan preempt.Plan, miss *preempt.Miss) {
	claim := preempt.Claim{Needs: needs, Grace: s.grace, Spare: s.spare}
	if s.customSet {
		claim.Set = s.set
	}
	var sparedUntil time.Time
	if len(s.spared) > 0 {
		claim.Spare = func(r *placement.Run) bool {
			until := ifAfter(s.spared[r.ID()].until, s.now)
			sparedUntil = earlier(sparedUntil, until)
			return !until.IsZero() || s.spare != nil && s.spare(r)
		}
	}
	committed := s.try(func(d *placement.Draft) bool {
		s.releaseOwn(d, a, placement.Cancelled)
		if plan, miss = s.preemption.Plan(d, claim); miss == nil && a.isGang() {
			gang.StartClock(d, a.app.handle)
		}
		return miss == nil && commit
	})
	switch {
	case miss != nil:
		miss.RetryAt = earlier(miss.RetryAt, sparedUntil)
	case committed:
		s.stats.Searches++
	case commit:
		miss = &preempt.Miss{Kind: preempt.NoVictims}
	}
	return plan, miss
}

// reportPlan tells of a plan that is only observed, unless it is the same as the last.
func (s *Scheduler) reportPlan(a *ask, plan preempt.Plan) {
	s.stats.Searches++
	ids := make([]uint64, len(plan.Victims))
	for i, v := range plan.Victims {
		if v.Run != nil {
			ids[i] = uint64(v.Run.ID())
		} else {
			ids[i] = uint64(v.Hold.ID())
		}
	}
	if !slices.Equal(ids, a.observed) {
		a.observed = ids
		s.decide(Decision{Kind: WouldEvict, App: a.app.handle, Plan: &plan})
	}
}
