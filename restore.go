package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
)

// Restore returns a Scheduler that goes on from a host's facts, which may be in
// any order. Facts beat policy, as [placement.Restore] describes. Deadlines that
// passed in the meantime take effect in the first pass, which also releases the
// holds that could not be kept. Back-offs, and the pause after an expired
// reservation, are forgotten. Nodes count as having joined in the order of their names.
func Restore(now time.Time, config Config, facts Facts) (*Scheduler, error) {
	s, err := new(Scheduler), error(nil)
	if s.opened.Do(func() { err = s.restore(now, config, facts) }); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Scheduler) restore(now time.Time, config Config, facts Facts) (err error) {
	if s.settings, err = config.settings(); err != nil {
		return err
	}
	s.now, s.reserver, s.timers = now, reserve.New(s.set, s.reserveFor), timers.New[alarm]()
	s.unready, s.backoffs = map[HoldID]*placement.Hold{}, map[*placement.Task]backoff{}
	s.victims, s.spared = map[RunID]*victim{}, map[RunID]backoff{}
	s.latest = now
	s.nodes, s.changes.charged = len(facts.Nodes), map[*placement.Pool]bool{}
	s.preemption.Pending = s.pendingIn
	s.backlog.init(s.dropGate)
	s.gates.init(s.backlog.order)
	if s.ledger, err = placement.Restore(now, placement.Config{Queues: config.Queues, Observe: s.observe}, facts); err != nil {
		return err
	}
	s.view = s.ledger.View()
	for _, spec := range slices.SortedFunc(slices.Values(facts.Apps), func(a, b AppSpec) int { return cmp.Compare(a.ID, b.ID) }) {
		s.restoreApp(s.view.App(spec.ID), spec.Tasks)
	}
	return nil
}

func (s *Scheduler) restoreApp(handle *placement.App, specs []TaskSpec) {
	a := s.addApp(handle)
	var pending []waiter
	for i, t := range slices.Collect(s.view.Tasks(handle)) {
		if run := s.view.RunOf(t); run == nil {
			pending = append(pending, waiter{task: t, since: s.orNow(specs[i].Since)})
		} else {
			s.watchVictim(run)
		}
	}
	slices.SortStableFunc(pending, func(a, b waiter) int { return a.since.Compare(b.since) })
	for _, w := range pending {
		s.enqueue(a, w.task, w.since)
	}
	for _, h := range s.view.Holds(handle) {
		s.watchHold(h)
	}
	if state, ok := s.view.Gang(handle); ok {
		a.gang.recorded = summarise(state, handle)
		if state.Clock().Phase == placement.Broken { // the host may not have acted on it
			s.decide(Decision{Kind: Failed, App: handle, Why: new(s.explain(a, nil))})
		}
	}
}

// Facts returns all that [Restore] needs, for a host that would rather save
// everything at once than keep the records of each decision.
func (s *Scheduler) Facts() Facts {
	s.lock()
	defer s.mu.Unlock()
	facts := s.view.Facts()
	for _, spec := range facts.Apps {
		for i, t := range slices.Collect(s.view.Tasks(s.view.App(spec.ID))) {
			if w := s.backlog.waiter(t); w != nil {
				spec.Tasks[i].Since = w.since
			}
		}
	}
	return facts
}
