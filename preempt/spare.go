package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// fewest returns the units, in their order, without each that enough can do
// without, sparing later ones first. The draft must have none of them evicted,
// and is left so. Halving lets it try each with only the draft's stack-like undo.
func (s *search) fewest(units []unit, enough func() bool) []unit {
	if len(units) == 1 {
		if enough() {
			return nil
		}
		return units
	}
	given := func(evicted, open []unit) []unit {
		defer s.d.Undo(s.d.Mark())
		s.evictAll(evicted)
		return s.fewest(open, enough)
	}
	early, late := units[:len(units)/2], units[len(units)/2:]
	late = given(early, late)
	return slices.Concat(given(late, early), late)
}

func (s *search) evictAll(units []unit) {
	for i := range units {
		units[i].evictedAt = s.d.Mark()
		units[i].evict(s.d, s.eviction())
	}
}

// spareWhatItCan rewrites the plan that began at start without the victims
// that a later one, or another choice of nodes, has made needless.
func (s *search) spareWhatItCan(start placement.Mark) bool {
	oneForOne := len(s.taken) == 1 && len(s.seats) == 1
	if len(s.taken) == 0 || oneForOne {
		return true
	}
	taken, seats, wanted := s.taken, slices.Clone(s.seats), &seat.Wanted{Needs: s.claim.Needs}
	s.d.Undo(start)
	// On other nodes, a unit that was needed before may not be.
	for moved := true; moved && len(taken) > 0; {
		moved = false
		taken = s.fewest(taken, func() bool {
			if s.grounds.shedding {
				if queue, _ := s.overGuarantee(taken, s.claim.Needs); queue != nil {
					return false
				}
			}
			found, same := s.seatAgain(wanted, seats)
			if found != nil && !same {
				seats, moved = found, true
			}
			return found != nil
		})
	}
	s.evictAll(taken)
	s.taken = taken
	return s.earmarkAll(seats)
}

// seatAgain returns places for the claim as the draft stands: the same if they
// still do, or others, or nil. It leaves the draft as it was.
func (s *search) seatAgain(wanted *seat.Wanted, seats []place) (found []place, same bool) {
	needs, mark := s.claim.Needs, s.d.Mark()
	if !s.soon.AdmitsBatches(s.grounds.app, wanted.Batches()).OK() || !s.counter.Holds(s.soon, placement.VictimsGone, wanted, s.stance, s.domain) {
		return nil, false
	}
	defer s.d.Undo(mark)
	if s.earmarkAll(seats) {
		return seats, true
	}
	s.d.Undo(mark)
	s.seats = slots.Emptied(s.seats)
	if seated := seat.All(s.d, placement.VictimsGone, needs, s.set, s.earmark); !seated {
		return nil, false
	}
	return slices.DeleteFunc(slices.Clone(s.seats), func(p place) bool { return s.soon.Current(p.hold) != p.hold }), false
}

func (s *search) earmarkAll(seats []place) bool {
	s.seats = slots.Emptied(s.seats)
	return !slices.ContainsFunc(seats, func(p place) bool { return s.earmark(p.need, p.hold.Node()) != nil })
}
