package placement

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/queue"
)

// factsVersion is the format of the [Facts] that this package writes.
const factsVersion = 1

// Facts is all that a host knows after a restart. Each list may be in any
// order. It is plain data, which encoding/json keeps but for the specs'
// Value and their constraints' Allows. Durations are in nanoseconds there.
//
// A host whose truth is elsewhere may fill it in from a Scheduler's decisions:
//
//   - Version: as Facts gave it when the records were written. Store it too.
//   - Nodes and Foreign: the specs as last put.
//   - Apps: each app's spec, with the tasks that wait or run, in the order in which they were added. Fill in
//     Submitted and Sequence from the [App], and each waiting task's Since with when it was added or its last
//     run ended. Left zero, they begin again.
//   - Runs: [Run.Record] of each run's latest Start, Evict or Updated, until it ends.
//   - Holds: [Hold.Record] of each hold's latest Held or Updated, until it is Released.
//   - Gangs: the Gang of each gang's latest Updated.
//   - LastID: the highest id that the host has seen.
//
// No decision carries the other fields. Such a host may leave them out, and still loses no run, hold or
// deadline. Ties between equal nodes may then fall differently. A draining queue is protected, and has only
// the limits of the ancestors that remain. The history of use begins again, and the first pass takes new
// lessons. Without Arrivals, lessons fall at other times and a saved one may be ignored. Without Backoffs,
// the Scheduler forgets back-offs, the pause after an expired reservation and its nodes, which waiting work
// has been evicted, and when Overdue is next due.
//
// In JSON, ids are strings and kinds are names. An id that is a whole number is also read.
type Facts struct {
	// Version is that of the format. Zero means 1. [Restore] reads every earlier one, and refuses a later.
	Version int `json:"version,omitempty"`

	Nodes []NodeSpec `json:"nodes,omitempty"`
	// Apps carry the tasks that wait or run, and none that have ended for good.
	Apps    []AppSpec     `json:"apps,omitempty"`
	Runs    []RunRecord   `json:"runs,omitempty"`
	Holds   []HoldRecord  `json:"holds,omitempty"`
	Gangs   []GangRecord  `json:"gangs,omitempty"`
	Foreign []ForeignSpec `json:"foreign,omitempty"`
	// LastID is the highest id of a run or hold that the host has seen. It keeps
	// new ids apart from those of ended runs even if the clock has stepped back.
	LastID uint64 `json:"lastId,omitempty,string"`

	// The rest may be left out. With it, a restart changes no decision.

	// NodeIndexes has the [Node.Index] of each node, which breaks ties. Nodes that it lacks follow in the order of their names.
	NodeIndexes map[string]int `json:"nodeIndexes,omitempty"`
	// Draining has the settings of the queues that a reload has removed. A queue that neither it nor the tree has is protected.
	Draining []queue.Draining `json:"draining,omitempty"`
	// Arrivals is how many tasks have ever been added, which says when a lesson is due.
	Arrivals uint64 `json:"arrivals,omitempty,string"`
	// Lessons are those that [Ledger.Learn] has taken.
	Lessons []LessonRecord `json:"lessons,omitempty"`
	// Backoffs are a Scheduler's. A bare ledger has none, and ignores them.
	Backoffs []BackoffRecord `json:"backoffs,omitempty"`
	// History is a Scheduler's too.
	History []HistoryRecord `json:"history,omitempty"`

	// Keys are those of the records from which the facts were read, if any. They are no part of
	// the state: a Scheduler's first Save deletes the ones that no longer stand.
	Keys []string `json:"-"`
}

// A BackoffRecord is something that a Scheduler leaves undone until a time.
type BackoffRecord struct {
	// Kind says what: "start", "claim", "reserve", "evict", or to say "overdue" again. Others remember that
	// a claim was "spoilt", that a reservation has "expired" on a node, or that a gang, or a task's earmark, was "evicted".
	// One has no App, and says that its Node is "refusing" starts.
	Kind string `json:"kind"`
	App  string `json:"app"`
	// Task is empty where it concerns the app or its gang.
	Task   string        `json:"task,omitempty"`
	Node   string        `json:"node,omitempty"`
	Length time.Duration `json:"length"`
	Until  time.Time     `json:"until"`
}

