package placement

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/placement/internal/table"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A View reads a snapshot, a draft or a ledger. That of a snapshot is safe for
// concurrent use. The others follow every change, and must not be read during
// one. Questions about something that the view does not know get an empty answer.
type View struct {
	s      *state
	assume Assumption
}

// Assume returns the view that makes these assumptions, and no others.
func (v View) Assume(a Assumption) View { return View{v.s, a} }

// Capacity returns the sum of all nodes.
func (v View) Capacity() resources.Vector {
	return v.s.names.vector(len(v.s.capacity), v.s.capacity.at)
}

// Node returns the node with that name.
func (v View) Node(name string) (_ NodeState, ok bool) { return v.known(v.s.nodeNamed(name)) }

// State returns a node's state, unless the node is gone.
func (v View) State(n *Node) (_ NodeState, ok bool) { return v.known(v.s.nodeRow(n)) }

func (v View) known(row *nodeRow) (NodeState, bool) {
	return NodeState{row, v}, row != nil && !row.node.absent
}

// Nodes yields all nodes, by name.
func (v View) Nodes() iter.Seq[NodeState] {
	return func(yield func(NodeState) bool) {
		v.s.nodesByName.Ascend(func(n named) bool {
			state, ok := v.known(v.s.nodes.Get(n.slot))
			return !ok || yield(state)
		})
	}
}

// Domain yields the nodes that have a value of a label.
func (v View) Domain(key, value string) iter.Seq[NodeState] {
	return func(yield func(NodeState) bool) {
		v.s.labels.AscendRange(labelled{key, value, 0}, labelled{key, value, math.MaxInt}, func(l labelled) bool {
			return yield(NodeState{v.s.nodes.Get(l.slot), v})
		})
	}
}

// App returns the app with that id, or nil.
func (v View) App(id string) *App {
	if found, ok := v.s.appsByName.Get(named{name: id}); ok {
		return v.s.apps.Get(found.slot).app
	}
	return nil
}

// Apps yields all apps, by id.
func (v View) Apps() iter.Seq[*App] {
	return func(yield func(*App) bool) {
		v.s.appsByName.Ascend(func(n named) bool { return yield(v.s.apps.Get(n.slot).app) })
	}
}

