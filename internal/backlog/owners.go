package backlog

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// givesGrounds reports whether a queue's own settings let its work evict.
func givesGrounds(q *queue.Queue) bool { return q.Guarantee().Len() > 0 || q.InQueuePreemption() }

// AnyGrounds reports whether any app is in a queue that could give it a ground to evict.
func (b *Backlog) AnyGrounds() bool { return b.withGrounds > 0 }

// A Borrowing is an ask that is about to start beyond a guarantee.
type Borrowing struct {
	Ask *Ask
	// Exposure is the highest queue from beneath which it could be evicted.
	Exposure *placement.Pool
	// Exposures returns that in a contest for each resource that it asks for.
	Exposures func() []Exposure
	// OnlyToTheSafe says that no owner counts which is above any part of its own leaf's guarantee.
	OnlyToTheSafe bool
}

// An Exposure is the highest queue from beneath which a borrower could be evicted for one resource.
type Exposure struct {
	Resource string
	Queue    *placement.Pool
}

// FirstOwner returns the first ask that a query takes, of those that might have a ground against
// a borrower's: the ones above its priority in its leaf, and the ones within a guarantee beneath the exposure.
func (b *Backlog) FirstOwner(of *Borrowing, query *rank.Query) (first *Ask) {
	keep := func(n *rank.Node) {
		if n != nil && (first == nil || b.tree.Compare(n, &first.Node) < 0) {
			first = AskOf(n)
		}
	}
	leaf, priority := of.Ask.App.Queue, b.leastPriority(of.Ask)
	if leaf.Pool.Queue().InQueuePreemption() {
		query.Enters = isApp
		keep(b.tree.FirstAbove(leaf.Node, priority, query))
	}
	top := leaf
	for top.Pool != of.Exposure {
		top = top.Parent
	}
	if top == leaf && leaf.Pool.Queue().IsLeaf() {
		return first
	}
	o := &b.borrower
	if o.enters == nil {
		o.guarantees, o.enters, o.bounds, o.contested = (*guarantees)(b), o.mayYieldTo, o.boundOn, o.exposedMeasures
	}
	o.Borrowing, o.leaf, o.priority, o.exposures = of, leaf, priority, nil
	query.Enters, query.Bounds, query.Contested = o.enters, o.bounds, o.contested
	keep(b.tree.FirstOwed(top.Node, (*guarantees)(b), query))
	return first
}

func isApp(n *rank.Node) bool { return queueOf(n) == nil }

// A borrower is the one for which FirstOwner is looking.
type borrower struct {
	*guarantees
	*Borrowing
	leaf      *Queue
	priority  int32
	exposures []Exposure // nil until they are needed
	// Its methods are bound once, so that no turn allocates them.
	enters    func(*rank.Node) bool
	bounds    func(*rank.Node) (rank.Room, bool)
	contested func() rank.Measures
}

func (b *borrower) allExposures() []Exposure {
	if b.exposures == nil {
		b.exposures = b.Exposures()
	}
	return b.exposures
}

// exposedMeasures returns those of the resources for which another queue could evict the borrower.
func (b *borrower) exposedMeasures() (measures rank.Measures) {
	if b.OnlyToTheSafe {
		return rank.Whole
	}
	for _, e := range b.allExposures() {
		if e.Queue != b.leaf.Pool || !e.Queue.Queue().IsLeaf() {
			measures |= 1 << b.measureOf(e.Resource)
		}
	}
	return measures
}

// mayYieldTo reports whether an owner may lie beneath a group.
func (b *borrower) mayYieldTo(group *rank.Node) bool {
	q := queueOf(group)
	return q == nil || !q.Pool.Queue().IsLeaf() || (q != b.leaf && q.mayOutrank(b.leaf, b.priority))
}

// boundOn returns what an owner may ask for, if a group is the highest with a guarantee on its side. That one must
// hold whatever room the queues beneath it have, so without the bound all that waits in those would be asked in vain.
func (b *borrower) boundOn(group *rank.Node) (bound rank.Room, ok bool) {
	q := queueOf(group)
	if q == nil || q.Pool.Queue().Guarantee().Len() == 0 || b.leaf.isWithin(q) {
		return bound, false
	}
	shared := q.Parent
	for ; !b.leaf.isWithin(shared); shared = shared.Parent {
		if shared.Pool.Queue().Guarantee().Len() > 0 {
			return bound, false
		}
	}
	guarantee, room := q.Pool.Queue().Guarantee(), b.Room(group)
	bound = rank.Room{Any: rank.Nothing(), All: rank.Nothing()}
	for _, e := range b.allExposures() {
		if e.Queue.Queue().Depth() > shared.Pool.Queue().Depth() {
			continue
		}
		if _, named := guarantee.Get(e.Resource); named {
			bound.Any[b.measureOf(e.Resource)] = room.Any[b.measureOf(e.Resource)]
		} else { // it is judged by all that it names
			bound.All = room.All
		}
	}
	return bound, true
}

