package host

import (
	"context"
	"log/slog"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/record"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// A restoration is what is known only while the scheduler starts.
type restoration struct {
	host *Host
	// placeholders, orphans and succeeded pods are by app. An orphan is a placeholder whose owner has ended.
	placeholders map[string][]*placeholder
	orphans      map[string][]*placeholder
	succeeded    map[string][]*v1.Pod
	records      map[*app]*record.App
}

// restore builds the state from the cluster alone, whether this is the first start or a failover.
//
// All objects go the usual way into a scratch scheduler, which never runs a pass and has any queue that
// is asked for. Its facts, and the holds, deadlines and evictions from the annotations, go to [berth.Restore].
func (h *Host) restore(ctx context.Context) error {
	anyQueue, err := queue.New(queue.Config{Template: &queue.Config{}})
	if err != nil {
		return err
	}
	if h.scheduler, err = berth.New(berth.Config{Queues: anyQueue}); err != nil {
		return err
	}
	r := &restoration{host: h, succeeded: map[string][]*v1.Pod{}, records: map[*app]*record.App{}}
	h.restoring = r
	if err := h.awaitQueues(ctx); err != nil {
		return err
	}
	if err := h.client.Watch(ctx, h.handlers()); err != nil {
		return err
	}
	h.hear()

	order := placement.Adaptive(func(placement.View) placement.Order { return h.queues.policy.Order })
	config := berth.Config{Queues: h.queues.tree, Order: order, Spare: h.spare, ReportWaits: true,
		PreemptionDelay: &h.config.PreemptionDelay, ReserveAfter: &h.config.ReserveAfter}
	if h.scheduler, err = berth.Restore(h.now, config, r.facts()); err != nil {
		return err
	}
	r.resume()
	h.restoring, h.readmit = nil, true
	h.live.Store(h.scheduler)
	slog.Info("scheduling", "name", h.config.SchedulerName, "nodes", len(h.nodes), "pods", len(h.pods), "apps", len(h.apps))
	return nil
}

// awaitQueues waits while a ConfigMap is invalid. There is no old tree to keep, and the default would lift every limit.
func (h *Host) awaitQueues(ctx context.Context) error {
	if err := h.watchQueues(ctx); err != nil {
		return err
	}
	for h.queues.policy == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-h.inbox.filled:
			h.hear()
		}
	}
	return nil
}

func (r *restoration) noteEnded(object *v1.Pod) {
	if id := podinfo.App(object); object.Status.Phase == v1.PodSucceeded && podinfo.PodGroup(object) != "" {
		r.succeeded[id] = append(r.succeeded[id], object)
	}
}

func ownerOf(placeholder *v1.Pod) types.UID {
	if len(placeholder.OwnerReferences) == 0 {
		return ""
	}
	return placeholder.OwnerReferences[0].UID
}

// placeholdersOf returns the placeholders that a live pod of an app owns, and the orphans that it has adopted.
func (r *restoration) placeholdersOf(a *app) []*placeholder {
	if r.placeholders == nil {
		r.placeholders, r.orphans = map[string][]*placeholder{}, map[string][]*placeholder{}
		for ph := range r.host.doomed {
			switch owner := r.host.pods[ownerOf(ph.object)]; {
			case podinfo.Ended(ph.object) || ph.object.DeletionTimestamp != nil:
			case owner == nil:
				id := podinfo.App(ph.object)
				r.orphans[id] = append(r.orphans[id], ph)
			case owner.app != nil && owner.object.Namespace == ph.object.Namespace:
				r.placeholders[owner.app.id] = append(r.placeholders[owner.app.id], ph)
			}
		}
	}
	return r.placeholders[a.id]
}

// adoptOrphans gives an app the orphans whose record is of the same submission. Others are of an earlier app with its id.
func (r *restoration) adoptOrphans(a *app, recalled *record.App) {
	placeholders := r.placeholdersOf(a)
	for _, ph := range r.orphans[a.id] {
		if own, _ := record.ReadApp(ph.object, ownerOf(ph.object)); own != nil && own.Submitted.Equal(recalled.Submitted) {
			placeholders = append(placeholders, ph)
		}
	}
	r.placeholders[a.id] = placeholders
	delete(r.orphans, a.id)
}

