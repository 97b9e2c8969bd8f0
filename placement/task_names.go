package placement

import "maps"

// taskNames finds the tasks of one app by their ids. Hosts mostly number their tasks and then speak of runs alone, so the map is made only when it is needed.
type taskNames struct {
	byID    map[string]*Task // or nil
	edition *life            // that of the ledger which made it
	highest string           // no task has had an id that comesAfter this
}

// comesAfter orders ids so that numbered ones rise: task-10 comes after task-9.
func comesAfter(id, other string) bool {
	return len(id) > len(other) || len(id) == len(other) && id > other
}

// areNew reports whether the ids of some specs rise from the highest so far, which shows that none is taken.
func (n *taskNames) areNew(specs []TaskSpec) bool {
	last := n.highest
	for i := range specs {
		if !comesAfter(specs[i].ID, last) {
			return false
		}
		last = specs[i].ID
	}
	return true
}

func (n *taskNames) raise(tasks []*Task) {
	if n.byID == nil && len(tasks) > 0 {
		tasks = tasks[len(tasks)-1:] // they rise
	}
	for _, t := range tasks {
		if comesAfter(t.id, n.highest) {
			n.highest = t.id
		}
	}
}

// fewTasks is how many of an app's are looked at before it gets a map.
const fewTasks = 8

// taskNamed returns a task of an app, or nil. The app may be nil.
func (l *Ledger) taskNamed(app *App, id string) *Task {
	if app == nil {
		return nil
	}
	if byID := l.appBooks[app.slot].names.byID; byID != nil {
		return byID[id]
	}
	looks := 0
	for t := range l.View().Tasks(app) {
		if t.id == id {
			return t
		}
		if looks++; looks == fewTasks {
			return l.editTaskNames(app)[id]
		}
	}
	return nil
}

// editTaskNames returns an app's tasks by id, to be changed.
func (l *Ledger) editTaskNames(app *App) map[string]*Task {
	names := &l.appBooks[app.slot].names
	switch {
	case names.byID == nil:
		names.byID = map[string]*Task{}
		for t := range l.View().Tasks(app) {
			names.byID[t.id] = t
		}
	case names.edition != l.edition:
		names.byID = maps.Clone(names.byID)
	}
	names.edition = l.edition
	return names.byID
}

// forgetName takes out that of a task which has gone. An empty map is dropped, since it would stay as large as it has ever been.
func (l *Ledger) forgetName(t *Task) {
	names := &l.appBooks[t.app.slot].names
	if names.byID == nil {
		return
	}
	if delete(l.editTaskNames(t.app), t.id); len(names.byID) == 0 {
		*names = taskNames{}
	}
}
