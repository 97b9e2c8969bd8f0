package placement

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"
)

// An App is an app in a ledger. It is immutable: an update replaces it, with its groups, tasks, runs and holds, by others with the same ids.
type App struct {
	slot   int
	paused bool // or stopped
	// These two follow from spec, and are here to share a cache line with slot.
	budgeted bool
	gang     *GangSpec
	groups   []*Group // nil unless it is a gang
	spec     AppSpec  // without tasks

	groupsByName map[string]*Group // nil unless they are many
}

// ID returns the app's id.
func (a *App) ID() string { return a.spec.ID }

func (a *App) String() string { return a.spec.ID }

// Index returns a small number that no other live app has, for the caller's own tables.
func (a *App) Index() int { return a.slot }

// Queue returns the path of the app's queue.
func (a *App) Queue() string { return a.spec.Queue }

// User returns who has submitted the app.
func (a *App) User() string { return a.spec.User }

// Submitted returns when the app was submitted.
func (a *App) Submitted() time.Time { return a.spec.Submitted }

// Sequence returns the app's place among those submitted at the same time.
func (a *App) Sequence() uint64 { return a.spec.Sequence }

// CompareArrival orders apps by Submitted, then by Sequence, and where a host has given two the same, by id.
func CompareArrival(a, b *App) int {
	return cmp.Or(a.spec.Submitted.Round(0).Compare(b.spec.Submitted.Round(0)), cmp.Compare(a.spec.Sequence, b.spec.Sequence), cmp.Compare(a.spec.ID, b.spec.ID))
}

// Priority returns the app's own priority.
func (a *App) Priority() int32 { return a.spec.Priority }

// NeverPreempts reports whether the app may not evict others.
func (a *App) NeverPreempts() bool { return a.spec.NeverPreempts }

// Paused reports whether the app may start nothing, because it is paused or stopped.
func (a *App) Paused() bool { return a.paused }

// Stopped reports whether the app only waits for its runs to end.
func (a *App) Stopped() bool { return a.spec.Stopped }

// Budget returns how many of the app's tasks may be out through eviction at once, if it says.
func (a *App) Budget() (tasks int, ok bool) {
	if !a.budgeted {
		return 0, false
	}
	return *a.spec.Budget, true
}

// Label returns the value of one label.
func (a *App) Label(key string) (value string, ok bool) {
	value, ok = a.spec.Labels[key]
	return value, ok
}

// Value returns the host's own value.
func (a *App) Value() any { return a.spec.Value }

// Gang returns the app's gang spec, which the caller must not change, or nil.
func (a *App) Gang() *GangSpec { return a.gang }

// Groups yields the groups of the app's gang.
func (a *App) Groups() iter.Seq[*Group] { return slices.Values(a.groups) }

// Spec returns a copy of the app's spec, without tasks.
func (a *App) Spec() AppSpec { return a.spec.clone() }

func (s AppSpec) clone() AppSpec {
	s.UserGroups, s.Labels, s.Tasks = slices.Clone(s.UserGroups), maps.Clone(s.Labels), nil
	if s.Budget != nil {
		s.Budget = new(*s.Budget)
	}
	if s.Gang != nil {
		gang := *s.Gang
		gang.Prefer, gang.Groups = slices.Clone(gang.Prefer), slices.Clone(gang.Groups)
		for i := range gang.Groups {
			g := &gang.Groups[i]
			f := newFilter("", g.Selector)
			g.Selector, g.Constraints, g.Labels = f.selector(), slices.Clone(g.Constraints), maps.Clone(g.Labels)
			g.Rules, g.Alternatives = cloneRules(g.Rules), cloneAlternatives(g.Alternatives)
		}
		s.Gang = &gang
	}
	return s
}

func (a *App) group(name string) *Group {
	if a.groupsByName != nil {
		return a.groupsByName[name]
	}
	for _, g := range a.groups {
		if g.spec.Name == name {
			return g
		}
	}
	return nil
}

// A Group is a group of a gang. It is immutable.
type Group struct {
	app    *App
	spec   *GroupSpec
	index  int
	shape  *Shape
	others []*Shape // of its alternatives
}

// App returns the gang.
func (g *Group) App() *App { return g.app }

// Name returns the group's name.
func (g *Group) Name() string { return g.spec.Name }

// Min returns how many places the group needs.
func (g *Group) Min() int { return g.spec.Min }

// Require returns the label key whose value the nodes of the group's members must share. It is empty if there is none, or the group is nil.
func (g *Group) Require() string {
	if g == nil {
		return ""
	}
	return g.spec.Require
}

// Shape returns the shape of the group's placeholders.
func (g *Group) Shape() *Shape { return g.shape }

// Label returns the value of one label.
func (g *Group) Label(key string) (value string, ok bool) {
	value, ok = g.spec.Labels[key]
	return value, ok
}

// Value returns the host's own value.
func (g *Group) Value() any { return g.spec.Value }

// A Task is a task in a ledger. It is immutable.
type Task struct {
	slot int32
	*traits
	sequence uint64
	id       string
	value    any
}

// traits are what equal tasks of an app share, if they come in a row. That halves the memory of each.
type traits struct {
	app      *App
	shape    *Shape
	group    *Group
	locality *Locality
	runLimit time.Duration
	priority int32 // the task's own, without the app's

	leader, protected, neverPreempts, movable bool

	others []*Shape // of its alternatives
	labels map[string]string
}

