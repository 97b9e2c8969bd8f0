package model

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
)

// checkPlan is L6, before the host has applied the first eviction of a plan.
func (w *world) checkPlan(plan *preempt.Plan) {
	holdThat(len(plan.Earmarks) > 0, "L6: victims without an earmark")
	claimant := w.apps[plan.Earmarks[0].App().ID()]
	w.checkWholeClaimant(claimant, plan.Earmarks)

	staying, units := only(w.charges(), func(c charge) bool { return !c.leaving }), map[string][]charge{}
	for _, v := range plan.Victims {
		victim, unit := w.victimCharge(v)
		units[unit] = append(units[unit], victim)
		staying = only(staying, func(c charge) bool { return c.foreign || c.run != victim.run || c.hold != victim.hold })
	}
	holdThat(w.earmarksFit(staying, claimant, plan.Earmarks), "L6: the claimant does not fit once its victims have gone")
	runs := only(w.charges(), func(c charge) bool { return c.run != 0 }) // a cap counts an app until its victims have left
	for _, unit := range slices.Sorted(maps.Keys(units)) {
		spared := slices.Concat(staying, units[unit])
		needed := !w.earmarksFit(spared, claimant, plan.Earmarks) || !w.capsAdmit(slices.Concat(spared, runs), claimant)
		holdThat(needed, "L6: %s could be spared", unit)
	}
}

func (w *world) checkWholeClaimant(a *hostApp, earmarks []*placement.Hold) {
	if earmarks[0].Group() == nil {
		holdThat(len(earmarks) == 1, "L6: %d earmarks for one task", len(earmarks))
		return
	}
	for _, g := range a.spec.Gang.Groups {
		running, placeholders, _ := w.places(a, g.Name)
		places := running + placeholders + a.gang.Finished[g.Name] + a.gang.Waived[g.Name] + w.leaving(a, g.Name)
		for _, h := range earmarks {
			if h.Record().Group == g.Name {
				places++
			}
		}
		holdThat(places >= g.Min, "L6: %s evicts for a part of group %s", a.spec.ID, g.Name)
	}
}

// victimCharge also names the eviction unit. It takes all of a gang's victims for one, which at worst misses a fault.
func (w *world) victimCharge(v preempt.Victim) (c charge, unit string) {
	if v.Run != nil {
		c = only(w.charges(), func(c charge) bool { return c.run == v.Run.ID() })[0]
	} else {
		c = w.holdCharge(v.Hold.Record())
	}
	if v.Run == nil || w.apps[c.app].spec.Gang != nil {
		return c, c.app
	}
	return c, c.app + "/" + v.Run.Task().ID()
}

// earmarksFit reports whether each earmark fits its own node and devices, beside the charges and those before it.
func (w *world) earmarksFit(all []charge, claimant *hostApp, earmarks []*placement.Hold) bool {
	all = slices.Clone(all)
	for _, h := range earmarks {
		c := w.holdCharge(h.Record())
		task, node := w.placeOf(h.Record()), w.nodes[c.node]
		if !w.nodeAdmits(all, node, task) || !w.rulesAllow(all, node, claimant, task) || !w.limitsAdmit(all, claimant, c.demand) {
			return false
		}
		all = append(all, c)
		room := deviceRoom(node, only(all, func(other charge) bool { return other.node == c.node }))
		if slices.ContainsFunc(c.devices, func(d placement.Device) bool { return room[d.Index] < 0 }) {
			return false
		}
	}
	return true
}
