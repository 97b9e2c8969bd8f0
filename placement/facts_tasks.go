package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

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
	var shared *traits
	for i := range specs {
		spec := &specs[i]
		isLikeTheLast := i > 0 && spec.hasTheTraitsOf(&specs[i-1])
		if err := a.checkTask(spec, byID, isLikeTheLast); err != nil {
			for _, t := range tasks[:i] {
				delete(byID, t.id)
			}
			return nil, refuse("app", a.spec.ID, refuse("task", spec.ID, err))
		}
		if !isLikeTheLast {
			shared = a.newTraits(spec, shared)
		}
		if len(batch) == 0 {
			batch = make([]Task, min(taskBatch, len(specs)-i))
		}
		batch[0].traits, batch[0].id, batch[0].value = shared, spec.ID, spec.Value
		tasks[i], batch = &batch[0], batch[1:]
		if byID != nil {
			byID[spec.ID] = tasks[i]
		}
	}
	names.raise(tasks)
	return tasks, nil
}

// hasTheTraitsOf reports whether a spec surely gives a task the same as another does.
func (s *TaskSpec) hasTheTraitsOf(o *TaskSpec) bool {
	isSimple := func(s *TaskSpec) bool {
		return len(s.Constraints)+len(s.Rules)+len(s.Alternatives) == 0 && s.Locality == nil
	}
	sameFlags := s.Leader == o.Leader && s.Protected == o.Protected && s.NeverPreempts == o.NeverPreempts && s.Movable == o.Movable
	if !isSimple(s) || !isSimple(o) || !sameFlags || s.Priority != o.Priority || s.RunLimit != o.RunLimit || s.Group != o.Group {
		return false
	}
	hasNoMaps := len(s.Selector)+len(s.Labels)+len(o.Selector)+len(o.Labels) == 0
	return s.Demand.Equal(o.Demand) && s.Partition == o.Partition &&
		(hasNoMaps || maps.Equal(s.Labels, o.Labels) && maps.EqualFunc(s.Selector, o.Selector, slices.Equal))
}

// newTraits returns those of a spec, as yet without shapes. It shares the labels of the last, which may be nil, if they are equal.
func (a *App) newTraits(spec *TaskSpec, last *traits) *traits {
	t := &traits{app: a, group: a.group(spec.Group), locality: spec.Locality.clone(), runLimit: spec.RunLimit, priority: spec.Priority,
		leader: spec.Leader, protected: spec.Protected, neverPreempts: spec.NeverPreempts, movable: spec.Movable}
	if last != nil && maps.Equal(last.labels, spec.Labels) {
		t.labels = last.labels
	} else if len(spec.Labels) > 0 {
		t.labels = maps.Clone(spec.Labels)
	}
	return t
}

func (a *App) checkTask(spec *TaskSpec, byID map[string]*Task, traitsChecked bool) error {
	switch {
	case spec.ID == "":
		return invalid("it has no id")
	case len(byID) > 0 && byID[spec.ID] != nil:
		return ErrDuplicate
	case spec.Attempts < 0:
		return invalid("its count of attempts is negative")
	case traitsChecked:
		return nil
	case spec.RunLimit < 0:
		return invalid("its run limit is negative")
	case spec.Group != "" && a.group(spec.Group) == nil:
		return refuse("group", spec.Group, ErrUnknown)
	case spec.Group != "" && len(spec.Rules) == 0 && len(a.group(spec.Group).spec.Rules) > 0: // they would silently bind nothing
		return invalid("its group has rules, which a member does not inherit, and it has none")
	case spec.Group != "" && len(spec.Alternatives) != len(a.group(spec.Group).spec.Alternatives):
		return invalid("it has %d alternatives, and its group %d", len(spec.Alternatives), len(a.group(spec.Group).spec.Alternatives))
	case spec.Locality != nil && (spec.Locality.NodeWait < 0 || spec.Locality.RackWait < 0):
		return invalid("it waits a negative time for locality")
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
		if t.shape != nil { // it has the traits of the last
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

func (l *Ledger) internShapesOf(t *Task, spec *TaskSpec) {
	shape := spec.shape()
	shape.labels = t.labels
	if t.group != nil {
		shape.gang = t.app.spec.ID
	}
	t.shape, t.others = l.internShape(shape), l.internAlternatives(shape, spec.Alternatives)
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
	l.dropShapes(t.shape, t.others)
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
