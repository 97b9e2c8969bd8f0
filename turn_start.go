package berth

import (
	"math/bits"
	"time"

	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// start is the first stage of the turn of a single task, which may be a gang's member.
func (t *turn) start() next {
	task := t.ask.Task
	if b := t.backoffs.Get(backoff.Start, t.ask.Owner()); b.InForce(t.now) {
		t.wait(backsOff.until(timers.Earlier(b.Until, t.now.Add(b.Length))))
		return rest
	}
	if t.app.Gang() != nil {
		if result := t.followGang(); result != goOn {
			return result
		}
	}
	if t.own != nil && t.own.Node() != nil {
		if result := t.useOwnHold(); result != goOn {
			return result
		}
	}
	furthest, remaining := placement.Anywhere, time.Duration(0)
	if locality := task.Locality(); locality != nil {
		furthest, remaining = locality.Accepts(t.now.Sub(t.since))
	}
	if remaining > 0 {
		t.wait(holdsOutForLocality.until(t.now.Add(remaining)))
	}
	result := t.place(furthest)
	if result == goOn && remaining > 0 { // it is only being choosy
		return rest
	}
	return result
}

// useOwnHold starts a task on its own hold, or gives up one that is ready and yet of no use.
func (t *turn) useOwnHold() next {
	task, ready := t.ask.Task, t.view.Ready(t.own).OK()
	// Other devices of the node may be free before the hold's own.
	if ready || len(t.own.Devices()) > 0 {
		if started := t.attempt(func(d *placement.Draft) bool { return d.Place(task, t.own.Node()) == nil }); started {
			return acted
		}
	}
	// The hold itself may be what a constraint objects to.
	if isConstrained(t.needs[0]) {
		started := t.attempt(func(d *placement.Draft) bool {
			holds.Release(d, t.app, task, placement.Cancelled)
			return seat.Task(d, task, seat.Near(t.view, task, t.set))
		})
		if started {
			return acted
		}
	}
	// A constraint that says no to a ready hold may be about a victim that is still leaving.
	if !ready || t.dry || t.victims.AnyFor(t.app) {
		return goOn
	}
	t.holdWasOfNoUse(t.ask.Owner())
	return t.giveUp(placement.Lost)
}

// place starts a task on room that is free or lent.
func (t *turn) place(furthest placement.Nearness) next {
	task, shape := t.ask.Task, t.ask.Shape
	// A task with a run limit may borrow from reservations, so only what fails without them surely fails.
	var assume placement.Assumption
	if t.ask.RunLimit > 0 {
		assume = placement.NoReservations
	}
	atBest := t.view.Assume(assume)

	limit := atBest.Admits(t.app, shape)
	if limit.Cause == placement.TooManyApps {
		t.wait(overCap.on(waits.Subject{Pool: limit.Pool}))
		return goOn
	}
	if !limit.OK() && t.own == nil {
		t.wait(overLimit.untilRoomIn(limit.Pool, limit.Pool.Quota().Max, limit.Short.Name(), t.needs, assume))
		return goOn
	}

	nowhere := t.untilNodeFits(assume)
	nodesTellAll := limit.OK() && !t.ownHoldMayBeInTheWay()
	if nodesTellAll && t.known(&nowhere) {
		t.wait(nowhere)
		return goOn
	}
	if t.isPlain() && t.only == nil { // the common case, which needs no draft to search in
		node := placement.First(t.set, atBest, shape)
		if node == nil && !t.customSet {
			t.wait(nowhere)
			return goOn
		}
		if node != nil && t.attempt(func(d *placement.Draft) bool { return d.Place(task, node) == nil }) {
			return acted
		}
	} else {
		set := t.set
		if t.only != nil {
			set = t.only
		}
		if started := t.attempt(t.placing(set, furthest)); started {
			return acted
		}
	}

	switch {
	case nodesTellAll && placement.First(t.allNodes, atBest, shape) == nil:
		t.wait(nowhere)
	case t.only != nil && t.trial(t.placing(t.set, furthest)):
		// It could start, so it has no cause to evict or reserve.
		t.wait(notThisPass.on(t.sharedWithEquals(assume)))
		return rest
	case !t.isSearchComplete():
		t.wait(noRoomFound.on(t.sharedWithEquals(assume)))
	default:
		t.wait(t.withoutLoan(noRoom.wait(), t.ask.RunLimit))
	}
	return goOn
}

// placing returns the change that starts the ask's task in a set.
func (t *turn) placing(set placement.Set, furthest placement.Nearness) func(*placement.Draft) bool {
	task := t.ask.Task
	set = seat.Near(t.view, task, set)
	if locality := task.Locality(); locality != nil {
		set = locality.Narrow(t.view, set, furthest)
	}
	return func(d *placement.Draft) bool { return seat.Task(d, task, set) }
}

// isPlain reports whether nothing but its shape decides which nodes take the ask's task.
func (t *turn) isPlain() bool {
	mayBorrow := t.ask.RunLimit > 0 && t.view.AnyReservation()
	return t.own == nil && t.ask.Group == nil && t.ask.Task.Locality() == nil && !mayBorrow
}

// sharedWithEquals returns the subject of a wait that holds for every plain task of the shape, or none if the task is not plain.
func (t *turn) sharedWithEquals(assume placement.Assumption) waits.Subject {
	if !t.isPlain() {
		return waits.Subject{}
	}
	return waits.Subject{Shape: t.ask.Shape, Assume: assume}
}

// ownHoldMayBeInTheWay reports whether a node might take the task although none fits its shape:
// a constraint may object to the task's own hold, and its earmark may lack only a loan.
func (t *turn) ownHoldMayBeInTheWay() bool {
	if t.own == nil {
		return false
	}
	mayBorrowForIt := t.own.Kind() == placement.Earmark && t.ask.RunLimit > 0
	return mayBorrowForIt || isConstrained(t.needs[0])
}

// untilNodeFits returns the wait until any node fits the ask's shape.
func (t *turn) untilNodeFits(assume placement.Assumption) waits.Wait {
	subject := waits.Subject{Shape: t.ask.Shape, Assume: assume}
	for _, c := range t.ask.Shape.Constraints() {
		if c.Scope == placement.ScopeCluster { // then any change may make one fit
			return noNodeAllows.on(subject)
		}
	}
	return noNode.on(subject)
}

// withoutLoan returns the wait, if it holds, that only reserved room fits the needs' one shape and that nobody
// lends for a run limit. All limits within a factor of two share that. If it does not hold, it returns otherwise.
func (t *turn) withoutLoan(otherwise waits.Wait, limit time.Duration) waits.Wait {
	shape := t.needs[0].Shape()
	if limit == 0 || t.own != nil {
		return otherwise
	}
	unreserved := noNode.on(waits.Subject{Shape: shape})
	if !t.known(&unreserved) && placement.First(t.allNodes, t.view, shape) != nil {
		return otherwise
	}
	magnitude := bits.Len64(uint64(limit)) - 1
	if t.trial(func(d *placement.Draft) bool { return d.Lends(1 << magnitude) }) {
		return otherwise
	}
	return noLoan.on(waits.Subject{Shape: shape, Detail: int32(magnitude)})
}

func isConstrained(n placement.Need) bool { return len(n.Shape().Constraints()) > 0 }
