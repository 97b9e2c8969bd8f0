// Package reserve keeps room for work that is too large to win it as it frees.
//
// A reservation promises a time rather than nodes. A [Line] knows who may reserve, and a [Reserver]
// where. [Promises] knows when each will be ready and what it lends, and a [Way] moves them aside for other work.
// Nothing here is safe for concurrent use.
package reserve

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// maxDomains is how many topology domains are compared for a new reservation.
const maxDomains = 8

// A Reserver makes and moves reservations. It keeps only indexes. Use [New].
type Reserver struct {
	lasts time.Duration
	// The orders are kept, since a set has an index for each.
	soonest, unordered placement.Order
	counter            seat.Counter
	roomy              *placement.Node // the last that fitted a shape when empty, as it will most others
}

// New returns a Reserver whose reservations wait so long for a run without a limit.
func New(lasts time.Duration) *Reserver {
	return &Reserver{lasts: lasts, soonest: placement.Soonest(), unordered: placement.FirstFit()}
}

// Possible reports whether the needs might fit their own limits and a cluster that had nothing in it but their gang.
func (r *Reserver) Possible(v placement.View, needs []placement.Need, site *Site) bool {
	empty := v.Assume(placement.EmptyCluster)
	if !empty.AdmitsAll(needs[0].App(), needs).OK() || !empty.MightFit(needs) {
		return false
	}
	if len(needs) == 1 && !r.fitsAnyNode(empty, needs[0].Shape(), site) {
		return false
	}
	return len(r.counter.Required(v, placement.EmptyCluster, needs, site.Stance)) > 0
}

func (r *Reserver) fitsAnyNode(empty placement.View, shape *placement.Shape, site *Site) bool {
	if state, _ := empty.State(r.roomy); !site.Custom && state.Fits(shape) {
		return true
	}
	r.roomy = placement.First(placement.Reorder(site.Set, r.unordered), empty, shape)
	return r.roomy != nil
}

// FitsBesideItsGang reports, of needs that are Possible, whether they still are while their gang's members run.
func (r *Reserver) FitsBesideItsGang(v placement.View, needs []placement.Need, site *Site) bool {
	if !hasFellows(v, needs[0]) {
		return true
	}
	for _, pool := range v.PoolsOf(needs[0].App()) {
		limit := pool.Quota().Max
		for i := range limit.Len() {
			if !limitHoldsWithGang(v, needs, limit.At(i).Name(), units.Raw(limit.At(i))) {
				return false
			}
		}
	}
	return (len(needs) > 1 && !seat.Interchangeable(needs)) || r.mightHold(v, placement.EmptyCluster, needs, site)
}

func hasFellows(v placement.View, need placement.Need) bool {
	state, _ := v.Gang(need.App())
	return need.Member() != nil && state.Started()
}

func limitHoldsWithGang(v placement.View, needs []placement.Need, resource string, limit int64) bool {
	left := limit
	for i := 0; i < len(needs) && left >= 0; i++ {
		left -= units.Raw(needs[i].Shape().Demand().Get(resource))
	}
	if left == limit {
		return true
	}
	for run := range v.Runs(needs[0].App()) {
		if left >= 0 && run.StaysWith(needs[0]) {
			left -= units.Raw(run.Shape().Demand().Get(resource))
		}
	}
	return left >= 0
}

// mightHold reports whether counting finds nodes for the needs once the runs have ended, but for their own gang's.
// It is exact for one need, and for those that are interchangeable.
func (r *Reserver) mightHold(v placement.View, assume placement.Assumption, needs []placement.Need, site *Site) bool {
	if len(needs) > 1 && !seat.Interchangeable(needs) {
		return r.counter.MightHold(v, assume, needs, site.Stance)
	}
	set, shape, fellows := placement.Reorder(site.Set, r.unordered), needs[0].Shape(), hasFellows(v, needs[0])
	set = seat.Within(set, seat.GroupDomain(v, needs[0].Member()))
	return slices.ContainsFunc(r.counter.Required(v, assume, needs, site.Stance), func(domain placement.Selector) bool {
		missing := len(needs)
		for n := range seat.Within(set, domain).Candidates(v.Assume(assume), shape) {
			state, _ := v.Assume(assume).State(n)
			if fellows {
				state, _ = v.Assume(assume &^ placement.RunsEnded).State(n)
				state = state.Drained(needs[0])
			}
			if missing -= state.Copies(shape); missing <= 0 {
				return true
			}
		}
		return false
	})
}

// MightFitEmpty reports whether counting finds nodes for the needs in a site, if nothing but their gang were there.
func (r *Reserver) MightFitEmpty(v placement.View, needs []placement.Need, site *Site) bool {
	if !seat.Interchangeable(needs) { // the count would take no notice of the site's set
		set, empty := placement.Reorder(site.Set, r.unordered), v.Assume(placement.EmptyCluster)
		return !slices.ContainsFunc(shapesOf(needs), func(s *placement.Shape) bool { return placement.First(set, empty, s) == nil })
	}
	return r.mightHold(v, placement.EmptyCluster, needs, site)
}

