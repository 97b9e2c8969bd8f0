package preempt

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A search is the work on one claim.
type search struct {
	*Planner
	claim    Claim
	anywhere bool // the claim has no set of its own
	grounds  grounds
	stance   seat.Stance
	d        *placement.Draft
	soon     placement.View // once the victims have gone

	// start is where the plan begins in the draft, and attempt the same after a gang has stopped its survivors.
	start, attempt placement.Mark
	widest         scope // that needs no shedding
	// latestHold is the highest id among the claimant's holds from before this claim.
	latestHold placement.HoldID

	// What is being tried.
	domain      placement.Selector
	domainNodes []*placement.Node // nil unless the domain is small
	set         placement.Set
	knowsIdeals bool // ideal shares are fixed for this attempt
	taken       []unit
	seats       []place

	// What holds for one place.
	choice choice
	levels []level // by depth
	ranked bool
	// hasAChoice says that it may reclaim from several queues. sharers are those against which it is a borrower, in order.
	hasAChoice bool
	sharers    []*payer
	fullPool   *placement.Pool // whose limit is in its way, or nil
	// contest is what it lacks on one node or under one limit, and firmContest the same if there were no reservations.
	contest, firmContest contest

	// What the trial of a node ran into.
	room     roomOn
	guarded  guards
	budgeted bool
	volatile bool // an obstacle that can go without the node or a queue's usage changing

	// What the whole search ran into.
	retryAt       time.Time
	unproven      bool
	roomIsLeaving bool
	beingLeft     *placement.Node // see nodeBeingLeft
	hasShed       bool            // it has tried that scope
	// fairBound is nil unless the claimant has fair share, and no side is rich enough to give it anything.
	fairBound []FairBound
	// guards are those of all nodes on which a first place has failed.
	guards guards
	// ruledOut says that the present attempt has found no node for its first place. inDoubt says
	// that an attempt has failed otherwise, or a trial for a reason that no Condition can name.
	ruledOut, inDoubt bool
	// hasEquals says that several apps make the same claim.
	hasEquals bool

	// size is that of the first of these shapes, as a multiple of the second.
	sized [2]*placement.Shape
	size  float64
}

// A place is a need with an earmark that was made for it, and may have been undone since.
type place struct {
	need placement.Need
	hold *placement.Hold
}

func (s *search) capacity() resources.Vector {
	return s.capacityOf(s.soon)
}

// find writes a plan into the draft, with the first scope that has any.
func (s *search) find() (found bool) {
	g := &s.grounds
	s.widest, s.attempt = g.scope, s.d.Mark()
	defer func() { g.scope = s.widest }()
	s.fairBound = s.fairBounds()
	if g.narrow && s.widest != (scope{}) {
		found = slices.ContainsFunc([]scope{{reclaims: g.reclaims}, {shares: g.shares}, {byPriority: g.byPriority}}, func(one scope) bool {
			return one != scope{} && s.findIn(one)
		})
	} else {
		shedding := s.widest
		shedding.reclaims, shedding.shedding = true, true
		if found = s.findIn(s.widest); !found && s.mayShed() {
			found, s.hasShed = s.findIn(shedding), true
		}
	}
	return found && s.preferOwnIdleRoom()
}

// preferOwnIdleRoom replaces a plan that reclaims runs by a cheaper one that takes a reservation of the claimant's own leaf.
// A queue must not stop others' work while it keeps room idle for work beyond its guarantee.
func (s *search) preferOwnIdleRoom() (found bool) {
	reclaimsARun := slices.ContainsFunc(s.taken, func(u unit) bool { return u.ground == placement.Reclaim && u.run != nil })
	if !reclaimsARun || !s.leafReserves() {
		return true
	}
	first, scope := s.quote(), s.grounds.scope
	s.d.Undo(s.attempt)
	scope.ownReservations = true
	if s.findIn(scope) && s.quote().cost.less(first.cost) {
		return true
	}
	s.d.Undo(s.attempt)
	return s.write(first)
}

// leafReservers yields the other apps of the claimant's leaf that have a reservation.
func (s *search) leafReservers(yield func(*placement.App) bool) {
	for app := range s.soon.Reserving() {
		if app != s.grounds.app && s.soon.PoolsOf(app)[0] == s.grounds.leaf && !yield(app) {
			return
		}
	}
}

func (s *search) leafReserves() bool {
	for range s.leafReservers {
		return true
	}
	return false
}

