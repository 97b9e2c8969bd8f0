package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/placement/internal/table"
	"github.com/berth-scheduler/berth/queue"
)

// state is the record that ledgers, snapshots and drafts each have a version
// of. Its methods keep the sums in step, and check nothing.
type state struct {
	origin *life // of the ledger
	writer table.Writer

	nodes table.Rows[nodeRow]
	apps  table.Rows[appRow]
	tasks table.Table[taskRow]
	pools table.Rows[poolRow]
	// evicted has, by slot, the tasks whose last run to end was a victim.
	evicted table.Table[bool]
	// retries has, by slot, the tasks that have had a run or must wait for their time.
	retries    table.Table[*retry]
	restricted int // how many of those restrict their tasks
	// tallies serve the rules.
	tallies table.Table[tallyRow]
	// written lets indexes follow the nodes.
	written table.Stamps
	holds   *btree.BTreeG[*Hold] // those under a limit, in the order of servedBefore
	// poolEndings is nil until a run under a limit has a declared end.
	poolEndings *btree.BTreeG[poolEnding]
	// reserving lists the apps that have a reservation, by arrival. Only the writer reservingOwner may change it in place.
	reserving         []*App
	reservingOwner    uint64
	reservationsStamp uint64
	lastID            uint64
	idFloor           uint64 // new ids are above it
	// loosened counts the changes that can alter what a reservation waits for.
	loosened uint64

	// Only facts change the rest, so a draft shares it with its snapshot.
	names          *names
	queues         *queue.Tree
	root           *Pool
	queuesStamp    uint64
	capacity       sparse
	arrivals       uint64
	lessons        map[string]*lesson // by name. It is replaced, never changed
	overfull       int                // nodes on which runs use more than there is
	windowed       int                // nodes that have windows
	movable        int                // tasks
	now            time.Time          // of the last Rewind, from which outlooks look ahead at windows
	nodesByName    *btree.BTreeG[named]
	appsByName     *btree.BTreeG[named]
	labels         *btree.BTreeG[labelled]
	layouts        table.Table[layoutRow]
	talliesByLabel *btree.BTreeG[labelled] // nil while there are none
}

const treeDegree = 16

type named struct {
	name string
	slot int
}

func nameBefore(a, b named) bool { return a.name < b.name }

type labelled struct {
	key, value string
	slot       int
}

func labelBefore(a, b labelled) bool {
	if a.key != b.key {
		return a.key < b.key
	}
	return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.slot, b.slot)) < 0
}

// The lookups return the zero value for a handle that is nil, gone, or of another ledger, and for the zero View.

func (s *state) nodeRow(n *Node) *nodeRow {
	if s != nil && n != nil {
		if row := s.nodes.Get(n.slot); row != nil && row.node.life == n.life {
			return row
		}
	}
	return nil
}

func (s *state) appRow(a *App) *appRow {
	if s != nil && a != nil {
		if row := s.apps.Get(a.slot); row != nil && row.app == a {
			return row
		}
	}
	return nil
}

func (s *state) taskRow(t *Task) taskRow {
	if s != nil && t != nil {
		if row := s.tasks.Get(int(t.slot)); row.task == t {
			return row
		}
	}
	return taskRow{}
}

func (s *state) poolRow(p *Pool) *poolRow {
	if s != nil && p != nil {
		if row := s.pools.Get(p.slot); row != nil && row.pool == p {
			return row
		}
	}
	return nil
}

func (s *state) nodeNamed(name string) *nodeRow {
	if found, ok := s.nodesByName.Get(named{name: name}); ok {
		return s.nodes.Get(found.slot)
	}
	return nil
}

// currentRun returns this state's version of a run.
func (s *state) currentRun(r *Run) *Run {
	if r != nil {
		if row := s.taskRow(r.task); row.run != nil && row.run.id == r.id {
			return row.run
		}
	}
	return nil
}

// currentHold returns this state's version of a hold.
func (s *state) currentHold(h *Hold) *Hold {
	if h == nil {
		return nil
	}
	if h.task != nil {
		if own := s.taskRow(h.task).hold; own != nil && own.id == h.id {
			return own
		}
		return nil
	}
	if row := s.appRow(h.app); row != nil {
		list := *row.holdList(h)
		if i, ok := findHold(list, h.id); ok {
			return list[i]
		}
	}
	return nil
}

