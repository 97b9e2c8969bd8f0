package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// A payer is a queue that has runs or holds on nodes, and so may have to give some up.
type payer struct {
	queue  *placement.Pool
	offers *btree.BTreeG[listing]
	nodes  int // on which it has anything
	reach  int // see reachOf

	standing              *standing
	touched, newlyExposed bool
	listed                bool // among the borrowers, in the slot
	slot                  int
	stock                 stock // has no map unless fair share could take its work

	// yields is the last answer of mayReclaimFrom, for an entitlement and a length of the index's log.
	judgedFor *Entitlement
	judgedAt  int
	yields    bool

	// While a place is sought.
	surveyed    uint64 // the last survey that found that the claimant may take from it
	tier        tier
	best        offer
	reclaimable bool       // or else the claimant has a ground against it only as a borrower
	share       fair.Share // of its side, for rankSharers
	// judged has a bit for each contest that hasGround was asked about, and exposed for those in which there is one.
	judged, exposed uint64
}

// A tier says who pays first.
type tier int32

const (
	idleTier       tier = iota + 1      // reservations and stalled gangs, which do no work
	owingTier                           // queues that would be nearer to their ideal shares for giving a place. Each will have to
	aboveIdealTier                      // others that are above those
	borrowerTier                        // other queues that borrow
	sharingTier                         // and those after it: queues from which the claimant takes as a borrower itself
	ownTier        tier = math.MaxInt32 // the claimant's own leaf
)

// borrows reports whether the queue is above its guarantee, or has none. Apps in a parent count as a child that has none.
func (p *payer) borrows() bool { return p.reach < p.queue.Queue().Depth() || !p.queue.Queue().IsLeaf() }

func byPath(a, b *payer) int { return cmp.Compare(a.queue.Queue().Path(), b.queue.Queue().Path()) }

// survey finds the queues that the claimant may take from in some contest, as the draft stands, in no particular order.
func (s *search) survey() {
	s.follow(s.d.View(), s.grounds.root)
	s.surveys++
	s.payers, s.ranked = s.payers[:0], false
	clear(s.refuges)
	for p := range s.debtors {
		if p.offers.Len() > 0 && !p.queue.Queue().Protected() {
			p.surveyed, s.payers = s.surveys, append(s.payers, p)
			p.judged, p.exposed = 0, 0
		}
	}
}

// debtors yields the queues against which the claimant has a ground in some contest, protected or not.
func (s *search) debtors(yield func(*payer) bool) {
	g := &s.grounds
	levels := slots.Extend(make([]level, 0, 8), g.leaf.Queue().Depth())
	for i := 0; (g.reclaims || s.sharesRuns()) && i < len(s.standings.borrowers); i++ {
		p := s.standings.borrowers[i]
		shared := sharedAncestor(g.leaf, p.queue)
		depth := shared.Queue().Depth()
		l := &levels[depth]
		if !l.known {
			*l = s.levelAt(shared)
		}
		p.reclaimable = l.reclaims
		hasAGround := l.reclaims || l.outranks || (l.sharesFairly && s.isRichEnough(p, shared, l.share))
		if hasAGround && p.reach <= depth && !yield(p) {
			return
		}
	}
	if own := s.index.queues[g.leaf]; own != nil && g.byPriority {
		yield(own)
	}
}

// A level is the claimant's grounds against all with which it shares one ancestor.
type level struct {
	known                            bool
	reclaims, outranks, sharesFairly bool
	share                            fair.Share // that its own side would have with the claim
}

func (s *search) levelAt(shared *placement.Pool) level {
	g := &s.grounds
	l := level{known: true, reclaims: g.reclaims && g.mayReclaimAt(shared, s.claim.Needs)}
	if !s.sharesRuns() || !g.sharesAt(shared) {
		return l
	}
	if l.outranks = shared.Queue().CrossQueuePreemption(); !l.outranks {
		l.sharesFairly = true
		l.share = weightedShare(s.soon.Assume(settled), s.capacity(), sideBeneath(g.leaf, shared), s.claim.Needs[len(s.seats):], 1)
	}
	return l
}

// sharesRuns reports whether the claimant may take more than reservations as a borrower.
func (s *search) sharesRuns() bool { return s.grounds.shares && s.fairBound == nil }

// mayPay reports whether a queue is among the payers.
func (s *search) mayPay(p *payer) bool { return p.surveyed == s.surveys }

// rankPayers gives the payers their tiers, and sorts them by those and then by their best victims.
//
// Ideal shares are worked out once for each attempt, from the state in which it first has a choice.
// Any that were kept from an earlier one would make the victims depend on what was tried before.
func (s *search) rankPayers() {
	if s.ranked {
		return
	}
	s.ranked = true
	others := s.payers
	if last := len(others) - 1; last >= 0 && others[last].queue == s.grounds.leaf {
		others[last].tier, others = ownTier, others[:last]
	}
	slices.SortFunc(others, func(a, b *payer) int { return compareBools(b.reclaimable, a.reclaimable) })
	debtors := others
	if i := slices.IndexFunc(others, func(p *payer) bool { return !p.reclaimable }); i >= 0 {
		debtors = others[:i]
		s.rankSharers(others[i:])
	}
	v := s.d.View().Assume(settled)
	if s.ideals == nil && len(debtors) > 1 {
		s.ideals = new(s.findIdeals(v))
	}
	for _, p := range debtors {
		if p.tier = owingTier; len(debtors) > 1 {
			p.tier = s.tierOf(v, p.queue)
		}
	}
	for _, p := range others {
		best, _ := p.offers.Min()
		p.best = *s.index.offerAt(p, best)
	}
	slices.SortFunc(others, func(a, b *payer) int {
		if a.tier != b.tier {
			return cmp.Compare(a.tier, b.tier)
		}
		return compareOffers(a.best, b.best)
	})
}

func (s *search) tierOf(v placement.View, queue *placement.Pool) tier {
	t, place := borrowerTier, s.claim.Needs[0].Shape().Demand()
	for total := range s.capacity().All() {
		above := units.Raw(s.finer(v.Taken(queue, total.Name()))) - s.ideals.ideal(queue.Queue().Path(), total.Name())
		switch asked := units.Raw(s.finer(place.Get(total.Name()))); {
		case asked > 0 && above > asked/2:
			return owingTier
		case above > 0:
			t = aboveIdealTier
		}
	}
	return t
}