// A HistoryRecord is what a Scheduler remembers of past use.
type HistoryRecord struct {
	// Kind is "queue", "user" within a queue, or "app". Name is the user's or the app's.
	Kind  string `json:"kind"`
	Queue string `json:"queue,omitempty"`
	Name  string `json:"name,omitempty"`
	// It had the Average at the time Since, and has used the Level from then on. The whole cluster is 1000 times 2 to the 48th.
	Average  int64         `json:"average,string"`
	Level    int64         `json:"level,string"`
	Since    time.Time     `json:"since"`
	HalfLife time.Duration `json:"halfLife"`
}

// Constraints yields the constraints of every task and group, for a host that
// has read them from JSON to give each its Allows again.
func (f Facts) Constraints() iter.Seq[*Constraint] {
	return func(yield func(*Constraint) bool) {
		var lists [][]Constraint
		for _, app := range f.Apps {
			for i := 0; app.Gang != nil && i < len(app.Gang.Groups); i++ {
				lists = append(lists, app.Gang.Groups[i].Constraints)
			}
			for _, task := range app.Tasks {
				lists = append(lists, task.Constraints)
			}
		}
		for _, list := range lists {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// TaskSpec is [Task.Spec] with what the view knows of the task's state.
func (v View) TaskSpec(t *Task) (spec TaskSpec) {
	if t != nil {
		spec = t.Spec()
		past := v.s.retryOf(t)
		spec.Evicted, spec.NotBefore, spec.Attempts, spec.FailedOn = v.Evicted(t), past.notBefore, past.attempts, slices.Clone(past.failedOn)
	}
	return spec
}

// Facts returns the view as [Restore] takes it. A ledger does not know since
// when tasks have waited, so the host of a Scheduler asks that for its Facts.
// Restore refuses the provisional ids in those of a snapshot's draft.
func (v View) Facts() Facts {
	facts := Facts{Version: factsVersion, LastID: v.state().lastID, NodeIndexes: make(map[string]int, v.state().nodes.Len())}
	facts.Arrivals, facts.Lessons = v.state().arrivals, v.state().lessonRecords()
	facts.Nodes, facts.Apps = slices.Grow(facts.Nodes, v.state().nodes.Len()), slices.Grow(facts.Apps, v.state().apps.Len())
	v.state().nodesByName.Ascend(func(n named) bool {
		row := v.state().nodes.Get(n.slot)
		facts.NodeIndexes[n.name] = n.slot
		if !row.node.absent {
			facts.Nodes = append(facts.Nodes, row.node.Spec())
		}
		for _, r := range row.foreignRuns() {
			facts.Foreign = append(facts.Foreign, r.foreignSpec())
		}
		return true
	})
	slices.SortFunc(facts.Foreign, foreignOrder)
	draining := map[string]*queue.Queue{}
	for app := range v.Apps() {
		if q := v.s.appRow(app).drainingQueue(); q != nil {
			draining[q.Path()] = q
		}
		spec := app.Spec()
		for row := range v.taskRows(app) {
			spec.Tasks = append(spec.Tasks, v.TaskSpec(row.task))
			if row.run != nil {
				facts.Runs = append(facts.Runs, row.run.Record())
			}
		}
		facts.Apps = append(facts.Apps, spec)
		for _, h := range v.Holds(app) {
			facts.Holds = append(facts.Holds, h.Record())
		}
		if gang, ok := v.Gang(app); ok {
			facts.Gangs = append(facts.Gangs, gang.Record())
		}
	}
	slices.SortFunc(facts.Holds, holdOrder)
	for _, path := range slices.Sorted(maps.Keys(draining)) {
		facts.Draining = append(facts.Draining, *draining[path].Record())
	}
	return facts
}
