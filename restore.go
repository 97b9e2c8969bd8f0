package berth

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/gangwatch"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/victims"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// Restore returns a Scheduler that goes on from a host's facts, which may be in any order
// but for each app's tasks. Facts beat policy, as [placement.Restore] describes. Deadlines that
// passed in the meantime take effect in the first pass, which also releases the
// holds that could not be kept.
//
// From all of [Scheduler.Facts], it makes the decisions that the old Scheduler would
// have made. Besides those it says again what still holds: Ready, Overdue, Failed, WouldEvict and Waiting.
func Restore(now time.Time, config Config, facts Facts) (*Scheduler, error) {
	s := new(Scheduler)
	var err error
	s.opened.Do(func() { err = s.restore(now, config, facts) })
	if err != nil {
		return nil, err
	}
	s.settle()
	return s, nil
}

func (s *Scheduler) restore(now time.Time, config Config, facts Facts) (err error) {
	if s.settings, err = config.settings(); err != nil {
		return err
	}
	if s.ledger, err = placement.Restore(now, placement.Config{Queues: config.Queues, Observe: s.observe}, facts); err != nil {
		return err
	}
	if err := s.backoffs.Restore(s.ledger, facts.Backoffs); err != nil {
		return err
	}
	s.now, s.view = now, s.ledger.View()
	s.makeOwners()
	// The order of the records must not show in that of the decisions.
	specs := make([]*AppSpec, len(facts.Apps))
	for i := range specs {
		specs[i] = &facts.Apps[i]
	}
	slices.SortFunc(specs, func(a, b *AppSpec) int { return cmp.Compare(a.ID, b.ID) })
	for handle := range s.view.Apps() { // by id, as specs is
		s.addApp(handle, specs[0].Tasks)
		s.resume(handle)
		specs = specs[1:]
	}
	return nil
}

func (s *Scheduler) makeOwners() {
	order := new(rank.Tree)
	s.waits = waits.New(order, s.view)
	s.backlog = backlog.New(order, s.waits, &s.backoffs, s.view)
	s.holds = holds.New(s.view)
	s.victims = victims.New(&s.backoffs, s.grace)
	s.gangs = gangwatch.New(s.view, s.reserveFor)
	s.line = reserve.NewLine(order, s.waits, s.view)
	s.reserver = reserve.New(s.set, s.reserveFor)
	s.preemption.Pending = s.backlog.Pending
	s.reports = waitReports{view: s.view, backlog: s.backlog, apps: map[*backlog.App]bool{}, queues: map[string]bool{}}
}

// resume follows the victims and the holds of a restored app, and says again what the host may not have acted on.
func (s *Scheduler) resume(app *placement.App) {
	for run := range s.view.Runs(app) {
		s.victims.Update(run, s.now)
		_, leaving := run.Eviction()
		if leaving && s.backoffs.Get(backoff.Overdue, backoff.Of(run.Task())).InForce(s.now) {
			s.decide(Decision{Kind: Overdue, App: app, Run: run})
		}
	}
	for _, h := range s.view.Holds(app) {
		s.watch(h)
	}
	if state, isGang := s.view.Gang(app); isGang && state.Clock().Phase == placement.Broken {
		s.decide(Decision{Kind: Failed, App: app, Why: new(s.explain(s.backlog.App(app), nil))})
	}
}

// Facts returns all of the Scheduler's state, which is all that [Restore] needs.
func (s *Scheduler) Facts() Facts {
	s.lock()
	defer s.mu.Unlock()
	return s.facts()
}

func (s *Scheduler) facts() Facts {
	facts := s.view.Facts()
	facts.Backoffs = s.backoffs.Records()
	apps := facts.Apps
	for app := range s.view.Apps() { // the view lists apps and tasks in the order of its facts
		specs := apps[0].Tasks
		for t := range s.view.Tasks(app) {
			specs[0].Since, specs = s.backlog.Since(t), specs[1:]
		}
		apps = apps[1:]
	}
	return facts
}

// Fork returns an independent copy: given the same calls, both make the same decisions, with the
// same ids, and neither affects the other. The copy has handles of its own, and the same plug-ins and Values.
// It has yet to find out what waits, so [Scheduler.NextWake] asks for a pass at once.
func (s *Scheduler) Fork() *Scheduler {
	s.lock()
	defer s.mu.Unlock()
	s.settle()
	config := s.config
	config.Queues = s.view.Queues()
	// Restored at the zero time, a time that is zero stays so.
	fork := new(Scheduler)
	fork.opened.Do(func() {
		if err := fork.restore(time.Time{}, config, s.facts()); err != nil {
			panic(fmt.Sprintf("berth: a Scheduler's own facts are refused: %v", err))
		}
	})
	fork.now = s.now
	fork.settle()

	// Unlike a restart, a fork says nothing again.
	fork.decisions, fork.stats, fork.unfinished = nil, s.stats, true
	for _, d := range s.decisions {
		fork.decisions = append(fork.decisions, s.withHandlesOf(fork, d))
	}
	for a := range s.backlog.Apps {
		s.copyWhatWasTold(a, fork)
	}
	return fork
}

// withHandlesOf returns a decision with the fork's handles for whatever is still there. The rest can only be read.
func (s *Scheduler) withHandlesOf(fork *Scheduler, d Decision) Decision {
	if s.view.App(d.App.ID()) != d.App {
		return d
	}
	d.App = fork.view.App(d.App.ID())
	if d.Run != nil && s.ledger.Run(d.Run.ID()) == d.Run {
		d.Run = fork.ledger.Run(d.Run.ID())
	}
	if d.Hold != nil && s.view.Current(d.Hold) == d.Hold {
		own := fork.view.Holds(d.App)
		d.Hold = own[slices.IndexFunc(own, func(h *placement.Hold) bool { return h.ID() == d.Hold.ID() })]
	}
	return d
}

func (s *Scheduler) copyWhatWasTold(a *backlog.App, fork *Scheduler) {
	for _, h := range s.view.Holds(a.Handle) {
		if !s.holds.Watches(h.ID()) {
			fork.holds.Forget(h.ID())
		}
	}
	for _, ask := range a.Asks {
		if ask.Notes == nil {
			continue
		}
		twin := fork.backlog.App(fork.view.App(a.Handle.ID())).Gang
		if !ask.IsGang() {
			twin = fork.backlog.AskFor(fork.ledger.Task(a.Handle.ID(), ask.Task.ID()))
		}
		twin.Notes = new(*toldOf(ask))
	}
}
