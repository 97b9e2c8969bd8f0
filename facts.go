package berth

import (
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/holds"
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
	s.now, s.untouched = s.orNow(now), false
	if err := tell(); err != nil {
		s.now = before
		return err
	}
	s.followLosses()
	return nil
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
	return s.fact(time.Time{}, func() error { return s.putNode(spec) })
}

func (s *Scheduler) putNode(spec NodeSpec) error {
	old, known := s.view.Node(spec.Name)
	before := old.Node()
	if err := s.ledger.PutNode(spec); err != nil {
		return err
	}
	state, _ := s.view.Node(spec.Name)
	if !known || !before.Capacity().Equal(spec.Capacity) {
		s.capacityChanged()
	}
	s.nodeReplaced(before, state.Node())
	s.nodeChanged(before) // its old domains have changed too
	s.nodeChanged(state.Node())
	// A gang's domain follows the labels of its members' nodes.
	for run := range state.Runs() {
		if task := run.Task(); task != nil && task.Group() != nil {
			s.backlog.Touch(s.backlog.App(task.App()))
		}
	}
	return nil
}

// capacityChanged notes a change to that of the cluster, of which every share is a part.
func (s *Scheduler) capacityChanged() {
	s.resized = true
	s.backlog.RememberAll(s.now)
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
		s.backoffs.DeleteNode(name)
		if known { // otherwise only runs had named it
			s.nodeReplaced(before, nil)
			s.nodeChanged(before)
			s.capacityChanged()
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
		s.enqueuePending(s.addApp(handle), spec.Tasks)
		return nil
	})
}

// addApp has the owners follow an app that the ledger has.
func (s *Scheduler) addApp(handle *placement.App) *backlog.App {
	if handle.Gang() != nil {
		s.gangs.Add(handle)
	}
	return s.backlog.AddApp(handle)
}

// enqueuePending has a new app's pending tasks wait. The specs are those of all its tasks.
func (s *Scheduler) enqueuePending(a *backlog.App, specs []TaskSpec) {
	i := 0
	for t := range s.view.Tasks(a.Handle) {
		if s.view.Pending(t) {
			s.backlog.Enqueue(a, t, s.orNow(specs[i].Since))
		}
		i++
	}
}

// AddTasks adds tasks to an app, all or none.
func (s *Scheduler) AddTasks(now time.Time, app string, specs ...TaskSpec) error {
	return s.fact(now, func() error {
		tasks, err := s.ledger.AddTasks(app, specs...)
		for i, t := range tasks {
			s.enqueueAdded(t, s.orNow(specs[i].Since))
		}
		return err
	})
}

// RemoveTask removes a task. If it runs, the run ends as Cancelled and its room is free at once,
// so use [Scheduler.Stop] unless its processes are gone.
func (s *Scheduler) RemoveTask(now time.Time, app, task string) error {
	return s.fact(now, func() error {
		t := s.ledger.Task(app, task)
		if err := s.ledger.RemoveTask(app, task); err != nil {
			return err
		}
		s.backlog.Dequeue(t)
		s.backoffs.DeleteTask(t)
		s.budgetChanged(t.App())
		return nil
	})
}

// RemoveApp removes an app with its tasks and holds. Its runs end as Cancelled and their room is free at once,
// so use [Scheduler.StopApp] unless its processes are gone.
func (s *Scheduler) RemoveApp(now time.Time, id string) error {
	return s.fact(now, func() error { return s.removeApp(id) })
}

func (s *Scheduler) removeApp(id string) error {
	handle := s.view.App(id)
	if err := s.ledger.RemoveApp(id); err != nil {
		return err
	}
	s.followLosses() // while its gang is still followed
	s.backlog.RemoveApp(s.backlog.App(handle))
	s.backoffs.DeleteApp(handle)
	if handle.Gang() != nil {
		s.gangs.Remove(handle)
	}
	return nil
}

// End reports that a run has ended. A start that the host could not carry out
// ends as Refused; if it is to be retried, the task first backs off for 1 s,
// doubling to 1 min, from when on it no longer evicts, and others try its node last for as long. A task
// that has failed or been refused tries other nodes first. A repeated or unknown report changes nothing, and is no error. A draft's provisional id is refused.
func (s *Scheduler) End(now time.Time, id RunID, outcome Outcome) error {
	return s.fact(now, func() error {
		s.reported = id
		run, err := s.ledger.End(id, outcome)
		s.reported = 0
		if run == nil && err == nil {
			s.stats.StaleReports++
		}
		return err
	})
}

// RefuseEviction reports that a victim cannot be told to stop. It runs on, and
// is passed over for a while. Earmarks that counted on it are released, and
// their claimant backs off for 1 s, doubling to 1 min. One that was stopped for good
// stays a victim, and Overdue goes on asking. A repeated or unknown report changes nothing.
func (s *Scheduler) RefuseEviction(now time.Time, id RunID) {
	s.report(now, func() {
		victim := s.victims.Run(id)
		if victim == nil {
			s.stats.StaleReports++
			return
		}
		eviction, _ := victim.Eviction()
		switch {
		case eviction.Final && victim.Stuck():
			s.stats.StaleReports++
			return
		case eviction.Final:
			s.ledger.WriteOff(id)
		default:
			s.apply(func(d *placement.Draft) { _ = d.CancelEviction(victim) }) // it is leaving, which is all that is asked
		}
		s.stats.RefusedEvictions++
		s.settle()
		longest := time.Second
		asks, _ := s.asksOf(eviction.For) // the claimant may have gone
		for _, ask := range asks {
			if owner := ask.Owner(); holds.Stuck(s.view, owner.App, owner.Task) {
				longest = max(longest, s.backoffs.Double(backoff.Claim, owner, s.now).Length)
				s.apply(func(d *placement.Draft) { holds.GiveUp(d, owner.App, owner.Task, placement.Refused) })
			}
		}
		// It outlasts the claimant's back-off, so that the next claim looks elsewhere.
		s.backoffs.Set(backoff.Evict, backoff.Of(victim.Task()), backoff.From(s.now, 2*longest))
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
		if lost := s.ledger.LoseHold(id); !lost {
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
			s.nodeChanged(old.Node())
		}
		s.nodeChanged(s.ledger.Foreign(spec.ID).Node())
		return nil
	})
}

// RemoveForeign forgets a foreign run. An unknown id changes nothing.
func (s *Scheduler) RemoveForeign(id string) {
	s.report(time.Time{}, func() {
		if old := s.ledger.RemoveForeign(id); old != nil {
			s.nodeChanged(old.Node())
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
		s.backlog.Reload()
		s.backlog.RememberAll(s.now)
		s.holds.Freed(nil)
		s.retry()
		return nil
	})
}

// Retry has the next pass try all that waits again. Call it when something has
// changed that a constraint with [placement.ScopeOutside], a user's set or [Config.Spare] depends on.
func (s *Scheduler) Retry() {
	s.report(time.Time{}, s.retry)
}

func (s *Scheduler) retry() {
	s.backlog.WakeAll()
	s.drains.Review()
	s.promises.Reset()
}
