package preempt

import (
	"cmp"
	"slices"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A donor is a queue that has runs or placeholders.
type donor struct {
	queue  *placement.Pool
	offers *btree.BTreeG[offer]
	ideal  resources.Vector
	// excess is how far the queue is above its ideal share, as a part of the cluster.
	excess   resources.Share
	position int
	reach    int // see reachOf
}

// donors ranks queues by who pays first.
type donors struct {
	list     []*donor
	capacity resources.Vector
	fresh    bool
	// charged lists those that a plan has taken from in this round.
	charged []*donor
}

func payOrder(a, b *donor) int {
	return cmp.Or(b.excess.Compare(a.excess), cmp.Compare(a.queue.Queue().Path(), b.queue.Queue().Path()))
}

// rankDonors brings the order up to date.
func (s *search) rankDonors() {
	ds, v := &s.donors, s.d.View().Assume(settled)
	if len(s.index.added) > 0 {
		ds.list, s.index.added, ds.fresh = append(ds.list, s.index.added...), nil, false
	}
	if !ds.fresh {
		ds.list = slices.DeleteFunc(ds.list, func(d *donor) bool {
			if d.offers.Len() == 0 {
				delete(s.index.queues, d.queue)
			}
			return d.offers.Len() == 0
		})
		ds.capacity, ds.fresh, ds.charged = v.Capacity(), true, nil
		if ds.needsIdeals() {
			s.findIdeals(v)
		}
		slices.SortFunc(ds.list, payOrder)
		for i, d := range ds.list {
			d.position = i
		}
	}
	for _, d := range ds.charged {
		d.measure(v, ds.capacity)
		for d.position > 0 && payOrder(d, ds.list[d.position-1]) < 0 {
			ds.swap(d.position - 1)
		}
		for d.position+1 < len(ds.list) && payOrder(ds.list[d.position+1], d) < 0 {
			ds.swap(d.position)
		}
	}
}

// needsIdeals reports whether there is a choice of who pays. Until there is, the order is left as it is.
func (ds *donors) needsIdeals() bool {
	lenders := 0
	for _, d := range ds.list {
		if d.lends() {
			lenders++
		}
	}
	return lenders > 1
}

func (ds *donors) swap(i int) {
	ds.list[i], ds.list[i+1] = ds.list[i+1], ds.list[i]
	ds.list[i].position, ds.list[i+1].position = i, i+1
}

func (d *donor) measure(v placement.View, capacity resources.Vector) {
	d.excess = resources.Share{}
	for i := range capacity.Len() {
		total := capacity.At(i)
		above := units.Raw(v.Taken(d.queue, total.Name())) - units.Raw(d.ideal.Get(total.Name()))
		if share := resources.Ratio(max(above, 0), units.Raw(total)); share.Compare(d.excess) > 0 {
			d.excess = share
		}
	}
}

// findIdeals gives each donor its ideal share and its excess.
func (s *search) findIdeals(v placement.View) {
	children := map[*placement.Pool][]*placement.Pool{}
	for p := range v.Pools() {
		if p.Quota().Kind == queue.QueueQuota && p.Parent() != nil {
			children[p.Parent()] = append(children[p.Parent()], p)
		}
	}
	var load func(p *placement.Pool) Load
	load = func(p *placement.Pool) Load {
		q := p.Queue()
		l := Load{Name: q.Path(), Guarantee: q.Guarantee(), Max: q.Max(), Protected: q.Protected()}
		slices.SortFunc(children[p], func(a, b *placement.Pool) int { return cmp.Compare(a.Queue().Path(), b.Queue().Path()) })
		for _, child := range children[p] {
			l.Children = append(l.Children, load(child))
		}
		if len(l.Children) == 0 {
			l.Used, l.Pending = taken(v, p, s.donors.capacity), s.pending(p)
		}
		return l
	}
	// Sums too large to add up leave every ideal empty, and the largest queue pays first.
	shares, _ := IdealShares(s.donors.capacity, load(s.grounds.root), ShareOptions{})
	for _, d := range s.donors.list {
		d.ideal = shares.Of(d.queue.Queue().Path()).Ideal
		d.measure(v, s.donors.capacity)
	}
}

func taken(v placement.View, p *placement.Pool, names resources.Vector) resources.Vector {
	amounts := make([]resources.Amount, names.Len())
	for i := range amounts {
		amounts[i] = v.Taken(p, names.At(i).Name())
	}
	sum, _ := resources.New(amounts...) // the names are those of a vector
	return sum
}

func (s *search) pending(p *placement.Pool) (sum resources.Vector) {
	if s.Pending != nil {
		return s.Pending(p).Min(s.donors.capacity)
	}
	for i := 0; p == s.grounds.leaf && i < len(s.claim.Needs); i++ {
		if next, err := sum.Add(s.claim.Needs[i].Shape().Demand()); err == nil {
			sum = next
		}
	}
	return sum
}
