// Package timers keeps deadlines in order. It reads no clock.
package timers

import (
	"time"

	"github.com/google/btree"
)

// A Timer is one deadline, owned by whoever embeds it. The zero value is not set.
type Timer struct {
	at       time.Time
	sequence uint64 // breaks ties in the order of setting; zero while not set
}

// At returns the time to which the timer is set, or the zero time.
func (t *Timer) At() time.Time { return t.at }

// An entry has its timer's time as plain numbers, which are quicker to compare and to move.
type entry[T any] struct {
	seconds, nanoseconds int64
	sequence             uint64
	timer                *Timer
	value                T
}

func entryOf[T any](t *Timer, value T) entry[T] {
	return entry[T]{t.at.Unix(), int64(t.at.Nanosecond()), t.sequence, t, value}
}

// A Queue holds timers, each with a value. It is not safe for concurrent use.
type Queue[T any] struct {
	entries  *btree.BTreeG[entry[T]]
	sequence uint64
	// next is the earliest deadline, or the zero time. Each pass asks, and mostly nothing is due.
	next time.Time
}

// New returns an empty queue, in which timers for the same time go in the order of setting.
func New[T any]() *Queue[T] { return NewWithTies(func(_, _ T) int { return 0 }) }

// NewWithTies returns an empty queue that orders the timers for the same time by their values.
func NewWithTies[T any](order func(a, b T) int) *Queue[T] {
	return &Queue[T]{entries: btree.NewG(16, func(a, b entry[T]) bool {
		if a.seconds != b.seconds {
			return a.seconds < b.seconds
		}
		if a.nanoseconds != b.nanoseconds {
			return a.nanoseconds < b.nanoseconds
		}
		if c := order(a.value, b.value); c != 0 {
			return c < 0
		}
		return a.sequence < b.sequence
	})}
}

// Set moves a timer to a time, or stops it if that is zero. A timer always has the same value.
func (q *Queue[T]) Set(t *Timer, at time.Time, value T) {
	if t.sequence != 0 && t.at.Equal(at) {
		return
	}
	q.Stop(t, value)
	if at.IsZero() {
		return
	}
	q.sequence++
	// Without its monotonic reading, a time compares alike with those that came from records.
	*t = Timer{at.Round(0), q.sequence}
	q.entries.ReplaceOrInsert(entryOf(t, value))
	q.next = Earlier(q.next, t.at)
}

// Raise moves a timer to a time, unless it is at a later one already.
func (q *Queue[T]) Raise(t *Timer, at time.Time, value T) {
	if t.sequence == 0 || at.Round(0).After(t.at) {
		q.Set(t, at, value)
	}
}

// Stop takes a timer out, if it is set.
func (q *Queue[T]) Stop(t *Timer, value T) {
	if t.sequence == 0 {
		return
	}
	q.entries.Delete(entryOf(t, value))
	if t.at.Equal(q.next) {
		q.next = time.Time{}
		if first, ok := q.entries.Min(); ok {
			q.next = first.timer.at
		}
	}
	*t = Timer{}
}

// Next returns the earliest deadline, or the zero time.
func (q *Queue[T]) Next() time.Time { return q.next }

// PopDue stops the earliest timer and returns its value, if it is due.
func (q *Queue[T]) PopDue(now time.Time) (value T, ok bool) {
	if q.next.IsZero() || q.next.After(now) {
		return value, false
	}
	first, _ := q.entries.Min()
	q.Stop(first.timer, first.value)
	return first.value, true
}

// PopAfter stops the latest timer and returns its value, if it is after a time.
func (q *Queue[T]) PopAfter(now time.Time) (value T, ok bool) {
	last, ok := q.entries.Max()
	if !ok || !last.timer.at.After(now) {
		return value, false
	}
	q.Stop(last.timer, last.value)
	return last.value, true
}

// Earlier returns the earlier of two times, where the zero time is never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
