package berth

import (
	"slices"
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
	if !t.ask.IsOrdinary() {
		if result := t.awaitItsBackOff(); result != goOn {
			return result
		}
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
	if t.gang != nil {
		t.holdOutForADomain()
	}
	if t.locality != nil {
		_, holdOut := t.nearest(t.set)
		t.holdOutFor(holdOut)
	}
	return t.watchingUnlent(t.place())
}

// awaitItsBackOff stops the turn of a task that the host has refused, or whose time has not come.
func (t *turn) awaitItsBackOff() next {
	if b := t.backoffs.Get(backoff.Start, t.ask.Owner()); b.InForce(t.now) {
		t.wait(backsOff.until(timers.Earlier(b.Until, t.now.Add(b.Length))))
		return stop
	}
	if notBefore := t.view.NotBefore(t.ask.Task); t.now.Before(notBefore) {
		return t.awaitItsTime(notBefore)
	}
	return goOn
}

// awaitItsTime has an ask that may not start yet hold nothing meanwhile.
func (t *turn) awaitItsTime(notBefore time.Time) next {
	if t.own != nil && !t.dry {
		return t.giveUp(placement.Cancelled)
	}
	t.wait(tooEarly.until(notBefore))
	return stop
}

// useOwnHold starts a task on its own hold, or gives up one that is ready and yet of no use.
func (t *turn) useOwnHold() next {
	if t.own.Need().Alternative != t.needs[0].Alternative {
		return t.useOwnNodeOtherwise()
	}
	if t.steered && t.own.Kind() == placement.Reservation && t.isClosed(t.own) { // it waits for the window to pass
		return goOn
	}
	task, ready := t.ask.Task, t.view.Ready(t.own).OK()
	// Other devices of the node may be free before the hold's own.
	if ready || len(t.own.Devices()) > 0 {
		if started := t.attempt(func(d *placement.Draft) bool { return d.Place(task, t.own.Node()) == nil }); started {
			return acted
		}
	}
	if !ready && t.own.Kind() == placement.Reservation {
		if started := t.borrowBesideOwnHold(); started {
			return acted
		}
	}
	// The hold itself may be what a constraint objects to.
	if isConstrained(t.needs[0]) {
		started := t.attempt(func(d *placement.Draft) bool {
			holds.Release(d, t.app, task, placement.Cancelled)
			return t.placeIn(d, t.steer(seat.Near(t.view, task, t.set, t.stance())))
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

// useOwnNodeOtherwise starts a task with another alternative than it holds room for, where only that hold is in the way.
func (t *turn) useOwnNodeOtherwise() next {
	if started := t.attempt(func(d *placement.Draft) bool { return d.PlaceAs(t.needs[0], t.own.Node()) == nil }); started {
		return acted
	}
	if t.own.Kind() == placement.Reservation {
		if started := t.borrowBesideOwnHold(); started {
			return acted
		}
	}
	t.wait(ownNodeNotLent.wait())
	return goOn
}

// place starts a task on room that is free or lent.
func (t *turn) place() next {
	limit := t.view.Admits(t.app, t.needs[0].Shape())
	// With a hold of its own, it may have that quota already.
	if limit.Cause == placement.TooManyApps || (!limit.OK() && t.own == nil) {
		if w, holds := t.limitHolds(limit); holds {
			t.wait(w)
			return goOn
		}
	}

	// Most tasks that cannot start need a node to fit their shape, and one search answers for all of them.
	needsAFittingNode := !t.ownHoldMayBeInTheWay()
	var onlyNode *placement.Node // the one that may fit, if the waits can tell
	if needsAFittingNode && !t.dry && t.waits.AnyForNodes() && !t.way().IsWider() {
		var told bool
		nowhere := t.untilNodeFits()
		onlyNode, told = t.waits.Nodes(&t.ask.Sleeper, &nowhere)
		if told && onlyNode == nil {
			t.wait(nowhere)
			return goOn
		}
	}

	started, noneIsFree := t.startSomewhere(onlyNode, limit.OK())
	if started {
		return acted
	}
	mayBorrow := t.way().IsOpen() || !limit.OK()
	// For most tasks, a node that fits is all that it takes.
	fitIsEnough := !t.customSet && t.own == nil && t.ask.Group == nil && !mayBorrow
	takesAnyNode := fitIsEnough && !t.has(holdsOut)
	switch {
	case needsAFittingNode && t.noNodeFits(noneIsFree):
		t.wait(t.untilAnyNodeHasRoom())
	case t.only != nil && t.locality != nil && fitIsEnough && !t.steered && placement.First(t.only, t.view, t.needs[0].Shape()) == nil:
		t.wait(notThisPass.on(waits.Subject{Shape: t.needs[0].Shape()})) // where it would rather go makes no difference then
		return stop
	case t.only != nil && (takesAnyNode || t.trial(t.placing(t.set))):
		// It could start, so it has no cause to evict or reserve.
		t.wait(notThisPass.on(t.sharedWithEquals(mayBorrow)))
		return stop
	case mayBorrow:
		t.wait(noWayMade.wait())
	case isConstrained(t.needs[0]):
		t.wait(noRoomFound.on(t.sharedWithEquals(mayBorrow)))
	case t.customSet:
		t.wait(notInSet.on(t.sharedWithEquals(mayBorrow)))
	default:
		t.wait(noRoom.wait())
	}
	return goOn
}

// noNodeFits reports whether no node has free or lent room for the ask's first place. It may be known that none has free room.
func (t *turn) noNodeFits(noneIsFree bool) bool {
	need, open := t.needs[0], t.openNow(t.allNodes)
	if !noneIsFree && placement.First(open, t.view, need.Shape()) != nil {
		return false
	}
	return !t.way().IsOpen() || !t.way().MayTakeAny(open, need.Shape(), need)
}

// startSomewhere tries to start the ask's task. If it cannot, noneIsFree says whether it has seen that no node has free room for the shape.
func (t *turn) startSomewhere(onlyNode *placement.Node, admitted bool) (started, noneIsFree bool) {
	if t.only != nil {
		return t.attempt(t.placing(t.setOfThisPass())), false
	}
	if !t.isPlain() || !admitted {
		return t.attempt(t.placing(t.set)), false
	}
	// The common case needs no draft to search in.
	node := onlyNode
	if node == nil || t.customSet {
		node = placement.First(t.set, t.view, t.needs[0].Shape())
	} else if state, _ := t.view.State(node); !state.Fits(t.needs[0].Shape()) {
		node = nil
	}
	if node != nil {
		return t.attempt(func(d *placement.Draft) bool { return d.PlaceAs(t.needs[0], node) == nil }), false
	}
	set := t.set
	if onlyNode != nil && !t.customSet {
		set = placement.Among(set, onlyNode.Name())
	}
	started = t.way().IsOpen() && t.attempt(func(d *placement.Draft) bool { return t.borrow(d, set) })
	return started, !t.customSet // a user's set may have turned a node away
}

// placing returns the change that starts the ask's task in a set: on free room, or else on room that is reserved.
func (t *turn) placing(set placement.Set) func(*placement.Draft) bool {
	set, _ = t.nearest(set)
	set = t.steer(set)
	return func(d *placement.Draft) bool { return t.placeIn(d, set) }
}

func (t *turn) placeIn(d *placement.Draft, set placement.Set) bool {
	onFreeRoom := seat.One(d, 0, t.needs[0], set, func(need placement.Need, n *placement.Node) error { return d.PlaceAs(need, n) })
	return onFreeRoom || t.borrow(d, set)
}

// isPlain reports whether nothing but its shape decides which free nodes take the ask's task.
func (t *turn) isPlain() bool {
	return t.own == nil && t.ask.Group == nil && t.locality == nil && !t.ownSet && !t.steered
}

// sharedWithEquals returns the subject of a wait that holds for every plain task of the shape, or none if the task is not plain.
func (t *turn) sharedWithEquals(mayBorrow bool) waits.Subject {
	if mayBorrow || !t.isPlain() {
		return waits.Subject{}
	}
	return waits.Subject{Shape: t.needs[0].Shape()}
}

// ownHoldMayBeInTheWay reports whether a node might take the task although none fits its shape:
// a constraint may object to the task's own hold, and its earmark may lack only a loan of quota.
func (t *turn) ownHoldMayBeInTheWay() bool {
	if t.own == nil {
		return false
	}
	mayBorrowForIt := t.own.Kind() == placement.Earmark && slices.ContainsFunc(t.ask.App.Pools, (*placement.Pool).Bounded)
	return mayBorrowForIt || isConstrained(t.needs[0])
}

// untilAnyNodeHasRoom is untilNodeFits, but leaves constraints out while room alone is lacking. Each
// constraint needs a gate of its own, and on a full cluster every freed node would be offered to them all.
func (t *turn) untilAnyNodeHasRoom() waits.Wait {
	need := t.needs[0]
	bare := need.Shape().Unconstrained()
	if bare == need.Shape() || placement.First(t.roomyNodes, t.view, bare) != nil || (t.way().IsOpen() && t.way().MayTakeAny(t.roomyNodes, bare, need)) {
		return t.untilNodeFits()
	}
	return t.untilNodeTakes(bare)
}

// untilNodeFits returns the wait until any node has free or lent room for the ask's first place.
func (t *turn) untilNodeFits() waits.Wait { return t.untilNodeTakes(t.needs[0].Shape()) }

func (t *turn) untilNodeTakes(shape *placement.Shape) waits.Wait {
	subject := waits.Subject{Shape: shape}
	for _, c := range subject.Shape.Constraints() {
		if c.Scope != placement.ScopeCluster {
			continue
		}
		if t.way().IsOpen() || t.windows.Any() { // equal shapes may have other loans, or other nodes
			subject = waits.Subject{}
		}
		return noNodeAllows.on(subject) // any change may make one fit
	}
	if hasBooked, _ := t.windows.Booked(t.app.Queue(), t.now); hasBooked {
		subject.Pool = t.ask.App.Queue.Pool
	}
	w := noNode.on(subject)
	w.RunLimit = t.runLimit()
	return w
}

func isConstrained(n placement.Need) bool { return len(n.Shape().Constraints()) > 0 }
