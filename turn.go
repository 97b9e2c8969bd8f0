package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// A turn is one ask's attempt to start. Either it changes the ledger, in one step, or it
// changes no state and returns what the ask waits for. Its stages are in the files turn_*.go.
type turn struct {
	*Scheduler
	ask *backlog.Ask
	app *placement.App
	// only is the set of this pass, or nil.
	only placement.Set
	// dry says that the turn is for Explain. It changes nothing, and goes on where a real one need not.
	dry bool
	// early says that it comes before that of a borrower, out of order.
	early bool

	since    time.Time           // when the ask began to wait
	locality *placement.Locality // of its task, or nil
	gang     *GangSpec           // of its app, or nil
	choice
	// own is one of the ask's earmarks or reservations, or nil.
	own *placement.Hold
	places
	// steered says that windows may close nodes to it, or that it tries some last.
	steered   bool
	hasChoice bool // of alternatives
	alike     bool // for a gang: see gangwatch.Missing
	// ownWay is for the method way.
	ownWay   reserve.Way
	knowsWay bool
	sparing
	mustSpare func(*placement.Run) bool // the method spares, bound once

	verdict
	oneBatch [1]placement.Batch
	oneNeed  [1]placement.Need
	oneSite  reserve.Site
}

// A verdict is the value of a turn: it has acted, or it waits.
type verdict struct {
	// acted says that the turn has changed the ledger, or if it is dry, that the ask would start.
	acted bool
	// deferred says that it was early, and has left the last stage to the ask's ordinary turn.
	deferred bool
	// waitsFor has what each stage found, in order. The ask's next turn comes when any of them ends.
	waitsFor []waits.Wait
	// stand is where it waits to reserve.
	stand reserve.Stand
	// claimAt is from when it may evict, or the zero time. miss is why a search for victims failed, if there was one.
	claimAt time.Time
	miss    *preempt.Miss
	// ahead is the app that it may not pass, or nil.
	ahead *placement.App
}

// has reports whether the ask waits for a reason.
func (v *verdict) has(y why) bool {
	return slices.ContainsFunc(v.waitsFor, func(w waits.Wait) bool { return why(w.Why) == y })
}

// A next is what a stage of the turn leads to.
type next uint8

const (
	goOn  next = iota // to the next stage
	stop              // the later stages do not apply to the ask just now
	acted             // the ledger has changed
)

// newTurn prepares the turn of an ask. It is valid until the next.
func (s *Scheduler) newTurn(ask *backlog.Ask, only placement.Set, dry bool) *turn {
	t := &s.current
	t.Scheduler, t.ask, t.app, t.only, t.dry = s, ask, ask.App.Handle, only, dry
	t.early, t.hasChoice = false, !ask.IsOrdinary() && hasAlternatives(ask)
	t.verdict, t.knowsWay = verdict{waitsFor: slots.Emptied(t.waitsFor)}, false
	if !ask.IsGang() {
		// Read together, these miss the processor's cache at the same time rather than one after another.
		t.since, t.locality, t.gang = s.backlog.FirstSince(ask), ask.Task.Locality(), t.app.Gang()
		t.own = s.view.HoldOf(ask.Task)
		t.choice = s.choose(t.app, ask.Task, t.since)
		t.oneNeed[0] = placement.Need{Task: ask.Task}
		t.oneBatch[0] = placement.Batch{Need: t.oneNeed[0], Count: 1}
		t.missing, t.needs = t.oneBatch[:], t.oneNeed[:]
		t.steered = s.windows.MayClose(s.now, ask.RunLimit) || s.backoffs.MayBeRefusing(s.now) || len(s.view.FailedOn(ask.Task)) > 0
		return t
	}
	state, _ := s.view.Gang(t.app)
	t.since, t.locality, t.gang = state.WaitingSince(), nil, t.app.Gang()
	t.own, t.steered = holds.First(s.view, t.app, nil), true
	t.choice = s.choose(t.app, nil, t.since)
	missing := s.gangs.Missing(t.app, s.presentIn(t.app))
	t.missing, t.needs, t.alike = missing.Batches, nil, missing.Alike
	if s.reserver.MightExist(s.view, t.missing) {
		t.needs = missing.Needs()
	}
	return t
}

