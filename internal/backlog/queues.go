package backlog

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A Queue is the place in the turn order of a queue that has apps beneath it. Others only read it.
type Queue struct {
	Node   *rank.Node
	Pool   *placement.Pool
	Parent *Queue
	// Apps are its own, in no particular order. Only a reload can leave some in a parent.
	Apps []*App
	// Order is that of a leaf's apps.
	Order queue.Order
	// HasRivalsWithin says that work in it or beneath it may evict its own apps' work.
	HasRivalsWithin bool
	weighted        bool       // it and its siblings share by weight
	share           fair.Share // that its key divides by its weight, if it is weighted
	level           level      // of its children
	reshares        uint64
	remembers       bool // it or an ancestor has a half-life
	users           map[string]*user
	step            time.Time // as of which its apps were last ranked by their past
	// room is that within its guarantee, if it knowsRoom.
	room      rank.Room
	knowsRoom bool
	// pending is what they wait for, by resource. It is nil, and not kept, until someone asks.
	pending map[string]*big.Int
	// capped is the last answer of Pending, and cappedAt the capacity then. That is empty once pending has changed.
	capped, cappedAt resources.Vector
	// Notes are the caller's own.
	Notes any
}

// Queues yields the queues that have apps beneath them, in no particular order.
func (b *Backlog) Queues() iter.Seq[*Queue] { return maps.Values(b.queues) }

// join puts an app beneath its queue.
func (b *Backlog) join(a *App) {
	a.Pools = b.view.PoolsOf(a.Handle)
	a.capped = slices.ContainsFunc(a.Pools, func(p *placement.Pool) bool { return p.Quota().MaxApps > 0 })
	a.Queue = b.queue(a.Pools[0])
	a.slot, a.Queue.Apps = len(a.Queue.Apps), append(a.Queue.Apps, a)
	b.tree.AddGroup(b.parentOf(a), &a.node)
	if a.surplus != nil {
		b.tree.AddGroup(a.Queue.Node, a.surplus)
	}
	b.Touch(a)
}

// leave undoes join, and drops the queues that are then empty.
func (b *Backlog) leave(a *App) {
	b.tree.Remove(&a.node)
	if a.surplus != nil {
		b.tree.Remove(a.surplus)
	}
	b.leaveUser(a)
	apps, last := a.Queue.Apps, len(a.Queue.Apps)-1
	apps[a.slot], apps[last].slot = apps[last], a.slot
	apps[last], a.Queue.Apps = nil, apps[:last]
	for q := a.Queue; q != nil && q.Node.Len() == 0; q = q.Parent {
		delete(b.queues, q.Pool)
		b.policy.PendingChanged(q.Pool)
		if givesGrounds(q.Pool.Queue()) {
			b.withGrounds--
		}
		if q.remembers {
			b.remembering--
		}
		if q.Parent != nil {
			b.tree.Remove(q.Node)
		}
	}
}

// queue finds or makes the place of a queue.
func (b *Backlog) queue(pool *placement.Pool) *Queue {
	if q := b.queues[pool]; q != nil {
		return q
	}
	q := &Queue{Node: &b.tree.Root, Pool: pool}
	if pool.Parent() != nil {
		q.Parent, q.Node = b.queue(pool.Parent()), new(rank.Node)
		b.tree.AddGroup(q.Parent.Node, q.Node)
	}
	if pool.Queue().IsLeaf() {
		q.Order = pool.Queue().Order()
	}
	q.HasRivalsWithin = pool.Queue().InQueuePreemption() || !pool.Queue().IsLeaf()
	q.weighted = q.Parent != nil && q.Parent.Pool.Queue().SharesByWeight()
	if q.remembers = pool.Queue().HalfLife() > 0 || (q.Parent != nil && q.Parent.remembers); q.remembers {
		b.remembering++
	}
	q.Node.Rule = rank.QueueRule(pool.Queue(), pool.Queue().Order() == queue.Fair)
	q.Node.Value, b.queues[pool] = q, q
	b.policy.PendingChanged(pool)
	if givesGrounds(pool.Queue()) {
		b.withGrounds++
	}
	return q
}

// Reload moves every app to its queue in the view's present tree.
func (b *Backlog) Reload() {
	for a := range b.Apps {
		b.leave(a)
	}
	for a := range b.Apps {
		a.node.Key = 0
		b.join(a)
		b.age(a)
	}
}

