package placement

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"time"
)

// An Outlook is what the declared run limits say about a wait. The zero value is no wait at all.
type Outlook struct {
	// Until is the latest declared end among the runs and windows that are waited for, or the zero time.
	Until time.Time
	// Undeclared is the fewest runs without a declared end that must end too. It is at least 1 if any must.
	Undeclared int
	// ForWindows is how much of the time until then is only for windows to pass.
	ForWindows time.Duration
}

// Known reports whether there is a wait, and all of it is for declared ends, so that it is over by Until.
func (o Outlook) Known() bool { return o.Undeclared == 0 && !o.Until.IsZero() }

// Sooner reports whether the wait comes before another in the order [Soonest].
func (o Outlook) Sooner(other Outlook) bool { return o.score() < other.score() }

func (o Outlook) score() int64 {
	const afterAllTimes = 1 << 62
	switch {
	case o.Undeclared > 4: // so many tell little, and the order has fewer steps to index
		return afterAllTimes + 1<<bits.Len(uint(o.Undeclared-1))
	case o.Undeclared > 0:
		return afterAllTimes + int64(o.Undeclared)
	case o.Until.IsZero():
		return -afterAllTimes
	}
	return o.Until.UnixMilli()
}

// And returns the wait for both.
func (o Outlook) And(other Outlook) Outlook {
	if other.Until.After(o.Until) {
		o.Until = other.Until
	}
	o.Undeclared, o.ForWindows = o.Undeclared+other.Undeclared, max(o.ForWindows, other.ForWindows)
	return o
}

// An ending is when a run can be expected to end.
type ending struct {
	run      *Run
	shape    *Shape // the run's, which spares a look at it
	at       time.Time
	declared bool
}

func endingOf(r *Run) ending {
	limit := r.task.runLimit
	end := r.started.Add(limit)
	if r.vacating() && (limit == 0 || r.eviction.Deadline.Before(end)) {
		return ending{r, r.shape, r.eviction.Deadline, true}
	}
	return ending{r, r.shape, end, limit > 0}
}

// DeclaredEnd returns when the run's limit ends, or its eviction's deadline if that is earlier. It may have neither.
func (r *Run) DeclaredEnd() (_ time.Time, ok bool) {
	if r.task == nil {
		return time.Time{}, false
	}
	e := endingOf(r)
	return e.at, e.declared
}

// StaysWith reports whether the run is of the same gang as a place and is not leaving. The place must not count on its end.
func (r *Run) StaysWith(need Need) bool { return r.staysIn(need.Member()) }

// staysIn is StaysWith for a member of a group, which may be nil.
func (r *Run) staysIn(g *Group) bool {
	return g != nil && r.task != nil && r.task.app == g.app && r.task.group != nil && r.eviction == nil
}

// endOrder puts runs in the order in which they can be expected to end: by
// declared end, and then the oldest first.
func endOrder(a, b ending) int {
	switch {
	case a.declared && !b.declared:
		return -1
	case b.declared && !a.declared:
		return 1
	}
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.run.id, b.run.id))
}

// inEndOrder lists the runs that are not foreign. The list is kept, since each shape that reserves asks for it.
func (r *nodeRow) inEndOrder() []ending {
	if known := r.endings.Load(); known != nil {
		return *known
	}
	endings := make([]ending, 0, len(r.runs))
	for _, run := range r.runs {
		if run.task != nil {
			endings = append(endings, endingOf(run))
		}
	}
	slices.SortFunc(endings, endOrder)
	r.endings.Store(&endings)
	return endings
}

// Endings yields the shapes of a node's runs but foreign ones, with their declared ends, in the order of those. It is the zero time for a run that has none.
func (n NodeState) Endings() iter.Seq2[*Shape, time.Time] {
	return func(yield func(*Shape, time.Time) bool) {
		if n.row == nil {
			return
		}
		for _, e := range n.row.inEndOrder() {
			if !e.declared {
				e.at = time.Time{}
			}
			if !yield(e.shape, e.at) {
				return
			}
		}
	}
}

// runsChanged follows a write to the row's runs.
func (r *nodeRow) runsChanged() {
	if r.endings.Load() != nil { // a store would wait for all earlier writes
		r.endings.Store(nil)
	}
}

// scratch returns a copy of the row from which to take the load of runs.
func (r *nodeRow) scratch() *nodeRow {
	return &nodeRow{node: r.node, loads: slices.Clone(r.loads), devices: slices.Clone(r.devices), runs: r.runs, holds: r.holds}
}

// At returns the node once the runs with declared ends up to a time have gone, but for those that stay with a place, which
// may be the zero Need. It is for questions about room: [NodeState.Runs] and rules still see them.
func (n NodeState) At(t time.Time, need Need) NodeState {
	return n.without(func(r *Run) bool {
		end, declared := r.DeclaredEnd()
		return declared && !end.After(t) && !r.StaysWith(need)
	})
}

// Drained is [NodeState.At] for the end of all runs but foreign ones. The view must not assume that itself.
func (n NodeState) Drained(need Need) NodeState {
	return n.without(func(r *Run) bool { return r.task != nil && !r.StaysWith(need) })
}

func (n NodeState) without(ended func(*Run) bool) NodeState {
	if n.row == nil {
		return n
	}
	row := n.row
	for _, r := range n.row.runs {
		if !ended(r) {
			continue
		}
		if row == n.row {
			row = row.scratch()
		}
		row.charge(r.charge(), r.shape, r.devices, -1)
	}
	return NodeState{row, n.view}
}

// A waiter is what waits for room on a node: a hold that is there, or else one more place of a shape.
type waiter struct {
	shape  *Shape
	hold   *Hold
	member *Group // of whoever will have the place, or nil
}

func (h *Hold) waiter() waiter { return waiter{h.shape, h, h.member()} }

