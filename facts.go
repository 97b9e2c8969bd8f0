package berth

import (
	"time"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// fact locks the Scheduler while a fact is told, and then follows up its losses.
// A fact that needs no time passes the zero time.
func (s *Scheduler) fact(now time.Time, tell func() error) error {
	s.lock()
	defer s.mu.Unlock()
	if err := checkTime(now); err != nil {
		return err
	}
	before := s.now
	s.setNow(now)
	if err := tell(); err != nil {
		s.now = before
		return err
	}
	s.applyGangRules()
	return nil
}

// orNow returns the last time seen in place of the zero time.
func (s *Scheduler) orNow(t time.Time) time.Time {
	if t.IsZero() {
		return s.now
	}
	return t
}

// report is fact for what cannot be refused.
func (s *Scheduler) report(now time.Time, tell func()) {
	if checkTime(now) != nil {
		now = time.Time{}
	}
	_ = s.fact(now, func() error {
		tell()
		return nil
	})
}

// PutNode adds a node, or resizes, relabels or cordons the one with that name.
// Runs stay, even if it is then overfull. Holds that it cannot serve move elsewhere.
func (s *Scheduler) PutNode(spec NodeSpec) error {
	return s.fact(time.Time{}, func() error {
		old, known := s.view.Node(spec.Name)
		before := old.Node()
		if err := s.ledger.PutNode(spec); err != nil {
			return err
		}
		state, _ := s.view.Node(spec.Name)
		s.changes.resized = s.changes.resized || !known || !before.Capacity().Equal(spec.Capacity)
		s.reshaped(before)
		s.reshaped(state.Node())
		if !known {
			s.countNode(1)
		}
		return nil
	})
}

// RemoveNode removes a node. Its runs end as Lost and their tasks are pending
// again; its holds and foreign runs go with it.
func (s *Scheduler) RemoveNode(now time.Time, name string) error {
	return s.fact(now, func() error {
		old, known := s.view.Node(name)
		before := old.Node()
		if err := s.ledger.RemoveNode(name); err != nil {
			return err
		}
		if known { // otherwise only runs had named it
			s.reshaped(before)
			s.changes.resized = true
			s.countNode(-1)
		}
		return nil
	})
}

// Submit adds an app with its tasks. It stays until it is removed.
func (s *Scheduler) Submit(now time.Time, spec AppSpec) error {
	return s.fact(now, func() error {
		handle, err := s.ledger.Submit(s.now, spec)
		if err != nil {
			return err
		}
		a, i := s.addApp(handle), 0
		for t := range s.view.Tasks(handle) {
			s.enqueue(a, t, spec.Tasks[i].Since)
			i++
		}
		return nil
	})
}

// AddTasks adds tasks to an app, all or none.
func (s *Scheduler) AddTasks(now time.Time, app string, specs ...TaskSpec) error {
	return s.fact(now, func() error {
		tasks, err := s.ledger.AddTasks(app, specs...)
		for i, t := range tasks {
			s.enqueue(s.backlog.app(t.App()), t, specs[i].Since)
		}
		return err
	})
}

// RemoveTask removes a task. If it runs, the run ends as Cancelled and its room is free at once.
func (s *Scheduler) RemoveTask(now time.Time, app, task string) error {
	return s.fact(now, func() error {
		t := s.ledger.Task(app, task)
		if err := s.ledger.RemoveTask(app, task); err != nil {
			return err
		}
		s.dequeue(t)
		delete(s.backoffs, t)
		return nil
	})
}

// RemoveApp removes an app with its tasks and holds. Its runs end as Cancelled and their room is free at once.
func (s *Scheduler) RemoveApp(now time.Time, id string) error {
	return s.fact(now, func() error {
		handle := s.view.App(id)
		if err := s.ledger.RemoveApp(id); err != nil {
			return err
		}
		s.removeApp(s.backlog.app(handle))
		return nil
	})
}

// End reports that a run has ended. A start that the host could not carry out
// ends as Refused; if it is to be retried, the task first backs off for 1 s,
// doubling to 1 min, from when on it no longer evicts. A repeated or unknown
// report changes nothing, and is no error. A draft's provisional id is refused.
func (s *Scheduler) End(now time.Time, id RunID, outcome Outcome) error {
	return s.fact(now, func() error {
		s.reported = id
		run, err := s.ledger.End(id, outcome)
		if s.reported = 0; run == nil && err == nil {
			s.stats.StaleReports++
		}
		return err
	})
}

// Adopt counts a pending task as running on a node where someone else has
// started it, whether or not it fits. An Updated decision carries the run's record.
func (s *Scheduler) Adopt(now time.Time, spec AdoptSpec) (run *placement.Run, err error) {
	err = s.fact(now, func() error {
		run, err = s.ledger.Adopt(s.now, spec)
		return err
	})
	return run, err
}

// Resize changes what a run is charged, whether or not that fits. An unknown run changes nothing.
func (s *Scheduler) Resize(now time.Time, id RunID, demand resources.Vector) error {
	return s.fact(now, func() error { return s.ledger.Resize(id, demand) })
}

// LoseHold reports that the host has lost what stood for a hold, such as a
// placeholder pod. A repeated or unknown report changes nothing.
func (s *Scheduler) LoseHold(now time.Time, id HoldID) {
	s.report(now, func() {
		if !s.ledger.LoseHold(id) {
			s.stats.StaleReports++
		}
	})
}

// PutForeign adds or updates a run that someone else started. Its node need not be known yet.
func (s *Scheduler) PutForeign(spec ForeignSpec) error {
	return s.fact(time.Time{}, func() error {
		old := s.ledger.Foreign(spec.ID)
		if err := s.ledger.PutForeign(spec); err != nil {
			return err
		}
		if old != nil {
			s.reshaped(old.Node())
		}
		s.reshaped(s.ledger.Foreign(spec.ID).Node())
		return nil
	})
}

// RemoveForeign forgets a foreign run. An unknown id changes nothing.
func (s *Scheduler) RemoveForeign(id string) {
	s.report(time.Time{}, func() {
		if old := s.ledger.RemoveForeign(id); old != nil {
			s.reshaped(old.Node())
		}
	})
}

// SetQueues replaces the tree. A queue that the new tree lacks drains: its apps
// go on, it takes no new ones, and it goes with the last. Runs stay above a lowered limit.
func (s *Scheduler) SetQueues(tree *queue.Tree) error {
	return s.fact(time.Time{}, func() error {
		if err := s.ledger.SetQueues(tree); err != nil {
			return err
		}
		s.rehome()
		s.retry()
		return nil
	})
}

// Retry has the next pass try all that waits again. Call it when something has
// changed that a constraint with [placement.ScopeOutside], [Config.Set] or [Config.Spare] depends on.
func (s *Scheduler) Retry() {
	s.report(time.Time{}, s.retry)
}

func (s *Scheduler) retry() {
	s.gates.forgetVerdicts()
	s.changes.cluster++
	s.changes.room = true
	for _, a := range s.backlog.apps {
		if a != nil {
			s.rouse(a)
		}
	}
}
