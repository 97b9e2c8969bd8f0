package berth

import "github.com/berth-scheduler/berth/placement"

// Task returns an app's task that waits or runs, or nil.
func (s *Scheduler) Task(app, id string) *placement.Task {
	s.lock()
	defer s.mu.Unlock()
	return s.ledger.Task(app, id)
}

// Run returns the latest version of a run, or nil if it has ended or is not known.
func (s *Scheduler) Run(id RunID) *placement.Run {
	s.lock()
	defer s.mu.Unlock()
	return s.ledger.Run(id)
}
