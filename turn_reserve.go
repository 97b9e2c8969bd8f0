package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// reserve is the stage of the turn in which an ask reserves. A reservation grows in steps, each once the last is ready:
// its user's limits, its group's, its queues', and then nodes. It leaves out the limits that are not in its way.
func (t *turn) reserve() next {
	switch {
	case t.dry:
		t.checkItCouldEverFit()
		return stop
	case t.own != nil && t.own.Node() != nil:
		return t.moveReservation()
	case t.own != nil && !t.quotaIsReady():
		return stop
	case t.own != nil:
		return t.extendReservation()
	case t.reserveAfter == Never:
		return stop
	}
	return t.standInLine()
}

func (t *turn) moveReservation() next {
	promise := t.promises.Of(t.own)
	if !promise.MayMove() {
		return stop
	}
	if moved := t.try(func(d *placement.Draft) bool { return t.promises.Move(d, promise) }); moved {
		return acted
	}
	if promise.MayMove() { // a node seemed better, and was not
		t.wait(notMoved.wait())
	}
	return stop
}

// quotaIsReady reports whether the ask has reserved quota alone, and all of it is there.
func (t *turn) quotaIsReady() bool {
	return t.own.Node() == nil && holds.AllReady(t.view, t.app, t.ask.Task)
}

// standInLine has an ask that holds nothing reserve, if it is the first of its lane and its time has come.
func (t *turn) standInLine() next {
	evicted := t.wasEvicted(t.ask)
	t.stand.Key = t.line.KeyOf(t.ask, t.needs, evicted)
	if !t.line.Leads(t.ask, t.stand.Key) {
		t.stand.InLane = true // the line wakes it when it has come to the head
		return stop
	}

	// An ask that cannot reserve leaves the line, so that it keeps nobody behind it from reserving.
	if pause := t.backoffs.Get(backoff.Reserve, backoff.Owner{App: t.app}); pause.InForce(t.now) {
		t.wait(reservationPaused.until(pause.Until))
		return stop
	}
	if admitted := t.checkCaps() && t.checkNodesOpenSoon(); !admitted {
		return stop
	}
	reserveAt := t.since.Add(t.reserveAfter)
	tooYoung := t.now.Before(reserveAt) && !evicted
	step := t.nextStep()
	behindOthers := step.BlockAll || step.Block && !step.Overtook
	// Where more than the cluster decides whether it could ever fit, that takes a look at every node, and waits until it matters.
	canPutOffTheCheck := (tooYoung || behindOthers) && t.dependsOnOthers()
	if !canPutOffTheCheck {
		if possible := t.checkItCouldEverFit() && t.checkItFitsBesideItsGang(); !possible {
			return stop
		}
	}
	if behindOthers {
		t.stayAtTheHead(behindReservations.on(waits.Subject{Pool: t.ask.App.Queue.Pool}))
		return stop
	}
	if tooYoung {
		t.stayAtTheHead(tooYoungToReserve.until(reserveAt))
		return stop
	}

	if step.Block {
		t.stayAtTheHead(t.waitBehindLaterWork(&step))
		return stop
	}
	if richer := t.line.RicherQueue(t.ask, t.stand.Key); richer != nil {
		t.stayAtTheHead(aboveItsShare.on(waits.Subject{Pool: richer}))
		return stop
	}
	switch made, obstacle := t.takeStep(&step); {
	case made:
		return acted
	case obstacle == reserve.OthersReservations || obstacle == reserve.FirmHolds:
		t.stayAtTheHead(nothingToReserve.wait())
	default:
		t.wait(nothingToReserve.wait())
	}
	return stop
}

// lacksOnlyNodes reports whether a blocked ask has waited for long enough to reserve, and is within its limits.
func (s *Scheduler) lacksOnlyNodes(ask *backlog.Ask) bool {
	app := ask.App.Handle
	switch {
	case s.now.Before(s.backlog.WaitingSince(ask).Add(s.reserveAfter)):
		return false
	case ask.IsGang():
		return s.view.AdmitsBatches(app, s.gangs.Missing(app, s.presentIn(app)).Batches).OK()
	}
	return s.view.Admits(app, ask.Shape).OK()
}

