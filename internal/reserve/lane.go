package reserve

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/waits"
)

type leafLine struct {
	queue *backlog.Queue
	lanes map[LaneKey]*lane
	flags [waits.Flags]bool // which of them a lane has
}

type lane struct {
	leaf    *leafLine
	key     LaneKey
	tickets []*ticket
	first   *ticket // in turn order, as of the last call of Settle
	changed bool
	// A crowded lane has a flag with which the turn order finds its first. It is -1 until then, and while none is free.
	flag int
}

// crowd is how many asks make a lane worth a flag.
const crowd = 4

func (n *lane) mark() rank.Marks {
	if n == nil || n.flag < 0 {
		return rank.Marks{}
	}
	return waits.Flag(n.flag)
}

// A ticket is where a sleeping ask stands.
type ticket struct {
	Stand
	line  *Line
	ask   *backlog.Ask
	lane  *lane // nil unless it is InLane
	index int   // among the lane's tickets
}

func ticketOf(a *backlog.Ask) *ticket {
	t, _ := a.Ticket.(*ticket)
	return t
}

// Slept notes where an ask stands as it goes to sleep, and returns the flag that it must have meanwhile.
func (l *Line) Slept(a *backlog.Ask, stand Stand) rank.Marks {
	t := ticketOf(a)
	if t != nil && (t.Key != stand.Key || t.InLane != stand.InLane || !stand.InLane && !stand.HeldUp) {
		t.Cancel()
		t = nil
	}
	if !stand.InLane && !stand.HeldUp {
		return rank.Marks{}
	}
	if t == nil {
		t = &ticket{Stand: Stand{Key: stand.Key, InLane: stand.InLane}, line: l, ask: a}
		a.Ticket = t
		stand.Key.reach.uses++
		if stand.InLane {
			l.join(t)
		}
	}
	if t.Limit != stand.Limit {
		t.setHeldUp(false)
	}
	t.setHeldUp(stand.HeldUp)
	t.setHead(stand.Head)
	t.Stand = stand
	if stand.Head {
		t.lane.setFirst(t)
	}
	return t.lane.mark()
}

func (t *ticket) setHeldUp(heldUp bool) {
	l := t.line
	switch {
	case heldUp == t.HeldUp:
	case heldUp:
		l.heldUp = append(l.heldUp, t)
	default:
		l.heldUp = slices.DeleteFunc(l.heldUp, func(other *ticket) bool { return other == t })
	}
	t.HeldUp = heldUp
}

// setFirst makes a ticket the first. What the last one's turn found out no longer counts.
func (n *lane) setFirst(t *ticket) {
	if old := n.first; old != nil && old != t {
		old.setHeldUp(false)
		old.setHead(false)
	}
	n.first = t
}

func (l *Line) join(t *ticket) {
	q := t.ask.App.Queue
	leaf := l.leaves[q]
	if leaf == nil {
		leaf = &leafLine{queue: q, lanes: map[LaneKey]*lane{}}
		l.leaves[q] = leaf
	}
	n := leaf.lanes[t.Key]
	if n == nil {
		n = &lane{leaf: leaf, key: t.Key, flag: -1}
		leaf.lanes[t.Key] = n
	}
	t.lane, t.index, n.tickets = n, len(n.tickets), append(n.tickets, t)
	// Beneath a parent, in which a reload has left apps, other lanes have the same flags.
	if n.flag >= 0 || len(n.tickets) < crowd || !q.Pool.Queue().IsLeaf() {
		return
	}
	if n.flag = slices.Index(leaf.flags[:], false); n.flag >= 0 {
		leaf.flags[n.flag] = true
		for _, other := range n.tickets {
			l.tree.SetMarks(&other.ask.Node, other.ask.Marks().With(n.mark()))
		}
	}
}

// Cancel takes the ask out of the line. Its flag is the caller's to clear.
func (t *ticket) Cancel() {
	t.setHeldUp(false)
	t.setHead(false)
	t.ask.Ticket = nil
	t.Key.reach.uses--
	n := t.lane
	if n == nil {
		return
	}
	last := len(n.tickets) - 1
	n.tickets[t.index], n.tickets[last].index = n.tickets[last], t.index
	n.tickets[last], n.tickets = nil, n.tickets[:last]
	if n.first == t {
		n.first = nil
		t.line.review(n)
	}
	if last > 0 {
		return
	}
	if n.flag >= 0 {
		n.leaf.flags[n.flag] = false
	}
	if delete(n.leaf.lanes, n.key); len(n.leaf.lanes) == 0 {
		delete(t.line.leaves, n.leaf.queue)
	}
}

func (l *Line) review(n *lane) {
	if n != nil && !n.changed {
		n.changed, l.changed = true, append(l.changed, n)
	}
}

func (l *Line) reviewAll(leaf *leafLine) {
	for _, n := range leaf.lanes {
		l.review(n)
	}
}

// Settle wakes each ask that has come to the head of its lane, or need no longer leave nodes to the poorer. Turn order must be up to date.
func (l *Line) Settle() {
	if len(l.changed) > 0 {
		l.reviewLanes()
	}
	if len(l.outbid.rivals) > 0 {
		l.reviewBids()
	}
}

func (l *Line) reviewLanes() {
	for _, n := range l.changed {
		if n.changed = false; len(n.tickets) == 0 {
			continue
		}
		n.setFirst(l.findFirst(n))
		if !n.first.Head && !n.first.ask.Out() {
			l.waits.Wake(&n.first.ask.Sleeper)
		}
	}
	l.changed = slots.Emptied(l.changed)
	l.reaches.sweep()
}

func (l *Line) findFirst(n *lane) *ticket {
	if n.flag >= 0 {
		return ticketOf(backlog.AskOf(l.tree.First(n.leaf.queue.Node, n.mark(), nil)))
	}
	return slices.MinFunc(n.tickets, func(a, b *ticket) int { return l.tree.Compare(&a.ask.Node, &b.ask.Node) })
}
