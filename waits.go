package berth

import (
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/resources"
)

// A why is one reason for which a turn can leave an ask waiting.
type why uint8

// In the order of the turn.
const (
	// The ask does not try to start.
	isPaused             why = iota + 1 // its app is paused, or stopped
	behindTheFirst                      // an earlier app of its strict leaf is blocked
	mayFallBehind                       // an app may come before it in its strict leaf, which is then the reason to report
	backsOff                            // the host has refused its last start
	tooEarly                            // its NotBefore, or that of its gang's members, is yet to come
	gangHasFailed                       // its hard gang has timed out
	gangIsLeaving                       // its gang was evicted, and some members still run
	awaitsItsGang                       // it is a member, and the gang's minimum is not secured
	awaitsAMember                       // it is a gang that seeks no place until a member comes, or is back
	placeholdersNotReady                // some of its gang's places are still in use
	placeholderTooSmall                 // it is a member that asks for more than its place has
	holdsOut                            // its locality or its own set takes only some nodes for now
	holdsOutForADomain                  // its gang takes only one domain of its narrowest level for now

	// It cannot start.
	overLimit        // a pool's limit has no room for it
	overCap          // a pool runs all the apps that it may
	notLent          // another queue keeps idle what it does not lend
	beyondUnlent     // it is beyond what its own queue keeps idle, so reservations are in its way
	unlentChanges    // it is within that, so reservations are not
	otherAlternative // another may be the one to reserve for
	noNode           // no node fits its shape
	noNodeAllows     // the same, with a constraint that reads the whole cluster
	notInSet         // the user's set offers none of the nodes that fit
	noTotal          // the whole cluster has less room than the gang needs
	totalMayChange   // which more capacity would mend too
	tooFewNodes      // some nodes have room for a place of the gang, but not enough
	noRoom           // counting shows that room is lacking, in a way that holds for no other ask
	noRoomForItsKind // the same for a gang, and for all that have the subject
	noRoomFound      // a heuristic or a constraint has found none, which proves nothing
	noWayMade        // reserved room seemed enough, but the reservations could not give way
	notThisPass      // only this pass's set turns it away
	inItsBooking     // it may take reserved room on its queue's nodes, which no gate offers

	// It has a hold.
	awaitsVictims
	ownNodeNotLent // its reserved node seemed to have room, but others could not give way
	reserved
	notMoved // a node seemed better for its reservation, which proves nothing

	// It does not evict.
	claimDelayed
	noQuotaToMove // a limit is in its way
	noRoomToMove  // the cluster has too little free for moves to help
	noMovesFound
	noGround
	aboveGuarantee
	noNodeYields          // no node could be cleared, for what is on each
	roomIsLeaving         // it would fit once victims have gone against which it has no ground
	tooRichToShare        // no sibling could give anything by fair share
	standingChanges       // its own queues may come to give it more grounds
	guaranteeMayFit       // one of its own queues is too far above its guarantee to give it a ground
	victimIsWithin        // a queue's guarantee has kept a victim from it
	sharesOrDomainsChange // its miss rests on the cluster's size, or on the labels of nodes
	nothingToTake         // no victims would help, whatever room is freed
	noVictims             // none would help with the room that is free now
	noVictimsFound        // a heuristic has found none, which proves nothing
	planOnlyObserved      // see Config.ObserveOnly

	// It is at the head of its lane or has its quota, and does not reserve.
	behindReservations // its leaf has as many on those nodes, or under that limit, as it may
	behindLaterWork    // the same, but one of them came after it
	reservationPaused  // its last hold was of no use
	capBarsReserving   // a cap on apps is in the way
	aboveItsLimit      // it is larger than a limit
	fitsNoEmptyNode
	fitsNoEmptyCluster
	fitsNowhereForNow // the same, but it depends on a plug-in or on the rest of its gang
	fitsOnlyInItsGangsPlace
	closedForLong   // the nodes that it needs have windows which end too late to reserve for
	windowsMayClose // that may come to be so
	tooYoungToReserve
	aboveItsShare    // a poorer queue waits for the same nodes
	nothingToReserve // others' holds are in the way, or those who are held up before it
	notYetOverdue    // it has not been held up for ReserveFor
	ownLimitChanges  // which may change what it would reserve, or whether
	rivalMayCome     // likewise
)

