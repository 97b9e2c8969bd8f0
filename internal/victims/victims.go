// Package victims knows which runs are leaving, and when each is overdue. It follows from the ledger and the back-offs.
package victims

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
)

// Victims follows the runs that are leaving. Use [New]. It is not safe for concurrent use.
type Victims struct {
	backoffs       *backoff.Table
	repeat         time.Duration
	patience       time.Duration
	byID           map[placement.RunID]*victim
	overdue, stuck *timers.Queue[*victim]
	// Most victims come in the order of their deadlines and leave in time. Those wait in line, which is
	// much cheaper than two timers. The first entry is always valid. A later one may stay for a while after its victim has gone.
	line       []*victim
	lastInLine time.Time
}

type victim struct {
	id      placement.RunID
	run     *placement.Run
	updated time.Time
	// dueAt is when it first needs a timer, or the zero time once it is not in line.
	dueAt  time.Time
	timers *lateTimers // nil until then
}

type lateTimers struct{ overdue, stuck timers.Timer }

// New returns Victims that are overdue again after each further grace, and at most once a second.
// They are stuck once their deadline has passed by the patience.
func New(backoffs *backoff.Table, grace, patience time.Duration) *Victims {
	byID := func(a, b *victim) int { return cmp.Compare(a.id, b.id) }
	return &Victims{backoffs: backoffs, repeat: max(grace, time.Second), patience: patience, byID: map[placement.RunID]*victim{},
		overdue: timers.NewWithTies(byID), stuck: timers.NewWithTies(byID)}
}

// Update takes the latest version of a run, and follows it for as long as it is leaving.
func (vs *Victims) Update(r *placement.Run, now time.Time) {
	if _, leaving := r.Eviction(); !leaving {
		vs.Forget(r)
		return
	}
	if v := vs.byID[r.ID()]; v != nil {
		v.run, v.updated = r, now
		vs.setTimers(v)
		return
	}
	v := &victim{id: r.ID(), run: r, updated: now}
	vs.byID[v.id], v.dueAt = v, timers.Earlier(vs.dueTimes(v)).Round(0)
	if v.dueAt.IsZero() || v.dueAt.Before(vs.lastInLine) && len(vs.line) > 0 {
		vs.setTimers(v)
		return
	}
	vs.line, vs.lastInLine = append(vs.line, v), v.dueAt
}

func (vs *Victims) setTimers(v *victim) {
	if vs.leaveLine(v); v.timers == nil {
		v.timers = new(lateTimers)
	}
	overdue, stuck := vs.dueTimes(v)
	vs.overdue.Set(&v.timers.overdue, overdue, v)
	vs.stuck.Set(&v.timers.stuck, stuck, v)
}

func (vs *Victims) leaveLine(v *victim) {
	v.dueAt = time.Time{}
	for len(vs.line) > 0 && vs.line[0].dueAt.IsZero() {
		vs.line[0], vs.line = nil, vs.line[1:]
	}
	if len(vs.line) > 2*len(vs.byID) { // one that stays for long must not keep all who came after it
		vs.line = slices.DeleteFunc(vs.line, func(v *victim) bool { return v.dueAt.IsZero() })
	}
}

// dueTimes returns when a victim is next overdue, and when it is stuck. The second is the zero time if it is stuck already.
func (vs *Victims) dueTimes(v *victim) (overdue, stuck time.Time) {
	eviction, _ := v.run.Eviction()
	overdue = timers.Later(eviction.Deadline, vs.backoffs.Get(backoff.Overdue, backoff.Of(v.run.Task())).Until)
	if !v.run.Stuck() {
		stuck = stuckFrom(v.run, eviction).Add(vs.patience)
	}
	return cmp.Or(overdue, v.updated), stuck
}

// noticeTheLate gives both timers to the victims for which either is due.
func (vs *Victims) noticeTheLate(now time.Time) {
	for len(vs.line) > 0 && !vs.line[0].dueAt.After(now) {
		vs.setTimers(vs.line[0])
	}
}

// stuckFrom returns the time from which a victim's delay counts. A proposer may have given it no deadline.
func stuckFrom(r *placement.Run, eviction placement.Eviction) time.Time {
	if eviction.Deadline.IsZero() {
		return timers.Later(r.Record().Evicted, r.Started())
	}
	return eviction.Deadline
}

// Forget stops following a run.
func (vs *Victims) Forget(r *placement.Run) {
	if v := vs.byID[r.ID()]; v != nil {
		if vs.leaveLine(v); v.timers != nil {
			vs.overdue.Stop(&v.timers.overdue, v)
			vs.stuck.Stop(&v.timers.stuck, v)
		}
		vs.backoffs.Delete(backoff.Of(r.Task()), backoff.Overdue)
		delete(vs.byID, r.ID())
	}
}

// All yields the victims, in no particular order.
func (vs *Victims) All(yield func(*placement.Run) bool) {
	for _, v := range vs.byID {
		if !yield(v.run) {
			return
		}
	}
}

// Run returns the victim with an id, or nil.
func (vs *Victims) Run(id placement.RunID) *placement.Run {
	if v := vs.byID[id]; v != nil {
		return v.run
	}
	return nil
}

// AnyFor reports whether a run is leaving for an app.
func (vs *Victims) AnyFor(app *placement.App) bool {
	for _, v := range vs.byID {
		if eviction, _ := v.run.Eviction(); eviction.For == app.ID() && !v.run.Stuck() {
			return true
		}
	}
	return false
}

// PopOverdue returns a victim of which the host is to be told now that it is overdue, or nil.
func (vs *Victims) PopOverdue(now time.Time) *placement.Run {
	vs.noticeTheLate(now)
	v, ok := vs.overdue.PopDue(now)
	if !ok {
		return nil
	}
	vs.backoffs.Set(backoff.Overdue, backoff.Of(v.run.Task()), backoff.From(now, vs.repeat))
	vs.Update(v.run, now)
	return v.run
}

// PopStuck returns a victim that is to be written off now, or nil.
func (vs *Victims) PopStuck(now time.Time) *placement.Run {
	vs.noticeTheLate(now)
	if v, ok := vs.stuck.PopDue(now); ok {
		return v.run
	}
	return nil
}

// NextDue returns when the next victim is overdue or stuck, or the zero time.
func (vs *Victims) NextDue() time.Time {
	next := timers.Earlier(vs.overdue.Next(), vs.stuck.Next())
	if len(vs.line) > 0 {
		next = timers.Earlier(next, vs.line[0].dueAt)
	}
	return next
}

// Len returns how many runs are leaving.
func (vs *Victims) Len() int { return len(vs.byID) }
