package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// Nodes on which a claim would succeed are compared until maxChoices are found. Where
// the best so far is worse than the next node's first victim promises, up to maxMisleading are.
const (
	maxChoices    = 8
	maxMisleading = 256
)

// A choice is the search for one node.
type choice struct {
	*search
	shape *placement.Shape
	memo  *memo

	// unsure has the nodes that failed for a reason that may pass without a change to them.
	unsure nodeSet
	// If areFew is set, no node is worth a trial but the few.
	few    []*placement.Node
	areFew bool
	// probing says that any node will do, and that the payers are not ranked.
	probing bool
	cleared []*placement.Node

	best      *placement.Node
	bestUnits []unit
	bestCost  cost
}

// anyNodeCanBeCleared reports whether the search would find a node. After one that found none, it looks only at those that have changed.
func (c *choice) anyNodeCanBeCleared() bool {
	probe := choice{search: c.search, shape: c.shape, memo: c.memo, probing: true}
	if c.areFew {
		for i := 0; i < len(c.few) && probe.best == nil; i++ {
			probe.tryNode(c.few[i])
		}
		c.unsure = probe.unsure
		return probe.best != nil
	}
	if c.memo.exhausted {
		for i := 0; i < len(c.memo.changed) && probe.best == nil; i++ {
			if n := c.index.nodes[c.memo.changed[i]].node; n != nil {
				probe.tryNode(n)
			}
		}
		if probe.best == nil { // the memo does not follow these, and the claim that left it may have had another set
			probe.tryIdleNodes()
		}
		c.memo.exhausted, c.memo.changed = probe.foundOutForGood(), nil
		if c.memo.exhausted {
			return false
		}
		probe.best, probe.cleared = nil, nil // it may lie outside the domain, or be one that no payer leads to
	}
	probe.tryAll()
	c.memo.exhausted, c.unsure = probe.foundOutForGood(), probe.unsure
	return probe.best != nil
}

// foundOutForGood reports whether the search has shown that no node can be cleared until one changes.
func (c *choice) foundOutForGood() bool {
	return c.best == nil && len(c.unsure) == 0 && len(c.domain) == 0 && !c.areFew
}

func (c *choice) tryAll() {
	c.tryIdleNodes()
	if c.probing && len(c.domain) == 0 && c.hasPayers(fewPayers+1, func(*payer) bool { return true }) {
		c.probeEachNode()
		return
	}
	idle := len(c.cleared) // idle nodes use up none of the choices
	tryOffersOf := func(p *payer) (goOn bool) { return c.tryOffersOf(p, idle) }
	if c.probing {
		c.payers(tryOffersOf)
	} else {
		c.payersInOrder(tryOffersOf)
	}
}

// tryOffersOf tries a payer's nodes for as long as they may do better. If its first may not, nor may those of any later payer.
func (c *choice) tryOffersOf(p *payer, idle int) (goOn bool) {
	if !c.mayDoBetterAt(p, p.best.rank, len(c.cleared)-idle) {
		return false
	}
	among := c.domainNodes
	if c.areFew {
		among = c.few
	}
	c.offersOf(p, among, func(o *offer) bool {
		if !c.mayDoBetterAt(p, o.rank, len(c.cleared)-idle) {
			return false
		}
		c.tryNode(o.node)
		return true
	})
	return true
}

// fewPayers is up to how many payers it is quicker to follow their offers, although those lead to one node again and again.
const fewPayers = 16

// probeEachNode tries the nodes on which any payer has an offer, until one can be cleared.
func (c *choice) probeEachNode() {
	for i := 0; i < len(c.index.nodes) && c.best == nil; i++ {
		entry := &c.index.nodes[i]
		if !c.memo.hopeless.has(i) && slices.ContainsFunc(entry.offers, func(o offer) bool { return c.mayPay(o.payer) }) {
			c.tryNode(entry.node)
		}
	}
}

