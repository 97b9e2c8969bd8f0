package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/gangwatch"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// presentIn returns which of a gang's pending members can start now, or nil if all can.
func (s *Scheduler) presentIn(app *placement.App) func(*placement.Task) bool {
	if !s.backoffs.Has(app) {
		return nil
	}
	return func(t *placement.Task) bool { return !s.backoffs.Get(backoff.Start, backoff.Of(t)).InForce(s.now) }
}

// gather is the first stage of the turn of a gang's missing places.
func (t *turn) gather() next {
	t.awaitMembersThatBackOff()
	if len(t.missing) == 0 {
		if gang.Leaving(t.view, t.app) {
			t.wait(gangIsLeaving.wait())
		} else {
			t.wait(awaitsAMember.wait())
		}
		return stop
	}
	t.holdOutFor(t.holdOut)
	if len(t.needs) > 0 {
		if secured := t.attempt(t.secure); secured {
			return acted
		}
	}
	// What the gang holds is of no use unless that is all it needs.
	if t.own != nil || t.view.HoldCount(t.app, placement.Placeholder) > 0 {
		if changed := t.tidy(func(d *placement.Draft) { gang.PlaceLost(d, t.app) }); changed {
			return acted
		}
	}
	// The clock does not run while nothing fits and nothing is held.
	state, _ := t.view.Gang(t.app)
	awaitsClock := gang.TimesOut(t.app) && state.Clock().Deadline.IsZero()
	hasAPart := state.Started() || t.own != nil
	if awaitsClock && (hasAPart || t.partFits()) {
		if changed := t.tidy(func(d *placement.Draft) { gang.StartClock(d, t.app) }); changed {
			return acted
		}
	}
	t.wait(t.whyNotGathered(awaitsClock))
	if len(t.needs) == 0 {
		t.wait(fitsNoEmptyCluster.wait())
		return stop
	}
	return goOn
}

// awaitMembersThatBackOff has the turn taken again when a member is back, since it depends on who is there.
func (t *turn) awaitMembersThatBackOff() {
	if !t.backoffs.Has(t.app) {
		return
	}
	var back time.Time
	for _, ask := range t.ask.App.Asks {
		if b := t.backoffs.Get(backoff.Start, ask.Owner()); ask.Group != nil && b.InForce(t.now) {
			back = timers.Earlier(back, b.Until)
		}
	}
	t.wait(awaitsAMember.until(back))
}

// secure gives each missing place a member or a placeholder, on the gang's own holds or on free room.
func (t *turn) secure(d *placement.Draft) bool {
	// A reservation was made without regard to what the gang prefers, so free room comes first if it prefers any.
	prefersFreeRoom := t.own != nil && t.own.Kind() == placement.Reservation && len(t.gang.Prefer) > 0
	if t.own == nil {
		return t.takeFreeRoom(d)
	}
	first, second := t.takeOwnHolds, t.takeFreeRoom
	if prefersFreeRoom {
		first, second = second, first
	}
	if secured := first(d); secured {
		return true
	}
	return second(d)
}

func (t *turn) takeOwnHolds(d *placement.Draft) bool {
	promoted := gang.Promote(d, t.app)
	if promoted {
		gang.ReplaceAll(d, t.app, t.presentIn(t.app), t.set)
	}
	return promoted
}

func (t *turn) takeFreeRoom(d *placement.Draft) bool {
	mark, present := d.Mark(), t.presentIn(t.app)
	if gathered := t.gathering.Gather(d, t.needs, t.set); !gathered {
		return false
	}
	gang.ReplaceAll(d, t.app, present, t.set)
	// Placeholders that a member has outgrown already would only be given up again.
	outgrown := gang.ReleaseOutgrown(d, t.app, present, t.set)
	if outgrown || d.Check() != nil {
		d.Undo(mark)
		return false
	}
	return true
}

// partFits reports whether any one of the places could be had now.
func (t *turn) partFits() bool {
	for i, batch := range t.missing {
		shape := batch.Shape()
		if i > 0 && shape == t.missing[i-1].Shape() {
			continue
		}
		if t.view.Admits(t.app, shape).OK() && placement.First(t.set, t.view, shape) != nil {
			return true
		}
	}
	return false
}

