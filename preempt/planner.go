package preempt

import (
	"time"

	"github.com/berth-scheduler/berth/internal/enum"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A Claim asks for room for one task, or for all the missing places of one gang.
type Claim struct {
	// Needs belong to one app, and should be largest first.
	Needs []placement.Need
	// Set says where the claimant may go. Nil means all nodes.
	Set placement.Set
	// Grace is how long the victims have to leave.
	Grace time.Duration
	// Spare, if set, names further runs that must not be victims.
	Spare func(*placement.Run) bool
	// TimeLost, if set, says how much of a run's time its eviction would waste. Otherwise that is all since its start.
	TimeLost func(run *placement.Run, now time.Time) time.Duration
	// Elsewhere, if set, says where the task of a movable run may go. Otherwise that is any node.
	Elsewhere func(*placement.Task) placement.Set
	// Stalled lists the gangs that have lacked a member for so long that they yield to any work. The claimant may be among them.
	Stalled []*placement.App
	// Evicted says that the claimant has lost a hold to another's claim. The ledger knows if one of its tasks has lost a run.
	Evicted bool
}

// A Plan is what [Planner.Plan] wrote into the draft.
type Plan struct {
	// Victims may be empty, where runs that the claimant could have evicted are leaving already.
	Victims  []Victim          `json:"victims,omitempty"`
	Earmarks []*placement.Hold `json:"earmarks,omitempty"`
}

// A Victim is a run that is told to leave, or a hold that gives way.
type Victim struct {
	// One of Run and Hold is set.
	Run    *placement.Run   `json:"run,omitzero"`
	Hold   *placement.Hold  `json:"hold,omitzero"`
	Ground placement.Ground `json:"ground,omitzero"`
}

// A MissKind says why a claim failed.
type MissKind uint8

// The kinds of miss. More may be added.
const (
	// NoGround means that no guarantee covers what is asked, and the leaf does not preempt by priority.
	NoGround MissKind = iota + 1
	// AboveGuarantee means that the claimant would take its queue above a guarantee.
	AboveGuarantee
	// NoVictims means that all who may be evicted would not make enough room.
	NoVictims
	// RoomIsLeaving means that the plan counts on runs which are leaving for someone else, and against which
	// the claimant has no ground. Their room goes by turn order once it is free.
	RoomIsLeaving
)

var missKindNames = [...]string{NoGround: "no ground", AboveGuarantee: "above guarantee", NoVictims: "no victims", RoomIsLeaving: "room is leaving"}

func (k MissKind) String() string { return enum.String(missKindNames[:], k) }

// MarshalText writes a name that will not change.
func (k MissKind) MarshalText() ([]byte, error) { return enum.Marshal(missKindNames[:], k) }

// UnmarshalText reads what MarshalText wrote.
func (k *MissKind) UnmarshalText(text []byte) error {
	return enum.Unmarshal(missKindNames[:], text, k, placement.ErrUnknown)
}

// A Miss says why preemption cannot help.
type Miss struct {
	Kind MissKind
	// Queue is the one whose guarantee would be passed, for AboveGuarantee. For
	// NoVictims it is a protected queue that would otherwise have to give, if there is one.
	Queue *placement.Pool
	// Excess is how far above the guarantee the claim would go.
	Excess resources.Amount
	// Excesses has each guarantee that it would pass, for AboveGuarantee. The first is that of Queue and Excess.
	Excesses []Excess
	// ByFairShare says that the claimant may evict on that ground, so that its own guarantees are not what stops it.
	ByFairShare bool
	// Settled says that, apart from RetryAt and [Claim.Spare], only a change in
	// [Planner.Prospects] can turn a search that failed. Otherwise room that is freed may too.
	Settled bool
	// Unproven says that the search may only have missed a way, which any change, even of the time, can bring to light.
	Unproven bool
	// RetryAt is when a run that was passed over has had its minimum run time, or the zero time.
	RetryAt time.Time
	// RetryIf, if not nil, is all that can turn the search, apart from RetryAt and a change to the claimant, the queues, or a gang's domains.
	RetryIf *Condition
}

// An Excess is how far above its guarantee a claim would take a queue, in one resource.
type Excess struct {
	Queue  *placement.Pool
	Amount resources.Amount
}

// A Planner finds victims. It keeps only indexes, which follow whatever draft
// it is given. The zero value is ready. It belongs to one goroutine.
type Planner struct {
	// Pending, if set, returns what a queue's own apps wait for. Ideal shares
	// take it into account. Without it, only the present claim counts.
	Pending func(queue *placement.Pool) resources.Vector
	// ReportsPending promises a call of [Planner.PendingChanged] whenever an answer
	// of Pending is out of date. Without it, each claim asks about every queue.
	ReportsPending bool

	index        victimIndex
	movables     movableIndex
	standings    standings
	prospects    prospects
	entitlements map[string]*Entitlement
	memos        map[memoKey]*memo
	ideals       ideals
	counter      seat.Counter
	nodes        placement.Set
	surveys      uint64
	scratch      []unit
	sides        []side
	refuges      map[*placement.Shape][]refuge
	current      search // kept for its memory
}

// Plan evicts for a claim and gives it an earmark for each need, or changes
// nothing and says why. It does not ask how long the claimant has waited, nor
// whether it could be placed without evicting: that is the caller's to decide.
// The commit checks the ground again, so two claims that are each lawful alone cannot take too much together.
func (p *Planner) Plan(d *placement.Draft, claim Claim) (Plan, *Miss) {
	if d == nil {
		return Plan{}, &Miss{Kind: NoGround}
	}
	g, miss := newGrounds(d.View(), &claim, p.sides)
	if p.sides = g.sides; miss != nil {
		return Plan{}, miss
	}
	p.open()
	anywhere := claim.Set == nil
	if anywhere {
		claim.Set = p.nodes
	}
	s := &p.current
	*s = search{Planner: p, claim: claim, anywhere: anywhere, grounds: g, d: d, soon: d.View().Assume(placement.VictimsGone),
		start: d.Mark(), latestHold: d.View().LatestHold(g.app), taken: s.taken, seats: s.seats, levels: s.levels, contest: s.contest}
	defer func() {
		*s = search{taken: slots.Emptied(s.taken), seats: slots.Emptied(s.seats), levels: s.levels, contest: s.contest}
		clear(p.refuges)
	}()
	s.stance = claim.stance(d)
	found := s.find()
	if !found && claim.mayMove() {
		found = s.stopSurvivors() && s.find()
	}
	if !found {
		d.Undo(s.start)
		s.claim, s.grounds = claim, g
		return Plan{}, s.miss()
	}
	s.requireGround()
	return s.report(), nil
}

func (p *Planner) open() {
	if p.nodes == nil {
		p.nodes, p.refuges = placement.AllNodes(placement.Order{}), map[*placement.Shape][]refuge{}
	}
}

// miss says why the search has failed, and what could change that.
func (s *search) miss() *Miss {
	if s.roomIsLeaving {
		miss := &Miss{Kind: RoomIsLeaving, Unproven: true}
		if s.beingLeft != nil {
			miss.RetryIf = s.conditionOnLeavers(s.beingLeft)
		}
		return miss
	}
	g, needs := &s.grounds, s.claim.Needs
	s.follow(s.d.View(), g.root)
	miss := &Miss{Kind: NoVictims, Queue: s.protectedDebtor(), ByFairShare: g.sharesFairly()}
	if miss.Queue == nil && !miss.ByFairShare && s.retryAt.IsZero() && s.guaranteeSparesABorrower() {
		miss = g.aboveGuarantee(s.d.View(), needs)
	}
	// A gang's places are won one by one, a constraint may change its mind at any change, and shares and lending follow every start.
	isConstrained := len(needs[0].Shape().Constraints()) > 0
	miss.RetryAt, miss.Unproven = s.retryAt, s.unproven || len(needs) > 1 || isConstrained || s.widest.shares || s.soon.AnyLender()
	// A gang, a limit and the claimant's own guarantees also depend on room that is freed elsewhere.
	onlyNodesMatter := !miss.Unproven && g.app.Gang() == nil && !g.isBounded() && len(g.stalled) == 0 &&
		s.d.View().Admits(g.app, needs[0].Shape()).OK()
	nothingToTake := s.nothingToTake()
	if miss.Settled = onlyNodesMatter || nothingToTake; miss.Settled {
		miss.Unproven = false
	}
	if s.anywhere && !isConstrained && s.isLocal() && !s.inDoubt && len(s.guards) <= maxGuards && !s.hasEquals && !nothingToTake {
		miss.RetryIf = s.condition()
	}
	return miss
}

// protectedDebtor returns the first queue, by path, that only its protection keeps from having to give.
func (s *search) protectedDebtor() (first *placement.Pool) {
	if !s.standings.anyProtected {
		return nil
	}
	s.survey()
	for _, p := range s.index.queues {
		isEarlier := first == nil || p.queue.Queue().Path() < first.Queue().Path()
		if p.queue.Queue().Protected() && isEarlier && s.isDebtor(p) {
			first = p.queue
		}
	}
	return first
}

// guaranteeSparesABorrower reports whether the claimant would have more queues to take from if it were within all its guarantees.
func (s *search) guaranteeSparesABorrower() bool {
	g := &s.grounds
	return g.isBounded() && s.standings.anyBorrower(func(p *payer) bool {
		shared := sharedAncestor(g.leaf, p.queue)
		return p.reach <= shared.Queue().Depth() && len(g.binding(shared)) > 0 && !g.entitled(shared, nil)
	})
}

func (s *search) report() (plan Plan) {
	for c := range s.d.Changes(s.start) {
		plan.Add(&c)
	}
	return plan
}

// Add enters a change in the plan, if it is an eviction or a new earmark.
func (p *Plan) Add(c *placement.Change) {
	if eviction, evicts := c.Eviction(); evicts {
		p.Victims = append(p.Victims, Victim{Run: c.Run, Hold: c.Hold, Ground: eviction.Ground})
	} else if c.Kind == placement.HoldMade && c.Hold.Kind() == placement.Earmark {
		p.Earmarks = append(p.Earmarks, c.Hold)
	}
}
