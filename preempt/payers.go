package preempt

import (
	"cmp"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/internal/fair"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// A payer is a queue that has runs or holds on nodes, and so may have to give some up.
type payer struct {
	queue  *placement.Pool
	offers *btree.BTreeG[listing]
	best   listing // the first of those, if it has any
	nodes  int     // on which it has anything
	reach  int     // the depth of the highest ancestor beneath which its side borrows all the way, or its own if it does not

	standing              *standing
	touched, newlyExposed bool
	listed                bool // among the borrowers, by what was then its best
	listedBy              listing
	stock                 stock // has no map unless fair share could take its work

	// yields is the last answer of mayReclaimFrom, for an entitlement and a length of the index's log.
	judgedFor *Entitlement
	judgedAt  int
	yields    bool

	// While a place is sought.
	surveyed    uint64 // the last survey that has looked at it
	mayPay      bool
	reclaimable bool       // or else the claimant has a ground against it only as a borrower
	tier        tier       // 0 until it is known
	share       fair.Share // of its side, for rankSharers
	// judged has a bit for each contest that hasGround was asked about, and exposed for those in which there is one.
	judged, exposed uint64
}

// borrows reports whether the queue is above its guarantee, or has none. Apps in a parent count as a child that has none.
func (p *payer) borrows() bool { return p.reach < p.queue.Queue().Depth() || !p.queue.Queue().IsLeaf() }

func byPath(a, b *payer) int { return cmp.Compare(a.queue.Queue().Path(), b.queue.Queue().Path()) }

// survey begins to find out, as the draft stands, which queues the claimant may take from. Thousands
// may borrow and the first few will do, so each is looked at only when it is met.
func (s *search) survey() {
	s.follow(s.d.View(), s.grounds.root)
	s.surveys++
	s.levels, s.ranked = slots.Extend(slots.Emptied(s.levels), s.grounds.leaf.Queue().Depth()), false
	clear(s.refuges)
}

// mayPay reports whether the claimant may take from a queue in some contest. No trial may be under way.
func (s *search) mayPay(p *payer) bool {
	if p.surveyed != s.surveys {
		p.surveyed, p.tier, p.judged, p.exposed = s.surveys, 0, 0, 0
		p.mayPay = !p.queue.Queue().Protected() && s.isDebtor(p)
	}
	return p.mayPay
}

// isDebtor is mayPay if no queue were protected.
func (s *search) isDebtor(p *payer) bool {
	g := &s.grounds
	switch {
	case p.offers.Len() == 0:
		return false
	case p.queue == g.leaf:
		return g.byPriority
	case !p.listed || !s.takesFromOthers():
		return false
	}
	shared := sharedAncestor(g.leaf, p.queue)
	depth := shared.Queue().Depth()
	l := &s.levels[depth]
	if !l.known {
		*l = s.levelAt(shared)
	}
	p.reclaimable = l.reclaims
	return p.reach <= depth && (l.reclaims || l.outranks || (l.sharesFairly && s.isRichEnough(p, shared, l.share)))
}

func (s *search) takesFromOthers() bool { return s.grounds.reclaims || s.sharesRuns() }

// payers yields the queues that may pay: others by their best victims, and then the claimant's own.
func (s *search) payers(yield func(*payer) bool) {
	goOn := true
	if s.takesFromOthers() {
		s.standings.borrowers.Ascend(func(p *payer) bool {
			goOn = p.queue == s.grounds.leaf || !s.mayPay(p) || yield(p)
			return goOn
		})
	}
	if own := s.ownPayer(); goOn && own != nil {
		yield(own)
	}
}

// ownPayer returns the claimant's leaf if that may pay, or nil.
func (s *search) ownPayer() *payer {
	if !s.grounds.byPriority {
		return nil
	}
	if own := s.index.queues[s.grounds.leaf]; own != nil && s.mayPay(own) {
		return own
	}
	return nil
}

// hasPayers reports whether at least so many pass a test.
func (s *search) hasPayers(least int, test func(*payer) bool) bool {
	for p := range s.payers {
		if test(p) {
			if least--; least == 0 {
				return true
			}
		}
	}
	return false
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