// The edit methods return a row that may be changed in place, with its slices.

func (s *state) editNode(n *Node) *nodeRow {
	s.written.Touch(&s.writer, n.slot)
	row := s.nodes.Get(n.slot)
	if row.owner != s.writer.ID() {
		row = row.copy(s.writer.ID())
		s.nodes.Replace(&s.writer, n.slot, row)
	}
	return row
}

func (s *state) editApp(a *App) *appRow {
	row := s.apps.Get(a.slot)
	if row.owner != s.writer.ID() {
		row = row.copy(s.writer.ID())
		s.apps.Replace(&s.writer, a.slot, row)
	}
	return row
}

func (s *state) editPool(p *Pool) *poolRow {
	row := s.pools.Get(p.slot)
	if row.owner != s.writer.ID() {
		row = &poolRow{pool: p, owner: s.writer.ID(), loads: slices.Clone(row.loads), apps: row.apps}
		s.pools.Replace(&s.writer, p.slot, row)
	}
	return row
}

// addRow puts a row in the lowest free slot of a table.
func addRow[T any](s *state, t *table.Table[T], row T) int {
	slot, place := t.Add(&s.writer)
	*place = row
	return slot
}

func (s *state) editTask(slot int32) *taskRow { return s.tasks.Edit(&s.writer, int(slot)) }

// countRun adds a run to every sum, or takes it out if sign is -1.
func (s *state) countRun(r *Run, sign int64) {
	as := r.charge()
	node := s.editNode(r.node)
	node.charge(as, r.shape, r.devices, sign)
	node.runsChanged()
	s.tallyRun(r, sign)
	if sign > 0 {
		node.addRun(r, r.task != nil && uint64(r.id) == s.lastID)
		if len(r.devices) > 0 && len(node.holds) > 0 { // a reservation of another device may now wait for it too
			s.loosened++
		}
	} else {
		i := slices.Index(node.runs, r)
		node.runs = slices.Delete(node.runs, i, i+1)
		s.loosened++
	}
	if r.task == nil {
		s.loosened++
		return
	}
	s.editTask(r.task.slot).run = present(r, sign)
	app := s.editApp(r.task.app)
	wasActive := app.active()
	app.runs += int(sign)
	s.countEnding(app, r, sign)
	if r.eviction != nil {
		app.out += int(sign)
	}
	if app.evicted > 0 && s.evicted.Get(int(r.task.slot)) { // it is back, or out again
		app.out -= int(sign)
	}
	if g := r.task.group; g != nil && r.eviction == nil {
		app.groups[g.index].progress.Running += int(sign)
	} else if g != nil {
		app.groups[g.index].progress.Leaving += int(sign)
	}
	if r.task.group != nil {
		app.places += int(sign)
		if sign > 0 {
			app.groups[r.task.group.index].alternative = r.shape.alternative
		}
	}
	s.chargeApp(app, wasActive, as, r.shape, sign)
}

// countHold adds a hold to every sum, or takes it out if sign is -1.
func (s *state) countHold(h *Hold, sign int64) {
	as := h.charge()
	s.loosened++
	s.tallyHold(h, sign)
	if h.node != nil {
		node := s.editNode(h.node)
		node.charge(as, h.shape, h.devices, sign)
		node.holds = editHolds(node.holds, h, sign)
	}
	if h.task != nil {
		s.editTask(h.task.slot).hold = present(h, sign)
	}
	app := s.editApp(h.app)
	wasActive := app.active()
	switch {
	case len(app.account.bounded) == 0:
	case sign > 0:
		s.holds.ReplaceOrInsert(h)
	default:
		s.holds.Delete(h)
	}
	list := app.holdList(h)
	*list = editHolds(*list, h, sign)
	app.holds[h.kind] += int(sign)
	if h.group != nil && sign > 0 {
		app.groups[h.group.index].alternative = h.shape.alternative
	}
	if h.group != nil && h.kind != Placeholder {
		app.groups[h.group.index].progress.Tentative += int(sign)
	}
	if h.kind == Reservation {
		s.reservationsStamp = s.writer.Stamp()
	}
	if left := app.holds[Reservation]; h.kind == Reservation && (left == 0 || left == 1 && sign > 0) {
		s.countReserving(h.app, sign)
	}
	if h.group != nil && h.node != nil {
		app.places += int(sign)
	}
	if h.under == queue.QueueQuota {
		s.chargeApp(app, wasActive, as, h.shape, sign)
	} else {
		app.personalHolds += int(sign)
		s.chargePersonal(app, h, sign)
	}
}

