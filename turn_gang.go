package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// gather is the first stage of the turn of a gang's missing places.
func (t *turn) gather() next {
	if from := t.gathersFrom(t.ask.App); !from.IsZero() {
		if changed := t.tidy(func(d *placement.Draft) { gang.StopClock(d, t.app) }); changed {
			return acted
		}
		return t.awaitItsTime(from)
	}
	t.awaitMembersThatBackOff()
	if len(t.missing) == 0 {
		if t.own != nil && !t.dry && t.hasAStuckMember() { // it was to move, and may never leave
			return t.giveUp(placement.Lost)
		}
		if gang.Leaving(t.view, t.app) {
			t.wait(gangIsLeaving.wait())
		} else {
			t.wait(awaitsAMember.wait())
		}
		return stop
	}
	t.holdOutFor(t.holdOut)
	t.holdOutForADomain()
	lack, lacksRoom := t.countRoom()
	if len(t.needs) > 0 && !lacksRoom {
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
	awaitsClock := gang.TimesOut(t.app) && state.Clock().Deadline.IsZero() && !gang.AwaitsVictims(t.view, t.app)
	hasAPart := state.Started() || (t.own != nil && !t.holdsPersonalQuota())
	if awaitsClock && (hasAPart || t.partFits()) {
		if changed := t.tidy(func(d *placement.Draft) { gang.StartClock(d, t.app) }); changed {
			return acted
		}
	}
	if !lacksRoom {
		lack = t.whyNotGathered(awaitsClock)
	} else if awaitsClock && why(lack.Why) != noNode { // even room for a part of it would matter
		lack = noRoom.wait()
	}
	if !awaitsClock {
		lack = t.withEqualGangs(lack)
	}
	if t.wait(lack); why(lack.Why) == noTotal {
		t.wait(totalMayChange.wait())
	}
	if len(t.needs) == 0 {
		t.wait(fitsNoEmptyCluster.wait())
		return stop
	}
	return t.watchingUnlent(goOn)
}

func (t *turn) hasAStuckMember() bool {
	for run := range t.view.Runs(t.app) {
		if run.Stuck() && run.Task().Group() != nil {
			return true
		}
	}
	return false
}

// countRoom returns what a gang waits for, if counting shows that it has no room, free or lent. That spares the attempt,
// which is dear where reservations may give way. Most that wait then share a gate with single tasks.
func (t *turn) countRoom() (_ waits.Wait, lacksRoom bool) {
	countable := len(t.needs) > 0 && t.roomCanBeCounted() && t.view.HoldCount(t.app, placement.Placeholder) == 0
	if !countable || (t.own != nil && t.own.Kind() == placement.Earmark) {
		return waits.Wait{}, false
	}
	if t.own != nil && t.promises.Of(t.own).Outlook == (placement.Outlook{}) && t.own.Node() != nil {
		return waits.Wait{}, false // its own reservation is ready
	}
	if misfit := t.view.AdmitsAll(t.app, t.needs); !misfit.OK() && t.own == nil {
		if w, holds := t.limitHolds(misfit); holds {
			return w, true
		}
	}
	nowhere := t.untilNodeFits()
	if _, known := t.known(nowhere); known && !t.way().IsWider() {
		return nowhere, true
	}
	if !t.view.AnyReservation() {
		if !t.noNodeFits(false) {
			return waits.Wait{}, false
		}
		return t.untilAnyNodeHasRoom(), true
	}
	if !t.view.MightFit(t.needs) {
		return t.untilTotalFits(), true
	}
	switch places, byNode := t.way().Count(t.openNow(t.roomyNodes), t.needs[0], len(t.needs)); {
	case places >= len(t.needs):
		return waits.Wait{}, false
	case places == 0 && t.noNodeFits(true):
		return t.untilAnyNodeHasRoom(), true
	case byNode && t.own != nil && why(nowhere.Why) == noNode: // one that holds nothing shares its count with its equals
		nowhere.Why = uint8(tooFewNodes)
		return nowhere, true
	}
	return noRoom.wait(), true
}

// untilTotalFits returns the wait of a gang that needs more of some resource than all nodes have left.
func (t *turn) untilTotalFits() waits.Wait {
	root, capacity := t.ask.App.Queue, t.view.Capacity()
	for root.Parent != nil {
		root = root.Parent
	}
	for total := range capacity.All() {
		w := noTotal.untilRoomIn(root.Pool, total, t.needs, placement.NoHolds)
		if w.AtMost < units.Raw(total) && units.Raw(t.view.Assume(placement.NoHolds).Taken(root.Pool, total.Name())) > w.AtMost {
			return w
		}
	}
	return noRoom.wait() // no node has that resource
}

// awaitMembersThatBackOff has the turn taken again when a member is back, since it depends on who is there.
func (t *turn) awaitMembersThatBackOff() {
	if t.anyMayBeHeldBack(t.app) {
		t.wait(awaitsAMember.until(t.firstMemberBack(t.ask.App)))
	}
}

// firstMemberBack returns when the first of a gang's members is no longer held back, or the zero time.
func (s *Scheduler) firstMemberBack(a *backlog.App) (back time.Time) {
	for _, ask := range a.Asks {
		if ask.Group != nil && s.now.Before(s.heldBackUntil(ask.Task)) {
			back = timers.Earlier(back, s.heldBackUntil(ask.Task))
		}
	}
	return back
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
		gang.ReplaceAll(d, t.app, t.presentIn(t.app), t.steer(t.set))
	}
	return promoted
}

