package placement

import (
	"cmp"
	"fmt"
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