// tryIn writes a plan for one domain into the draft, or changes nothing.
func (s *search) tryIn(domain placement.Selector) (found bool) {
	start := s.d.Mark()
	s.enter(domain)
	s.taken, s.seats = slots.Emptied(s.taken), slots.Emptied(s.seats)
	if s.lacksNodes() {
		return false
	}
	s.ruledOut = false
	found = s.placeAll() && (!s.grounds.shedding || s.shed()) && s.spareWhatItCan(start) && !s.mightGoRound(start)
	if found && s.countsOnOthersVictims(start) {
		found, s.roomIsLeaving, s.beingLeft = false, true, s.nodeBeingLeft()
	}
	if !found {
		// Other victims for the earlier places might have left a way.
		s.unproven, s.inDoubt = s.unproven || len(s.taken) > 0, s.inDoubt || !s.ruledOut || seat.Parts(s.claim.Needs) != nil
		s.d.Undo(start)
	}
	return found
}

// enter has the search keep to a domain.
func (s *search) enter(domain placement.Selector) {
	s.domain, s.domainNodes, s.set, s.knowsIdeals = domain, s.fewNodesOf(domain), seat.Within(s.claim.Set, domain), false
}

// placeEach gives each need an earmark, and evicts what that takes.
func (s *search) placeEach(needs []placement.Need) bool {
	for _, need := range needs {
		node := placement.First(s.set, s.soon, need.Shape())
		if node == nil {
			node = s.makeRoom(need.Shape())
		}
		if node == nil {
			return false
		}
		if admitted := s.makeQuota(need.Shape()); !admitted {
			return false
		}
		if err := s.earmark(need, node); err != nil {
			return false
		}
	}
	return true
}

func (s *search) earmark(need placement.Need, n *placement.Node) error {
	h, err := s.d.Hold(placement.HoldSpec{Kind: placement.Earmark, Need: need, Node: n})
	if err == nil {
		s.seats = append(s.seats, place{need, h})
	}
	return err
}

// maxGuards is how many a Condition may name.
const maxGuards = 32

// fewClaimants is for how many equal claims it pays to have each wait for a Condition. Of more, one search answers for all.
const fewClaimants = 8

// makeRoom evicts on the node where that does the least harm, and returns it.
func (s *search) makeRoom(shape *placement.Shape) *placement.Node {
	s.survey()
	s.fullPool = s.soon.Admits(s.grounds.app, shape).Pool
	c := &s.choice
	*c = choice{search: s, shape: shape, memo: s.memoFor(shape)}
	c.few, c.areFew = c.fewWorthATrial()
	defer func() {
		s.ruledOut = c.best == nil && len(s.seats) == 0
		if s.inDoubt = s.inDoubt || len(c.memo.guards) > maxGuards; !s.inDoubt {
			for _, g := range c.memo.guards {
				s.guards.add(g)
			}
		}
		s.hasEquals = s.hasEquals || c.memo.claimants > fewClaimants
	}()
	if c.areFew && len(c.few) == 0 {
		return nil
	}
	// Most searches find nothing, whoever pays first. Ranking the payers and appraising the victims
	// is dear, and is spared for them. After a search that found a node, the next is likely to as well.
	if !c.memo.lastSucceeded && !c.anyNodeCanBeCleared() {
		return nil
	}
	s.rankPayers()
	c.tryAll()
	c.memo.lastSucceeded = c.best != nil
	if c.best == nil {
		c.memo.exhausted = c.foundOutForGood()
		return nil
	}
	for _, u := range c.bestUnits {
		s.take(u)
	}
	return c.best
}

// take evicts a unit for good.
func (s *search) take(u unit) {
	u.evictedAt = s.d.Mark()
	if u.evict(s.d, s.eviction()) {
		s.taken = with(s.taken, u)
	}
}

// with adds a unit to a list. A whole gang stands for its members that were taken before.
func with(units []unit, u unit) []unit {
	if u.whole {
		units = slices.DeleteFunc(units, func(earlier unit) bool {
			isAPart := earlier.app == u.app && earlier.isMember()
			if isAPart {
				u.price = u.price.plus(earlier.price)
			}
			return isAPart
		})
	}
	return append(units, u)
}

// eviction returns all but the ground, which is each unit's own.
func (s *search) eviction() placement.Eviction {
	return placement.Eviction{For: s.grounds.app.ID(), Deadline: s.d.Now().Add(s.claim.Grace)}
}
