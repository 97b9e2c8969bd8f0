package berth_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// The checks recount everything from the host's records, in the plainest way.

var resourceNames = []string{"cpu", "gpu"}

func milli(v resources.Vector, name string) int64 {
	n, _ := v.Get(name).Milli()
	return n
}

func bound(l resources.Limit, name string) (int64, bool) {
	a, ok := l.Get(name)
	n, _ := a.Milli()
	return n, ok
}

// A charge is a run or a hold.
type charge struct {
	app, node                  string
	demand                     resources.Vector
	devices                    []placement.Device
	hold                       placement.HoldID
	leaving, reserved, foreign bool
	constraint                 string
}

func (w *world) demandOfRun(r placement.RunRecord) resources.Vector {
	if r.Resized != nil {
		return *r.Resized
	}
	return w.apps[r.App].task(r.Task).Demand
}

func constraintOf(t *berth.TaskSpec) string {
	if t == nil || len(t.Constraints) == 0 {
		return ""
	}
	return t.Constraints[0].Key
}

func (w *world) charges() (all []charge) {
	for _, r := range w.runs {
		all = append(all, charge{app: r.App, node: r.Node, demand: w.demandOfRun(r), devices: r.Devices, leaving: r.Eviction != nil,
			constraint: constraintOf(w.apps[r.App].task(r.Task))})
	}
	for _, h := range w.holds {
		a := w.apps[h.App]
		c := charge{app: h.App, node: h.Node, devices: h.Devices, hold: h.ID, reserved: h.Kind == placement.Reservation, constraint: constraintOf(a.task(h.Task))}
		switch {
		case h.Demand != nil:
			c.demand = *h.Demand
		case h.Task != "":
			c.demand = a.task(h.Task).Demand
		default:
			c.demand = a.spec.Gang.Groups[slices.IndexFunc(a.spec.Gang.Groups, func(g berth.GroupSpec) bool { return g.Name == h.Group })].Demand
		}
		all = append(all, c)
	}
	for _, f := range w.foreign {
		all = append(all, charge{node: f.Node, demand: f.Demand, foreign: true})
	}
	return all
}

func only(all []charge, keep func(charge) bool) []charge {
	return slices.DeleteFunc(slices.Clone(all), func(c charge) bool { return !keep(c) })
}

func sum(all []charge, name string) (n int64) {
	for _, c := range all {
		n += milli(c.demand, name)
	}
	return n
}

// path returns the configuration of each queue above a leaf, the leaf first, with its path as its name.
func (w *world) path(leaf string) (queues []queue.Config) {
	q, parts := w.tree, strings.Split(leaf, ".")
	for i, part := range parts[1:] {
		q = q.Children[slices.IndexFunc(q.Children, func(c queue.Config) bool { return c.Name == part })]
		named := q
		named.Name = strings.Join(parts[:i+2], ".")
		queues = slices.Insert(queues, 0, named)
	}
	return queues
}

func (w *world) beneath(all []charge, path string) []charge {
	return only(all, func(c charge) bool { return !c.foreign && strings.HasPrefix(w.apps[c.app].spec.Queue+".", path+".") })
}

// deviceRoom returns what the charges leave of each of a node's devices.
func deviceRoom(node berth.NodeSpec, on []charge) []int64 {
	room := slices.Repeat([]int64{1000}, int(node.Capacity.Get("gpu").Whole()))
	for _, c := range on {
		for _, d := range c.devices {
			room[d.Index] -= min(milli(c.demand, "gpu"), 1000)
		}
	}
	return room
}

func (w *world) nodeAdmits(all []charge, node berth.NodeSpec, t *berth.TaskSpec) bool {
	if racks := t.Selector["rack"]; node.Cordoned || racks != nil && racks[0] != node.Labels["rack"] {
		return false
	}
	if key := constraintOf(t); key != "" && slices.ContainsFunc(all, func(c charge) bool {
		near := c.node == node.Name || t.Constraints[0].Scope == placement.ScopeDomain && w.nodes[c.node].Labels["rack"] == node.Labels["rack"]
		return c.constraint == key && near
	}) {
		return false
	}
	on := only(all, func(c charge) bool { return c.node == node.Name })
	for _, name := range resourceNames {
		if n := milli(t.Demand, name); n > 0 && sum(on, name)+n > milli(node.Capacity, name) {
			return false
		}
	}
	gpu := milli(t.Demand, "gpu")
	return int64(len(slices.DeleteFunc(deviceRoom(node, on), func(room int64) bool { return room < min(gpu, 1000) }))) >= (gpu+999)/1000
}

