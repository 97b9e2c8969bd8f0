package berth

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// Turns is a pass in which the caller places the work. It yields, in turn order, each task and gang
// that is due for a turn. The loop's body commits a draft, or says what the work waits for. If it does
// neither, the turn is handed back to the built-in rules, which may place, evict or reserve.
// [Scheduler.Flush] then has the decisions. If every turn is handed back, they are those of [Scheduler.Schedule].
//
// Any number of goroutines may loop at once, and the Scheduler is not locked while a body runs.
// No two get the same task or gang, and a turn that is out counts for its queue's share. A loop ends
// when nothing is due but what is out. If it breaks or panics, its turn is due again.
//
// Work that is paused or held back, work that has a hold, and the places of a gang that is under way stay with the built-in rules.
func (s *Scheduler) Turns(now time.Time) iter.Seq[*Turn] {
	return func(yield func(*Turn) bool) {
		var t *Turn
		defer func() { s.leaveLoop(t) }()
		s.enterLoop(now)
		var spare *placement.Draft
		for t = s.takeOut(); t != nil; t = s.takeOut() {
			t.spare = spare
			if !yield(t) {
				return
			}
			t.handBack()
			spare, t.draft, t.spare = cmp.Or(t.draft, t.spare), nil, nil
		}
	}
}

func (s *Scheduler) enterLoop(now time.Time) {
	s.lock()
	defer s.mu.Unlock()
	// Goroutines read the clock in one order and get here in another. That is no step back in time.
	if s.loops > 0 && now.Before(s.now) && s.now.Sub(now) < s.turnTimeout {
		now = s.now
	}
	s.loops++
	s.beginPass(now, Options{})
	s.untouched = true
}

// leaveLoop is given the loop's last turn, which is nil if it ran to its end.
func (s *Scheduler) leaveLoop(last *Turn) {
	s.lock()
	defer s.mu.Unlock()
	s.loops--
	if last != nil {
		s.putBack(last)
	}
}

// resumePass follows what has happened while a loop did not have the lock.
// Until the caller sets untouched again, a panic leaves that work to the next.
func (s *Scheduler) resumePass() {
	if !s.untouched {
		s.moveClock(timers.Later(s.now, s.lastPass))
		s.applyWhatIsDue(0)
	}
	s.untouched = false
	s.settle()
}

// takeOut returns the next turn for a proposer, or nil. Those before it that are for the built-in rules are taken on the way.
func (s *Scheduler) takeOut() *Turn {
	s.lock()
	defer s.mu.Unlock()
	s.resumePass()
	for {
		next := s.nextTurn(nil)
		ask := next.ask
		s.unfinished = ask != nil
		if ask == nil {
			s.endPass()
			return nil
		}
		if t := s.turnFor(ask); t != nil {
			t.early = next.early
			s.waits.TakeOut(&ask.Sleeper)
			s.out, s.untouched = append(s.out, t), true
			s.stats.Attempts++
			if s.loops > 1 {
				s.makeWayBeside(t)
			}
			return t
		}
		s.giveTurn(next, nil)
	}
}

// turnFor returns an ask's turn for a proposer, or nil if it is for the built-in rules.
// They keep each turn that may have to end a hold or a back-off, or start a clock, since the laws depend on that.
func (s *Scheduler) turnFor(ask *backlog.Ask) *Turn {
	app, task := ask.App.Handle, ask.Task
	if app.Paused() || s.firstBlocked(ask) != nil {
		return nil
	}
	if ask.IsGang() {
		state, _ := s.view.Gang(app)
		holdsAny := len(s.view.Holds(app)) > 0
		memberBacksOff := !s.firstMemberBack(ask.App).IsZero()
		if state.Started() || holdsAny || memberBacksOff {
			return nil
		}
		needs := s.newTurn(ask, nil, true).needs
		if len(needs) == 0 {
			return nil
		}
		t := &Turn{Request: s.request(app, nil, state.WaitingSince()), Needs: slices.Clone(needs), s: s, ask: ask, places: needs, taken: s.now}
		t.Set = s.steerNow(t.Set, needs)
		return t
	}
	isBackingOff := s.now.Before(s.heldBackUntil(task))
	if ask.Holds || isBackingOff || (app.Gang() != nil && s.standingOf(ask) != startsAlone) {
		return nil
	}
	t := &Turn{Request: s.request(app, task, s.backlog.FirstSince(ask)), s: s, ask: ask, task: task, taken: s.now}
	t.oneNeed[0] = s.view.NeedOf(task)
	t.Needs = t.oneNeed[:]
	t.Set = s.steerNow(t.Set, t.Needs)
	return t
}

// makeWayBeside lets others take turns while one is out. A lone proposer is spared this until someone else comes.
func (s *Scheduler) makeWayBeside(t *Turn) {
	missed, current := t.missed()
	if t.counted || !t.ask.Out() {
		return
	}
	// Its equals stay for the others, or a slow proposer would hold up a whole app while other queues fill the cluster.
	// Not so in a gang, where each change to an ask wakes the others, and proposers would undo each other's answers.
	if t.ask.App.Handle.Gang() == nil && s.backlog.AskFor(t.task) == t.ask {
		s.backlog.PutBack(t.ask)
		t.ask = s.backlog.Single(t.task)
		s.waits.TakeOut(&t.ask.Sleeper)
		if missed != 0 || !current {
			s.waits.Wake(&t.ask.Sleeper)
		}
	}
	t.counted = true
	s.backlog.CountOut(t.ask, t.demand())
	s.line.Follow(t.ask.App)
}

// demand returns what the turn would start.
func (t *Turn) demand() resources.Vector {
	if t.task != nil {
		return t.task.Shape().Demand()
	}
	var sum resources.Vector
	for _, need := range t.places {
		if more, err := sum.Add(need.Shape().Demand()); err == nil { // it is only for a share
			sum = more
		}
	}
	return sum
}

// putBack ends a turn if it is still out, and makes its ask due again.
func (s *Scheduler) putBack(t *Turn) {
	i := slices.Index(s.out, t)
	if i < 0 {
		return
	}
	s.out, s.unfinished = slices.Delete(s.out, i, i+1), true
	if t.ask.Out() { // or else it has been removed
		s.backlog.PutBack(t.ask)
		s.line.Follow(t.ask.App)
	}
}

// recallTurns takes back the turns that have been out for too long.
func (s *Scheduler) recallTurns() {
	for _, t := range slices.Clone(s.out) {
		if s.now.Before(t.taken) || s.now.Sub(t.taken) >= s.turnTimeout {
			s.putBack(t)
		}
	}
}

// nextRecall returns when the first turn will have been out for too long, or the zero time.
func (s *Scheduler) nextRecall() (next time.Time) {
	for _, t := range s.out {
		next = timers.Earlier(next, t.taken.Add(s.turnTimeout))
	}
	return next
}
