package placement

import (
	"sync"
	"time"
)

// A Snapshot is a frozen version of a ledger, from [Ledger.Snapshot]. It is safe for concurrent use.
type Snapshot struct {
	s       state
	cloning sync.Mutex // cloning a btree writes to it
}

// Snapshot returns the present version. It copies nothing: later writes copy what they touch.
func (l *Ledger) Snapshot() *Snapshot {
	if snapshot := l.latest.Load(); snapshot != nil {
		return snapshot
	}
	l.lock()
	defer l.mu.Unlock()
	snapshot := &Snapshot{s: l.state}
	s := &snapshot.s
	s.holds, s.nodesByName, s.appsByName, s.labels = l.holds.Clone(), l.nodesByName.Clone(), l.appsByName.Clone(), l.labels.Clone()
	l.writer = l.writer.Fork()
	l.latest.Store(snapshot)
	return snapshot
}

// View returns a view of the snapshot.
func (s *Snapshot) View() View { return View{s: &s.s} }

// Draft returns a private copy in which changes happen at the given time.
func (s *Snapshot) Draft(now time.Time) *Draft {
	private := s.s
	private.writer, private.idFloor = s.s.writer.Fork(), provisionalIDs
	s.cloning.Lock()
	defer s.cloning.Unlock()
	private.holds = s.s.holds.Clone()
	return &Draft{s: &private, now: now}
}
