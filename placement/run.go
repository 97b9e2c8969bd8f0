package placement

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/enum"
	"github.com/berth-scheduler/berth/resources"
)

// A Run is one attempt of a task on a node, or a foreign run. It is immutable:
// a run that is evicted or resized is replaced by another value with the same id.
type Run struct {
	id       RunID
	task     *Task // nil if foreign
	node     *Node
	shape    *Shape
	started  time.Time
	devices  []Device
	eviction *eviction
	foreign  *ForeignSpec
}

// An Eviction says why a run is leaving.
type Eviction struct {
	// For is the claimant app. It is empty if the host has stopped the run, or drains its node.
	For    string `json:"for"`
	Ground Ground `json:"ground,omitempty"`
	// Deadline is the end of the grace period.
	Deadline time.Time `json:"deadline,omitzero"`
	// Stop says that the host wants this, and that it is no claim. Neither protection nor a gang's
	// minimum binds it, and a budget only on the ground Drained.
	Stop bool `json:"stop,omitempty"`
	// Final says that the task goes with the run, even if its Outcome says Retry.
	Final bool `json:"final,omitempty"`
}

// An eviction is an Eviction with the time at which it was made.
type eviction struct {
	Eviction
	since time.Time
	stuck bool
	mark  Mark // where it was in the draft that made it
}

// A Ground is a claimant's right to evict, or the host's reason to stop a run.
type Ground string

// The grounds.
const (
	// Reclaim takes back a guarantee from a queue that borrows.
	Reclaim Ground = "reclaim"
	// HigherPriority evicts strictly lower priority in the same leaf, or that for which another leaf has borrowed.
	HigherPriority Ground = "priority"
	// Stalled evicts a gang that does no useful work, since it has long lacked a member.
	Stalled Ground = "stalled"
	// FairShare takes from a borrower for one that has borrowed less, by their weights.
	FairShare Ground = "fairshare"
	// Moved takes a movable run, for whose task a place is earmarked elsewhere.
	Moved Ground = "move"
)

// The grounds of a stop.
const (
	// Stopped cancels the run, or its app.
	Stopped Ground = "stop"
	// Drained empties the run's node.
	Drained Ground = "drain"
	// Replaced makes way for another task of the same app.
	Replaced Ground = "replace"
)

// ID returns the id that reports echo. A foreign run has none. That of a run in
// a snapshot's draft is provisional: it names no run of the ledger, even after the commit.
func (r *Run) ID() RunID { return r.id }

// Task returns the task, or nil for a foreign run.
func (r *Run) Task() *Task { return r.task }

// Node returns the node as it was when the run started.
func (r *Run) Node() *Node { return r.node }

// Shape returns what the run is charged: its task's shape, unless it was resized.
func (r *Run) Shape() *Shape { return r.shape }

// Need returns the place that the run has. That of a foreign run is empty.
func (r *Run) Need() Need { return Need{Task: r.task, Alternative: r.shape.alternative} }

// Started returns the time of the start.
func (r *Run) Started() time.Time { return r.started }

// Devices returns a copy of the list of devices that the run uses.
func (r *Run) Devices() []Device { return slices.Clone(r.devices) }

// Eviction returns why the run is leaving, if it is.
func (r *Run) Eviction() (_ Eviction, leaving bool) {
	if r.eviction == nil {
		return Eviction{}, false
	}
	return r.eviction.Eviction, true
}

// Label returns the value of one label of the task or of the foreign run.
func (r *Run) Label(key string) (value string, ok bool) {
	value, ok = r.labels()[key]
	return value, ok
}

func (r *Run) labels() map[string]string {
	if r.task != nil {
		return r.task.labels
	}
	return r.foreign.Labels
}

// Value returns the host's own value of the task or of the foreign run.
func (r *Run) Value() any {
	if r.task == nil {
		return r.foreign.Value
	}
	return r.task.value
}

