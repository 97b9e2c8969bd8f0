package preempt

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// An Entitlement sums up a claimant's grounds, whatever its size and its queue, so that one look at a node serves many claims.
// Equal ones of a Planner are the same pointer. It is of use until the queues are reloaded.
type Entitlement struct {
	planner              *Planner
	reclaims, byPriority bool
	// It can reclaim only in the contests, unless they are nil, and only from a side that borrows all the way up to the depth.
	contests []contest
	depth    int
}

// mustBeFree reports whether the claimant can reclaim nothing on a node that lacks a resource.
func (e *Entitlement) mustBeFree(resource string) bool {
	return !e.reclaims || (e.contests != nil && !slices.ContainsFunc(e.contests, func(c contest) bool { return slices.Contains(c, resource) }))
}

// mayReclaimFrom keeps its answer until a node changes, since it is asked for each run on thousands.
func (e *Entitlement) mayReclaimFrom(v placement.View, p *payer) bool {
	if logged := e.planner.prospects.logged; p.judgedFor != e || p.judgedAt != logged {
		p.judgedFor, p.judgedAt, p.yields = e, logged, e.reaches(v, p)
	}
	return p.yields
}

func (e *Entitlement) reaches(v placement.View, p *payer) bool {
	if !p.borrows() || p.queue.Queue().Protected() || p.reach > e.depth {
		return false
	}
	top := p.queue
	for top.Queue().Depth() > e.depth {
		top = top.Parent()
	}
	return e.contests == nil || slices.ContainsFunc(e.contests, func(c contest) bool { return c.firstWithin(v, p.queue, top, nil) == nil })
}

// Yield returns no less than the claimant could have of a resource on a node, by any ground but priority in its own leaf.
// The state must assume [placement.VictimsGone], and [placement.NoReservations] too if any may give way without a reclaim.
func (e *Entitlement) Yield(n placement.NodeState, resource string) resources.Amount {
	if n.Node() == nil || e.mustBeFree(resource) {
		return n.Largest(resource)
	}
	unheld, _ := n.View().Assume(placement.VictimsGone | placement.NoHolds).State(n.Node())
	sum := units.Raw(unheld.Free(resource))
	each := meter{resource: resource}
	for _, r := range e.indexed(n).runs {
		if r.canGiveWay && e.mayReclaimFrom(n.View().Assume(settled), r.payer) {
			sum += min(each.of(r.shape), math.MaxInt64-sum)
		}
	}
	return units.Amount(resource, sum)
}

// MayReclaimOn reports whether a node could lack all that it must for a reclaim, if the claimant asks for no more than some amounts.
func (e *Entitlement) MayReclaimOn(n placement.NodeState, mostAsked func(resource string) resources.Amount) bool {
	if !e.reclaims || e.contests == nil || mostAsked == nil {
		return e.reclaims
	}
	soon, _ := n.View().Assume(placement.VictimsGone).State(n.Node())
	isFree := func(resource string) bool { return units.Raw(mostAsked(resource)) <= units.Raw(soon.Largest(resource)) }
	return slices.ContainsFunc(e.contests, func(c contest) bool { return !slices.ContainsFunc(c, isFree) })
}

// Lowest returns the lowest priority on a node that the claimant might evict for its own being higher, if there is any.
func (e *Entitlement) Lowest(n placement.NodeState) (priority int32, ok bool) {
	if !e.byPriority || n.Node() == nil {
		return 0, false
	}
	priority = math.MaxInt32
	for _, o := range e.indexed(n).offers {
		if o.payer.queue.Queue().InQueuePreemption() {
			priority = min(priority, o.lowest)
		}
	}
	for h := range n.Holds() {
		if h.Kind() == placement.Reservation {
			priority = min(priority, holdRank(h).priority())
		}
	}
	return priority, priority < math.MaxInt32
}

func (e *Entitlement) indexed(n placement.NodeState) *indexedNode {
	e.planner.follow(n.View(), e.planner.index.root)
	return &e.planner.index.nodes[n.Node().Index()]
}

// maxContested is for how many resources it is quick to go through every contest.
const maxContested = 4

