package placement

import (
	"cmp"
	"slices"
	"time"
)

// Rewind follows a clock that has gone back. Whatever began after now begins now
// instead, and its deadline moves with it: a run, an eviction, a hold or a gang's
// clock. So no wait ends further from now than its own length. It visits only
// the apps that have such a time. A Scheduler calls it in each pass.
func (l *Ledger) Rewind(now time.Time) {
	l.lock()
	var apps []*App
	for last, ok := l.byLatest.Max(); ok && last.at.After(now); last, ok = l.byLatest.Max() {
		l.forgetLatest(last.slot)
		apps = append(apps, l.apps.Get(last.slot).app)
	}
	if len(apps) == 0 {
		l.mu.Unlock()
		return
	}
	l.beginLocked(now)
	defer l.finish()
	slices.SortFunc(apps, func(a, b *App) int { return cmp.Compare(a.spec.ID, b.spec.ID) })
	for _, app := range apps {
		for _, r := range slices.Collect(l.View().Runs(app)) {
			l.rewindRun(r, now)
		}
		for _, h := range l.View().Holds(app) {
			l.rewindHold(h, now)
		}
		if app.groups != nil {
			l.rewindClock(app, now)
		}
	}
}

// rewound returns a wait that began after now as one of the same length that begins now. It may have no deadline.
func rewound(since, deadline, now time.Time) (_, _ time.Time) {
	switch {
	case !since.After(now):
		return since, deadline
	case deadline.IsZero():
		return now, deadline
	}
	return now, now.Add(deadline.Sub(since))
}

func (l *Ledger) rewindRun(old *Run, now time.Time) {
	if !old.latest().After(now) {
		l.noteRun(old)
		return
	}
	next := *old
	next.started, _ = rewound(old.started, time.Time{}, now)
	if old.eviction != nil {
		why := *old.eviction
		why.since, why.Deadline = rewound(why.since, why.Deadline, now)
		next.eviction = &why
	}
	l.replaceRun(old, &next)
	l.noteRun(&next)
	l.live.journal = append(l.live.journal, Change{Kind: RunRewound, App: old.task.app, Run: &next})
}

func (l *Ledger) rewindHold(old *Hold, now time.Time) {
	if !old.since.After(now) {
		l.noteHold(old)
		return
	}
	next := *old
	next.since, next.deadline = rewound(old.since, old.deadline, now)
	l.swapHold(old, &next)
	l.noteHold(&next)
	l.live.journal = append(l.live.journal, Change{Kind: HoldUpdated, App: old.app, Hold: &next})
}

func (l *Ledger) rewindClock(app *App, now time.Time) {
	row := l.appRow(app)
	old, next := row.clock, row.clock
	if row.waitingSince().After(now) {
		next.Since = now
	}
	_, next.Deadline = rewound(row.clockStarted(), old.Deadline, now)
	if next == old {
		l.noteClock(app)
		return
	}
	l.editApp(app).clock = next
	l.live.journal = append(l.live.journal, Change{Kind: ClockSet, App: app, clocks: &[2]Clock{old, next}})
}

// latest returns the later of the run's start and its eviction.
func (r *Run) latest() time.Time {
	if r.eviction != nil && r.eviction.since.After(r.started) {
		return r.eviction.since
	}
	return r.started
}

// clockStarted returns when a gang's timeout began to run, or the zero time.
func (r *appRow) clockStarted() time.Time {
	if r.clock.Deadline.IsZero() {
		return time.Time{}
	}
	return r.clock.Deadline.Add(-r.app.spec.Gang.Timeout)
}

// The note methods keep an app's place in byLatest.

func (l *Ledger) noteRun(r *Run) { l.noteLatest(r.task.app, r.latest()) }

func (l *Ledger) noteHold(h *Hold) { l.noteLatest(h.app, h.since) }

func (l *Ledger) noteClock(app *App) {
	row := l.appRow(app)
	l.noteLatest(app, row.waitingSince())
	l.noteLatest(app, row.clockStarted())
}
