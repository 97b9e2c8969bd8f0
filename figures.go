package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// QueueStats says what waits in a queue and beneath it. It is plain data.
type QueueStats struct {
	// Queue is the path.
	Queue string `json:"queue"`
	// Pending is the number of tasks that wait, and OldestWait how long the first of them has.
	Pending    int           `json:"pending"`
	OldestWait time.Duration `json:"oldestWait"`
}

// QueueStats returns the figures of every queue at a time, by path. It changes nothing, and
// looks once at each kind of task that an app has waiting, however many of them there are.
func (s *Scheduler) QueueStats(now time.Time) []QueueStats {
	s.lock()
	defer s.mu.Unlock()
	now = s.orNow(now)
	byPool := map[*placement.Pool]*QueueStats{}
	for pool := range s.view.Pools() {
		if pool.Quota().Kind == queue.QueueQuota {
			byPool[pool] = &QueueStats{Queue: pool.Queue().Path()}
		}
	}
	for q := range s.backlog.Queues() {
		count, since := s.backlog.Oldest(q)
		for pool := q.Pool; pool != nil; pool = pool.Parent() {
			stats := byPool[pool]
			stats.Pending += count
			stats.OldestWait = max(stats.OldestWait, waited(since, now))
		}
	}
	all := make([]QueueStats, 0, len(byPool))
	for _, stats := range byPool {
		all = append(all, *stats)
	}
	slices.SortFunc(all, func(a, b QueueStats) int { return cmp.Compare(a.Queue, b.Queue) })
	return all
}

// waited returns the length of a wait. That is zero if the clock has gone back, or if no time was known when it began.
func waited(since, until time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(until.Sub(since), 0)
}
