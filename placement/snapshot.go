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
	return l.snapshotLocked()
}

func (l *Ledger) snapshotLocked() *Snapshot {
	if l.latest.Load() == nil {
		l.latest.Store(&Snapshot{s: l.shareState()})
	}
	return l.latest.Load()
}

// shareState returns a version of the state that the ledger's later writes leave alone.
func (l *Ledger) shareState() state {
	s := l.state
	s.nodes, s.apps, s.pools = l.nodes.Share(), l.apps.Share(), l.pools.Share()
	s.tasks, s.retries = l.tasks.Share(), l.retries.Share()
	s.holds, s.nodesByName, s.appsByName, s.labels = l.holds.Clone(), l.nodesByName.Clone(), l.appsByName.Clone(), l.labels.Clone()
	if l.talliesByLabel != nil {
		s.talliesByLabel = l.talliesByLabel.Clone()
	}
	if l.poolEndings != nil {
		s.poolEndings = l.poolEndings.Clone()
	}
	l.writer = l.writer.Fork()
	return s
}

// Fork returns an independent ledger with the same contents and an observer of its own, which may be nil.
// The handles that exist now serve in both, but a proposal is for one alone.
func (l *Ledger) Fork(observe func(Change)) *Ledger {
	l.lock()
	defer l.mu.Unlock()
	fork := new(Ledger)
	fork.opened.Do(func() {
		fork.state, fork.books, fork.observe = l.shareState(), l.forkBooks(), observe
		fork.origin, fork.writer, fork.live.s = new(life), l.writer.Fork(), &fork.state
		fork.nodes, fork.apps, fork.pools = l.nodes.Fork(), l.apps.Fork(), l.pools.Fork()
		fork.tasks, fork.retries = l.tasks.Fork(), l.retries.Fork()
	})
	return fork
}

// View returns a view of the snapshot.
func (s *Snapshot) View() View { return View{s: &s.s} }

// Draft returns a private copy in which changes happen at the given time.
func (s *Snapshot) Draft(now time.Time) *Draft {
	private := s.s
	private.writer, private.idFloor, private.now = s.s.writer.Fork(), provisionalIDs, now
	s.cloning.Lock()
	defer s.cloning.Unlock()
	private.holds = s.s.holds.Clone()
	if s.s.poolEndings != nil {
		private.poolEndings = s.s.poolEndings.Clone()
	}
	return &Draft{s: &private, now: now}
}
