package berth

import (
	"time"

	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
)

// A victim is a run that is leaving.
type victim struct {
	run   *placement.Run
	timer timers.Timer
}

// watchVictim follows a run for as long as it is leaving.
func (s *Scheduler) watchVictim(r *placement.Run) {
	eviction, leaving := r.Eviction()
	if v := s.victims[r.ID()]; !leaving {
		s.forgetVictim(r.ID())
	} else if v != nil {
		v.run = r
	} else {
		v = &victim{run: r}
		s.victims[r.ID()] = v
		s.timers.Set(&v.timer, s.orNow(eviction.Deadline), v)
	}
}

func (s *Scheduler) forgetVictim(id placement.RunID) {
	if v := s.victims[id]; v != nil {
		s.timers.Stop(&v.timer)
		delete(s.victims, id)
	}
}

func (v *victim) ring(s *Scheduler) {
	s.decide(Decision{Kind: Overdue, App: v.run.Task().App(), Run: v.run})
	s.timers.Set(&v.timer, s.now.Add(max(s.grace, time.Second)), v)
}

// RefuseEviction reports that a victim cannot be told to stop. It runs on, and
// is passed over for a while. Earmarks that counted on it are released, and
// their claimant backs off for 1 s, doubling to 1 min. A repeated or unknown
// report changes nothing.
func (s *Scheduler) RefuseEviction(now time.Time, id RunID) {
	s.report(now, func() {
		v := s.victims[id]
		if v == nil || !s.try(func(d *placement.Draft) bool { return d.CancelEviction(v.run) == nil }) {
			s.stats.StaleReports++
			return
		}
		s.stats.RefusedEvictions++
		eviction, _ := v.run.Eviction()
		delay := time.Second
		s.settle()
		asks, _ := s.asksOf(eviction.For) // the claimant may have gone
		for _, a := range asks {
			if s.stuck(a) {
				a.claimBackoff = a.claimBackoff.again(s.now)
				delay = max(delay, a.claimBackoff.delay)
				s.giveUp(a, placement.Refused)
			}
		}
		// It outlasts the claimant's back-off, so that the next claim looks elsewhere.
		s.spared[id] = backoff{2 * delay, s.now.Add(2 * delay)}
	})
}
