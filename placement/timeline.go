package placement

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement/internal/index"
)

// A timeline is the index for [Soonest]. It ranks the moments at which each node has more room, so one serves all shapes.
// The first moment of a node that has room for a shape is no later than the shape's outlook there, and mostly the same.
type timeline struct {
	moments index.Ranked // each in the slot of its node times maxMoments, plus its number
	counts  []uint8      // by node
	visited []uint32     // by node: the last visit that has come to it
	visits  uint32
	scratch []moment
}

// maxMoments is how many a node may have. Beyond that, several are taken as one, at the time of the first.
const maxMoments = 16

type moment struct {
	score int64
	room  index.Room
}

func (x *timeline) put(n NodeState) {
	x.scratch = thinned(n.appendMoments(x.scratch[:0]))
	slot := n.row.node.slot
	for i := range x.scratch {
		x.moments.Put(slot*maxMoments+i, x.scratch[i].score, &x.scratch[i].room)
	}
	x.keep(slot, len(x.scratch))
}

// keep deletes all but the first moments of a node.
func (x *timeline) keep(slot, count int) {
	x.counts = slots.Extend(x.counts, slot)
	for i := count; i < int(x.counts[slot]); i++ {
		x.moments.Delete(slot*maxMoments + i)
	}
	x.counts[slot] = uint8(count)
}

// appendMoments lists the room that a node has now, after each declared end, and after the largest 1, 2, 3, 4, 8, … of the other runs.
func (n NodeState) appendMoments(moments []moment) []moment {
	row, endings := n.row, n.row.inEndOrder()
	var buffer [commonColumns]term
	free := buffer[:0]
	for _, t := range row.node.terms {
		free = append(free, term{t.column, row.free(t.column, 0)})
	}
	note := func(o Outlook) {
		m := moment{score: o.score()}
		for _, t := range free {
			m.room.Raise(t.column, t.amount)
		}
		if last := len(moments) - 1; last >= 0 && moments[last].score == m.score {
			moments = moments[:last]
		}
		moments = append(moments, m)
	}
	note(Outlook{})
	for ; len(endings) > 0 && endings[0].declared; endings = endings[1:] {
		for i := range free {
			free[i].amount += endings[0].shape.amount(free[i].column)
		}
		note(Outlook{Until: endings[0].at})
	}
	largest := make([]int64, 0, 128) // a row for each resource
	for i := range free {
		largest = largestFirst(largest, endings, free[i].column, nil)
	}
	for ended := range endings {
		for i := range free {
			free[i].amount += largest[i*len(endings)+ended]
		}
		note(Outlook{Undeclared: ended + 1})
	}
	if n.view.assume&(NoReservations|NoHolds) != 0 { // it may fit what no end would make room for
		for i := range free {
			free[i].amount = row.free(free[i].column, n.view.assume|RunsEnded)
		}
		note(Outlook{Undeclared: max(len(endings), 1)})
	}
	return moments
}

// thinned merges moments until there are few enough. It keeps the first and the last, which the most shapes need.
func thinned(moments []moment) []moment {
	if len(moments) <= maxMoments {
		return moments
	}
	last, middle := moments[len(moments)-1], moments[1:len(moments)-1]
	kept := moments[:1]
	for group := range slices.Chunk(middle, (len(middle)-1)/(maxMoments-2)+1) {
		kept = append(kept, moment{group[0].score, group[len(group)-1].room})
	}
	return append(kept, last)
}

// visit offers the nodes that may have room for a shape, soonest first, until offer returns false.
func (x *timeline) visit(v View, shape *Shape, offer func(slot int) bool) {
	if x.visits++; x.visits == 0 {
		clear(x.visited)
		x.visits++
	}
	x.visited = slots.Extend(x.visited, len(x.counts))
	var putOff []scored // nodes whose outlook is later than their moment, the soonest last
	offerBefore := func(bound scored) bool {
		for ; len(putOff) > 0 && putOff[len(putOff)-1].compare(bound) <= 0; putOff = putOff[:len(putOff)-1] {
			if !offer(putOff[len(putOff)-1].slot) {
				return false
			}
		}
		return true
	}
	goOn := true
	x.moments.Visit(&shape.room, func(moment int) bool {
		slot := moment / maxMoments
		if x.visited[slot] == x.visits {
			return true
		}
		x.visited[slot] = x.visits
		exact := scored{NodeState{v.s.nodes.Get(slot), v}.Outlook(shape).score(), slot}
		i, _ := slices.BinarySearchFunc(putOff, exact, func(a, b scored) int { return b.compare(a) })
		putOff = slices.Insert(putOff, i, exact)
		goOn = offerBefore(scored{x.moments.Score(moment), slot})
		return goOn
	})
	for i := len(putOff) - 1; goOn && i >= 0; i-- {
		goOn = offer(putOff[i].slot)
	}
}