// whyNotGathered looks for the strongest reason, which the fewest changes can end and the most gangs share.
func (t *turn) whyNotGathered(awaitsClock bool) waits.Wait {
	constrained := func(b placement.Batch) bool { return isConstrained(b.Need) }
	switch {
	case awaitsClock && (t.customSet || slices.ContainsFunc(t.missing, constrained)): // a plug-in may let a part fit at any time
		return noRoomFound.wait()
	case t.view.HoldCount(t.app, placement.Placeholder) > 0: // the members for those must fit too, in whatever shape
		return noRoomFound.wait()
	case len(t.needs) == 0:
		return noRoom.wait()
	case !t.placesAreAlike():
		if t.gathering.NeedsMoreRoom(t.view, t.needs) {
			return noRoom.wait()
		}
		return noRoomFound.wait()
	case awaitsClock || t.own != nil: // even room for a part of it would matter
		return noRoom.wait()
	}
	// Places without a run limit never get a loan, so all such gangs share that wait while not one place fits.
	if w, ok := t.nobodyLends(cmp.Or(gangwatch.RunLimit(t.needs[0]), Never)); ok {
		return w
	}
	if !t.view.MightFit(t.needs) {
		return noTotal.on(waits.Subject{Shape: t.needs[0].Shape(), Detail: int32(len(t.needs))})
	}
	return noRoom.wait()
}

// placesAreAlike reports whether all the gang's places fare alike, so that gathering finds a way whenever there is one.
// Unequal places are found by a heuristic, and a user's set or constraint may answer for one by where the others are.
func (t *turn) placesAreAlike() bool {
	return t.alike && !t.customSet && !isConstrained(t.needs[0])
}

// followGang applies its gang's rules to the turn of a task. It goes on if the task may start as any other.
func (t *turn) followGang() next {
	state, _ := t.view.Gang(t.app)
	phase, group := state.Clock().Phase, t.ask.Group
	progress := state.Progress(group)
	hasPlaceholder := progress.Held > progress.Tentative
	minimumIsMet := state.Secured() || (state.Started() && t.gang.StartOnly)
	switch {
	case phase == placement.Broken:
		t.wait(gangHasFailed.wait())
	case group == nil || phase == placement.Lapsed:
		return goOn
	case hasPlaceholder && (state.Started() || state.Secured()):
		if result := t.takePlaceholder(state.Started()); result == acted {
			return acted
		}
	case minimumIsMet:
		return goOn
	default:
		t.wait(awaitsItsGang.wait())
	}
	if t.own != nil && !t.dry { // it could not use that now, and its gang may need the room
		return t.giveUp(placement.Cancelled)
	}
	return stop
}

// takePlaceholder starts as many of the ask's members as have placeholders. The room is theirs, so they need no turn each.
func (t *turn) takePlaceholder(underWay bool) next {
	t.choice = t.chooseForGang(t.app) // the places of the minimum are the gang's, whoever takes them
	present := t.presentIn(t.app)
	started := t.attempt(func(d *placement.Draft) bool {
		if !underWay { // whether the gang may get under way depends on all its members
			return gang.ReplaceAll(d, t.app, present, t.set) > 0
		}
		for member := range t.backlog.Tasks(t.ask) {
			if replaced := gang.Replace(d, member, t.set); !replaced {
				break
			}
		}
		return d.Mark() > 0
	})
	if started {
		return acted
	}
	t.holdOutFor(t.holdOut)
	t.awaitMembersThatBackOff()
	if !underWay && !gang.Complete(t.view, t.app) {
		t.wait(placeholdersNotReady.wait())
		return stop
	}
	// Once the member has waited as long as any work that reserves, its gang seeks a larger place.
	giveUpAt := t.since.Add(min(t.reserveAfter, t.reserveFor))
	if t.now.Before(giveUpAt) {
		t.wait(placeholderTooSmall.until(giveUpAt))
		return stop
	}
	if changed := t.tidy(func(d *placement.Draft) { gang.ReleaseOutgrown(d, t.app, present, t.set) }); changed {
		t.holdWasOfNoUse(backoff.Owner{App: t.app})
		return acted
	}
	t.wait(placeholderTooSmall.wait())
	return stop
}