func (v View) taskRows(app *App) iter.Seq[taskRow] {
	return func(yield func(taskRow) bool) {
		row := v.s.appRow(app)
		if row == nil {
			return
		}
		for slot := row.first; slot != none; {
			task := v.s.tasks.Get(int(slot))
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
func (v View) TaskCounts() (live int, ever uint64) { return v.s.tasks.Len(), v.s.arrivals }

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

// Reserving yields the apps that have a reservation.
func (v View) Reserving() iter.Seq[*App] { return slices.Values(v.s.reserving) }

// Queues returns the configured tree.
func (v View) Queues() *queue.Tree { return v.s.queues }

// Pools yields the pools of all queues, on-demand and draining ones too, and
// those of the users and groups that have apps.
func (v View) Pools() iter.Seq[*Pool] {
	return func(yield func(*Pool) bool) {
		for row := range v.s.pools.All() {
			if !yield(row.pool) {
				return
			}
		}
	}
}

// PoolsOf returns the pools to which an app is charged, that of its own queue
// first. The caller must not change the list.
func (v View) PoolsOf(app *App) []*Pool {
	if row := v.s.appRow(app); row != nil {
		return row.account.pools
	}
	return nil
}

func (v View) poolLoads(p *Pool) loads {
	if row := v.s.poolRow(p); row != nil {
		return row.loads
	}
	return nil
}

// Usage returns what is charged to a pool, whatever the view assumes.
func (v View) Usage(p *Pool) Usage { return v.s.names.usage(v.poolLoads(p)) }

// AppUsage returns what is charged to an app, whatever the view assumes.
func (v View) AppUsage(app *App) Usage {
	if row := v.s.appRow(app); row != nil {
		return v.s.names.usage(row.loads)
	}
	return Usage{}
}

// RunningApps returns how many apps of a pool have a run or a hold, which is what a cap counts.
func (v View) RunningApps(p *Pool) int {
	if row := v.s.poolRow(p); row != nil {
		return row.apps
	}
	return 0
}

// Running reports whether an app has a run or a hold.
func (v View) Running(app *App) bool {
	row := v.s.appRow(app)
	return row != nil && row.active()
}

// Taken returns how much of a resource a pool uses and holds.
func (v View) Taken(p *Pool, resource string) resources.Amount {
	if column, known := v.s.names.column(resource); known {
		return v.s.names.amount(column, v.poolLoads(p).taken(column, v.assume))
	}
	return resources.Whole(resource, 0)
}

// Share returns the dominant share of a queue's pool: what it uses and holds,
// over its guarantee, else its limit, else the cluster.
func (v View) Share(p *Pool) resources.Share { return v.share(v.poolLoads(p), p) }

// AppShare returns an app's dominant share, by the measure of its queue.
func (v View) AppShare(app *App) resources.Share {
	if row := v.s.appRow(app); row != nil {
		return v.share(row.loads, row.account.pools[0])
	}
	return resources.Share{}
}

func (v View) share(ls loads, measure *Pool) (dominant resources.Share) {
	for column := range ls {
		taken := ls[column].taken(v.assume)
		if taken == 0 {
			continue
		}
		base := measure.base.at(column)
		if base == 0 {
			base = v.s.capacity.at(column)
		}
		if share := resources.Ratio(taken, base); share.Compare(dominant) > 0 {
			dominant = share
		}
	}
	return dominant
}

// Admits says whether an app's limits allow one more task of a shape.
func (v View) Admits(app *App, shape *Shape) Misfit {
	row := v.s.appRow(app)
	if row == nil {
		return Misfit{Cause: NotPending}
	}
	if shape == nil {
		return Misfit{Cause: Malformed}
	}
	if len(row.account.bounded) == 0 {
		return Misfit{}
	}
	return v.s.misfit(v.s.quota(row, shape.terms, v.assume, nil))
}

// AdmitsAll says whether an app's limits allow all the places together.
func (v View) AdmitsAll(app *App, needs []Need) Misfit {
	row := v.s.appRow(app)
	if row == nil {
		return Misfit{Cause: NotPending}
	}
	if len(row.account.bounded) == 0 {
		return Misfit{}
	}
	return v.s.misfit(v.s.quota(row, total(needs), v.assume, nil))
}

// MightFit reports whether the cluster's capacity, less what runs use, covers
// the places together. It is a quick way to rule them out.
func (v View) MightFit(needs []Need) bool {
	all := v.poolLoads(v.s.root)
	for _, t := range total(needs) {
		// An overfull node takes nothing from the others, so it must not count against them.
		if t.amount > v.s.capacity.at(t.column)-all.taken(t.column, v.assume|NoHolds) && v.s.overfull == 0 {
			return false
		}
	}
	return true
}

// total sums the places. A sum that overflows becomes the largest amount, which fits no real limit.
func total(needs []Need) (sum []term) {
	for len(needs) > 0 {
		shape, count := needs[0].Shape(), 1
		for count < len(needs) && needs[count].Shape() == shape {
			count++
		}
		if needs = needs[count:]; shape == nil {
			continue
		}
		for _, t := range shape.terms {
			i := slices.IndexFunc(sum, func(s term) bool { return s.column == t.column })
			if i < 0 {
				i, sum = len(sum), append(sum, term{column: t.column})
			}
			if t.amount > (math.MaxInt64-sum[i].amount)/int64(count) {
				sum[i].amount = math.MaxInt64
			} else {
				sum[i].amount += t.amount * int64(count)
			}
		}
	}
	return sum
}

// A Cursor lets a user's own index follow the nodes at a cost that depends on
// what changed. The zero value has seen nothing. It belongs to one goroutine.
type Cursor struct {
	origin *life
	seen   table.Cursor
}

// Advance moves the cursor to v, which may be any view of the same ledger. It
// calls put for each node that may differ from what the cursor saw last, and
// drop for each [Node.Index] that no longer has a node. If v is of another
// ledger it calls neither and returns false: the index must begin again.
func (c *Cursor) Advance(v View, put func(NodeState), drop func(index int)) bool {
	if c.origin != nil && c.origin != v.s.origin {
		return false
	}
	c.origin = v.s.origin
	v.s.written.Diff(&c.seen, func(slot int) {
		if state, ok := v.known(v.s.nodes.Get(slot)); ok {
			put(state)
		} else {
			drop(slot)
		}
	})
	return true
}
