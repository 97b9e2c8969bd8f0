package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/placement"
)

// A due is an ask whose turn has come. The zero value is none.
type due struct {
	ask *backlog.Ask
	// early says that it goes before a borrower, and claimant that it goes first because its earmarks are ready.
	early, claimant bool
}

// nextTurn returns whose turn is next: that of the claimants, and then by turn order, but owners before borrowers.
func (s *Scheduler) nextTurn(only placement.Set) due {
	s.continueDrains()
	for {
		next := due{ask: s.nextClaimant(), claimant: true}
		if next.ask != nil {
			s.waits.CatchUp()
		} else if next = (due{ask: s.nextAsk()}); next.ask == nil {
			return next
		}
		if shorter := s.shorterBefore(next.ask); shorter != nil && !next.claimant {
			next = due{ask: shorter, early: true}
		}
		if s.mayHaveAnOwner(next.ask) {
			if owner := s.ownerBefore(next.ask, only, s.firstOwner); owner != nil {
				next = due{ask: owner, early: true}
			}
		}
		if !next.ask.Singled {
			return next
		}
		s.backlog.Regroup(next.ask.Task) // a proposer is done with it, so one turn answers for it and its equals again
		s.settle()
	}
}

// nextAsk returns the first in turn order that is due for a turn, or nil.
func (s *Scheduler) nextAsk() *backlog.Ask {
	for {
		ask := backlog.AskOf(s.waits.Next())
		if woken := s.promises.WakeTempted(ask); !woken {
			return ask
		}
	}
}

// lineUpClaimants gives the first turns of a pass to those whose earmarks are ready. That room is theirs in any
// order, and while they only hold it, their victims cannot reserve it and may lose the rest to younger work.
func (s *Scheduler) lineUpClaimants() {
	if s.claimants = nil; !s.holds.AnyClaimants() {
		return
	}
	var asks []*backlog.Ask
	for h := range s.holds.Claimants {
		if ask := s.backlog.AskOfHold(h); ask != nil {
			asks = append(asks, ask)
		}
	}
	for _, ask := range slices.Compact(s.backlog.InTurnOrder(asks)) {
		if first := holds.First(s.view, ask.App.Handle, ask.Task); first != nil {
			s.claimants = append(s.claimants, first)
		}
	}
}

// nextClaimant returns the first of those that are lined up and can still use their earmarks, or nil.
func (s *Scheduler) nextClaimant() *backlog.Ask {
	for ; len(s.claimants) > 0; s.claimants = s.claimants[1:] {
		h := s.view.Current(s.claimants[0])
		if h == nil || h.Kind() != placement.Earmark || !holds.AllReady(s.view, h.App(), h.Task()) {
			continue
		}
		if ask := s.backlog.AskOfHold(h); ask != nil && !ask.Out() {
			return ask
		}
	}
	return nil
}

// turnOf prepares a turn that has come.
func (s *Scheduler) turnOf(next due, only placement.Set) *turn {
	s.stats.Attempts++
	if next.claimant {
		s.claimants = s.claimants[1:]
	}
	t := s.newTurn(next.ask, only, false)
	t.early = next.early
	return t
}

// giveTurn gives an ask its turn. That either changes the ledger, or puts the ask to sleep.
func (s *Scheduler) giveTurn(next due, only placement.Set) *verdict {
	v := s.turnOf(next, only).take()
	if !v.acted {
		s.sleep(next.ask, v)
	}
	s.settle()
	return v
}
