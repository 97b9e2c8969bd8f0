// Package backoff keeps what a Scheduler leaves undone until a time. This is state: a restart stores it.
package backoff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/placement"
)

// A Kind says what is left undone. The values are stored.
type Kind string

// The kinds.
const (
	// Start is that of a task whose start was refused.
	Start Kind = "start"
	// Claim is that of a task or a gang whose last claim came to nothing.
	Claim Kind = "claim"
	// Spoilt doubles each time that a constraint keeps a task or a gang from the room that it has claimed.
	Spoilt Kind = "spoilt"
	// Reserve is the pause of an app whose last reservation came to nothing.
	Reserve Kind = "reserve"
	// Expired remembers that a reservation of a task or a gang has expired, and in further records on which nodes.
	Expired Kind = "expired"
	// Evicted remembers that a waiting gang has been evicted, or that a task has lost its earmark. The ledger knows of tasks that lost a run.
	Evicted Kind = "evicted"
	// Evict spares the run of a task whose eviction was refused.
	Evict Kind = "evict"
	// Overdue is the time until the host is told again that the run of a task is overdue.
	Overdue Kind = "overdue"
)

func kinds() []Kind { return []Kind{Start, Claim, Spoilt, Reserve, Expired, Evicted, Evict, Overdue} }

// Longest is where doubling stops.
const Longest = time.Minute

// A Backoff is one wait. The zero value is none. It is kept after it has ended, so that the next can be longer.
type Backoff struct {
	Length time.Duration
	Until  time.Time
}

// From returns a wait that begins now.
func From(now time.Time, length time.Duration) Backoff { return Backoff{length, now.Add(length)} }

// Doubled returns the wait that follows another refusal.
func (b Backoff) Doubled(now time.Time) Backoff {
	return From(now, max(2*min(b.Length, Longest/2), time.Second))
}

// InForce reports whether the wait is not over.
func (b Backoff) InForce(now time.Time) bool { return now.Before(b.Until) }

// An Owner is a task of an app, or with a nil Task the app or its gang.
type Owner struct {
	App  *placement.App
	Task *placement.Task
}

// Of returns the owner that is a task.
func Of(t *placement.Task) Owner { return Owner{t.App(), t} }

type key struct {
	kind Kind
	task *placement.Task
	node string // for Expired
}

// A Table holds back-offs. The zero value is empty. It is not safe for concurrent use.
type Table struct {
	byApp  map[*placement.App]map[key]Backoff
	latest time.Time // the latest time that it has seen
	// taken has what each back-off that has changed was at the last TakeChanges. It is nil until the first.
	taken map[entry]Backoff
	nodes
}

// Clone returns an independent copy.
func (t *Table) Clone() Table {
	c := Table{byApp: maps.Clone(t.byApp), latest: t.latest, nodes: nodes{refusing: maps.Clone(t.refusing), refusingUntil: t.refusingUntil}}
	for app, backoffs := range c.byApp {
		c.byApp[app] = maps.Clone(backoffs)
	}
	return c
}

// Len returns how many apps have a back-off.
func (t *Table) Len() int { return len(t.byApp) }

// Has reports whether an app or one of its tasks has a back-off.
func (t *Table) Has(app *placement.App) bool { return len(t.byApp) > 0 && t.byApp[app] != nil }

// Get returns a back-off, or the zero value.
func (t *Table) Get(kind Kind, o Owner) Backoff {
	if len(t.byApp) == 0 {
		return Backoff{}
	}
	return t.byApp[o.App][key{kind: kind, task: o.Task}]
}

// Set replaces a back-off.
func (t *Table) Set(kind Kind, o Owner, b Backoff) { t.set(o.App, key{kind: kind, task: o.Task}, b) }

func (t *Table) set(app *placement.App, k key, b Backoff) {
	if t.byApp == nil {
		t.byApp = map[*placement.App]map[key]Backoff{}
	}
	if t.byApp[app] == nil {
		t.byApp[app] = map[key]Backoff{}
	}
	t.note(app, k, b)
	t.byApp[app][k] = b
	t.noteBeginning(b)
}

func (t *Table) noteBeginning(b Backoff) {
	if began := b.Until.Add(-b.Length); began.After(t.latest) {
		t.latest = began
	}
}

// Double replaces a back-off by one that is twice as long, and returns that.
func (t *Table) Double(kind Kind, o Owner, now time.Time) Backoff {
	b := t.Get(kind, o).Doubled(now)
	t.Set(kind, o, b)
	return b
}

// Delete removes an owner's back-offs of some kinds.
func (t *Table) Delete(o Owner, kinds ...Kind) {
	if !t.Has(o.App) {
		return
	}
	for _, kind := range kinds {
		if kind == Expired {
			for _, node := range t.ExpiredOn(o) {
				t.delete(o.App, key{kind, o.Task, node})
			}
		}
		t.delete(o.App, key{kind: kind, task: o.Task})
	}
	if len(t.byApp[o.App]) == 0 {
		delete(t.byApp, o.App)
	}
}

func (t *Table) delete(app *placement.App, k key) {
	t.note(app, k, Backoff{})
	delete(t.byApp[app], k)
}