// ID returns the task's id, which is unique within its app.
func (t *Task) ID() string { return t.id }

func (t *Task) String() string { return t.app.spec.ID + "/" + t.id }

// Index returns a small number that no other live task has, for the caller's own tables.
func (t *Task) Index() int { return int(t.slot) }

// Sequence returns a number that grows with each task added to the app.
func (t *Task) Sequence() uint64 { return t.sequence }

// App returns the task's owner.
func (t *Task) App() *App { return t.app }

// Shape returns the task's shape.
func (t *Task) Shape() *Shape { return t.shape }

// Group returns the gang group of which the task is a member, or nil.
func (t *Task) Group() *Group { return t.group }

// Priority returns the task's priority plus its app's, kept within int32.
func (t *Task) Priority() int32 {
	return int32(min(max(int64(t.priority)+int64(t.app.spec.Priority), math.MinInt32), math.MaxInt32))
}

// RunLimit returns the declared run limit, or zero.
func (t *Task) RunLimit() time.Duration { return t.runLimit }

// Leader reports whether the task is evicted last.
func (t *Task) Leader() bool { return t.leader }

// Protected reports whether the task is never evicted.
func (t *Task) Protected() bool { return t.protected }

// NeverPreempts reports whether the task may not evict others.
func (t *Task) NeverPreempts() bool { return t.neverPreempts || t.app.spec.NeverPreempts }

// Movable reports whether the task's run may be moved to make room.
func (t *Task) Movable() bool { return t.movable && t.group == nil }

// Locality returns the task's preference, which the caller must not change, or nil.
func (t *Task) Locality() *Locality { return t.locality }

// Label returns the value of one label.
func (t *Task) Label(key string) (value string, ok bool) {
	value, ok = t.labels[key]
	return value, ok
}

// Value returns the host's own value.
func (t *Task) Value() any { return t.value }

// Spec returns a copy of the task's spec, without its state: see [View.TaskSpec].
func (t *Task) Spec() TaskSpec {
	spec := TaskSpec{
		ID: t.id, Demand: t.shape.demand, Selector: t.shape.Selector(), Partition: t.shape.Partition(),
		Constraints: slices.Clone(t.shape.ownConstraints()), Rules: cloneRules(t.shape.rules), Priority: t.priority, RunLimit: t.runLimit,
		Leader: t.leader, Protected: t.protected, NeverPreempts: t.neverPreempts, Movable: t.movable,
		Locality: t.locality.clone(), Labels: maps.Clone(t.labels), Value: t.value, Alternatives: alternativesOf(t.others),
	}
	if t.group != nil {
		spec.Group = t.group.spec.Name
	}
	return spec
}

// none ends the list of an app's tasks.
const none = -1

// A taskRow is a task with its state. The rows of one app form a list in order of arrival.
type taskRow struct {
	task       *Task
	run        *Run  // nil while it is pending
	hold       *Hold // its own earmark or reservation
	prev, next int32
}

func (r taskRow) pending() bool { return r.task != nil && r.run == nil }

// An appRow is an app with its state.
type appRow struct {
	// What each start touches comes first, to share a cache line or two.
	app     *App
	owner   uint64 // the writer that may change it in place
	account *account
	loads   loads
	runs    int
	holds   [holdKinds]int
	// evicted counts its tasks in the state's table of that name, and out those that count against its budget.
	evicted, out int

	first, last int32   // its tasks
	taskHolds   []*Hold // by id
	groups      []groupRow
	clock       Clock
	places      int // its gang's runs and holds on nodes
	// personalHolds are those of its reservations that its queues are not charged for.
	personalHolds int
	// delayed counts its tasks that have a NotBefore.
	delayed int
}

func (r *appRow) copy(owner uint64) *appRow {
	c := *r
	c.owner, c.loads, c.taskHolds, c.groups = owner, slices.Clone(r.loads), slices.Clone(r.taskHolds), slices.Clone(r.groups)
	for i := range c.groups {
		g := &c.groups[i]
		g.holds, g.roster.slots = slices.Clone(g.holds), slices.Clip(g.roster.slots)
	}
	return &c
}

func (r *appRow) holdCount() int {
	return r.holds[Placeholder] + r.holds[Earmark] + r.holds[Reservation]
}

// active apps count against caps on running apps.
func (r *appRow) active() bool { return r.runs > 0 || r.holdCount() > r.personalHolds }

// holdList returns the list to which a hold of the app belongs.
func (r *appRow) holdList(h *Hold) *[]*Hold {
	if h.group != nil {
		return &r.groups[h.group.index].holds
	}
	return &r.taskHolds
}

// holdsWith yields a hold, and if it is for a gang, all the gang's others of the same kind.
func (r *appRow) holdsWith(of *Hold) iter.Seq[*Hold] {
	return func(yield func(*Hold) bool) {
		if of.group == nil {
			yield(of)
			return
		}
		for i := range r.groups {
			for _, h := range r.groups[i].holds {
				if h.kind == of.kind && !yield(h) {
					return
				}
			}
		}
	}
}

// allHolds yields the holds of the gang's groups, and then those of single tasks.
func (r *appRow) allHolds(yield func(*Hold) bool) {
	for i := range len(r.groups) + 1 {
		list := r.taskHolds
		if i < len(r.groups) {
			list = r.groups[i].holds
		}
		for _, h := range list {
			if !yield(h) {
				return
			}
		}
	}
}
