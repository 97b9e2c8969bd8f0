package berth

import (
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// move makes room by moving runs, which needs no ground and so comes before any other claim.
func (t *turn) move() (_ next, found bool) {
	// Moves free no quota.
	if misfit := t.view.Assume(placement.NoReservations).AdmitsAll(t.app, t.needs); misfit.Cause == placement.OverLimit {
		t.wait(noQuotaToMove.untilRoomIn(misfit.Pool, boundOn(misfit.Short.Name(), misfit.Pool.Quota().Max), t.needs, placement.NoReservations))
		return goOn, false
	}
	var subject waits.Subject
	if !t.ask.IsGang() && t.gang == nil && t.config.SetFor == nil {
		subject = t.equalClaims()
	}
	for _, y := range [...]why{noRoomToMove, noMovesFound} {
		if w, isKnown := t.known(y.on(subject)); isKnown {
			t.wait(w)
			return goOn, false
		}
	}
	result, miss := t.search(t.preemption.Move)
	switch {
	case miss == nil:
	case miss.Unproven:
		w := noMovesFound.on(subject)
		w.Until = miss.RetryAt
		t.wait(w)
	default:
		t.wait(noRoomToMove.on(subject))
	}
	return result, miss == nil
}