func (w *world) limitsAdmit(all []charge, a *hostApp, demand resources.Vector) bool {
	within := func(charged []charge, limit resources.Limit) bool {
		return !slices.ContainsFunc(resourceNames, func(name string) bool {
			most, limited := bound(limit, name)
			return limited && milli(demand, name) > 0 && sum(charged, name)+milli(demand, name) > most
		})
	}
	for _, q := range w.path(a.spec.Queue) {
		charged := w.beneath(all, q.Name)
		mine := only(charged, func(c charge) bool { return w.apps[c.app].spec.User == a.spec.User })
		if !within(charged, q.Max) || len(q.Limits) > 0 && !within(mine, q.Limits[0].Max) {
			return false
		}
	}
	return true
}

func (w *world) capsAdmit(all []charge, a *hostApp) bool {
	return !slices.ContainsFunc(w.path(a.spec.Queue), func(q queue.Config) bool {
		running := map[string]bool{}
		for _, c := range w.beneath(all, q.Name) {
			running[c.app] = true
		}
		return q.MaxApps > 0 && len(running) >= q.MaxApps && !running[a.spec.ID]
	})
}

func (w *world) protected(leaf string) bool {
	for _, q := range w.path(leaf) {
		if q.Preemption.Disabled != queue.Inherit {
			return q.Preemption.Disabled == queue.On
		}
	}
	return false
}

// A batch checks the decisions of one call, each before the host applies it.
type batch struct {
	*world
	opened map[string]bool // gangs that were not under way, and started a member
	// unit is the app whose runs are being evicted together, for the same claimant.
	unit string
}

func (w *world) newBatch() *batch { return &batch{world: w, opened: map[string]bool{}} }

func (b *batch) check(d berth.Decision) {
	if d.Kind != berth.Start && d.Cause != placement.Used {
		b.checkOpenedGangs(d)
	}
	switch d.Kind {
	case berth.Start:
		b.checkStart(d)
	case berth.Evict:
		b.checkEviction(d)
	case berth.Held:
		_, doubled := b.holds[d.Hold.ID()]
		holdThat(!doubled, "a hold's id is used twice")
	case berth.Released:
		_, known := b.holds[d.Hold.ID()]
		holdThat(known, "an unknown hold is released")
		if d.Cause == placement.Evicted {
			holdThat(d.Hold.Kind() == placement.Reservation || d.Hold.Kind() == placement.Placeholder && !b.protected(d.App.Queue()),
				"L5, L7: %v gives way", d.Hold.Kind())
		}
	case berth.TimedOut:
		deadline := b.apps[d.App.ID()].gang.Deadline
		holdThat(!deadline.IsZero() && !b.now.Before(deadline), "a timeout before its deadline")
		holdThat(len(d.Why.Reasons) > 0, "a timeout without a reason")
	}
}

func (b *batch) checkStart(d berth.Decision) {
	r, a := d.Run.Record(), b.apps[d.App.ID()]
	t := a.task(r.Task)
	runs := b.isRunning(r.App, r.Task)
	holdThat(t != nil && !runs && uint64(r.ID) > b.lastID, "the task is not pending, or the id is not new")
	all := b.charges()
	holdThat(d.Hold != nil || b.capsAdmit(all, a), "L1: too many apps")
	// It may count on its own hold, on what later holds overlap, and on what reservations lend.
	firm := only(all, func(c charge) bool {
		return c.hold == 0 || (d.Hold == nil || c.hold < d.Hold.ID()) && (!c.reserved || t.RunLimit == 0)
	})
	holdThat(b.nodeAdmits(firm, b.nodes[r.Node], t), "L1, L7: the node does not admit the task")
	runsOnly := only(all, func(c charge) bool { return c.hold == 0 })
	holdThat(b.limitsAdmit(runsOnly, a, t.Demand) && (d.Hold != nil || b.limitsAdmit(firm, a, t.Demand)), "L1: over a limit")
	on := append(only(firm, func(c charge) bool { return c.node == r.Node }), charge{demand: t.Demand, devices: r.Devices})
	room := deviceRoom(b.nodes[r.Node], on)
	holdThat(int64(len(r.Devices)) == (milli(t.Demand, "gpu")+999)/1000 &&
		!slices.ContainsFunc(r.Devices, func(d placement.Device) bool { return room[d.Index] < 0 }), "L1: a device is overcommitted")
	if t.Group == "" {
		return
	}
	if !b.underWay(a) && a.gang.Phase != placement.Lapsed {
		b.opened[r.App] = true
	}
	for _, other := range b.runs {
		holdThat(a.spec.Gang.Require == "" || other.App != r.App || a.task(other.Task).Group == "" ||
			b.nodes[other.Node].Labels["rack"] == b.nodes[r.Node].Labels["rack"], "the gang is in two racks")
	}
}

