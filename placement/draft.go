package placement

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// A Draft is a private copy of a ledger on which to try changes, from
// [Snapshot.Draft] or [Ledger.Update]. Each method either makes its change or
// returns a [*Conflict] and makes none. A draft belongs to one goroutine.
type Draft struct {
	s       *state
	now     time.Time
	journal []Change
	guards  []guard
	loans   loans
	seen    *step // the ledger's last that it has, if it is from [Ledger.Redraft]

	checkedNow time.Time // the last time that was found valid, which spares a look at the calendar
}

// View returns a view that follows the draft.
func (d *Draft) View() View { return View{s: d.s} }

// Now returns the time at which the draft's changes happen.
func (d *Draft) Now() time.Time { return d.now }

// Proposal returns the changes so far. The draft remains usable.
func (d *Draft) Proposal() Proposal {
	slices.SortStableFunc(d.guards, func(a, b guard) int { return cmp.Compare(a.at, b.at) })
	return Proposal{origin: d.s.origin, now: d.now, changes: slices.Clone(d.journal), guards: slices.Clone(d.guards)}
}

// A Mark is a point in a draft's history.
type Mark int

// Mark returns the present point.
func (d *Draft) Mark() Mark { return Mark(len(d.journal)) }

// Changes yields the changes since a mark.
func (d *Draft) Changes(since Mark) iter.Seq[Change] {
	return slices.Values(d.journal[min(max(since, 0), d.Mark()):])
}

// Undo takes back the changes since a mark.
func (d *Draft) Undo(to Mark) {
	for d.Mark() > max(to, 0) {
		last := &d.journal[len(d.journal)-1]
		d.s.undo(last)
		*last = Change{}
		d.journal = d.journal[:len(d.journal)-1]
	}
	if len(d.guards) > 0 {
		d.guards = slices.DeleteFunc(d.guards, func(g guard) bool { return g.at >= d.Mark() })
	}
}

// A guard is a condition on which the changes from one point on were made.
type guard struct {
	at    Mark
	holds func(View) bool
}

// Direct reports whether the draft writes to the ledger itself, as in [Ledger.Update], so that no commit will check its changes again.
func (d *Draft) Direct() bool { return d.s.idFloor != provisionalIDs }

// Require says that the change at a mark was made only because something held just before it.
// A commit asks again at that point, and if it no longer holds, is a conflict with the cause
// [GroundGone]. The function runs under the ledger's lock, and must read nothing but its view.
func (d *Draft) Require(at Mark, holds func(View) bool) {
	if holds != nil && at >= 0 && at < d.Mark() {
		d.guards = append(d.guards, guard{at, holds})
	}
}

func (s *state) undo(c *Change) {
	switch c.Kind {
	case RunStarted:
		s.countRun(c.Run, -1)
		s.lastID = c.oldLastID
		s.reviveHold(c.Hold, Used, false)
	case RunEvicted, EvictionCancelled:
		s.swapRun(c.Run, c.oldRun)
	case HoldMade:
		s.countHold(c.Hold, -1)
		s.lastID = c.oldLastID
		s.countMade(c.Hold, -1)
		s.reviveHold(c.oldHold, Cancelled, false)
	case HoldPromoted:
		s.swapHold(c.Hold, c.oldHold)
	case HoldEnded:
		if !c.implied {
			s.reviveHold(c.Hold, c.Cause, c.waived)
		}
	case ClockSet:
		s.editApp(c.App).clock = c.clocks[0]
	}
}

// Place starts a pending task on a node. If the task has an earmark or a
// reservation, that ends in the same step. A task with a run limit may borrow
// from reservations.
//
// A gang's members can be placed one by one, but the commit requires that the
// rest of the minimum is then running or has ready placeholders. A member whose
// group has no other place left takes one of the group's holds.
func (d *Draft) Place(t *Task, n *Node) error { return d.start(d.View().NeedOf(t), n, nil) }

// PlaceAs is [Draft.Place] for a need's task, with that need's alternative.
func (d *Draft) PlaceAs(need Need, n *Node) error { return d.start(need, n, nil) }

// Use turns a hold into a run in one step. What a ready hold covers is the
// task's by right: its quota on any node, and its capacity on its own.
func (d *Draft) Use(h *Hold, t *Task, n *Node) error {
	if h == nil {
		return malformed("no hold")
	}
	return d.start(Need{Task: t, Alternative: h.shape.alternative}, n, h)
}

