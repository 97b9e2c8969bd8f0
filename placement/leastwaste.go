package placement

import (
	"math"
	"sync"

	"go.uber.org/atomic"

	"github.com/berth-scheduler/berth/resources"
)

// The leastwaste files use only what this package exports, as a user's own order must.

// LeastWaste takes first the node on which a task adds least to the expected
// waste of a device resource such as "gpu": the free part that tasks to come
// could not use, because it is in pieces too small for them, the node is short
// of what else they need, or they do not select the node. Nodes without the
// resource are packed, and so is a cluster in which no task asks for it.
//
// The order expects tasks like those in the ledger, running or waiting. It
// looks at them again whenever about as many new ones have arrived, so it
// follows a changing workload at a constant cost per task. It remembers what it
// saw, so give each ledger its own.
func LeastWaste(resource string) Order {
	return Adaptive((&wasteLearner{resource: resource}).order)
}

// A wasteLearner keeps the order for the latest mix. It is safe for concurrent use.
type wasteLearner struct {
	resource string
	learning sync.Mutex
	latest   atomic.Pointer[wasteLesson]
}

// A wasteLesson is an order that holds until so many tasks have arrived.
type wasteLesson struct {
	order Order
	until uint64
}

func (l *wasteLearner) order(v View) Order {
	live, ever := v.TaskCounts()
	if lesson := l.latest.Load(); lesson != nil && ever < lesson.until {
		return lesson.order
	}
	l.learning.Lock()
	defer l.learning.Unlock()
	if lesson := l.latest.Load(); lesson != nil && ever < lesson.until {
		return lesson.order
	}
	mix := learnMix(v, l.resource)
	lesson := &wasteLesson{order: Pack()}
	if mix != nil {
		lesson.order = ByNodeAndShape(mix.score)
	}
	nodes := 0
	for range v.Nodes() {
		nodes++
	}
	lesson.until = ever + max(1, min(ever, uint64(max(live, nodes))))
	l.latest.Store(lesson)
	return lesson.order
}

// Waste is in thousandths of a device.
const (
	// wasteStep is the least difference that counts.
	wasteStep        = 40
	remainderPercent = 100
	starvedPercent   = 30
	unusablePercent  = 100
)

// A wasteRoom is what a node has free.
type wasteRoom struct {
	untouched int64
	pieces    []int64 // the free part of each device that is partly taken
	others    []int64 // by taskMix.others
}

func (m *taskMix) score(n NodeState, shape *Shape) int64 {
	var pieces, others [8]int64
	room := wasteRoom{pieces: pieces[:0], others: others[:0]}
	for _, free := range n.Devices(m.resource) {
		if part := thousandths(free); part == wholeDevice {
			room.untouched++
		} else if part > 0 {
			room.pieces = append(room.pieces, part)
		}
	}
	for i := range m.others {
		room.others = append(room.others, thousandths(n.Free(m.others[i].name)))
	}
	selecting := m.selecting(n.Node())
	before := m.waste(&room, selecting)
	demand := shape.Demand()
	for i := range m.others {
		room.others[i] -= thousandths(demand.Get(m.others[i].name))
	}
	room = room.less(thousandths(demand.Get(m.resource)))
	added := m.waste(&room, selecting) - before
	return (added + wasteStep/2 + wasteStep<<32) / wasteStep
}

// less takes devices as the ledger does: a fraction from the fullest that suffices.
func (r wasteRoom) less(amount int64) wasteRoom {
	if amount%wholeDevice == 0 {
		r.untouched -= amount / wholeDevice
		return r
	}
	fullest := -1
	for i, piece := range r.pieces {
		if piece >= amount && (fullest < 0 || piece < r.pieces[fullest]) {
			fullest = i
		}
	}
	if fullest >= 0 {
		r.pieces[fullest] -= amount
	} else {
		r.untouched, r.pieces = r.untouched-1, append(r.pieces, wholeDevice-amount)
	}
	return r
}

func (m *taskMix) waste(r *wasteRoom, selecting sampleSet) int64 {
	free, largest, remainder := r.untouched*wholeDevice, r.untouched*wholeDevice, int64(0)
	for _, piece := range r.pieces {
		free, largest, remainder = free+piece, max(largest, piece), remainder+m.remainder[piece]
	}
	if free == 0 {
		return 0
	}
	fitting := selecting.and(m.devices.within(largest))
	for i := range m.others {
		fitting = fitting.and(m.others[i].within(r.others[i]))
	}
	usable := r.untouched * wholeDevice * fitting.count()
	for _, piece := range r.pieces {
		usable += piece * fitting.and(m.devices.within(piece)).count()
	}
	var starved int64
	for q := range appetites {
		fed := float64(free)
		for i := range m.others {
			if appetite := m.others[i].appetite[q]; appetite > 0 {
				fed = min(fed, float64(r.others[i])/appetite)
			}
		}
		starved += free - int64(fed)
	}
	return (unusablePercent*(free-usable/sampleSize) + remainderPercent*remainder + starvedPercent*starved/appetites) / 100
}

// wholeDevice is one device, in thousandths.
const wholeDevice = 1000

// thousandths saturates, which only blurs the score of a node with petabytes.
func thousandths(a resources.Amount) int64 {
	if milli, ok := a.Milli(); ok {
		return milli
	}
	return math.MaxInt64
}
