package preempt

import (
	"slices"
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
}

// A Plan is what [Planner.Plan] wrote into the draft.
type Plan struct {
	// Victims may be empty, where runs that the claimant could have evicted are leaving already.
	Victims  []Victim          `json:"victims,omitempty"`
	Earmarks []*placement.Hold `json:"earmarks,omitempty"`
}

// A Victim is a run that is told to leave, or a placeholder or reservation that gives way.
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
	// the claimant has no ground. Their room goes by turn order once it is free. Any change may lead to another plan.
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
	// Settled says that, apart from RetryAt and [Claim.Spare], only a change in
	// [Planner.Prospects] can turn a NoVictims. Otherwise room that is freed may too,
	// and for a shape with constraints any change.
	Settled bool
	// RetryAt is when a run that was passed over has had its minimum run time, or the zero time.
	RetryAt time.Time
}

// A Planner finds victims. It keeps only indexes, which follow whatever draft
// it is given. The zero value is ready. It belongs to one goroutine.
type Planner struct {
	// Pending, if set, returns what a queue's own apps wait for. Ideal shares
	// take it into account. Without it, only the present claim counts.
	Pending func(queue *placement.Pool) resources.Vector

	index     victimIndex
	prospects prospects
	memos     map[memoKey]*memo
	counter   seat.Counter
	nodes     placement.Set
	scratch   []unit
	current   search // kept for its memory
}

// Plan evicts for a claim and gives it an earmark for each need, or changes
// nothing and says why. It does not ask how long the claimant has waited, nor
// whether it could be placed without evicting: that is the caller's to decide.
// The commit checks the ground again, so two claims that are each lawful alone cannot take too much together.
func (p *Planner) Plan(d *placement.Draft, claim Claim) (Plan, *Miss) {
	if d == nil {
		return Plan{}, &Miss{Kind: NoGround}
	}
	g, miss := newGrounds(d.View(), claim.Needs)
	if miss != nil {
		return Plan{}, miss
	}
	anywhere := claim.Set == nil
	if anywhere {
		if p.nodes == nil {
			p.nodes = placement.AllNodes(placement.Pack())
		}
		claim.Set = p.nodes
	}
	s := &p.current
	*s = search{Planner: p, claim: claim, anywhere: anywhere, grounds: g, d: d, soon: d.View().Assume(placement.VictimsGone),
		latestHold: d.View().LatestHold(g.app), taken: s.taken, seats: s.seats}
	defer func() { *s = search{taken: slots.Emptied(s.taken), seats: slots.Emptied(s.seats)} }()
	roomIsLeaving := false
	for _, s.ground = range groundsInOrder {
		if !g.has(s.ground) {
			continue
		}
		for _, s.domain = range p.counter.Required(d.View(), placement.RunsEnded|placement.NoReservations, claim.Needs) {
			mark := d.Mark()
			found := s.run()
			if found && s.countsOnOthersVictims(mark) {
				found, roomIsLeaving = false, true
			}
			if found {
				s.requireGround(mark)
				return s.report(mark), nil
			}
			d.Undo(mark)
		}
	}
	if roomIsLeaving {
		return Plan{}, &Miss{Kind: RoomIsLeaving}
	}
	// A gang, a constraint, and a claimant's own guarantees and limits also depend on room that is freed elsewhere.
	need := claim.Needs[0]
	alone := len(claim.Needs) == 1 && need.App().Gang() == nil && len(need.Shape().Constraints()) == 0
	onlyNodesMatter := alone && !g.bounded && d.View().Admits(g.app, need.Shape()).OK()
	return Plan{}, &Miss{Kind: NoVictims, Queue: s.protectedDebtor(), RetryAt: s.retryAt, Settled: onlyNodesMatter || s.nothingToTake()}
}

// protectedDebtor returns the first queue, by path, that only its protection keeps from having to give.
func (s *search) protectedDebtor() (first *placement.Pool) {
	s.follow(s.d.View(), s.grounds.root)
	for _, p := range append(slices.Clip(s.prospects.borrowers), s.index.queues[s.grounds.leaf]) {
		if p == nil || p.offers.Len() == 0 || !p.queue.Queue().Protected() {
			continue
		}
		queue := p.queue
		if first != nil && first.Queue().Path() < queue.Queue().Path() {
			continue
		}
		for _, ground := range groundsInOrder {
			if ok, _ := s.grounds.against(s.soon.Assume(settled), ground, queue); ok && s.grounds.has(ground) {
				first = queue
			}
		}
	}
	return first
}

func (s *search) report(since placement.Mark) (plan Plan) {
	for c := range s.d.Changes(since) {
		switch c.Kind {
		case placement.RunEvicted:
			plan.Victims = append(plan.Victims, Victim{Run: c.Run, Ground: s.ground})
		case placement.HoldEnded:
			plan.Victims = append(plan.Victims, Victim{Hold: c.Hold, Ground: s.ground})
		case placement.HoldMade:
			plan.Earmarks = append(plan.Earmarks, c.Hold)
		}
	}
	return plan
}
