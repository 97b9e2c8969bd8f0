package reserve

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// Each change to a node concerns few of the reservations, which may be thousands and lie far apart in memory.
// A glance has what it takes to rule one out.
type glance struct {
	promise *Promise
	// A node is of no use to it unless it has room for least by the time, in Unix milliseconds.
	least rank.Size
	by    int64
	// spare has a bit for each node on which it counts, by the last bits of the index.
	spare uint64
	// restless says that it holds out until a time, or that a change anywhere may concern it.
	restless bool
}

// glances has one for each reservation that has been worked out, in no particular order.
type glances struct {
	list      []glance
	resources []string // what the parts of a size stand for. Any further ones are left out
	moments   []moment // kept for its memory
}

// A moment is no less than the room that a node has from a time on.
type moment struct {
	from int64
	room rank.Size
}

func (gs *glances) put(p *Promise) {
	if p.glance == 0 {
		gs.list = append(gs.list, glance{})
		p.glance = len(gs.list)
	}
	g := glance{promise: p, least: rank.Anything(), by: math.MinInt64, restless: p.watchesAll || p.site.Stance.HoldsOut()}
	for i := range p.kinds {
		k := &p.kinds[i]
		g.least, g.by = g.least.Min(gs.sizeOf(k.shape)), max(g.by, millisecondOf(k.worst))
		for index := range k.spare {
			g.spare |= bitOf(index)
		}
	}
	if p.Outlook.Known() {
		g.by = max(g.by, millisecondOf(p.Outlook))
	}
	gs.list[p.glance-1] = g
}

func bitOf(node int) uint64 { return 1 << (node % 64) }

func millisecondOf(o placement.Outlook) int64 {
	switch {
	case o.Undeclared > 0:
		return math.MaxInt64
	case o.Until.IsZero():
		return math.MinInt64
	}
	return o.Until.UnixMilli()
}

func (gs *glances) drop(p *Promise) {
	if p.glance == 0 {
		return
	}
	last := len(gs.list) - 1
	gs.list[p.glance-1], gs.list[last].promise.glance = gs.list[last], p.glance
	gs.list[last], gs.list, p.glance = glance{}, gs.list[:last], 0
	if last == 0 {
		gs.resources = nil
	}
}

// sizeOf takes up a shape's resources, as far as there is room for them.
func (gs *glances) sizeOf(shape *placement.Shape) (size rank.Size) {
	for asked := range shape.Demand().All() {
		if len(gs.resources) < len(size) && !slices.Contains(gs.resources, asked.Name()) {
			gs.resources = append(gs.resources, asked.Name())
		}
	}
	return gs.measure(shape)
}

func (gs *glances) measure(shape *placement.Shape) (size rank.Size) {
	for i, name := range gs.resources {
		size[i] = units.Raw(shape.Demand().Get(name))
	}
	return size
}

// concernedBy yields the reservations that may count on a node, or have room there in time. The node may be gone.
func (gs *glances) concernedBy(n placement.NodeState, index int) iter.Seq[*Promise] {
	return func(yield func(*Promise) bool) {
		if len(gs.list) == 0 {
			return
		}
		moments := gs.momentsOf(n)
		for i := range gs.list {
			g, last := &gs.list[i], 0
			for last+1 < len(moments) && moments[last+1].from <= g.by {
				last++
			}
			if (g.spare&bitOf(index) != 0 || g.least.Fits(&moments[last].room)) && !yield(g.promise) {
				return
			}
		}
	}
}

// momentsOf returns a node's room now and after each end, in order.
func (gs *glances) momentsOf(n placement.NodeState) []moment {
	moments := gs.moments[:0]
	moments = append(moments, moment{from: math.MinInt64})
	for i, name := range gs.resources {
		moments[0].room[i] = units.Raw(n.Free(name))
	}
	for shape, end := range n.Endings() {
		next := moment{math.MaxInt64, gs.measure(shape)}
		if !end.IsZero() {
			next.from = end.UnixMilli()
		}
		last := &moments[len(moments)-1]
		for part, before := range last.room {
			next.room[part] = before + min(next.room[part], math.MaxInt64-before)
		}
		if next.from == last.from {
			*last = next
		} else {
			moments = append(moments, next)
		}
	}
	gs.moments = moments
	return moments
}
