package berth

import (
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/backoff"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// settle brings the caches up to date with the changes, and wakes whom they concern.
func (s *Scheduler) settle() {
	s.settleDecisions()
	if s.gangs.NewlyStalled(s.now) { // all that waits has a ground now
		s.retry()
	}
	if s.anyMovable != s.view.AnyMovable() { // or has a reason to claim, or no longer
		s.anyMovable = !s.anyMovable
		s.retry()
	}
	if s.windows.Follow(s.lastPass) {
		s.retry()
	}
	s.promises.Settle() // these two follow the turn order
	s.line.Settle()
	if s.changed && s.waits.Awaited(waits.Prospects) {
		s.lookAtProspects()
	}
	if s.changed && s.waits.AnyForYields() {
		s.preemption.Exposed(s.view, s.waits.NodeMayYield)
	}
	s.changed = false
}

// settleDecisions is the part of settle that the host hears of. The rest can wait for the next turn, however many facts come first.
func (s *Scheduler) settleDecisions() {
	s.followLosses() // first, since it is the one step that changes the ledger
	s.settleApps()
	if s.resized { // every share is a part of the cluster's capacity
		s.resized = false
		s.backlog.Resized()
		s.gangs.Resized()
		s.line.Reordered()
		s.settleApps()
	}
	if !s.holds.IsSettled() {
		s.settleHolds()
	}
}

func (s *Scheduler) settleHolds() {
	ready, disturbed := s.holds.Settle()
	for _, h := range ready {
		s.decide(Decision{Kind: Ready, App: h.App(), Hold: h})
	}
	for _, list := range [...][]*placement.Hold{ready, disturbed} {
		for _, h := range list {
			if !s.holds.AwaitsOthers(h) {
				s.wakeOwner(h)
			}
		}
	}
	s.settleApps() // the owners of those holds
}

func (s *Scheduler) settleApps() {
	if len(s.backlog.Touched()) == 0 {
		return
	}
	for _, a := range s.backlog.Touched() {
		s.settleApp(a)
	}
	s.backlog.Settle()
}

func (s *Scheduler) settleApp(a *backlog.App) {
	s.line.Follow(a)
	if a.Queue.Order == queue.Strict { // another may be the first now
		s.waits.Happened(waits.AnyChange)
	}
	if a.Removed || a.Handle.Gang() == nil {
		return
	}
	if record := s.gangs.Settle(a.Handle); record != nil {
		s.decide(Decision{Kind: Updated, App: a.Handle, Gang: record})
	}
	state, _ := s.view.Gang(a.Handle)
	seeks := seeksPlaces(state)
	if !seeks {
		s.forgetWait(backoff.Owner{App: a.Handle})
	}
	s.backlog.SetGangSeeks(a, seeks)
	s.backlog.FollowMinimums(a, state)
	s.gangs.SetStall(a.Handle, s.stallsAt(a, state))
	s.promises.AppChanged(a)
	s.backlog.Wake(a) // the turn of each of its asks depends on the whole gang
}

// reranked follows a change in the priority of an app's asks. They may outrank other reservations now.
func (s *Scheduler) reranked(a *backlog.App) {
	s.backlog.Wake(a)
	s.promises.AppChanged(a)
	s.line.Follow(a)
	s.waits.Happened(waits.AnyChange)
}

func (s *Scheduler) reordered(leaf *backlog.Queue) { s.line.ReorderedIn(leaf) }

// stallsAt returns when a gang that runs below its minimum will have had a member waiting for ReserveFor, or the zero time.
func (s *Scheduler) stallsAt(a *backlog.App, gang placement.GangState) (at time.Time) {
	if a.Handle.Gang().StartOnly || a.Handle.Paused() || !gang.Started() || !seeksPlaces(gang) {
		return at
	}
	for _, ask := range a.Asks {
		if p := gang.Progress(ask.Group); p.Missing+p.Tentative > 0 {
			at = timers.Earlier(at, timers.Later(s.backlog.FirstSince(ask), gang.WaitingSince()).Add(s.reserveFor))
		}
	}
	return at
}

func seeksPlaces(gang placement.GangState) bool {
	return !gang.Secured() && !gang.Clock().Phase.Final()
}

// lookAtProspects wakes the claims that found no victims, if there may be more to take by now.
func (s *Scheduler) lookAtProspects() {
	if prospects := s.preemption.Prospects(s.view); prospects != s.prospects {
		s.prospects = prospects
		s.waits.Happened(waits.Prospects)
	}
}
