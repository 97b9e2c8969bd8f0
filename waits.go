package berth

import (
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// A waitSummary is what an ask's last turn found, without the numbers.
type waitSummary struct {
	kind    ReasonKind
	gate    gateKind
	hold    placement.HoldKind
	miss    preempt.MissKind
	noNodes bool
	pool    *placement.Pool
}

func (s *Scheduler) noteWait(a *ask, wait waitSummary) {
	if wait.noNodes = wait.gate != 0 && s.nodes == 0; wait.gate == notThisPass || wait == a.wait {
		return
	}
	if a.wait = wait; s.reportWaits && !a.app.reported && wait != (waitSummary{}) {
		a.app.reported = true
		s.changes.waits = append(s.changes.waits, a.app)
	}
}

// countNode notes that a node has joined or gone. Having none is a reason of its own.
func (s *Scheduler) countNode(delta int) {
	if s.nodes += delta; s.reportWaits && s.nodes == max(delta, 0) {
		s.retry()
	}
}

// noteLimits remembers the limits that an app has come nearer to.
func (s *Scheduler) noteLimits(a *app) {
	for _, p := range a.pools {
		if quota := p.Quota(); !quota.Max.IsZero() || quota.MaxApps > 0 {
			s.changes.charged[p] = true
		}
	}
}

// wakeNewlyLimited gives a turn to the asks that went to sleep for lack of
// room, and whose limits have filled since. They could not start either way,
// but an autoscaler must hear that nodes would no longer help.
func (s *Scheduler) wakeNewlyLimited() {
	if len(s.changes.charged) == 0 {
		return
	}
	queues := map[string]bool{}
	for p := range s.changes.charged {
		queues[p.Queue().Path()] = true
	}
	clear(s.changes.charged)
	for _, q := range s.backlog.queues {
		above := q
		for above != nil && !queues[above.pool.Queue().Path()] {
			above = above.parent
		}
		if above == nil {
			continue
		}
		for a := range q.apps {
			for _, ask := range a.asks {
				if ask.wait.gate != 0 && ask.wait.pool == nil && ask.wait.hold == 0 && s.overLimit(ask) {
					s.backlog.order.Wake(&ask.node)
				}
			}
		}
	}
}

func (s *Scheduler) overLimit(a *ask) bool {
	if a.isGang() {
		return !s.view.AdmitsAll(a.app.handle, s.needsOf(a)).OK()
	}
	return !s.view.Admits(a.app.handle, a.shape).OK()
}

func (s *Scheduler) reportChangedWaits() {
	for _, a := range s.changes.waits {
		if a.reported = false; len(a.asks) > 0 {
			s.decide(Decision{Kind: Waiting, App: a.handle})
		}
	}
	s.changes.waits = emptied(s.changes.waits)
}