// recall returns the latest record of an app, or nil if it has none or the restoration is over.
func (r *restoration) recall(a *app, pods []*pod) (latest *record.App) {
	if r == nil {
		return nil
	}
	var fromPlaceholders []record.Hold
	consider := func(object *v1.Pod, uid types.UID) []record.Hold {
		found, err := record.ReadApp(object, uid)
		if err != nil {
			r.host.warn(object, "UnreadableRecord", err.Error())
		}
		if found == nil {
			return nil
		}
		if latest == nil || newer(found, latest) {
			latest = found
		}
		return found.Holds
	}
	for _, p := range pods {
		consider(p.object, p.object.UID)
	}
	if latest != nil && latest.Gang != nil {
		r.adoptOrphans(a, latest)
	}
	for _, ph := range r.placeholdersOf(a) {
		fromPlaceholders = append(fromPlaceholders, consider(ph.object, ownerOf(ph.object))...)
	}
	if latest != nil && !latest.AllHolds {
		latest.Holds = append(latest.Holds, fromPlaceholders...)
	}
	r.records[a] = latest
	return latest
}

// newer prefers the first pod's record to a copy of the same revision.
func newer(a, b *record.App) bool {
	if a.Revision != b.Revision {
		return a.Revision > b.Revision
	}
	return !b.AllHolds && (a.AllHolds || len(a.Holds) > len(b.Holds))
}

// resume ties pods and placeholders to the restored scheduler, and takes up what was interrupted.
func (r *restoration) resume() {
	h := r.host
	view := h.view()
	interrupted := map[string]*claim{}
	for handle := range view.Apps() {
		a := h.apps[handle.ID()]
		a.handle = handle
		for run := range view.Runs(handle) {
			p := h.podOf(run)
			p.run = run
			if eviction, leaving := run.Eviction(); leaving && p.object.DeletionTimestamp == nil {
				if interrupted[eviction.For] == nil {
					interrupted[eviction.For] = &claim{}
					h.claims = append(h.claims, interrupted[eviction.For])
				}
				interrupted[eviction.For].add(p, run)
			} else {
				p.victim = leaving
			}
		}
		r.resumeHolds(view, a)
	}
}

// covers reports whether a hold accounts for all that a placeholder takes.
func covers(hold *placement.Hold, ph *placeholder) bool {
	size, err := podinfo.Size(ph.object)
	return err == nil && hold.Node() != nil && hold.Node().Name() == ph.node && size.Fits(hold.Shape().Demand())
}

func (r *restoration) resumeHolds(view placement.View, a *app) {
	h, holds := r.host, map[uint64]*placement.Hold{}
	for _, hold := range view.Holds(a.handle) {
		holds[uint64(hold.ID())] = hold
		if hold.Node() == nil {
			continue
		}
		// The record may be older than the release of a placeholder, whose room another pod now has.
		if n, _ := view.State(hold.Node()); !filter.Suits(n, hold.Shape()) || hold.Kind() == placement.Placeholder && !view.Ready(hold).OK() {
			h.scheduler.LoseHold(h.now, hold.ID())
		}
	}
	for _, ph := range r.placeholdersOf(a) {
		group := ph.object.Annotations[podinfo.TaskGroupNameKey]
		if a.gang == nil || a.gang.Group(group) == nil {
			continue
		}
		if own, _ := record.ReadApp(ph.object, ownerOf(ph.object)); own != nil && len(own.Holds) == 1 {
			if hold := holds[own.Holds[0].ID]; hold != nil && covers(hold, ph) {
				ph.hold = hold
				delete(holds, own.Holds[0].ID)
			}
		}
		ph.app, ph.group = a, group
		h.keepPlaceholder(ph)
		a.wantsNodes = a.wantsNodes || !ph.bound // until it is explained
	}
}
