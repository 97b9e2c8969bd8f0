package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// Nodes on which a claim would succeed are compared until maxChoices are found.
// One whose best victim was of no use, so that a leader or a higher priority
// had to go, may hide better nodes behind it, and counts only towards maxMisleading.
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
	unsure map[*placement.Node]bool
	// probing says that any node will do, and that the payers are not ranked.
	probing bool
	choices int

	best      *placement.Node
	bestUnits []unit
	bestCost  cost
}

// anyNodeCanBeCleared reports whether the search would find a node. After one that found none, it looks only at those that have changed.
func (c *choice) anyNodeCanBeCleared() bool {
	probe := choice{search: c.search, shape: c.shape, memo: c.memo, probing: true}
	if c.memo.exhausted {
		for i := 0; i < len(c.memo.changed) && probe.best == nil; i++ {
			if n := c.index.nodes[c.memo.changed[i]].node; n != nil {
				probe.tryNode(n)
			}
		}
		if probe.best == nil { // the memo does not follow reservations, and the claim that left it may have had another set
			probe.tryReservedNodes()
		}
		c.memo.exhausted, c.memo.changed = probe.foundOutForGood(), nil
		if c.memo.exhausted {
			return false
		}
		probe.best = nil // it may lie outside the domain, or be one that no payer leads to
	}
	probe.tryReservedNodes()
	for _, p := range c.payers() {
		if probe.best == nil {
			probe.tryPayer(p)
		}
	}
	c.memo.exhausted, c.unsure = probe.foundOutForGood(), probe.unsure
	return probe.best != nil
}

// foundOutForGood reports whether the search has shown that no node can be cleared until one changes.
func (c *choice) foundOutForGood() bool {
	return c.best == nil && len(c.unsure) == 0 && len(c.domain) == 0
}

// tryReservedNodes looks at the nodes where only reservations are in the way.
func (c *choice) tryReservedNodes() {
	if !c.soon.AnyReservation() {
		return
	}
	// A trial changes the draft, which must not happen in the middle of the set's own search.
	for _, n := range slices.Collect(c.set.Candidates(c.soon.Assume(settled), c.shape)) {
		if state, known := c.soon.State(n); known { // a user's set may offer anything
			c.tryNode(state.Node())
		}
		if c.best != nil && (c.bestCost.runs == 0 || c.probing) {
			break
		}
	}
	c.choices = 0
}

// tryPayer looks at a queue's nodes, the one with its best victim first.
func (c *choice) tryPayer(p *payer) {
	if !c.mayTakeFrom(p) {
		return
	}
	p.offers.Ascend(func(o offer) bool {
		if !c.domain.Matches(o.node) {
			return true
		}
		// A node that fails has no say in when the search ends, or it would matter whether that was known before.
		if cleared := c.tryNode(o.node); !cleared {
			return true
		}
		return !c.probing && c.worthGoingOn(o)
	})
}

// worthGoingOn reports whether to look at the nodes that come after that of an offer.
func (c *choice) worthGoingOn(o offer) bool {
	needsALeader := c.bestCost.leaders > 0 && !o.rank.leader
	if needsALeader || c.bestCost.priority > o.rank.priority {
		return c.choices < maxMisleading
	}
	// No other node can do better than to lose only the queue's best victim.
	ideal := c.best == o.node && len(c.bestUnits) == 1 && !c.bestUnits[0].whole && c.bestUnits[0].rank == o.rank
	return !ideal && c.choices < maxChoices
}

// tryNode reports whether evictions can make room on a node, and keeps them if they are the best so far.
func (c *choice) tryNode(n *placement.Node) (cleared bool) {
	if n == nil || c.memo.hopeless[n.Index()] || c.unsure[n] {
		return false
	}
	c.guarded, c.volatile = c.guarded[:0], false
	units := c.clear(n, c.shape, c.probing)
	switch {
	case units != nil:
		c.choices++
		if cost := costOf(c.soon, c.d.Now(), units); c.best == nil || cost.less(c.bestCost) {
			c.best, c.bestUnits, c.bestCost = n, units, cost
		}
	case c.volatile:
		if c.unsure == nil {
			c.unsure = map[*placement.Node]bool{}
		}
		c.unsure[n] = true
	default:
		c.memo.hopeless[n.Index()] = true
		for _, queue := range c.guarded {
			c.memo.guard(c.soon.Assume(settled), queue)
		}
	}
	return units != nil
}
