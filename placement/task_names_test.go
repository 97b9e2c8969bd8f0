package placement_test

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

// A ledger makes no map of an app's tasks while their ids rise. A plain map must agree with it all the same, and with each fork.
func TestTaskIDsStayUniqueWhetherOrNotTheyRise(t *testing.T) {
	type side struct {
		*placement.Ledger
		has map[string]bool
	}
	for seed := range uint64(200) {
		random, highest := rand.New(rand.NewPCG(seed, 1)), 0
		sides := []side{{placement.NewLedger(placement.Config{}), map[string]bool{}}}
		_, err := sides[0].Submit(time.Unix(1, 0), placement.AppSpec{ID: "a"})
		require.NoError(t, err)
		for range 80 {
			s, old := sides[random.IntN(len(sides))], strconv.Itoa(random.IntN(highest+1))
			switch step := random.IntN(20); {
			case step == 0:
				sides = append(sides, side{s.Fork(nil), maps.Clone(s.has)})
			case step < 3:
				require.Equal(t, s.has[old], s.RemoveTask("a", old) == nil)
				delete(s.has, old)
			case step < 5:
				require.Equal(t, s.has[old], s.Task("a", old) != nil)
			default:
				highest++
				ids := []string{strconv.Itoa(highest)}
				if step < 7 {
					ids = append(ids, old)
				}
				addOrRefuse(t, s.Ledger, s.has, ids)
			}
		}
	}
}

func addOrRefuse(t *testing.T, l *placement.Ledger, has map[string]bool, ids []string) {
	var specs []placement.TaskSpec
	anyTaken := false
	for _, id := range ids {
		specs, anyTaken = append(specs, placement.TaskSpec{ID: id, Demand: vec("cpu=1")}), anyTaken || has[id]
	}
	if _, err := l.AddTasks("a", specs...); anyTaken {
		require.ErrorIs(t, err, placement.ErrDuplicate, ids)
	} else {
		require.NoError(t, err, ids)
	}
	for _, id := range ids {
		has[id] = has[id] || !anyTaken
	}
}