// manyPlaces is how many absent members make it worth counting the room for them before they are listed.
const manyPlaces = 256

// MightExist reports whether the empty cluster has room for each large batch, taken by itself.
func (r *Reserver) MightExist(v placement.View, batches []placement.Batch) bool {
	return !slices.ContainsFunc(batches, func(b placement.Batch) bool {
		return b.Count > manyPlaces && r.counter.Copies(v, placement.EmptyCluster, b.Shape()) < b.Count
	})
}

// An Obstacle is what keeps needs from being reserved.
type Obstacle uint8

// The obstacles.
const (
	// Unproven means that counting finds room, and so no way was found to fit the needs together.
	Unproven Obstacle = iota + 1
	// OthersReservations are all that is in the way.
	OthersReservations
	// FirmHolds are placeholders and earmarks.
	FirmHolds
	// TooLittle means that the site lacks room even without any hold.
	TooLittle
)

// OnNodes says what keeps the needs from reserving nodes.
func (r *Reserver) OnNodes(v placement.View, needs []placement.Need, site *Site) Obstacle {
	switch {
	case r.mightHold(v, placement.RunsEnded, needs, site):
		return Unproven
	case r.mightHold(v, placement.RunsEnded|placement.NoReservations, needs, site):
		return OthersReservations
	case r.mightHold(v, placement.EmptyCluster, needs, site):
		return FirmHolds
	}
	return TooLittle
}

// hold reserves one place on a node, which may be nil, and in place of a hold, which may be too.
func (r *Reserver) hold(d *placement.Draft, need placement.Need, n *placement.Node, replaces *placement.Hold) (*placement.Hold, error) {
	return d.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: need, Node: n, Replaces: replaces, Deadline: d.Now().Add(r.lasts)})
}

// Quota reserves the needs' quota alone, up to a kind of limit, or changes nothing and returns false.
func (r *Reserver) Quota(d *placement.Draft, needs []placement.Need, under queue.QuotaKind) bool {
	mark := d.Mark()
	for _, need := range needs {
		spec := placement.HoldSpec{Kind: placement.Reservation, Need: need, Under: under, Deadline: d.Now().Add(r.lasts)}
		if _, err := d.Hold(spec); err != nil {
			d.Undo(mark)
			return false
		}
	}
	return true
}

// Nodes reserves the nodes that will be free soonest, in place of any quota
// that the needs have reserved, or changes nothing and returns false.
func (r *Reserver) Nodes(d *placement.Draft, needs []placement.Need, site *Site) bool {
	domains := r.counter.Required(d.View(), placement.RunsEnded, needs, site.Stance)
	if len(domains) == 1 {
		return r.within(d, needs, site, domains[0], true) != nil
	}
	return r.inSoonestDomain(d, needs, site, domains, false) || len(site.Expired) > 0 && r.inSoonestDomain(d, needs, site, domains, true)
}

func (r *Reserver) inSoonestDomain(d *placement.Draft, needs []placement.Need, site *Site, domains []placement.Selector, retry bool) bool {
	var best placement.Selector
	var soonest placement.Outlook
	compared := 0
	for _, domain := range domains {
		mark := d.Mark()
		h := r.within(d, needs, site, domain, retry)
		if h == nil {
			continue
		}
		if outlook := d.View().Outlook(h); best == nil || outlook.Sooner(soonest) {
			best, soonest = domain, outlook
		}
		d.Undo(mark)
		compared++
		if compared == maxDomains {
			break
		}
	}
	return best != nil && r.within(d, needs, site, best, retry) != nil
}

// within reserves in one domain, and returns one of the holds, or nil. If retry is set, it may fall back on expired nodes.
func (r *Reserver) within(d *placement.Draft, needs []placement.Need, site *Site, domain placement.Selector, retry bool) (last *placement.Hold) {
	set := r.soonestFirst(site, needs, domain)
	set.retry = retry
	made := seat.All(d, placement.RunsEnded, needs, set, func(need placement.Need, n *placement.Node) (err error) {
		last, err = r.hold(d, need, n, seat.QuotaHold(d.View(), need))
		return err
	})
	if !made {
		return nil
	}
	return last
}

// Pause returns how long an app reserves nothing after a reservation has expired, given the last such pause.
func (r *Reserver) Pause(last, reserveAfter time.Duration) time.Duration {
	longest := 4 * min(r.lasts, queue.Never/8)
	if reserveAfter == queue.Never { // the reservation was a proposer's
		reserveAfter = 0
	}
	return max(reserveAfter, r.lasts/12, 2*min(last, longest/2))
}
