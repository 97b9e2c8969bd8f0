package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// maxGangSize bounds the sum of a gang's minimums, each of which may become a hold.
const maxGangSize = 1 << 20

// Submit adds an app with its tasks, or refuses it whole. A gang whose minimum
// is above one of its limits is refused with [ErrAboveLimit].
func (l *Ledger) Submit(now time.Time, spec AppSpec) (*App, error) {
	l.begin(now)
	defer l.finish()
	if err := spec.checkLimits(now); err != nil {
		return nil, refuse("app", spec.ID, err)
	}
	q, err := l.leafFor(&spec)
	if err != nil {
		return nil, refuse("app", spec.ID, err)
	}
	return l.addApp(now, spec, q)
}

// leafFor returns the queue that an app names, if that can take it.
func (l *Ledger) leafFor(spec *AppSpec) (*queue.Queue, error) {
	q, err := l.queues.Leaf(spec.Queue)
	if err == nil {
		err = l.checkOnDemand(q)
	}
	if err != nil {
		return nil, queueError{err}
	}
	return q, checkGangQuotas(spec, q)
}

// checkOnDemand keeps a queue that was made on demand from being both a leaf and a parent.
func (l *Ledger) checkOnDemand(leaf *queue.Queue) error {
	for q := leaf; q.OnDemand(); q = q.Parent() {
		if p := l.poolsByKey[poolKey{queue: q.Path()}]; p != nil && p.queue.IsLeaf() != q.IsLeaf() {
			return fmt.Errorf("%w: %q would be both a leaf and a parent", queue.ErrNotLeaf, q.Path())
		}
	}
	return nil
}

// gangTotal checks a gang and returns the demand of its minimum.
func gangTotal(gang *GangSpec) (sum resources.Vector, err error) {
	if len(gang.Groups) == 0 {
		return sum, invalid("its gang has no groups")
	}
	if gang.Timeout < 0 {
		return sum, invalid("its gang's timeout is negative")
	}
	if err := gang.checkTopology(); err != nil {
		return sum, err
	}
	size, seen := 0, make(map[string]bool, len(gang.Groups))
	for i := range gang.Groups {
		g := &gang.Groups[i]
		shape := g.shape()
		demand, err := g.Demand.Mul(int64(max(g.Min, 0)))
		if err == nil {
			sum, err = sum.Add(demand)
		}
		switch {
		case g.Name == "":
			err = invalid("it has no name")
		case seen[g.Name]:
			err = ErrDuplicate
		case g.Min <= 0:
			err = invalid("its minimum is %d, and must be at least 1", g.Min)
		case err != nil:
			err = fmt.Errorf("the gang's total: %w", err)
		case g.Min > maxGangSize-size:
			err = invalid("the gang's minimums add up to more than %d", maxGangSize)
		default:
			err = cmp.Or(shape.check(), shape.checkAlternatives(g.Alternatives))
		}
		if err != nil {
			return sum, refuse("group", g.Name, err)
		}
		size, seen[g.Name] = size+g.Min, true
	}
	return sum, nil
}

func checkGangQuotas(spec *AppSpec, q *queue.Queue) error {
	if spec.Gang == nil {
		return nil
	}
	sum, err := gangTotal(spec.Gang)
	if err != nil {
		return err
	}
	for _, quota := range q.Quotas(spec.User, spec.UserGroups) {
		mayTakeAnother := slices.ContainsFunc(spec.Gang.Groups, func(g GroupSpec) bool { return len(g.Alternatives) > 0 })
		if !sum.Within(quota.Max) && !mayTakeAnother {
			return fmt.Errorf("%w: the gang needs %v, and %v may have %v", ErrAboveLimit, sum, quota, quota.Max)
		}
	}
	return nil
}