// extendReservation has an ask whose quota is ready take the next step. While only other
// reservations are in its way it does not expire, since each of those has a bound of its own.
func (t *turn) extendReservation() next {
	t.stand.Key = t.line.KeyOf(t.ask, t.needs, false)
	step := t.nextStep()
	if step.Block && !step.Overtook { // its user's other work should not wait for that too
		return t.giveUp(placement.Cancelled)
	}
	if step.Block {
		t.wait(t.waitBehindLaterWork(&step))
		t.watchOwnLimits()
		return stop
	}
	made, obstacle := t.takeStep(&step)
	if made {
		return acted
	}
	t.wait(nothingToReserve.wait())
	if obstacle != reserve.OthersReservations {
		if result := t.awaitExpiry(); result == acted {
			return acted
		}
	}
	return stop
}

// waitBehindLaterWork has an ask that cannot take a reservation over keep its leaf from making more in its way.
func (t *turn) waitBehindLaterWork(s *step) waits.Wait {
	t.stand.HeldUp, t.stand.ByItsLeaf = true, true
	if s.isPersonal() {
		t.stand.Limit = s.limit
	}
	if t.dependsOnOthers() {
		return nothingToReserve.wait()
	}
	return behindLaterWork.on(waits.Subject{Pool: t.ask.App.Queue.Pool})
}

// bindsAppsApart reports whether a pool may hold back one app of a leaf and not another: it is a user's or a group's, or has a cap.
func bindsAppsApart(pool *placement.Pool) bool {
	quota := pool.Quota()
	return quota.Kind != queue.QueueQuota || quota.MaxApps > 0
}

// checkCaps reports whether the caps on running apps admit the ask's, or might once a reservation that it outranks has gone.
func (t *turn) checkCaps() (admitted bool) {
	for _, pool := range t.ask.App.Pools {
		if pool.Quota().MaxApps > 0 && t.view.AdmitsIn(pool, t.app, t.needs).Cause == placement.TooManyApps && !t.way().HasJuniors() {
			t.wait(capBarsReserving.on(waits.Subject{Pool: pool}))
			return false
		}
	}
	return true
}

// checkItCouldEverFit reports whether the ask might fit an empty cluster and its own limits.
func (t *turn) checkItCouldEverFit() (possible bool) {
	if t.reserver.Possible(t.view, t.needs, t.emptySite()) {
		return true
	}
	switch limit := t.view.Assume(placement.EmptyCluster).AdmitsAll(t.app, t.needs); {
	case limit.Cause == placement.NotLent:
		t.wait(fitsNoEmptyCluster.wait())
	case !limit.OK():
		t.wait(aboveItsLimit.wait())
	case len(t.needs) == 1 && t.dependsOnOthers(): // several are only counted, in which no plug-in has a say
		t.wait(fitsNowhereForNow.wait())
	case t.ask.IsGang():
		t.wait(fitsNoEmptyCluster.wait())
	default:
		t.wait(fitsNoEmptyNode.on(waits.Subject{Shape: t.needs[0].Shape(), Assume: placement.EmptyCluster}))
	}
	return false
}

// checkItFitsBesideItsGang reports whether the ask could do without the end of its own gang's members, which nobody would gain by.
func (t *turn) checkItFitsBesideItsGang() (possible bool) {
	switch {
	case t.reserver.FitsBesideItsGang(t.view, t.needs, t.emptySite()):
		return true
	case t.dependsOnOthers():
		t.wait(fitsNowhereForNow.wait())
	default:
		t.wait(fitsOnlyInItsGangsPlace.wait())
	}
	return false
}

// dependsOnOthers reports whether more than the cluster decides if the ask could
// ever fit: a user's set or constraint, or where the rest of its gang is.
func (t *turn) dependsOnOthers() bool {
	tiedToItsGang := seat.IsBound(t.ask.Group, t.stance())
	return tiedToItsGang || t.customSet || slices.ContainsFunc(t.needs, isConstrained)
}

// stayAtTheHead keeps the ask's right to reserve. It must hear of whatever would take that away, so that the right passes on.
func (t *turn) stayAtTheHead(w waits.Wait) {
	t.stand.InLane, t.stand.Head = true, true
	t.wait(w)
	t.watchOwnLimits()
	if t.windows.Any() {
		t.wait(windowsMayClose.wait())
	}
}

// watchOwnLimits has the turn taken again when a change under a limit may give the ask another step, or other rivals.
func (t *turn) watchOwnLimits() {
	for _, pool := range t.ask.App.Pools {
		if bindsAppsApart(pool) {
			t.wait(ownLimitChanges.on(waits.Subject{Pool: pool}))
		}
	}
	if !t.has(behindReservations) || !t.promises.GoesBySeniority(t.ask.App.Queue) { // or else no new one can have overtaken it
		t.wait(rivalMayCome.on(waits.Subject{Pool: t.ask.App.Queue.Pool}))
	}
}