// contests returns those in which the claimant could reclaim anything for a shape, and the depth of the lowest ancestor
// that it could then share with a victim. The list is nil if it has no guarantee in its way, or the contests are too many.
func (g *grounds) contests(shape *placement.Shape) (entitled []contest, depth int) {
	demand := shape.Demand()
	if !g.reclaims || g.narrow || !g.isBounded() || demand.Len() > maxContested {
		return nil, math.MaxInt
	}
	entitled = []contest{}
	for bits := contestBits(1); bits < 1<<demand.Len(); bits++ {
		c := bits.among(demand, make(contest, 0, maxContested))
		for shared := g.leaf; shared != nil; shared = shared.Parent() {
			if g.entitled(shared, c) {
				entitled, depth = append(entitled, slices.Clone(c)), max(depth, shared.Queue().Depth())
				break
			}
		}
	}
	return entitled, depth
}

// entitlement returns that of the present scope, for a shape.
func (s *search) entitlement(shape *placement.Shape) *Entitlement {
	g := &s.grounds
	e := Entitlement{planner: s.Planner, reclaims: g.reclaims, byPriority: g.byPriority}
	e.contests, e.depth = g.contests(shape)
	key := strconv.AppendInt(strconv.AppendBool(strconv.AppendBool(make([]byte, 0, 128), e.reclaims), e.byPriority), int64(e.depth), 10)
	for _, c := range e.contests {
		key = append(key, '=')
		for _, resource := range c {
			key = append(append(key, resource...), ',')
		}
	}
	if s.entitlements[string(key)] == nil {
		if s.entitlements == nil || len(s.entitlements) >= maxMemos {
			s.entitlements = map[string]*Entitlement{}
		}
		s.entitlements[string(key)] = new(e)
	}
	return s.entitlements[string(key)]
}

// lacksNodes reports whether counting shows that a gang's first shape cannot have all its places in the domain.
// Winning them one by one is dear, and a failure there would prove nothing.
func (s *search) lacksNodes() bool {
	shape, missing := s.claim.Needs[0].Shape(), 0
	for _, need := range s.claim.Needs {
		if need.Shape() == shape {
			missing++
		}
	}
	if missing < 2 || !s.isLocal() {
		return false
	}
	s.follow(s.d.View(), s.grounds.root)
	e, v := s.entitlement(shape), s.soon
	if s.grounds.shares || s.grounds.ownReservations {
		v = v.Assume(settled)
	}
	nodes := iter.Seq[*placement.Node](s.nodesOfTheDomain)
	if s.domainNodes == nil {
		if part := s.partThatMustBeFree(shape); part != nil {
			nodes = s.nodes.Candidates(v, part)
		}
	}
	for n := range nodes {
		if state, known := v.State(n); known && s.domain.Matches(n) && shape.Selects(n) && !n.Cordoned() {
			if missing -= e.copiesOn(state, shape, s.grounds.priority); missing <= 0 {
				return false
			}
		}
	}
	return true
}

// copiesOn returns no fewer places than the claimant could win on a node.
func (e *Entitlement) copiesOn(n placement.NodeState, shape *placement.Shape, priority int32) int {
	lowest, hasAny := e.Lowest(n)
	copies, demand := int64(math.MaxInt32), shape.Demand()
	for i := 0; i < demand.Len() && copies > 0; i++ {
		asked := demand.At(i)
		most := n.Node().Capacity().Get(asked.Name())
		switch {
		case units.Raw(most) < units.Raw(asked) || (hasAny && lowest < priority):
		case e.mustBeFree(asked.Name()):
			most = n.Free(asked.Name()) // the largest would count one device
		default:
			most = e.Yield(n, asked.Name())
		}
		copies = min(copies, units.Raw(most)/units.Raw(asked))
	}
	return int(copies)
}

// nodesOfTheDomain may yield others too, if the domain is large.
func (s *search) nodesOfTheDomain(yield func(*placement.Node) bool) {
	for _, n := range s.domainNodes {
		if !yield(n) {
			return
		}
	}
	for i := 0; s.domainNodes == nil && i < len(s.index.nodes); i++ {
		if n := s.index.nodes[i].node; n != nil && !yield(n) {
			return
		}
	}
}
