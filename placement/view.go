package placement

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// A View reads a snapshot, a draft or a ledger. That of a snapshot is safe for
// concurrent use. The others follow every change, and must not be read during
// one. Questions about something that the view does not know get an
// empty answer. The zero View is that of an empty ledger.
type View struct {
	s      *state
	assume Assumption
}

func (v View) state() *state {
	if v.s == nil {
		return emptyState()
	}
	return v.s
}

func emptyState() *state { return &NewLedger(Config{}).state }

// Assume returns the view that makes these assumptions, and no others.
func (v View) Assume(a Assumption) View { return View{v.s, a} }

// Capacity returns the sum of all nodes.
func (v View) Capacity() resources.Vector {
	return v.state().names.vector(v.state().capacity)
}

// Node returns the node with that name.
func (v View) Node(name string) (_ NodeState, ok bool) { return v.known(v.state().nodeNamed(name)) }

// State returns a node's state, unless the node is gone.
func (v View) State(n *Node) (_ NodeState, ok bool) { return v.known(v.s.nodeRow(n)) }

func (v View) known(row *nodeRow) (NodeState, bool) {
	if row == nil || row.node.absent {
		return NodeState{}, false
	}
	return NodeState{row, v}, true
}

// Nodes yields all nodes, by name.
func (v View) Nodes() iter.Seq[NodeState] {
	return func(yield func(NodeState) bool) {
		v.state().nodesByName.Ascend(func(n named) bool {
			state, ok := v.known(v.state().nodes.Get(n.slot))
			return !ok || yield(state)
		})
	}
}

// Domain yields the nodes that have a value of a label.
func (v View) Domain(key, value string) iter.Seq[NodeState] {
	return func(yield func(NodeState) bool) {
		v.state().labels.AscendRange(labelled{key, value, 0}, labelled{key, value, math.MaxInt}, func(l labelled) bool {
			return yield(NodeState{v.state().nodes.Get(l.slot), v})
		})
	}
}

// App returns the app with that id, or nil.
func (v View) App(id string) *App {
	if found, ok := v.state().appsByName.Get(named{name: id}); ok {
		return v.state().apps.Get(found.slot).app
	}
	return nil
}

// Apps yields all apps, by id.
func (v View) Apps() iter.Seq[*App] {
	return func(yield func(*App) bool) {
		v.state().appsByName.Ascend(func(n named) bool { return yield(v.state().apps.Get(n.slot).app) })
	}
}

func (v View) taskRows(app *App) iter.Seq[taskRow] {
	return func(yield func(taskRow) bool) {
		row := v.s.appRow(app)
		if row == nil {
			return
		}
		for slot := row.first; slot != none; {
			task := v.state().tasks.Get(int(slot))
			if slot = task.next; !yield(task) {
				return
			}
		}
	}
}

// Tasks yields an app's tasks, running or not, in order of arrival.
func (v View) Tasks(app *App) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for row := range v.taskRows(app) {
			if !yield(row.task) {
				return
			}
		}
	}
}

// Runs yields an app's runs, in the order of their tasks.
func (v View) Runs(app *App) iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for row := range v.taskRows(app) {
			if row.run != nil && !yield(row.run) {
				return
			}
		}
	}
}

// TaskCounts returns how many tasks there are, and how many have ever been added.
func (v View) TaskCounts() (live int, ever uint64) { return v.state().tasks.Len(), v.state().arrivals }

// AnyMovable reports whether any task is movable, running or not.
func (v View) AnyMovable() bool { return v.s != nil && v.s.movable > 0 }

// LastID returns the highest id that a run or a hold has had. Later ones have higher ids.
func (v View) LastID() uint64 { return v.state().lastID }

// Pending reports whether a task is known and does not run.
func (v View) Pending(t *Task) bool { return v.s.taskRow(t).pending() }

// RunOf returns a task's run, or nil.
func (v View) RunOf(t *Task) *Run { return v.s.taskRow(t).run }

// HoldOf returns a task's own earmark or reservation, or nil.
func (v View) HoldOf(t *Task) *Hold { return v.s.taskRow(t).hold }

// Holds returns a copy of the list of an app's holds: its gang's by group, and then those of single tasks.
func (v View) Holds(app *App) []*Hold {
	if row := v.s.appRow(app); row != nil && row.holdCount() > 0 {
		return slices.AppendSeq(make([]*Hold, 0, row.holdCount()), row.allHolds)
	}
	return nil
}

// Current returns the view's own version of a hold, which may have become a placeholder, or nil if it has ended.
func (v View) Current(h *Hold) *Hold { return v.s.currentHold(h) }

// HoldCount returns how many holds of one kind an app has.
func (v View) HoldCount(app *App, kind HoldKind) int {
	if row := v.s.appRow(app); row != nil && kind < holdKinds {
		return row.holds[kind]
	}
	return 0
}

// LatestHold returns the highest id among an app's holds, or zero.
func (v View) LatestHold(app *App) (id HoldID) {
	row := v.s.appRow(app)
	if row == nil {
		return 0
	}
	last := func(holds []*Hold) {
		if len(holds) > 0 {
			id = max(id, holds[len(holds)-1].id)
		}
	}
	last(row.taskHolds)
	for i := range row.groups {
		last(row.groups[i].holds)
	}
	return id
}

// AnyReservation reports whether any app has a reservation.
func (v View) AnyReservation() bool { return v.s != nil && len(v.s.reserving) > 0 }

// ReservationsStamp returns a number that two views of one ledger, or of its forks, share only if they have the same reservations.
// Those may have been renewed in between.
func (v View) ReservationsStamp() uint64 { return v.state().reservationsStamp }

// Reserving yields the apps that have a reservation, by arrival. A change to a draft's reservations must be undone before the loop goes on.
func (v View) Reserving() iter.Seq[*App] {
	var apps []*App
	if v.s != nil {
		apps = v.s.reserving
	}
	return slices.Values(apps)
}
