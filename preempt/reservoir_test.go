package preempt

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func randomBasin(random *rand.Rand, weighted bool) basin {
	b := basin{guarantee: random.Int64N(4) * 6, floor: random.Int64N(12), weight: unweighted}
	if b.ceiling = b.floor + random.Int64N(3)*random.Int64N(12); weighted {
		b.weight = random.Int64N(3)
	}
	return b
}

func TestAReservoirThatFollowsChangesEqualsANewOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 400 {
		basins := make([]basin, 1+random.IntN(8))
		for i := range basins {
			basins[i] = randomBasin(random, round%2 == 0)
		}
		var followed, fresh reservoir
		followed.reset(basins)
		for range 50 {
			for range random.IntN(3) {
				i, after := random.IntN(len(basins)), randomBasin(random, round%2 == 0)
				followed.replace(basins[i], after)
				basins[i] = after
			}
			fresh.reset(basins)
			amount := fresh.floors + random.Int64N(60)
			followed.pour(amount)
			fresh.pour(amount)
			for _, b := range basins {
				require.Equal(t, fresh.shareOf(b), followed.shareOf(b), "%+v of %d in %+v", b, amount, basins)
			}
		}
	}
}
