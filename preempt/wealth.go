package preempt

import (
	"math"
	"sort"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// Where shares are nearly even, most claims by fair share fail because no side could give anything and
// stay as rich as the claimant's. One figure for each parent shows that, with no look at any node.

// A floor is the least of each resource that any of some places asks for.
type floor struct {
	least  resources.Vector
	hasAny bool
}

func (f *floor) lower(to floor) {
	switch {
	case !to.hasAny:
	case !f.hasAny:
		*f = to
	case !f.least.Fits(to.least):
		f.least = f.least.Min(to.least)
	}
}

// A stock counts a payer's places by their shape.
type stock struct {
	shapes map[*placement.Shape]int
	floor
	knowsFloor bool
}

func (s *stock) count(shape *placement.Shape, sign int) {
	if s.shapes[shape] += sign; s.shapes[shape] > 0 {
		s.lower(floor{shape.Demand(), true})
		return
	}
	delete(s.shapes, shape)
	s.knowsFloor = false
}

func (s *stock) findFloor() floor {
	if !s.knowsFloor {
		s.floor, s.knowsFloor = floor{}, true
		for shape := range s.shapes {
			s.lower(floor{shape.Demand(), true})
		}
	}
	return s.floor
}

// wealth is the part of a standing that is for fair share. Each part is worked out when it is asked for.
type wealth struct {
	floor // of the places at or beneath the queue that fair share could take
	// afterGiving is the queue's weighted share without that, and richest the highest of those of its children. Either is -1 for none.
	afterGiving, richest                       fair.Share
	knowsFloor, knowsAfterGiving, knowsRichest bool
}

func (st *standing) findFloor() floor {
	if !st.knowsFloor {
		st.floor, st.knowsFloor = floor{}, true
		if st.payer != nil {
			st.lower(st.payer.stock.findFloor())
		}
		for _, child := range st.children {
			st.lower(child.findFloor())
		}
	}
	return st.floor
}

func (st *standing) findAfterGiving(v placement.View, capacity resources.Vector) fair.Share {
	if st.knowsAfterGiving {
		return st.afterGiving
	}
	st.afterGiving, st.knowsAfterGiving = -1, true
	if f, q := st.findFloor(), st.queue.Queue(); f.hasAny {
		st.afterGiving = fair.Beyond(q.Guarantee(), capacity, func(resource string) int64 {
			return units.Raw(v.Taken(st.queue, resource)) - units.Raw(f.least.Get(resource))
		}).Over(q.MilliWeight())
	}
	return st.afterGiving
}

// sharesFairly reports whether a queue's work could be taken by fair share.
func sharesFairly(queue *placement.Pool) bool {
	for above := queue.Parent(); above != nil && !queue.Queue().Protected(); above = above.Parent() {
		if above.Queue().FairSharePreemption() {
			return true
		}
	}
	return false
}

// richestBeneath returns no less than the weighted share that any child of a queue would have left after giving a place, or -1.
func (p *Planner) richestBeneath(v placement.View, parent *placement.Pool) fair.Share {
	capacity, st := p.capacityOf(v), p.standings.byQueue[parent]
	if st == nil {
		return -1
	}
	if !st.knowsRichest {
		st.richest, st.knowsRichest = -1, true
		for _, child := range st.children {
			st.richest = max(st.richest, child.findAfterGiving(v, capacity))
		}
	}
	return st.richest
}

// isRichEnough reports whether a payer's side, beneath an ancestor, could give a place and keep a weighted share.
func (s *search) isRichEnough(p *payer, shared *placement.Pool, share fair.Share) bool {
	side := p.standing
	for side.queue != shared && side.parent.queue != shared {
		side = side.parent
	}
	return side.queue != shared && side.findAfterGiving(s.soon.Assume(settled), s.capacity()) >= share
}

// staysPoorer reports whether a side that used so much of a resource would have no more than a weighted share by that.
func staysPoorer(side *placement.Pool, total resources.Amount, use int64, than fair.Share) bool {
	guaranteed, _ := side.Queue().Guarantee().Get(total.Name())
	return fair.Of(use-units.Raw(guaranteed), units.Raw(total)).Over(side.Queue().MilliWeight()) <= than
}

// A FairBound says that a queue would use too much of a resource, with what a claim asks for, to take by fair share from a sibling.
type FairBound struct {
	Queue *placement.Pool
	Asked resources.Amount
}

// FairRoom returns the most that a claim beneath a bound's queue could now ask for of its resource, or false if the bound still holds.
func (p *Planner) FairRoom(v placement.View, bound FairBound) (_ resources.Amount, ok bool) {
	if bound.Queue == nil || bound.Queue.Parent() == nil {
		return resources.Amount{}, false
	}
	v, resource := v.Assume(settled), bound.Asked.Name()
	p.follow(v, rootAbove(bound.Queue))
	richest, total := p.richestBeneath(v, bound.Queue.Parent()), p.capacityOf(v).Get(resource)
	taken := units.Raw(v.Taken(bound.Queue, resource))
	isTooMuch := func(asked int) bool {
		return !staysPoorer(bound.Queue, total, taken+min(int64(asked), math.MaxInt64-taken), richest)
	}
	if isTooMuch(int(units.Raw(bound.Asked))) {
		return resources.Amount{}, false
	}
	return units.Amount(resource, int64(sort.Search(math.MaxInt, isTooMuch))-1), true
}

// fairBounds returns, for each level at which the claimant shares, a bound that keeps it from every run
// and firm hold there. It returns nil if one level has none.
func (s *search) fairBounds() (bounds []FairBound) {
	g, v := &s.grounds, s.soon.Assume(settled)
	if !g.shares {
		return nil
	}
	s.follow(v, g.root)
	for side := g.leaf; side.Parent() != nil; side = side.Parent() {
		if !g.sharesAt(side.Parent()) {
			continue
		}
		resource := s.tooRichIn(v, side)
		if resource == "" || side.Parent().Queue().CrossQueuePreemption() {
			return nil
		}
		bounds = append(bounds, FairBound{side, units.Amount(resource, askedOf(s.claim.Needs, resource))})
	}
	return bounds
}

// tooRichIn returns a resource by which one of the claimant's sides would be richer than any sibling that had given, or "".
func (s *search) tooRichIn(v placement.View, side *placement.Pool) (resource string) {
	richest, capacity := s.richestBeneath(v, side.Parent()), s.capacity()
	for i := range capacity.Len() {
		total := capacity.At(i)
		taken := units.Raw(v.Taken(side, total.Name()))
		if !staysPoorer(side, total, taken+min(askedOf(s.claim.Needs, total.Name()), math.MaxInt64-taken), richest) {
			return total.Name()
		}
	}
	return ""
}
