package reserve

import (
	"math/big"
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/placement"
)

// A Bar is what an ask must not reserve, because others wait to. Without it, leaves
// that never let go of their reservations at one instant would keep a large gang from ever making its own.
type Bar struct {
	Nodes Nodes
	// AllNodes says that Nodes has all that it could use. Limit is one of its limits under which it must not reserve, or nil.
	AllNodes bool
	Limit    *placement.Pool
}

// BarFor returns what is barred to an ask, whose own reservation may be nil. It asks binds which pools its next would be charged to.
//
// Reservations that have their quota and lack only nodes come first, in the order in which they were made.
// Then come those who are held up, in turn order.
func (l *Line) BarFor(a *backlog.Ask, key LaneKey, own *Promise, binds func(*placement.Pool) bool) (bar Bar) {
	var barring []*reach
	isNew := func(r *reach) bool { return !slices.Contains(barring, r) && l.reaches.overlap(key.reach, r) }
	isAheadOfAll := own != nil && own.lacksOnlyNodes()
	for _, p := range l.promises.all {
		isEarlier := p.lacksOnlyNodes() && (!isAheadOfAll || p.holds[0].ID() < own.holds[0].ID())
		if isEarlier && !l.promises.outranks(standingOf(a), p.standing) && isNew(p.reach) {
			barring = append(barring, p.reach)
		}
	}
	for i := 0; i < len(l.heldUp) && !isAheadOfAll; i++ {
		switch t := l.heldUp[i]; {
		case t.Limit == nil:
			if isNew(t.Key.reach) && l.tree.Compare(&t.ask.Node, &a.Node) < 0 {
				barring = append(barring, t.Key.reach)
			}
		case slices.Contains(a.App.Pools, t.Limit) && binds(t.Limit) && l.tree.Compare(&t.ask.Node, &a.Node) < 0:
			if bar.Limit == nil || slices.Index(a.App.Pools, t.Limit) < slices.Index(a.App.Pools, bar.Limit) {
				bar.Limit = t.Limit
			}
		}
	}
	if len(barring) == 0 {
		return bar
	}
	bar.Nodes.bits = new(big.Int)
	for _, r := range barring {
		bar.Nodes.bits.Or(bar.Nodes.bits, l.reaches.nodesOf(r).bits)
	}
	bar.AllNodes = new(big.Int).AndNot(l.reaches.nodesOf(key.reach).bits, bar.Nodes.bits).Sign() == 0
	return bar
}

func (p *Promise) lacksOnlyNodes() bool {
	return len(p.kinds) == 0 && !p.isPersonal() && p.Outlook == placement.Outlook{}
}
