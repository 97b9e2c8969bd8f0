package berth

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// A Scheduler takes facts, picks who is next and emits decisions. All that
// matters is in its ledger; its own fields are indexes that it can rebuild.
//
// It is safe for concurrent use. Calls take turns, and the same calls in the
// same order give the same decisions. Time may step backwards between calls:
// no wait then ends further from the next pass than its own length.
// A fact that is given the zero time, or takes none, happens at the last
// time seen, so the first that concerns an app needs a real one.
// A method that returns an error has changed nothing. The zero value is that of the zero [Config].
type Scheduler struct {
	opened sync.Once
	mu     sync.Mutex
	settings
	ledger *placement.Ledger
	view   placement.View // of the ledger itself, which only changes under mu
	now    time.Time
	latest time.Time // at which a wait has begun

	gangs      gang.Planner
	preemption preempt.Planner
	reserver   *reserve.Reserver

	backlog backlog
	gates   gates
	changes changes
	timers  *timers.Queue[alarm]
	// unready has the holds of which the host is yet to hear Ready.
	unready map[HoldID]*placement.Hold
	victims map[placement.RunID]*victim
	// spared has the runs that the host refused to evict, and until when they are left alone.
	spared   map[placement.RunID]backoff
	backoffs map[*placement.Task]backoff

	nodes      int
	pass       Options
	unfinished bool
	reported   placement.RunID // the run whose end the host is reporting
	decisions  []Decision
	stats      Stats
}

// An alarm is what a timer sets off.
type alarm interface{ ring(*Scheduler) }

// New returns a Scheduler with no nodes and no apps.
func New(config Config) (*Scheduler, error) { return Restore(time.Time{}, config, Facts{}) }

func (s *Scheduler) ensureOpen() {
	s.opened.Do(func() { _ = s.restore(time.Time{}, Config{}, Facts{}) }) // there is nothing to refuse
}

func (s *Scheduler) lock() {
	s.ensureOpen()
	s.mu.Lock()
}

// Schedule runs a pass: it applies the deadlines that have passed, and then
// gives turns until nothing more can be done. It returns the decisions in the
// order in which they were made, first those that facts have caused since the last pass.
func (s *Scheduler) Schedule(now time.Time, options Options) []Decision {
	s.lock()
	defer s.mu.Unlock()
	if input.Now(now) == nil { // a pass cannot be refused, and such a time could not be stored
		s.setNow(now)
	}
	s.pass = options
	s.stats.Passes++
	defer s.gates.openAll(&s.gates.onPassEnd)
	s.preemption.NewRound()
	s.rewind()
	s.settle()
	for due, ok := s.timers.PopDue(s.now); ok; due, ok = s.timers.PopDue(s.now) {
		due.ring(s)
		s.settle()
	}
	s.openIfChanged()
	for attempts := 0; ; attempts++ {
		next := s.backlog.order.Next()
		if next == nil && s.openIfChanged() {
			next = s.backlog.order.Next()
		}
		if s.unfinished = next != nil; next == nil || options.Budget > 0 && attempts >= options.Budget {
			break
		}
		s.stats.Attempts++
		s.visit(next.Value)
		s.settle()
	}
	s.reportChangedWaits()
	return s.takeDecisions()
}

// Flush returns the decisions that facts and commits have caused since the last
// pass, and makes no others. It is for a host that stores each fact with its consequences.
func (s *Scheduler) Flush() []Decision {
	s.lock()
	defer s.mu.Unlock()
	s.settle()
	return s.takeDecisions()
}

func (s *Scheduler) takeDecisions() []Decision {
	decisions := s.decisions
	s.decisions = nil
	return decisions
}

func (s *Scheduler) decide(d Decision) {
	if n := len(s.decisions); n == cap(s.decisions) {
		// A long pass tends to go on while tasks wait, and append would copy its list many times.
		s.decisions = slices.Grow(s.decisions, max(n, min(7*n, s.backlog.waiting), 2))
	}
	s.decisions = append(s.decisions, d)
}

// NextWake returns when to run the next pass if no fact comes first.
func (s *Scheduler) NextWake() (_ time.Time, ok bool) {
	s.lock()
	defer s.mu.Unlock()
	if s.unfinished {
		return s.now, true
	}
	return s.timers.Next()
}

// Snapshot returns a frozen view of queues, nodes, apps, runs and holds, on
// which to read or to draft. It does not wait for a pass to finish.
func (s *Scheduler) Snapshot() *placement.Snapshot {
	s.ensureOpen()
	return s.ledger.Snapshot()
}

// Commit makes a proposal's changes, all or none, as [placement.Ledger.Commit]
// does. The next pass or [Scheduler.Flush] returns them as decisions, with
// their final ids. Deadlines still take effect only in a pass.
func (s *Scheduler) Commit(p placement.Proposal) error {
	s.lock()
	defer s.mu.Unlock()
	err := s.ledger.Commit(p)
	if err != nil {
		s.stats.Conflicts++
	}
	s.applyGangRules()
	return err
}

var errDiscard = errors.New("discard the draft")

// try drafts on the ledger, and keeps the changes if change returns true.
func (s *Scheduler) try(change func(*placement.Draft) bool) bool {
	return s.ledger.Update(s.now, func(d *placement.Draft) error {
		if change(d) {
			return nil
		}
		return errDiscard
	}) == nil
}

// apply drafts on the ledger, and reports whether that changed anything.
func (s *Scheduler) apply(change func(*placement.Draft)) bool {
	return s.try(func(d *placement.Draft) bool {
		change(d)
		return d.Mark() > 0
	})
}
