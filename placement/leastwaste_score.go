package placement

import (
	"math"

	"github.com/berth-scheduler/berth/resources"
)

// Waste is counted in thousandths of a device.
const (
	wholeDevice = 1000
	// mostDevices bounds an amount of the device resource, so that sums and products stay in range.
	mostDevices = 4096 * wholeDevice
	// wasteStep is the least difference that counts. Nodes that differ by less
	// are taken in their fixed order, which leaves the last of them untouched.
	wasteStep = 25
	// contentionWeight turns the contention for a device into the waste of taking it.
	contentionWeight = 2
)

// thousandths saturates, which at worst blurs the score of a node with petabytes.
func thousandths(a resources.Amount) int64 {
	if milli, ok := a.Milli(); ok {
		return milli
	}
	return math.MaxInt64
}

func deviceAmount(a resources.Amount) int64 { return min(thousandths(a), mostDevices) }

// A wasteRoom is what a node has free.
type wasteRoom struct {
	untouched int64   // devices
	pieces    []int64 // the free part of each device that is partly taken
	others    []int64 // in the order of taskMix.others
}

// score is the waste that the shape would add to the node, in steps.
func (m *taskMix) score(n NodeState, shape *Shape) int64 {
	if thousandths(n.Node().Capacity().Get(m.resource)) == 0 {
		return packAside(n, m.resource)
	}
	var pieces, others [8]int64
	room := wasteRoom{pieces: pieces[:0], others: others[:0]}
	split := false
	for _, free := range n.Devices(m.resource) {
		room, split = room.plus(thousandths(free)), true
	}
	if !split {
		room = room.plus(deviceAmount(n.Free(m.resource)))
	}
	for i := range m.others {
		room.others = append(room.others, thousandths(n.Free(m.others[i].resource)))
	}
	selection := m.selection(n.Node())
	before := m.waste(&room, &selection.tasks)

	demand := shape.Demand()
	amount := deviceAmount(demand.Get(m.resource))
	room = room.minus(amount)
	for i := range m.others {
		room.others[i] -= thousandths(demand.Get(m.others[i].resource))
	}
	added := m.waste(&room, &selection.tasks) - before + contentionWeight*amount*selection.contention/wholeDevice
	return int64(math.Round(float64(added) / wasteStep))
}

func (r wasteRoom) plus(amount int64) wasteRoom {
	r.untouched += amount / wholeDevice
	if piece := amount % wholeDevice; piece > 0 {
		r.pieces = append(r.pieces, piece)
	}
	return r
}

// minus takes devices as the ledger does: a fraction from the fullest that suffices.
func (r wasteRoom) minus(amount int64) wasteRoom {
	r.untouched -= amount / wholeDevice
	fraction := amount % wholeDevice
	if fraction == 0 {
		return r
	}
	fullest := -1
	for i, piece := range r.pieces {
		if piece >= fraction && (fullest < 0 || piece < r.pieces[fullest]) {
			fullest = i
		}
	}
	if fullest < 0 {
		r.untouched--
		return r.plus(wholeDevice - fraction)
	}
	r.pieces[fullest] -= fraction
	return r
}

// waste is how much of the room the mix is expected to leave unused. The first
// term looks one task ahead, after Weng et al., "Beware of Fragmentation"
// (USENIX ATC 2023); the others look at how the node will end up. The weights
// are round numbers that serve traced and synthetic mixes, with and without tasks ending.
func (m *taskMix) waste(r *wasteRoom, selecting *sampleSet) int64 {
	free, remainder := r.untouched*wholeDevice, int64(0)
	for _, piece := range r.pieces {
		free, remainder = free+piece, remainder+m.remainders[piece]
	}
	if free == 0 {
		return 0
	}
	unusable, unfed := free-m.usable(r, selecting), free-m.fed(r, free)
	return remainder + unfed + (unusable+m.scattered(r.untouched))*3/4
}

// usable is the part of the room that the next task to select the node could use, on average.
func (m *taskMix) usable(r *wasteRoom, selecting *sampleSet) int64 {
	fitting := *selecting
	for i := range m.others {
		fitting.keep(m.others[i].within(r.others[i]))
	}
	whole := r.untouched * wholeDevice
	sum := whole * fitting.common(m.devices.within(whole))
	for _, piece := range r.pieces {
		sum += piece * fitting.common(m.devices.within(piece))
	}
	return sum / max(selecting.common(selecting), 1)
}

// fed is how much of the free devices the node's other resources can keep busy, on average over the appetites.
func (m *taskMix) fed(r *wasteRoom, free int64) int64 {
	var sum int64
	for q := range appetites {
		fed := float64(free)
		for i := range m.others {
			if appetite := m.others[i].appetites[q]; float64(r.others[i]) < fed*appetite {
				fed = float64(r.others[i]) / appetite
			}
		}
		sum += int64(fed)
	}
	return sum / appetites
}

// scattered is what a node's untouched devices lose by being too few for the
// widest tasks. Those are few by count, but may be much of the demand.
func (m *taskMix) scattered(untouched int64) int64 {
	return untouched * m.wider[m.devices.rank(untouched*wholeDevice)]
}