// Is reports whether an owner has a back-off of a kind, in force or not.
func (t *Table) Is(kind Kind, o Owner) bool { return !t.Get(kind, o).Until.IsZero() }

// Expire remembers that an owner's reservation has just expired, and the nodes that had not come free.
func (t *Table) Expire(o Owner, now time.Time, nodes []string) {
	t.Set(Expired, o, From(now, 0))
	for _, node := range nodes {
		t.set(o.App, key{Expired, o.Task, node}, From(now, 0))
	}
}

// ExpiredOn returns the nodes on which an owner's reservations have expired, first the one on which that is longest ago.
func (t *Table) ExpiredOn(o Owner) (nodes []string) {
	if !t.Is(Expired, o) {
		return nil
	}
	backoffs := t.byApp[o.App]
	for k := range backoffs {
		if k.task == o.Task && k.node != "" {
			nodes = append(nodes, k.node)
		}
	}
	slices.SortFunc(nodes, func(a, b string) int {
		return cmp.Or(backoffs[key{Expired, o.Task, a}].Until.Compare(backoffs[key{Expired, o.Task, b}].Until), cmp.Compare(a, b))
	})
	return nodes
}

// DeleteTask removes all the back-offs of a task.
func (t *Table) DeleteTask(task *placement.Task) { t.Delete(Of(task), kinds()...) }

// DeleteApp removes all the back-offs of an app and its tasks.
func (t *Table) DeleteApp(app *placement.App) {
	for k := range t.byApp[app] {
		t.note(app, k, Backoff{})
	}
	delete(t.byApp, app)
}

// ReplaceApp hands the back-offs of an app to the handles that an update has given it.
func (t *Table) ReplaceApp(old, next *placement.App, v placement.View) {
	backoffs := t.byApp[old]
	if len(backoffs) == 0 {
		return
	}
	t.DeleteApp(old)
	tasks := map[int]*placement.Task{}
	for task := range v.Tasks(next) {
		tasks[task.Index()] = task
	}
	for k, b := range backoffs {
		if k.task == nil {
			t.set(next, k, b)
		} else if k.task = tasks[k.task.Index()]; k.task != nil {
			t.set(next, k, b)
		}
	}
}

// Rewind follows the time of a pass. If the clock has gone back, each back-off that began
// later begins now, and it returns the apps that have one in force, perhaps once more.
func (t *Table) Rewind(now time.Time) (apps []*placement.App) {
	wentBack := now.Before(t.latest)
	t.latest = now
	if !wentBack {
		return nil
	}
	t.rewindNodes(now)
	for app, backoffs := range t.byApp {
		inForce := false
		for k, b := range backoffs {
			if restarted := From(now, b.Length); restarted.Until.Before(b.Until) {
				t.note(app, k, restarted)
				backoffs[k] = restarted
			}
			inForce = inForce || b.InForce(now)
		}
		if inForce {
			apps = append(apps, app)
		}
	}
	slices.SortFunc(apps, placement.CompareArrival)
	return apps
}

// Records returns the table as plain data.
func (t *Table) Records() (records []placement.BackoffRecord) {
	for app, backoffs := range t.byApp {
		for k, b := range backoffs {
			records = append(records, entry{app, k}.record(b))
		}
	}
	for name, b := range t.refusing {
		records = append(records, entry{key: key{kind: Refusing, node: name}}.record(b))
	}
	slices.SortFunc(records, func(a, b placement.BackoffRecord) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Node, b.Node))
	})
	return records
}

// Restore reads what Records returned, in any order. It ignores a record whose owner has gone.
func (t *Table) Restore(l *placement.Ledger, records []placement.BackoffRecord) error {
	for _, record := range records {
		kind, o := Kind(record.Kind), Owner{l.View().App(record.App), l.Task(record.App, record.Task)}
		k := key{kind, o.Task, record.Node}
		var fault error
		switch {
		case !slices.Contains(kinds(), kind) && kind != Refusing:
			fault = fmt.Errorf("%w: the kind %s", placement.ErrUnknown, input.Quote(record.Kind))
		case record.Length < 0 || record.Until.IsZero():
			fault = fmt.Errorf("%w: it needs an end, and a length that is not negative", placement.ErrInvalid)
		case kind == Refusing && !t.refusing[record.Node].Until.IsZero():
			fault = placement.ErrDuplicate
		case kind == Refusing:
			if _, known := l.View().Node(record.Node); known {
				t.setNode(record.Node, Backoff{record.Length, record.Until})
			}
			continue
		case record.Node != "" && kind != Expired:
			fault = fmt.Errorf("%w: only an expired reservation and a refusal have a node", placement.ErrInvalid)
		case o.App == nil || (o.Task == nil && record.Task != ""):
			continue
		case !t.byApp[o.App][k].Until.IsZero():
			fault = placement.ErrDuplicate
		}
		if fault != nil {
			return &placement.InputError{What: "back-off of app", Name: record.App, Err: fault}
		}
		t.set(o.App, k, Backoff{record.Length, record.Until})
	}
	return nil
}