// addApp adds an app whose gang, if it has one, is checked.
func (l *Ledger) addApp(now time.Time, spec AppSpec, q *queue.Queue) (*App, error) {
	if spec.ID == "" {
		return nil, refuse("app", "", invalid("it has no id"))
	}
	if l.appsByName.Has(named{name: spec.ID}) {
		return nil, refuse("app", spec.ID, ErrDuplicate)
	}
	if spec.Budget != nil && *spec.Budget < 0 {
		return nil, refuse("app", spec.ID, invalid("its budget is negative"))
	}
	app := &App{spec: spec.clone(), paused: spec.Paused || spec.Stopped, budgeted: spec.Budget != nil}
	if gang := app.spec.Gang; gang != nil {
		app.gang = gang
		for i := range gang.Groups {
			app.groups = append(app.groups, &Group{app: app, spec: &gang.Groups[i], index: i})
		}
		app.indexGroups()
	}
	names := taskNames{edition: l.edition}
	if !names.areNew(spec.Tasks) {
		names.byID = make(map[string]*Task, len(spec.Tasks))
	}
	tasks, err := app.newTasks(spec.Tasks, &names)
	if err != nil {
		return nil, err
	}

	app.spec.Queue = q.Path()
	if app.spec.Submitted.IsZero() {
		app.spec.Submitted = now
	}
	if app.spec.Sequence == 0 {
		app.spec.Sequence = l.lastApp + 1
	}
	l.lastApp = max(l.lastApp, app.spec.Sequence)
	for _, g := range app.groups {
		shape := g.spec.shape()
		shape.labels, shape.gang = g.spec.Labels, spec.ID
		g.shape, g.others = l.internShape(shape), l.internAlternatives(shape, g.spec.Alternatives)
	}
	app.slot = l.apps.Add(&l.writer, &appRow{app: app, owner: l.writer.ID(), account: l.openAccount(q, &app.spec),
		first: none, last: none, groups: make([]groupRow, len(app.groups))})
	l.appBooks = slots.Extend(l.appBooks, app.slot)
	l.appBooks[app.slot].names = names
	l.appsByName.ReplaceOrInsert(named{spec.ID, app.slot})
	l.linkTasks(tasks, spec.Tasks)
	for _, g := range app.groups {
		l.countLabels(g.spec.Labels, 1)
	}
	if app.groups != nil {
		l.noteClock(app)
	}
	return app, nil
}

// indexGroups spares each member of a gang with many groups a look at them all.
func (a *App) indexGroups() {
	const few = 8
	if len(a.groups) <= few {
		return
	}
	a.groupsByName = make(map[string]*Group, len(a.groups))
	for _, g := range a.groups {
		a.groupsByName[g.spec.Name] = g
	}
}

// AddTasks adds tasks to an app, all or none, and returns them in the same order.
func (l *Ledger) AddTasks(app string, specs ...TaskSpec) ([]*Task, error) {
	l.begin(time.Time{})
	defer l.finish()
	return l.addTasks(app, specs)
}

// AddTaskWith adds a task and drafts for it, as [Ledger.Update] does. If that fails, the task is not added either.
func (l *Ledger) AddTaskWith(now time.Time, app string, spec TaskSpec, change func(*Draft, *Task) error) (added *Task, err error) {
	if change == nil {
		return nil, malformed("no function")
	}
	d := l.begin(now)
	defer l.finish()
	tasks, err := l.addTasks(app, []TaskSpec{spec})
	if err != nil {
		return nil, err
	}
	defer func() { // a plug-in may panic
		if t := tasks[0]; added == nil {
			d.Undo(0)
			l.removeNamedTask(t)
			l.arrivals, l.appBooks[t.app.slot].lastTask = l.arrivals-1, t.sequence-1
		}
	}()
	if err := cmp.Or(change(d, tasks[0]), d.Check()); err != nil {
		return nil, err
	}
	return tasks[0], nil
}

// openApp returns an app that may still be changed.
func (l *Ledger) openApp(id string) (*App, error) {
	switch app := l.View().App(id); {
	case app == nil:
		return nil, refuse("app", id, ErrUnknown)
	case app.spec.Stopped:
		return nil, refuse("app", id, invalid("it has been stopped"))
	default:
		return app, nil
	}
}

func (l *Ledger) addTasks(app string, specs []TaskSpec) ([]*Task, error) {
	a, err := l.openApp(app)
	if err != nil {
		return nil, err
	}
	if err := checkTaskLimits(specs); err != nil {
		return nil, refuse("app", app, err)
	}
	names := &l.appBooks[a.slot].names
	if names.byID != nil || !names.areNew(specs) {
		l.editTaskNames(a)
	}
	tasks, err := a.newTasks(specs, names)
	if err == nil {
		l.linkTasks(tasks, specs)
	}
	return tasks, err
}

// taskBatch tasks share an allocation. More would let one long task pin the memory of many.
const taskBatch = 16

