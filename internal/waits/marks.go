package waits

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/rank"
)

// crowd is how many sleepers make a gate worth a mark.
const crowd = 3

// lentMarks is how many marks the gates for levels of queues have between them. There may be thousands
// of those, and few have room at a time, so each gets one only when it has, from the one that has had its own longest.
const lentMarks = 40

func (g *gate) isForALevel() bool { return g.bySize() && g.key.class == nil }

func (w *Waits) markIfCrowded(g *gate) {
	// One sleeper's turn must answer for the others, or each needs its own anyway.
	answersForAll := g.key.shared || g.bySize()
	if answersForAll && !g.isForALevel() && g.mark.IsZero() && len(g.sleepers) >= crowd {
		w.giveMark(g)
	}
}

// lendMark gives one to a gate for a level that has room now, if it is worth that.
func (w *Waits) lendMark(g *gate) {
	if !g.mark.IsZero() || len(g.sleepers) < crowd {
		return
	}
	if len(w.borrowers) == lentMarks || w.used.FirstMissing().IsZero() {
		i := slices.IndexFunc(w.borrowers, func(other *gate) bool { return !other.offering })
		if i < 0 || !g.hasRoomForACrowd() { // to move a mark costs more than a few turns
			return
		}
		w.takeMarkBack(w.borrowers[i])
	}
	w.giveMark(g)
	w.borrowers = append(w.borrowers, g)
}

func (g *gate) hasRoomForACrowd() bool {
	fitting := 0
	for _, s := range g.sleepers {
		if placeAt(s.places, g).size.FitsAny(g.rooms) {
			if fitting++; fitting > 2*crowd {
				return true
			}
		}
	}
	return false
}

// giveMark gives a gate one, if any is free.
func (w *Waits) giveMark(g *gate) {
	if g.mark = w.used.FirstMissing(); g.mark.IsZero() {
		return
	}
	w.used = w.used.With(g.mark)
	for _, s := range g.sleepers {
		w.mark(s, s.Marks())
	}
}

// takeMarkBack frees that of a closed gate, if it has one.
func (w *Waits) takeMarkBack(g *gate) {
	mark := g.mark
	if mark.IsZero() {
		return
	}
	g.mark, w.used = rank.Marks{}, w.used.Without(mark)
	w.borrowers = slices.DeleteFunc(w.borrowers, func(other *gate) bool { return other == g })
	for _, s := range g.sleepers {
		w.mark(s, s.Marks().Without(mark))
	}
}

// mark gives a sleeper some marks, and those of its gates with its sizes there.
func (w *Waits) mark(s *Sleeper, marks rank.Marks) {
	var buffer [4]rank.Sized
	sizes := buffer[:0]
	for i := range s.places {
		p := &s.places[i]
		if p.declined {
			continue
		}
		marks = marks.With(p.gate.mark)
		if p.gate.bySize() && !p.gate.mark.IsZero() {
			sizes = append(sizes, rank.Sized{Mark: p.gate.mark, Size: p.size})
		}
	}
	w.tree.SetMarks(&s.Node, marks)
	w.tree.SetSizes(&s.Node, sizes)
}
