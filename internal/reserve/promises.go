package reserve

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/internal/windows"
	"github.com/berth-scheduler/berth/placement"
)

// Promises follows the reservations. It works out again those that a change concerns, and wakes their
// owners and whoever could now use their room. All of it is a cache. Use [NewPromises].
type Promises struct {
	view     placement.View
	tree     *rank.Tree
	waits    *waits.Waits
	backlog  *backlog.Backlog
	reserver *Reserver
	policy   Policy
	reaches  reaches

	all      []*Promise
	glances  glances
	byHolder map[holder]*Promise
	byLeaf   map[*backlog.Queue][]*Promise
	lending  map[int]lending // by node index, where any room is idle
	counts   map[countKey]count
	// These are kept for their memory.
	scratch    [2]Promise
	spareWaits []placement.Outlook

	// What has happened since the last call of Settle.
	due, tempted  []*Promise
	freed, filled []*placement.Node
	toRelend      []*placement.Node
	changed       bool
	now           time.Time // of the last pass
}

// A Policy is what the host's settings and plug-ins mean for reservations.
type Policy struct {
	// SiteOf says where an ask may reserve.
	SiteOf func(*backlog.Ask) Site
	// IsOverdue reports whether an ask has waited for so long that shares no longer count.
	IsOverdue func(*backlog.Ask) bool
	// LacksOnlyNodes reports whether a blocked ask has waited for long enough to reserve, and is within its limits.
	LacksOnlyNodes func(*backlog.Ask) bool
	// Depth is how many reservations a leaf may have on the same nodes.
	Depth int
	// Ranked says that a plug-in orders the apps, so seniority does not.
	Ranked bool
	// Windows are those of the nodes.
	Windows *windows.Calendar
}

// NewPromises returns Promises that follow a live view. It is the lender of the waits.
func NewPromises(v placement.View, tree *rank.Tree, w *waits.Waits, b *backlog.Backlog, r *Reserver, policy Policy) *Promises {
	ps := &Promises{view: v, tree: tree, waits: w, backlog: b, reserver: r, policy: policy, reaches: reaches{view: v},
		byHolder: map[holder]*Promise{}, byLeaf: map[*backlog.Queue][]*Promise{}, lending: map[int]lending{}, counts: map[countKey]count{}}
	w.Lender = ps
	return ps
}

// Of returns the reservation to which a hold belongs, or nil.
func (ps *Promises) Of(h *placement.Hold) *Promise {
	if h == nil || h.Kind() != placement.Reservation {
		return nil
	}
	return ps.byHolder[holderOf(h)]
}

// HoldChanged notes that a hold has been made, changed or ended.
func (ps *Promises) HoldChanged(h *placement.Hold) {
	p := ps.byHolder[holderOf(h)]
	if p == nil && h.Kind() == placement.Reservation {
		p = &Promise{holder: holderOf(h), app: ps.backlog.App(h.App())}
		ps.byHolder[p.holder], ps.all = p, append(ps.all, p)
	}
	ps.review(p)
}

// AppChanged notes a change to a gang or to a priority, on which its reservations' rank and nodes may depend.
func (ps *Promises) AppChanged(a *backlog.App) {
	if len(ps.all) == 0 || ps.view.HoldCount(a.Handle, placement.Reservation) == 0 {
		return
	}
	for _, p := range ps.byLeaf[a.Queue] {
		if p.app == a {
			ps.review(p)
		}
	}
}

// AppReplaced notes that an app has new handles, so that the reservations of the old ones are gone.
func (ps *Promises) AppReplaced(old *backlog.App) {
	for _, p := range ps.all {
		if p.app == old {
			ps.review(p)
		}
	}
}

// NodeFreed notes that a node may have more room, or has changed otherwise.
func (ps *Promises) NodeFreed(n *placement.Node) {
	if len(ps.all) > 0 {
		ps.freed, ps.changed = noted(ps.freed, n), true
	}
}

// NodeFilled notes that a node has less room.
func (ps *Promises) NodeFilled(n *placement.Node) {
	if len(ps.all) > 0 {
		ps.filled, ps.changed = noted(ps.filled, n), true
	}
}

func noted(nodes []*placement.Node, n *placement.Node) []*placement.Node {
	if n == nil || len(nodes) > 0 && nodes[len(nodes)-1] == n {
		return nodes
	}
	return append(nodes, n)
}

// UseChanged notes that an app counts for more or for less in its pools.
func (ps *Promises) UseChanged(a *backlog.App) {
	if len(ps.all) > 0 {
		ps.reviewUnder(a.Pools)
	}
}

func (ps *Promises) reviewUnder(pools []*placement.Pool) {
	for _, pool := range pools {
		if pool.Quota().Max.Len() == 0 {
			continue
		}
		overdrawn := ps.isOverdrawn(pool)
		for _, p := range ps.all {
			if !p.due && (overdrawn || p.overdrawn) && p.binds(pool) {
				ps.review(p)
			}
		}
	}
}