// places counts a group's members that run and are not leaving, and its holds.
func (w *world) places(a *hostApp, group string) (running, placeholders, holds int) {
	for _, r := range w.runs {
		if r.App == a.spec.ID && r.Eviction == nil && a.task(r.Task).Group == group {
			running++
		}
	}
	for _, h := range w.holds {
		if h.App == a.spec.ID && h.Group == group {
			if holds++; h.Kind == placement.Placeholder {
				placeholders++
			}
		}
	}
	return running, placeholders, holds
}

func (w *world) leaving(a *hostApp, group string) int {
	return len(slices.DeleteFunc(w.victims(), func(r placement.RunRecord) bool { return r.App != a.spec.ID || a.task(r.Task).Group != group }))
}

func (w *world) underWay(a *hostApp) bool {
	return slices.ContainsFunc(a.spec.Gang.Groups, func(g berth.GroupSpec) bool {
		running, _, _ := w.places(a, g.Name)
		return running > 0 || a.spec.Gang.StartOnly && a.gang.Finished[g.Name]+a.gang.Waived[g.Name]+w.leaving(a, g.Name) > 0
	})
}

// checkOpenedGangs checks L4 for each gang whose own proposal is over, which is so once another app's decision comes.
func (b *batch) checkOpenedGangs(next berth.Decision) {
	for _, id := range slices.Sorted(maps.Keys(b.opened)) {
		if next.App != nil && next.App.ID() == id && next.Kind != berth.Evict && next.Cause != placement.Evicted {
			continue
		}
		a := b.apps[id]
		for _, g := range a.spec.Gang.Groups {
			running, placeholders, _ := b.places(a, g.Name)
			holdThat(running+placeholders+a.gang.Finished[g.Name]+a.gang.Waived[g.Name] >= g.Min, "L4: %s starts without group %s", id, g.Name)
		}
		delete(b.opened, id)
	}
}

func (b *batch) finish() { b.checkOpenedGangs(berth.Decision{}) }

func (w *world) guarantee(q queue.Config, name string) (total int64, named bool) {
	if !q.Guarantee.IsZero() {
		return bound(q.Guarantee, name)
	}
	for _, child := range q.Children {
		n, ok := w.guarantee(child, name)
		total, named = total+n, named || ok
	}
	return total, named
}

func (b *batch) checkEviction(d berth.Decision) {
	r, victim := d.Run.Record(), b.apps[d.App.ID()]
	claimant, t := b.apps[r.Eviction.For], victim.task(r.Task)
	holdThat(b.runs[r.ID].Eviction == nil, "a victim is claimed twice")
	holdThat(!t.Protected && !b.protected(victim.spec.Queue), "L5: the victim is protected")
	for _, q := range b.path(victim.spec.Queue) {
		if least := q.Preemption.MinRunTime; least != nil {
			holdThat(b.now.Sub(r.Started) >= *least, "L5: the victim has not had its minimum run time")
			break
		}
	}
	for _, h := range b.holds {
		holdThat(victim.spec.Gang == nil || h.App != r.App || h.Kind != placement.Earmark, "a gang with an earmark is a victim")
	}
	if r.Eviction.Ground == placement.HigherPriority {
		holdThat(victim.spec.Queue == claimant.spec.Queue && victim.spec.Priority+t.Priority <= claimant.spec.Priority, "no ground of priority")
		return
	}
	holdThat(victim.spec.Queue != claimant.spec.Queue, "reclaim within a leaf")
	sameUnit := b.unit == r.App+" for "+r.Eviction.For && t.Group != ""
	b.unit = r.App + " for " + r.Eviction.For
	counted := only(b.charges(), func(c charge) bool { return !c.leaving && !c.reserved })
	shared := func(q queue.Config) bool {
		return strings.HasPrefix(claimant.spec.Queue+".", q.Name+".") && strings.HasPrefix(victim.spec.Queue+".", q.Name+".")
	}
	standing := func(q queue.Config) (guaranteed, above bool) {
		for _, name := range resourceNames {
			n, named := b.guarantee(q, name)
			guaranteed, above = guaranteed || named, above || named && sum(b.beneath(counted, q.Name), name) > n
		}
		return guaranteed, above
	}
	for _, q := range slices.DeleteFunc(b.path(victim.spec.Queue), shared) {
		guaranteed, above := standing(q)
		holdThat(!guaranteed || above || sameUnit, "reclaim from %s, which is within its guarantee", q.Name)
	}
	entitled := false
	for _, q := range slices.DeleteFunc(b.path(claimant.spec.Queue), shared) {
		guaranteed, above := standing(q)
		holdThat(!above && !q.Preemption.Fence, "reclaim by %s, which is above its guarantee or fenced", q.Name)
		entitled = entitled || guaranteed
	}
	holdThat(entitled, "reclaim without a guarantee")
}

