package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// reserve is the stage of the turn in which an ask reserves, if it is the first in its leaf that can.
func (t *turn) reserve() next {
	switch {
	case t.dry:
		t.checkItCouldEverFit()
		return stop
	case t.own != nil && t.own.Node() == nil:
		return t.goOnToNodes()
	case t.own != nil || t.reserveAfter == Never:
		return stop
	case !t.line.Leads(t.ask):
		t.candidate = true // the line wakes it when it has come to the head
		return stop
	}

	// An ask that cannot reserve leaves the line, so that it keeps nobody behind it from reserving.
	if pause := t.backoffs.Get(backoff.Reserve, backoff.Owner{App: t.app}); pause.InForce(t.now) {
		t.wait(reservationPaused.until(pause.Until))
		return stop
	}
	if admitted := t.checkOwnLimits(); !admitted {
		return stop
	}
	reserveAt := t.since.Add(t.reserveAfter)
	tooYoung := t.now.Before(reserveAt)
	// Where more than the cluster decides whether it could ever fit, that takes a look at every node, and waits until it matters.
	canPutOffTheCheck := tooYoung && t.dependsOnOthers()
	if !canPutOffTheCheck {
		if possible := t.checkItCouldEverFit(); !possible {
			return stop
		}
	}
	if tooYoung {
		t.stayAtTheHead(tooYoungToReserve.until(reserveAt))
		return stop
	}

	if made := t.try(t.makeReservation); made {
		return acted
	}
	if t.reserverInSet().HeldUp(t.view, t.needs) {
		t.stayAtTheHead(nothingToReserve.wait())
	} else {
		t.wait(fitsNowhereForNow.wait())
	}
	return stop
}

// goOnToNodes has an ask that has reserved quota reserve nodes, once that quota is there.
func (t *turn) goOnToNodes() next {
	if !holds.AllReady(t.view, t.app, t.ask.Task) {
		return stop
	}
	if made := t.try(func(d *placement.Draft) bool { return t.reserverInSet().Nodes(d, t.needs) }); made {
		return acted
	}
	t.wait(nothingToReserve.wait())
	return stop
}

// makeReservation reserves nodes, or if a queue's limit is in the way, that quota first.
func (t *turn) makeReservation(d *placement.Draft) bool {
	if t.ask.IsGang() {
		gang.StartClock(d, t.app)
	}
	if t.view.AdmitsAll(t.app, t.needs).OK() {
		return t.reserverInSet().Nodes(d, t.needs)
	}
	return t.reserver.Quota(d, t.needs)
}

// bindsAppsApart reports whether a pool may hold back one app of a leaf and not another: it is a user's or a group's, or has a cap.
func bindsAppsApart(pool *placement.Pool) bool {
	quota := pool.Quota()
	return quota.Kind != queue.QueueQuota || quota.MaxApps > 0
}

// checkOwnLimits reports whether the ask is within the limits of its user and its group, and the caps on apps.
// Those are not reserved, since one user at their own limit would take the leaf's only reservation.
func (t *turn) checkOwnLimits() (admitted bool) {
	for _, pool := range t.ask.App.Pools {
		if !bindsAppsApart(pool) {
			continue
		}
		switch misfit := t.view.AdmitsIn(pool, t.app, t.needs); {
		case misfit.Cause == placement.TooManyApps:
			t.wait(capBarsReserving.on(waits.Subject{Pool: pool}))
			return false
		case !misfit.OK() && pool.Quota().Kind != queue.QueueQuota:
			t.wait(limitBarsReserving.untilRoomIn(pool, pool.Quota().Max, misfit.Short.Name(), t.needs, 0))
			return false
		}
	}
	return true
}

// checkItCouldEverFit reports whether the ask might fit an empty cluster and its own limits.
func (t *turn) checkItCouldEverFit() (possible bool) {
	if t.reserverInSet().Possible(t.view, t.needs) {
		return true
	}
	withinLimits := t.view.Assume(placement.EmptyCluster).AdmitsAll(t.app, t.needs).OK()
	switch {
	case !withinLimits:
		t.wait(aboveItsLimit.wait())
	case t.dependsOnOthers():
		t.wait(fitsNowhereForNow.wait())
	case t.ask.IsGang():
		t.wait(fitsNoEmptyCluster.wait())
	default:
		t.wait(fitsNoEmptyNode.on(waits.Subject{Shape: t.ask.Shape, Assume: placement.EmptyCluster}))
	}
	return false
}

// dependsOnOthers reports whether more than the cluster decides if the ask could
// ever fit: a user's set or constraint, or where the rest of its gang is.
func (t *turn) dependsOnOthers() bool {
	tiedToItsGang := t.ask.Group != nil && t.gang.Require != ""
	return tiedToItsGang || t.customSet || slices.ContainsFunc(t.needs, isConstrained)
}

// stayAtTheHead keeps the ask's right to reserve. It must hear of whatever would take that away, so that the right passes on.
func (t *turn) stayAtTheHead(w waits.Wait) {
	t.candidate, t.head = true, true
	t.wait(w)
	for _, pool := range t.ask.App.Pools {
		if bindsAppsApart(pool) {
			t.wait(ownLimitMayFill.on(waits.Subject{Pool: pool}))
		}
	}
}
