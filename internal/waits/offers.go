package waits

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// sized is the part of a gate whose sleepers each wait for room for their own size, on a node or under a limit.
// None of them fits anywhere but in its offers.
type sized struct {
	least, most rank.Size // bound the sizes of its sleepers
	offering    bool
	// nodes have changed since the gate last had no offers. Each may have less room by now.
	nodes []nodeRoom
	// rooms are the largest that there are now.
	rooms []rank.Size
	// declined are sleepers whose turn has found those of no use. They do without the gate's mark until it has more.
	declined []*Sleeper
}

type nodeRoom struct {
	node *placement.Node
	most rank.Size
}

// maxNodes bounds the memory of a gate while no pass is ever completed.
const maxNodes = 1 << 17

// A look is at the rooms on a node for a family. The classes of the family mostly ask in a row.
type look struct {
	node   *placement.Node
	family *family
	assume placement.Assumption
	leaf   *placement.Pool
	rooms  rooms
	// allowed says for each room whether the family may go there, once that has been asked.
	asked, allowed [1 + maxLoans]bool
}

func (w *Waits) lookAt(g *gate, n *placement.Node) *look {
	l, c := &w.lastLook, g.key.class
	if l.node == n && l.family == c.family && l.assume == g.key.Assume && l.leaf == g.key.Pool {
		return l
	}
	*l = look{node: n, family: c.family, assume: g.key.Assume, leaf: g.key.Pool}
	state, known := w.view.Assume(g.key.Assume).State(n)
	if !known {
		return l
	}
	openFor := w.openFor(g, state.Node())
	if openFor == 0 {
		return l
	}
	if room, ok := c.roomIn(state.Largest); ok {
		l.rooms.add(room, openFor)
		l.rooms.free = true
	}
	if g.key.Assume == 0 && w.Lender != nil {
		for _, loan := range w.Lender.OnNode(n) {
			if room, ok := c.roomIn(loan.Room.Get); ok && loan.length(w.now) > 0 {
				l.rooms.add(room, min(loan.length(w.now), openFor))
			}
		}
	}
	return l
}

// openFor returns the longest run limit that a node's windows allow a gate's sleepers.
func (w *Waits) openFor(g *gate, n *placement.Node) int64 {
	switch {
	case !n.HasWindows() || g.key.Assume != 0:
		return forever
	case g.key.Pool == nil:
		return int64(n.OpenFor("", w.now))
	}
	return int64(n.OpenFor(g.key.Pool.Queue().Path(), w.now))
}

// roomsOn finds those of a node's rooms that may do for any of a gate's sleepers.
func (w *Waits) roomsOn(g *gate, n *placement.Node, found *rooms) {
	if found.len = 0; g.key.endedBy == NodeYields {
		w.yieldsOn(g, n, found)
		return
	}
	seen := w.lookAt(g, n)
	for i := range seen.rooms.len {
		room := &seen.rooms.sizes[i]
		if !g.least.Fits(room) {
			continue
		}
		if !seen.asked[i] { // last, since a constraint may be dear
			seen.allowed[i], seen.asked[i] = w.allows(seen, i, g.key.class.shape), true
		}
		if seen.allowed[i] {
			found.sizes[found.len] = *room
			found.len++
		}
	}
}

// allows reports whether a shape may go in one of the rooms of a look, whatever its size.
func (w *Waits) allows(l *look, room int, shape *placement.Shape) bool {
	assume := l.assume
	if room > 0 || !l.rooms.free {
		assume = placement.NoReservations
	}
	state, _ := w.view.Assume(assume).State(l.node)
	return state.Allows(shape)
}

func (w *Waits) offerNode(g *gate, n *placement.Node) {
	var found rooms
	w.roomsOn(g, n, &found)
	switch {
	case found.len == 0:
	case g.mark.IsZero():
		w.wakeFitting(g, found.all())
	case len(g.nodes) == maxNodes:
		w.wakeAll(g)
		g.nodes, w.stale = nil, true
	default:
		g.nodes = append(g.nodes, nodeRoom{n, found.bound()})
		w.startOffering(g)
	}
}

func (w *Waits) wakeFitting(g *gate, rooms []rank.Size) {
	for _, s := range g.sleepers {
		if p := placeAt(s.places, g); p.size.FitsAny(rooms) {
			p.mayFit = true
			w.Wake(s)
		}
	}
}

func (w *Waits) startOffering(g *gate) {
	w.offerAgain(g)
	if !g.offering {
		g.offering, w.offering = true, append(w.offering, g)
	}
	w.stale = true
}

// refreshOffers works out what room each gate has now. One that has room for all its sleepers simply opens.
func (w *Waits) refreshOffers() {
	w.offers = slots.Emptied(w.offers)
	for _, g := range w.offering {
		if g.key.class != nil {
			w.findRooms(g)
		} else {
			w.findQueueRoom(g)
		}
		w.close(g)
		if g.most.FitsAny(g.rooms) {
			w.openGate(g)
		} else if len(g.rooms) > 0 {
			w.offers = append(w.offers, rank.Offer{Mark: g.mark, Rooms: g.rooms})
		}
	}
	w.offering = slices.DeleteFunc(w.offering, func(g *gate) bool {
		g.offering = len(g.rooms) > 0
		return !g.offering
	})
	w.stale = false
}

