package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A unit is what is evicted together: a run, a placeholder, an earmark, an app's reservation, or a whole gang.
type unit struct {
	app *placement.App
	// One of run and hold is what was found on a node.
	run   *placement.Run
	hold  *placement.Hold
	whole bool // the rest of its gang goes with it
	rank  rank

	// While it is a candidate.
	payer      *payer // nil for a reservation or a stalled gang
	refuge     int    // for how many runs like it other nodes have free room
	price      cost
	considered bool
	refused    bool // something protects it

	// Once it is a victim.
	ground    placement.Ground
	contest   contest
	evictedAt placement.Mark // where its eviction begins in the draft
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

func runUnit(v placement.View, r *placement.Run) unit { return rankedUnit(v, r, runRank(v, r)) }

func rankedUnit(v placement.View, r *placement.Run, rank rank) unit {
	u := unit{app: r.Task().App(), run: r, rank: rank}
	if r.Task().Group() != nil {
		gang, _ := v.Gang(u.app)
		u.whole = u.rank.rigid() && !u.app.Gang().StartOnly && !gang.Clock().Phase.Final()
	}
	return u
}

func holdUnit(v placement.View, h *placement.Hold) unit {
	u := unit{app: h.App(), hold: h, rank: holdRank(h)}
	if u.isMember() {
		gang, _ := v.Gang(u.app)
		u.whole = !u.app.Gang().StartOnly || !gang.Started()
	}
	return u
}

func (u *unit) isReservation() bool { return u.hold != nil && u.hold.Kind() == placement.Reservation }

// counted says how to judge whether the unit's queue borrows. A reservation counts only against itself.
func (u *unit) counted() placement.Assumption {
	if u.isReservation() {
		return placement.VictimsGone
	}
	return settled
}

func (u *unit) countedIn(v placement.View) placement.View { return v.Assume(u.counted()) }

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

// places appends those of the runs and holds that the unit would evict now.
func (u *unit) places(v placement.View, places []placement.Need) []placement.Need {
	var buffer [4]*placement.Run
	for _, r := range u.runs(v, buffer[:0]) {
		places = append(places, r.Need())
	}
	if !u.whole && !u.isReservation() {
		if u.hold != nil {
			places = append(places, u.hold.Need())
		}
		return places
	}
	for _, h := range v.Holds(u.app) {
		if u.includes(h) {
			places = append(places, h.Need())
		}
	}
	return places
}

// evict writes the unit into the draft, whole or not at all.
func (u *unit) evict(d *placement.Draft, why placement.Eviction) bool {
	mark := d.Mark()
	why.Ground = u.ground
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
		return d.EvictHold(u.hold, why)
	}
	for _, r := range u.runs(d.View(), nil) {
		if err := d.Evict(r, why); err != nil {
			return err
		}
	}
	for _, h := range d.View().Holds(u.app) {
		if u.includes(h) {
			if err := d.EvictHold(h, why); err != nil {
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

// isMember reports whether the unit is a run or a place of a gang's group.
func (u *unit) isMember() bool {
	if u.run != nil {
		return u.run.Task().Group() != nil
	}
	return u.hold.Group() != nil && !u.isReservation()
}

// isGone reports whether the unit has been evicted.
func (u *unit) isGone(v placement.View) bool {
	if u.run == nil {
		return v.Current(u.hold) == nil
	}
	_, leaving := v.RunOf(u.run.Task()).Eviction()
	return leaving
}

// frees reports whether the unit has the resource. Where a constraint is in the way, any unit may help.
func (u *unit) frees(resource string) bool {
	return resource == "" || units.Raw(u.shape().Demand().Get(resource)) > 0
}

// sharesADevice reports whether the unit has only a part of a device.
func (u *unit) sharesADevice() bool {
	return slices.ContainsFunc(u.devices(), func(d placement.Device) bool {
		amount := u.shape().Demand().Get(d.Resource)
		return amount != resources.Whole(d.Resource, amount.Whole())
	})
}