// isWithin reports whether a queue is another, or beneath it.
func (q *Queue) isWithin(other *Queue) bool {
	for q != nil && q != other {
		q = q.Parent
	}
	return q != nil
}

// leastPriority returns no more than the priority of any of an ask's places.
func (b *Backlog) leastPriority(a *Ask) int32 {
	least := a.OwnPriority()
	if a.IsGang() {
		least = min(least, a.App.Handle.Priority())
		for _, member := range a.App.Asks {
			least = min(least, member.OwnPriority())
		}
	}
	return least
}

// mayOutrank reports whether a leaf's settings let any of its asks evict a priority in another.
func (q *Queue) mayOutrank(other *Queue, priority int32) bool {
	own := q.Pool.Queue()
	if delay, _ := own.PreemptionDelay(); delay == queue.Never {
		return false
	}
	// Only where no offset or fence lies between them is that quick to tell.
	isSimple := own.SparesHigherPriority() && q.Parent == other.Parent
	return !isSimple || q.Node.Priority >= other.Pool.Queue().PrioritySeenFrom(own.Parent(), priority)
}

// queueOf returns the queue that has a group of the turn order, or nil if that is an app's.
func queueOf(n *rank.Node) *Queue {
	q, _ := n.Value.(*Queue)
	return q
}

// guarantees measures asks and queues for the turn order. If there are too many resources, the later ones share the last measure.
type guarantees Backlog

const lastMeasure = len(rank.Size{}) - 1

func (g *guarantees) measureOf(resource string) int {
	if i := slices.Index(g.resources, resource); i >= 0 {
		return min(i, lastMeasure)
	}
	if len(g.resources) <= lastMeasure+1 { // one more shows that they share
		g.resources = append(g.resources, resource)
	}
	return min(len(g.resources)-1, lastMeasure)
}

func (g *guarantees) Asked(request *rank.Node) rank.Size {
	asked := rank.Size{rank.NotAsked, rank.NotAsked, rank.NotAsked, rank.NotAsked, rank.NotAsked}
	ask := AskOf(request)
	switch {
	case ask.NeverPreempts || ask.App.Handle.NeverPreempts():
	case !ask.IsGang() && ask.Task.Alternatives() > 0:
		return rank.Size{}
	case ask.IsGang():
		return g.askedByGang(ask, asked)
	default:
		g.lower(&asked, ask.Shape, 1)
	}
	return asked
}

// askedByGang counts a group's places in full only if all its waiting members have the group's shape.
func (g *guarantees) askedByGang(ask *Ask, asked rank.Size) rank.Size {
	state, _ := g.view.Gang(ask.App.Handle)
	for group := range ask.App.Handle.Groups() {
		progress := state.Progress(group)
		places := int64(progress.Missing + progress.Tentative)
		isUnlike := func(member *Ask) bool { return member.Group == group && member.Shape != group.Shape() }
		if group.Alternatives() > 0 || slices.ContainsFunc(ask.App.Asks, isUnlike) {
			return rank.Size{}
		}
		g.lower(&asked, group.Shape(), places) // the ledger has refused a gang whose sum overflows
	}
	return asked
}

// lower brings each measure down to what some places of a shape ask for.
func (g *guarantees) lower(asked *rank.Size, shape *placement.Shape, places int64) {
	for i, demand := 0, shape.Demand(); i < demand.Len() && places > 0; i++ {
		measure := g.measureOf(demand.At(i).Name())
		asked[measure] = min(asked[measure], places*units.Raw(demand.At(i)))
	}
}

// Room keeps its answer until the queue is ranked again.
func (g *guarantees) Room(group *rank.Node) *rank.Room {
	q := queueOf(group)
	if q == nil || q.Pool.Queue().Guarantee().Len() == 0 {
		return nil
	}
	if !q.knowsRoom {
		q.room, q.knowsRoom = g.roomOf(q.Pool), true
	}
	if len(g.resources) > lastMeasure+1 { // what is asked in a measure may then be of a resource that is not named
		q.room.All = rank.Anything()
	}
	return &q.room
}

func (g *guarantees) roomOf(pool *placement.Pool) rank.Room {
	room := rank.Room{Any: rank.Nothing(), All: rank.Anything()}
	v, guarantee := g.view.Assume(placement.VictimsGone|placement.NoReservations), pool.Queue().Guarantee()
	for i := range guarantee.Len() {
		measure, left := g.measureOf(guarantee.At(i).Name()), v.GuaranteeLeft(pool, i)
		room.Any[measure], room.All[measure] = max(room.Any[measure], left), min(room.All[measure], left)
	}
	return room
}
