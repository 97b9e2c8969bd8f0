package reserve

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
)

// refresh works one reservation out again, and wakes its owner if that may now do otherwise.
func (ps *Promises) refresh(p *Promise) {
	var own []*placement.Hold
	if !p.app.Removed && ps.askOf(p.holder) != nil {
		own = holds.Own(ps.view, p.handle, p.task)
	}
	if len(own) == 0 || own[0].Kind() != placement.Reservation {
		ps.drop(p)
		return
	}
	ask := ps.askOf(p.holder)
	next, before := &ps.scratch[0], &ps.scratch[1]
	defer clear(ps.scratch[:])
	*next = Promise{holder: p.holder, holds: own, site: ps.policy.SiteOf(ask)}
	sameHolds := ps.survey(next, p) // plug-ins are asked before anything is changed
	*before = *p

	p.Outlook, p.holds, p.waits, p.kinds, p.site, p.deadline = next.Outlook, own, next.waits, next.kinds, next.site, next.deadline
	p.staleNodes, p.allStale, ps.spareWaits = nil, false, before.waits
	if now := standingOf(ask); !sameHolds || before.allStale || now != p.standing {
		p.underLimit = slices.ContainsFunc(p.app.Pools, (*placement.Pool).Bounded)
		ps.takePlaceInLeaf(p, now, before)
	}
	p.overdrawn = p.underLimit && slices.ContainsFunc(p.app.Pools, ps.isOverdrawn)
	ps.chooseWhatToWatch(p)
	ps.glances.put(p)
	if !lendAlike(before, p) {
		ps.loansChanged(p)
	}

	mustLookAgain := before.allStale || p.watchesAll || p.mayLeaveDomain != before.mayLeaveDomain || p.site.Stance.HoldsOut() != before.site.Stance.HoldsOut() ||
		slices.ContainsFunc(p.kinds, func(k kind) bool {
			old := before.kindOf(k.hold)
			return old == nil || old.worst.Sooner(k.worst) || !sameDomain(ps.view, old.hold, k.hold, &p.site)
		})
	p.anyDomain = p.anyDomain || mustLookAgain
	for i := 0; i < len(own) && !mustLookAgain; i++ {
		mustLookAgain = p.waits[i] != (placement.Outlook{}) && before.isStale(own[i].Node()) && hasOtherDevices(ps.view, own[i])
	}
	p.mayImprove = p.mayImprove || mustLookAgain
	isReady := func(p *Promise) bool { return p.Outlook == placement.Outlook{} }
	if mustLookAgain || isReady(p) != isReady(before) || !ps.Expiry(p).Equal(ps.Expiry(before)) {
		ps.waits.Wake(&ask.Sleeper)
	}
}

// survey works out when a reservation's holds will be ready, and where else they could be. It takes over what still stands of the last time.
func (ps *Promises) survey(p, last *Promise) (sameHolds bool) {
	p.waits, ps.spareWaits = slots.Extend(ps.spareWaits[:0], len(p.holds)-1), nil
	sameHolds = len(p.holds) == len(last.holds)
	var deadline time.Time
	var k *kind
	for i, h := range p.holds {
		isKnown := i < len(last.holds) && (last.holds[i] == h || last.holds[i].ID() == h.ID() && last.holds[i].Shape() == h.Shape())
		sameHolds, deadline = sameHolds && isKnown, timers.Later(deadline, h.Deadline())
		if h.Node() == nil {
			continue
		}
		if isKnown && !last.isStale(h.Node()) && !ps.policy.Windows.Any() {
			p.waits[i] = last.waits[i]
		} else {
			p.waits[i] = ps.view.OutlookOnNode(h)
		}
		if k == nil || !alike(k.hold, h) {
			if k = p.kindOf(h); k == nil {
				p.kinds = append(p.kinds, kind{hold: h, shape: h.Need().Shape()})
				k = &p.kinds[len(p.kinds)-1]
			}
		}
		if k.places++; p.waits[i] == (placement.Outlook{}) {
			continue
		}
		if p.Outlook = p.Outlook.And(p.waits[i]); k.worst.Sooner(p.waits[i]) {
			k.worst = p.waits[i]
		}
	}
	p.deadline, p.Outlook = deadline, ps.view.AfterWindows(p.holds[0], p.Outlook.And(ps.view.OutlookUnderLimits(p.holds[0])))
	for i := 0; i < len(p.kinds) && p.Outlook.Known(); i++ {
		ps.findSpare(p, &p.kinds[i])
	}
	return sameHolds
}

// maxStale is how many of a reservation's nodes may change before it is quicker to look at all.
const maxStale = 8

func (p *Promise) noteStale(n *placement.Node) {
	if len(p.staleNodes) <= maxStale {
		p.staleNodes = noted(p.staleNodes, n)
	}
}

func (p *Promise) isStale(n *placement.Node) bool {
	for _, stale := range p.staleNodes {
		if stale.Index() == n.Index() {
			return true
		}
	}
	return p.allStale || len(p.staleNodes) > maxStale
}

func (ps *Promises) findSpare(p *Promise, k *kind) {
	most := 0
	for n, outlook := range ps.reserver.elsewhere(ps.view, k.hold, &p.site) {
		if p.Outlook.Sooner(outlook) {
			return
		}
		if outlook.Sooner(k.worst) {
			continue
		}
		state, _ := ps.view.State(n)
		copies := min(state.At(p.Outlook.Until, k.hold.Need()).Copies(k.hold.Shape()), k.places)
		if k.spare == nil {
			k.spare = map[int]int{}
		}
		k.spare[n.Index()], k.slack, most = copies, k.slack+copies, max(most, copies)
		if k.hasSpareEnough = k.slack-most >= k.places; k.hasSpareEnough {
			return
		}
	}
}

func sameDomain(v placement.View, a, b *placement.Hold, site *Site) bool {
	return a == b || maps.EqualFunc(domainOf(v, a, site), domainOf(v, b, site), slices.Equal)
}

func (ps *Promises) chooseWhatToWatch(p *Promise) {
	first := p.holds[0]
	p.mayLeaveDomain = p.task == nil && p.bounds().Key() != "" && !hasFellows(ps.view, first.Need()) &&
		ps.view.HoldCount(p.handle, placement.Placeholder) == 0 && !slices.ContainsFunc(p.holds, func(h *placement.Hold) bool { return h.Node() == nil })
	// Unequal places are found by a heuristic.
	p.watchesFills, p.watchesAll = false, len(p.kinds) > 0 && p.site.Custom || len(p.kinds) > 1 && p.mayLeaveDomain
	p.watchesAll = p.watchesAll || ps.isNearAWindow(p) // the look at a freed node takes no notice of windows
	for i := range p.kinds {
		p.watchesAll = p.watchesAll || p.mayLeaveDomain && p.kinds[i].hold.Group().Require() != "" // as is a group's domain
		for _, c := range p.kinds[i].shape.Constraints() {
			p.watchesFills = true
			p.watchesAll = p.watchesAll || p.mayLeaveDomain || c.Scope == placement.ScopeDomain || c.Scope == placement.ScopeCluster
		}
	}
}
