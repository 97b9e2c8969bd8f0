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
	if b := t.backoffs.Get(backoff.Start, t.ask.Owner()); b.InForce(t.now) {
		t.wait(backsOff.until(timers.Earlier(b.Until, t.now.Add(b.Length))))
		return stop
	}
	if t.gang != nil {
		if result := t.followGang(); result != goOn {
			return result
		}
	}
	if t.own != nil && t.own.Node() != nil {
		if result := t.useOwnHold(); result != goOn {
			return result
		}
	}
	t.holdOutFor(t.holdOut)
	if t.locality != nil {
		_, holdOut := t.nearest(t.set)
		t.holdOutFor(holdOut)
	}
	return t.place()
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
func (t *turn) place() next {
	// A task with a run limit may borrow from reservations, so only what fails without them surely fails.
	var assume placement.Assumption
	if t.ask.RunLimit > 0 {
		assume = placement.NoReservations
	}
	atBest := t.view.Assume(assume)

	limit := atBest.Admits(t.app, t.ask.Shape)
	if limit.Cause == placement.TooManyApps {
		t.wait(overCap.on(waits.Subject{Pool: limit.Pool}))
		return goOn
	}
	if !limit.OK() && t.own == nil { // with a hold of its own, it may have that quota already
		t.wait(overLimit.untilRoomIn(limit.Pool, limit.Pool.Quota().Max, limit.Short.Name(), t.needs, assume))
		return goOn
	}

	// Most tasks that cannot start need a node to fit their shape, and one search answers for all of them.
	needsAFittingNode := limit.OK() && !t.ownHoldMayBeInTheWay()
	var onlyNode *placement.Node // the one that may fit, if the waits can tell
	if needsAFittingNode && !t.dry && t.waits.AnyForNodes() {
		var told bool
		nowhere := t.untilNodeFits(assume)
		onlyNode, told = t.waits.Nodes(&t.ask.Sleeper, &nowhere)
		if told && onlyNode == nil {
			t.wait(nowhere)
			return goOn
		}
	}

	started, noneFits := t.startSomewhere(atBest, onlyNode)
	// For most tasks, a node that fits is all that it takes.
	takesAnyNode := !t.has(holdsOut) && !t.customSet && t.own == nil && t.ask.Group == nil && t.ask.RunLimit == 0
	switch {
	case started:
		return acted
	case noneFits || (needsAFittingNode && placement.First(t.allNodes, atBest, t.ask.Shape) == nil):
		t.wait(t.untilNodeFits(assume))
	case t.only != nil && (takesAnyNode || t.trial(t.placing(t.set))):
		// It could start, so it has no cause to evict or reserve.
		t.wait(notThisPass.on(t.sharedWithEquals(assume)))
		return stop
	case isConstrained(t.needs[0]):
		t.wait(noRoomFound.on(t.sharedWithEquals(assume)))
	case t.customSet:
		t.wait(notInSet.on(t.sharedWithEquals(assume)))
	default:
		w, ok := t.nobodyLends(t.ask.RunLimit)
		if !ok {
			w = noRoom.wait()
		}
		t.wait(w)
	}
	return goOn
}

// startSomewhere tries to start the ask's task. If it cannot, noneFits says whether it has seen that no node fits the shape.
func (t *turn) startSomewhere(atBest placement.View, onlyNode *placement.Node) (started, noneFits bool) {
	if t.only != nil {
		return t.attempt(t.placing(t.setOfThisPass())), false
	}
	if !t.isPlain() {
		return t.attempt(t.placing(t.set)), false
	}
	// The common case needs no draft to search in.
	node := onlyNode
	if node == nil || t.customSet {
		node = placement.First(t.set, atBest, t.ask.Shape)
	}
	if node == nil {
		return false, !t.customSet // a user's set may have turned a node away
	}
	return t.attempt(func(d *placement.Draft) bool { return d.Place(t.ask.Task, node) == nil }), false
}

// placing returns the change that starts the ask's task in a set.
func (t *turn) placing(set placement.Set) func(*placement.Draft) bool {
	set, _ = t.nearest(set)
	return func(d *placement.Draft) bool { return seat.Task(d, t.ask.Task, set) }
}

// isPlain reports whether nothing but its shape decides which nodes take the ask's task.
func (t *turn) isPlain() bool {
	mayBorrow := t.ask.RunLimit > 0 && t.view.AnyReservation()
	return t.own == nil && t.ask.Group == nil && t.locality == nil && !t.ownSet && !mayBorrow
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

// nobodyLends returns the wait noLoan, if no unreserved room fits the needs' one shape and no
// reservation lends for a run limit. All limits within a factor of two share that wait.
func (t *turn) nobodyLends(limit time.Duration) (_ waits.Wait, ok bool) {
	shape := t.needs[0].Shape()
	if limit == 0 || t.own != nil {
		return waits.Wait{}, false
	}
	if _, noneFits := t.known(noNode.on(waits.Subject{Shape: shape})); !noneFits && placement.First(t.allNodes, t.view, shape) != nil {
		return waits.Wait{}, false
	}
	magnitude := bits.Len64(uint64(limit)) - 1
	if t.trial(func(d *placement.Draft) bool { return d.Lends(1 << magnitude) }) {
		return waits.Wait{}, false
	}
	return noLoan.on(waits.Subject{Shape: shape, Detail: int32(magnitude)}), true
}

func isConstrained(n placement.Need) bool { return len(n.Shape().Constraints()) > 0 }
