package placement

import (
	"math"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement/internal/index"
	"github.com/berth-scheduler/berth/placement/internal/table"
)

// A nodeIndex ranks the nodes of one scope. It is no part of any ledger: it
// follows whichever view it is asked about, by what differs from the last. So
// snapshots and drafts need not copy it, and an index that nobody asks costs nothing.
type nodeIndex struct {
	key           indexKey
	filter, scope filter
	seen          table.Cursor
	judged        []judgement      // by slot; only where there are labels to match
	ranked        index.Ranked     // for a score of the node alone
	tournament    index.Tournament // for a score of node and shape
	timeline      timeline         // for Soonest
	closed        closedNodes
	lastUsed      uint64
}

type indexKey struct {
	origin        *life
	scorer        *scorer
	shape         *Shape // only where the score depends on it
	scope, filter string
	assume        Assumption
}

// newNodeIndex returns an index that has looked only at the nodes which can belong to it, if labels tell.
func newNodeIndex(v View, key indexKey, f, scope filter) *nodeIndex {
	x := &nodeIndex{key: key, filter: f, scope: scope}
	if members, listed := v.s.labelledSlots(slices.Concat(f.matches, scope.matches), math.MaxInt); listed {
		v.s.written.Diff(&x.seen, func(int) {})
		for _, slot := range members {
			x.update(v, slot)
		}
	}
	return x
}

func (x *nodeIndex) advance(v View) {
	v.s.written.Diff(&x.seen, func(slot int) { x.update(v, slot) })
}

type judgement struct {
	node *Node
	in   bool
}

// covers reports whether a node is in the index's scope. It spares the lookup of labels for one that it has seen.
func (x *nodeIndex) covers(n *Node) bool {
	if len(x.filter.matches)+len(x.scope.matches) == 0 {
		return n.open && x.filter.key == "" || x.filter.admits(n)
	}
	x.judged = slots.Extend(x.judged, n.slot)
	j := &x.judged[n.slot]
	if j.node != n {
		*j = judgement{n, x.filter.admits(n) && x.scope.matchesLabels(n)}
	}
	return j.in
}

func (x *nodeIndex) update(v View, slot int) {
	row := v.s.nodes.Get(slot)
	n := NodeState{row, v}
	in := row != nil && x.covers(row.node)
	isOpen := in && (row.node.open || !row.node.absent && !row.node.Cordoned())
	switch shape := x.key.shape; {
	case x.key.scorer.soonest && isOpen:
		x.timeline.put(n)
	case x.key.scorer.soonest:
		x.timeline.keep(slot, 0)
	case shape != nil && in && n.hasRoom(shape):
		x.tournament.Put(slot, x.key.scorer.shape(n, shape))
	case shape != nil:
		x.tournament.Delete(slot)
	case isOpen:
		var room index.Room
		for _, t := range row.node.terms {
			room.Raise(t.column, row.largest(t.column, v.assume))
		}
		x.ranked.Put(slot, x.key.scorer.node(n), &room)
	default:
		x.ranked.Delete(slot)
	}
}

// indexes keeps a set's idle indexes. A search takes one for itself, so goroutines never share one.
type indexes struct {
	zeroOrder Order // what the zero Order stands for

	recent atomic.Pointer[nodeIndex] // the last one put, which spares the lock and the map

	mu    sync.Mutex
	idle  map[indexKey]*[]*nodeIndex
	count int
	clock uint64
	// borrowed counts, by filter, the searches that have made do with shared indexes lately.
	borrowed map[string]int
}

// How many indexes a set keeps: as many as hold indexedNodes between them, within these bounds.
const (
	indexedNodes = 4 << 20
	minIndexes   = 64
	maxIndexes   = 1024
)

// take returns an idle index, or nil. The number of the cluster's nodes bounds how many are kept.
func (c *indexes) take(key *indexKey, nodes int) *nodeIndex {
	recent := c.recent.Swap(nil)
	if recent != nil && recent.key == *key {
		return recent
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shelve(recent, nodes)
	list := c.idle[*key]
	if list == nil || len(*list) == 0 {
		return nil
	}
	last := len(*list) - 1
	x := (*list)[last]
	(*list)[last], *list = nil, (*list)[:last]
	c.count--
	return x
}

func (c *indexes) put(x *nodeIndex, nodes int) {
	if displaced := c.recent.Swap(x); displaced != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.shelve(displaced, nodes)
	}
}

// maxBorrowers is how many filters count as few. Each index must follow all changes, so only those of few can pay.
const maxBorrowers = 64

// isWorthAnIndex counts a search with a filter that has none. It reports whether such searches have cost about as much as one would.
func (c *indexes) isWorthAnIndex(filter string, nodes int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.borrowed == nil || len(c.borrowed) > maxBorrowers {
		c.borrowed = map[string]int{}
	}
	c.borrowed[filter]++
	return c.borrowed[filter]*fewNodes > nodes
}

// shelve puts an index, which may be nil, in the map.
func (c *indexes) shelve(x *nodeIndex, nodes int) {
	if x == nil {
		return
	}
	c.clock++
	x.lastUsed = c.clock
	list := c.idle[x.key]
	if list == nil {
		if c.idle == nil {
			c.idle = map[indexKey]*[]*nodeIndex{}
		}
		list = new([]*nodeIndex)
		c.idle[x.key] = list
	}
	*list = append(*list, x)
	c.count++
	if most := min(max(indexedNodes/max(nodes, 1), minIndexes), maxIndexes); c.count > most {
		c.keep(most * 3 / 4)
	}
}

// keep drops all but the most recently used indexes.
func (c *indexes) keep(count int) {
	var times []uint64
	for _, list := range c.idle {
		for _, x := range *list {
			times = append(times, x.lastUsed)
		}
	}
	slices.Sort(times)
	oldest := times[len(times)-count]
	for key, list := range c.idle {
		if *list = slices.DeleteFunc(*list, func(x *nodeIndex) bool { return x.lastUsed < oldest }); len(*list) == 0 {
			delete(c.idle, key)
		}
	}
	c.count = count
}
