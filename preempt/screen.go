package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A search that fails looks at every node. Sums rule out most of them, at a fraction of the cost of a trial.

// A contestBits is a contest, with a bit for each resource of the claimant's demand.
type contestBits uint8

// among appends the resources that it stands for in a demand.
func (bits contestBits) among(demand resources.Vector, c contest) contest {
	for i := range demand.Len() {
		if bits&(1<<i) != 0 {
			c = append(c, demand.At(i).Name())
		}
	}
	return c
}

// screenedResources is for how many resources a payer can remember every contest.
const screenedResources = 6

// lackingOn is contestOn as bits.
func lackingOn(n placement.NodeState, demand resources.Vector) (bits contestBits) {
	for i := range demand.Len() {
		if units.Raw(n.Largest(demand.At(i).Name())) < units.Raw(demand.At(i)) {
			bits |= 1 << i
		}
	}
	return bits
}

// isWorthATrial reports whether a node would have room without its holds, and without all that the claimant
// has a ground against in the payers up to a tier.
func (c *choice) isWorthATrial(n *placement.Node, upTo tier) bool {
	demand := c.shape.Demand()
	if !demand.Fits(n.Capacity()) || !c.shape.Selects(n) || n.Cordoned() {
		return false
	}
	state, known := c.soon.Assume(settled).State(n)
	if !known || len(c.grounds.stalled) > 0 || demand.Len() > screenedResources { // stalled gangs are no payers
		return true
	}
	// A run is exposed only if it would be without reservations, whose changes the memo does not hear of.
	lacking := lackingOn(state, demand)
	unheld, _ := c.soon.Assume(placement.VictimsGone | placement.NoHolds).State(n)
	var short [screenedResources]int64
	for i := range demand.Len() {
		short[i] = units.Raw(demand.At(i)) - units.Raw(unheld.Free(demand.At(i).Name()))
	}
	isShort := func() bool { return slices.Max(short[:]) > 0 }
	runs := c.index.nodes[n.Index()].runs
	for j := 0; j < len(runs) && isShort(); j++ {
		if r := &runs[j]; c.mayTake(r, upTo, lacking) {
			for i := range demand.Len() {
				short[i] -= min(short[i], units.Raw(r.shape.Demand().Get(demand.At(i).Name())))
			}
		}
	}
	return !isShort()
}

func (c *choice) mayTake(r *indexedRun, upTo tier, lacking contestBits) bool {
	if !r.canGiveWay || !c.mayPay(r.payer) || (r.payer.queue == c.grounds.leaf && r.rank.priority() >= c.grounds.priority) {
		return false
	}
	if upTo != ownTier && c.tierOf(r.payer) > upTo {
		return false
	}
	return lacking == 0 || c.hasGround(r.payer, lacking) || (c.sharesRuns() && c.keepsItsGuarantees(r))
}

// keepsItsGuarantees reports whether a run's side would, without it. Most claims between borrowers fail for that.
func (c *choice) keepsItsGuarantees(r *indexedRun) bool {
	state, _ := c.soon.State(r.run.Node())
	contested := lackingOn(state, c.shape.Demand()).among(c.shape.Demand(), make(contest, 0, screenedResources))
	lost := append(make([]placement.Need, 0, 16), r.run.Need())
	if r.group != nil {
		u := runUnit(c.soon, r.run)
		lost = u.places(c.soon, lost[:0])
	}
	return !contested.dips(c.soon.Assume(settled), r.payer.queue, sharedAncestor(c.grounds.leaf, r.payer.queue), lost)
}

// fewWorthATrial returns all nodes of the domain that are, if it is quick to see that they are few.
// That is mostly because the claimant needs some of its resources to be free.
func (c *choice) fewWorthATrial() (_ []*placement.Node, areFew bool) {
	if c.grounds.ownReservations && len(c.claim.Needs) == 1 && c.fullPool == nil { // the other nodes have been tried without that scope
		return c.reservedByItsLeaf(), true
	}
	if part := c.partThatMustBeFree(c.shape); part != nil {
		return c.fewWithRoomFor(part)
	}
	return nil, false
}

// partThatMustBeFree returns that of a shape which a node must have room for before the claimant can evict there, or nil.
func (s *search) partThatMustBeFree(shape *placement.Shape) *placement.Shape {
	g := &s.grounds
	if !g.isBounded() || g.byPriority || g.shares || g.ownReservations || len(g.stalled) > 0 {
		return nil
	}
	var free []string
	e := s.entitlement(shape)
	for asked := range shape.Demand().All() {
		if e.mustBeFree(asked.Name()) {
			free = append(free, asked.Name())
		}
	}
	if len(free) == 0 {
		return nil
	}
	return shape.Only(free...)
}

func (c *choice) reservedByItsLeaf() (nodes []*placement.Node) {
	for app := range c.leafReservers {
		for _, h := range c.soon.Holds(app) {
			n, known := c.soon.State(h.Node())
			if known && h.Kind() == placement.Reservation && c.domain.Matches(n.Node()) && !slices.Contains(nodes, n.Node()) {
				nodes = append(nodes, n.Node())
			}
		}
	}
	return nodes
}

func (c *choice) fewWithRoomFor(part *placement.Shape) (nodes []*placement.Node, areFew bool) {
	for n := range c.nodes.Candidates(c.soon, part) {
		if !c.domain.Matches(n) || !c.isWorthATrial(n, ownTier) {
			continue
		}
		if nodes = append(nodes, n); len(nodes) > maxMisleading {
			return nil, false
		}
	}
	return nodes, true
}

// hasGround reports whether the claimant has one against a payer in a contest. Evictions can only take that away.
func (c *choice) hasGround(p *payer, lacking contestBits) bool {
	bit := uint64(1) << lacking
	if p.judged&bit != 0 {
		return p.exposed&bit != 0
	}
	contested := lacking.among(c.shape.Demand(), make(contest, 0, screenedResources))
	ground, _ := c.grounds.against(c.soon.Assume(settled), p.queue, contested, nil)
	if p.judged |= bit; ground != "" {
		p.exposed |= bit
	}
	return ground != ""
}
