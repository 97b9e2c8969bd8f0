package berth

import (
	"iter"

	"github.com/berth-scheduler/berth/placement"
)

// Stats counts what a Scheduler has done since it was made.
type Stats struct {
	// Passes, and the Attempts in them to place a task or a gang.
	Passes   uint64 `json:"passes"`
	Attempts uint64 `json:"attempts"`
	// Starts, the Ends of runs for any cause, and the Refusals among those.
	Starts   uint64 `json:"starts"`
	Ends     uint64 `json:"ends"`
	Refusals uint64 `json:"refusals"`
	// EndsBy splits the Ends by their cause.
	EndsBy EndStats `json:"endsBy"`
	// StaleReports are those of runs and holds that were not known, or no longer.
	StaleReports uint64 `json:"staleReports"`
	// Conflicts are the proposals that Commit rejected.
	Conflicts uint64 `json:"conflicts"`
	// Holds that were made, and the Reservations among them.
	Holds        uint64 `json:"holds"`
	Reservations uint64 `json:"reservations"`
	// Searches for victims, the Evictions of runs, and the RefusedEvictions among those.
	Searches         uint64 `json:"searches"`
	Evictions        uint64 `json:"evictions"`
	RefusedEvictions uint64 `json:"refusedEvictions"`
	// Timeouts of incomplete gangs.
	Timeouts uint64 `json:"timeouts"`
	// Locality counts the starts of tasks that prefer nodes.
	Locality LocalityStats `json:"locality"`
	// Pending is the number of tasks that wait now.
	Pending int `json:"pending"`
}

// EndStats counts the runs that have ended, for each [placement.EndCause] that a run can have.
type EndStats struct {
	Finished  uint64 `json:"finished"`
	Failed    uint64 `json:"failed"`
	Evicted   uint64 `json:"evicted"`
	Lost      uint64 `json:"lost"`
	Cancelled uint64 `json:"cancelled"`
	Refused   uint64 `json:"refused"`
}

// All yields each cause with its count, also where that is zero.
func (e EndStats) All() iter.Seq2[placement.EndCause, uint64] {
	return func(yield func(placement.EndCause, uint64) bool) {
		for cause := placement.Finished; cause <= placement.Refused; cause++ {
			if !yield(cause, *e.counter(cause)) {
				return
			}
		}
	}
}

func (e *EndStats) counter(cause placement.EndCause) *uint64 {
	switch cause {
	case placement.Finished:
		return &e.Finished
	case placement.Failed:
		return &e.Failed
	case placement.Evicted:
		return &e.Evicted
	case placement.Lost:
		return &e.Lost
	case placement.Cancelled:
		return &e.Cancelled
	default:
		return &e.Refused
	}
}

func (e *EndStats) count(cause placement.EndCause) { *e.counter(cause)++ }

// LocalityStats counts how near the tasks that Asked for nodes came to them.
type LocalityStats struct {
	Asked    uint64 `json:"asked"`
	OnNode   uint64 `json:"onNode"`
	InRack   uint64 `json:"inRack"`
	Anywhere uint64 `json:"anywhere"`
}

func (l *LocalityStats) count(nearness placement.Nearness) {
	l.Asked++
	switch nearness {
	case placement.OnNode:
		l.OnNode++
	case placement.InRack:
		l.InRack++
	default:
		l.Anywhere++
	}
}

// Stats returns the counters.
func (s *Scheduler) Stats() Stats {
	s.lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Pending = s.backlog.Waiting()
	return stats
}
