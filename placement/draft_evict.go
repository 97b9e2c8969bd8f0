package placement

import "time"

// Evict marks a run as leaving. It stays charged until its end is reported.
// The commit requires that a gang which stays together keeps its minimum or goes whole.
func (d *Draft) Evict(r *Run, why Eviction) error {
	if cause := d.victimCause(r); cause != 0 {
		return runConflict(cause, r)
	}
	old := d.s.currentRun(r)
	leaving := &struct {
		Run
		why eviction
	}{*old, eviction{why, d.now}}
	leaving.eviction = &leaving.why
	d.swap(RunEvicted, old, &leaving.Run)
	return nil
}

// Evictable reports whether [Draft.Evict] would accept the run.
func (d *Draft) Evictable(r *Run) bool { return d.victimCause(r) == 0 }

func (d *Draft) victimCause(r *Run) Cause {
	if r != nil && r.task == nil {
		return VictimProtected
	}
	r = d.s.currentRun(r)
	switch {
	case r == nil:
		return VictimGone
	case r.eviction != nil:
		return VictimClaimed
	case r.task.protected || d.s.shields(d.s.appRow(r.task.app)) || !d.View().SafeUntil(r, d.now).IsZero():
		return VictimProtected
	}
	return 0
}

// SafeUntil returns when the run will have had its queue's minimum run time, or the zero time if it has.
func (v View) SafeUntil(r *Run, now time.Time) time.Time {
	if r == nil || r.task == nil {
		return time.Time{}
	}
	if app := v.s.appRow(r.task.app); app != nil {
		least := app.account.pools[0].queue.MinRunTime()
		if until := r.started.Add(least); least > 0 && until.After(now) {
			return until
		}
	}
	return time.Time{}
}

// shields reports whether an app's runs and placeholders are safe from all
// preemption: its queue is protected, or it is a gang with an earmark.
func (s *state) shields(app *appRow) bool {
	return app.account.pools[0].queue.Protected() || app.app.spec.Gang != nil && app.holds[Earmark] > 0
}

// CancelEviction takes an eviction back.
func (d *Draft) CancelEviction(r *Run) error {
	current := d.s.currentRun(r)
	if current == nil || current.eviction == nil {
		return runConflict(VictimGone, r)
	}
	staying := *current
	staying.eviction = nil
	d.swap(EvictionCancelled, current, &staying)
	d.dropSurplus(current.task.group)
	return nil
}

func (d *Draft) swap(kind ChangeKind, old, next *Run) {
	d.s.swapRun(old, next)
	d.journal = append(d.journal, Change{Kind: kind, App: old.task.app, Run: next, oldRun: old})
}

func runConflict(cause Cause, r *Run) error {
	if r == nil {
		return conflict(Misfit{Cause: cause}, nil, nil, nil)
	}
	return conflict(Misfit{Cause: cause}, nil, r.task, r.node)
}
