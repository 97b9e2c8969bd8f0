package waits

import "slices"

// An outing is the time for which a proposer has an ask's turn.
type outing struct {
	sleeper *Sleeper
	missed  Change
}

// TakeOut hides an ask from Next until PutBack. It keeps its ticket and its flag, so that nobody behind it takes its right to reserve.
func (w *Waits) TakeOut(s *Sleeper) {
	w.CatchUp() // what it misses begins here
	w.leaveGates(s)
	s.out, s.woken = true, false
	w.tree.SetMarks(&s.Node, s.Marks().Only(flags()))
	w.out = append(w.out, outing{sleeper: s})
}

// Out reports whether the ask's turn is with a proposer.
func (s *Sleeper) Out() bool { return s.out }

// Missed returns what has happened in the cluster while an ask has been out, and whether it would have been woken by name.
func (w *Waits) Missed(s *Sleeper) (_ Change, woken bool) {
	return w.out[w.outingOf(s)].missed | w.happened, s.woken
}

// PutBack undoes TakeOut. The ask is then awake.
func (w *Waits) PutBack(s *Sleeper) {
	i := w.outingOf(s)
	w.out, s.out = slices.Delete(w.out, i, i+1), false
	w.tree.SetMarks(&s.Node, s.Marks().With(awake()))
}

func (w *Waits) outingOf(s *Sleeper) int {
	return slices.IndexFunc(w.out, func(o outing) bool { return o.sleeper == s })
}
