package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/seat"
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
		units[i].evict(s.d, s.eviction())
	}
}

// spareWhatItCan rewrites the plan that began at start without the victims
// that a later one, or another choice of nodes, has made needless.
func (s *search) spareWhatItCan(start placement.Mark) bool {
	if len(s.taken) == 0 || len(s.taken) == 1 && len(s.seats) == 1 {
		return true
	}
	needs, seats := s.claim.Needs, s.seats
	s.d.Undo(start)
	fits := func() bool {
		if !s.soon.AdmitsAll(s.grounds.app, needs).OK() || !s.counter.Holds(s.soon, placement.VictimsGone, needs, s.domain) {
			return false
		}
		defer s.d.Undo(s.d.Mark())
		if !seat.All(s.d, placement.VictimsGone, needs, s.set, s.earmark) {
			return false
		}
		seats = nil // seating again gives the same result
		return true
	}
	s.evictAll(s.fewest(s.taken, fits))
	mark := s.d.Mark()
	if seats != nil && !slices.ContainsFunc(seats, func(p place) bool { return s.earmark(p.need, p.node) != nil }) {
		return true
	}
	s.d.Undo(mark)
	return seat.All(s.d, placement.VictimsGone, needs, s.set, s.earmark)
}