// take is the turn, from top to bottom.
func (t *turn) take() *verdict {
	// 1. Start on room that is free, or is the ask's own.
	result := t.startOrGather()
	// 2. Give up a hold that has no more purpose, or wait for it.
	if result == goOn && t.own != nil {
		result = t.awaitHold()
	}
	// What is only being choosy neither evicts nor reserves.
	if result == goOn && t.has(holdsOut) {
		result = stop
	}
	// 3. Evict.
	switch {
	case result != goOn:
	case t.dry: // one choice is enough to explain
		result = t.claim()
	default:
		result = t.withEachAlternative((*turn).claim)
	}
	// 4. Reserve.
	t.deferred = result == goOn && t.early
	if result == goOn && !t.early {
		result = t.reserve()
	}
	t.acted = result == acted
	return &t.verdict
}

func (t *turn) startOrGather() next {
	if t.app.Paused() {
		t.wait(isPaused.wait())
		return stop
	}
	if t.ask.App.Queue.Order == queue.Strict && len(t.missing) > 0 && t.keepInOrder() == stop {
		return stop
	}
	stage := (*turn).start
	if t.ask.IsGang() {
		stage = (*turn).gather
	}
	result := t.withEachAlternative(stage)
	if result == goOn && t.windows.Any() && t.isInItsBooking() {
		t.wait(inItsBooking.wait())
	}
	return result
}

func (t *turn) wait(w waits.Wait) { t.waitsFor = append(t.waitsFor, w) }

// attempt tries to start something. A dry turn only finds out whether it could.
func (t *turn) attempt(change func(*placement.Draft) bool) bool {
	if t.dry {
		return t.trial(change)
	}
	before := len(t.decisions)
	kept := t.try(change)
	if kept && t.knowsWay {
		t.leaveOutInterimHolds(before)
	}
	return kept
}

// tidy makes a change that starts nothing, and reports whether there was any. A dry turn leaves it out.
func (t *turn) tidy(change func(*placement.Draft)) bool { return !t.dry && t.apply(change) }

// known reports whether others' turns have shown that a wait holds for this ask too. It returns the wait with the time at which theirs ends.
func (t *turn) known(w waits.Wait) (_ waits.Wait, ok bool) {
	ok = !t.dry && t.waits.Known(&t.ask.Sleeper, &w)
	return w, ok
}

// awaitHold gives up the ask's own holds if they will never be ready, or have lasted long enough.
func (t *turn) awaitHold() next {
	if t.own.Kind() == placement.Earmark {
		if !t.dry && (holds.Stuck(t.view, t.app, t.ask.Task) || t.earmarksAreClosed()) {
			return t.giveUp(placement.Lost)
		}
		t.wait(awaitsVictims.wait())
		return stop // it has evicted all that it needs
	}
	if !t.dry && t.quotaIsReady() && !t.has(holdsOut) { // whether it expires depends on what keeps it from its next step
		t.wait(reserved.wait())
		return goOn
	}
	return t.awaitExpiry()
}

// awaitExpiry gives up a reservation that has got nowhere. Its app pauses, and next time tries other nodes.
func (t *turn) awaitExpiry() next {
	promise := t.promises.Of(t.own)
	if expiry := t.promises.Expiry(promise); t.dry || expiry.After(t.now) {
		t.wait(reserved.until(expiry))
		return goOn
	}
	app := backoff.Owner{App: t.app}
	pause := t.reserver.Pause(t.backoffs.Get(backoff.Reserve, app).Length, t.reserveAfter)
	t.backoffs.Set(backoff.Reserve, app, backoff.From(t.now, pause))
	t.backoffs.Expire(t.ask.Owner(), t.now, promise.Unready())
	t.backlog.Wake(t.ask.App) // the pause is for all of its asks
	return t.giveUp(placement.TimedOut)
}

// runLimit returns that of the ask's task, or of its gang's first place.
func (t *turn) runLimit() time.Duration { return t.needs[0].RunLimit() }

// giveUp releases the ask's own holds.
func (t *turn) giveUp(cause placement.EndCause) next {
	t.apply(func(d *placement.Draft) { holds.GiveUp(d, t.app, t.ask.Task, cause) })
	return acted
}

// holdWasOfNoUse keeps an ask from evicting or reserving again at once, for room that it then could not take.
func (t *turn) holdWasOfNoUse(owner backoff.Owner) {
	if onlyReserved := t.own != nil && t.own.Kind() == placement.Reservation; isConstrained(t.needs[0]) && !onlyReserved {
		t.backoffs.Double(backoff.Spoilt, owner, t.now)
	}
	b := t.backoffs.Double(backoff.Claim, owner, t.now)
	t.backoffs.Set(backoff.Reserve, backoff.Owner{App: t.app}, b)
	t.backlog.Wake(t.ask.App) // the pause is for all of its app's asks
}