// seeObstacles is no kind of its own. It stands for whichever reasons a look at the limits and the nodes gives.
const seeObstacles = ^ReasonKind(0)

// whys is the one table of waits. Besides what its row says, each wait ends at its time if it has one,
// with a change to the ask's own tasks, holds, back-offs or gang, with a reload, with [Scheduler.Retry],
// when a window changes or ends, and when the clock steps back.
var whys = [...]struct {
	// reason is what Explain says of it, if anything.
	reason  ReasonKind
	endedBy waits.Change
	// shared says that it is as true of all asks that wait for it with the same subject, if it has one.
	// A wait for NodeFits or PoolRoom does not need that: it ends for each ask when that ask's own size fits.
	shared bool
}{
	isPaused:             {reason: Paused},
	tooEarly:             {reason: TooEarly},
	behindTheFirst:       {reason: BehindEarlierApp, endedBy: waits.AnyChange, shared: true},
	mayFallBehind:        {endedBy: waits.AnyChange},
	backsOff:             {reason: BackingOff},
	gangHasFailed:        {reason: GangFailed},
	gangIsLeaving:        {reason: GangLeaving},
	awaitsItsGang:        {},
	awaitsAMember:        {},
	placeholdersNotReady: {reason: NotReady, endedBy: waits.Loosening},
	placeholderTooSmall:  {reason: seeObstacles, endedBy: waits.AnyChange},
	holdsOut:             {reason: AwaitingLocality},
	holdsOutForADomain:   {reason: AwaitingDomain, endedBy: waits.ClusterChange}, // new labels may show the gang to be strewn already

	overLimit:        {reason: seeObstacles, endedBy: waits.PoolRoom},
	overCap:          {reason: seeObstacles, endedBy: waits.PoolDrops, shared: true},
	notLent:          {reason: seeObstacles, endedBy: waits.Loosening},
	beyondUnlent:     {endedBy: waits.PoolRoom},
	unlentChanges:    {endedBy: waits.AnyChange},
	otherAlternative: {endedBy: waits.ClusterChange},
	noNode:           {reason: seeObstacles, endedBy: waits.NodeFits},
	noNodeAllows:     {reason: seeObstacles, endedBy: waits.AnyChange, shared: true},
	notInSet:         {reason: seeObstacles, endedBy: waits.Loosening, shared: true},
	noTotal:          {reason: seeObstacles, endedBy: waits.PoolRoom},
	totalMayChange:   {endedBy: waits.ClusterChange | waits.Overdraft},
	tooFewNodes:      {reason: seeObstacles, endedBy: waits.NodeFits},
	noRoom:           {reason: seeObstacles, endedBy: waits.Loosening},
	noRoomForItsKind: {reason: seeObstacles, endedBy: waits.Loosening, shared: true},
	noRoomFound:      {reason: seeObstacles, endedBy: waits.AnyChange, shared: true},
	noWayMade:        {reason: seeObstacles, endedBy: waits.AnyChange | waits.NewPass},
	notThisPass:      {reason: NotOffered, endedBy: waits.AnyChange | waits.PassEnd, shared: true},
	inItsBooking:     {endedBy: waits.Loosening},

	awaitsVictims:  {reason: AwaitingVictims, endedBy: waits.Overdraft | waits.ClusterChange},
	reserved:       {reason: Reserved}, // reserve.Promises wakes it
	ownNodeNotLent: {endedBy: waits.AnyChange | waits.NewPass},
	notMoved:       {endedBy: waits.AnyChange},

	claimDelayed:          {reason: PreemptionDelayed},
	noQuotaToMove:         {endedBy: waits.PoolRoom},
	noRoomToMove:          {endedBy: waits.Loosening, shared: true},
	noMovesFound:          {endedBy: waits.AnyChange | waits.NewPass, shared: true},
	noGround:              {reason: NoGround},
	aboveGuarantee:        {reason: AboveGuarantee, endedBy: waits.PoolRoom},
	noNodeYields:          {reason: NoVictims, endedBy: waits.NodeYields},
	roomIsLeaving:         {reason: NoVictims, endedBy: waits.VictimsChange | waits.ClusterChange},
	tooRichToShare:        {endedBy: waits.FairRoom},
	standingChanges:       {endedBy: waits.PoolFills},
	victimIsWithin:        {endedBy: waits.PoolAbove},
	guaranteeMayFit:       {endedBy: waits.PoolRoom},
	sharesOrDomainsChange: {endedBy: waits.ClusterChange},
	nothingToTake:         {reason: NoVictims, endedBy: waits.Prospects, shared: true},
	noVictims:             {reason: NoVictims, endedBy: waits.Prospects | waits.Loosening, shared: true},
	noVictimsFound:        {reason: NoVictims, endedBy: waits.AnyChange | waits.NewPass, shared: true},
	planOnlyObserved:      {endedBy: waits.AnyChange | waits.NewPass}, // the best victims follow the time, and what others wait for

	reservationPaused:       {},
	behindReservations:      {endedBy: waits.RivalGoes},
	behindLaterWork:         {endedBy: waits.RivalGoes | waits.ClusterChange},
	capBarsReserving:        {endedBy: waits.PoolDrops, shared: true},
	aboveItsLimit:           {reason: NeverFits},
	fitsNoEmptyNode:         {reason: NeverFits, endedBy: waits.NodeFits},
	fitsNoEmptyCluster:      {reason: NeverFits, endedBy: waits.ClusterChange},
	fitsNowhereForNow:       {endedBy: waits.AnyChange},
	closedForLong:           {endedBy: waits.ClusterChange},
	windowsMayClose:         {endedBy: waits.NewPass},
	tooYoungToReserve:       {endedBy: waits.ClusterChange},
	fitsOnlyInItsGangsPlace: {endedBy: waits.ClusterChange},
	notYetOverdue:           {},
	ownLimitChanges:         {endedBy: waits.PoolFills | waits.PoolDrops},
	rivalMayCome:            {endedBy: waits.RivalComes},
	aboveItsShare:           {endedBy: waits.RivalGoes},
	nothingToReserve:        {endedBy: waits.AnyChange | waits.NewPass}, // who must leave nodes to whom follows the turn order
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

// untilRoomIn returns the wait until a pool's use of one resource leaves room for the needs within a bound.
func (y why) untilRoomIn(pool *placement.Pool, most resources.Amount, needs []placement.Need, assume placement.Assumption) waits.Wait {
	resource := most.Name()
	w := y.on(waits.Subject{Pool: pool, Resource: resource, Assume: assume})
	w.AtMost = units.Raw(most)
	for i := 0; i < len(needs) && w.AtMost >= 0; i++ { // no use is negative, so how far below zero does not matter
		w.AtMost -= units.Raw(needs[i].Shape().Demand().Get(resource))
	}
	return w
}

func boundOn(resource string, limit resources.Limit) resources.Amount {
	bound, _ := limit.Get(resource)
	return bound
}

// at returns the wait until a queue's use has come to a level.
func (y why) at(level preempt.Level) waits.Wait {
	w := y.on(waits.Subject{Pool: level.Queue, Resource: level.Use.Name(), Assume: level.Counted})
	w.AtMost = units.Raw(level.Use)
	return w
}

// sleep puts an ask to sleep on the verdict of its turn.
func (s *Scheduler) sleep(ask *backlog.Ask, v *verdict) {
	flag := s.line.Slept(ask, v.stand)
	if v.deferred {
		flag = waits.Deferred()
	}
	s.waits.Sleep(&ask.Sleeper, v.waitsFor, flag)
	if s.reportWaits && !v.deferred {
		s.reports.noteTurn(ask, v)
	}
}