// rerank gives an app and its queues their present keys.
func (b *Backlog) rerank(a *App) {
	if b.policy.Rank != nil && !a.Removed {
		a.node.Key = 0 // a reload may have left the app in a parent, beside queues that have no key
		if a.Queue.Pool.Queue().IsLeaf() {
			a.node.Key = b.policy.Rank(b.view, a.Handle)
		}
	}
	if a.user != nil {
		b.rankByHistory(a)
	}
	if a.Queue.Order == queue.Shortest {
		a.node.Length = longestLimit(a)
	}
	if a.Queue.Pool.Queue().Aging() > 0 {
		b.age(a)
	}
	b.reshare(a)
}

// longestLimit returns the longest run limit of an app's tasks that wait. Having none is longest.
func longestLimit(a *App) (longest int64) {
	for _, ask := range a.Asks {
		if !ask.IsGang() {
			longest = max(longest, cmp.Or(int64(ask.RunLimit), math.MaxInt64))
		}
	}
	return cmp.Or(longest, math.MaxInt64)
}

// reshare is rerank for the shares alone.
func (b *Backlog) reshare(a *App) {
	if a.Queue.Node.Rule.ByShare {
		a.node.Share = b.shareOfApp(a)
	}
	for q := a.Queue; q.Parent != nil; q = q.Parent {
		b.rankQueue(q)
		if a.Removed { // its nearest queues may have gone too, so each is touched
			b.tree.Touch(q.Node)
		}
	}
	b.touchNodes(a)
}

// touchNodes follows a change to an app's keys.
func (b *Backlog) touchNodes(a *App) {
	b.tree.Touch(&a.node)
	if a.surplus != nil {
		a.surplus.Key, a.surplus.Share, a.surplus.Length = a.node.Key, a.node.Share, a.node.Length
		b.tree.Touch(a.surplus)
	}
}

// Resized follows a change in the cluster's capacity, against which shares are measured.
// An app that has no share, or whose queue takes no notice of it, stays where it is.
func (b *Backlog) Resized() {
	for _, q := range b.queues {
		if q.Parent != nil {
			b.rankQueue(q)
			b.tree.Touch(q.Node)
		}
		if !q.Node.Rule.ByShare {
			continue
		}
		for _, a := range q.Apps {
			if a.user != nil {
				b.Touch(a)
			}
			if a.node.Share.Compare(resources.Share{}) > 0 {
				a.node.Share = b.shareOfApp(a)
				b.touchNodes(a)
			}
		}
	}
}

// Pending returns what the tasks of one queue's own apps wait for and hold nothing for, up to the cluster's capacity.
func (b *Backlog) Pending(pool *placement.Pool) resources.Vector {
	q := b.queues[pool]
	if q == nil {
		return resources.Vector{}
	}
	if q.pending == nil {
		q.pending = map[string]*big.Int{}
		for _, a := range q.Apps {
			for _, ask := range a.Asks {
				b.countPending(ask, ask.Count)
			}
		}
	}
	if q.cappedAt.Len() > 0 && q.cappedAt.Equal(b.capacity()) {
		return q.capped
	}
	var amounts []resources.Amount
	for total := range b.capacity().All() {
		if sum := q.pending[total.Name()]; sum == nil {
			continue
		} else if sum.IsInt64() && sum.Int64() < units.Raw(total) {
			total = units.Amount(total.Name(), sum.Int64())
		}
		amounts = append(amounts, total)
	}
	q.capped, _ = resources.New(amounts...) // the names are those of a vector
	q.cappedAt = b.capacity()
	return q.capped
}

// countPending adds some of an ask's tasks to what is pending, if that is kept. No limit bounds the sums.
func (b *Backlog) countPending(ask *Ask, tasks int) {
	if q := ask.App.Queue; q.pending != nil {
		b.addPending(q, ask, tasks)
	}
}

func (b *Backlog) addPending(q *Queue, ask *Ask, tasks int) {
	if ask.IsGang() || ask.Holds || ask.App.Handle.Paused() {
		return
	}
	if q.cappedAt.Len() > 0 {
		b.policy.PendingChanged(q.Pool)
	}
	q.cappedAt = resources.Vector{}
	for a := range ask.Shape.Demand().All() {
		sum := q.pending[a.Name()]
		if sum == nil {
			sum = new(big.Int)
			q.pending[a.Name()] = sum
		}
		amount := big.NewInt(units.Raw(a))
		sum.Add(sum, amount.Mul(amount, big.NewInt(int64(tasks))))
		if sum.Sign() == 0 {
			delete(q.pending, a.Name())
		}
	}
}
