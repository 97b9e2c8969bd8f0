package berth

import (
	"math/bits"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/placement"
)

// place starts a task on room that is free or lent, or returns the verdict.
func (s *Scheduler) place(a *ask, t *placement.Task, furthest placement.Nearness, own *placement.Hold) (verdict gateKey, placed bool) {
	shape, borrows := a.shape, a.runLimit > 0
	hope := s.view
	if borrows {
		hope = hope.Assume(placement.NoReservations)
	}
	misfit := hope.Admits(a.app.handle, shape)
	switch {
	case misfit.Cause == placement.TooManyApps:
		a.app.capped = true
		return gateKey{kind: noQuota, pool: misfit.Pool}, false
	case !misfit.OK() && own == nil:
		return gateKey{kind: noQuota, pool: misfit.Pool, shape: shape, borrows: borrows}, false
	}

	nowhere := gateKey{kind: noNode, shape: shape, borrows: borrows}
	plain := own == nil && t.Group() == nil && t.Locality() == nil && (!borrows || !s.anyReservation())
	if plain && s.pass.Set == nil {
		node := s.firstNode(hope, nowhere)
		if node == nil {
			return nowhere, false
		}
		if s.ledger.Update(s.now, func(d *placement.Draft) error { return d.Place(t, node) }) == nil {
			return verdict, true
		}
		return mixedGate(placement.Need{Task: t}), false
	}

	// A task's own hold may be what its limit or its constraint objects to, and an earmark may wait
	// only for a loan of quota. The verdict would then not be the shape's.
	alike := misfit.OK() && (own == nil || len(shape.Constraints()) == 0 && (!borrows || own.Kind() != placement.Earmark))
	if g := s.gates.byKey[nowhere]; alike && g != nil && !g.prune(s.view) {
		return nowhere, false
	}
	set := s.setFor(t, furthest)
	switch {
	case s.try(func(d *placement.Draft) bool { return placeIn(d, t, set) }):
		return verdict, true
	case alike && s.firstNode(hope, nowhere) == nil:
		return nowhere, false
	case s.pass.Set != nil && plain:
		return gateKey{kind: notThisPass, shape: shape}, false
	case s.pass.Set != nil:
		return gateKey{kind: notThisPass}, false
	}
	if borrows && own == nil && len(shape.Constraints()) == 0 {
		if key, ok := s.noLoanFor(shape, t.RunLimit()); ok {
			return key, false
		}
	}
	return mixedGate(placement.Need{Task: t}), false
}

// noLoanFor returns the verdict, if it holds, that only reserved room fits a
// shape and that nobody lends for a run limit. Limits within a factor of two share it.
func (s *Scheduler) noLoanFor(shape *placement.Shape, limit time.Duration) (key gateKey, ok bool) {
	key = gateKey{kind: noLoan, shape: shape, limitBits: uint8(bits.Len64(uint64(limit)) - 1)}
	if s.firstNode(s.view, gateKey{kind: noNode, shape: shape}) == nil {
		s.try(func(d *placement.Draft) bool {
			ok = !d.Lends(1 << key.limitBits)
			return false
		})
	}
	return key, ok
}

func (s *Scheduler) anyReservation() bool {
	for range s.view.Reserving() {
		return true
	}
	return false
}

// firstNode returns the best node for a shape. After a verdict that none fits, it looks only at those that have changed.
func (s *Scheduler) firstNode(v placement.View, key gateKey) *placement.Node {
	var g *gate
	if len(s.gates.byKey) > 0 {
		g = s.gates.byKey[key]
	}
	set := s.set
	switch {
	case g == nil:
	case !g.prune(s.view):
		return nil
	case g.unsure || s.customSet:
	case len(g.hopeful) == 1:
		return g.hopeful[0]
	default:
		names := make([]string, len(g.hopeful))
		for i, n := range g.hopeful {
			names[i] = n.Name()
		}
		set = placement.Among(set, names...)
	}
	node := placement.First(set, v, key.shape)
	if node == nil && g != nil {
		g.hopeful, g.unsure = nil, false
	}
	return node
}

// setFor returns where a task may go now.
func (s *Scheduler) setFor(t *placement.Task, furthest placement.Nearness) placement.Set {
	set := s.set
	if s.pass.Set != nil {
		set = s.pass.Set
	}
	set = seat.Near(s.view, t, set)
	if locality := t.Locality(); locality != nil {
		set = locality.Narrow(s.view, set, furthest)
	}
	return set
}

func placeIn(d *placement.Draft, t *placement.Task, set placement.Set) bool {
	need := placement.Need{Task: t}
	put := func(_ placement.Need, n *placement.Node) error { return d.Place(t, n) }
	return seat.One(d, 0, need, set, put) || d.Lends(t.RunLimit()) && seat.One(d, placement.NoReservations, need, set, put)
}
