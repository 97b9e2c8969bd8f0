package waits

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// lists holds the gates by the change that opens them.
type lists struct {
	clusterWide [clusterWide]list
	byPool      map[*placement.Pool]*list
	yields      list
	// Each gate that waits for a node is in one of these three. With byLabel, a
	// freed node is offered only to the gates that select it, however many others there are.
	anyNode, constrained list
	byLabel              map[string]map[string]*list // by key, then by value
}

type list struct {
	gates  []*gate
	forget func() // takes a list that is empty out of its map
}

// An entry is a gate's place in a list.
type entry struct {
	list  *list
	index int
}

func newLists() lists {
	return lists{byPool: map[*placement.Pool]*list{}, byLabel: map[string]map[string]*list{}}
}

// of returns the list of one change that concerns the whole cluster.
func (ls *lists) of(change Change) *list {
	return &ls.clusterWide[bits.TrailingZeros32(uint32(change))]
}

func (ls *lists) add(g *gate) {
	for i := range ls.clusterWide {
		if g.key.endedBy&(1<<i) != 0 {
			ls.clusterWide[i].add(g)
		}
	}
	if pool := g.key.Pool; g.key.endedBy&ofAPool != 0 {
		if g.key.endedBy == FairRoom { // it follows the siblings too
			pool = pool.Parent()
		}
		if ls.byPool[pool] == nil {
			ls.byPool[pool] = &list{forget: func() { delete(ls.byPool, pool) }}
		}
		ls.byPool[pool].add(g)
	}
	switch g.key.endedBy {
	case NodeFits:
		ls.addByNode(g, g.key.class.shape)
	case NodeYields:
		ls.yields.add(g)
	}
}

func (ls *lists) addByNode(g *gate, shape *placement.Shape) {
	selector := shape.Selector()
	switch {
	case len(shape.Constraints()) > 0:
		ls.constrained.add(g)
	case len(selector) == 0:
		ls.anyNode.add(g)
	default:
		// A node must match every label, so any will do. The one that the fewest gates share tells most.
		key := slices.MinFunc(slices.Sorted(maps.Keys(selector)), func(a, b string) int {
			return ls.sharing(a, selector[a]) - ls.sharing(b, selector[b])
		})
		for _, value := range selector[key] {
			ls.ofLabel(key, value).add(g)
		}
	}
}

func (ls *lists) sharing(key string, values []string) (gates int) {
	for _, value := range values {
		if l := ls.byLabel[key][value]; l != nil {
			gates += len(l.gates)
		}
	}
	return gates
}

func (ls *lists) ofLabel(key, value string) *list {
	if ls.byLabel[key] == nil {
		ls.byLabel[key] = map[string]*list{}
	}
	byValue := ls.byLabel[key]
	if byValue[value] == nil {
		byValue[value] = &list{forget: func() {
			delete(byValue, value)
			if len(byValue) == 0 {
				delete(ls.byLabel, key)
			}
		}}
	}
	return byValue[value]
}

func (l *list) add(g *gate) {
	g.entries = append(g.entries, entry{l, len(l.gates)})
	l.gates = append(l.gates, g)
}

func (ls *lists) remove(g *gate) {
	for _, e := range g.entries {
		l, last := e.list, len(e.list.gates)-1
		moved := l.gates[last]
		moved.entries[slices.IndexFunc(moved.entries, func(other entry) bool { return other.list == l })].index = e.index
		l.gates[e.index] = moved
		l.gates[last], l.gates = nil, l.gates[:last]
		if last == 0 && l.forget != nil {
			l.forget()
		}
	}
}
