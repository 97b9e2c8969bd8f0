package placement

import (
	"sync"

	"go.uber.org/atomic"
)

// The leastwaste files use only what this package exports, as a user's own order must.

// LeastWaste takes first the node on which a task adds least to the expected
// waste of a device resource such as "gpu". Waste is what is free but of no use
// to the tasks to come, because it lies in pieces too small for them or its
// node is short of what else they need. A task that has a choice also keeps off
// the nodes that other tasks' selectors compete for.
//
// A task that does not ask for the resource goes first to the nodes without it,
// fullest first. In a cluster without the resource, the order therefore packs.
//
// The order expects tasks like those in the ledger, running or waiting. It
// looks at them again whenever about as many new ones have arrived, so it
// follows a changing workload at a constant cost per task. As with
// [ByNodeAndShape], a placement costs more the more shapes are in use.
//
// The order keeps what it has learned of one ledger. It begins again when asked
// about another, so give one of its own to each ledger that is in use.
func LeastWaste(resource string) Order {
	l := &wasteLearner{resource: resource}
	l.packing = ByNode(func(n NodeState) int64 { return packAside(n, resource) })
	return Adaptive(l.order)
}

// A wasteLearner keeps the order for the latest mix. It is safe for concurrent use.
type wasteLearner struct {
	resource string
	packing  Order // for as long as no task asks for the resource
	learning sync.Mutex
	latest   atomic.Pointer[wasteLesson]
}

// A wasteLesson is an order that holds in one ledger until so many tasks have ever arrived.
type wasteLesson struct {
	order Order
	root  *Pool // tells ledgers apart; a reload of the queues also replaces it
	until uint64
}

func (l *wasteLearner) order(v View) Order {
	if lesson := l.latest.Load(); lesson.holdsIn(v) {
		return lesson.order
	}
	l.learning.Lock()
	defer l.learning.Unlock()
	if !l.latest.Load().holdsIn(v) {
		l.latest.Store(l.learn(v.Assume(0)))
	}
	return l.latest.Load().order
}

func (l *wasteLesson) holdsIn(v View) bool {
	_, ever := v.TaskCounts()
	return l != nil && ever < l.until && l.root == firstPool(v)
}

func firstPool(v View) *Pool {
	for p := range v.Pools() {
		return p
	}
	return nil
}

func (l *wasteLearner) learn(v View) *wasteLesson {
	lesson := &wasteLesson{order: l.packing, root: firstPool(v)}
	if mix := learnMix(v, l.resource); mix != nil {
		lesson.order = ByNodeAndShape(mix.score)
	}
	// A lesson visits every task, app and node, so as many arrivals must pay for
	// the next. A young ledger cannot wait that long, and learns at each doubling.
	tasks, ever := v.TaskCounts()
	var apps, nodes int
	for range v.Apps() {
		apps++
	}
	for range v.Nodes() {
		nodes++
	}
	lesson.until = ever + max(1, min(ever, uint64(max(tasks, apps, nodes))))
	return lesson
}

// packAside scores the fullest node lowest. Only a node without the resource scores below zero.
func packAside(n NodeState, resource string) int64 {
	const empty = 1 << 24
	capacity := n.Node().Capacity()
	var score int64
	for a := range capacity.All() {
		score += int64(float64(thousandths(n.Free(a.Name()))) / float64(thousandths(a)) * empty)
	}
	score /= int64(max(capacity.Len(), 1))
	if thousandths(capacity.Get(resource)) == 0 {
		score -= empty + 1
	}
	return score
}
