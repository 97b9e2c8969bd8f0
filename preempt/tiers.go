package preempt

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
)

// A tier says who pays first.
type tier int32

const (
	idleTier       tier = iota + 1      // reservations and stalled gangs, which do no work
	owingTier                           // queues that would be nearer to their ideal shares for giving a place
	aboveIdealTier                      // other queues that are above their ideal shares
	borrowerTier                        // other queues that borrow
	sharingTier                         // and those after it: queues from which the claimant takes as a borrower itself
	ownTier        tier = math.MaxInt32 // the claimant's own leaf
)

// rankPayers prepares tierOf and payersInOrder.
//
// Ideal shares are those of the state in which an attempt first has a choice.
// Any that were kept from an earlier one would make the victims depend on what was tried before.
func (s *search) rankPayers() {
	if s.ranked {
		return
	}
	s.ranked, s.sharers = true, slots.Emptied(s.sharers)
	s.hasAChoice = s.standings.borrowers.Len() > 1 && s.hasPayers(2, s.isReclaimable)
	if s.hasAChoice && !s.knowsIdeals {
		s.updateIdeals()
		s.knowsIdeals = true
	}
	if s.sharesRuns() {
		isNoSharer := func(p *payer) bool { return p.queue == s.grounds.leaf || p.reclaimable }
		s.sharers = slices.DeleteFunc(slices.AppendSeq(s.sharers, s.payers), isNoSharer)
		s.rankSharers(s.sharers)
	}
}

func (s *search) isReclaimable(p *payer) bool { return p.queue != s.grounds.leaf && p.reclaimable }

// tierOf returns that of a queue that may pay. No trial may be under way when it is first asked.
func (s *search) tierOf(p *payer) tier {
	switch {
	case p.tier != 0:
	case p.queue == s.grounds.leaf:
		p.tier = ownTier
	case s.hasAChoice:
		p.tier = s.tierByIdeal(p)
	default:
		p.tier = owingTier
	}
	return p.tier
}

func (s *search) tierByIdeal(p *payer) tier {
	t, v, place := borrowerTier, s.soon.Assume(settled), s.claim.Needs[0].Shape().Demand()
	q := s.ideals.queues[p.queue]
	for r, scale := range s.ideals.scales {
		resource := s.ideals.capacity.At(r).Name()
		above := scale.of(v.Taken(p.queue, resource)) - s.ideals.shareOf(q, r)
		switch asked := scale.of(place.Get(resource)); {
		case asked > 0 && above > asked/2:
			return owingTier
		case above > 0:
			t = aboveIdealTier
		}
	}
	return t
}

// payersInOrder yields those that may pay by their tiers, and then by their best victims.
func (s *search) payersInOrder(yield func(*payer) bool) {
	for t, anyLater := owingTier, s.grounds.reclaims; anyLater; t++ {
		anyLater = false
		for p := range s.payers {
			if !s.isReclaimable(p) {
				continue
			}
			if anyLater = anyLater || s.tierOf(p) > t; s.tierOf(p) == t && !yield(p) {
				return
			}
		}
	}
	for _, p := range s.sharers {
		if !yield(p) {
			return
		}
	}
	if own := s.ownPayer(); own != nil {
		yield(own)
	}
}