// vacating reports whether the run is a victim on whose room others may count.
func (r *Run) vacating() bool { return r.eviction != nil && !r.eviction.stuck }

// Stuck reports whether the run is a victim that has been written off: see [Ledger.WriteOff].
func (r *Run) Stuck() bool { return r.eviction != nil && r.eviction.stuck }

func (r *Run) charge() charge {
	switch {
	case r.task == nil:
		return asUsed | asForeign
	case r.vacating():
		return asUsed | asLeaving
	}
	return asUsed
}

// A RunRecord is what a host keeps of a run for a restart.
type RunRecord struct {
	ID      RunID     `json:"id"`
	App     string    `json:"app"`
	Task    string    `json:"task"`
	Node    string    `json:"node"`
	Devices []Device  `json:"devices,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Alternative is that of [Run.Alternative].
	Alternative int `json:"alternative,omitempty"`
	// Resized is the run's demand where it differs from its task's.
	Resized  *resources.Vector `json:"resized,omitempty"`
	Eviction *Eviction         `json:"eviction,omitempty"`
	// Evicted is when the Eviction was made. It tells how much of the grace is left if the clock goes back.
	Evicted time.Time `json:"evicted,omitzero"`
	// Stuck is that of [Run.Stuck].
	Stuck bool `json:"stuck,omitempty"`
}

// Record returns the run as plain data. That of a foreign run has no app, and its id in Task.
func (r *Run) Record() RunRecord {
	record := RunRecord{ID: r.id, Node: r.node.spec.Name, Devices: r.Devices(), Started: r.started, Alternative: r.shape.alternative}
	if r.task == nil {
		record.Task = r.foreign.ID
		return record
	}
	record.App, record.Task = r.task.app.spec.ID, r.task.id
	if demand := r.shape.demand; !demand.Equal(r.Need().Shape().demand) {
		record.Resized = &demand
	}
	if r.eviction != nil {
		record.Eviction, record.Evicted, record.Stuck = new(r.eviction.Eviction), r.eviction.since, r.eviction.stuck
	}
	return record
}

// An EndCause says why a run or a hold ended.
type EndCause uint8

// The causes of an end. More may be added.
const (
	Finished  EndCause = iota + 1 // the run did its work
	Failed                        // the run did not
	Evicted                       // it gave way to a claimant
	Lost                          // its node went, or can keep it no longer
	Cancelled                     // its owner went, or no longer wants it
	Refused                       // the host could not carry out the start or the eviction
	Used                          // the hold became a run
	TimedOut                      // the hold's deadline, or its incomplete gang's, passed
	Unused                        // no member came for the placeholder before the deadline
)

var endCauseNames = [...]string{
	Finished: "finished", Failed: "failed", Evicted: "evicted", Lost: "lost", Cancelled: "cancelled",
	Refused: "refused", Used: "used", TimedOut: "timed out", Unused: "unused",
}

func (c EndCause) String() string { return enum.String(endCauseNames[:], c) }

// MarshalText writes a name that will not change.
func (c EndCause) MarshalText() ([]byte, error) { return enum.Marshal(endCauseNames[:], c) }

// UnmarshalText reads what MarshalText wrote.
func (c *EndCause) UnmarshalText(text []byte) error {
	return enum.Unmarshal(endCauseNames[:], text, c, ErrUnknown)
}

// An Outcome is how a run ended.
type Outcome struct {
	// Cause is Finished, Failed, Evicted, Lost, Cancelled or Refused.
	// Zero stands for Cancelled if the run was stopped for good, for Evicted if it is another victim, and else for Finished.
	Cause EndCause `json:"cause,omitzero"`
	// Retry makes the task pending again. Otherwise it is removed. A gang's member that is to be retried never counts as finished.
	Retry bool `json:"retry,omitzero"`
	// NotBefore is the earliest time for that retry.
	NotBefore time.Time `json:"notBefore,omitzero"`
}
