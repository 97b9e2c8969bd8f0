package reserve

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/placement"
)

// followNode finds the reservations that a change to a node concerns.
func (ps *Promises) followNode(n *placement.Node, freed bool) {
	seen := ps.sight(n)
	_, lent := ps.lending[n.Index()]
	for h := range seen.Holds() {
		if p := ps.Of(h); p != nil {
			p.noteStale(n)
			ps.review(p)
			lent = true
		}
	}
	if lent {
		ps.toRelend = append(ps.toRelend, n)
	}
	state, _ := ps.view.State(n)
	for p := range ps.glances.concernedBy(state, n.Index()) {
		known := p.Outlook.Known()
		if !freed && !known && !p.watchesFills {
			continue
		}
		better, asGood := false, false
		// With a start, a node that was better than its own may come to be just as good.
		if freed || p.watchesFills || p.mayImprove || p.isTempted {
			better, asGood = p.compare(&seen)
		}
		if known && (asGood || p.countsOn(n)) {
			ps.review(p)
		}
		if better {
			if !p.isTempted {
				p.isTempted = true
				ps.tempted = append(ps.tempted, p)
			}
			p.temptedBy = noted(p.temptedBy, n)
		}
	}
}

// compare reports whether one of its places might be ready on a node sooner than it is, and whether one that
// has too few spare nodes might be ready there no later than is promised.
func (p *Promise) compare(n *sighting) (better, asGood bool) {
	for i := range p.kinds {
		k := &p.kinds[i]
		wantsSpare := p.Outlook.Known() && !k.hasSpareEnough
		switch outlook, fits := n.outlookFor(k.shape); {
		case !fits:
		case outlook.Sooner(k.worst):
			better = true
			asGood = asGood || wantsSpare && k.hold.Need().Member() != nil && n.hasRunOf(p.handle) // which it must not count on
		default:
			better = better || p.mayLeaveDomain && outlook.Sooner(p.worst())
			asGood = asGood || wantsSpare && !p.Outlook.Sooner(outlook)
		}
	}
	return better, asGood
}

// WakeTempted wakes the first in turn order of the owners that a freed node may suit, unless it comes after next, which may be nil.
// One node suits many and has room for few, so each waits to see whether it still does after the turns before its own.
func (ps *Promises) WakeTempted(next *backlog.Ask) (woken bool) {
	return len(ps.tempted) > 0 && ps.wakeFirstTempted(next)
}

func (ps *Promises) wakeFirstTempted(next *backlog.Ask) (woken bool) {
	var first *Promise
	var seen sighting
	for _, p := range ps.tempted { // apart from the list's own change, since a constraint may panic
		if len(p.temptedBy) == 0 {
			continue
		}
		ask := ps.askOf(p.holder)
		if next != nil && ps.tree.Compare(&ask.Node, &next.Node) > 0 {
			continue
		}
		if ps.dropWhatNoLongerTempts(p, &seen); len(p.temptedBy) > 0 {
			first, next = p, ask
		}
	}
	ps.tempted = slices.DeleteFunc(ps.tempted, func(p *Promise) bool {
		p.isTempted = len(p.temptedBy) > 0
		return !p.isTempted
	})
	if first != nil {
		ps.yieldTo(first)
		ps.waits.Wake(&next.Sleeper)
	}
	return first != nil
}

// dropWhatNoLongerTempts drops nodes until it finds one that may still suit a reservation.
func (ps *Promises) dropWhatNoLongerTempts(p *Promise, seen *sighting) {
	for last := len(p.temptedBy) - 1; last >= 0; last-- {
		if n := p.temptedBy[last]; seen.of != n {
			*seen = ps.sight(n)
		}
		if better, _ := p.compare(seen); better {
			return
		}
		p.temptedBy[last], p.temptedBy = nil, p.temptedBy[:last]
	}
}

// yieldTo has a reservation's next move look at the nodes that tempt it.
func (ps *Promises) yieldTo(p *Promise) {
	for _, n := range p.temptedBy {
		state, _ := ps.view.State(n)
		if !p.mayLeaveDomain || state.Node() == nil {
			continue
		}
		if value, labelled := state.Node().Label(p.bounds().Key()); labelled {
			if p.freedDomains == nil {
				p.freedDomains = map[string]bool{}
			}
			p.freedDomains[value] = true
		}
	}
	p.mayImprove, p.temptedBy = true, nil
}

// A sighting is of a node once its runs have ended. Many reservations are of one shape, so it keeps its last answer.
type sighting struct {
	placement.NodeState
	of      *placement.Node
	shape   *placement.Shape
	outlook placement.Outlook
	fits    bool
}

func (ps *Promises) sight(n *placement.Node) sighting {
	state, _ := ps.view.Assume(placement.RunsEnded).State(n)
	return sighting{NodeState: state, of: n}
}

func (s *sighting) outlookFor(shape *placement.Shape) (_ placement.Outlook, fits bool) {
	if shape != s.shape {
		if s.fits = s.Fits(shape); s.fits {
			s.outlook = s.Outlook(shape)
		}
		s.shape = shape
	}
	return s.outlook, s.fits
}

func (s *sighting) hasRunOf(app *placement.App) bool {
	for r := range s.Runs() {
		if r.Task() != nil && r.Task().App() == app {
			return true
		}
	}
	return false
}
