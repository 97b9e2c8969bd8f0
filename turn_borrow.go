package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// way returns the reserved room that is open to the ask.
func (t *turn) way() *reserve.Way {
	if !t.knowsWay {
		t.ownWay, t.knowsWay = t.promises.WayFor(t.ask, t.own, t.view.KeptFor(t.needs), t.now), true
		if t.windows.Any() && t.isInItsBooking() {
			t.ownWay.InABooking(t.app.Queue())
		}
	}
	return &t.ownWay
}

// borrow starts the ask's task on reserved room.
func (t *turn) borrow(d *placement.Draft, set placement.Set) bool {
	way := t.way()
	return way.IsOpen() && seat.One(d, placement.NoReservations, t.needs[0], set, func(need placement.Need, n *placement.Node) error {
		return way.Lend(d, need, n, func() error { return d.PlaceAs(need, n) })
	})
}

// borrowBesideOwnHold starts a task on the node that it has reserved, if only other reservations are in its way there or under a limit.
func (t *turn) borrowBesideOwnHold() (started bool) {
	need, n := t.needs[0], t.own.Node()
	if idle, _ := t.view.Assume(placement.NoReservations).State(n); idle.Copies(need.Shape()) == 0 || !t.way().MayTake(n, need) {
		return false
	}
	started = t.attempt(func(d *placement.Draft) bool {
		return t.way().Lend(d, need, n, func() error { return d.PlaceAs(need, n) }) == nil
	})
	if !started {
		t.wait(ownNodeNotLent.wait())
	}
	return started
}

// limitHolds returns the wait for a limit or a cap that does not admit the needs, unless a reservation beneath it may give way.
func (t *turn) limitHolds(misfit placement.Misfit) (_ waits.Wait, ok bool) {
	var assume placement.Assumption
	if misfit.Cause == placement.NotLent {
		return notLent.wait(), !t.way().HasJuniors()
	}
	if t.way().HasJuniors() {
		assume = placement.NoReservations
		if misfit = t.view.Assume(assume).AdmitsAll(t.app, t.needs); misfit.Cause != placement.OverLimit {
			return waits.Wait{}, false
		}
	}
	pool, resource := misfit.Pool, misfit.Short.Name()
	switch {
	case misfit.Cause == placement.TooManyApps:
		return overCap.on(waits.Subject{Pool: pool}), true
	case assume == 0 && t.way().MayPass(pool, resource, t.needs):
		return waits.Wait{}, false
	}
	w := overLimit.untilRoomIn(pool, boundOn(resource, pool.Quota().Max), t.needs, assume)
	w.RunLimit = t.runLimit()
	return w, true
}

// watchingUnlent follows a first stage that has not acted. Where a queue does not lend all, the room that is open to
// the ask also follows others' use, and others' reservations if the queue is its own.
func (t *turn) watchingUnlent(result next) next {
	if result != goOn || !t.view.AnyLender() {
		return result
	}
	switch {
	case t.view.KeptFor(t.needs) != nil:
		t.wait(unlentChanges.wait())
	case t.own != nil && t.view.Ready(t.own).Cause == placement.NotLent:
		t.wait(notLent.wait())
	}
	for _, pool := range t.ask.App.Pools {
		for unlent := range pool.Queue().Unlent().All() {
			if w := beyondUnlent.untilRoomIn(pool, unlent, t.needs, placement.NoReservations); pool.Parent() != nil &&
				units.Raw(t.view.Assume(placement.NoReservations).Taken(pool, unlent.Name())) > w.AtMost {
				t.wait(w)
			}
		}
	}
	return result
}

// leaveOutInterimHolds drops the decisions, from an index on, about reservations that were only a step in making way.
func (s *Scheduler) leaveOutInterimHolds(from int) {
	var interim []placement.HoldID
	for _, d := range s.decisions[from:] {
		if d.Kind == Held && d.Hold.Kind() == placement.Reservation && s.view.Current(d.Hold) == nil {
			interim = append(interim, d.Hold.ID())
		}
	}
	if len(interim) == 0 {
		return
	}
	kept := slices.DeleteFunc(s.decisions[from:], func(d Decision) bool {
		_, isInterim := slices.BinarySearch(interim, holdID(d.Hold))
		return isInterim && d.Kind != Start
	})
	s.decisions = s.decisions[:from+len(kept)]
}

func holdID(h *placement.Hold) placement.HoldID {
	if h == nil {
		return 0
	}
	return h.ID()
}
