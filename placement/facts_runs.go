package placement

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/resources"
)

// End reports that a run has ended, and returns it. A repeated or unknown
// report returns nil and changes nothing, and a draft's id is an error. A member whose start was Refused goes
// back to a placeholder if its group needs one.
func (l *Ledger) End(id RunID, outcome Outcome) (*Run, error) {
	l.begin(time.Time{})
	defer l.finish()
	if outcome.Cause > Refused {
		return nil, refuse("run", id.String(), invalid("a run cannot end as %v", outcome.Cause))
	}
	if err := input.Time("NotBefore", outcome.NotBefore); err != nil {
		return nil, refuse("run", id.String(), malformedInput(err))
	}
	r, err := l.reportedRun(id)
	if r == nil {
		return nil, err
	}
	outcome.Cause, outcome.Retry = cmp.Or(outcome.Cause, r.usualCause()), outcome.Retry && !r.isLast()
	l.endRun(r, outcome)
	l.reviewDomain(r.task)
	if outcome.Cause == Refused && r.task.group != nil && r.eviction == nil {
		l.backToPlaceholder(r)
	}
	l.retryOrRemove(r, outcome)
	l.reviewNode(r.node)
	return r, nil
}

// usualCause returns why a run has ended if the host does not say.
func (r *Run) usualCause() EndCause {
	switch {
	case r.eviction == nil:
		return Finished
	case r.eviction.Final:
		return Cancelled
	}
	return Evicted
}

// isLast reports whether the run's task goes with it, whatever the outcome.
func (r *Run) isLast() bool { return r.eviction != nil && r.eviction.Final || r.task.app.spec.Stopped }

// reportedRun returns the run that a report is about, or nil. A draft's id is the host's mistake, and no late report.
func (l *Ledger) reportedRun(id RunID) (*Run, error) {
	if id > provisionalIDs {
		return nil, refuse("run", id.String(), errDraftID)
	}
	return l.View().RunOf(l.runsByID.Get(id)), nil
}

// Adopt enters a run that someone else started for a pending task, whether or
// not it fits. The task's own hold, or one that its group then has too many, ends as Used.
// Holds that are then outside their gang's required domain end as Lost.
func (l *Ledger) Adopt(now time.Time, spec AdoptSpec) (*Run, error) {
	app, task, node := spec.App, spec.Task, spec.Node
	d := l.begin(now)
	defer l.finish()
	t := l.taskNamed(l.View().App(app), task)
	switch {
	case t == nil:
		return nil, refuse("app", app, refuse("task", task, ErrUnknown))
	case node == "" || l.taskRow(t).run != nil:
		return nil, refuse("app", app, refuse("task", task, invalid("it must be pending, and have a node")))
	}
	shape := Need{Task: t, Alternative: spec.Alternative}.Shape()
	if shape == nil || !l.groupTakes(t.group, shape) {
		return nil, refuse("app", app, refuse("task", task, invalid("it cannot take alternative %d", spec.Alternative)))
	}
	if err := cmp.Or(spec.checkLimits(), l.checkCharge(shape, l.nodeNamed(node))); err != nil {
		return nil, refuse("app", app, refuse("task", task, err))
	}
	if spec.Started.IsZero() {
		spec.Started = now
	}
	n := l.nodeForFact(node).node
	if own := l.taskRow(t).hold; own != nil {
		d.release(own, Used)
	}
	if t.group != nil {
		if h := l.appRow(t.app).groups[t.group.index].lastPlace(t.group, n); h != nil {
			d.release(h, Used)
		}
	}
	r := &Run{id: RunID(l.nextID(now)), task: t, node: n, shape: shape, started: spec.Started,
		devices: l.nodeRow(n).adoptDevices(shape, spec.Devices, 0)}
	l.countRun(r, 1)
	l.loosened++ // no fit has kept it out of a reservation's way
	d.journal = append(d.journal, Change{Kind: RunAdopted, App: t.app, Run: r})
	l.reviewNode(n)
	l.reviewDomain(t)
	return r, nil
}