// checkUsage is L2.
func (w *world) checkUsage() {
	v, all := w.s.Snapshot().View(), w.charges()
	agree := func(what string, usage placement.Usage, charged []charge) {
		for _, name := range resourceNames {
			holdThat(milli(usage.Used, name) == sum(only(charged, func(c charge) bool { return c.hold == 0 }), name) &&
				milli(usage.Held, name) == sum(only(charged, func(c charge) bool { return c.hold != 0 }), name) &&
				milli(usage.Leaving, name) == sum(only(charged, func(c charge) bool { return c.leaving }), name) &&
				milli(usage.Reserved, name) == sum(only(charged, func(c charge) bool { return c.reserved }), name), "L2: %s has %+v", what, usage)
		}
	}
	for n := range v.Nodes() {
		agree(n.Node().Name(), n.Usage(), only(all, func(c charge) bool { return c.node == n.Node().Name() }))
	}
	for p := range v.Pools() {
		quota := p.Quota()
		agree(p.String(), v.PoolUsage(p), only(w.beneath(all, quota.Queue), func(c charge) bool {
			return quota.Kind == queue.QueueQuota || w.apps[c.app].spec.User == quota.Name
		}))
	}
	waiting, reserving := 0, map[string]string{}
	for _, a := range w.apps {
		waiting += len(w.pending(a))
		handle := v.App(a.spec.ID)
		agree(a.spec.ID, v.AppUsage(handle), only(all, func(c charge) bool { return c.app == a.spec.ID }))
		gang, _ := v.Gang(handle)
		for group := range handle.Groups() {
			p := gang.Progress(group)
			running, _, holds := w.places(a, group.Name())
			holdThat(p.Made == p.Held+p.Replaced+p.TimedOut+p.Lost+p.Released && p.Held == holds && p.Running == running, "L2: group has %+v", p)
		}
	}
	holdThat(w.s.Stats().Pending == waiting, "L2: %d tasks wait, and Stats says %d", waiting, w.s.Stats().Pending)
	for _, h := range w.holds {
		if leaf, owner := w.apps[h.App].spec.Queue, h.App+"/"+h.Task; h.Kind == placement.Reservation {
			holdThat(reserving[leaf] == "" || reserving[leaf] == owner, "%s has two reservations", leaf)
			reserving[leaf] = owner
		}
	}
}

func (w *world) checkCompletePass() {
	all := w.charges()
	for _, a := range sortedValues(w.apps) {
		pending := w.pending(a)
		for _, t := range pending {
			w.checkNeedlessWait(all, a, &t)
		}
		seeks := a.spec.Gang != nil && w.checkGang(a)
		e, err := w.s.Explain(w.now, a.spec.ID)
		must(err)
		for _, r := range e.Reasons {
			holdThat(r.Kind != berth.NotOffered, "%s: %v", a.spec.ID, e)
			w.counts[r.Kind.String()]++
		}
		waits := len(pending) > 0 || seeks
		holdThat(len(e.Reasons) > 0 == waits, "%s waits: %v, and Explain says: %v", a.spec.ID, waits, e)
	}
	if wake, ok := w.s.NextWake(); ok {
		holdThat(wake.After(w.now), "the next wake is not in the future")
	}
	w.checkNothingWasMissed()
}

