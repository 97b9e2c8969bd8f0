package berth

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/placement"
)

// checkTime refuses a time that records could not hold.
func checkTime(now time.Time) error {
	if err := input.Now(now); err != nil {
		return &placement.InputError{What: "time", Name: "now", Err: fmt.Errorf("%w: %w", ErrInvalid, err)}
	}
	return nil
}

// setNow moves the clock, unless the time is zero.
func (s *Scheduler) setNow(now time.Time) {
	s.now = s.orNow(now)
	if s.now.After(s.latest) {
		s.latest = s.now
	}
}

// rewind follows a clock that has gone back: each wait that began after now begins now.
func (s *Scheduler) rewind() {
	s.ledger.Rewind(s.now)
	if !s.latest.After(s.now) {
		return
	}
	s.latest = s.now
	for t, b := range s.backoffs {
		s.backoffs[t] = b.rewound(s.now)
	}
	for id, b := range s.spared {
		s.spared[id] = b.rewound(s.now)
	}
	for _, v := range s.victims {
		if eviction, _ := v.run.Eviction(); !eviction.Deadline.After(s.now) {
			s.timers.Set(&v.timer, earlier(v.timer.At(), s.now.Add(max(s.grace, time.Second))), v)
		} else {
			s.timers.Set(&v.timer, eviction.Deadline, v)
		}
	}
	for _, a := range s.backlog.apps {
		if a != nil {
			s.rewindApp(a)
		}
	}
	s.retry()
}

func (s *Scheduler) rewindApp(a *app) {
	a.mayReserveAt = backoff{a.pause, a.mayReserveAt}.rewound(s.now).until
	for _, ask := range slices.Clone(a.asks) {
		ask.claimBackoff, ask.expires = ask.claimBackoff.rewound(s.now), expiry{}
		for i := ask.tail; i != none && s.backlog.at(i).since.After(s.now); i = s.backlog.at(i).prev {
			s.backlog.at(i).since = s.now
		}
		if !ask.isGang() {
			s.link(ask, none, ask.head)
		}
	}
}

func (b backoff) rewound(now time.Time) backoff {
	if latest := now.Add(b.delay); b.until.After(latest) {
		b.until = latest
	}
	return b
}
