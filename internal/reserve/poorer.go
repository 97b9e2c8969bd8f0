package reserve

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// A queue that is above its share reserves no nodes for which a poorer sibling waits. Each leaf with a backlog
// would otherwise have a reservation at all times, and room would go round the leaves whatever their weights.

// A bid is that of a queue, for work beneath it, for a set of nodes.
type bid struct {
	queue *backlog.Queue
	nodes *reach
}

// outbid has the bids on which asks sleep, each with a head that is in its way.
type outbid struct {
	rivals map[bid]*rival
	// They were all in the way when the backlog had been reshared so often. Since then, a head or a node may have changed.
	reshares                 uint64
	headChanged, nodeChanged bool
}

// A rival is a head that was in the way of a bid when the bid's queue and its siblings had been reshared so often.
type rival struct {
	*ticket
	reshares uint64
	// underALimit says that work anywhere may keep it from starting.
	underALimit bool
}

func (l *Line) noteRival(r *rival, b bid, t *ticket) {
	*r = rival{t, b.queue.Parent.Reshares(), slices.ContainsFunc(t.ask.App.Pools, (*placement.Pool).Bounded)}
}

// RicherQueue returns that of an ask's queues which must leave the nodes to a poorer sibling, or nil.
// When it no longer must, the Line tells the waits that a rival of that queue has gone.
func (l *Line) RicherQueue(a *backlog.Ask, key LaneKey) *placement.Pool {
	for q := a.App.Queue; q != nil; q = q.Parent {
		b := bid{q, key.reach}
		known := l.outbid.rivals[b]
		head := l.rivalOf(b, known)
		if head == nil {
			continue
		}
		if known == nil {
			known = new(rival)
			l.outbid.rivals[b] = known
			b.nodes.uses++
		}
		l.noteRival(known, b, head)
		return q.Pool
	}
	return nil
}

// rivalOf returns a head that is in the way of a bid, or nil. The one that is tried first may be nil.
func (l *Line) rivalOf(b bid, likely *rival) *ticket {
	if !l.promises.backlog.IsAboveItsShare(b.queue) {
		return nil
	}
	if likely != nil && l.outbids(likely.ticket, b) {
		return likely.ticket
	}
	for _, leaf := range l.leaves { // any will do, so the order does not matter
		for _, n := range leaf.lanes {
			if n.first != nil && l.outbids(n.first, b) {
				return n.first
			}
		}
	}
	return nil
}

func (l *Line) outbids(t *ticket, b bid) bool {
	if !t.Head {
		return false
	}
	sibling := t.ask.App.Queue
	for sibling != nil && sibling.Parent != b.queue.Parent {
		sibling = sibling.Parent
	}
	goesFirst := sibling != nil && sibling.Node.Key < b.queue.Node.Key && l.tree.Compare(sibling.Node, b.queue.Node) < 0
	return goesFirst && l.reaches.overlap(b.nodes, t.Key.reach) && l.promises.policy.LacksOnlyNodes(t.ask)
}

// reviewBids wakes the asks of each bid that no longer has a rival.
func (l *Line) reviewBids() {
	o, reshares := &l.outbid, l.promises.backlog.Reshares()
	if !o.headChanged && !o.nodeChanged && o.reshares == reshares {
		return
	}
	allInDoubt := o.nodeChanged || l.promises.view.AnyLender()
	o.headChanged, o.nodeChanged, o.reshares = false, false, reshares
	for b, known := range o.rivals {
		if !allInDoubt && known.reshares == b.queue.Parent.Reshares() && known.Head && !known.underALimit {
			continue
		}
		if head := l.rivalOf(b, known); head != nil {
			l.noteRival(known, b, head)
			continue
		}
		delete(o.rivals, b)
		b.nodes.uses--
		l.waits.PoolsChanged([]*placement.Pool{b.queue.Pool}, waits.RivalGoes)
	}
}

// setHead notes whether a ticket's turn has found it to be the first of its lane.
func (t *ticket) setHead(head bool) {
	if t.Head && !head {
		t.line.outbid.headChanged = true
	}
	t.Head = head
}
