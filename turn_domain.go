package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/placement"
)

// stanceOf says whether an ask is bound by its gang's holding out for one domain.
func (s *Scheduler) stanceOf(ask *backlog.Ask) seat.Stance {
	return seat.StanceOf(s.view, ask.App.Handle, ask.Task, s.now)
}

func (t *turn) stance() seat.Stance {
	if t.gang == nil {
		return seat.Stance{}
	}
	return t.stanceOf(t.ask)
}

// holdOutForADomain has the ask take its next turn when its gang stops holding out, if it does. Meanwhile it may evict and reserve.
func (t *turn) holdOutForADomain() {
	if stance := t.stance(); stance.HoldsOut() {
		t.wait(holdsOutForADomain.until(stance.Until))
	}
}

// emptySite is where the ask might go if nothing else were there. For Explain that includes
// where it may go once its gang stops holding out, since waiting does help then.
func (t *turn) emptySite() *reserve.Site {
	if t.oneSite = (reserve.Site{Set: t.set, Custom: t.customSet}); !t.dry {
		t.oneSite.Stance = t.stance()
	}
	return &t.oneSite
}

// missingDomain returns the reason, if any, for which a gang whose groups each have room finds no domain.
func missingDomain(v placement.View, places []placement.Batch) []Reason {
	isBound := func(b placement.Batch) bool { return seat.IsBound(b.Group, seat.Stance{}) }
	if !slices.ContainsFunc(places, isBound) {
		return nil
	}
	needs, counter := gang.Expand(places), new(seat.Counter)
	for _, part := range seat.Parts(needs) {
		if part.Group != nil && len(counter.ForGroup(v, 0, part, nil)) == 0 {
			return []Reason{{Kind: NoDomain, Name: part.Group.Require(), Shape: part.Needs[0].Shape(), Count: len(part.Needs)}}
		}
	}
	if label := needs[0].App().Gang().Require; label != "" && len(counter.Required(v, 0, needs, seat.Stance{})) == 0 {
		return []Reason{{Kind: NoDomain, Name: label}}
	}
	return nil
}
