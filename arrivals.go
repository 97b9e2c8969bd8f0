package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/placement"
)

// enqueueAdded has a new task wait. One more of many equal members gives its gang no turn, which would list them all again.
func (s *Scheduler) enqueueAdded(t *placement.Task, since time.Time) {
	a := s.backlog.App(t.App())
	if t.Group() == nil || !s.fillsAnAbsentPlace(a, t) {
		s.backlog.Enqueue(a, t, since)
		return
	}
	s.backlog.EnqueueQuietly(a, t, since)
	s.gangs.MembersChanged(a.Handle)
}

// fewAsks is up to how many asks and groups a gang has for which each arrival may look at them all.
const fewAsks = 16

// fillsAnAbsentPlace reports whether a new member would fare just as its place has while it was absent, and others still are.
func (s *Scheduler) fillsAnAbsentPlace(a *backlog.App, t *placement.Task) bool {
	state, _ := s.view.Gang(a.Handle)
	if a.Gang == nil || len(a.Asks) > fewAsks || len(a.Handle.Gang().Groups) > fewAsks || state.Started() || s.view.LatestHold(a.Handle) != 0 || t.Shape() != t.Group().Shape() {
		return false
	}
	limitMatters := t.RunLimit() > 0 && (s.view.AnyReservation() || s.windows.Any())
	labelsMatter := slices.ContainsFunc(a.Handle.Gang().Groups, func(g GroupSpec) bool { return len(g.Rules)+len(g.Constraints) > 0 })
	if limitMatters || labelsMatter || len(s.view.FailedOn(t)) > 0 {
		return false
	}
	waiting := 1
	for _, ask := range a.Asks {
		if !ask.IsGang() && len(ask.Shape.Constraints()) > 0 {
			return false
		}
		if ask.Group == t.Group() {
			waiting += ask.Count
		}
	}
	return waiting < state.Progress(t.Group()).Missing
}