// newTasks checks the specs and enters their ids, or changes nothing. Unless the ids are new, the names must have a map.
func (a *App) newTasks(specs []TaskSpec, names *taskNames) ([]*Task, error) {
	tasks, byID := make([]*Task, len(specs)), names.byID
	var batch []Task
	var labels map[string]string // tasks mostly come in runs of equals, which share one copy
	for i := range specs {
		spec := &specs[i]
		if err := a.checkTask(spec, byID, i > 0 && spec.Demand.Equal(specs[i-1].Demand)); err != nil {
			for _, t := range tasks[:i] {
				delete(byID, t.id)
			}
			return nil, refuse("app", a.spec.ID, refuse("task", spec.ID, err))
		}
		if len(batch) == 0 {
			batch = make([]Task, min(taskBatch, len(specs)-i))
		}
		if len(labels)+len(spec.Labels) > 0 && !maps.Equal(labels, spec.Labels) {
			labels = maps.Clone(spec.Labels)
		}
		batch[0] = Task{id: spec.ID, app: a, labels: labels, group: a.group(spec.Group), locality: spec.Locality.clone(),
			rare: &noRareTask, value: spec.Value, runLimit: spec.RunLimit, priority: spec.Priority,
			leader: spec.Leader, protected: spec.Protected, neverPreempts: spec.NeverPreempts, movable: spec.Movable}
		tasks[i], batch = &batch[0], batch[1:]
		if byID != nil {
			byID[spec.ID] = tasks[i]
		}
	}
	names.raise(tasks)
	return tasks, nil
}

func (a *App) checkTask(spec *TaskSpec, byID map[string]*Task, demandChecked bool) error {
	switch {
	case spec.ID == "":
		return invalid("it has no id")
	case len(byID) > 0 && byID[spec.ID] != nil:
		return ErrDuplicate
	case spec.RunLimit < 0:
		return invalid("its run limit is negative")
	case spec.Attempts < 0:
		return invalid("its count of attempts is negative")
	case spec.Group != "" && a.group(spec.Group) == nil:
		return refuse("group", spec.Group, ErrUnknown)
	case spec.Group != "" && len(spec.Rules) == 0 && len(a.group(spec.Group).spec.Rules) > 0: // they would silently bind nothing
		return invalid("its group has rules, which a member does not inherit, and it has none")
	case spec.Group != "" && len(spec.Alternatives) != len(a.group(spec.Group).spec.Alternatives):
		return invalid("it has %d alternatives, and its group %d", len(spec.Alternatives), len(a.group(spec.Group).spec.Alternatives))
	case spec.Locality != nil && (spec.Locality.NodeWait < 0 || spec.Locality.RackWait < 0):
		return invalid("it waits a negative time for locality")
	}
	if demandChecked && len(spec.Constraints)+len(spec.Rules)+len(spec.Alternatives) == 0 {
		return nil
	}
	shape := spec.shape()
	return cmp.Or(shape.check(), shape.checkAlternatives(spec.Alternatives))
}

// linkTasks gives new tasks of one app their shapes and rows.
func (l *Ledger) linkTasks(tasks []*Task, specs []TaskSpec) {
	if len(tasks) == 0 {
		return
	}
	l.arrivals += uint64(len(tasks))
	app, book := l.editApp(tasks[0].app), &l.appBooks[tasks[0].app.slot]
	var last *taskRow
	if app.last != none {
		last = l.editTask(app.last)
	}
	for i, t := range tasks {
		book.lastTask++
		slot, row := l.tasks.Add(&l.writer)
		t.sequence, t.slot = book.lastTask, int32(slot)
		if i > 0 && specs[i].isOnlyADemand() && specs[i-1].isOnlyADemand() && specs[i].Demand.Equal(specs[i-1].Demand) {
			t.shape = tasks[i-1].shape
			l.shapeUses[t.shape.slot]++
		} else {
			l.internShapesOf(t, &specs[i])
		}
		*row = taskRow{task: t, prev: app.last, next: none}
		if last == nil {
			app.first = t.slot
		} else {
			last.next = t.slot
		}
		if app.last, last = t.slot, row; t.group != nil {
			app.groups[t.group.index].roster.members++
			l.listAsPending(t)
		}
	}
	for i, t := range tasks { // only now, so that a new rule sees that nothing with these labels runs yet
		l.countLabels(t.labels, 1)
		l.setEvicted(t, specs[i].Evicted)
		if spec := &specs[i]; spec.hasRetry() {
			l.setRetry(t, &retry{spec.NotBefore, spec.Attempts, slices.Clone(spec.FailedOn)})
		}
		l.movable += rise(false, t.Movable())
	}
}

