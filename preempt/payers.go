package preempt

import (
	"cmp"
	"slices"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A payer is a queue that has runs or holds on nodes, and so may have to give some up.
type payer struct {
	queue  *placement.Pool
	offers *btree.BTreeG[offer]
	nodes  int // on which it has anything
	reach  int // see reachOf

	// While a claim is planned.
	// excess is how far the queue is above its ideal share, as a part of the cluster.
	excess   resources.Share
	position int
}

// borrows reports whether the queue is above its guarantee, or has none.
func (p *payer) borrows() bool { return p.reach < p.queue.Queue().Depth() }

func byPath(a, b *payer) int { return cmp.Compare(a.queue.Queue().Path(), b.queue.Queue().Path()) }

func payOrder(a, b *payer) int {
	if c := b.excess.Compare(a.excess); c != 0 {
		return c
	}
	return byPath(a, b)
}

// payers returns the queues that the present ground may take from, in no particular order.
func (s *search) payers() []*payer {
	if s.ground == placement.Reclaim {
		return s.prospects.borrowers
	}
	if own := s.index.queues[s.grounds.leaf]; own != nil {
		return []*payer{own}
	}
	return nil
}

// rankPayers returns the payers, first the one that is furthest above its ideal share.
//
// Ideal shares are worked out once for each claim, from the state in which it first has a choice.
// Any that were kept from an earlier claim would make the victims depend on what was tried before.
func (s *search) rankPayers() []*payer {
	payers := s.payers()
	if len(payers) > 1 {
		v := s.d.View().Assume(settled)
		if s.ideals == nil {
			s.ideals = new(s.findIdeals(v))
		}
		capacity := v.Capacity()
		for _, p := range payers {
			p.measure(v, capacity, s.ideals)
		}
		slices.SortFunc(payers, payOrder)
	}
	for i, p := range payers {
		p.position = i
	}
	return payers
}

func (p *payer) measure(v placement.View, capacity resources.Vector, ideals *Shares) {
	p.excess = resources.Share{}
	for i := range capacity.Len() {
		total := capacity.At(i)
		above := units.Raw(v.Taken(p.queue, total.Name())) - ideals.ideal(p.queue.Queue().Path(), total.Name())
		if share := resources.Ratio(max(above, 0), units.Raw(total)); share.Compare(p.excess) > 0 {
			p.excess = share
		}
	}
}

// findIdeals divides the cluster among all its queues.
func (s *search) findIdeals(v placement.View) Shares {
	capacity := v.Capacity()
	children := map[*placement.Pool][]*placement.Pool{}
	for p := range v.Pools() {
		if p.Parent() != nil {
			children[p.Parent()] = append(children[p.Parent()], p)
		}
	}
	var load func(p *placement.Pool) Load
	load = func(p *placement.Pool) Load {
		q := p.Queue()
		l := Load{Name: q.Path(), Guarantee: q.Guarantee(), Max: q.Max(), Protected: q.Protected()}
		below := children[p]
		slices.SortFunc(below, func(a, b *placement.Pool) int { return cmp.Compare(a.Queue().Path(), b.Queue().Path()) })
		l.Children = make([]Load, len(below))
		for i, child := range below {
			l.Children[i] = load(child)
		}
		if len(below) == 0 {
			l.Used, l.Pending = taken(v, p, capacity), s.pending(p).Min(capacity)
		}
		return l
	}
	// Sums too large to add up leave every ideal empty, and the largest queue pays first.
	shares, _ := IdealShares(capacity, load(s.grounds.root), ShareOptions{})
	return shares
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
		return s.Pending(p)
	}
	for i := 0; p == s.grounds.leaf && i < len(s.claim.Needs); i++ {
		if next, err := sum.Add(s.claim.Needs[i].Shape().Demand()); err == nil {
			sum = next
		}
	}
	return sum
}
