package waits

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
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
}

type nodeRoom struct {
	node *placement.Node
	room rank.Size
}

// maxNodes bounds the memory of a gate while no pass is ever completed.
const maxNodes = 1 << 17

// A look is at the room on a node for a family. The classes of the family mostly ask in a row.
type look struct {
	node   *placement.Node
	family *family
	assume placement.Assumption
	room   rank.Size
	ok     bool
}

// roomOn returns the room on a node, or false if it has none for any of a gate's sleepers.
func (w *Waits) roomOn(g *gate, n *placement.Node) (room rank.Size, ok bool) {
	l := &w.lastLook
	if l.node != n || l.family != g.key.class.family || l.assume != g.key.Assume {
		next := look{node: n, family: g.key.class.family, assume: g.key.Assume}
		if state, known := w.view.Assume(g.key.Assume).State(n); known {
			next.room, next.ok = g.key.class.roomOn(state)
		}
		*l = next
	}
	if !l.ok || !g.least.Fits(&l.room) {
		return l.room, false
	}
	state, _ := w.view.Assume(g.key.Assume).State(n)
	return l.room, state.Allows(g.key.class.shape) // last, since a constraint may be dear
}

func (w *Waits) offerNode(g *gate, n *placement.Node) {
	room, ok := w.roomOn(g, n)
	switch {
	case !ok:
	case g.mark.IsZero():
		w.wakeFitting(g, &room)
	case len(g.nodes) == maxNodes:
		w.wakeAll(g)
		g.nodes, w.stale = nil, true
	default:
		g.nodes = append(g.nodes, nodeRoom{n, room})
		w.startOffering(g)
	}
}

func (w *Waits) wakeFitting(g *gate, room *rank.Size) {
	for _, s := range g.sleepers {
		if p := placeAt(s.places, g); p.size.Fits(room) {
			p.mayFit = true
			w.Wake(s)
		}
	}
}

func (w *Waits) startOffering(g *gate) {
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
			w.findPoolRoom(g)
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

func (w *Waits) findPoolRoom(g *gate) {
	room := rank.Size{-units.Raw(w.view.Assume(g.key.Assume).Taken(g.key.Pool, g.key.Resource))}
	g.rooms = g.rooms[:0]
	if g.mark.IsZero() {
		w.wakeFitting(g, &room)
	} else if g.least.Fits(&room) {
		g.rooms = append(g.rooms, room)
	}
}

// findRooms finds the largest rooms among a gate's nodes. It looks again only at
// the nodes that seem to have one, since thousands may have been freed at once.
func (w *Waits) findRooms(g *gate) {
	g.rooms = g.rooms[:0]
	for i := len(g.nodes) - 1; i >= 0 && !g.most.FitsAny(g.rooms); i-- {
		n := &g.nodes[i]
		if n.room.FitsAny(g.rooms) {
			continue
		}
		room, ok := w.roomOn(g, n.node)
		if !ok {
			last := len(g.nodes) - 1
			*n, g.nodes[last] = g.nodes[last], nodeRoom{}
			g.nodes = g.nodes[:last]
			continue
		}
		n.room = room
		if !room.FitsAny(g.rooms) {
			g.rooms = append(slices.DeleteFunc(g.rooms, func(smaller rank.Size) bool { return smaller.Fits(&room) }), room)
		}
	}
}

func (w *Waits) withdrawOffers() {
	for _, g := range w.offering {
		w.close(g)
		g.offering, g.nodes, g.rooms = false, slots.Emptied(g.nodes), g.rooms[:0]
	}
	w.offering, w.offers = slots.Emptied(w.offering), slots.Emptied(w.offers)
}

// admit takes in a sleeper whose turn has just found no room for its size.
func (w *Waits) admit(g *gate, size *rank.Size) {
	g.least, g.most = g.least.Min(*size), g.most.Max(*size)
	if !g.offering {
		return
	}
	w.stale = true
	if size.FitsAny(g.rooms) {
		// The room is not what it seems, as where a constraint changes its mind. The gate
		// would offer it again for ever, so each sleeper gets one turn in its place.
		w.wakeAll(g)
		g.nodes = nil
	}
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
func (w *Waits) AnyForNodes() bool { return len(w.classes) > 0 }

// Nodes answers, for a wait that NodeFits ends, what a search of all nodes would: that none fits, or
// that none does but perhaps only. If ok is false it cannot tell. It answers for the moment of the last call of Next.
func (w *Waits) Nodes(s *Sleeper, wait *Wait) (only *placement.Node, ok bool) {
	if !w.AnyForNodes() || wait.EndedBy&NodeFits == 0 {
		return nil, false
	}
	key, size := w.keyOf(wait)
	g := w.gates[key]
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
