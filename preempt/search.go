package preempt

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// A search is the work on one claim.
type search struct {
	*Planner
	claim    Claim
	anywhere bool // the claim has no set of its own
	grounds  grounds
	d        *placement.Draft
	soon     placement.View // once the victims have gone

	// latestHold is the highest id among the claimant's holds from before this claim.
	latestHold placement.HoldID

	// What is being tried.
	ground placement.Ground
	domain placement.Selector
	set    placement.Set
	taken  []unit
	seats  []place

	// What the trial of a node ran into.
	guarded  []*placement.Pool
	volatile bool // an obstacle that can go without the node or a queue's usage changing

	ideals  *Shares // nil until there is a choice of who pays
	retryAt time.Time
}

// A place is a need with an earmark that was made for it, and may have been undone since.
type place struct {
	need placement.Need
	hold *placement.Hold
}

// run tries the claim on one ground and in one domain. If it fails, the caller undoes it.
func (s *search) run() bool {
	start := s.d.Mark()
	s.set, s.taken, s.seats = seat.Within(s.claim.Set, s.domain), slots.Emptied(s.taken), slots.Emptied(s.seats)
	for _, need := range s.claim.Needs {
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
	return s.spareWhatItCan(start)
}

func (s *search) earmark(need placement.Need, n *placement.Node) error {
	h, err := s.d.Hold(placement.HoldSpec{Kind: placement.Earmark, Need: need, Node: n})
	if err == nil {
		s.seats = append(s.seats, place{need, h})
	}
	return err
}

// makeRoom evicts on the node where that does the least harm, and returns it.
func (s *search) makeRoom(shape *placement.Shape) *placement.Node {
	s.follow(s.d.View(), s.grounds.root)
	c := choice{search: s, shape: shape, memo: s.memoFor(shape)}
	// Most searches find nothing, whoever pays first. Ranking the payers is dear, and is spared for them.
	// After a search that found a node, the next is likely to as well.
	worthAProbe := c.memo.exhausted || (!c.memo.lastSucceeded && len(s.payers()) > 1)
	if worthAProbe && !c.anyNodeCanBeCleared() {
		return nil
	}
	payers := s.rankPayers()
	c.tryReservedNodes()
	for _, p := range payers {
		// A node that was found with reserved ones is compared with those of the first payer that has any.
		if c.best != nil && (c.bestCost.runs == 0 || c.choices > 0) {
			break
		}
		c.tryPayer(p)
	}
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
func (s *search) take(u unit) bool {
	u.evictedAt = s.d.Mark()
	if !u.evict(s.d, s.eviction()) {
		return false
	}
	s.taken = with(s.taken, u)
	return true
}

// with adds a unit to a list. A whole gang stands for its members that were taken before.
func with(units []unit, u unit) []unit {
	if u.whole {
		units = slices.DeleteFunc(units, func(earlier unit) bool {
			if earlier.run != nil {
				return earlier.app == u.app && earlier.run.Task().Group() != nil
			}
			return earlier.app == u.app && earlier.hold.Group() != nil
		})
	}
	return append(units, u)
}

func (s *search) eviction() placement.Eviction {
	return placement.Eviction{For: s.grounds.app.ID(), Ground: s.ground, Deadline: s.d.Now().Add(s.claim.Grace)}
}
