package table

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A version is a table beside its naive twin. No value is written twice, so equal values mean one write.
type version struct {
	table  Table[int]
	writer Writer
	twin   map[int]int
}

func (v *version) fork() *version {
	v.writer = v.writer.Fork()
	return &version{v.table, v.writer.Fork(), maps.Clone(v.twin)}
}

// A history is versions that branch from each other.
type history struct {
	*rand.Rand
	versions []*version
	writes   int
}

func newHistory(seed uint64) *history {
	return &history{Rand: rand.New(rand.NewPCG(seed, 0)), versions: []*version{{writer: NewWriter(), twin: map[int]int{}}}}
}

func (h *history) any() *version { return h.versions[h.IntN(len(h.versions))] }

// step changes one version, in bursts that are large enough to change the table's height.
func (h *history) step(t *testing.T) {
	v, burst := h.any(), []int{1, 1, 3, 20, 300}[h.IntN(5)]
	slots := slices.Sorted(maps.Keys(v.twin))
	if h.IntN(2) == 0 {
		h.Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
	}
	slots = slots[:min(burst, len(slots))]
	switch h.IntN(4) {
	case 0:
		for lowest := 0; burst > 0; burst-- {
			for v.twin[lowest] != 0 {
				lowest++
			}
			slot, row := v.table.Add(&v.writer)
			require.Equal(t, [2]int{lowest, 0}, [2]int{slot, *row}, "a zero row in the lowest free slot")
			h.write(v, slot, row)
		}
	case 1:
		for _, slot := range slots {
			h.write(v, slot, v.table.Edit(&v.writer, slot))
		}
	case 2:
		for _, slot := range slots {
			v.table.Remove(&v.writer, slot)
			delete(v.twin, slot)
		}
	default:
		h.versions = append(h.versions[max(len(h.versions)-4, 0):], v.fork())
	}
}

func (h *history) write(v *version, slot int, row *int) {
	h.writes++
	*row, v.twin[slot] = h.writes, h.writes
}

func TestVersionsAreIndependentAndMatchAMap(t *testing.T) {
	for seed := range uint64(10) {
		h := newHistory(seed)
		for range 150 {
			h.step(t)
			v := h.any()
			var slots []int
			got := map[int]int{}
			for slot, row := range v.table.All() {
				slots, got[slot] = append(slots, slot), *row
			}
			require.True(t, maps.Equal(v.twin, got), "seed %d", seed)
			require.True(t, slices.IsSorted(slots))
			require.Equal(t, len(v.twin), v.table.Len())
			for _, slot := range []int{-1, h.IntN(20), h.IntN(300), h.IntN(5000), 1 << 40} {
				if want, ok := v.twin[slot]; ok {
					require.Equal(t, &want, v.table.Get(slot))
				} else {
					require.Nil(t, v.table.Get(slot))
				}
			}
		}
	}
}

func TestDiffReportsExactlyWhatDiffers(t *testing.T) {
	for seed := range uint64(20) {
		h := newHistory(seed)
		var cursor Cursor
		seen := map[int]int{}
		for range 150 {
			h.step(t)
			v, last := h.any(), -1 // older, newer or on another branch
			v.table.Diff(&cursor, func(slot int, row *int) {
				before := seen[slot]
				if delete(seen, slot); row != nil {
					seen[slot] = *row
				}
				if slot <= last || seen[slot] == before {
					t.Fatalf("seed %d: slot %d is out of order or unchanged", seed, slot)
				}
				last = slot
			})
			require.True(t, maps.Equal(v.twin, seen), "seed %d", seed)
		}
	}
}

func TestDiffSpansSeveralLevelsAtOnce(t *testing.T) {
	w := NewWriter()
	var short Table[int]
	short.Add(&w)
	tall, w := short, w.Fork()
	const rows = width*width*width + 1
	for range rows - 1 {
		tall.Add(&w)
	}
	var cursor Cursor
	for _, step := range []struct {
		to      Table[int]
		changed int
	}{{short, 1}, {tall, rows - 1}, {tall, 0}, {short, rows - 1}, {tall, rows - 1}, {Table[int]{}, rows}, {tall, rows}} {
		changed := 0
		step.to.Diff(&cursor, func(int, *int) { changed++ })
		assert.Equal(t, step.changed, changed)
	}
}

func TestAWriteAfterAForkCopiesOnePath(t *testing.T) {
	w := NewWriter()
	var table Table[int]
	for range width * width * width {
		table.Add(&w)
	}
	assert.InDelta(t, 3, testing.AllocsPerRun(10, func() {
		w = w.Fork()
		table.Edit(&w, 1000)
		table.Edit(&w, 1001)
	}), 0)
}
