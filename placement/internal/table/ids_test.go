package table

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIDsMatchAMapAndGiveMemoryBack(t *testing.T) {
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 0))
		var ids IDs[uint64, int]
		twin, last := map[uint64]*int{}, uint64(0)
		for step := range 3000 {
			id := r.Uint64N(last + 2)
			if r.IntN(2+step/1000) == 0 { // mostly consecutive, sometimes with a jump
				last += 1 + r.Uint64N(10)/9*5
				id = last
			}
			require.Same(t, twin[id], ids.Get(id))
			if twin[id] == nil {
				twin[id] = new(int)
				ids.Put(id, twin[id])
			} else {
				delete(twin, id)
				ids.Delete(id)
			}
		}
		for id := range last + 2 {
			require.Same(t, twin[id], ids.Get(id))
			if twin[id] != nil {
				ids.Delete(id)
			}
		}
		require.Empty(t, ids.entries)
		require.LessOrEqual(t, cap(ids.entries), 64)
	}
}