func (w *Waits) findQueueRoom(g *gate) {
	switch g.key.endedBy {
	case PoolAbove:
		g.rooms = append(g.rooms[:0], rank.Size{units.Raw(w.view.Assume(g.key.Assume).Taken(g.key.Pool, g.key.Resource)) - 1})
	case FairRoom:
		g.rooms = g.rooms[:0]
		if room, ok := w.Planner.FairRoom(w.view, preempt.FairBound{Queue: g.key.Pool, Asked: units.Amount(g.key.Resource, g.least[0])}); ok {
			g.rooms = append(g.rooms, rank.Size{units.Raw(room)})
		}
	default:
		w.findPoolRoom(g)
	}
	g.rooms = slices.DeleteFunc(g.rooms, func(room rank.Size) bool { return !g.least.Fits(&room) })
	if len(g.rooms) == 0 {
		return
	}
	if w.lendMark(g); g.mark.IsZero() {
		w.wakeFitting(g, g.rooms)
		g.rooms = g.rooms[:0]
	}
}

func (w *Waits) findPoolRoom(g *gate) {
	pool, resource := g.key.Pool, g.key.Resource
	g.rooms = append(g.rooms[:0], rank.Size{0: -units.Raw(w.view.Assume(g.key.Assume).Taken(pool, resource)), timeLane: forever})
	if g.key.Assume == 0 && w.Lender != nil {
		limit, _ := pool.Quota().Max.Get(resource)
		for _, loan := range w.Lender.UnderLimit(pool, resource) {
			g.rooms = append(g.rooms, rank.Size{0: units.Raw(loan.Room.Get(resource)) - units.Raw(limit), timeLane: loan.length(w.now)})
		}
	}
}

// findRooms finds the largest rooms among a gate's nodes. It looks again only at
// the nodes that seem to have one, since thousands may have been freed at once.
func (w *Waits) findRooms(g *gate) {
	g.rooms = g.rooms[:0]
	var found rooms
	for i := len(g.nodes) - 1; i >= 0 && !g.most.FitsAny(g.rooms); i-- {
		n := &g.nodes[i]
		if n.most.FitsAny(g.rooms) {
			continue
		}
		if w.roomsOn(g, n.node, &found); found.len == 0 {
			last := len(g.nodes) - 1
			*n, g.nodes[last] = g.nodes[last], nodeRoom{}
			g.nodes = g.nodes[:last]
			continue
		}
		n.most = found.bound()
		for j := range found.len {
			g.addRoom(&found.sizes[j])
		}
	}
}

// addRoom keeps only the rooms that no other covers.
func (g *gate) addRoom(room *rank.Size) {
	if len(g.rooms) > 0 {
		if room.FitsAny(g.rooms) {
			return
		}
		g.rooms = slices.DeleteFunc(g.rooms, func(smaller rank.Size) bool { return smaller.Fits(room) })
	}
	g.rooms = append(g.rooms, *room)
}

func (w *Waits) withdrawOffers() {
	for _, g := range w.offering {
		w.close(g)
		g.offering, g.nodes, g.rooms = false, slots.Emptied(g.nodes), g.rooms[:0]
	}
	w.offering, w.offers = slots.Emptied(w.offering), slots.Emptied(w.offers)
}

// admit takes in a sleeper whose turn has just found no room for its size.
func (w *Waits) admit(s *Sleeper, p *place) {
	g := p.gate
	g.least, g.most = g.least.Min(p.size), g.most.Max(p.size)
	if !g.offering {
		return
	}
	w.stale = true
	if p.size.FitsAny(g.rooms) { // the room is not what it seems, and the gate would offer it again for ever
		p.declined, p.mayFit, g.declined = true, true, append(g.declined, s)
	}
}

// offerAgain includes those in a gate's offers who have declined its earlier ones.
func (w *Waits) offerAgain(g *gate) {
	for _, s := range g.declined {
		if p := placeAt(s.places, g); p != nil && p.declined {
			p.declined = false
			w.mark(s, s.Marks())
		}
	}
	g.declined = slots.Emptied(g.declined)
}

// offersAreAll reports whether a size fits nowhere but in the gate's offers, because that holds for a sleeper that is no larger.
// The one that asks is the likeliest to show it: its ask stays behind the gate while its tasks start one by one.
func (g *gate) offersAreAll(asking *Sleeper, size *rank.Size) bool {
	for _, s := range [...]*Sleeper{asking, g.sleepers[0], g.sleepers[len(g.sleepers)-1]} {
		if p := placeAt(s.places, g); p != nil && !p.mayFit && p.size.Fits(size) {
			return true
		}
	}
	return false
}

// AnyForNodes reports whether any ask waits for a node to fit it.
func (w *Waits) AnyForNodes() bool { return len(w.classes.families) > 0 }

// Nodes answers, for a wait that NodeFits ends, what a search of all nodes would: that none fits, or
// that none does but perhaps only. If ok is false it cannot tell. It answers for the moment of the last call of Next.
func (w *Waits) Nodes(s *Sleeper, wait *Wait) (only *placement.Node, ok bool) {
	if !w.AnyForNodes() || wait.EndedBy&NodeFits == 0 {
		return nil, false
	}
	key, size := w.keyOf(wait)
	g := w.gateOf(&key)
	switch {
	case g == nil || !g.offersAreAll(s, &size):
		return nil, false
	case !g.open && !size.FitsAny(g.rooms):
		return nil, true
	case len(g.nodes) == 1:
		return g.nodes[0].node, true
	}
	return nil, false
}
