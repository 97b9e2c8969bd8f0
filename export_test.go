package berth

import (
	"fmt"
	"maps"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/preempt"
)

// OraclePass is [Scheduler.Schedule] with no cache. Before each turn that acts, it forgets
// all that the last have found out, and tries every waiting ask in turn order.
func OraclePass(s *Scheduler, now time.Time, options Options) []Decision {
	s.lock()
	defer s.mu.Unlock()
	s.dropCaches()
	s.beginPass(now, options)
	for acted := true; acted; {
		s.dropCaches()
		var asks []*backlog.Ask
		for a := range s.backlog.Apps {
			asks = append(asks, a.Asks...)
		}
		acted = false
		for _, ask := range s.backlog.InTurnOrder(asks) {
			s.dropSearches()
			s.stats.Attempts++
			v := s.newTurn(ask, options.Set, false).take()
			if acted = v.acted; acted {
				break
			}
			// It sleeps on nothing, so no later ask can take its word for anything. Only its place in line counts.
			if s.reportWaits {
				s.reports.noteTurn(ask, v)
			}
			s.waits.Sleep(&ask.Sleeper, nil, s.line.Slept(ask, v.stand))
		}
	}
	s.endPass()
	return s.takeDecisions()
}

func (s *Scheduler) dropCaches() {
	s.settle()
	for a := range s.backlog.Apps {
		s.backlog.Touch(a)
	}
	for n := range s.view.Nodes() {
		s.holds.Freed(n.Node())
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
