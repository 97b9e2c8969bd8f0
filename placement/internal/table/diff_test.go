package table

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDiffOfTwoTablesMatchesAScan(t *testing.T) {
	for seed := range uint64(20) {
		h := newHistory(seed)
		for range 150 {
			h.step(t)
			ours, theirs := h.any(), h.any()
			var want, got [][2]int
			for _, slot := range slices.Sorted(maps.Keys(ours.twin)) {
				if ours.twin[slot] != theirs.twin[slot] {
					want = append(want, [2]int{ours.twin[slot], theirs.twin[slot]})
				}
			}
			Diff(&ours.table, &theirs.table, func(row, otherRow int) { got = append(got, [2]int{row, otherRow}) })
			require.True(t, slices.Equal(want, got), "seed %d", seed)
		}
	}
}
