package berth

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/drains"
	"github.com/berth-scheduler/berth/internal/gangwatch"
	"github.com/berth-scheduler/berth/internal/history"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/victims"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/internal/windows"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// A Scheduler takes facts, picks who is next and emits decisions.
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

	// State is what decisions depend on. A restart stores it, and a fork copies it.
	ledger   *placement.Ledger
	backoffs backoff.Table
	history  *history.Book
	backlog  *backlog.Backlog // since when each task has waited; the rest of it is a cache
	now      time.Time

	caches

	// What holds for one pass.
	claimants        []*placement.Hold // one for each that is yet to have its first turn
	lastIDBeforePass uint64
	sparedNewRuns    bool

	// The loops over Turns that have not ended, and their turns. To a restart or a fork, those are simply due.
	loops int
	out   []*Turn

	// What the host is yet to hear.
	decisions  []Decision
	plans      []claimPlan // of the commit that is being observed
	reports    waitReports
	reported   RunID // the run whose end the host is reporting
	unfinished bool  // the last pass left work
	stats      Stats
	saver      saver
}

// caches follow from the state. Any of them could be dropped, and no decision would change.
type caches struct {
	view        placement.View // of the ledger itself, which only changes under mu
	waits       *waits.Waits
	holds       *holds.Holds
	victims     *victims.Victims
	gangs       *gangwatch.Gangs
	promises    *reserve.Promises
	line        *reserve.Line
	drains      *drains.Drains
	windows     *windows.Calendar
	gathering   gang.Planner
	preemption  preempt.Planner
	reserver    *reserve.Reserver
	toRenew     []*placement.Hold // reservations for which a run has just ended
	toRemove    []*placement.App  // stopped apps of which a run has just ended
	usedInPlace *placement.Hold   // by the start that was observed last, until its own end is observed
	anyMovable  bool              // what the view said when the waits last settled
	prospects   uint64            // what preemption.Prospects said when claims last looked
	changed     bool              // since the last call of settle
	resized     bool              // likewise, the cluster's capacity
	lastPass    time.Time         // the time for which the waits hold
	untouched   bool              // no fact or commit has come since the last pass ended
	censuses    censuses
	borrowing   borrowing
	current     turn // kept for its memory
}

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
//
// After each turn that changes anything, the next goes to the first ask in turn order that can then act.
// So a pass decides as if it tried all that waits, from the top, every time.
//
// If the clock has gone back, the pass moves each wait that began later to now, with its deadline. The runs,
// holds and gangs whose times have moved come in Updated decisions.
func (s *Scheduler) Schedule(now time.Time, options Options) []Decision {
	s.lock()
	defer s.mu.Unlock()
	if options.Set != nil {
		defer s.waits.Happened(waits.PassEnd) // even if a plug-in panics
	}
	if begun := s.beginPass(now, options); !begun {
		return s.takeDecisions()
	}
	for turns := 0; ; {
		next := s.nextTurn(options.Set)
		s.unfinished = next.ask != nil
		outOfBudget := options.Budget > 0 && turns >= options.Budget
		if next.ask == nil || outOfBudget {
			break
		}
		// A turn that every pass repeats is not counted, or the asks behind it would never get theirs.
		v := s.giveTurn(next, options.Set)
		if isRepeated := v.has(notThisPass) || v.has(planOnlyObserved) || (next.claimant && !v.acted); !isRepeated {
			turns++
		}
	}
	s.endPass()
	return s.takeDecisions()
}

// beginPass moves the clock, and applies what has come due. If that is more than the budget allows, no turn may follow.
func (s *Scheduler) beginPass(now time.Time, options Options) (begun bool) {
	s.stats.Passes++
	s.unfinished = true // so that a plug-in's panic leaves a wake-up
	for _, t := range s.out {
		s.makeWayBeside(t)
	}
	if !s.untouched || !now.Equal(s.lastPass) {
		s.moveClock(now)
	}
	s.untouched = false // until the pass ends, which a plug-in's panic may prevent
	if options.Set != nil {
		s.learn(options.Set)
	}
	s.lastIDBeforePass = s.view.LastID() // before the deadlines, at which members may start
	if all := s.applyWhatIsDue(options.Budget); !all {
		return false
	}
	if options.Set != nil && s.common.customSet { // it may offer what the Scheduler's own set has turned away
		s.waits.Happened(waits.AnyChange | waits.Loosening)
	}
	if s.sparedNewRuns { // they are new no longer
		s.waits.Happened(waits.NewPass)
	}
	s.sparedNewRuns = false
	s.lineUpClaimants()
	return true
}

func (s *Scheduler) moveClock(now time.Time) {
	if checkTime(now) == nil { // a pass cannot be refused, and such a time could not be stored
		s.now = s.orNow(now)
	}
	s.followClock()
	s.settle()
	s.learn(s.common.set)
}

func (s *Scheduler) applyWhatIsDue(budget int) (all bool) {
	if len(s.out) > 0 {
		s.recallTurns()
	}
	all = s.applyDeadlines(budget)
	s.waits.WakeDue(s.now)
	return all
}

func (s *Scheduler) learn(set placement.Set) {
	if learned := s.ledger.Learn(set); learned { // a heuristic may fare better in the new order
		s.waits.Happened(waits.AnyChange)
	}
}

func (s *Scheduler) endPass() {
	s.untouched = true
	if s.reportWaits {
		for _, app := range s.reports.changed(s.now) {
			s.decide(Decision{Kind: Waiting, App: app})
		}
	}
}

// Flush returns the decisions that facts, commits and [Scheduler.Turns] have caused since
// the host last took any, and makes no others.
func (s *Scheduler) Flush() []Decision {
	s.lock()
	defer s.mu.Unlock()
	s.settleDecisions()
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
		s.decisions = slices.Grow(s.decisions, max(n, min(7*n, s.backlog.Waiting()), 2))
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
	next := timers.Earlier(s.waits.NextDue(), timers.Earlier(s.gangs.NextDue(), s.victims.NextDue()))
	next = timers.Earlier(next, timers.Earlier(s.nextRecall(), s.backlog.NextDue()))
	if !s.backlog.IsEmpty() {
		next = timers.Earlier(next, timers.Earlier(s.windows.NextDue(), s.drains.NextDue()))
	}
	return next, !next.IsZero()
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
	return s.commit(p)
}

func (s *Scheduler) commit(p placement.Proposal) error {
	s.untouched = false
	err := s.ledger.Commit(p)
	if err != nil {
		s.stats.Conflicts++
	}
	s.followLosses()
	return err
}

var errDiscard = errors.New("discard the draft")

// try drafts on the ledger, and keeps the changes if change returns true and they pass the ledger's checks.
func (s *Scheduler) try(change func(*placement.Draft) bool) (kept bool) {
	return s.ledger.Update(s.now, func(d *placement.Draft) error {
		if change(d) {
			return nil
		}
		return errDiscard
	}) == nil
}

// trial reports whether try would keep the changes, and keeps none.
func (s *Scheduler) trial(change func(*placement.Draft) bool) (possible bool) {
	s.try(func(d *placement.Draft) bool {
		possible = change(d) && d.Check() == nil
		return false
	})
	return possible
}

// apply drafts on the ledger, and reports whether that changed anything.
func (s *Scheduler) apply(change func(*placement.Draft)) (changed bool) {
	return s.try(func(d *placement.Draft) bool {
		change(d)
		return d.Mark() > 0
	})
}
