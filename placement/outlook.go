package placement

import (
	"cmp"
	"slices"
	"time"
)

// An Outlook is what the declared run limits say about a wait.
type Outlook struct {
	// Until is the latest declared end among the runs that are waited for, or the zero time.
	Until time.Time
	// Undeclared counts the runs that are waited for and have no declared end.
	Undeclared int
}

func (o *Outlook) add(e ending) {
	if e.declared {
		o.merge(Outlook{Until: e.at})
	} else {
		o.Undeclared++
	}
}

func (o *Outlook) merge(other Outlook) {
	if other.Until.After(o.Until) {
		o.Until = other.Until
	}
	o.Undeclared += other.Undeclared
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
	if r.eviction != nil && (limit == 0 || r.eviction.Deadline.Before(end)) {
		return ending{r, r.shape, r.eviction.Deadline, true}
	}
	return ending{r, r.shape, end, limit > 0}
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

// runsChanged follows a write to the row's runs.
func (r *nodeRow) runsChanged() {
	if r.endings.Load() != nil { // a store would wait for all earlier writes
		r.endings.Store(nil)
	}
}

// drain lets runs end, on a copy of the row, until enough says so. It returns
// that copy and what was waited for. If enough never does, the wait is undeclared.
func (r *nodeRow) drain(enough func(*nodeRow) verdict) (*nodeRow, Outlook) {
	var outlook Outlook
	lack := enough(r)
	if lack.cause == 0 {
		return r, outlook
	}
	scratch := &nodeRow{node: r.node, loads: slices.Clone(r.loads), devices: slices.Clone(r.devices), holds: r.holds}
	endings, passedOver := r.inEndOrder(), []ending(nil)
	for lack.cause != 0 {
		helps := func(e ending) bool { return e.shape.amount(lack.column) > 0 }
		var next ending
		if i := slices.IndexFunc(passedOver, helps); i >= 0 {
			next = passedOver[i]
			passedOver = slices.Delete(passedOver, i, i+1)
		} else if i = slices.IndexFunc(endings, helps); i >= 0 {
			next, passedOver, endings = endings[i], append(passedOver, endings[:i]...), endings[i+1:]
		} else {
			outlook.Undeclared++
			break
		}
		if scratch.loads.add(&load{used: 1}, next.shape.terms, -1); len(scratch.devices) > 0 {
			scratch.chargeDevices(&load{used: 1}, next.shape, next.run.devices, -1)
		}
		outlook.add(next)
		lack = enough(scratch)
	}
	return scratch, outlook
}

// drainFor lets runs end until the shape fits beside the holds.
func (r *nodeRow) drainFor(shape *Shape) (*nodeRow, Outlook) {
	return r.drain(func(r *nodeRow) verdict { return r.lacks(shape, 0, nil) })
}

// Outlook returns what must end before the shape fits the node.
func (n NodeState) Outlook(shape *Shape) Outlook {
	if shape == nil || n.row == nil {
		return Outlook{}
	}
	return n.row.outlook(func(r *nodeRow, a Assumption) verdict { return r.lacks(shape, a, nil) })
}

// outlook is drain without the copy, which it spares where one run is all that can end.
func (r *nodeRow) outlook(enough func(*nodeRow, Assumption) verdict) (o Outlook) {
	switch {
	case enough(r, 0).cause == 0:
	case len(r.runs) == 1 && enough(r, RunsEnded).cause == 0:
		o.add(endingOf(r.runs[0]))
	default:
		_, o = r.drain(func(r *nodeRow) verdict { return enough(r, 0) })
	}
	return o
}

// Outlook returns what must end before all the app's holds of one kind are ready.
func (v View) Outlook(app *App, kind HoldKind) Outlook {
	var outlook Outlook
	row := v.s.appRow(app)
	if row == nil {
		return outlook
	}
	last := map[*Shape]*Hold{} // under a limit, the last hold of each shape waits longest
	for h := range row.allHolds {
		if h.kind != kind {
			continue
		}
		if h.node != nil {
			outlook.merge(v.s.nodeRow(h.node).outlook(func(r *nodeRow, a Assumption) verdict { return r.awaits(h, a) }))
		}
		if len(row.account.bounded) > 0 && (last[h.shape] == nil || servedBefore(last[h.shape], h)) {
			last[h.shape] = h
		}
	}
	for _, p := range row.account.bounded {
		for _, limit := range p.limit {
			var short int64
			for _, h := range last {
				short = max(short, v.state().quotaShort(h, p, limit, 0))
			}
			outlook.merge(v.state().drainPool(p, term{limit.column, short}))
		}
	}
	return outlook
}

// drainPool returns what must end under a pool to free an amount.
func (s *state) drainPool(p *Pool, short term) (outlook Outlook) {
	if short.amount <= 0 {
		return outlook
	}
	var endings []ending
	for app := range s.apps.All() {
		if app.runs > 0 && app.account.has(p) {
			for r := range (View{s: s}).Runs(app.app) {
				endings = append(endings, endingOf(r))
			}
		}
	}
	slices.SortFunc(endings, endOrder)
	for _, e := range endings {
		if amount := e.shape.amount(short.column); amount > 0 && short.amount > 0 {
			outlook.add(e)
			short.amount -= amount
		}
	}
	return outlook
}
