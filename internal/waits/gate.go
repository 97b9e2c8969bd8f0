package waits

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/timers"
)

// A gate is one wait, with the asks that sleep on it.
type gate struct {
	key      gateKey
	sleepers []*Sleeper
	// mark is zero until the gate is crowded, and while none is free. Without one, opening the gate wakes each sleeper.
	mark    rank.Marks
	open    bool
	entries []entry // in the lists of the changes that open it
	timer   timers.Timer
	sized
}

type gateKey struct {
	why     uint8
	endedBy Change
	shared  bool
	Subject
	class *class // in place of the Shape, for a wait on a node
}

// A place is that of a sleeper behind a gate.
type place struct {
	gate  *gate
	index int // among the gate's sleepers
	size  rank.Size
	// mayFit says that the gate has woken the sleeper for room that it has not kept among its offers.
	mayFit   bool
	declined bool // see the gate's list
}

// bySize reports whether the gate opens only for those of its sleepers that fit.
func (g *gate) bySize() bool { return g.key.endedBy&bySize != 0 }

// keyOf returns the key of a wait's gate, and how much room the wait needs there.
func (w *Waits) keyOf(wait *Wait) (key gateKey, size rank.Size) {
	key = gateKey{why: wait.Why, endedBy: wait.EndedBy, shared: wait.Shared, Subject: wait.Subject}
	switch {
	case wait.EndedBy&NodeFits != 0:
		key.Shape = nil
		key.class, size = w.classes.find(wait.Shape)
		size[timeLane] = lengthOf(wait.RunLimit)
	case wait.EndedBy == NodeYields: // the higher its priority, the less it asks of a node
		key.Shape = nil
		key.class, size = w.classes.find(wait.Shape)
		size[timeLane] = -int64(wait.Priority)
	case wait.EndedBy == PoolAbove:
		size[0] = wait.AtMost
	case wait.EndedBy == FairRoom:
		size[0] = wait.Asked
	case wait.EndedBy&PoolRoom != 0: // the less is in use, the more room there is
		size[0], size[timeLane] = -wait.AtMost, lengthOf(wait.RunLimit)
	case !wait.Shared: // all that matters is what ends it
		key = gateKey{endedBy: wait.EndedBy, Subject: Subject{Pool: wait.Pool}}
	}
	return key, size
}

// fewGates is how many of a class are quicker to compare than to hash. Most have one.
const fewGates = 4

// gateOf returns the gate with a key, or nil.
func (w *Waits) gateOf(key *gateKey) *gate {
	if key.class == nil || len(key.class.gates) > fewGates {
		return w.gates[*key]
	}
	for _, g := range key.class.gates {
		if g.key == *key {
			return g
		}
	}
	return nil
}

// addPlace adds to a list a place behind the gate of a wait, which it makes if there is none.
func (w *Waits) addPlace(places []place, wait *Wait) []place {
	key, size := w.keyOf(wait)
	if wait.EndedBy&onANode != 0 && key.class == nil {
		key.class = w.classes.add(wait.Shape)
	}
	g := w.gateOf(&key)
	if g == nil {
		g = &gate{key: key, sized: sized{least: size, most: size}}
		w.gates[key] = g
		w.lists.add(g)
		if key.class != nil {
			key.class.gates = append(key.class.gates, g)
		}
	}
	if wait.Shared {
		w.gateAlarms.Set(&g.timer, wait.Until, g)
	}
	if p := placeAt(places, g); p != nil {
		if p.size != size { // it has alternatives, and a gate knows one size for each sleeper
			return w.addPlace(places, &Wait{EndedBy: AnyChange | NewPass})
		}
		return places
	}
	return append(places, place{gate: g, size: size})
}

func placeAt(places []place, g *gate) *place {
	for i := range places {
		if places[i].gate == g {
			return &places[i]
		}
	}
	return nil
}

// move puts a sleeper behind the gates of the places, and no others. Its turn has just shown that those are closed.
func (w *Waits) move(s *Sleeper, next []place) {
	for i := range next {
		p := &next[i]
		if old := placeAt(s.places, p.gate); old != nil {
			p.index = old.index
		} else {
			p.index, p.gate.sleepers = len(p.gate.sleepers), append(p.gate.sleepers, s)
		}
	}
	for _, old := range s.places {
		if placeAt(next, old.gate) == nil {
			w.leave(old)
		}
	}
	clear(s.places)
	s.places = append(s.places[:0], next...)
	for i := range next {
		g := next[i].gate
		if g.bySize() {
			w.admit(s, &s.places[i])
		} else {
			w.close(g)
		}
		w.markIfCrowded(g)
	}
}

func (w *Waits) leave(p place) {
	g, last := p.gate, len(p.gate.sleepers)-1
	moved := g.sleepers[last]
	g.sleepers[p.index], placeAt(moved.places, g).index = moved, p.index
	g.sleepers[last], g.sleepers = nil, g.sleepers[:last]
	if last == 0 {
		w.drop(g)
	}
}

// drop forgets a gate that has no more sleepers.
func (w *Waits) drop(g *gate) {
	w.close(g)
	if g.offering {
		w.offering = slices.DeleteFunc(w.offering, func(other *gate) bool { return other == g })
		w.stale = true
	}
	w.takeMarkBack(g)
	w.gateAlarms.Stop(&g.timer, g)
	w.lists.remove(g)
	w.classes.drop(g)
	delete(w.gates, g.key)
}

// openGate makes all the sleepers behind a gate due.
func (w *Waits) openGate(g *gate) {
	if g.open {
		return
	}
	g.open, w.open = true, w.open.With(g.mark)
	if g.mark.IsZero() {
		w.wakeAll(g)
	}
}

// close takes back openGate, for the sleepers that it did not wake one by one.
func (w *Waits) close(g *gate) { g.open, w.open = false, w.open.Without(g.mark) }

func (w *Waits) wakeAll(g *gate) {
	for _, s := range g.sleepers {
		placeAt(s.places, g).mayFit = true
		w.Wake(s)
	}
}
