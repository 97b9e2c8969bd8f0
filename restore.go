package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/drains"
	"github.com/berth-scheduler/berth/internal/gangwatch"
	"github.com/berth-scheduler/berth/internal/history"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/victims"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/internal/windows"
	"github.com/berth-scheduler/berth/placement"
)

// Restore returns a Scheduler that goes on from a host's facts, which may be in any order
// but for each app's tasks. Facts beat policy, as [placement.Restore] describes. Deadlines that
// passed in the meantime take effect in the first pass, which also releases the
// holds that could not be kept.
//
// From all of [Scheduler.Facts], it makes the decisions that the old Scheduler would
// have made. Besides those it says again what still holds: Evict, Ready, Overdue, Failed, WouldEvict and Waiting.
//
// It counts a run that is above a limit or on an unknown node, and keeps an app whose queue the tree lacks in
// a draining one. It ignores a record of a hold, a gang or a back-off whose owner has gone. A hold on an
// unknown or cordoned node, or one that can never be ready, ends as Lost.
//
// It returns an error for a run of an unknown task, two runs of one task, a repeated or provisional id, and a
// Version of a later release. So it does for a constraint without Allows, so that no rule is lost unnoticed.
func Restore(now time.Time, config Config, facts Facts) (*Scheduler, error) {
	s := new(Scheduler)
	var err error
	s.opened.Do(func() { err = s.restore(now, config, facts) })
	if err != nil {
		return nil, err
	}
	s.settleDecisions()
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
	s.now, s.view, s.history = now, s.ledger.View(), history.New()
	if err := s.history.Restore(s.view, facts.History); err != nil {
		return err
	}
	s.saver.stream.Inherit(facts.Keys)
	s.makeOwners()
	// The order of the records must not show in that of the decisions.
	specs := make([]*AppSpec, len(facts.Apps))
	for i := range specs {
		specs[i] = &facts.Apps[i]
	}
	slices.SortFunc(specs, func(a, b *AppSpec) int { return cmp.Compare(a.ID, b.ID) })
	for handle := range s.view.Apps() { // by id, as specs is
		s.enqueuePending(s.addApp(handle), specs[0].Tasks)
		s.resume(handle)
		specs = specs[1:]
	}
	s.backlog.RememberAll(now)
	s.promises.Reset()
	return nil
}

func (s *Scheduler) makeOwners() {
	order := new(rank.Tree)
	s.waits = waits.New(order, s.view)
	s.waits.Planner = &s.preemption
	s.backlog = backlog.New(order, s.waits, &s.backoffs, s.history, s.view,
		backlog.Policy{Rank: s.config.Rank, Reranked: s.reranked, Reordered: s.reordered,
			PendingChanged: s.preemption.PendingChanged, EachTaskAlone: s.config.SetFor != nil})
	s.holds = holds.New(s.view)
	s.victims = victims.New(&s.backoffs, s.grace, s.reserveFor)
	s.gangs = gangwatch.New(s.view, s.reserveFor)
	s.reserver = reserve.New(s.reserveFor)
	s.drains, s.windows = drains.New(&s.backoffs, s.grace), &windows.Calendar{Patience: windowPatience * min(s.reserveFor, Never/windowPatience)}
	for n := range s.view.Nodes() {
		s.drains.Follow(n.Node())
		s.windows.ReplaceNode(nil, n.Node())
	}
	s.promises = reserve.NewPromises(s.view, order, s.waits, s.backlog, s.reserver,
		reserve.Policy{SiteOf: s.siteOf, IsOverdue: s.isOverdue, LacksOnlyNodes: s.lacksOnlyNodes,
			Depth: s.reserveDepth, Ranked: s.config.Rank != nil, Windows: s.windows})
	s.line = reserve.NewLine(s.promises)
	s.preemption.Pending, s.preemption.ReportsPending = s.backlog.Pending, true
	s.reports = waitReports{view: s.view, backlog: s.backlog, queues: map[string]bool{}}
}

// resume follows the victims and the holds of a restored app, and says again what the host may not have acted on.
func (s *Scheduler) resume(app *placement.App) {
	for run := range s.view.Runs(app) {
		s.victims.Update(run, s.now)
		if _, leaving := run.Eviction(); !leaving {
			continue
		}
		s.decide(Decision{Kind: Evict, App: app, Run: run})
		if s.backoffs.Get(backoff.Overdue, backoff.Of(run.Task())).InForce(s.now) {
			s.decide(Decision{Kind: Overdue, App: app, Run: run})
		}
	}
	for _, h := range s.view.Holds(app) {
		s.watch(h)
	}
	if app.Stopped() {
		s.toRemove = append(s.toRemove, app)
	} else if state, isGang := s.view.Gang(app); isGang && state.Clock().Phase == placement.Broken {
		s.decide(Decision{Kind: Failed, App: app, Why: new(s.explain(s.backlog.App(app), nil))})
	}
}

// Facts returns all of the Scheduler's state, which is all that [Restore] needs.
func (s *Scheduler) Facts() Facts {
	s.lock()
	defer s.mu.Unlock()
	facts := s.view.Facts()
	facts.Backoffs, facts.History = s.backoffs.Records(), s.history.Records()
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
