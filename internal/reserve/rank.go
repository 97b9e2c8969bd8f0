package reserve

import (
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/rank"
)

// A standing is the part of an ask's place in its leaf that lasts. Shares and a plug-in's keys
// come and go with each start, and asks that went by them would take a reservation from each other for ever.
type standing struct {
	leaf     *backlog.Queue
	priority int32
	surplus  bool
	arrival  rank.Arrival
}

func standingOf(a *backlog.Ask) standing {
	return standing{a.App.Queue, a.Priority, a.Surplus, a.App.Arrival()}
}

// outranks reports whether work may take the room of a reservation.
func (ps *Promises) outranks(a, b standing) bool {
	switch {
	case a.leaf != b.leaf:
		return false
	case !a.leaf.Node.Rule.PriorityLast && a.priority != b.priority:
		return a.priority > b.priority
	case a.surplus != b.surplus:
		return b.surplus
	}
	return ps.GoesBySeniority(a.leaf) && a.arrival.Compare(b.arrival) < 0
}

// GoesBySeniority reports whether the earlier of two apps of one priority outranks the later in a leaf.
func (ps *Promises) GoesBySeniority(leaf *backlog.Queue) bool {
	return !leaf.Node.Rule.ByShare && !ps.policy.Ranked
}

// visitSeniors visits the asks that outrank a reservation.
func (ps *Promises) visitSeniors(p *Promise, visit func(*backlog.Ask)) {
	mayHaveOne := func(app *rank.Node) bool {
		best := standing{p.leaf, app.Priority, app.Last, app.Arrival}
		if p.leaf.Node.Rule.PriorityLast { // of apps that were submitted at one time, the earlier need not lead
			best.arrival.At--
		}
		return ps.outranks(best, p.standing)
	}
	ps.tree.VisitLeaders(p.leaf.Node, mayHaveOne, func(n *rank.Node) {
		if ask := backlog.AskOf(n); ps.outranks(standingOf(ask), p.standing) {
			visit(ask)
		}
	})
}
