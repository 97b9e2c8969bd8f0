package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/enum"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A HoldKind says what a hold waits for.
type HoldKind uint8

// The kinds of hold.
const (
	// A Placeholder keeps free capacity for a member of a gang.
	Placeholder HoldKind = iota + 1
	// An Earmark keeps capacity that victims are vacating.
	Earmark
	// A Reservation keeps capacity whose runs will end by themselves.
	Reservation

	holdKinds
)

var holdKindNames = [...]string{Placeholder: "placeholder", Earmark: "earmark", Reservation: "reservation"}

func (k HoldKind) String() string { return enum.String(holdKindNames[:], k) }

// MarshalText writes a name that will not change.
func (k HoldKind) MarshalText() ([]byte, error) { return enum.Marshal(holdKindNames[:], k) }

// UnmarshalText reads what MarshalText wrote.
func (k *HoldKind) UnmarshalText(text []byte) error {
	return enum.Unmarshal(holdKindNames[:], text, k, ErrUnknown)
}

// assumes returns what a new hold of the kind may count on.
func (k HoldKind) assumes() Assumption {
	return [holdKinds]Assumption{Earmark: VictimsGone, Reservation: RunsEnded}[k]
}

// A Need is one place to be found: for a task, or for a gang's group.
type Need struct {
	// Group is set if the place counts towards that group's minimum.
	Group *Group
	// Task gives the place its shape. Without one, the place has the group's.
	Task *Task
	// Alternative picks one of the task's or the group's, counted from 1. Zero is the demand that it states first.
	Alternative int
}

// Shape returns the shape of the place, or nil if there is no such alternative.
func (n Need) Shape() *Shape {
	switch {
	case n.Task != nil && n.Alternative == 0:
		return n.Task.shape
	case n.Task != nil:
		return shapeAt(n.Task.shape, n.Task.others, n.Alternative)
	case n.Group != nil:
		return shapeAt(n.Group.shape, n.Group.others, n.Alternative)
	}
	return nil
}

// Member returns the group of whoever will have the place, or nil if that is no member of a gang.
func (n Need) Member() *Group {
	if n.Group == nil && n.Task != nil {
		return n.Task.group
	}
	return n.Group
}

// RunLimit returns that of the place's task, or zero if it has no task or no limit.
func (n Need) RunLimit() time.Duration {
	if n.Task == nil {
		return 0
	}
	return n.Task.runLimit
}

// App returns whose place it is.
func (n Need) App() *App {
	switch {
	case n.Group != nil:
		return n.Group.app
	case n.Task != nil:
		return n.Task.app
	}
	return nil
}

// A Batch is Count places like one Need. It stands for a gang's absent members, who may be a million.
type Batch struct {
	Need
	Count int
}

// A Hold is capacity kept for one app. It is immutable: an earmark or a
// reservation that becomes a placeholder is replaced by another value with the same id.
type Hold struct {
	id HoldID
	// turn orders holds under a limit. It is the id, or that of the hold that this one took over from.
	turn     HoldID
	kind     HoldKind
	under    queue.QuotaKind
	app      *App
	group    *Group // set for a place of a gang, and task otherwise
	task     *Task
	like     *Task // the member whose shape a group's hold has, if any
	shape    *Shape
	node     *Node // nil for quota alone
	devices  []Device
	since    time.Time // see Since
	deadline time.Time
}

// ID returns the hold's id. That of a hold in a draft is provisional.
func (h *Hold) ID() HoldID { return h.id }

// Kind returns the hold's kind.
func (h *Hold) Kind() HoldKind { return h.kind }

// App returns the owner.
func (h *Hold) App() *App { return h.app }

// Group returns the group for whose members the hold is, or nil.
func (h *Hold) Group() *Group { return h.group }

// Task returns the one task for which the hold is, or nil.
func (h *Hold) Task() *Task { return h.task }

// Shape returns what is held.
func (h *Hold) Shape() *Shape { return h.shape }

// Node returns the node as it was when the hold was made, or nil if it holds quota alone.
func (h *Hold) Node() *Node { return h.node }

// Need returns whose place it is.
func (h *Hold) Need() Need {
	return Need{Group: h.group, Task: cmp.Or(h.task, h.like), Alternative: h.shape.alternative}
}

// Under returns the widest kind of limit that it is charged to: see [HoldSpec].
func (h *Hold) Under() queue.QuotaKind { return h.under }

// Binds reports whether the hold is charged to one of its app's pools.
func (h *Hold) Binds(p *Pool) bool {
	return p != nil && (h.under == queue.QueueQuota || p.quota.Kind == queue.UserQuota || p.quota.Kind == h.under)
}

// Devices returns a copy of the list of devices that are held.
func (h *Hold) Devices() []Device { return slices.Clone(h.devices) }

