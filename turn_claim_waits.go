package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// A search for victims is dear, so a claim that has missed waits for as little as could turn it.

// awaitAGround has an ask wait until any of the guarantees that it would pass has room for it.
func (t *turn) awaitAGround() {
	if t.miss.Kind == preempt.NoGround {
		t.wait(noGround.wait())
	}
	isAsked := func(e preempt.Excess) bool {
		return slices.ContainsFunc(t.needs, func(n placement.Need) bool { return units.Raw(n.Shape().Demand().Get(e.Amount.Name())) > 0 })
	}
	for _, e := range t.miss.Excesses {
		// While it is above a guarantee in something that it asks for, the rest of that one makes no difference.
		if !isAsked(e) && slices.ContainsFunc(t.miss.Excesses, func(other preempt.Excess) bool { return other.Queue == e.Queue && isAsked(other) }) {
			continue
		}
		counted := placement.VictimsGone | placement.NoReservations
		t.wait(aboveGuarantee.untilRoomIn(e.Queue, boundOn(e.Amount.Name(), e.Queue.Queue().Guarantee()), t.needs, counted))
	}
}

// canAwait reports whether the waits can follow a condition. One without an entitlement also
// needs the wait noNode of stage 1, which must be about the same place and the same nodes as the claim.
func (t *turn) canAwait(c *preempt.Condition) bool {
	return c.Entitlement != nil || (t.has(noNode) && t.own == nil && !t.hasChoice)
}

// awaitCondition has a claim that has missed wait for just what could turn it.
func (t *turn) awaitCondition(c *preempt.Condition, retryAt time.Time) {
	node := roomIsLeaving.wait()
	if c.Entitlement != nil {
		node = noNodeYields.on(waits.Subject{Shape: c.Shape, Entitlement: c.Entitlement, Assume: placement.VictimsGone})
		if node.Priority = c.Priority; t.own != nil || len(c.FairBounds) > 0 { // it sets its own reservation aside, or may take others'
			node.Assume |= placement.NoReservations
		}
	}
	node.Until = retryAt
	t.wait(node)
	for _, level := range c.DownTo {
		t.wait(guaranteeMayFit.at(level))
	}
	for _, level := range c.Above {
		t.wait(victimIsWithin.at(level))
	}
	for _, bound := range c.FairBounds {
		w := tooRichToShare.on(waits.Subject{Pool: bound.Queue, Resource: bound.Asked.Name()})
		w.Asked = units.Raw(bound.Asked)
		t.wait(w)
	}
	for _, queue := range c.Queues {
		t.wait(standingChanges.on(waits.Subject{Pool: queue}))
	}
	if t.gang != nil || len(c.FairBounds) > 0 {
		t.wait(sharesOrDomainsChange.wait())
	}
}

// equalClaims returns the subject that the ask's claim shares with all that fare alike, or none if it is unlike others.
func (t *turn) equalClaims() waits.Subject {
	switch {
	case t.own != nil || t.ownSet || t.observeOnly || slices.Contains(t.gangs.Stalled(t.now), t.app):
		return waits.Subject{}
	case t.ask.IsGang() && !t.has(noRoomFound) && !t.has(noWayMade):
		// Gangs differ too much to share more than that there is nothing to take at all.
		// And if nothing proves that this one lacks room, its claim may succeed with no victim.
		return waits.Subject{Pool: t.ask.App.Queue.Pool}
	case t.gang != nil:
		return waits.Subject{}
	}
	subject := waits.Subject{Shape: t.needs[0].Shape(), Pool: t.ask.App.Queue.Pool, Detail: t.ask.OwnPriority()}
	if t.ask.Evicted {
		subject.Resource = narrowly
	}
	if t.windows.Any() { // which nodes are open follows the run limit
		subject.Resource += t.ask.RunLimit.String()
	}
	if t.view.Admits(t.app, subject.Shape).OK() {
		return subject
	}
	if slices.ContainsFunc(t.ask.App.Pools, bindsAppsApart) {
		return waits.Subject{}
	}
	subject.Resource += underALimit
	return subject
}

// These tell apart the claims that need quota too, and those of evicted work.
const (
	underALimit = "quota"
	narrowly    = "evicted"
)

// afterMiss returns what a claim whose search has failed waits for.
func (t *turn) afterMiss(miss *preempt.Miss, subject waits.Subject) waits.Wait {
	y := noVictims
	switch {
	case miss.Unproven:
		y = noVictimsFound
	case miss.Settled && !t.customSet: // with a user's set, any freed room may bring other nodes
		y = nothingToTake
	}
	if !t.dry && y != noVictimsFound && !t.waits.Awaited(waits.Prospects) { // nobody has been following them
		t.prospects = t.preemption.Prospects(t.view)
	}
	if t.ask.IsGang() && y != nothingToTake { // which is all that gangs share
		subject = waits.Subject{}
	}
	w := y.on(subject)
	w.Until = miss.RetryAt
	return w
}