func (l *Ledger) endRun(r *Run, outcome Outcome) {
	ended := Change{Kind: RunEnded, App: r.task.app, Run: r, Cause: outcome.Cause}
	if holds := l.awaiting(r); holds != nil {
		ended.awaitedBy = new(holds)
	}
	l.countRun(r, -1)
	l.listAsPending(r.task)
	l.setEvicted(r.task, outcome.Retry && (r.eviction != nil || outcome.Cause == Evicted))
	if r.task.group != nil {
		l.editApp(r.task.app).memberEnded(r.task.group, outcome)
	}
	l.live.journal = append(l.live.journal, ended)
	l.live.dropSurplus(r.task.group)
}

// backToPlaceholder gives the hold the run's id, so that it is served before the holds that were waiting for the run.
func (l *Ledger) backToPlaceholder(r *Run) {
	app, node, group := l.appRow(r.task.app), l.nodeRow(r.node).node, r.task.group
	h := &Hold{id: HoldID(r.id), turn: HoldID(r.id), kind: Placeholder, app: app.app, group: group, like: r.task,
		shape: r.shape, node: node, devices: r.devices}
	h.begin(r.started)
	wanted := l.holdCause(h, nil, nil) == 0 && app.clock.Phase != Broken && (!app.app.paused || app.started())
	if wanted && node.serves(h) && !l.View().strays(h) && l.holdsByID.Get(h.id) == nil {
		l.countHold(h, 1)
		l.countMade(h, 1)
		l.live.journal = append(l.live.journal, Change{Kind: HoldMade, App: h.app, Hold: h})
		if l.quota(l.appRow(h.app), h.shape.terms, RunsEnded, nil).cause != 0 { // holds may now overlap each other
			l.dropHoldsAboveLimits(&l.live)
		}
	}
}

// WriteOff has nobody count any longer on the room of a victim that does not leave. It stays a victim, and
// is charged as a run that stays. For any other run it does nothing. A Scheduler calls it ReserveFor after the deadline.
func (l *Ledger) WriteOff(id RunID) {
	d := l.begin(time.Time{})
	defer l.finish()
	old := l.View().RunOf(l.runsByID.Get(id))
	if old == nil || !old.vacating() {
		return
	}
	next, why := *old, *old.eviction
	next.eviction, why.stuck = &why, true
	d.swap(RunWrittenOff, old, &next)
	d.releaseNextPlace(old)
}

// LoseHold reports that the host has lost what stood for a hold. A repeated or
// unknown report returns false and changes nothing.
func (l *Ledger) LoseHold(id HoldID) bool {
	d := l.begin(time.Time{})
	defer l.finish()
	h := l.currentHold(l.holdsByID.Get(id))
	if h != nil {
		d.release(h, Lost)
	}
	return h != nil
}

// Resize changes what a run is charged, whether or not that fits. A retry of
// its task asks for the task's own demand. An unknown run changes nothing.
func (l *Ledger) Resize(id RunID, demand resources.Vector) error {
	d := l.begin(time.Time{})
	defer l.finish()
	old, err := l.reportedRun(id)
	if old == nil {
		return err
	}
	if err := checkResources(demand); err != nil {
		return refuse("run", id.String(), err)
	}
	l.countRun(old, -1)
	shape := l.internShape(old.shape.resized(demand))
	if err := l.checkCharge(shape, l.nodeRow(old.node)); err != nil {
		l.dropShape(shape)
		l.countRun(old, 1)
		return refuse("run", id.String(), err)
	}
	next := *old
	next.shape, next.devices = shape, l.nodeRow(old.node).adoptDevices(shape, old.devices, 0)
	l.countRun(&next, 1)
	d.journal = append(d.journal, Change{Kind: RunResized, App: old.task.app, Run: &next, oldRun: old})
	l.reviewNode(old.node)
	return nil
}

