package berth

import (
	"strconv"

	"github.com/berth-scheduler/berth/internal/waits"
)

// withEqualGangs returns, in place of a wait for room, one that the gang shares with all which counting shows to lack nodes just as it does.
func (t *turn) withEqualGangs(lack waits.Wait) waits.Wait {
	isForASize := why(lack.Why) == noNode || why(lack.Why) == noTotal
	if why(lack.Why) != noRoom && !isForASize {
		return lack
	}
	outline := t.outline()
	if outline == "" {
		return lack
	}
	// Of these the first is shared by more, and the second holds for longer. A wait for a size ends less often than either.
	// But a gang stays where its equals are many, since each move from one wait to another takes a turn.
	despiteReservations := noRoomForItsKind.on(waits.Subject{Resource: outline})
	despiteLoans := noRoomForItsKind.on(waits.Subject{Resource: outline + " for " + strconv.FormatInt(int64(t.runLimit()), 10)})
	switch {
	case t.waits.IsCrowded(&despiteLoans) && t.loansAreTooFew():
		return despiteLoans
	case (!isForASize || t.waits.IsCrowded(&despiteReservations)) && t.gathering.NeedsMoreNodes(t.view, t.needs):
		return despiteReservations
	case !isForASize && t.loansAreTooFew():
		return despiteLoans
	}
	return lack
}

// outline returns a text that is equal for gangs whose room is counted alike, or "" if something sets this one apart.
func (t *turn) outline() string {
	state, _ := t.view.Gang(t.app)
	hasAnything := state.Started() || t.view.LatestHold(t.app) != 0
	if len(t.needs) == 0 || hasAnything || t.hasChoice || t.anyMayBeHeldBack(t.app) {
		return ""
	}
	return t.gangs.Missing(t.app, nil).Outline()
}

// loansAreTooFew reports whether free and lent room is too little for the gang, and for any of its outline and run limit that outranks no reservation.
func (t *turn) loansAreTooFew() bool {
	queueMatters := t.windows.Any() || t.view.AnyLender()
	if queueMatters || !t.view.AnyReservation() || !t.roomCanBeCounted() || t.way().IsWider() {
		return false
	}
	places, _ := t.way().Count(t.roomyNodes, t.needs[0], len(t.needs))
	return places < len(t.needs)
}
