package queue

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// Request is an app's wish to be charged more.
type Request struct {
	App      string
	Amount   resources.Vector
	Priority int32 // higher goes first
}

// Next returns the index of the request whose turn it is, or false if there is
// none. It passes over those that [Usage.Charge] would refuse or that exceed
// what is left of the cluster. Its cost is linear in the number of requests.
//
// Sibling queues go by priority, then lowest [Queue.Share], then submission.
// The apps of a leaf go by priority, then by its [Order].
func (u *Usage) Next(cluster resources.Vector, requests []Request) (int, bool) {
	free := cluster.Excess(u.Used(rootName))
	contests := map[string]*contest{}
	for i, r := range requests {
		a := u.accounts[r.App]
		if a == nil || !r.Amount.Fits(free) || u.allows(a, r.Amount) != nil {
			continue
		}
		entry := contender{request: i, priority: r.Priority, submission: a.submission}
		if a.queue.order == Fair {
			entry.share = a.queue.Share(a.used, cluster)
		}
		c := contestIn(contests, a.queue)
		c.apps = append(c.apps, entry)
	}
	if len(contests) == 0 {
		return 0, false
	}
	return u.winner(contests[rootName], cluster).request, true
}

// A contest is a queue beneath which some request waits.
type contest struct {
	queue    *Queue
	apps     []contender
	children []*contest
}

func contestIn(contests map[string]*contest, q *Queue) *contest {
	c := contests[q.path]
	if c == nil {
		c = &contest{queue: q}
		contests[q.path] = c
		if q.parent != nil {
			above := contestIn(contests, q.parent)
			above.children = append(above.children, c)
		}
	}
	return c
}

// A contender is a request, or a queue with the request that it would serve.
type contender struct {
	request    int
	priority   int32
	share      resources.Share
	submission int
}

// winner returns what a queue shows its parent.
func (u *Usage) winner(c *contest, cluster resources.Vector) contender {
	q := c.queue
	share := q.Share(u.Used(q.path), cluster)
	var rivals []contender
	for _, child := range c.children {
		rivals = append(rivals, u.winner(child, cluster))
	}
	if len(c.apps) > 0 {
		// After a reload a queue may have both apps and children. Its apps then contend as one child.
		own := q.first(c.apps, q.order == FIFO)
		own.share = share
		rivals = append(rivals, own)
	}
	best := q.first(rivals, false)
	if q.priorityFence {
		best.priority = 0
	}
	best.priority = int32(min(max(int64(best.priority)+int64(q.priorityOffset), math.MinInt32), math.MaxInt32))
	best.share = share
	return best
}

// first returns the contender whose turn it is, with the highest priority of them all.
func (q *Queue) first(contenders []contender, fifo bool) contender {
	best := slices.MinFunc(contenders, func(a, b contender) int {
		priority, submission := cmp.Compare(b.priority, a.priority), cmp.Compare(a.submission, b.submission)
		order := a.share.Compare(b.share)
		if fifo {
			order = submission
		}
		if q.ignoresPriority {
			return cmp.Or(order, priority, submission)
		}
		return cmp.Or(priority, order, submission)
	})
	for _, c := range contenders {
		best.priority = max(best.priority, c.priority)
	}
	return best
}
