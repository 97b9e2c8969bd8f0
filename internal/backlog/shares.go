package backlog

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/internal/history"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A user is the place in the turn order of one user's apps, in a fair leaf with a half-life.
type user struct {
	node rank.Node
	name string
}

// remembersApps reports whether past use orders a leaf's users and apps. A host's own rank takes its place.
func (b *Backlog) remembersApps(q *queue.Queue) bool {
	return q.HalfLife() > 0 && q.IsLeaf() && q.Order() == queue.Fair && b.policy.Rank == nil
}

// halfLifeOf returns that by which a queue's own past use counts among its siblings.
func halfLifeOf(pool *placement.Pool) time.Duration { return pool.Parent().Queue().HalfLife() }

func queueKey(pool *placement.Pool) history.Key {
	return history.Key{Kind: history.Queue, Queue: pool.Queue().Path()}
}

func userKey(leaf *placement.Pool, name string) history.Key {
	return history.Key{Kind: history.User, Queue: leaf.Queue().Path(), Name: name}
}

func appKey(a *App) history.Key { return history.Key{Kind: history.App, Name: a.Handle.ID()} }

// parentOf returns the group of the turn order beneath which an app belongs, and makes it if it is a user's.
func (b *Backlog) parentOf(a *App) *rank.Node {
	q := a.Queue
	if !b.remembersApps(q.Pool.Queue()) {
		return q.Node
	}
	if a.user = q.users[a.Handle.User()]; a.user == nil {
		a.user = &user{name: a.Handle.User(), node: rank.Node{Rule: rank.Rule{ByShare: true, PriorityLast: q.Node.Rule.PriorityLast}}}
		if q.users == nil {
			q.users = map[string]*user{}
		}
		q.users[a.user.name] = a.user
		b.tree.AddGroup(q.Node, &a.user.node)
	}
	return &a.user.node
}

func (b *Backlog) leaveUser(a *App) {
	switch {
	case a.user == nil:
	case a.user.node.Len() == 0:
		b.tree.Remove(&a.user.node)
		delete(a.Queue.users, a.user.name)
	default:
		b.rankByHistory(a) // for the user's other apps
	}
	a.user = nil
}

// capacity returns the cluster's, which is kept until Resized.
func (b *Backlog) capacity() resources.Vector {
	if b.total.Len() == 0 {
		b.total = b.view.Capacity()
	}
	return b.total
}

func (b *Backlog) useOf(pool *placement.Pool, more resources.Vector) func(resource string) int64 {
	v := b.view.Assume(placement.NoReservations)
	return func(resource string) int64 {
		taken := units.Raw(v.Taken(pool, resource))
		return max(taken+units.Raw(more.Get(resource)), taken) // a sum that overflows has a share beyond all others already
	}
}

// keyOfQueue returns what orders a queue among siblings that share by weight.
func (b *Backlog) keyOfQueue(q *Queue) int64 {
	var out resources.Vector
	if len(b.out) > 0 {
		out = b.demandOut(func(a *App) bool { return slices.Contains(a.Pools, q.Pool) })
	}
	settings, use := q.Pool.Queue(), b.useOf(q.Pool, out)
	share := fair.Beyond(settings.Guarantee(), b.capacity(), use)
	if halfLifeOf(q.Pool) > 0 {
		// Among equal histories, the present weighted share decides.
		q.Node.Share = resources.Ratio(int64(share.Over(settings.MilliWeight())), 1)
		share = b.history.Average(queueKey(q.Pool), b.now)
	}
	q.share = share
	within := fair.Within(settings.Guarantee(), use)
	if within {
		q.Node.Share = b.shareOfQueue(q)
	}
	return fair.TurnKey(within, share, settings.MilliWeight())
}

// A level is the sum of the shares, and of the weights, of those of a queue's children that wait.
type level struct {
	shares, weights int64
	reshares        uint64 // when it was worked out
}

// coarser is how many bits of a share a level leaves out, so that no sum overflows.
const coarser = 24

// IsAboveItsShare reports whether a queue that shares by weight has more than its weight's part of what all the siblings that wait have.
func (b *Backlog) IsAboveItsShare(q *Queue) bool {
	if !q.weighted || q.Node.Key <= 0 || q.Node.Len() == 0 {
		return false
	}
	l := &q.Parent.level
	if l.reshares != q.Parent.reshares {
		*l = level{reshares: q.Parent.reshares}
		for child := range b.tree.Waiting(q.Parent.Node) {
			if sibling := queueOf(child); sibling != nil {
				l.shares, l.weights = l.shares+int64(sibling.share>>coarser), l.weights+sibling.Pool.Queue().MilliWeight()
			}
		}
	}
	weight := q.Pool.Queue().MilliWeight()
	return weight == 0 || resources.Ratio(int64(q.share>>coarser), weight).Compare(resources.Ratio(l.shares, l.weights)) > 0
}

// Reshares returns a number that changes whenever a queue's use, history or waiting work may have.
func (b *Backlog) Reshares() uint64 { return b.reshares }

// Reshares is [Backlog.Reshares] for the children of one queue.
func (q *Queue) Reshares() uint64 { return q.reshares }