func (ps *Promises) isOverdrawn(pool *placement.Pool) bool {
	limit := pool.Quota().Max
	for i := range limit.Len() {
		if units.Raw(ps.view.Taken(pool, limit.At(i).Name())) > units.Raw(limit.At(i)) {
			return true
		}
	}
	return false
}

// TimePassed notes a new pass, in which a plug-in may answer otherwise, and a gang may have stopped holding out.
func (ps *Promises) TimePassed(now time.Time) {
	ps.now = now
	ps.changed = ps.changed || len(ps.all) > 0
	for i := range ps.glances.list {
		g := &ps.glances.list[i]
		if !g.restless && !ps.policy.Windows.Any() {
			continue
		}
		if stance := g.promise.site.Stance; stance.HoldsOut() && !now.Before(stance.Until) || ps.isNearAWindow(g.promise) {
			ps.review(g.promise)
		}
	}
}

// isNearAWindow reports whether a window may bear on when, or where, a reservation will be ready. That then follows the time too.
func (ps *Promises) isNearAWindow(p *Promise) bool {
	if !ps.policy.Windows.Any() {
		return false
	}
	begin := timers.Later(ps.now, p.Outlook.Until)
	return p.Outlook.Undeclared > 0 || slices.ContainsFunc(p.holds, func(h *placement.Hold) bool {
		return ps.policy.Windows.MayClose(begin, h.Need().RunLimit())
	})
}

// Reset has every reservation worked out again, as if it were new.
func (ps *Promises) Reset() {
	for app := range ps.view.Reserving() {
		for _, h := range ps.view.Holds(app) {
			ps.HoldChanged(h)
		}
	}
	for _, p := range ps.all {
		p.allStale = true
		ps.review(p)
	}
}

func (ps *Promises) review(p *Promise) {
	if p != nil && !p.due {
		p.due, ps.due, ps.changed = true, append(ps.due, p), true
	}
}

// Settle brings all up to date. Turn order must be so already. If a plug-in panics, the next call goes on.
func (ps *Promises) Settle() {
	if ps.changed {
		ps.followChanges()
	}
}

func (ps *Promises) followChanges() {
	clear(ps.counts)
	for _, n := range ps.freed {
		ps.followNode(n, true)
	}
	for _, n := range ps.filled {
		ps.followNode(n, false)
	}
	ps.freed, ps.filled = slots.Emptied(ps.freed), slots.Emptied(ps.filled)
	for i := range ps.glances.list {
		if g := &ps.glances.list[i]; g.restless && g.promise.watchesAll {
			ps.review(g.promise)
		}
	}
	for len(ps.due) > 0 {
		last := len(ps.due) - 1
		ps.refresh(ps.due[last])
		ps.due[last].due, ps.due[last], ps.due = false, nil, ps.due[:last]
	}
	ps.relendNodes()
	ps.changed = false
}

// askOf returns the ask for which a hold is, or nil.
func (ps *Promises) askOf(h holder) *backlog.Ask {
	if h.task != nil {
		return ps.backlog.AskFor(h.task)
	}
	return ps.backlog.App(h.handle).Gang
}

// takePlaceInLeaf follows a change in whom a reservation stands in the way of.
func (ps *Promises) takePlaceInLeaf(p *Promise, now standing, before *Promise) {
	reach := ps.reaches.of(shapesOf(p.holds))
	if now == p.standing && reach == p.reach && before.isPersonal() == p.isPersonal() {
		return
	}
	ps.leaveLeaf(p)
	p.standing, p.reach = now, reach
	reach.uses++
	ps.byLeaf[p.leaf] = append(ps.byLeaf[p.leaf], p)
	if p.underLimit { // they wait for less now that its quota is theirs to take
		ps.visitSeniors(p, func(a *backlog.Ask) { ps.waits.Wake(&a.Sleeper) })
	}
	ps.loansChanged(p)
	ps.waits.PoolsChanged(p.app.Pools[:1], waits.RivalComes)
}

func (ps *Promises) leaveLeaf(p *Promise) {
	if p.leaf == nil {
		return
	}
	ps.byLeaf[p.leaf] = slices.DeleteFunc(ps.byLeaf[p.leaf], func(other *Promise) bool { return other == p })
	if len(ps.byLeaf[p.leaf]) == 0 {
		delete(ps.byLeaf, p.leaf)
	}
	p.reach.uses--
	ps.waits.PoolsChanged([]*placement.Pool{p.leaf.Pool}, waits.RivalGoes)
}

func (ps *Promises) drop(p *Promise) {
	ps.leaveLeaf(p)
	ps.glances.drop(p)
	ps.loansChanged(p)
	ps.tempted = slices.DeleteFunc(ps.tempted, func(other *Promise) bool { return other == p })
	delete(ps.byHolder, p.holder)
	ps.all = slices.DeleteFunc(ps.all, func(other *Promise) bool { return other == p })
}

// Kept counts the entries of its tables, for tests of what is freed.
func (ps *Promises) Kept() int {
	return len(ps.all) + len(ps.glances.list) + len(ps.byHolder) + len(ps.byLeaf) + len(ps.lending) + len(ps.due) + len(ps.tempted) + len(ps.toRelend)
}
