package model

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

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
	t := victim.task(r.Task)
	holdThat(b.runs[r.ID].Eviction == nil, "a victim is claimed twice")
	if r.Eviction.Stop {
		b.checkStop(r, victim)
		return
	}
	holdThat(!t.Protected && !b.protected(victim.spec.Queue), "L5: the victim is protected")
	holdThat(victim.spec.Budget == nil || b.out(victim) < *victim.spec.Budget, "L5: %s is over its budget", r.App)
	holdThat(d.Plan != nil && slices.ContainsFunc(d.Plan.Victims, func(v preempt.Victim) bool {
		return v.Run == d.Run && v.Ground == r.Eviction.Ground
	}), "an eviction is not in its plan")
	if r.Eviction.For == proposer { // it needs no ground, and its draft has a time of its own
		return
	}
	holdThat(uint64(r.ID) < b.firstID, "L14: the pass evicts a run that it started")
	for _, q := range b.path(victim.spec.Queue) {
		if least := q.Preemption.MinRunTime; least != nil {
			holdThat(b.now.Sub(r.Started) >= *least, "L5: the victim has not had its minimum run time")
			break
		}
	}
	for _, h := range b.holds {
		holdThat(victim.spec.Gang == nil || h.App != r.App || h.Kind != placement.Earmark, "a gang with an earmark is a victim")
	}
	if d.Plan != b.plan {
		if b.plan = d.Plan; r.Eviction.Ground == placement.Moved {
			b.checkMoves(d.Plan, b.apps[r.Eviction.For])
		} else {
			b.checkPlan(d.Plan)
		}
		for _, h := range d.Plan.Earmarks {
			holdThat(isOpen(b.nodes[h.Node().Name()], b.apps[h.App().ID()], b.placeOf(h.Record()), b.now.Add(*b.config.Grace)), "a claim is for a run that overlaps a window")
		}
	}
	b.checkGround(r, victim, b.apps[r.Eviction.For])
}

// out counts an app's tasks that are leaving, or evicted and not yet running again.
func (w *world) out(a *hostApp) (tasks int) {
	for _, r := range w.victims() {
		if r.App == a.spec.ID {
			tasks++
		}
	}
	return tasks + len(slices.DeleteFunc(w.pending(a), func(t berth.TaskSpec) bool { return !t.Evicted }))
}

func (b *batch) checkGround(r placement.RunRecord, victim, claimant *hostApp) {
	t := victim.task(r.Task)
	sameUnit := b.unit == r.App+" for "+r.Eviction.For && t.Group != ""
	b.unit = r.App + " for " + r.Eviction.For
	b.counts["ground "+string(r.Eviction.Ground)]++
	for _, q := range b.side(claimant, victim) {
		holdThat(!q.Preemption.Fence, "%s evicts outside its fence", q.Name)
	}
	switch ground := r.Eviction.Ground; {
	case ground == placement.HigherPriority && victim.spec.Queue == claimant.spec.Queue:
		holdThat(victim.spec.Priority+t.Priority <= claimant.spec.Priority, "no ground of priority")
	case ground == placement.Moved:
	case ground == placement.Stalled:
		holdThat(sameUnit || b.isStalled(victim), "%s is not stalled", r.App)
	default:
		holdThat(victim.spec.Queue != claimant.spec.Queue, "reclaim within a leaf")
		if ground != placement.Reclaim {
			b.checkSharingGround(ground, victim, claimant)
		}
		counted := only(b.charges(), countsForGuarantees)
		for _, q := range b.side(victim, claimant) {
			within, above := b.standing(q, counted)
			holdThat(within+above == 0 || above > 0 || sameUnit, "reclaim from %s, which is within its guarantee", q.Name)
		}
	}
}

func countsForGuarantees(c charge) bool { return !c.leaving && !c.reserved }

// side returns an app's queues from its leaf up to the ancestor that it shares with another, without that.
func (w *world) side(a, other *hostApp) []queue.Config {
	return slices.DeleteFunc(w.path(a.spec.Queue), func(q queue.Config) bool { return strings.HasPrefix(other.spec.Queue+".", q.Name+".") })
}

// standing counts the resources of a queue's guarantee in which some charges are within it, and above it.
func (w *world) standing(q queue.Config, charges []charge) (within, above int) {
	for _, name := range resourceNames {
		if n, named := w.guarantee(q, name); named && sum(w.beneath(charges, q.Name), name) > n {
			above++
		} else if named {
			within++
		}
	}
	return within, above
}

// highestGuarantee is standing for the highest queue with a guarantee on a claimant's side.
func (w *world) highestGuarantee(claimant, victim *hostApp, charges []charge) (within, above int) {
	for _, q := range slices.Backward(w.side(claimant, victim)) {
		if within, above = w.standing(q, charges); within+above > 0 {
			break
		}
	}
	return within, above
}

func (w *world) isStalled(a *hostApp) bool {
	if a.spec.Gang == nil || a.spec.Gang.StartOnly || a.gang.Phase.Final() || !w.underWay(a) {
		return false
	}
	return slices.ContainsFunc(w.pending(a), func(t berth.TaskSpec) bool {
		return t.Group != "" && w.now.Sub(t.Since) >= w.config.ReserveFor && slices.ContainsFunc(a.spec.Gang.Groups, func(g berth.GroupSpec) bool {
			running, _, _ := w.places(a, g.Name)
			return g.Name == t.Group && running+a.gang.Finished[g.Name] < g.Min
		})
	})
}