// rankQueue gives a queue that is not the root its present keys.
func (b *Backlog) rankQueue(q *Queue) {
	q.knowsRoom = false
	b.rekeyQueue(q)
}

// rekeyQueue is rankQueue for one whose use has not changed.
func (b *Backlog) rekeyQueue(q *Queue) {
	b.reshares++
	q.Parent.reshares = b.reshares
	q.Node.Share = b.shareOfQueue(q)
	if q.weighted {
		q.Node.Key = b.keyOfQueue(q)
	}
}

// appSteps is how often in a half-life the past of apps is weighed anew. Thousands may wait, so each pass cannot rank them all.
const appSteps = 64

// stepOf returns the time as of which the past of a leaf's apps counts.
func (b *Backlog) stepOf(leaf *Queue) time.Time {
	return b.now.Truncate(leaf.Pool.Queue().HalfLife() / appSteps)
}

// rankByHistory gives an app that has a user's group, and that group, their present keys.
func (b *Backlog) rankByHistory(a *App) {
	b.rankUser(a.Queue, a.user)
	b.rankApp(a)
}

func (b *Backlog) rankApp(a *App) {
	a.node.Key = int64(b.history.Average(appKey(a), b.stepOf(a.Queue)))
}

func (b *Backlog) rankUser(leaf *Queue, u *user) {
	key := userKey(leaf.Pool, u.name)
	u.node.Key, u.node.Share = int64(b.history.Average(key, b.now)), resources.Ratio(int64(b.history.Level(key)), 1)
}

// fade gives all that is ordered by its history the keys of the present time.
func (b *Backlog) fade() {
	for _, q := range b.queues {
		if q.Parent != nil && halfLifeOf(q.Pool) > 0 {
			b.rekeyQueue(q)
			b.tree.Reorder(q.Node)
		}
		if len(q.users) > 0 {
			b.fadeWithin(q)
		}
	}
}

func (b *Backlog) fadeWithin(leaf *Queue) {
	for _, u := range leaf.users {
		b.rankUser(leaf, u)
		b.tree.Reorder(&u.node)
	}
	step := b.stepOf(leaf)
	isNewStep := !step.Equal(leaf.step)
	for i := 0; isNewStep && i < len(leaf.Apps); i++ {
		if a := leaf.Apps[i]; len(a.Asks) > 0 {
			b.rankApp(a)
			b.touchNodes(a)
		}
	}
	if leaf.step = step; isNewStep || len(leaf.users) > 1 {
		b.policy.Reordered(leaf)
	}
}

// UseChanged notes that an app may use more or less, for [Backlog.Remember].
func (b *Backlog) UseChanged(a *App) {
	if (a.Queue.remembers || b.history.Len() > 0) && !a.useChanged {
		a.useChanged, b.used = true, append(b.used, a)
	}
}

// Remember enters in the history what has changed. Call it before the time moves on.
func (b *Backlog) Remember(now time.Time) {
	if len(b.used) > 0 {
		b.rememberUsed(now)
	}
}

func (b *Backlog) rememberUsed(now time.Time) {
	for _, a := range b.used {
		a.useChanged = false
		for pool := a.Pools[0]; pool.Parent() != nil; pool = pool.Parent() {
			b.history.Set(queueKey(pool), b.levelOf(pool), halfLifeOf(pool), now)
		}
		if leaf := a.Pools[0]; b.remembersApps(leaf.Queue()) {
			key, level := userKey(leaf, a.Handle.User()), b.levelOfApp(a)
			b.history.Set(key, max(b.history.Level(key)+level-b.history.Level(appKey(a)), 0), leaf.Queue().HalfLife(), now)
			b.history.Set(appKey(a), level, leaf.Queue().HalfLife(), now)
		}
	}
	b.used = slots.Emptied(b.used)
}

// RememberAll is Remember after a change that concerns every account: of the capacity, the tree, or an app's queue.
func (b *Backlog) RememberAll(now time.Time) {
	if b.total = (resources.Vector{}); b.remembering == 0 && b.history.Len() == 0 {
		return
	}
	levels := map[history.Key]history.Use{}
	for pool, q := range b.queues {
		if q.Parent != nil {
			levels[queueKey(pool)] = history.Use{Level: b.levelOf(pool), HalfLife: halfLifeOf(pool)}
		}
		for i := 0; b.remembersApps(pool.Queue()) && i < len(q.Apps); i++ {
			a := q.Apps[i]
			key, use := userKey(pool, a.Handle.User()), history.Use{Level: b.levelOfApp(a), HalfLife: pool.Queue().HalfLife()}
			levels[appKey(a)] = use
			use.Level += levels[key].Level
			levels[key] = use
		}
	}
	b.history.Revise(levels, now)
}

func (b *Backlog) levelOf(pool *placement.Pool) fair.Share {
	return fair.Beyond(pool.Queue().Guarantee(), b.capacity(), b.useOf(pool, resources.Vector{}))
}

func (b *Backlog) levelOfApp(a *App) fair.Share {
	v := b.view.Assume(placement.NoReservations)
	return fair.Beyond(resources.Limit{}, b.capacity(), func(resource string) int64 { return units.Raw(v.AppTaken(a.Handle, resource)) })
}