// checkNeedlessWait is L9.
func (w *world) checkNeedlessWait(all []charge, a *hostApp, t *berth.TaskSpec) {
	ordinary := a.gang.Phase == placement.Lapsed && a.spec.Gang.Require == "" || t.Group == "" && a.gang.Phase != placement.Broken
	choosy := t.Locality != nil && w.now.Sub(t.Since) < 10*time.Second
	if !ordinary || choosy || w.now.Before(a.backoff[t.ID]) {
		return
	}
	others := only(all, func(c charge) bool {
		return c.hold == 0 || w.holds[c.hold].App != a.spec.ID || w.holds[c.hold].Task != t.ID
	})
	if w.capsAdmit(all, a) && w.limitsAdmit(others, a, t.Demand) {
		for _, node := range w.nodes {
			holdThat(!w.nodeAdmits(others, node, t), "L9: %s of %s waits, and fits %s", t.ID, a.spec.ID, node.Name)
		}
	}
}

// checkGang checks that a gang holds all that it needs or nothing, so that no
// two can wait for each other. It reports whether the gang seeks places.
func (w *world) checkGang(a *hostApp) (seeks bool) {
	missing, held := 0, 0
	for _, g := range a.spec.Gang.Groups {
		running, placeholders, holds := w.places(a, g.Name)
		open := g.Min - running - a.gang.Finished[g.Name] - a.gang.Waived[g.Name]
		if a.spec.Gang.StartOnly {
			open -= w.leaving(a, g.Name)
		}
		missing, held, seeks = missing+max(open-holds, 0), held+holds, seeks || open > placeholders
	}
	holdThat(missing == 0 || held == 0 || w.underWay(a), "%s holds a part of its minimum", a.spec.ID)
	holdThat(held == 0 || a.spec.Gang.Timeout == 0 || a.gang.Deadline.After(w.now), "%s holds without a running clock", a.spec.ID)
	return seeks && a.gang.Phase == "" || a.gang.Phase == placement.Broken
}

// checkNothingWasMissed compares the sleeping asks and all that is remembered
// of failed searches with a Scheduler that knows nothing and tries everything.
func (w *world) checkNothingWasMissed() {
	if w.now.Before(w.quietFrom) {
		return
	}
	for _, d := range w.restored().Schedule(w.now, berth.Options{}) {
		if d.Kind == berth.Held && d.Hold.Kind() == placement.Reservation && w.mayReserveLate(d.App.Queue()) {
			return
		}
		holdThat(d.Kind == berth.Ready || d.Kind == berth.Waiting || d.Kind == berth.Overdue || d.Kind == berth.Failed, "a new Scheduler goes on with: %v", d)
	}
}

// mayReserveLate reports whether a leaf has work that is passed over for a
// constraint, a user's limit or a cap. Only its next turn shows that this has changed.
func (w *world) mayReserveLate(leaf string) bool {
	return slices.ContainsFunc(w.path(leaf), func(q queue.Config) bool { return len(q.Limits)+q.MaxApps > 0 }) ||
		slices.ContainsFunc(sortedValues(w.apps), func(a *hostApp) bool {
			return a.spec.Queue == leaf && slices.ContainsFunc(w.pending(a), func(t berth.TaskSpec) bool { return len(t.Constraints) > 0 })
		})
}

// settleEvictions is L8: the demand stays as it is, and victims come back at once.
func (w *world) settleEvictions() {
	quiet := 0
	for round := 0; quiet < 5; round++ {
		holdThat(round < 150, "L8: evictions do not stop")
		victims := w.victims()
		for _, r := range victims {
			w.end(r, berth.Outcome{Cause: placement.Evicted, Retry: true})
		}
		if quiet++; len(victims) > 0 {
			quiet = 0
		}
		w.now = w.now.Add(20 * time.Second)
		w.absorb(w.s.Schedule(w.now, berth.Options{}))
	}
}

// removeAll is the second half of L2.
func (w *world) removeAll() {
	for _, a := range sortedValues(w.apps) {
		w.remove(a)
	}
	w.checkUsage()
	_, wakes := w.s.NextWake()
	holdThat(len(w.runs)+len(w.holds) == 0 && !wakes, "L2: runs, holds or timers outlive their apps")
	holdThat(berth.Leftovers(w.s) == "", "L2: the Scheduler keeps %s", berth.Leftovers(w.s))
}