func (s *Shape) resized(demand resources.Vector) shapeSpec {
	return shapeSpec{demand, s.filter.selector(), s.filter.partition, s.ownConstraints(), s.ruled, s.alternative}
}

// checkCharge checks a run that is about to be charged without a fit, on a node that may not be known yet.
// The sum of all apps is shared, so a run that is larger than its node must leave half of its range to the others.
func (l *Ledger) checkCharge(shape *Shape, node *nodeRow) error {
	all := l.pools.Get(l.root.slot).loads
	for _, t := range shape.terms {
		withinNode := node != nil && t.amount <= node.node.capacity.at(t.column)
		if !withinNode && t.amount > math.MaxInt64/2-all.at(t.column).taken(0) {
			return l.overflowIn(t.column)
		}
	}
	return l.overflowIn(l.overflows(shape, node))
}

// overflowIn returns the error for a column whose sum would overflow, or nil for -1.
func (l *Ledger) overflowIn(column int) error {
	if column < 0 {
		return nil
	}
	return fmt.Errorf("the use of %q: %w", l.names.list[column], resources.ErrOverflow)
}

// PutForeign adds a foreign run, or updates the one with that id. Its node need not be known yet.
func (l *Ledger) PutForeign(spec ForeignSpec) error {
	l.begin(time.Time{})
	defer l.finish()
	if err := spec.checkLimits(); err != nil {
		return refuse("foreign run", spec.ID, err)
	}
	return l.putForeign(spec)
}

func (l *Ledger) putForeign(spec ForeignSpec) error {
	if spec.ID == "" || spec.Node == "" {
		return refuse("foreign run", spec.ID, invalid("it needs an id and a node"))
	}
	old := l.foreignRuns[spec.ID]
	if old != nil {
		l.countRun(old, -1)
	}
	shape := l.internShape(shapeSpec{demand: spec.Demand})
	// A foreign run counts on its node alone, so however large it is, it blocks no other.
	var onNode loads
	if row := l.nodeNamed(spec.Node); row != nil {
		onNode = row.loads
	}
	if err := l.overflowIn(onNode.wouldPass(math.MaxInt64, shape)); err != nil {
		l.dropShape(shape)
		if old != nil {
			l.countRun(old, 1)
		}
		return refuse("foreign run", spec.ID, err)
	}
	spec.Devices, spec.Labels = slices.Clone(spec.Devices), maps.Clone(spec.Labels)
	named := spec.Devices
	if old != nil && len(named) == 0 && old.node.spec.Name == spec.Node {
		named = old.devices
	}
	row := l.nodeForFact(spec.Node)
	r := &Run{node: row.node, shape: shape, devices: row.adoptDevices(shape, named, 0), foreign: &spec}
	l.countRun(r, 1)
	l.foreignRuns[spec.ID] = r
	l.countLabels(spec.Labels, 1)
	l.reviewNode(r.node)
	if old != nil {
		l.dropShape(old.shape)
		l.countLabels(old.labels(), -1)
		l.reviewNode(old.node)
	}
	return nil
}

// Foreign returns the foreign run with that id, or nil.
func (l *Ledger) Foreign(id string) *Run {
	l.lock()
	defer l.mu.Unlock()
	return l.foreignRuns[id]
}

// RemoveForeign forgets a foreign run and returns it. An unknown id returns nil and changes nothing.
func (l *Ledger) RemoveForeign(id string) *Run {
	l.begin(time.Time{})
	defer l.finish()
	r := l.foreignRuns[id]
	if r != nil {
		l.dropForeign(r)
		l.reviewNode(r.node)
	}
	return r
}

func (l *Ledger) dropForeign(r *Run) {
	l.countRun(r, -1)
	l.dropShape(r.shape)
	l.countLabels(r.labels(), -1)
	if delete(l.foreignRuns, r.foreign.ID); len(l.foreignRuns) == 0 { // a map never shrinks
		l.foreignRuns = map[string]*Run{}
	}
}
