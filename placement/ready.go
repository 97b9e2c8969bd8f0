package placement

import (
	"cmp"
	"slices"
	"time"
)

// Ready says whether a hold's capacity is there: what is used, the earlier
// holds and the hold itself fit its node and every limit of its app. A view
// that assumes [VictimsGone] or [RunsEnded] says whether it then will be.
func (v View) Ready(h *Hold) Misfit {
	if h = v.s.currentHold(h); h == nil {
		return Misfit{Cause: HoldGone}
	}
	a := v.assume & (VictimsGone | RunsEnded)
	if h.node != nil {
		if verdict := v.s.nodeRow(h.node).awaits(h, a); verdict.cause != 0 {
			return v.s.misfit(verdict)
		}
	}
	return v.s.misfit(v.s.awaitsQuota(h, a))
}

// awaits returns what keeps a hold on this node from being ready.
func (r *nodeRow) awaits(h *Hold, a Assumption) verdict {
	i, _ := findHold(r.holds, h.id)
	later := r.holds[i+1:]
	for _, t := range h.shape.terms {
		short := -r.free(t.column, a)
		for j := 0; short > 0 && j < len(later); j++ {
			short -= later[j].shape.amount(t.column)
		}
		if short > 0 {
			return verdict{cause: NoRoom, column: t.column, short: short}
		}
	}
	for _, d := range h.devices {
		b := r.node.bankOf(d)
		short := -r.deviceFree(b, d.Index, a)
		for j := 0; short > 0 && j < len(later); j++ {
			if slices.Contains(later[j].devices, d) {
				short -= min(later[j].shape.amount(b.column), b.unit)
			}
		}
		if short > 0 {
			return verdict{cause: NoDevice, column: b.column, short: short}
		}
	}
	return verdict{}
}

// awaitsQuota returns the first limit that keeps a hold from being ready.
func (s *state) awaitsQuota(h *Hold, a Assumption) verdict {
	for _, p := range s.appRow(h.app).account.bounded {
		for _, limit := range p.limit {
			if short := s.quotaShort(h, p, limit, a); short > 0 {
				return verdict{cause: OverLimit, pool: p, column: limit.column, short: short}
			}
		}
	}
	return verdict{}
}

// quotaShort returns how much must end under one limit before the hold is ready, if that is positive.
func (s *state) quotaShort(h *Hold, p *Pool, limit term, a Assumption) int64 {
	short := s.pools.Get(p.slot).loads.taken(limit.column, a) - limit.amount
	if short <= 0 || h.shape.amount(limit.column) == 0 {
		return 0
	}
	// The holds that overlap are the latest, so this ends soon.
	s.holds.DescendGreaterThan(h, func(later *Hold) bool {
		if s.appRow(later.app).account.has(p) {
			short -= later.shape.amount(limit.column)
		}
		return short > 0
	})
	return short
}

// An Outlook is what the declared run limits say about a wait.
type Outlook struct {
	// Until is the latest declared end among the runs that are waited for, or the zero time.
	Until time.Time
	// Undeclared counts the runs that are waited for and have no declared end.
	Undeclared int
}

func (o *Outlook) add(r *Run) {
	if end, declared := r.declaredEnd(); declared {
		o.merge(Outlook{Until: end})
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

func (r *Run) declaredEnd() (_ time.Time, declared bool) {
	limit := r.task.runLimit
	end := r.started.Add(limit)
	if r.eviction != nil && (limit == 0 || r.eviction.Deadline.Before(end)) {
		return r.eviction.Deadline, true
	}
	return end, limit > 0
}

// endOrder puts runs in the order in which they can be expected to end: by
// declared end, and then the oldest first.
func endOrder(a, b *Run) int {
	aEnd, aDeclared := a.declaredEnd()
	bEnd, bDeclared := b.declaredEnd()
	switch {
	case aDeclared && !bDeclared:
		return -1
	case bDeclared && !aDeclared:
		return 1
	}
	return cmp.Or(aEnd.Compare(bEnd), cmp.Compare(a.id, b.id))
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
	runs := slices.DeleteFunc(slices.Clone(r.runs), func(run *Run) bool { return run.task == nil })
	slices.SortFunc(runs, endOrder)
	for lack.cause != 0 {
		i := slices.IndexFunc(runs, func(run *Run) bool { return run.shape.amount(lack.column) > 0 })
		if i < 0 {
			outlook.Undeclared++
			break
		}
		unit := runs[i].unit()
		scratch.charge(&unit, runs[i].shape, runs[i].devices, -1)
		outlook.add(runs[i])
		runs = slices.Delete(runs, i, i+1)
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
	if shape == nil {
		return Outlook{}
	}
	return n.row.outlook(func(r *nodeRow, a Assumption) verdict { return r.lacks(shape, a, nil) })
}

// outlook is drain without the copy, which it spares where one run is all that can end.
func (r *nodeRow) outlook(enough func(*nodeRow, Assumption) verdict) (o Outlook) {
	switch {
	case enough(r, 0).cause == 0:
	case len(r.runs) == 1 && enough(r, RunsEnded).cause == 0:
		o.add(r.runs[0])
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
				short = max(short, v.s.quotaShort(h, p, limit, 0))
			}
			outlook.merge(v.s.drainPool(p, term{limit.column, short}))
		}
	}
	return outlook
}

// drainPool returns what must end under a pool to free an amount.
func (s *state) drainPool(p *Pool, short term) (outlook Outlook) {
	if short.amount <= 0 {
		return outlook
	}
	var runs []*Run
	for app := range s.apps.All() {
		if app.runs > 0 && app.account.has(p) {
			runs = slices.AppendSeq(runs, View{s: s}.Runs(app.app))
		}
	}
	slices.SortFunc(runs, endOrder)
	for _, r := range runs {
		if amount := r.shape.amount(short.column); amount > 0 && short.amount > 0 {
			outlook.add(r)
			short.amount -= amount
		}
	}
	return outlook
}
