package berth

import (
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// checkTime refuses a time that records could not hold.
func checkTime(now time.Time) error {
	if err := input.Now(now); err != nil {
		return &placement.InputError{What: "time", Name: "now", Err: fmt.Errorf("%w: %w", ErrInvalid, err)}
	}
	return nil
}

// orNow returns the last time seen in place of the zero time.
func (s *Scheduler) orNow(t time.Time) time.Time {
	if t.IsZero() {
		return s.now
	}
	return t
}

// followClock has each wait that began after now begin now, so that none outlasts its own length.
func (s *Scheduler) followClock() {
	s.ledger.Rewind(s.now)
	s.backlog.Rewind(s.now)
	s.backlog.FollowClock(s.now)
	for _, app := range s.backoffs.Rewind(s.now) {
		s.backlog.Wake(s.backlog.App(app))
		for run := range s.view.Runs(app) {
			s.victims.Update(run, s.now)
		}
	}
	s.waits.Happened(waits.NewPass)
	if s.windows.Follow(s.now) {
		s.retry()
	}
	if s.windows.Any() || s.backoffs.MayBeRefusing(s.lastPass) { // other nodes, or another order, can turn a heuristic
		s.waits.Happened(waits.AnyChange)
	}
	s.promises.TimePassed(s.now)
	if s.now.Before(s.lastPass) {
		// Delays that had passed are back, reservations lend for longer, and runs are younger.
		s.retry()
	}
	s.lastPass = s.now
}

// applyDeadlines writes off the victims that are stuck, tells of those that are overdue, and applies the deadlines of gangs.
// With a budget it may leave some of those, and says so.
func (s *Scheduler) applyDeadlines(budget int) (all bool) {
	for run := s.victims.PopStuck(s.now); run != nil; run = s.victims.PopStuck(s.now) {
		s.ledger.WriteOff(run.ID())
		s.settle()
	}
	for run := s.victims.PopOverdue(s.now); run != nil; run = s.victims.PopOverdue(s.now) {
		s.decide(Decision{Kind: Overdue, App: run.Task().App(), Run: run})
	}
	for applied := 0; s.gangs.AnyDue(s.now); applied++ {
		if budget > 0 && applied >= max(budget, deadlinesInAnyBudget) {
			return false
		}
		app := s.gangs.PopDue(s.now)
		s.backlog.Touch(s.backlog.App(app)) // so that its timer is set again, even if a plug-in panics
		s.applyDeadline(app)
		s.settle()
	}
	return true
}

// deadlinesInAnyBudget keeps a small budget from making gangs late, unless a great many time out together.
const deadlinesInAnyBudget = 64

func (s *Scheduler) applyDeadline(app *placement.App) {
	// What is ready by the deadline counts, and members that are there take their places first.
	s.apply(func(d *placement.Draft) {
		gang.Promote(d, app)
		gang.ReplaceAll(d, app, s.presentIn(app), s.troubledLast(s.chooseForGang(app).set, nil))
	})
	s.settle()
	if deadline := s.gangs.Deadline(app); deadline.IsZero() || deadline.After(s.now) {
		return
	}
	if app.Gang().Timeout == 0 {
		s.apply(func(d *placement.Draft) { gang.ReleaseUnused(d, app) })
		return
	}
	if s.mayNotGatherYet(s.backlog.App(app)) {
		s.apply(func(d *placement.Draft) { gang.StopClock(d, app) })
		return
	}
	if gang.Complete(s.view, app) || gang.AwaitsVictims(s.view, app) {
		s.apply(func(d *placement.Draft) { gang.Expire(d, app) })
		return
	}
	a := s.backlog.App(app)
	explanation := s.explain(a, a.Asks)
	if len(explanation.Reasons) == 0 { // it has placeholders, and no member yet
		explanation.Reasons = []Reason{{Kind: NotReady}}
	}
	s.stats.Timeouts++
	s.decide(Decision{Kind: TimedOut, App: app, Why: &explanation})
	s.apply(func(d *placement.Draft) { gang.Expire(d, app) })
	s.settle()
	if !app.Gang().Soft {
		s.decide(Decision{Kind: Failed, App: app, Why: &explanation})
	}
}