func (s *state) countReserving(app *App, sign int64) {
	if s.reservingOwner != s.writer.ID() {
		s.reserving, s.reservingOwner = slices.Clone(s.reserving), s.writer.ID()
	}
	if i, _ := slices.BinarySearchFunc(s.reserving, app, CompareArrival); sign > 0 {
		s.reserving = slices.Insert(s.reserving, i, app)
	} else {
		s.reserving = slices.Delete(s.reserving, i, i+1)
	}
}

// chargePersonal charges a reservation that is for a user's or a group's limits to those alone.
func (s *state) chargePersonal(app *appRow, h *Hold, sign int64) {
	for _, p := range app.account.pools {
		if h.Binds(p) {
			s.editPool(p).loads.add(h.charge(), h.shape.terms, sign)
		}
	}
}

// charges reports whether a hold is charged to a pool.
func (s *state) charges(h *Hold, p *Pool) bool { return h.Binds(p) && s.appRow(h.app).account.has(p) }

// chargeApp charges an app and its pools for a run or a hold.
func (s *state) chargeApp(app *appRow, wasActive bool, as charge, shape *Shape, sign int64) {
	app.loads.add(as, shape.terms, sign)
	activated := 0
	if app.active() != wasActive {
		activated = int(sign)
	}
	for _, p := range app.account.pools {
		row := s.editPool(p)
		row.loads.add(as, shape.terms, sign)
		row.apps += activated
	}
}

// swapRun replaces a run by a version that has another eviction, or none.
func (s *state) swapRun(old, next *Run) {
	sign := int64(rise(old.vacating(), next.vacating()))
	s.tallyRun(old, -1)
	s.tallyRun(next, 1)
	node, app := s.replaceRun(old, next), s.editApp(next.task.app)
	if sign != 0 {
		node.charge(asLeaving, next.shape, next.devices, sign)
		s.chargeApp(app, true, asLeaving, next.shape, sign)
	}
	leaving := rise(old.eviction != nil, next.eviction != nil)
	app.out += leaving
	if g := next.task.group; g != nil {
		p := &app.groups[g.index].progress
		p.Running, p.Leaving = p.Running-leaving, p.Leaving+leaving
	}
}

// rise returns 1 if something has become true, -1 if it has become false, and otherwise 0.
func rise(before, after bool) int {
	switch {
	case before == after:
		return 0
	case after:
		return 1
	}
	return -1
}

// setEvicted notes whether a task that does not run is out through eviction.
func (s *state) setEvicted(t *Task, evicted bool) {
	if !evicted && s.evicted.Len() == 0 {
		return
	}
	if change := rise(s.evicted.Get(int(t.slot)), evicted); change != 0 {
		table.Set(&s.evicted, &s.writer, int(t.slot), evicted)
		app := s.editApp(t.app)
		app.evicted, app.out = app.evicted+change, app.out+change
	}
}

// replaceRun puts another version of a run in its place, and returns its node for editing.
func (s *state) replaceRun(old, next *Run) *nodeRow {
	s.loosened++
	node := s.editNode(next.node)
	node.runs[slices.Index(node.runs, old)] = next
	node.runsChanged()
	s.editTask(next.task.slot).run = next
	app := s.appRow(next.task.app)
	s.countEnding(app, old, -1)
	s.countEnding(app, next, 1)
	return node
}

func present[T any](value *T, sign int64) *T {
	if sign > 0 {
		return value
	}
	return nil
}

// overflows returns the column, or -1, in which charging the shape would overflow the sum of a node or
// that of all apps, of which every other sum is a part. The node is nil for quota alone, or one not yet known.
func (s *state) overflows(shape *Shape, node *nodeRow) int {
	if column := s.pools.Get(s.root.slot).loads.wouldPass(math.MaxInt64, shape); column >= 0 || node == nil {
		return column
	}
	return node.loads.wouldPass(math.MaxInt64, shape)
}
