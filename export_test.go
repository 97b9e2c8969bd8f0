package berth

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// OraclePass is [Scheduler.Schedule] with no cache. Before each turn that acts, it forgets
// all that the last have found out, and tries every waiting ask in turn order.
func OraclePass(s *Scheduler, now time.Time, options Options) []Decision {
	s.lock()
	defer s.mu.Unlock()
	s.dropCaches()
	s.beginPass(now, options)
	for s.oracleActs(options.Set) {
	}
	s.endPass()
	return s.takeDecisions()
}

// oracleActs gives turns from the top until one acts.
func (s *Scheduler) oracleActs(only placement.Set) bool {
	s.dropCaches()
	s.continueDrains()
	var asks []*backlog.Ask
	for a := range s.backlog.Apps {
		asks = append(asks, a.Asks...)
	}
	asks = s.backlog.InTurnOrder(asks)
	tried := map[*backlog.Ask]bool{}
	firstOwner := func() *backlog.Ask {
		if i := slices.IndexFunc(asks, func(a *backlog.Ask) bool { return !tried[a] && s.threatens(a) }); i >= 0 {
			return asks[i]
		}
		return nil
	}
	for rest := asks; len(rest) > 0; {
		next := due{ask: s.nextClaimant(), claimant: true}
		if next.ask == nil {
			next = due{ask: rest[0]}
		}
		s.dropSearches()
		if shorter := oracleShortest(next, asks, tried); shorter != nil {
			next = due{ask: shorter, early: true}
		}
		if owner := s.ownerBefore(next.ask, only, firstOwner); owner != nil {
			next = due{ask: owner, early: true}
		}
		if !next.claimant && !next.early {
			rest = rest[1:]
		}
		v := s.turnOf(next, only).take()
		if v.acted {
			return true
		}
		// It sleeps on nothing, so no later ask can take its word for anything. Only its place in line counts.
		tried[next.ask] = true
		if s.reportWaits && !v.deferred {
			s.reports.noteTurn(next.ask, v)
		}
		s.waits.Sleep(&next.ask.Sleeper, nil, s.line.Slept(next.ask, v.stand))
	}
	return false
}

// oracleShortest is shorterBefore with no index.
func oracleShortest(next due, asks []*backlog.Ask, tried map[*backlog.Ask]bool) (shortest *backlog.Ask) {
	leaf, peer := next.ask.App.Queue, next.ask.Parent()
	if next.claimant || leaf.Order != queue.Shortest {
		return nil
	}
	for _, a := range asks {
		app := a.Parent()
		isAPeer := a.App.Queue == leaf && app.Last == peer.Last && app.Key == peer.Key && (app.Priority == peer.Priority || leaf.Node.Rule.PriorityLast)
		if isAPeer && !tried[a] && (shortest == nil || app.Length < shortest.Parent().Length) {
			shortest = a
		}
	}
	return shortest
}

func (s *Scheduler) dropCaches() {
	s.settle()
	for a := range s.backlog.Apps {
		s.backlog.Touch(a)
	}
	for n := range s.view.Nodes() {
		s.holds.Freed(n.Node())
		s.drains.Follow(n.Node())
	}
	s.holds.Freed(nil)
	s.backlog.Reload()
	s.retry()
	s.dropSearches()
	s.settle()
}

func (s *Scheduler) dropSearches() {
	s.gathering, s.preemption = gang.Planner{}, preempt.Planner{Pending: s.backlog.Pending}
	s.settings, _ = s.config.settings() // with new sets, whose indexes are empty
	*s.reserver = *reserve.New(s.reserveFor)
}

// Leftovers names what a Scheduler that has no apps still keeps.
func Leftovers(s *Scheduler) string {
	s.settle()
	sizes := map[string]int{
		"backlog": s.backlog.Kept(), "waits": s.waits.Kept(), "holds": s.holds.Kept(), "victims": s.victims.Len(),
		"gangs": s.gangs.Kept(), "line": s.line.Kept(), "promises": s.promises.Kept(), "back-offs": s.backoffs.Len(), "turns": len(s.out) + s.loops,
	}
	maps.DeleteFunc(sizes, func(_ string, n int) bool { return n == 0 })
	if len(sizes) > 0 {
		return fmt.Sprint(sizes)
	}
	return ""
}