func (d *Draft) start(need Need, n *Node, h *Hold) error {
	t := need.Task
	row := d.s.taskRow(t)
	if !row.pending() {
		return conflict(Misfit{Cause: NotPending}, nil, t, n)
	}
	if need.Shape() == nil {
		return malformed("there is no such alternative")
	}
	if d.s.nodeRow(n) == nil {
		return conflict(Misfit{Cause: d.s.nodeCause(n)}, nil, t, n)
	}
	if cause := d.timeCause(need, n); cause != 0 {
		return conflict(Misfit{Cause: cause}, nil, t, n)
	}
	own := row.hold
	if h == nil && t.group != nil {
		h = d.s.appRow(t.app).groups[t.group.index].lastPlace(t.group, n)
	}
	if h == nil && own == nil {
		return d.startInto(need, n, nil)
	}
	if h == nil {
		h = own
	} else if h = d.s.currentHold(h); h == nil {
		return conflict(Misfit{Cause: HoldGone}, nil, t, n)
	} else if h != own && (h.group == nil || h.group != t.group) {
		return malformed("the hold is not for this task")
	}
	mark := d.Mark()
	if own != nil && own != h {
		d.release(own, Cancelled)
	}
	err := d.startInto(need, n, h)
	if err != nil {
		d.Undo(mark)
	}
	return err
}

// nodeCause says what became of a node that is no longer there.
func (s *state) nodeCause(n *Node) Cause {
	if s.nodeRow(n) != nil {
		return 0
	}
	if n != nil && s.nodeNamed(n.spec.Name) != nil {
		return NodeReplaced
	}
	return NodeGone
}

// timeCause says why a place on a live node could not be taken just now.
func (d *Draft) timeCause(need Need, n *Node) Cause {
	switch {
	case d.s.restricted > 0 && d.now.Before(d.View().NotBefore(need.Task)):
		return TooEarly
	case d.s.windowed > 0 && !d.s.nodeRow(n).node.IsOpenTo(need, d.now):
		return NodeClosed
	}
	return 0
}

// A credit is the part of a hold that is ready, for what takes its place.
type credit struct{ node, quota *Hold }

// vacate takes h, which may be nil, out of the sums on behalf of something that is to go on n.
func (s *state) vacate(h *Hold, n *Node, cause EndCause) (c credit) {
	if h == nil {
		return c
	}
	if h.node != nil && n != nil && h.node.life == n.life && s.nodeRow(n).awaits(h, 0).cause == 0 {
		c.node = h
	}
	if s.awaitsQuota(h, 0).cause == 0 {
		c.quota = h
	}
	s.countHold(h, -1)
	s.countEnded(h, cause, false, 1)
	return c
}

// startInto starts a pending task on a live node, in place of h if that is not nil.
func (d *Draft) startInto(need Need, n *Node, h *Hold) error {
	s, t, shape, done := d.s, need.Task, need.Shape(), false
	own := s.vacate(h, n, Used)
	if h != nil {
		defer func() { // a constraint may panic
			if !done {
				s.reviveHold(h, Used, false)
			}
		}()
	}
	app, node := s.apps.Get(t.app.slot), NodeState{s.nodes.Get(n.slot), View{s: s}}
	v := node.fit(shape, own.node)
	if v.cause == HeldForOthers && d.lendsNode(node.row, t) {
		node.view.assume = NoReservations
		v = node.fit(shape, own.node)
	}
	if v.cause == 0 && len(app.account.bounded) > 0 {
		v = d.taskQuota(app, t, shape, own.quota)
	}
	if v.cause == 0 && len(s.root.towardsLenders) > 0 {
		v = s.lendingFor(app, need, 0, h)
	}
	if v.cause == 0 {
		v = s.gangAndTotal(app, t.group, shape, node.row)
	}
	if v.cause != 0 {
		return conflict(s.misfitOf(shape, v), nil, t, n)
	}
	done = true
	lastID := s.lastID
	run := &Run{id: RunID(s.nextID(d.now)), task: t, node: node.row.node, shape: shape, started: d.now}
	if len(run.node.banks) > 0 {
		run.devices = node.row.pickDevices(shape, node.view.assume, own.node)
	}
	d.journal = append(d.journal, Change{Kind: RunStarted, App: t.app, Run: run, Hold: h, oldLastID: lastID,
		opening: t.group != nil && !app.started()})
	if h != nil {
		d.journal = append(d.journal, Change{Kind: HoldEnded, App: t.app, Hold: h, Cause: Used, implied: true})
	}
	s.countRun(run, 1)
	if t.group != nil {
		d.dropSurplus(t.group)
	}
	return nil
}

// gangAndTotal makes the last checks of a new run or hold. Both group and node may be nil.
func (s *state) gangAndTotal(app *appRow, group *Group, shape *Shape, node *nodeRow) verdict {
	if app.app.paused {
		return verdict{cause: AppPaused}
	}
	if app.app.groups != nil && app.clock.Phase == Broken {
		return verdict{cause: GangIncomplete}
	}
	if group != nil && !s.groupTakes(group, shape) {
		return verdict{cause: WrongAlternative}
	}
	if group != nil && node != nil && !(View{s: s}).InDomain(group, node.node) {
		return verdict{cause: WrongDomain}
	}
	if column := s.overflows(shape, node); column >= 0 {
		return verdict{cause: OverLimit, pool: s.root, column: column, short: shape.amount(column)}
	}
	return verdict{}
}
