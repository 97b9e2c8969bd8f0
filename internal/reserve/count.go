package reserve

import (
	"math"
	"time"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// Run limits that the same reservations lend to fare alike.
type countKey struct {
	shape   string
	lenders int
	// Where windows close nodes, only equal work of one queue fares alike.
	queue    string
	runLimit time.Duration
}

// A count is how many places there may be room for. If it is not whole, there may be more.
type count struct {
	places int
	whole  bool
	// ifAllMoved counts each node's loan in full.
	ifAllMoved int
}

// Count returns how many equal places might be had on all nodes, free or through the way, but stops counting at enough.
// It spares a gang the attempt, which is dear. The set is all nodes that are open to the place. Of its rules, only those count that keep the places apart.
// If byNode is set, they stay too few until a node has more free, or lends more.
func (w *Way) Count(all placement.Set, need placement.Need, enough int) (places int, byNode bool) {
	c := w.sharedCount(all, need, enough)
	return c.places, c.whole && c.ifAllMoved < enough
}

// sharedCount is count, kept for all asks that the same reservations lend to.
func (w *Way) sharedCount(all placement.Set, need placement.Need, enough int) count {
	if w.IsWider() {
		return w.count(all, need, enough)
	}
	key := countKey{shape: need.Shape().CountKey()}
	if w.ps.policy.Windows.MayClose(w.now, need.RunLimit()) {
		key.queue, key.runLimit = need.App().Queue(), need.RunLimit()
	}
	if limit := need.RunLimit(); limit > 0 {
		end := w.now.Add(limit)
		for _, p := range w.ps.all {
			if !end.After(p.Outlook.Until) {
				key.lenders++
			}
		}
	}
	c := w.ps.counts[key]
	if !c.whole && c.places < enough {
		c = w.count(all, need, enough)
		w.ps.counts[key] = c
	}
	return c
}

func (w *Way) count(all placement.Set, need placement.Need, enough int) count {
	v, shape, demand := w.ps.view, need.Shape(), need.Shape().Demand()
	// Each node's loan counts on the same spare room elsewhere, which will serve only so many.
	inPlace, byMoves, mostByMoves := 0, 0, w.ps.gainByMoves(demand)
	for n := range all.Candidates(v.Assume(placement.NoReservations), shape.Unconstrained()) {
		state, _ := v.State(n)
		idle, _ := v.Assume(placement.NoReservations).State(n)
		sure, most := state.Copies(shape), 0
		l := w.lendingOn(state)
		for i, loan := range l.loans {
			if !loan.Outlasts(w.now, need.RunLimit()) {
				continue
			}
			if i == 0 {
				sure = idle.Copies(shape)
			} else {
				sure, most = max(sure, copiesIn(l.inPlace, demand)), copiesIn(loan.Room, demand)
			}
			break
		}
		sure, most = min(sure, shape.MostOn(n)), min(most, shape.MostOn(n))
		inPlace, byMoves = inPlace+min(sure, enough), byMoves+min(max(most-sure, 0), enough)
		if inPlace+min(byMoves, mostByMoves) >= enough {
			return count{places: enough}
		}
	}
	return count{inPlace + min(byMoves, mostByMoves), true, inPlace + byMoves}
}

// gainByMoves bounds how many of a demand could take the place of holds that move at no cost.
func (ps *Promises) gainByMoves(demand resources.Vector) (gain int) {
	for _, p := range ps.all {
		for i := range p.kinds {
			k := &p.kinds[i]
			if k.slack == 0 {
				continue
			}
			var each int64
			for a := range demand.All() {
				each = max(each, (units.Raw(k.hold.Shape().Demand().Get(a.Name()))-1)/units.Raw(a)+1)
			}
			gain = int(min(int64(gain)+min(each, math.MaxInt32)*int64(min(k.slack, k.places)), math.MaxInt32))
		}
	}
	return gain
}

func copiesIn(room, demand resources.Vector) int {
	copies := int64(math.MaxInt32)
	for a := range demand.All() {
		copies = min(copies, units.Raw(room.Get(a.Name()))/units.Raw(a))
	}
	return int(copies)
}
