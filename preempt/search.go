package preempt

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/placement"
)

// Nodes on which a claim would succeed are compared until maxChoices are found.
// One whose best victim was of no use, so that a leader or a higher priority
// had to go, may hide better nodes behind it, and counts only towards maxMisleading.
const (
	maxChoices    = 8
	maxMisleading = 256
)

// A search is the work on one claim.
type search struct {
	*Planner
	claim    Claim
	anywhere bool // the claim has no set of its own
	grounds  grounds
	d        *placement.Draft
	soon     placement.View // once the victims have gone

	// What is being tried.
	ground placement.Ground
	domain placement.Selector
	set    placement.Set
	taken  []unit
	seats  []place

	// What the trial of a node ran into.
	guarded  []*placement.Pool
	volatile bool // an obstacle that can go without the node or a queue's usage changing

	retryAt time.Time
}

// A place is a need with an earmark that was made for it, and may have been undone since.
type place struct {
	need placement.Need
	hold *placement.Hold
}

// run tries the claim on one ground and in one domain. If it fails, the caller undoes it.
func (s *search) run() bool {
	start := s.d.Mark()
	s.set, s.taken, s.seats = seat.Within(s.claim.Set, s.domain), emptied(s.taken), emptied(s.seats)
	for _, need := range s.claim.Needs {
		node := placement.First(s.set, s.soon, need.Shape())
		if node == nil {
			node = s.makeRoom(need.Shape())
		}
		if node == nil || !s.makeQuota(need.Shape()) || s.earmark(need, node) != nil {
			return false
		}
	}
	return s.spareWhatItCan(start)
}

func (s *search) earmark(need placement.Need, n *placement.Node) error {
	h, err := s.d.Hold(placement.HoldSpec{Kind: placement.Earmark, Need: need, Node: n})
	if err == nil {
		s.seats = append(s.seats, place{need, h})
	}
	return err
}

// makeRoom evicts on the node where that does the least harm, and returns it.
func (s *search) makeRoom(shape *placement.Shape) *placement.Node {
	s.follow(s.d.View(), s.grounds.root)
	c := choice{search: s, shape: shape, memo: s.memoFor(shape)}
	s.rankDonors()
	if c.stillExhausted() {
		return nil
	}
	c.tryReservedNodes()
	for i := 0; i < len(s.donors.list) && (c.best == nil || c.bestCost.runs > 0 && c.choices == 0); i++ {
		c.tryDonor(s.donors.list[i])
	}
	if c.best == nil {
		c.memo.exhausted = !c.unsure && len(s.domain) == 0
		return nil
	}
	for _, u := range c.bestUnits {
		s.take(u)
	}
	return c.best
}

// take evicts a unit for good.
func (s *search) take(u unit) bool {
	u.evictedAt = s.d.Mark()
	if !u.evict(s.d, s.eviction()) {
		return false
	}
	s.taken = with(s.taken, u)
	if d := s.index.queues[s.soon.PoolsOf(u.app)[0]]; d != nil && !slices.Contains(s.donors.charged, d) {
		s.donors.charged = append(s.donors.charged, d)
	}
	return true
}

// with adds a unit to a list. A whole gang stands for its members that were taken before.
func with(units []unit, u unit) []unit {
	if u.whole {
		units = slices.DeleteFunc(units, func(earlier unit) bool {
			return earlier.app == u.app && (earlier.run != nil && earlier.run.Task().Group() != nil ||
				earlier.hold != nil && earlier.hold.Group() != nil)
		})
	}
	return append(units, u)
}

func (s *search) eviction() placement.Eviction {
	return placement.Eviction{For: s.grounds.app.ID(), Ground: s.ground, Deadline: s.d.Now().Add(s.claim.Grace)}
}

// A choice is the search for one node.
type choice struct {
	*search
	shape *placement.Shape
	memo  *memo

	tried   map[*placement.Node]bool // those that failed for a reason that may pass
	unsure  bool                     // there are such nodes
	choices int

	best      *placement.Node
	bestUnits []unit
	bestCost  cost
}

// stillExhausted looks only at the nodes that have changed since a search found nothing.
func (c *choice) stillExhausted() bool {
	m := c.memo
	if !m.exhausted {
		return false
	}
	probe := *c
	for _, index := range m.changed {
		if n := c.index.nodes[index].node; n != nil && probe.best == nil {
			probe.tryNode(n)
		}
	}
	m.exhausted, m.changed = probe.best == nil && !probe.unsure && len(c.domain) == 0, nil
	return m.exhausted
}

// tryReservedNodes looks at the nodes where only reservations are in the way.
func (c *choice) tryReservedNodes() {
	for range c.soon.Reserving() {
		var reserved []*placement.Node
		for n := range c.set.Candidates(c.soon.Assume(settled), c.shape) {
			reserved = append(reserved, n)
		}
		for _, n := range reserved {
			if c.tryNode(n); c.best != nil && c.bestCost.runs == 0 {
				break
			}
		}
		c.choices = 0
		return
	}
}

// tryDonor looks at a queue's nodes, the one with its best victim first.
func (c *choice) tryDonor(d *donor) {
	if !c.mayPay(d) || d.queue.Queue().Protected() {
		return
	}
	for stale, _ := c.grounds.against(c.soon.Assume(settled), c.ground, d.queue); stale; {
		var outdated placement.NodeState
		stale = false
		d.offers.Ascend(func(o offer) bool {
			if c.memo.hopeless[o.node.Index()] || !c.domain.Matches(o.node) {
				return true
			}
			if !o.rank.rigid && !c.elasticOn(o) {
				outdated, stale = c.d.View().State(o.node)
				return false
			}
			c.tryNode(o.node)
			// No other node can do better than to lose only the queue's best victim.
			ideal := c.best == o.node && len(c.bestUnits) == 1 && !c.bestUnits[0].whole && c.bestUnits[0].rank == o.rank
			if c.best != nil && (c.bestCost.leaders > 0 && !o.rank.leader || c.bestCost.priority > o.rank.priority) {
				return c.choices < maxMisleading
			}
			return !ideal && c.choices < maxChoices
		})
		stale = stale && c.index.refresh(outdated)
	}
}

func (c *choice) elasticOn(o offer) bool {
	n, _ := c.d.View().State(o.node)
	for u := range unitsOn(n) {
		if u.rank == o.rank {
			return true
		}
	}
	return false
}

func (c *choice) tryNode(n *placement.Node) {
	if n == nil || c.tried[n] || c.memo.hopeless[n.Index()] {
		return
	}
	c.guarded, c.volatile = c.guarded[:0], false
	units, ok := c.clear(n, c.shape)
	if !ok && !c.volatile {
		c.memo.hopeless[n.Index()] = true
		for _, queue := range c.guarded {
			c.memo.guard(c.soon.Assume(settled), queue)
		}
		return
	}
	if !ok {
		if c.tried == nil {
			c.tried = map[*placement.Node]bool{}
		}
		c.tried[n], c.unsure = true, true
		return
	}
	c.choices++
	if cost := costOf(c.soon, c.d.Now(), units); c.best == nil || cost.less(c.bestCost) {
		c.best, c.bestUnits, c.bestCost = n, units, cost
	}
}
