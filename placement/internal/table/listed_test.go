package table

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func listedOf(w *Writer, rows int) Table[int] {
	table := Listed[int]()
	for range rows {
		slot, row := table.Add(w)
		*row = 100 + slot
	}
	return table
}

func TestAListedTableIsApartFromItsSharesAndForks(t *testing.T) {
	w := NewWriter()
	table := listedOf(&w, 2*width)
	shared, fork := table.Share(), table.Fork()
	w, sharedWriter, forkWriter := w.Fork(), w.Fork(), w.Fork()
	require.Empty(t, shared.directory)
	require.Len(t, fork.directory, 2)

	*table.Edit(&w, 0), *shared.Edit(&sharedWriter, 1), *fork.Edit(&forkWriter, 2) = 1, 2, 3
	table.Remove(&w, width)
	*table.Edit(&w, width+1) = 4
	rows := func(table *Table[int]) []int {
		return []int{table.Get(0), table.Get(1), table.Get(2), table.Get(width), table.Get(width + 1)}
	}
	require.Equal(t, []int{1, 101, 102, 0, 4}, rows(&table))
	require.Equal(t, []int{100, 2, 102, 116, 117}, rows(&shared))
	require.Equal(t, []int{100, 101, 3, 116, 117}, rows(&fork))
}

func TestTheDirectoryShrinksWithItsTable(t *testing.T) {
	w := NewWriter()
	table := listedOf(&w, 1)
	*table.Insert(&w, 5*width) = 7
	require.Len(t, table.directory, 6)
	require.Equal(t, []int{0, 0, 7, 0}, []int{table.Get(-1), table.Get(width), table.Get(5 * width), table.Get(6 * width)})
	table.Remove(&w, 5*width)
	require.Len(t, table.directory, 1)
	table.Remove(&w, 0)
	require.Equal(t, Listed[int](), table)
}

func TestListedVersionsEqualTheirMaps(t *testing.T) {
	const slots = 2 * width * width
	random, w := rand.New(rand.NewPCG(1, 0)), NewWriter()
	versions := []*version{{table: Listed[int](), writer: w, twin: map[int]int{}}}
	for value := 1; value <= 5000; value++ {
		v, slot := versions[random.IntN(len(versions))], random.IntN(slots/width)*width+random.IntN(2) // leaves often empty
		switch {
		case value%500 == 0:
			next := &version{table: v.table.Fork(), writer: w.Fork(), twin: maps.Clone(v.twin)}
			if value%1500 == 0 {
				next.table = v.table.Share()
			}
			v.writer, versions = w.Fork(), append(versions, next)
		case v.twin[slot] == 0:
			*v.table.Insert(&v.writer, slot), v.twin[slot] = value, value
		case random.IntN(2) == 0:
			*v.table.Edit(&v.writer, slot), v.twin[slot] = value, value
		default:
			v.table.Remove(&v.writer, slot)
			delete(v.twin, slot)
		}
		for _, v := range versions {
			require.Equal(t, [2]int{len(v.twin), v.twin[slot]}, [2]int{v.table.Len(), v.table.Get(slot)})
		}
	}
}
