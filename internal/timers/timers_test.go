package timers_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/timers"
)

func TestQueueMatchesASortedList(t *testing.T) {
	type deadline struct {
		timer int
		at    time.Time
	}
	for seed := range uint64(10) {
		r, queue := rand.New(rand.NewPCG(seed, 0)), timers.New[int]()
		var owned [100]timers.Timer
		var twin []deadline // by time, and then in the order of setting
		for range 2000 {
			i, at := r.IntN(len(owned)), time.Unix(r.Int64N(20), 0)
			isIt := func(d deadline) bool { return d.timer == i }
			switch r.IntN(8) {
			case 0:
				queue.Stop(&owned[i])
				twin = slices.DeleteFunc(twin, isIt)
			case 1:
				queue.Set(&owned[i], time.Time{}, i)
				twin = slices.DeleteFunc(twin, isIt)
			case 2:
				got, due := queue.PopDue(at)
				require.Equal(t, len(twin) > 0 && !twin[0].at.After(at), due)
				if due {
					require.Equal(t, twin[0].timer, got)
					twin = twin[1:]
				}
			default:
				queue.Set(&owned[i], at, i)
				if !slices.Contains(twin, deadline{i, at}) { // else it keeps its place
					twin = append(slices.DeleteFunc(twin, isIt), deadline{i, at})
					slices.SortStableFunc(twin, func(a, b deadline) int { return a.at.Compare(b.at) })
				}
			}
			next, ok := queue.Next()
			require.Equal(t, len(twin) > 0, ok)
			if ok {
				require.Equal(t, twin[0].at, next)
			}
		}
	}
}

func TestADeadlineLosesItsMonotonicReading(t *testing.T) {
	queue, now := timers.New[int](), time.Now()
	queue.Set(new(timers.Timer), now, 0)
	next, _ := queue.Next()
	require.Equal(t, now.Round(0), next)
}
