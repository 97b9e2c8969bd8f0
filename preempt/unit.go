package preempt

import (
	"cmp"
	"math"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// A unit is what is evicted together: a run, a placeholder, an app's reservation, or a whole gang.
type unit struct {
	app *placement.App
	// One of run and hold is what was found on a node.
	run   *placement.Run
	hold  *placement.Hold
	whole bool // the rest of its gang goes with it
	rank  rank

	// While a node is tried.
	payer      *payer // nil for a reservation
	considered bool

	evictedAt placement.Mark // where its eviction begins in the draft
}

// A rank is a place in the order of victims within a queue.
type rank struct {
	leader   bool
	priority int32
	rigid    bool  // not a member above its group's minimum
	started  int64 // the latest start loses the least work
	id       uint64
}

func (a rank) compare(b rank) int {
	if a.leader != b.leader {
		return compareBools(a.leader, b.leader)
	}
	if a.priority != b.priority {
		return cmp.Compare(a.priority, b.priority)
	}
	if a.rigid != b.rigid {
		return compareBools(a.rigid, b.rigid)
	}
	if a.started != b.started {
		return cmp.Compare(b.started, a.started)
	}
	return cmp.Compare(b.id, a.id)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// runCanGiveWay reports whether a run is of a kind that can be a victim.
func runCanGiveWay(r *placement.Run) bool {
	_, leaving := r.Eviction()
	return !leaving && r.Task() != nil && !r.Task().Protected()
}

func holdCanGiveWay(h *placement.Hold) bool { return h.Kind() != placement.Earmark }

func runRank(v placement.View, r *placement.Run) rank {
	t := r.Task()
	return rank{t.Leader(), t.Priority(), t.Group() == nil || isRigid(v, t.Group()), r.Started().UnixMicro(), uint64(r.ID())}
}

func runUnit(v placement.View, r *placement.Run) unit {
	u := unit{app: r.Task().App(), run: r, rank: runRank(v, r)}
	if r.Task().Group() != nil {
		gang, _ := v.Gang(u.app)
		u.whole = u.rank.rigid && !u.app.Gang().StartOnly && !gang.Clock().Phase.Final()
	}
	return u
}

// isRigid reports whether a group has no member above its minimum.
func isRigid(v placement.View, group *placement.Group) bool {
	gang, _ := v.Gang(group.App())
	p := gang.Progress(group)
	return p.Running+p.Finished <= group.Min()
}

func holdUnit(v placement.View, h *placement.Hold) unit {
	u := unit{app: h.App(), hold: h, rank: rank{false, h.App().Priority(), true, math.MaxInt64, uint64(h.ID())}}
	if t := h.Task(); t != nil {
		u.rank.priority = t.Priority()
	}
	if h.Kind() == placement.Placeholder {
		gang, _ := v.Gang(u.app)
		u.whole = !u.app.Gang().StartOnly || !gang.Started()
	}
	return u
}

// unitsOn yields all that is on a node and is of a kind that can give way.
func unitsOn(n placement.NodeState) func(yield func(unit) bool) {
	return func(yield func(unit) bool) {
		for h := range n.Holds() {
			if holdCanGiveWay(h) && !yield(holdUnit(n.View(), h)) {
				return
			}
		}
		for r := range n.Runs() {
			if runCanGiveWay(r) && !yield(runUnit(n.View(), r)) {
				return
			}
		}
	}
}

func (u *unit) isReservation() bool { return u.hold != nil && u.hold.Kind() == placement.Reservation }

// countedIn returns the view by which to judge whether the unit's queue borrows. A reservation counts only against itself.
func (u *unit) countedIn(v placement.View) placement.View {
	if u.isReservation() {
		return v.Assume(placement.VictimsGone)
	}
	return v.Assume(settled)
}

func (u *unit) shape() *placement.Shape {
	if u.run != nil {
		return u.run.Shape()
	}
	return u.hold.Shape()
}

func (u *unit) devices() []placement.Device {
	if u.run != nil {
		return u.run.Devices()
	}
	return u.hold.Devices()
}

// runs returns the runs that the unit would evict now.
func (u *unit) runs(v placement.View, list []*placement.Run) []*placement.Run {
	if !u.whole {
		if u.run != nil {
			list = append(list, u.run)
		}
		return list
	}
	for r := range v.Runs(u.app) {
		if _, leaving := r.Eviction(); !leaving && r.Task().Group() != nil {
			list = append(list, r)
		}
	}
	return list
}

// evict writes the unit into the draft, whole or not at all.
func (u *unit) evict(d *placement.Draft, why placement.Eviction) bool {
	mark := d.Mark()
	if u.write(d, why) != nil {
		d.Undo(mark)
		return false
	}
	return true
}

func (u *unit) write(d *placement.Draft, why placement.Eviction) error {
	switch {
	case u.whole || u.isReservation():
	case u.run != nil:
		return d.Evict(u.run, why)
	default:
		return d.Release(u.hold, placement.Evicted)
	}
	for _, r := range u.runs(d.View(), nil) {
		if err := d.Evict(r, why); err != nil {
			return err
		}
	}
	for _, h := range d.View().Holds(u.app) {
		if u.includes(h) {
			if err := d.Release(h, placement.Evicted); err != nil {
				return err
			}
		}
	}
	if gang, _ := d.View().Gang(u.app); u.whole && !gang.Clock().Phase.Final() { // it gathers again on a fresh clock
		return d.SetClock(u.app, placement.Clock{Since: d.Now()})
	}
	return nil
}

// includes reports whether one of its app's holds goes with a unit that is a whole gang or a reservation.
func (u *unit) includes(h *placement.Hold) bool {
	if u.whole {
		return h.Group() != nil
	}
	return h.Kind() == placement.Reservation
}

// position returns when the unit's queue pays, once the payers are ranked. Reservations go before all.
func (u unit) position() int {
	if u.payer == nil {
		return -1
	}
	return u.payer.position
}

// A cost is the harm of a choice of victims, in the order of what matters most.
type cost struct {
	leaders  int
	priority int32 // the highest
	rigid    bool
	work     float64 // seconds of run time; only ever compared, so rounding does no harm
	runs     int
}

func costOf(v placement.View, now time.Time, units []unit) cost {
	c := cost{priority: math.MinInt32}
	var buffer [4]*placement.Run
	for i := range units {
		u := &units[i]
		if !u.isReservation() {
			c.priority, c.rigid = max(c.priority, u.rank.priority), c.rigid || u.rank.rigid
		}
		for _, r := range u.runs(v, buffer[:0]) {
			c.priority, c.runs = max(c.priority, r.Task().Priority()), c.runs+1
			c.work += max(now.Sub(r.Started()), 0).Seconds()
			if r.Task().Leader() {
				c.leaders++
			}
		}
	}
	return c
}

func (a cost) less(b cost) bool {
	return cmp.Or(cmp.Compare(a.leaders, b.leaders), cmp.Compare(a.priority, b.priority),
		compareBools(a.rigid, b.rigid), cmp.Compare(a.work, b.work), cmp.Compare(a.runs, b.runs)) < 0
}