// isOnlyADemand reports whether nothing else goes into the task's shape. Most are so, and come in runs of equals.
func (s *TaskSpec) isOnlyADemand() bool {
	return len(s.Selector)+len(s.Partition)+len(s.Constraints)+len(s.Rules)+len(s.Alternatives) == 0
}

func (l *Ledger) internShapesOf(t *Task, spec *TaskSpec) {
	shape := spec.shape()
	shape.labels = t.labels
	if t.group != nil {
		shape.gang = t.app.spec.ID
	}
	if t.shape = l.internShape(shape); len(spec.Alternatives) > 0 {
		t.rare = &rareTask{others: l.internAlternatives(shape, spec.Alternatives)}
	}
}

// RemoveTask removes a task. Its run or hold ends as Cancelled.
func (l *Ledger) RemoveTask(app, id string) error {
	l.begin(time.Time{})
	defer l.finish()
	a := l.View().App(app)
	if a == nil {
		return refuse("app", app, ErrUnknown)
	}
	t := l.taskNamed(a, id)
	if t == nil {
		return refuse("app", app, refuse("task", id, ErrUnknown))
	}
	l.removeNamedTask(t)
	l.reviewDomain(t)
	return nil
}

// removeNamedTask is removeTask for an app that stays.
func (l *Ledger) removeNamedTask(t *Task) {
	l.removeTask(t)
	l.forgetName(t)
}

func (l *Ledger) removeTask(t *Task) {
	row := l.taskRow(t)
	if row.run != nil {
		l.endRun(row.run, Outcome{Cause: Cancelled})
		l.reviewNode(row.run.node)
	}
	if row.hold != nil {
		l.live.release(row.hold, Cancelled)
	}
	if t.group != nil {
		l.forgetMember(t)
		l.editApp(t.app).groups[t.group.index].roster.members--
	}
	l.setEvicted(t, false)
	l.setRetry(t, nil)
	l.movable += rise(t.Movable(), false)
	if row.prev == none {
		l.editApp(t.app).first = row.next
	} else {
		l.editTask(row.prev).next = row.next
	}
	if row.next == none {
		l.editApp(t.app).last = row.prev
	} else {
		l.editTask(row.next).prev = row.prev
	}
	l.tasks.Remove(&l.writer, int(t.slot))
	l.dropShapes(t.shape, t.rare.others)
	l.countLabels(t.labels, -1)
}

// forgetMember gives the holds that were made for a member that has gone their group's shape, at the same size.
// That is all that their records could bring back.
func (l *Ledger) forgetMember(t *Task) {
	holds := l.appRow(t.app).groups[t.group.index].holds
	if !slices.ContainsFunc(holds, func(h *Hold) bool { return h.like == t }) {
		return
	}
	for _, old := range slices.Clone(holds) {
		if old.like != t {
			continue
		}
		plain := Need{Group: t.group, Alternative: old.shape.alternative}.Shape()
		if old.node != nil && !plain.Selects(l.nodeRow(old.node).node) {
			l.live.release(old, Lost)
			continue
		}
		next := *old
		next.like, next.shape = nil, l.internShape(plain.resized(old.shape.demand))
		l.swapHold(old, &next)
		l.live.journal = append(l.live.journal, Change{Kind: HoldUpdated, App: t.app, Hold: &next, oldHold: old})
	}
}

// RemoveApp removes an app with its tasks. Its runs and holds end as Cancelled.
func (l *Ledger) RemoveApp(id string) error {
	d := l.begin(time.Time{})
	defer l.finish()
	app := l.View().App(id)
	if app == nil {
		return refuse("app", id, ErrUnknown)
	}
	for _, h := range l.View().Holds(app) {
		d.release(h, Cancelled)
	}
	for first := l.appRow(app).first; first != none; first = l.appRow(app).first {
		l.removeTask(l.tasks.Get(int(first)).task)
	}
	for _, g := range app.groups {
		l.dropShapes(g.shape, g.others)
		l.countLabels(g.spec.Labels, -1)
	}
	l.closeAccount(l.appRow(app).account)
	l.appsByName.Delete(named{name: id})
	l.apps.Remove(&l.writer, app.slot)
	l.appBooks[app.slot], l.live.loans = appBook{ahead: l.appBooks[app.slot].ahead}, loans{}
	if l.apps.Len() == 0 {
		l.appBooks, l.ahead = nil, nil
	}
	return nil
}
