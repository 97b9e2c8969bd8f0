package backlog

import (
	"math"
	"time"

	"github.com/berth-scheduler/berth/internal/timers"
)

// age gives the asks of an app in a queue with aging the points that they have gained, and sets the timer for the next.
func (b *Backlog) age(a *App) {
	aging := a.Queue.Pool.Queue().Aging()
	var next time.Time
	changed := false
	for _, ask := range a.Asks {
		var points int64
		if aging > 0 && !a.Handle.Paused() {
			since := b.WaitingSince(ask)
			points = int64(max(b.now.Sub(since), 0) / aging)
			next = timers.Earlier(next, since.Add(time.Duration(points)*aging).Add(aging))
		}
		if priority := int32(min(int64(ask.OwnPriority())+points, math.MaxInt32)); priority != ask.Priority {
			ask.Priority, changed = priority, true
			b.tree.Touch(&ask.Node)
		}
	}
	b.aging.Set(&a.ages, next, a)
	if changed {
		b.policy.Reranked(a)
	}
}

// OwnPriority returns the ask's priority without what it has gained by waiting.
func (a *Ask) OwnPriority() int32 {
	if a.IsGang() {
		return a.gangPriority
	}
	return a.priority
}

// WaitingSince returns when an ask's first task began to wait, or its gang to gather.
func (b *Backlog) WaitingSince(a *Ask) time.Time {
	if a.IsGang() {
		state, _ := b.view.Gang(a.App.Handle)
		return state.WaitingSince()
	}
	return b.FirstSince(a)
}

// FollowClock ranks by the time of a pass whatever depends on that.
func (b *Backlog) FollowClock(now time.Time) {
	before := b.now
	b.now = now
	b.history.FollowClock(now)
	for a, ok := b.aging.PopDue(now); ok; a, ok = b.aging.PopDue(now) {
		b.Touch(a)
	}
	if now.Before(before) {
		for a := range b.Apps {
			if a.Queue.Pool.Queue().Aging() > 0 {
				b.Touch(a)
			}
		}
	}
	if b.remembering > 0 && !now.Equal(before) {
		b.fade()
	}
}

// NextDue returns when an ask next gains a point, or the zero time.
func (b *Backlog) NextDue() time.Time { return b.aging.Next() }
