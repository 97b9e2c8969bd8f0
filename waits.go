package berth

import (
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A why is one reason for which a turn can leave an ask waiting.
type why uint8

// In the order of the turn.
const (
	// The ask does not try to start.
	backsOff why = iota + 1
	gangHasFailed
	gangIsLeaving
	awaitsItsGang // as a member; or, as a dormant gang, a member
	placeholdersNotReady
	placeholderTooSmall
	holdsOutForLocality

	// It cannot start.
	overLimit
	overCap
	noNode
	noNodeAllows
	noLoan
	noTotal
	noRoom      // counting shows it, but in a way that holds for no other ask
	noRoomFound // nothing shows it but that a search or a plug-in has found none
	notThisPass

	// It has a hold.
	awaitsVictims
	reserved
	reservedWhileRunsEnd // how long the reservation lasts, or whether it can go on to nodes, depends on others

	// It does not evict.
	claimDelayed
	delayMayReturn
	noGround
	aboveGuarantee
	nothingToTake
	noVictims
	noVictimsFound
	planOnlyObserved

	// It is at the head of its leaf's line, and does not reserve.
	reservationPaused
	underOwnLimit
	underCap
	aboveItsLimit
	fitsNoEmptyNode
	fitsNoEmptyCluster
	fitsNowhereForNow
	tooYoungToReserve
	ownLimitMayFill
	nothingToReserve
)

// obstacles stands for whichever reasons a look at the limits and the nodes gives.
const obstacles = NodesUnfit

// whys is the one table of waits. Besides what its row says, each wait ends at its time if it has one,
// with a change to the ask's own tasks, holds, back-offs or gang, with a reload, and with [Scheduler.Retry].
var whys = [...]struct {
	// reason is what Explain says of it, if anything.
	reason  ReasonKind
	endedBy waits.Change
	// shared says that it is as true of all asks that wait for it with the same subject, if it has one.
	shared bool
}{
	backsOff:             {reason: BackingOff},
	gangHasFailed:        {reason: GangFailed},
	gangIsLeaving:        {reason: GangLeaving},
	awaitsItsGang:        {},
	placeholdersNotReady: {reason: NotReady},
	placeholderTooSmall:  {reason: obstacles, endedBy: waits.AnyChange},
	holdsOutForLocality:  {reason: AwaitingLocality},

	overLimit:    {reason: obstacles, endedBy: waits.PoolRoom},
	overCap:      {reason: obstacles, endedBy: waits.PoolDrops, shared: true},
	noNode:       {reason: obstacles, endedBy: waits.NodeFits},
	noNodeAllows: {reason: obstacles, endedBy: waits.AnyChange, shared: true},
	noLoan:       {reason: obstacles, endedBy: waits.Loosening, shared: true},
	noTotal:      {reason: obstacles, endedBy: waits.Loosening, shared: true},
	noRoom:       {reason: obstacles, endedBy: waits.Loosening},
	noRoomFound:  {reason: obstacles, endedBy: waits.AnyChange, shared: true},
	notThisPass:  {reason: NotOffered, endedBy: waits.AnyChange | waits.PassEnd, shared: true},

	awaitsVictims:        {reason: AwaitingVictims, endedBy: waits.Overdraft},
	reserved:             {reason: Reserved},
	reservedWhileRunsEnd: {reason: Reserved, endedBy: waits.Loosening},

	claimDelayed:     {reason: PreemptionDelayed},
	delayMayReturn:   {endedBy: waits.ClockBack},
	noGround:         {reason: NoGround},
	aboveGuarantee:   {reason: AboveGuarantee, endedBy: waits.PoolRoom},
	nothingToTake:    {reason: NoVictims, endedBy: waits.Prospects, shared: true},
	noVictims:        {reason: NoVictims, endedBy: waits.Prospects | waits.Loosening, shared: true},
	noVictimsFound:   {reason: NoVictims, endedBy: waits.AnyChange, shared: true},
	planOnlyObserved: {endedBy: waits.AnyChange | waits.ClockForward},

	reservationPaused:  {},
	underOwnLimit:      {endedBy: waits.PoolRoom},
	underCap:           {endedBy: waits.PoolDrops, shared: true},
	aboveItsLimit:      {reason: NeverFits},
	fitsNoEmptyNode:    {reason: NeverFits, endedBy: waits.NodeFits},
	fitsNoEmptyCluster: {reason: NeverFits, endedBy: waits.ClusterChange},
	fitsNowhereForNow:  {endedBy: waits.AnyChange},
	tooYoungToReserve:  {endedBy: waits.ClusterChange | waits.ClockBack},
	ownLimitMayFill:    {endedBy: waits.PoolFills},
	nothingToReserve:   {endedBy: waits.AnyChange},
}

// on returns the wait for this reason about a subject, which may be empty.
func (y why) on(subject waits.Subject) waits.Wait {
	row := &whys[y]
	return waits.Wait{Why: uint8(y), EndedBy: row.endedBy, Shared: row.shared && subject != waits.Subject{}, Subject: subject}
}

// wait returns the wait for this reason that concerns one ask alone.
func (y why) wait() waits.Wait { return y.on(waits.Subject{}) }

// until is wait for one that ends by itself at a time.
func (y why) until(end time.Time) waits.Wait {
	w := y.wait()
	w.Until = end
	return w
}

// untilRoomIn returns the wait until a bound on a pool, its limit or its guarantee, has room for the needs in one resource.
func (y why) untilRoomIn(pool *placement.Pool, bound resources.Limit, resource string, needs []placement.Need, assume placement.Assumption) waits.Wait {
	most, _ := bound.Get(resource)
	w := y.on(waits.Subject{Pool: pool, Resource: resource, Assume: assume})
	w.AtMost = units.Raw(most)
	for i := 0; i < len(needs) && w.AtMost >= 0; i++ { // no use is negative, so how far below zero does not matter
		w.AtMost -= units.Raw(needs[i].Shape().Demand().Get(resource))
	}
	return w
}

// sleep puts an ask to sleep on the verdict of its turn.
func (s *Scheduler) sleep(ask *backlog.Ask, v *verdict) {
	s.waits.Sleep(&ask.Sleeper, v.waitsFor, v.candidate)
	s.line.Slept(ask, v.candidate, v.head)
	if s.reportWaits {
		s.reports.noteTurn(ask, v)
	}
}
