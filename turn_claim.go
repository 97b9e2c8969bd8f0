package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// claim is the stage of the turn in which an ask evicts.
func (t *turn) claim() next {
	if t.observeOnly && t.has(planOnlyObserved) { // for a better alternative
		return goOn
	}
	mayHaveAGround := preempt.CanClaim(t.view, t.app) || len(t.gangs.Stalled(t.now)) > 0
	if !mayHaveAGround && !t.anyMovable {
		return goOn
	}
	if t.ask.NeverPreempts {
		t.wait(noGround.wait())
		return goOn
	}
	claimAt, mayClaim := t.mayClaimAt()
	if !mayClaim {
		return goOn
	}
	t.claimAt = claimAt
	if t.now.Before(claimAt) && !t.dry {
		t.wait(claimDelayed.until(claimAt))
		return goOn
	}
	if t.anyMovable {
		if result, found := t.move(); found || !mayHaveAGround {
			return result
		}
	}
	// The search is dear, so first see whether an equal claim has failed with nothing changed since.
	subject := t.equalClaims()
	for _, y := range [...]why{nothingToTake, noVictims, noVictimsFound} {
		if w, isKnown := t.known(y.on(subject)); isKnown {
			t.wait(w)
			return goOn
		}
	}
	if t.miss = t.preemption.Groundless(t.view, t.newClaim()); t.miss != nil {
		t.awaitAGround()
		return goOn
	}

	result, miss := t.search(t.preemption.Plan)
	switch t.miss = miss; {
	case miss == nil:
	case miss.RetryIf != nil && t.canAwait(miss.RetryIf):
		t.awaitCondition(miss.RetryIf, miss.RetryAt)
	default:
		t.wait(t.afterMiss(miss, subject))
	}
	return result
}

// A planner is [preempt.Planner.Plan] or [preempt.Planner.Move].
type planner func(*placement.Draft, preempt.Claim) (preempt.Plan, *preempt.Miss)

// search looks for a plan, and carries it out if the turn may.
func (t *turn) search(find planner) (next, *preempt.Miss) {
	evict := !t.dry && !t.observeOnly
	plan, miss := t.plan(find, evict)
	if !t.dry {
		t.stats.Searches++
	}
	switch {
	case miss != nil:
	case evict:
		return acted, nil
	case t.now.Before(t.claimAt):
		t.wait(claimDelayed.until(t.claimAt))
	case !t.dry:
		t.reportPlan(plan)
		t.wait(planOnlyObserved.wait())
	}
	return goOn, miss
}

// wasEvicted reports whether an ask waits because of another's claim. It may then reserve at once, and claims narrowly.
func (s *Scheduler) wasEvicted(ask *backlog.Ask) bool {
	return ask.Evicted || (ask.IsGang() && s.backoffs.Is(backoff.Evicted, ask.Owner()))
}

func (s *Scheduler) delayOf(leaf *backlog.Queue) time.Duration {
	if delay, stated := leaf.Pool.Queue().PreemptionDelay(); stated {
		return delay
	}
	return s.preemptionDelay
}

// mayClaimAt returns from when the ask may evict, if it ever may.
func (t *turn) mayClaimAt() (_ time.Time, ok bool) {
	delay := t.delayOf(t.ask.App.Queue)
	if delay == Never || t.neverStarts() || t.claimsAreSpoilt() {
		return time.Time{}, false
	}
	at := timers.Earlier(t.since, t.now).Add(delay) // a question may be about a time before the wait began
	if until := t.backoffs.Get(backoff.Claim, t.ask.Owner()).Until; until.After(at) {
		at = until
	}
	return at, true
}

// neverStarts reports whether the host has refused one of the ask's tasks so often that others must no longer be evicted for it.
func (t *turn) neverStarts() bool {
	return t.backoffs.Has(t.app) && slices.ContainsFunc(t.needs, func(n placement.Need) bool {
		return n.Task != nil && t.backoffs.Get(backoff.Start, backoff.Of(n.Task)).Length >= backoff.Longest
	})
}

// claimsAreSpoilt reports whether a constraint has three times kept the ask from room that it had claimed.
// A constraint binds only its own task, so the victims may be coming straight back beside its hold.
func (t *turn) claimsAreSpoilt() bool {
	return t.backoffs.Get(backoff.Spoilt, t.ask.Owner()).Length >= 4*time.Second
}

func (t *turn) newClaim() preempt.Claim {
	claim := preempt.Claim{Needs: t.needs, Grace: t.grace, Spare: t.spare, TimeLost: t.config.TimeLost,
		Stalled: t.gangs.Stalled(t.now), Evicted: t.wasEvicted(t.ask)}
	if t.anyMovable {
		claim.Elsewhere = t.destinations
	}
	if t.windows.Any() {
		claim.Set = t.openAfterGrace(t.set, t.needs)
	} else if t.customSet {
		claim.Set = t.set
	}
	return claim
}

// nextPass is how soon a pass is asked for, if a claim has had to spare a run that this one started.
const nextPass = time.Second

// plan searches for victims, and evicts them if evict is set.
func (t *turn) plan(find planner, evict bool) (plan preempt.Plan, miss *preempt.Miss) {
	claim := t.newClaim()
	if t.mustSpare == nil {
		t.mustSpare = t.spares
	}
	claim.Spare, t.sparing = t.mustSpare, sparing{}
	evicted := t.try(func(d *placement.Draft) bool {
		holds.Release(d, t.app, t.ask.Task, placement.Cancelled) // earmarks take the place of a reservation
		plan, miss = find(d, claim)
		if miss == nil && t.ask.IsGang() {
			gang.StartClock(d, t.app)
		}
		return miss == nil && evict
	})
	if miss == nil && evict && !evicted { // the ledger has refused the plan
		miss = &preempt.Miss{Kind: preempt.NoVictims, Unproven: true}
	}
	if miss == nil {
		return plan, nil
	}
	if t.sparedANewRun {
		miss.Unproven, miss.RetryAt = true, timers.Earlier(miss.RetryAt, t.now.Add(nextPass))
	}
	miss.RetryAt = timers.Earlier(miss.RetryAt, t.sparedUntil)
	return plan, miss
}

// sparing is what one search for victims has had to spare.
type sparing struct {
	sparedUntil   time.Time // when the first back-off of a victim ends
	sparedANewRun bool
}

// spares reports whether a run must not be a victim of the ask.
func (t *turn) spares(r *placement.Run) bool {
	if !t.dry && uint64(r.ID()) > t.lastIDBeforePass { // L14
		t.sparedANewRun, t.sparedNewRuns = true, true
		return true
	}
	if b := t.backoffs.Get(backoff.Evict, backoff.Of(r.Task())); b.InForce(t.now) {
		t.sparedUntil = timers.Earlier(t.sparedUntil, b.Until)
		return true
	}
	return t.spare != nil && t.spare(r)
}

// reportPlan tells of a plan that is only observed, unless it has the same victims as the last.
func (t *turn) reportPlan(plan preempt.Plan) {
	ids := make([]uint64, len(plan.Victims))
	for i, v := range plan.Victims {
		if v.Run != nil {
			ids[i] = uint64(v.Run.ID())
		} else {
			ids[i] = uint64(v.Hold.ID())
		}
	}
	if told := toldOf(t.ask); !slices.Equal(ids, told.victims) {
		told.victims = ids
		t.decide(Decision{Kind: WouldEvict, App: t.app, Plan: &plan})
	}
}
