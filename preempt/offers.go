package preempt

import (
	"github.com/berth-scheduler/berth/placement"
)

// An offer is the best victim of one queue on one node.
type offer struct {
	payer *payer
	rank  rank
	node  *placement.Node
	// lowest is the lowest priority that the queue has there. It is below that of the rank if a leader has it.
	lowest int32
}

// offerOf returns a queue's among the offers of one node, or nil.
func offerOf(p *payer, offers []offer) *offer {
	for i := range offers {
		if offers[i].payer == p {
			return &offers[i]
		}
	}
	return nil
}

// A listing is an offer's place in the order of its queue. It is small, since the tree copies it at each step.
type listing struct {
	rank
	node int
}

func (o *offer) listing() listing { return listing{o.rank, o.node.Index()} }

func listedBefore(a, b listing) bool { return a.before(b.rank) || a.rank == b.rank && a.node < b.node }

func (p *payer) list(l listing) {
	if p.offers.ReplaceOrInsert(l); p.offers.Len() == 1 || listedBefore(l, p.best) {
		p.best = l
	}
}

func (p *payer) unlist(l listing) {
	if p.offers.Delete(l); l == p.best {
		p.best, _ = p.offers.Min()
	}
}

func compareOffers(a, b offer) int {
	if c := a.rank.compare(b.rank); c != 0 {
		return c
	}
	return a.node.Index() - b.node.Index()
}

// withBest adds a victim to the offers of a node, which keep only the best of each queue.
func withBest(offers []offer, p *payer, r rank, n *placement.Node) []offer {
	o := offerOf(p, offers)
	if o == nil {
		return append(offers, offer{p, r, n, r.priority()})
	}
	if o.lowest = min(o.lowest, r.priority()); r.before(o.rank) {
		o.rank = r
	}
	return offers
}

// visitOffers visits those of a queue, best first, until visit returns false.
func (x *victimIndex) visitOffers(p *payer, visit func(*offer) bool) {
	p.offers.Ascend(func(l listing) bool { return visit(x.offerAt(p, l)) })
}

func (x *victimIndex) offerAt(p *payer, l listing) *offer { return offerOf(p, x.nodes[l.node].offers) }

// replaceOffers gives a node others. Only those of touched queues may differ.
func (x *victimIndex) replaceOffers(index int, offers []offer) {
	isAmong := func(o *offer, others []offer) bool {
		other := offerOf(o.payer, others)
		return other != nil && other.rank == o.rank
	}
	old := x.nodes[index].offers
	for i := range old {
		if o := &old[i]; o.payer.touched && !isAmong(o, offers) {
			o.payer.unlist(o.listing())
		}
	}
	for i := range offers {
		if o := &offers[i]; o.payer.touched && !isAmong(o, old) {
			o.payer.list(o.listing())
		}
	}
	x.nodes[index].offers = append(x.nodes[index].offers[:0], offers...)
}