// short returns how much of a term must end before the node's total has room for it, if that is positive.
func (w *waiter) short(r *nodeRow, t term) int64 {
	if w.hold != nil {
		return r.holdShort(w.hold, t.column, 0)
	}
	return t.amount - r.free(t.column, 0)
}

// lacksDevices reports whether a term is for devices that are not free.
func (w *waiter) lacksDevices(r *nodeRow, t term) bool {
	b := r.node.bank(t.column)
	switch {
	case b == nil:
		return false
	case w.hold != nil:
		return slices.ContainsFunc(w.hold.devices, func(d Device) bool {
			return r.node.bankOf(d) == b && r.deviceShort(w.hold, d, 0) > 0
		})
	}
	return r.deviceRoom(b, 0) < t.amount
}

// A lack is a term for which a waiter has no room yet.
type lack struct {
	term
	short   int64
	devices bool
}

func (l *lack) isOver() bool { return l.short <= 0 && !l.devices }

// drain goes through the runs in the order of their ends, and waits for each that has something which is still lacking.
// So more load never makes a wait look shorter. If no end would be enough, the wait is undeclared and ok is false.
// The row that it returns has the devices as they will then be.
func (r *nodeRow) drain(w waiter) (drained *nodeRow, outlook Outlook, ok bool) {
	var buffer [commonColumns]lack
	lacks, drained := buffer[:0], r
	for _, t := range w.shape.terms {
		if l := (lack{t, w.short(r, t), w.lacksDevices(r, t)}); !l.isOver() {
			lacks = append(lacks, l)
		}
	}
	if len(lacks) == 0 {
		return r, outlook, true
	}
	endings := r.inEndOrder()
	for i := range endings {
		e := &endings[i]
		if !e.hasAnyOf(lacks) || e.run.staysIn(w.member) {
			continue
		}
		if e.declared {
			outlook.Until = e.at
		} else if outlook.Undeclared == 0 {
			outlook.Undeclared = fewestFor(lacks, endings[i:], w.member)
		}
		if len(r.node.banks) > 0 && len(e.run.devices) > 0 {
			if drained == r {
				drained = r.scratch()
			}
			drained.charge(e.run.charge(), e.shape, e.run.devices, -1)
		}
		left := lacks[:0]
		for _, l := range lacks {
			l.short, l.devices = l.short-e.shape.amount(l.column), l.devices && w.lacksDevices(drained, l.term)
			if !l.isOver() {
				left = append(left, l)
			}
		}
		if lacks = left; len(lacks) == 0 {
			return drained, outlook, true
		}
	}
	outlook.Undeclared = len(endings) + 1
	return drained, outlook, false
}

// fewestFor returns how many of some runs must end, if it were the largest in each resource that is lacking.
func fewestFor(lacks []lack, endings []ending, member *Group) int {
	fewest := 1
	var buffer [64]int64
	for _, l := range lacks {
		isEnough := func(e ending) bool { return e.shape.amount(l.column) >= l.short && !e.run.staysIn(member) }
		if slices.ContainsFunc(endings, isEnough) { // which spares the sort
			continue
		}
		count := 0
		for _, amount := range largestFirst(buffer[:0], endings, l.column, member) {
			if l.short <= 0 {
				break
			}
			l.short, count = l.short-amount, count+1
		}
		fewest = max(fewest, count)
	}
	return fewest
}

// largestFirst appends what each run has of a column, but for those that stay with a member of a group.
func largestFirst(amounts []int64, endings []ending, column int, member *Group) []int64 {
	before := len(amounts)
	for i := range endings {
		if !endings[i].run.staysIn(member) {
			amounts = append(amounts, endings[i].shape.amount(column))
		}
	}
	slices.Sort(amounts[before:])
	slices.Reverse(amounts[before:])
	return amounts
}

func (e *ending) hasAnyOf(lacks []lack) bool {
	for i := range lacks {
		if e.shape.amount(lacks[i].column) > 0 {
			return true
		}
	}
	return false
}

// Outlook returns what must end before the shape fits the node.
func (n NodeState) Outlook(shape *Shape) Outlook {
	if shape == nil || n.row == nil {
		return Outlook{}
	}
	_, outlook, _ := n.row.drain(waiter{shape: shape})
	return outlook
}

// OutlookFor is [NodeState.Outlook] for a place, which also waits for windows to pass. It does not count on the
// end of its own gang, and is not ok if nothing else would do.
func (n NodeState) OutlookFor(need Need) (_ Outlook, ok bool) {
	if need.Shape() == nil || n.row == nil {
		return Outlook{}, false
	}
	_, outlook, ok := n.row.drain(waiter{shape: need.Shape(), member: need.Member()})
	return n.view.s.afterWindows(n.row.node, need, outlook), ok
}

// OutlookOnNode returns what must end on a hold's node before it is ready there.
func (v View) OutlookOnNode(h *Hold) Outlook {
	if h = v.s.currentHold(h); h == nil || h.node == nil {
		return Outlook{}
	}
	row := v.s.nodeRow(h.node)
	_, outlook, _ := row.drain(h.waiter())
	return v.s.afterWindows(row.node, h.Need(), outlook)
}

// Outlook returns what must end, on nodes and under limits, before a hold is ready. For a gang's, it answers for all of the same kind.
func (v View) Outlook(h *Hold) (outlook Outlook) {
	if h = v.s.currentHold(h); h == nil {
		return outlook
	}
	for place := range v.s.appRow(h.app).holdsWith(h) {
		if place.node != nil {
			_, onNode, _ := v.s.nodeRow(place.node).drain(place.waiter())
			outlook = outlook.And(onNode)
		}
	}
	return v.AfterWindows(h, outlook.And(v.OutlookUnderLimits(h)))
}
