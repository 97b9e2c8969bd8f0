package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/admit"
	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/queue"
)

// An AppUpdate changes those of an app's settings that it gives.
type AppUpdate struct {
	Priority *int32 `json:"priority,omitempty"`
	// Queue is the path of the leaf to move to, with its runs.
	Queue string `json:"queue,omitempty"`
	// RunLimit is for all of its present tasks, and counts from the start of each run. Zero takes the limit away.
	RunLimit *time.Duration `json:"runLimit,omitempty"`
	Paused   *bool          `json:"paused,omitempty"`
}

// UpdateApp changes an app, which keeps its seniority and its runs, and returns its new handle. It is refused whole if
// the app would pass a limit of its new queue, with [ErrAboveLimit], or if a run would be past its limit or come to overlap a window.
//
// An app that moves gives up its reservations. One that is paused gives up all its holds,
// but for the placeholders of a gang that is under way, and its gang's clock stands still.
func (l *Ledger) UpdateApp(now time.Time, id string, update AppUpdate) (*App, error) {
	d := l.begin(now)
	defer l.finish()
	old, err := l.openApp(id)
	if err != nil {
		return nil, err
	}
	next, err := l.planUpdate(now, old, &update)
	if err != nil {
		return nil, refuse("app", id, err)
	}
	app := l.replaceApp(old, next)
	for _, h := range l.View().Holds(app) {
		keptWhilePaused := h.kind == Placeholder && l.appRow(app).started()
		if app.paused && !keptWhilePaused || next.leaf != nil && h.kind == Reservation {
			d.release(h, Cancelled)
		}
	}
	if next.leaf != nil { // its holds may overlap others' reservations
		l.dropHoldsAboveLimits(d)
	}
	return app, nil
}

// A successor is what an app is to become.
type successor struct {
	spec AppSpec
	// These are nil if they stay as they are.
	leaf     *queue.Queue
	runLimit *time.Duration
}

func (l *Ledger) planUpdate(now time.Time, old *App, update *AppUpdate) (next successor, err error) {
	next = successor{spec: old.spec, runLimit: update.RunLimit}
	if err := input.Now(now); err != nil {
		return next, malformedInput(err)
	}
	if update.RunLimit != nil && *update.RunLimit < 0 {
		return next, invalid("its run limit is negative")
	}
	if update.Priority != nil {
		next.spec.Priority = *update.Priority
	}
	if update.Paused != nil {
		next.spec.Paused = *update.Paused
	}
	if update.Queue != "" && update.Queue != old.spec.Queue {
		next.spec.Queue = update.Queue
		if next.leaf, err = l.leafFor(&next.spec); err != nil {
			return next, err
		}
		if err := cmp.Or(l.checkMove(l.appRow(old), next.leaf), l.checkLending(l.appRow(old), next.leaf)); err != nil {
			return next, err
		}
	}
	return next, l.checkRuns(now, old, &next)
}

// A limitError is an [ErrAboveLimit] that may pass.
type limitError struct{ error }

func (limitError) Unwrap() error { return ErrAboveLimit }

// checkMove checks an app against the limits of a leaf that it is not under yet. Reservations give way.
func (l *Ledger) checkMove(app *appRow, leaf *queue.Queue) error {
	hasRoom := app.runs+app.holds[Placeholder]+app.holds[Earmark] > 0
	for _, quota := range leaf.Quotas(app.app.spec.User, app.app.spec.UserGroups) {
		others := new(poolRow)
		if p := l.poolsByKey[poolKey{quota.Queue, quota.Name, quota.Kind}]; app.account.has(p) || !hasRoom {
			continue
		} else if p != nil {
			others = l.poolRow(p)
		}
		if !admit.App(quota.MaxApps, others.apps, false) {
			return limitError{fmt.Errorf("%v runs all the apps that it may", quota)}
		}
		for limit := range quota.Max.All() {
			column, known := l.names.column(limit.Name())
			if !known {
				continue
			}
			room := admit.Room(units.Raw(limit), others.loads.at(column).taken(NoReservations))
			if own := app.loads.at(column).taken(NoReservations); own > 0 && own > room {
				return limitError{fmt.Errorf("%v would be over its limit by %v", quota, l.names.amount(column, own-room))}
			}
		}
	}
	return nil
}

