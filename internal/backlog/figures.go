package backlog

import (
	"time"

	"github.com/berth-scheduler/berth/internal/timers"
)

// Oldest returns how many tasks of a queue's own apps wait, and since when the first has, or the zero time.
func (b *Backlog) Oldest(q *Queue) (count int, since time.Time) {
	for _, a := range q.Apps {
		for _, ask := range a.Asks {
			if ask.Count > 0 {
				count += ask.Count
				since = timers.Earlier(since, b.FirstSince(ask))
			}
		}
	}
	return count, since
}
