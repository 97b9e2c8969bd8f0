package preempt

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// queueLoads is the input for ideal shares, in finer units. Few queues change between two claims, so it is kept.
type queueLoads struct {
	capacity resources.Vector
	pools    []*placement.Pool // all queues but the root, as the view yields them
	root     Load
	tree     *loadTree // of root
	leaves   []leafLoad
}

// A leafLoad is a leaf's Load, with the amounts from which that was made.
type leafLoad struct {
	*Load
	pool          *placement.Pool
	used, pending resources.Vector
}

// findIdeals divides the cluster among all its queues, in finer units.
func (s *search) findIdeals(v placement.View) Shares {
	l := &s.loads
	if !l.capacity.Equal(s.capacity()) || !l.hasTheQueuesOf(v) {
		s.listLoads(v)
	}
	for i := range l.leaves {
		leaf := &l.leaves[i]
		if !isTaken(v, leaf.pool, l.capacity, leaf.used) {
			leaf.used = taken(v, leaf.pool, l.capacity)
			leaf.Used = s.finerVector(leaf.used)
		}
		if pending := s.pending(leaf.pool); !pending.Equal(leaf.pending) {
			leaf.pending, leaf.Pending = pending, s.finerVector(pending.Min(l.capacity))
		}
	}
	// Sums too large to add up leave every ideal empty, and all queues pay alike.
	shares, _ := l.tree.shares(s.finerVector(l.capacity), ShareOptions{})
	return shares
}

func (l *queueLoads) hasTheQueuesOf(v placement.View) bool {
	rest := l.pools
	for p := range v.Pools() {
		if p.Parent() == nil {
			continue
		}
		if len(rest) == 0 || rest[0] != p {
			return false
		}
		rest = rest[1:]
	}
	return len(rest) == 0
}

// listLoads begins anew, with queues that neither use nor wait for anything.
func (s *search) listLoads(v placement.View) {
	s.loads = queueLoads{capacity: s.capacity()}
	children := map[*placement.Pool][]*placement.Pool{}
	for p := range v.Pools() {
		if p.Parent() != nil {
			children[p.Parent()], s.loads.pools = append(children[p.Parent()], p), append(s.loads.pools, p)
		}
	}
	s.listLoad(&s.loads.root, s.grounds.root, children)
	s.loads.tree, _ = flattenLoads(&s.loads.root) // paths are unique, and a tree of queues has checked its weights
}

func (s *search) listLoad(l *Load, p *placement.Pool, children map[*placement.Pool][]*placement.Pool) {
	q, below := p.Queue(), children[p]
	*l = Load{Name: q.Path(), Guarantee: s.finerLimit(q.Guarantee()), Max: s.finerLimit(q.Max()), Protected: q.Protected(), Children: make([]Load, len(below))}
	if above := p.Parent(); above != nil && above.Queue().SharesByWeight() {
		l.Weight = new(q.Weight())
	}
	slices.SortFunc(below, func(a, b *placement.Pool) int { return cmp.Compare(a.Queue().Path(), b.Queue().Path()) })
	for i, child := range below {
		s.listLoad(&l.Children[i], child, children)
	}
	if len(below) == 0 {
		s.loads.leaves = append(s.loads.leaves, leafLoad{Load: l, pool: p})
	}
}

// finer returns an amount in smaller units if the cluster has few, so that rounding does not tell equal queues apart.
func (s *search) finer(a resources.Amount) resources.Amount {
	const parts, few = 1 << 12, 1 << 32
	if units.Raw(s.capacity().Get(a.Name())) > few {
		return a
	}
	return units.Amount(a.Name(), min(units.Raw(a), 2*few)*parts)
}

func (s *search) allFiner(amounts iter.Seq[resources.Amount]) (finer []resources.Amount) {
	for a := range amounts {
		finer = append(finer, s.finer(a))
	}
	return finer
}

func (s *search) finerVector(v resources.Vector) resources.Vector {
	finer, _ := resources.New(s.allFiner(v.All())...) // the names are those of a vector
	return finer
}

func (s *search) finerLimit(l resources.Limit) resources.Limit {
	finer, _ := resources.NewLimit(s.allFiner(l.All())...) // the names are those of a limit
	return finer
}

// isTaken reports, without allocating, whether taken would return a vector.
func isTaken(v placement.View, p *placement.Pool, names, sum resources.Vector) bool {
	for i := range names.Len() {
		if name := names.At(i).Name(); units.Raw(v.Taken(p, name)) != units.Raw(sum.Get(name)) {
			return false
		}
	}
	return true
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
