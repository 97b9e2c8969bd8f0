package placement

import (
	"slices"
	"time"
)

// awaiting returns one hold of each reservation that waits for the end of a run, on its node or under a limit.
func (s *state) awaiting(r *Run) (holds []*Hold) {
	if len(s.reserving) == 0 {
		return nil
	}
	note := func(h *Hold) {
		isOfTheSame := func(other *Hold) bool { return other.app == h.app && other.task == h.task }
		if h.kind == Reservation && !r.staysIn(h.member()) && !slices.ContainsFunc(holds, isOfTheSame) {
			holds = append(holds, h)
		}
	}
	node := s.nodeRow(r.node)
	for _, h := range node.holds {
		w := h.waiter()
		if slices.ContainsFunc(h.shape.terms, func(t term) bool {
			return r.shape.amount(t.column) > 0 && (w.short(node, t) > 0 || w.lacksDevices(node, t))
		}) {
			note(h)
		}
	}
	for _, p := range s.appRow(r.task.app).account.bounded {
		for _, limit := range p.limit {
			if r.shape.amount(limit.column) > 0 {
				s.visitOverlapping(p, limit, note)
			}
		}
	}
	return holds
}

// visitOverlapping visits the holds for which a limit has no room yet. They are the latest.
func (s *state) visitOverlapping(p *Pool, limit term, visit func(*Hold)) {
	short := s.pools.Get(p.slot).loads.at(limit.column).taken(0) - limit.amount
	if short <= 0 {
		return
	}
	s.holds.Descend(func(h *Hold) bool {
		if amount := h.shape.amount(limit.column); amount > 0 && s.charges(h, p) {
			visit(h)
			short -= amount
		}
		return short > 0
	})
}

// AwaitedBy returns, for a run that has ended, one hold of each reservation that was waiting for that.
func (c *Change) AwaitedBy() []*Hold {
	if c.awaitedBy == nil {
		return nil
	}
	return slices.Clone(*c.awaitedBy)
}

// Renew has a reservation's time begin again now, and last until a deadline. For any other hold, or one that has ended, it does nothing.
func (l *Ledger) Renew(now time.Time, h *Hold, deadline time.Time) {
	d := l.begin(now)
	defer l.finish()
	old := l.currentHold(h)
	if old == nil || old.kind != Reservation || old.since.Equal(now) && old.deadline.Equal(deadline) {
		return
	}
	next := *old
	next.since, next.deadline = now, deadline
	l.replaceHold(&next)
	l.noteHold(&next)
	d.journal = append(d.journal, Change{Kind: HoldUpdated, App: old.app, Hold: &next})
}

// replaceHold is swapHold for a new version that counts as the old one does.
func (s *state) replaceHold(next *Hold) {
	put := func(list []*Hold) {
		i, _ := findHold(list, next.id)
		list[i] = next
	}
	app := s.editApp(next.app)
	if put(*app.holdList(next)); next.node != nil {
		put(s.editNode(next.node).holds)
	}
	if next.task != nil {
		s.editTask(next.task.slot).hold = next
	}
	if len(app.account.bounded) > 0 {
		s.holds.ReplaceOrInsert(next)
	}
}
