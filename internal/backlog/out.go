package backlog

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// An outing is an ask whose turn is with a proposer, with what that would start.
type outing struct {
	ask    *Ask
	demand resources.Vector
}

// CountOut counts the demand of an ask that is out for the shares of its app and its queues, until PutBack or its removal.
func (b *Backlog) CountOut(a *Ask, demand resources.Vector) {
	b.out = append(b.out, outing{a, demand})
	b.reshare(a.App)
}

// PutBack returns an ask that is out to the turn order. It is then awake.
func (b *Backlog) PutBack(a *Ask) {
	b.waits.PutBack(&a.Sleeper)
	if i := slices.IndexFunc(b.out, func(o outing) bool { return o.ask == a }); i >= 0 {
		b.out = slices.Delete(b.out, i, i+1)
		b.reshare(a.App)
	}
}

// Single gives a waiting task an ask of its own until [Backlog.Regroup], and returns that.
// It is for a proposer, who may treat a task unlike its equals.
func (b *Backlog) Single(t *placement.Task) *Ask {
	w := b.waiter(t)
	old, key, since := w.ask, w.ask.Key, w.since
	key.alone, key.Singled = t, true
	switch {
	case old.alone != nil:
	case old.Count == 1:
		delete(b.asks, old.Key)
		old.Key = key
	default:
		b.Dequeue(t)
		b.enqueue(key, t, since)
	}
	return b.AskFor(t)
}

// demandOut adds up the demand of some of the asks that are out.
func (b *Backlog) demandOut(counts func(*App) bool) (sum resources.Vector) {
	for _, o := range b.out {
		if !counts(o.ask.App) {
			continue
		}
		if more, err := sum.Add(o.demand); err == nil { // a sum that overflows has a share beyond all others already
			sum = more
		}
	}
	return sum
}

// shareOfApp returns an app's share, with its turns that are out.
func (b *Backlog) shareOfApp(a *App) resources.Share {
	if len(b.out) == 0 {
		return b.view.AppShare(a.Handle)
	}
	return b.view.AppShareWith(a.Handle, b.demandOut(func(other *App) bool { return other == a }))
}

// shareOfQueue returns a queue's share, with the turns beneath it that are out.
func (b *Backlog) shareOfQueue(q *Queue) resources.Share {
	if len(b.out) == 0 {
		return b.view.PoolShare(q.Pool)
	}
	return b.view.PoolShareWith(q.Pool, b.demandOut(func(a *App) bool { return slices.Contains(a.Pools, q.Pool) }))
}
