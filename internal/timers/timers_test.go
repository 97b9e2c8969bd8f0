package timers_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/timers"
)

type deadline struct {
	timer int
	at    time.Time
}

// A sortedList is the naive twin of a queue: by time, by ties, and then in the order of setting.
type sortedList struct {
	ties      func(a, b int) int
	deadlines []deadline
}

func (l *sortedList) at(timer int) time.Time {
	for _, d := range l.deadlines {
		if d.timer == timer {
			return d.at
		}
	}
	return time.Time{}
}

func (l *sortedList) set(timer int, at time.Time) {
	if l.at(timer).Equal(at) {
		return // it keeps its place
	}
	l.deadlines = slices.DeleteFunc(l.deadlines, func(d deadline) bool { return d.timer == timer })
	if !at.IsZero() {
		l.deadlines = append(l.deadlines, deadline{timer, at})
	}
	slices.SortStableFunc(l.deadlines, func(a, b deadline) int {
		return cmp.Or(a.at.Compare(b.at), l.ties(a.timer, b.timer))
	})
}

func TestQueueMatchesASortedList(t *testing.T) {
	t.Run("in the order of setting", func(t *testing.T) {
		for seed := range uint64(10) {
			compareWithList(t, seed, timers.New[int](), &sortedList{ties: func(_, _ int) int { return 0 }})
		}
	})
	t.Run("with ties", func(t *testing.T) {
		byLastDigit := func(a, b int) int { return a%10 - b%10 } // which leaves ties of its own
		for seed := range uint64(10) {
			compareWithList(t, seed, timers.NewWithTies(byLastDigit), &sortedList{ties: byLastDigit})
		}
	})
}

func compareWithList(t *testing.T, seed uint64, queue *timers.Queue[int], twin *sortedList) {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	var owned [100]timers.Timer
	for range 2000 {
		i, at := r.IntN(len(owned)), time.Unix(r.Int64N(20), 0)
		last := len(twin.deadlines) - 1
		switch r.IntN(10) {
		case 0:
			queue.Stop(&owned[i], i)
			twin.set(i, time.Time{})
		case 1:
			queue.Set(&owned[i], time.Time{}, i)
			twin.set(i, time.Time{})
		case 2:
			got, popped := queue.PopDue(at)
			require.Equal(t, last >= 0 && !twin.deadlines[0].at.After(at), popped, "seed %d", seed)
			if popped {
				i = twin.deadlines[0].timer
				require.Equal(t, i, got, "seed %d", seed)
				twin.set(i, time.Time{})
			}
		case 3:
			got, popped := queue.PopAfter(at)
			require.Equal(t, last >= 0 && twin.deadlines[last].at.After(at), popped, "seed %d", seed)
			if popped {
				i = twin.deadlines[last].timer
				require.Equal(t, i, got, "seed %d", seed)
				twin.set(i, time.Time{})
			}
		case 4, 5:
			queue.Raise(&owned[i], at, i)
			if at.After(twin.at(i)) {
				twin.set(i, at)
			}
		default:
			queue.Set(&owned[i], at, i)
			twin.set(i, at)
		}
		var next time.Time
		if len(twin.deadlines) > 0 {
			next = twin.deadlines[0].at
		}
		require.Equal(t, next, queue.Next(), "seed %d", seed)
		require.Equal(t, twin.at(i), owned[i].At(), "seed %d", seed)
	}
}

func TestEarlierTakesTheZeroTimeForNever(t *testing.T) {
	rising := []time.Time{time.Unix(-1, 0), time.Unix(0, 0), time.Unix(1, 0), {}}
	for i, a := range rising {
		for j, b := range rising {
			assert.Equal(t, rising[min(i, j)], timers.Earlier(a, b), "%v and %v", a, b)
		}
	}
}

func TestADeadlineLosesItsMonotonicReading(t *testing.T) {
	queue, now := timers.New[int](), time.Now()
	queue.Set(new(timers.Timer), now, 0)
	require.Equal(t, now.Round(0), queue.Next())
}
