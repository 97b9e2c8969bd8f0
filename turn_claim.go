package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// claim is the stage of the turn in which an ask evicts.
func (t *turn) claim() next {
	if !preempt.CanClaim(t.view, t.app) {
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
	delayed := t.now.Before(claimAt)
	if delayed && !t.dry {
		t.wait(claimDelayed.until(claimAt))
		return goOn
	}
	// The search is dear, so first see whether an equal claim has failed with nothing changed since.
	subject := t.equalClaims()
	for _, y := range [...]why{nothingToTake, noVictims, noVictimsFound, roomIsLeaving} {
		if w, isKnown := t.known(y.on(subject)); isKnown {
			t.wait(w)
			return goOn
		}
	}

	evict := !t.dry && !t.observeOnly
	before := len(t.decisions)
	plan, miss := t.plan(evict)
	t.miss = miss
	if !t.dry && (miss == nil || miss.Kind == preempt.NoVictims) {
		t.stats.Searches++
	}
	switch {
	case miss != nil:
		t.wait(t.afterMiss(miss, subject))
	case evict:
		attachPlan(t.decisions[before:], plan)
		return acted
	case delayed:
		t.wait(claimDelayed.until(claimAt))
	case !t.dry:
		t.reportPlan(plan)
		t.wait(planOnlyObserved.wait())
	}
	return goOn
}

// mayClaimAt returns from when the ask may evict, if it ever may.
func (t *turn) mayClaimAt() (_ time.Time, ok bool) {
	delay, stated := t.ask.App.Queue.Pool.Queue().PreemptionDelay()
	if !stated {
		delay = t.preemptionDelay
	}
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

// equalClaims returns the subject that the ask's claim shares with all that fare alike, or none if it is unlike others.
func (t *turn) equalClaims() waits.Subject {
	switch {
	case t.own != nil || t.ownSet || t.observeOnly:
		return waits.Subject{}
	case t.ask.IsGang() && !t.has(noRoomFound) && !t.has(noWayMade):
		// Gangs differ too much to share more than that there is nothing to take at all.
		// And if nothing proves that this one lacks room, its claim may succeed with no victim.
		return waits.Subject{Pool: t.ask.App.Queue.Pool}
	case t.gang != nil:
		return waits.Subject{}
	}
	subject := waits.Subject{Shape: t.ask.Shape, Pool: t.ask.App.Queue.Pool, Detail: t.ask.Priority}
	if t.view.Admits(t.app, t.ask.Shape).OK() {
		return subject
	}
	if slices.ContainsFunc(t.ask.App.Pools, bindsAppsApart) {
		return waits.Subject{}
	}
	subject.Resource = underALimit
	return subject
}

// underALimit tells the claims that need quota too from those that need only a node.
const underALimit = "quota"

// afterMiss returns what a claim that has failed waits for.
func (t *turn) afterMiss(miss *preempt.Miss, subject waits.Subject) waits.Wait {
	switch miss.Kind {
	case preempt.NoGround:
		return noGround.wait()
	case preempt.AboveGuarantee:
		counted := placement.VictimsGone | placement.NoReservations
		return aboveGuarantee.untilRoomIn(miss.Queue, miss.Queue.Queue().Guarantee(), miss.Excess.Name(), t.needs, counted)
	}
	y := noVictims
	switch {
	case miss.Kind == preempt.RoomIsLeaving:
		y = roomIsLeaving
	case miss.Settled && t.customSet: // any freed room may have the set offer other nodes
	case miss.Settled:
		y = nothingToTake
	case len(t.needs) > 1 || isConstrained(t.needs[0]): // a gang's places are won one by one, by a heuristic
		y = noVictimsFound
	}
	if !t.dry && !t.waits.Awaited(waits.Prospects) { // nobody has been following them
		t.prospects = t.preemption.Prospects(t.view)
	}
	if t.ask.IsGang() && y != nothingToTake { // which is all that gangs share
		subject = waits.Subject{}
	}
	w := y.on(subject)
	w.Until = miss.RetryAt
	return w
}

// plan searches for victims, and evicts them if evict is set.
func (t *turn) plan(evict bool) (plan preempt.Plan, miss *preempt.Miss) {
	if t.own != nil { // which spares setting that aside
		if miss := preempt.Groundless(t.view, t.needs); miss != nil {
			return preempt.Plan{}, miss
		}
	}
	claim := preempt.Claim{Needs: t.needs, Grace: t.grace, Spare: t.spare}
	if t.customSet {
		claim.Set = t.set
	}
	var sparedUntil time.Time
	if t.backoffs.Len() > 0 {
		claim.Spare = func(r *placement.Run) bool {
			if b := t.backoffs.Get(backoff.Evict, backoff.Of(r.Task())); b.InForce(t.now) {
				sparedUntil = timers.Earlier(sparedUntil, b.Until)
				return true
			}
			return t.spare != nil && t.spare(r)
		}
	}
	evicted := t.try(func(d *placement.Draft) bool {
		holds.Release(d, t.app, t.ask.Task, placement.Cancelled) // earmarks take the place of a reservation
		plan, miss = t.preemption.Plan(d, claim)
		if miss == nil && t.ask.IsGang() {
			gang.StartClock(d, t.app)
		}
		return miss == nil && evict
	})
	if miss == nil && evict && !evicted { // the ledger has refused the plan
		miss = &preempt.Miss{Kind: preempt.NoVictims}
	}
	if miss != nil {
		miss.RetryAt = timers.Earlier(miss.RetryAt, sparedUntil)
	}
	return plan, miss
}

func attachPlan(decisions []Decision, plan preempt.Plan) {
	for i := range decisions {
		if decisions[i].Kind == Evict {
			decisions[i].Plan = &plan
		}
	}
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