// checkLending refuses a move that would take what another queue does not lend. It asks as if the app came new to the leaf.
func (l *Ledger) checkLending(app *appRow, leaf *queue.Queue) error {
	if !l.View().AnyLender() {
		return nil
	}
	var own []term
	for i := range app.loads {
		if amount := app.loads[i].taken(NoReservations); amount > 0 {
			own = append(own, term{app.loads[i].column, amount})
		}
	}
	l.chargePools(app, -1)
	defer l.chargePools(app, 1)
	moved := &appRow{account: l.openAccount(leaf, &app.app.spec)}
	defer l.closeAccount(moved.account)
	if v := l.lending(moved, own, NoReservations, true); v.cause != 0 {
		return limitError{fmt.Errorf("it would take %v that another queue does not lend", l.misfit(v).Short)}
	}
	return nil
}

// checkRuns refuses an update that would end a run at once, or have it overlap a window that it does not already.
func (l *Ledger) checkRuns(now time.Time, old *App, next *successor) error {
	for r := range l.View().Runs(old) {
		if limit, lasted := next.limitOf(r.task), now.Sub(r.started); limit != r.task.runLimit && limit > 0 && limit < lasted {
			return refuse("task", r.task.id, invalid("it has run for %v, which is longer than %v", lasted, limit))
		}
		n := l.nodeRow(r.node).node
		overlaps := func(path string, runLimit time.Duration) bool {
			openFor := n.OpenFor(path, now)
			return openFor != queue.Never && (runLimit == 0 || r.started.Add(runLimit).Sub(now) > openFor)
		}
		if r.eviction == nil && overlaps(next.spec.Queue, next.limitOf(r.task)) && !overlaps(old.spec.Queue, r.task.runLimit) {
			return refuse("task", r.task.id, invalid("its run would overlap a window of node %s", input.Quote(n.spec.Name)))
		}
	}
	return nil
}

func (s *successor) limitOf(t *Task) time.Duration {
	if s.runLimit != nil {
		return *s.runLimit
	}
	return t.runLimit
}

// replaceApp gives an app and all that it has new handles, in the same slots. Snapshots and forks keep
// the old ones, so nothing that a handle says ever changes, and a proposal from before the update conflicts.
func (l *Ledger) replaceApp(old *App, next successor) *App {
	runs, holds := slices.Collect(l.View().Runs(old)), l.View().Holds(old)
	for _, h := range holds {
		l.countHold(h, -1)
	}
	for _, r := range runs {
		l.countRun(r, -1)
	}

	app := &App{slot: old.slot, gang: old.gang, spec: next.spec, paused: next.spec.Paused || next.spec.Stopped, budgeted: next.spec.Budget != nil}
	for _, g := range old.groups {
		app.groups = append(app.groups, &Group{app: app, spec: g.spec, index: g.index, shape: g.shape, others: g.others})
	}
	l.replaceTasks(old, app, &next)
	row := l.editApp(old)
	row.app = app
	switch {
	case app.gang == nil || app.paused == old.paused:
	case app.paused:
		row.clock.Paused = l.live.now
	default:
		row.clock = row.resumedClock(l.live.now)
	}
	if app.gang != nil {
		l.noteClock(app)
	}
	if before := row.account; next.leaf != nil {
		row.account = l.openAccount(next.leaf, &app.spec)
		l.closeAccount(before)
	}

	for _, r := range runs {
		r = new(*r)
		r.task = l.taskInPlaceOf(r.task)
		l.countRun(r, 1)
		l.runsByID.Replace(r.id, r.task)
	}
	for _, h := range holds {
		h = new(*h)
		h.app, h.group, h.task, h.like = app, app.groupInPlaceOf(h.group), l.taskInPlaceOf(h.task), l.taskInPlaceOf(h.like)
		l.countHold(h, 1)
		l.holdsByID.Replace(h.id, h)
	}
	l.live.journal = append(l.live.journal, Change{Kind: AppUpdated, App: app, oldApp: old})
	return app
}

func (l *Ledger) replaceTasks(old, app *App, next *successor) {
	l.appBooks[old.slot].names.byID = nil // it has the old handles
	var last, renewed *traits
	for before := range l.View().Tasks(old) {
		if before.traits != last {
			last, renewed = before.traits, new(*before.traits)
			renewed.app, renewed.group, renewed.runLimit = app, app.groupInPlaceOf(before.group), next.limitOf(before)
		}
		t := new(*before)
		t.traits = renewed
		l.editTask(t.slot).task = t
	}
}

// taskInPlaceOf returns the task that has the slot of another, which may be nil.
func (s *state) taskInPlaceOf(t *Task) *Task {
	if t == nil {
		return nil
	}
	return s.tasks.Get(int(t.slot)).task
}

func (a *App) groupInPlaceOf(g *Group) *Group {
	if g == nil {
		return nil
	}
	return a.groups[g.index]
}