// tryIdleNodes looks at the nodes where only reservations are in the way, and at those of stalled gangs.
func (c *choice) tryIdleNodes() {
	isGoodEnough := func() bool { return c.best != nil && (c.probing || c.bestCost.tier == idleTier) }
	if c.soon.AnyReservation() {
		// A trial changes the draft, which must not happen in the middle of the set's own search.
		for _, n := range slices.Collect(c.set.Candidates(c.soon.Assume(settled), c.shape)) {
			if state, known := c.soon.State(n); known && !isGoodEnough() && (!c.areFew || slices.Contains(c.few, state.Node())) { // a user's set may offer anything
				c.tryNode(state.Node())
			}
		}
	}
	for n := range c.stalledNodes {
		if c.domain.Matches(n) && !isGoodEnough() {
			c.memo.hopeless.remove(n.Index())
			c.tryNode(n)
		}
	}
}

// stalledNodes yields the nodes of the gangs that must yield.
func (s *search) stalledNodes(yield func(*placement.Node) bool) {
	for _, gang := range s.grounds.stalled {
		var nodes []*placement.Node
		for r := range s.soon.Runs(gang) {
			nodes = append(nodes, r.Node())
		}
		for _, h := range s.soon.Holds(gang) {
			nodes = append(nodes, h.Node())
		}
		for _, n := range nodes {
			if state, known := s.soon.State(n); known && !yield(state.Node()) {
				return
			}
		}
	}
}

// mayDoBetterAt reports whether to go on to the node of an offer, and to the same queue's later ones.
// Nodes that fail have no say in this, or it would matter whether that was known before.
func (c *choice) mayDoBetterAt(p *payer, offered rank, choices int) bool {
	if c.best == nil || c.probing {
		return c.best == nil
	}
	least, first := c.leastCost(p, offered), &c.bestUnits[0]
	class := c.bestCost.compareClass(&least)
	stopsAGang := c.bestCost.stranded > offered.runs() && slices.ContainsFunc(c.bestUnits, func(u unit) bool { return u.whole })
	switch {
	case class < 0:
		return false
	case class > 0 || stopsAGang || c.bestCost.dips || c.claim.TimeLost != nil:
		return choices < maxMisleading
	case len(c.bestUnits) == 1 && first.rank.before(offered) && c.isJustRight(first):
		return false
	}
	return choices < maxChoices
}

// isJustRight reports whether a later victim is unlikely to cost less: this one frees no more
// than is asked for, and nothing but room decides where it and the claimant can run.
func (c *choice) isJustRight(u *unit) bool {
	return !u.whole && u.shape().Demand().Fits(c.shape.Demand()) && u.shape().GoesAnywhere() && c.shape.GoesAnywhere()
}

// tryNode finds out whether evictions can make room on a node, and keeps them if they are the best so far.
func (c *choice) tryNode(n *placement.Node) {
	if c.memo.hopeless.has(n.Index()) || c.unsure.has(n.Index()) || slices.Contains(c.cleared, n) {
		return
	}
	if c.best == nil && !c.isWorthATrial(n, ownTier) {
		c.memo.hopeless.add(n.Index())
		return
	}
	if c.best != nil && !c.isWorthATrial(n, c.bestCost.tier) { // any victim of a later tier costs more
		return
	}
	c.guarded, c.volatile, c.budgeted = c.guarded[:0], false, false
	switch units := c.clear(n, c.shape, c.probing); {
	case units != nil:
		c.cleared = append(c.cleared, n)
		if cost := costOf(units); c.best == nil || cost.less(c.bestCost) {
			c.best, c.bestUnits, c.bestCost = n, units, cost
		}
	case c.volatile:
		c.unsure.add(n.Index())
		c.guards.keep(c.soon, c.guarded)
	default:
		c.memo.hopeless.add(n.Index())
		c.memo.guards.keep(c.soon, c.guarded)
	}
}
