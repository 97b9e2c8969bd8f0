package waits

import (
	"math"
	"time"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A size is of four resources and of a run limit, so one search finds the first ask that fits either free room or a loan.
const (
	resourceLanes = len(rank.Size{}) - 1
	timeLane      = resourceLanes
	forever       = math.MaxInt64
)

func lengthOf(runLimit time.Duration) int64 {
	if runLimit <= 0 {
		return forever
	}
	return int64(runLimit)
}

// A Loan is the most that work may have of a node or a limit on which there are reservations, if it ends by a time.
type Loan struct {
	Room resources.Vector
	// Until is the zero time if the work need not end.
	Until time.Time
}

// maxLoans is how many a node or a limit may have.
const maxLoans = 2

// length returns the longest run limit that the loan serves, if that is positive.
func (l *Loan) length(now time.Time) int64 {
	if l.Until.IsZero() {
		return forever
	}
	return min(int64(l.Until.Sub(now)), forever-1)
}

// Outlasts reports whether the loan is long enough for a run limit, which may be zero for none.
func (l *Loan) Outlasts(now time.Time, runLimit time.Duration) bool {
	return lengthOf(runLimit) <= l.length(now)
}

// A Lender knows what reservations lend. When that grows, it tells of the node as freed, or of the pool as dropped.
type Lender interface {
	OnNode(*placement.Node) []Loan
	UnderLimit(pool *placement.Pool, resource string) []Loan
}

// rooms are those on one node: what is free, and the loans.
type rooms struct {
	sizes [1 + maxLoans]rank.Size
	len   int
	free  bool // the first is what is free
}

func (r *rooms) add(room rank.Size, length int64) {
	room[timeLane] = length
	r.sizes[r.len] = room
	r.len++
}

func (r *rooms) all() []rank.Size { return r.sizes[:r.len] }

// bound returns a size that none of them passes. There must be one.
func (r *rooms) bound() rank.Size {
	most := r.sizes[0]
	for i := 1; i < r.len; i++ {
		most = most.Max(r.sizes[i])
	}
	return most
}
