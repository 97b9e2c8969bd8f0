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
	stamps Stamps
	writer Writer
	twin   map[int]int
	writes map[int]int // the last to each slot, removals too
}

func (v *version) fork() *version {
	v.writer = v.writer.Fork()
	return &version{v.table, v.stamps, v.writer.Fork(), maps.Clone(v.twin), maps.Clone(v.writes)}
}

// A history is versions that branch from each other.
type history struct {
	*rand.Rand
	versions []*version
	writes   int
}

func newHistory(seed uint64) *history {
	return &history{Rand: rand.New(rand.NewPCG(seed, 0)), versions: []*version{{writer: NewWriter(), twin: map[int]int{}, writes: map[int]int{}}}}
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
	switch h.IntN(5) {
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
			h.touch(v, slot)
		}
	case 3:
		// The first slot may lie levels above the root, and a long burst fills whole chunks.
		first := h.IntN([]int{20, 300, 5000}[h.IntN(3)])
		for slot := first; slot < first+burst; slot++ {
			if v.twin[slot] == 0 {
				row := v.table.Insert(&v.writer, slot)
				require.Zero(t, *row)
				h.write(v, slot, row)
			}
		}
	default:
		h.versions = append(h.versions[max(len(h.versions)-4, 0):], v.fork())
	}
}

func (h *history) write(v *version, slot int, row *int) {
	h.touch(v, slot)
	*row, v.twin[slot] = h.writes, h.writes
}

func (h *history) touch(v *version, slot int) {
	h.writes++
	v.writes[slot] = h.writes
	v.stamps.Touch(&v.writer, slot)
}

func TestVersionsAreIndependentAndMatchAMap(t *testing.T) {
	for seed := range uint64(10) {
		h := newHistory(seed)
		for range 150 {
			h.step(t)
			v := h.any()
			var rows []int
			for _, slot := range slices.Sorted(maps.Keys(v.twin)) {
				rows = append(rows, v.twin[slot])
			}
			require.True(t, slices.Equal(rows, slices.Collect(v.table.All())), "seed %d", seed)
			require.Equal(t, len(v.twin), v.table.Len())
			for _, slot := range []int{-1, h.IntN(20), h.IntN(300), h.IntN(5000), 1 << 40} {
				require.Equal(t, v.twin[slot], v.table.Get(slot))
			}
		}
	}
}

func TestDiffReportsExactlyWhatDiffers(t *testing.T) {
	for seed := range uint64(40) {
		h := newHistory(seed)
		var cursor Cursor
		seen := map[int]int{}
		for range 150 {
			h.step(t)
			v, last := h.any(), -1 // older, newer or on another branch
			v.stamps.Diff(&cursor, func(slot int) {
				if slot <= last || seen[slot] == v.writes[slot] {
					t.Fatalf("seed %d: slot %d is out of order or unchanged", seed, slot)
				}
				if last, seen[slot] = slot, v.writes[slot]; seen[slot] == 0 {
					delete(seen, slot)
				}
			})
			require.True(t, maps.Equal(v.writes, seen), "seed %d", seed)
		}
	}
}

func TestDiffSpansSeveralLevelsAtOnce(t *testing.T) {
	const rows = width*width*width + 1
	w := NewWriter()
	var short, far Stamps
	short.Touch(&w, 0)
	far.Touch(&w, rows)
	tall, w := short, w.Fork()
	for slot := 1; slot < rows; slot++ {
		tall.Touch(&w, slot)
	}
	type version struct {
		stamps Stamps
		name   string
	}
	versions := []version{{Stamps{}, "empty"}, {short, "short"}, {tall, "tall"}, {far, "far"}}
	differences := [4][4]int{{0, 1, rows, 1}, {1, 0, rows - 1, 2}, {rows, rows - 1, 0, rows + 1}, {1, 2, rows + 1, 0}}
	for path := range 4 * 4 * 4 {
		var cursor Cursor
		from := 0
		for _, to := range []int{path % 4, path / 4 % 4, path / 16} {
			changed := 0
			versions[to].stamps.Diff(&cursor, func(int) { changed++ })
			assert.Equal(t, differences[from][to], changed, "from %s to %s", versions[from].name, versions[to].name)
			from = to
		}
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
