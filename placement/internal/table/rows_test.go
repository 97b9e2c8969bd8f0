package table

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRowsAgreeWithAMapInEveryVersion(t *testing.T) {
	const slots = 40
	type version struct {
		rows   Rows[int]
		writer Writer
		twin   map[int]*int
	}
	random := rand.New(rand.NewPCG(1, 0))
	versions := []*version{{writer: NewWriter(), twin: map[int]*int{}}}
	for step := range 2000 {
		v, slot, row := versions[random.IntN(len(versions))], random.IntN(slots), new(step)
		switch {
		case step%400 == 100:
			v.writer = v.writer.Fork()
			versions = append(versions, &version{v.rows.Share(), v.writer.Fork(), maps.Clone(v.twin)},
				&version{v.rows.Fork(), v.writer.Fork(), maps.Clone(v.twin)})
		case v.twin[slot] == nil && step%2 == 0:
			v.twin[v.rows.Add(&v.writer, row)] = row
		case v.twin[slot] == nil:
			v.rows.Insert(&v.writer, slot, row)
			v.twin[slot] = row
		case step%4 == 0:
			v.rows.Replace(&v.writer, slot, row)
			v.twin[slot] = row
		default:
			v.rows.Remove(&v.writer, slot)
			delete(v.twin, slot)
		}
		for _, v := range versions {
			found := map[int]*int{}
			for slot := range slots {
				if row := v.rows.Get(slot); row != nil {
					found[slot] = row
				}
			}
			require.Equal(t, v.twin, found)
			require.Equal(t, len(v.twin), v.rows.Len())
		}
	}
}