func (t *turn) takeFreeRoom(d *placement.Draft) bool {
	mark, present, set := d.Mark(), t.presentIn(t.app), t.steer(t.set)
	var lend gang.Lender
	if t.way().IsOpen() {
		lend = t.way().Lend
	}
	if gathered := t.gathering.GatherWith(d, t.needs, set, lend); !gathered {
		return false
	}
	gang.ReplaceAll(d, t.app, present, set)
	// Placeholders that a member has outgrown already would only be given up again.
	outgrown := gang.ReleaseOutgrown(d, t.app, present, set)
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
		if t.view.Admits(t.app, shape).OK() && placement.First(t.openNow(t.set), t.view, shape) != nil {
			return true
		}
	}
	return false
}

// whyNotGathered looks for the strongest reason, which the fewest changes can end and the most gangs share.
func (t *turn) whyNotGathered(awaitsClock bool) waits.Wait {
	constrained := func(b placement.Batch) bool { return isConstrained(b.Need) }
	switch {
	case len(t.needs) > 0 && t.way().IsOpen() && !t.gathering.NeedsMoreRoom(t.view, t.needs):
		return noWayMade.wait()
	case awaitsClock && (t.customSet || slices.ContainsFunc(t.missing, constrained)): // a plug-in may let a part fit at any time
		return noRoomFound.wait()
	case t.view.HoldCount(t.app, placement.Placeholder) > 0: // the members for those must fit too, in whatever shape
		return noRoomFound.wait()
	case len(t.needs) == 0:
		return noRoom.wait()
	case t.own != nil && t.own.Kind() == placement.Earmark && !t.view.MightFit(t.needs) && !awaitsClock:
		return t.untilTotalFits()
	case !t.placesAreAlike():
		if t.gathering.NeedsMoreRoom(t.view, t.needs) {
			return noRoom.wait()
		}
		return noRoomFound.wait()
	case awaitsClock || t.own != nil: // even room for a part of it would matter
		return noRoom.wait()
	case !t.view.MightFit(t.needs):
		return t.untilTotalFits()
	}
	return noRoom.wait()
}

// roomCanBeCounted is placesAreAlike, or the same for places that rules only keep apart. The gang's own holds would then close nodes to it.
func (t *turn) roomCanBeCounted() bool {
	return t.placesAreAlike() || t.alike && !t.customSet && t.own == nil && t.needs[0].Shape().FitsGreedily()
}

// placesAreAlike reports whether all the gang's places fare alike, so that gathering finds a way whenever there is one.
// Unequal places are found by a heuristic, and a user's set or constraint may answer for one by where the others are.
func (t *turn) placesAreAlike() bool {
	return t.alike && !t.customSet && !isConstrained(t.needs[0])
}
