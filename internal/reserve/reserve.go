// Package reserve keeps room for work that is too large to win it as it frees.
// A [Line] knows who may reserve, and a [Reserver] where and for how long.
package reserve

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/placement"
)

// maxDomains is how many topology domains are compared.
const maxDomains = 8

// A Reserver makes reservations. It belongs to one goroutine.
type Reserver struct {
	set, unordered placement.Set
	lasts          time.Duration
	counter        *seat.Counter
}

// New returns a Reserver on the nodes of a set. Reservations that wait for runs without a limit last so long.
func New(set placement.Set, lasts time.Duration) *Reserver {
	return (&Reserver{lasts: lasts, counter: new(seat.Counter)}).In(set)
}

// In returns a Reserver like this one on the nodes of another set. They share their counts of room, and so their goroutine.
func (r *Reserver) In(set placement.Set) *Reserver {
	return &Reserver{set: placement.Reorder(set, placement.Soonest()), unordered: placement.Reorder(set, placement.FirstFit()),
		lasts: r.lasts, counter: r.counter}
}

// Possible reports whether the needs might fit an empty cluster and their own limits.
func (r *Reserver) Possible(v placement.View, needs []placement.Need) bool {
	empty := v.Assume(placement.EmptyCluster)
	if !empty.AdmitsAll(needs[0].App(), needs).OK() || !empty.MightFit(needs) {
		return false
	}
	if len(needs) == 1 && placement.First(r.unordered, empty, needs[0].Shape()) == nil {
		return false
	}
	return len(r.counter.Required(v, placement.EmptyCluster, needs)) > 0
}

// manyPlaces is how many absent members make it worth counting the room for them before they are listed.
const manyPlaces = 256

// MightExist reports whether the empty cluster has room for each large batch, taken by itself.
func (r *Reserver) MightExist(v placement.View, batches []placement.Batch) bool {
	return !slices.ContainsFunc(batches, func(b placement.Batch) bool {
		return b.Count > manyPlaces && r.counter.Copies(v, placement.EmptyCluster, b.Shape()) < b.Count
	})
}

// Quota reserves the needs' quota alone, or changes nothing and returns false.
func (r *Reserver) Quota(d *placement.Draft, needs []placement.Need) bool {
	mark := d.Mark()
	for _, need := range needs {
		if _, err := d.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: need, Deadline: d.Now().Add(r.lasts)}); err != nil {
			d.Undo(mark)
			return false
		}
	}
	return true
}

// Nodes reserves the nodes that will be free soonest, in place of any quota
// that the needs have reserved, or changes nothing and returns false.
func (r *Reserver) Nodes(d *placement.Draft, needs []placement.Need) bool {
	domains := r.counter.Required(d.View(), placement.RunsEnded, needs)
	if len(domains) == 1 {
		return r.within(d, needs, domains[0])
	}
	var best placement.Selector
	var soonest placement.Outlook
	compared := 0
	for _, domain := range domains {
		mark := d.Mark()
		if made := r.within(d, needs, domain); !made {
			continue
		}
		if outlook := d.View().Outlook(needs[0].App(), placement.Reservation); best == nil || sooner(outlook, soonest) {
			best, soonest = domain, outlook
		}
		d.Undo(mark)
		compared++
		if compared == maxDomains {
			break
		}
	}
	if best == nil {
		return false
	}
	return r.within(d, needs, best)
}

// HeldUp reports, of needs that are Possible and yet could not be reserved, whether others' holds are the cause.
// If they are not, no way was found to fit the needs together.
func (r *Reserver) HeldUp(v placement.View, needs []placement.Need) bool {
	if len(needs) == 1 {
		return true
	}
	if seat.Interchangeable(needs) { // Possible has counted all nodes, of which the set may offer fewer
		return slices.ContainsFunc(r.counter.Required(v, placement.EmptyCluster, needs), func(domain placement.Selector) bool {
			return offersRoom(seat.Within(r.unordered, domain), v.Assume(placement.EmptyCluster), needs[0].Shape(), len(needs))
		})
	}
	ended := v.Assume(placement.RunsEnded)
	return !ended.AdmitsAll(needs[0].App(), needs).OK() || !r.counter.MightHold(v, placement.RunsEnded, needs)
}

// offersRoom reports whether a set that names no node twice has room for some copies of a shape.
func offersRoom(set placement.Set, v placement.View, shape *placement.Shape, copies int) bool {
	for n := range set.Candidates(v, shape) {
		state, _ := v.State(n)
		copies -= state.Copies(shape)
		if copies <= 0 {
			return true
		}
	}
	return false
}

func sooner(a, b placement.Outlook) bool {
	return cmp.Or(cmp.Compare(a.Undeclared, b.Undeclared), a.Until.Compare(b.Until)) < 0
}

func (r *Reserver) within(d *placement.Draft, needs []placement.Need, domain placement.Selector) bool {
	return seat.All(d, placement.RunsEnded, needs, seat.Within(r.set, domain), func(need placement.Need, n *placement.Node) error {
		_, err := d.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: need, Node: n,
			Replaces: seat.QuotaHold(d.View(), need), Deadline: d.Now().Add(r.lasts)})
		return err
	})
}

// Expiry returns when to look at a reservation again. If that is not after now, it has expired.
// One that waits only for declared ends outlives its deadline, unless those are long overrun.
func (r *Reserver) Expiry(v placement.View, h *placement.Hold, now time.Time) time.Time {
	if now.Before(h.Deadline()) {
		return h.Deadline()
	}
	if outlook := v.Outlook(h.App(), placement.Reservation); outlook.Undeclared == 0 && !outlook.Until.IsZero() {
		return outlook.Until.Add(r.lasts)
	}
	return now
}
