package model

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// A batch checks the decisions of one call, each before the host applies it.
type batch struct {
	*world
	opened map[string]bool // gangs that were not under way, and started a member
	// unit is the app whose runs are being evicted together, for the same claimant.
	unit string
	plan *preempt.Plan // the last that was checked
	// firstID is the lowest id that a run which the call has started can have.
	firstID uint64
	// reserving has those who have had a reservation since the call began.
	reserving map[owner]bool
}

func (w *world) newBatch() *batch {
	b := &batch{world: w, opened: map[string]bool{}, reserving: map[owner]bool{}, firstID: w.lastID + 1}
	for o := range w.leafReservations() {
		b.reserving[o] = true
	}
	return b
}

func (b *batch) check(d berth.Decision) {
	// Others' reservations give way between the starts of one gang.
	mayGiveWay := d.Hold != nil && d.Hold.Kind() == placement.Reservation && d.Cause != placement.Evicted
	if d.Kind != berth.Start && d.Cause != placement.Used && !mayGiveWay && !b.committing {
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
		b.checkNewReservation(d.Hold.Record())
	case berth.Released:
		_, known := b.holds[d.Hold.ID()]
		holdThat(known, "an unknown hold is released")
		if d.Cause == placement.Evicted {
			holdThat(d.Hold.Kind() == placement.Reservation || !b.protected(d.App.Queue()), "L5, L7: a protected %v gives way", d.Hold.Kind())
			b.counts[d.Hold.Kind().String()+" taken over"]++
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
	t, all := taking(t, r.Alternative), b.charges()
	holdThat(!a.spec.Paused && !a.spec.Stopped && !r.Started.Before(t.NotBefore), "the task may not start now")
	holdThat(isOpen(b.nodes[r.Node], a, t, r.Started), "the run overlaps a window")
	b.counts["start beside a window"] += min(len(b.nodes[r.Node].Windows), 1)
	b.counts["alternative taken"] += min(r.Alternative, 1)
	holdThat(d.Hold != nil && d.Hold.Under() == queue.QueueQuota || b.capsAdmit(all, a), "L1: too many apps")
	// It may count on its own hold, on what later holds overlap, and on what reservations lend.
	firm := only(all, func(c charge) bool {
		return c.hold == 0 || (d.Hold == nil || c.hold < d.Hold.ID()) && (!c.reserved || t.RunLimit == 0)
	})
	holdThat(b.nodeAdmits(firm, b.nodes[r.Node], t), "L1, L7: the node does not admit the task")
	others := only(all, func(c charge) bool { return d.Hold == nil || c.hold != d.Hold.ID() })
	holdThat(b.rulesAllow(others, b.nodes[r.Node], a, t), "L1: a rule is broken")
	b.counts["ruled start"] += min(len(t.Rules), 1)
	runsOnly := only(all, func(c charge) bool { return c.hold == 0 })
	holdThat(b.limitsAdmit(runsOnly, a, t.Demand), "L1: over a limit")
	holdThat(d.Hold != nil || b.lendingAdmits(only(firm, func(c charge) bool { return !c.reserved }), a, t.Demand), "L1: it takes what is not lent")
	if d.Hold == nil && !b.limitsAdmit(firm, a, t.Demand) { // then the reservations must be able to do without that quota
		holdThat(b.limitsAdmit(only(firm, func(c charge) bool { return !c.reserved }), a, t.Demand) &&
			b.limitsAdmit(only(firm, func(c charge) bool { return !c.declared }), a, t.Demand), "L1: it takes quota that is held")
		b.counts["quota given way"]++
	}
	on := append(only(firm, func(c charge) bool { return c.node == r.Node }), charge{demand: t.Demand, devices: r.Devices})
	room := deviceRoom(b.nodes[r.Node], on)
	holdThat(int64(len(r.Devices)) == (milli(t.Demand, "gpu")+999)/1000 &&
		!slices.ContainsFunc(r.Devices, func(d placement.Device) bool { return room[d.Index] < 0 }), "L1: a device is overcommitted")
	if t.Group == "" {
		return
	}
	b.checkOneAlternative(r, t.Group)
	if !b.underWay(a) && a.gang.Phase != placement.Lapsed {
		b.opened[r.App] = true
	}
	b.checkGroupDomain(a, t.Group, r.Node)
	if d.Hold == nil && !b.committing {
		b.checkHoldsOut(a, r.Node)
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

// checkOpenedGangs checks L4 for each gang whose own proposal is over, which is so once another app's decision comes,
// or an eviction, or a deadline that a late pass applies right after the start.
func (b *batch) checkOpenedGangs(next berth.Decision) {
	for _, id := range slices.Sorted(maps.Keys(b.opened)) {
		if next.App != nil && next.App.ID() == id && next.Kind != berth.Evict && next.Cause != placement.Evicted && next.Cause != placement.Unused {
			continue
		}
		a := b.apps[id]
		for _, g := range a.spec.Gang.Groups {
			running, placeholders, _ := b.places(a, g.Name)
			if a.spec.Gang.StartOnly { // one proposal may start a member and evict it
				running += b.leaving(a, g.Name)
			}
			holdThat(running+placeholders+a.gang.Finished[g.Name]+a.gang.Waived[g.Name] >= g.Min, "L4: %s starts without group %s", id, g.Name)
		}
		delete(b.opened, id)
	}
}

func (b *batch) finish() { b.checkOpenedGangs(berth.Decision{}) }
