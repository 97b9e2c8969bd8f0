// Package waits knows what each sleeping ask waits for, and which change wakes it.
//
// Asks that wait for the same thing sleep behind one gate. A crowded gate has a
// mark in the turn order, so opening it is one step, however many sleep there.
//
// All of this is a cache. Waking an ask too often costs a turn, and changes no decision.
// Nothing here is safe for concurrent use.
package waits

import (
	"time"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// A Change is a set of the things that can end a wait.
type Change uint32

// Changes that concern the whole cluster.
const (
	// AnyChange is whatever changes the ledger. It is for a failure that nothing proves,
	// such as that of a heuristic or a user's plug-in, which even a start elsewhere can turn.
	AnyChange Change = 1 << iota
	// Loosening is any change that may leave more room somewhere: all but the plain use of free room.
	Loosening
	// ClusterChange is one to a node or a foreign run.
	ClusterChange
	// Overdraft is a charge that no limit has checked.
	Overdraft
	// Prospects is a change in what claims could take.
	Prospects
	// VictimsChange is one on a node that has, or had, a run that is leaving.
	VictimsChange
	// PassEnd is the end of a pass that had a set of its own.
	PassEnd
	// NewPass is a pass that follows a fact, or is at another time than the last.
	NewPass

	clusterWide = iota
)

// Changes that concern the Subject of a wait. A wait for room, which one of the first five ends, is ended by nothing else.
const (
	// NodeFits is a node that has changed, and now fits the Shape under Assume. With no assumption, a [Loan] there will do,
	// and its windows must allow the RunLimit. The Pool is the ask's leaf if that has a booking, and otherwise nil.
	NodeFits Change = 1 << (clusterWide + iota)
	// PoolRoom is a drop of the Pool's use of the Resource, under Assume, to AtMost. Likewise, a Loan will do.
	PoolRoom
	// PoolAbove is a rise of that use to more than AtMost.
	PoolAbove
	// NodeYields is a node that has changed, and on which the Entitlement under Assume might win room for the Shape, at the Priority.
	NodeYields
	// FairRoom is that the Pool could have the amount Asked of the Resource, and still take from a sibling by fair share.
	FairRoom
	// PoolDrops and PoolFills are any less, and any more, being charged to the Pool.
	PoolDrops
	PoolFills
	// RivalComes and RivalGoes are that a reservation in the leaf Pool may be in the way of more of its asks, and of fewer.
	// A rival also goes when the Pool, leaf or not, need no longer leave nodes to a poorer sibling.
	RivalComes
	RivalGoes

	onANode = NodeFits | NodeYields
	bySize  = onANode | PoolRoom | PoolAbove | FairRoom
	ofAPool = PoolRoom | PoolAbove | FairRoom | PoolDrops | PoolFills | RivalComes | RivalGoes
)

// A Wait is one thing that an ask waits for.
type Wait struct {
	// Why is the caller's name for it.
	Why     uint8
	EndedBy Change
	// Shared says that the wait is as true of every ask that has the same Why and Subject.
	// When one of them goes back to sleep, the others would have too, and get no turn.
	Shared bool
	Subject
	// AtMost is for PoolRoom and PoolAbove, Asked for FairRoom, and Priority for NodeYields.
	AtMost, Asked int64
	Priority      int32
	// RunLimit says which loans would serve a wait for NodeFits or PoolRoom. It is zero if the work has none.
	RunLimit time.Duration
	// Until is when the wait ends by itself, or the zero time.
	Until time.Time
}

// A Subject is what a wait is about.
type Subject struct {
	Shape       *placement.Shape
	Pool        *placement.Pool
	Resource    string
	Entitlement *preempt.Entitlement
	// Detail is whatever else the wait depends on, such as a priority or a count.
	Detail int32
	Assume placement.Assumption
}

// A Sleeper is the part of an ask that is in the turn order.
type Sleeper struct {
	// out says that its turn is with a proposer, and woken that it has been woken since. Each start reads them with the node.
	out, woken bool
	rank.Node
	places []place
	timer  timers.Timer
	// Ticket, if not nil, is what else the caller keeps of its last turn. Forget cancels that too.
	Ticket interface{ Cancel() }
}

func awake() rank.Marks { return rank.Mark(0) }

// Flags is how many marks are left to the caller.
const Flags = 16

// Flag returns one of the marks that are left to the caller.
func Flag(i int) rank.Marks { return rank.Mark(uint(1 + i)) }

func flags() rank.Marks { return rank.MarksBelow(1 + Flags).Without(awake()) }

// Deferred is the flag of an ask whose early turn has found nothing. It is due for its ordinary turn all the same.
func Deferred() rank.Marks { return Flag(Flags) }

// Waits holds the gates that have sleepers. Use [New].
type Waits struct {
	tree *rank.Tree
	view placement.View
	// Lender, if not nil, says what reservations lend.
	Lender Lender
	// Planner answers for FairRoom.
	Planner *preempt.Planner
	now     time.Time

	gates map[gateKey]*gate
	lists lists
	// used are the marks that have a meaning, and open those whose sleepers are all due.
	used, open rank.Marks
	borrowers  []*gate // of lentMarks, in the order in which they got theirs
	// offering are the gates that have room for some of their sleepers, and offers is that room.
	offering []*gate
	offers   []rank.Offer
	stale    bool // the offers are out of date
	classes  classes
	lastLook look // holds within one call of Next

	// What has happened since the last call of Next.
	happened      Change
	freed, filled []*placement.Node
	yielding      []*placement.Node // those that only claims gain by

	out []outing

	alarms     *timers.Queue[*Sleeper]
	gateAlarms *timers.Queue[*gate]
	scratch    []place
	query      rank.Query
}

// New returns the waits of a turn order, which follow a live view.
func New(tree *rank.Tree, v placement.View) *Waits {
	return &Waits{tree: tree, view: v, gates: map[gateKey]*gate{}, lists: newLists(), used: rank.MarksBelow(2 + Flags), open: awake().With(Deferred()),
		classes: classes{families: map[string]*family{}}, alarms: timers.New[*Sleeper](), gateAlarms: timers.New[*gate]()}
}

// Next returns the first ask in turn order that is due for a turn, or nil.
func (w *Waits) Next() *rank.Node {
	if w.happened != 0 || w.stale || len(w.yielding) > 0 {
		w.CatchUp()
	}
	next := w.tree.First(&w.tree.Root, w.open, w.offers)
	if next == nil && len(w.offering) > 0 { // whatever room is left, nobody can use it
		w.withdrawOffers()
	}
	return next
}

// DueEarly returns a query for the asks that might start or evict. It holds for the moment of the last call of Next.
func (w *Waits) DueEarly() *rank.Query {
	w.query = rank.Query{Wanted: w.open.Without(Deferred()), Offers: w.offers}
	return &w.query
}

// CatchUp follows what has happened, as Next does. It is for a turn that does not come straight from there.
func (w *Waits) CatchUp() {
	if w.lastLook.node != nil {
		w.lastLook = look{}
	}
	if w.happened != 0 {
		w.followChanges()
	}
	if len(w.yielding) > 0 {
		w.offerYields()
	}
	if w.stale {
		w.refreshOffers()
	}
}

// Sleep lets an ask sleep until one of its waits ends, or it is woken. It has the flag, which may be zero, meanwhile.
func (w *Waits) Sleep(s *Sleeper, waits []Wait, flag rank.Marks) {
	var until time.Time
	next := w.scratch[:0]
	for i := range waits {
		wait := &waits[i]
		if !wait.Shared {
			until = timers.Earlier(until, wait.Until)
		}
		if wait.EndedBy != 0 {
			next = w.addPlace(next, wait)
		}
	}
	w.move(s, next)
	clear(next)
	w.scratch = next

	w.mark(s, flag)
	w.alarms.Set(&s.timer, until, s)
}

// Wake makes an ask due.
func (w *Waits) Wake(s *Sleeper) {
	if s.out {
		s.woken = true
		return
	}
	w.tree.SetMarks(&s.Node, s.Marks().With(awake()))
}

// Forget drops all that is known of an ask's waits, and wakes it.
func (w *Waits) Forget(s *Sleeper) {
	if s.Ticket != nil {
		s.Ticket.Cancel()
	}
	if s.out {
		s.woken = true
		w.tree.SetMarks(&s.Node, rank.Marks{})
		return
	}
	w.leaveGates(s)
	w.tree.SetMarks(&s.Node, awake())
}

func (w *Waits) leaveGates(s *Sleeper) {
	if len(s.places) > 0 {
		w.move(s, nil)
	}
	w.alarms.Stop(&s.timer, s)
}

// Known reports whether a wait is known to hold for an ask, because it or others have slept on it and nothing has happened that ends it.
// If so, it gives the wait the time at which theirs ends. It answers for the moment of the last call of Next.
func (w *Waits) Known(s *Sleeper, wait *Wait) bool {
	if wait.EndedBy&NodeFits != 0 {
		only, ok := w.Nodes(s, wait)
		return ok && only == nil
	}
	if len(w.gates) == 0 || !wait.Shared {
		return false
	}
	key, _ := w.keyOf(wait)
	g := w.gateOf(&key)
	if g == nil || g.open {
		return false
	}
	wait.Until = g.timer.At()
	return true
}

// IsCrowded reports whether several asks sleep on a wait, so that the turn of one spares the others theirs.
func (w *Waits) IsCrowded(wait *Wait) bool {
	key, _ := w.keyOf(wait)
	g := w.gateOf(&key)
	return g != nil && len(g.sleepers) >= crowd
}

// Awaited reports whether any ask waits for a change that concerns the whole cluster.
func (w *Waits) Awaited(change Change) bool { return len(w.lists.of(change).gates) > 0 }

// WakeDue ends the waits whose time has come.
func (w *Waits) WakeDue(now time.Time) {
	if !now.Equal(w.now) {
		w.now, w.stale = now, w.stale || len(w.offering) > 0 // loans are shorter by now
	}
	for s, ok := w.alarms.PopDue(now); ok; s, ok = w.alarms.PopDue(now) {
		w.Wake(s)
	}
	for g, ok := w.gateAlarms.PopDue(now); ok; g, ok = w.gateAlarms.PopDue(now) {
		w.openGate(g)
	}
}

// NextDue returns when the next wait ends by itself, or the zero time.
func (w *Waits) NextDue() time.Time { return timers.Earlier(w.alarms.Next(), w.gateAlarms.Next()) }

// Kept counts the entries of its tables, for tests of what is freed.
func (w *Waits) Kept() int {
	return len(w.gates) + len(w.classes.families) + len(w.offering) + len(w.out) + len(w.lists.byPool) + len(w.lists.byLabel)
}