// Since returns when a hold was made or renewed whose life is bounded from then: a reservation,
// or a placeholder of a gang that has no timeout. For any other it is the zero time.
func (h *Hold) Since() time.Time { return h.since }

// begin starts the time of a hold, if it is one that has a Since.
func (h *Hold) begin(now time.Time) {
	h.since = time.Time{}
	if h.kind == Reservation || h.kind == Placeholder && h.app.spec.Gang.Timeout == 0 {
		h.since = now
	}
}

// Deadline returns when the hold expires, or the zero time.
func (h *Hold) Deadline() time.Time { return h.deadline }

// Label returns the value of one label of the task whose shape the hold has, or else of its group.
func (h *Hold) Label(key string) (value string, ok bool) {
	value, ok = h.labels()[key]
	return value, ok
}

func (h *Hold) labels() map[string]string {
	if t := cmp.Or(h.task, h.like); t != nil {
		return t.labels
	}
	return h.group.spec.Labels
}

// Value returns the host's own value of the task whose shape the hold has, or else of its group.
func (h *Hold) Value() any {
	if t := cmp.Or(h.task, h.like); t != nil {
		return t.value
	}
	return h.group.spec.Value
}

// member returns the group of whoever will use the hold, or nil.
func (h *Hold) member() *Group {
	if h.task != nil {
		return h.task.group
	}
	return h.group
}

func (h *Hold) charge() charge {
	if h.kind == Reservation {
		return asHeld | asReserved
	}
	return asHeld
}

// covers reports whether the hold, which may be nil, has at least that amount.
func (h *Hold) covers(t term) bool { return h != nil && h.shape.amount(t.column) >= t.amount }

// coversIn is covers under one of its app's limits.
func (h *Hold) coversIn(p *Pool, t term) bool { return h.covers(t) && h.Binds(p) }

// servedBefore orders holds under a limit.
func servedBefore(a, b *Hold) bool { return a.turn < b.turn || a.turn == b.turn && a.id < b.id }

func findHold(list []*Hold, id HoldID) (int, bool) {
	// Holds are mostly made at the back and used from the front.
	switch {
	case len(list) == 0 || list[len(list)-1].id < id:
		return len(list), false
	case list[0].id == id:
		return 0, true
	}
	return slices.BinarySearchFunc(list, id, func(h *Hold, id HoldID) int { return cmp.Compare(h.id, id) })
}

// editHolds adds h to a list that is sorted by id, or removes it.
func editHolds(list []*Hold, h *Hold, sign int64) []*Hold {
	i, _ := findHold(list, h.id)
	switch {
	case sign > 0 && cap(list) == 0 && h.group != nil: // a gang's holds seldom come alone
		return append(make([]*Hold, 0, min(h.group.spec.Min, typicalRuns)), h)
	case sign > 0:
		return slices.Insert(list, i, h)
	case i == 0 && len(list) > 1:
		list[0] = nil
		return list[1:]
	}
	return slices.Delete(list, i, i+1)
}

// A HoldRecord is what a host keeps of a hold for a restart.
type HoldRecord struct {
	ID HoldID `json:"id"`
	// Turn is the id of an earlier hold whose turn under the limits this one has, or zero.
	Turn HoldID   `json:"turn,omitempty"`
	Kind HoldKind `json:"kind"`
	// Under is that of a [HoldSpec].
	Under queue.QuotaKind `json:"under,omitzero"`
	App   string          `json:"app"`
	// Either Group or Task is set.
	Group string `json:"group,omitempty"`
	Task  string `json:"task,omitempty"`
	// Member is the task whose shape a group's hold has, if it was there when the hold was made.
	Member string `json:"member,omitempty"`
	// Alternative is that of its [Need].
	Alternative int `json:"alternative,omitempty"`
	// Demand is what is held, where it differs from the group's or the task's demand.
	Demand  *resources.Vector `json:"demand,omitempty"`
	Node    string            `json:"node,omitempty"`
	Devices []Device          `json:"devices,omitempty"`
	// Since is that of [Hold.Since]. Without it, a placeholder's time begins again at the restart.
	Since    time.Time `json:"since,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// Record returns the hold as plain data.
func (h *Hold) Record() HoldRecord {
	record := HoldRecord{ID: h.id, Kind: h.kind, Under: h.under, App: h.app.spec.ID, Devices: h.Devices(), Since: h.since, Deadline: h.deadline,
		Alternative: h.shape.alternative}
	if h.turn != h.id {
		record.Turn = h.turn
	}
	if h.group != nil {
		record.Group = h.group.spec.Name
	} else {
		record.Task = h.task.id
	}
	if h.like != nil {
		record.Member = h.like.id
	}
	if demand := h.shape.demand; !demand.Equal(Need{h.group, h.task, h.shape.alternative}.Shape().demand) {
		record.Demand = &demand
	}
	if h.node != nil {
		record.Node = h.node.spec.Name
	}
	return record
}
