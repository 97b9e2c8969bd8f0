package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
)

// watchHold follows a new hold until it is ready.
func (s *Scheduler) watchHold(h *placement.Hold) {
	if h.Task() != nil {
		s.isolate(h.Task())
		s.wakeOwner(h)
	}
	if h.Kind() == placement.Placeholder && s.view.Ready(h).OK() {
		s.decide(Decision{Kind: Ready, App: h.App(), Hold: h})
		return
	}
	s.unready[h.ID()] = h
	s.changes.holds = append(s.changes.holds, h)
}

// awaited reports whether the host is yet to hear that a hold is ready.
func (s *Scheduler) awaited(h *placement.Hold) bool { return s.unready[h.ID()] != nil }

// checkHold tells the host and the owner if a hold has become ready.
func (s *Scheduler) checkHold(h *placement.Hold) {
	if !s.awaited(h) {
		return
	}
	switch misfit := s.view.Ready(h); {
	case misfit.OK():
		delete(s.unready, h.ID())
		s.decide(Decision{Kind: Ready, App: h.App(), Hold: s.view.Current(h)})
		s.wakeOwner(h)
	case misfit.Cause == placement.OverLimit:
		s.changes.overLimit = append(s.changes.overLimit, h)
	}
}

func (s *Scheduler) checkHoldsOn(n *placement.Node) {
	state, ok := s.view.State(n)
	if !ok {
		return
	}
	for h := range state.Holds() {
		if s.awaited(h) && !slices.Contains(s.changes.overLimit, h) {
			s.checkHold(h)
		}
		if h.Kind() != placement.Placeholder { // it may be back from a loan, or stuck
			s.wakeOwner(h)
		}
	}
}

func (s *Scheduler) checkHoldsOverLimit() {
	waiting := s.changes.overLimit
	s.changes.overLimit = nil
	for _, h := range waiting {
		// Holds of one gang stand in line: if one must wait, so must the next.
		if still := s.changes.overLimit; len(still) > 0 && follows(h, still[len(still)-1]) && s.awaited(h) {
			s.changes.overLimit = append(s.changes.overLimit, h)
		} else {
			s.checkHold(h)
		}
	}
}

func follows(h, previous *placement.Hold) bool {
	return h.App() == previous.App() && h.Shape() == previous.Shape() && h.Node() == nil && previous.Node() == nil
}

// wakeOverdrawn follows a charge that no limit has checked, which may leave an earmark on any node stuck.
func (s *Scheduler) wakeOverdrawn() {
	for _, h := range s.unready { // waking is the same in any order
		if h.Kind() == placement.Earmark && s.view.Assume(placement.VictimsGone).Ready(h).Cause == placement.OverLimit {
			s.wakeOwner(h)
		}
	}
}

func (s *Scheduler) wakeOwner(h *placement.Hold) {
	if t := h.Task(); t != nil {
		if w := s.backlog.waiter(t); w != nil {
			s.backlog.order.Wake(&w.ask.node)
		}
	} else if g := s.backlog.app(h.App()).gang; g.ask != nil {
		s.backlog.order.Wake(&g.ask.node)
	}
}

// ownHold returns one of the earmarks or reservations of an ask, or nil.
func (s *Scheduler) ownHold(a *ask) *placement.Hold {
	if !a.isGang() {
		if a.alone == nil {
			return nil
		}
		return s.view.HoldOf(a.alone)
	}
	state, _ := s.view.Gang(a.app.handle)
	for group := range a.app.handle.Groups() {
		if state.Progress(group).Tentative > 0 {
			holds := state.Holds(group)
			return holds[slices.IndexFunc(holds, func(h *placement.Hold) bool { return h.Kind() != placement.Placeholder })]
		}
	}
	return nil
}

// ownHolds returns all the earmarks or reservations of an ask.
func (s *Scheduler) ownHolds(a *ask) []*placement.Hold {
	if h := s.ownHold(a); h == nil {
		return nil
	} else if !a.isGang() {
		return []*placement.Hold{h}
	}
	return slices.DeleteFunc(s.view.Holds(a.app.handle), func(h *placement.Hold) bool {
		return h.Group() == nil || h.Kind() == placement.Placeholder
	})
}

// announcedReady reports whether each of an ask's holds has been ready. A loan may have taken one since.
func (s *Scheduler) announcedReady(a *ask) bool {
	if !a.isGang() {
		return !s.awaited(s.ownHold(a))
	}
	state, _ := s.view.Gang(a.app.handle)
	for group := range a.app.handle.Groups() {
		for _, h := range slices.Backward(state.Holds(group)) {
			if s.awaited(h) {
				return false
			}
		}
	}
	return true
}

func (s *Scheduler) releaseOwn(d *placement.Draft, a *ask, cause placement.EndCause) {
	for _, h := range s.ownHolds(a) {
		_ = d.Release(h, cause) // the hold is there, and no claimant is taking it
	}
}

// giveUp releases an ask's earmarks or reservations.
func (s *Scheduler) giveUp(a *ask, cause placement.EndCause) {
	s.apply(func(d *placement.Draft) {
		s.releaseOwn(d, a, cause)
		if a.isGang() {
			gang.PlaceLost(d, a.app.handle)
		}
	})
}

// stuck reports whether an ask has an earmark that will not be ready even when the victims have gone.
func (s *Scheduler) stuck(a *ask) bool {
	stuck := func(h *placement.Hold) bool {
		return h != nil && h.Kind() == placement.Earmark && !s.view.Assume(placement.VictimsGone).Ready(h).OK()
	}
	if !a.isGang() {
		return stuck(s.ownHold(a))
	}
	return slices.ContainsFunc(s.ownHolds(a), stuck)
}

// An expiry is when to look at a reservation again.
type expiry struct {
	expiryBasis
	at time.Time
}

// An expiryBasis differs whenever what a reservation waits for may.
type expiryBasis struct {
	hold          HoldID
	cluster, ends uint64
}

// dropIfStale gives up what an ask holds if that has no more purpose, and
// reports whether it did. Otherwise it returns when to look again, if ever.
func (s *Scheduler) dropIfStale(a *ask, h *placement.Hold) (dropped bool, again time.Time) {
	switch {
	case h.Kind() == placement.Earmark && s.stuck(a):
		s.giveUp(a, placement.Lost)
	case h.Kind() == placement.Reservation:
		if basis := (expiryBasis{h.ID(), s.changes.cluster, s.changes.ends}); a.expires.expiryBasis != basis || !a.expires.at.After(s.now) {
			a.expires = expiry{basis, s.reserver.Expiry(s.view, h, s.now)}
		}
		if a.expires.at.After(s.now) {
			return false, a.expires.at
		}
		a.app.mayReserveAt, a.app.pause = s.now.Add(s.reserveAfter), s.reserveAfter
		s.giveUp(a, placement.TimedOut)
	default:
		return false, again
	}
	return true, time.Time{}
}
