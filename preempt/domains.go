package preempt

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// maxDomains is how many plans are compared at each level of a gang's topology.
const maxDomains = 8

// A quote is a plan that was written and undone.
type quote struct {
	taken []unit
	seats []place
	cost  cost
}

// stance says whether the claimant holds out for its narrowest level.
func (c *Claim) stance(d *placement.Draft) seat.Stance {
	return seat.StanceOf(d.View(), c.Needs[0].App(), c.Needs[0].Task, d.Now())
}

// findIn writes the cheapest plan that it finds with a scope, in any domain.
func (s *search) findIn(scope scope) (found bool) {
	s.grounds.scope, s.seats = scope, slots.Emptied(s.seats)
	levels := s.counter.Levels(s.d.View(), placement.EmptyCluster, &seat.Wanted{Needs: s.claim.Needs}, s.stance)
	required := levels[len(levels)-1]
	if len(levels) == 1 && len(required) == 1 {
		return s.tryIn(required[0])
	}
	best := s.cheapestIn(s.likeliestFirst(required), nil)
	if best == nil {
		return false
	}
	for _, preferred := range levels[:len(levels)-1] {
		if best.cost.strewn > 0 {
			preferred = s.likeliestFirst(preferred)
			best = s.cheapestIn(preferred[:min(len(preferred), 2*maxDomains)], best)
		}
	}
	return s.write(best)
}

// quote describes the plan that is in the draft.
func (s *search) quote() *quote {
	q := &quote{slices.Clone(s.taken), slices.Clone(s.seats), costOf(s.taken)}
	q.cost.strewn = s.strewn()
	return q
}

// write puts a plan back into the draft.
func (s *search) write(q *quote) (written bool) {
	start := s.d.Mark()
	s.taken = q.taken
	s.evictAll(s.taken)
	if written = s.earmarkAll(q.seats); !written { // a constraint has changed its mind
		s.d.Undo(start)
	}
	return written
}

// cheapestIn returns the best of a quote, which may be nil, and those for the first domains that have one.
func (s *search) cheapestIn(domains []placement.Selector, best *quote) *quote {
	for plans := 0; plans < maxDomains && len(domains) > 0; domains = domains[1:] {
		start := s.d.Mark()
		if found := s.tryIn(domains[0]); !found {
			continue
		}
		plans++
		if q := s.quote(); best == nil || q.cost.less(best.cost) {
			best = q
		}
		s.d.Undo(start)
	}
	return best
}

// likeliestFirst is given domains with the roomiest first. If they are too many to compare,
// it brings forward those that have the best victims.
func (s *search) likeliestFirst(domains []placement.Selector) []placement.Selector {
	if len(domains) <= maxDomains {
		return domains
	}
	const roomiest = maxDomains / 2
	s.survey()
	s.knowsIdeals = false
	s.rankPayers()
	domains = slices.Clone(domains)
	front, looks := roomiest, maxMisleading
	bringForward := func(n *placement.Node) (goOn bool) {
		if i := slices.IndexFunc(domains[front:], func(d placement.Selector) bool { return d.Matches(n) }); i >= 0 {
			likely := domains[front+i]
			copy(domains[front+1:], domains[front:front+i])
			domains[front], front = likely, front+1
		}
		looks--
		return front < maxDomains && looks > 0
	}
	goOn := true
	for n := range s.stalledNodes {
		goOn = goOn && bringForward(n)
	}
	for p := range s.payersInOrder {
		if !goOn {
			break
		}
		s.index.visitOffers(p, func(o *offer) bool {
			goOn = goOn && bringForward(o.node)
			return goOn
		})
	}
	return domains
}

// fewNodesOf returns the nodes of a domain, or nil if it is the whole cluster or large.
func (s *search) fewNodesOf(domain placement.Selector) []*placement.Node {
	if len(domain) == 0 {
		return nil
	}
	var nodes []*placement.Node
	for _, key := range slices.Sorted(maps.Keys(domain)) {
		nodes = nodes[:0]
		looks := 0
		for n := range s.soon.Domain(key, domain[key][0]) {
			if looks++; looks > maxMisleading {
				break
			}
			if domain.Matches(n.Node()) {
				nodes = append(nodes, n.Node())
			}
		}
		if looks <= maxMisleading {
			return nodes
		}
	}
	return nil
}

// offersOf visits a queue's offers in the domain, best first, until visit returns false. It keeps to a list of nodes, if that is not nil.
func (s *search) offersOf(p *payer, among []*placement.Node, visit func(*offer) bool) {
	if among == nil {
		s.index.visitOffers(p, func(o *offer) bool { return !s.domain.Matches(o.node) || visit(o) })
		return
	}
	var offers []offer
	for _, n := range among {
		if o := offerOf(p, s.index.nodes[n.Index()].offers); o != nil {
			offers = append(offers, *o)
		}
	}
	slices.SortFunc(offers, compareOffers)
	for i := range offers {
		if !visit(&offers[i]) {
			return
		}
	}
}
