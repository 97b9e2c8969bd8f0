package preempt

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A Condition says what must happen before a claim that has missed is worth another search. Any one part is enough.
// A loop with few claims can do without it, and ask again after each change.
type Condition struct {
	// A node that has changed, or that [Planner.Exposed] names, yields room for the Shape, or has lower work than the Priority.
	// If there is no Entitlement: a node has free room for the Shape, or one that has or had a victim changes.
	Entitlement *Entitlement
	Shape       *placement.Shape
	Priority    int32
	// A queue comes down to one of the levels in DownTo, or passes one in Above.
	DownTo, Above []Level
	// One of the FairBounds has room for the claim.
	FairBounds []FairBound
	// One of the Queues, or other pools, is charged for more.
	Queues []*placement.Pool
}

// A Level is a queue's use of one resource, as it is counted under an assumption.
type Level struct {
	Queue   *placement.Pool
	Use     resources.Amount
	Counted placement.Assumption
}

// Exposed visits the nodes of the queues that have passed a further part of a guarantee since the last call. One may come again.
func (p *Planner) Exposed(v placement.View, visit func(*placement.Node)) {
	if visit == nil {
		return
	}
	p.follow(v, rootOf(v))
	for _, payer := range p.standings.exposed {
		payer.newlyExposed = false
		p.index.visitOffers(payer, func(o *offer) bool {
			visit(o.node)
			return true
		})
	}
	p.standings.exposed = slots.Emptied(p.standings.exposed)
}

// isLocal reports whether nothing but its own queues, and what is on a node, decides if the claimant can clear that node.
func (s *search) isLocal() bool {
	g := &s.grounds
	return len(g.stalled) == 0 && !s.claim.mayMove() && !s.sharesRuns()
}

// condition returns that of a search in which every attempt has been ruled out node by node.
func (s *search) condition() *Condition {
	g, shape := &s.grounds, s.claim.Needs[0].Shape()
	c := s.levelsToWatch()
	c.Priority, c.FairBounds = g.priority, s.fairBound
	for i := range g.sides {
		if side := &g.sides[i]; side.lacksVictims {
			c.Queues = append(c.Queues, side.queue)
		}
	}
	if s.hasShed {
		g.reclaims, g.shedding = true, true
	}
	c.Entitlement = s.entitlement(shape)
	return c
}

// conditionOnLeavers returns that of a single place which would fit a node once others' victims have gone, or nil if it has none.
// It seeks no victims while that is so, and only grounds against those that are leaving can give it their room.
func (s *search) conditionOnLeavers(n *placement.Node) *Condition {
	g, shape := &s.grounds, s.claim.Needs[0].Shape()
	if !s.anywhere || g.app.Gang() != nil || len(shape.Constraints()) > 0 || s.soon.AnyLender() {
		return nil
	}
	if s.follow(s.d.View(), g.root); s.memoFor(shape).claimants > fewClaimants {
		return nil
	}
	s.guarded, s.guards = s.guarded[:0], nil
	s.noteWhatSparesLeavers(n)
	s.guards.keep(s.soon, s.guarded)
	c := s.levelsToWatch()
	for _, pool := range s.soon.PoolsOf(g.app) {
		if pool.Bounded() { // victims for its quota might be on the node
			c.Queues = append(c.Queues, pool)
		}
	}
	return c
}

// levelsToWatch returns a Condition with the levels at which the claimant's own guarantees, or those of others, would give it more grounds.
func (s *search) levelsToWatch() *Condition {
	g, c := &s.grounds, &Condition{Shape: s.claim.Needs[0].Shape()}
	for i := range g.sides {
		c.DownTo = append(c.DownTo, g.betterLevels(&g.sides[i])...)
	}
	for _, guard := range s.guards {
		c.Above = append(c.Above, Level{guard.queue, units.Amount(guard.resource, guard.most), guard.counted})
	}
	return c
}

// betterLevels returns, for each resource in which a side is above its guarantee, the next use at which it would stand better.
func (g *grounds) betterLevels(s *side) (levels []Level) {
	for _, name := range s.over {
		bound, _ := s.queue.Queue().Guarantee().Get(name)
		asked, guaranteed := askedOf(g.needs, name), units.Raw(bound)
		most := guaranteed - asked
		if most < 0 {
			continue
		}
		if !g.narrow && slices.Contains(s.tooLarge, name) && g.hasGroundBeneath(s.queue, name) {
			most = guaranteed + maxShed*asked + maxShed - 1 // the use is above this, so it does not overflow
		}
		levels = append(levels, Level{s.queue, units.Amount(name, most), settled})
	}
	return levels
}
