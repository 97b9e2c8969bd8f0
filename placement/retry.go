package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/placement/internal/table"
)

// A retry is what a task's next run must know of the earlier ones, and when it may begin. It is immutable.
type retry struct {
	notBefore time.Time
	attempts  int
	failedOn  []string
}

// maxFailedOn is how many nodes a task remembers.
const maxFailedOn = 8

func (s *TaskSpec) hasRetry() bool {
	return s.Attempts != 0 || len(s.FailedOn) > 0 || !s.NotBefore.IsZero()
}

func (s *TaskSpec) checkRetryLimits() error {
	return cmp.Or(input.Time("NotBefore", s.NotBefore), input.Texts("nodes that it has failed on", s.FailedOn))
}

// plainRetries are those that only count few attempts, as most do. They are only ever read.
var plainRetries = func() (plain [16]retry) {
	for attempts := range plain {
		plain[attempts].attempts = attempts
	}
	return plain
}()

func noRetry() *retry { return &plainRetries[0] }

// restricts reports whether it bears on when or where the task may start. It may be nil.
func (r *retry) restricts() bool { return r != nil && (len(r.failedOn) > 0 || !r.notBefore.IsZero()) }

// kept returns an equal one that may be stored.
func (r retry) kept() *retry {
	if !r.restricts() && uint(r.attempts) < uint(len(plainRetries)) {
		return &plainRetries[r.attempts]
	}
	return new(r)
}

// retryOf returns, for reading, the zero value for a task that has none, or is nil or gone.
func (s *state) retryOf(t *Task) *retry {
	if s == nil || s.retries.Len() == 0 {
		return noRetry()
	}
	return s.findRetry(t)
}

// restrictionsOf is retryOf for all but the attempts. It spares the look if no task has any.
func (s *state) restrictionsOf(t *Task) *retry {
	if s == nil || s.restricted == 0 {
		return noRetry()
	}
	return s.findRetry(t)
}

func (s *state) findRetry(t *Task) *retry {
	if s.taskRow(t).task == nil {
		return noRetry()
	}
	return cmp.Or(s.retries.Get(int(t.slot)), noRetry())
}

func (s *state) setRetry(t *Task, next *retry) {
	if next == nil && s.retries.Len() == 0 {
		return
	}
	last := s.restrictionsOf(t)
	s.restricted += rise(last.restricts(), next.restricts())
	if change := rise(!last.notBefore.IsZero(), next != nil && !next.notBefore.IsZero()); change != 0 {
		s.editApp(t.app).delayed += change
	}
	table.Set(&s.retries, &s.writer, int(t.slot), next)
}

// retryOrRemove says what becomes of the task of a run that has ended.
func (l *Ledger) retryOrRemove(r *Run, outcome Outcome) {
	if !outcome.Retry {
		l.removeNamedTask(r.task)
		return
	}
	next := *l.retryOf(r.task)
	next.notBefore, next.attempts = outcome.NotBefore, min(next.attempts, math.MaxInt-1)+1
	if node := r.node.spec.Name; outcome.Cause == Failed || outcome.Cause == Refused {
		others := slices.DeleteFunc(slices.Clone(next.failedOn), func(name string) bool { return name == node })
		next.failedOn = slices.Concat(others[max(len(others)-(maxFailedOn-1), 0):], []string{node})
	}
	l.setRetry(r.task, next.kept())
}

// NotBefore returns the earliest time at which a task may start, or the zero time.
func (v View) NotBefore(t *Task) time.Time { return v.s.restrictionsOf(t).notBefore }

// AnyNotBefore reports whether any of an app's tasks has such a time.
func (v View) AnyNotBefore(app *App) bool {
	return v.s != nil && v.s.restricted > 0 && v.s.appRow(app) != nil && v.s.appRow(app).delayed > 0
}

// Attempts returns how many of a task's runs have ended.
func (v View) Attempts(t *Task) int { return v.s.retryOf(t).attempts }

// FailedOn returns the nodes on which a task has lately failed or been refused, oldest first. The caller must not change the list.
func (v View) FailedOn(t *Task) []string { return v.s.restrictionsOf(t).failedOn }
