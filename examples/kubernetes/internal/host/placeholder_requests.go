package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/record"
	"github.com/berth-scheduler/berth/placement"
)

// placePlaceholders makes the next request for each of a gang's placeholders, and reports whether all that have a hold are bound.
func (h *Host) placePlaceholders(view placement.View, a *app, vacating map[string]bool) (placed bool) {
	placed = !a.short
	for ph := range a.placeholders {
		placed = placed && (ph.hold == nil || ph.bound)
		switch {
		case ph.busy || ph.bound || a.saved < ph.revision:
		case ph.object.UID == "":
			h.createPlaceholder(ph)
		case ph.hold == nil:
			h.askForNode(ph)
		case !vacating[ph.hold.Node().Name()] && view.Ready(ph.hold).OK():
			h.bindPlaceholder(view, ph)
		}
	}
	return placed
}

// request makes one request at a time about a placeholder. If that is refused, the placeholder is given up.
func (h *Host) request(ph *placeholder, kind string, request func(context.Context) error, succeeded func()) {
	ph.busy = true
	h.do(&h.effects.actions, kind, request, func(err error) {
		ph.busy, h.gated[ph.app] = false, true
		switch {
		case err == nil:
			succeeded()
		case errors.Is(err, kube.ErrGone):
			h.lose(ph)
			h.forget(ph)
		case !ph.bound:
			ph.node = ""
			h.refusePlaceholder(ph, err)
		}
	})
}

func (h *Host) refusePlaceholder(ph *placeholder, why error) {
	if a := ph.app; !h.doomed[ph] && a.placeholders[ph] {
		if !h.tick.Before(a.pausedUntil) && a.firstPod() != nil {
			h.warn(a.first.object, "FailedPlaceholder", fmt.Sprintf("group %q has no placeholder pod, so other schedulers may take its room: %v", ph.group, why))
		}
		h.pausePlaceholders(a, true)
		h.doom(ph)
	}
}

func (h *Host) createPlaceholder(ph *placeholder) {
	object := ph.object
	h.request(ph, "create placeholder", func(ctx context.Context) (err error) {
		object, err = h.client.Create(ctx, object)
		return err
	}, func() {
		if ph.object.UID == "" {
			ph.object = object
		}
	})
}

func (h *Host) askForNode(ph *placeholder) {
	object := ph.object
	if ph.written == object.ResourceVersion || kube.StatusOf(object).Reason == v1.PodReasonUnschedulable {
		return
	}
	ph.written = object.ResourceVersion
	status := kube.Status{Reason: v1.PodReasonUnschedulable, Message: "it stands for a member of a gang that needs more nodes; its owner has the details"}
	h.do(&h.effects.statuses, "status", func(ctx context.Context) error {
		return h.client.SetStatus(ctx, object, status)
	}, h.retryIfRefused(object, func() { ph.written, h.gated[ph.app] = "", true }))
}

func (h *Host) bindPlaceholder(view placement.View, ph *placeholder) {
	object, hold := ph.object, ph.hold
	if unfit := misfit(view, object, hold); unfit != nil {
		corrected := h.correctPreview(ph)
		if !corrected {
			h.refusePlaceholder(ph, unfit)
		}
		return
	}
	r := recordOf(view, ph.app)
	r.Holds = []record.Hold{storedHold(hold)}
	annotations := map[string]string{record.AppKey: r.Encode(ownerOf(object))}
	node := hold.Node().Name()
	ph.node = node
	h.request(ph, "bind placeholder", func(ctx context.Context) (err error) {
		node, err = h.client.Bind(ctx, object, node, annotations)
		return err
	}, func() {
		if node != ph.node {
			h.lose(ph)
		}
		ph.node, ph.bound = node, true
	})
}

// misfit says why a placeholder, as admission has left it, must not be bound to its hold's node.
func misfit(view placement.View, object *v1.Pod, hold *placement.Hold) error {
	if size, err := podinfo.Size(object); err != nil || !size.Fits(hold.Shape().Demand()) {
		return fmt.Errorf("admission made it {%v}, which is more than its place", size)
	}
	if n, _ := view.State(hold.Node()); !filter.Admits(n, object) {
		return fmt.Errorf("admission made it unfit for node %s", hold.Node().Name())
	}
	return nil
}

// removeDoomed deletes the placeholders that have no purpose, and returns the nodes that they have yet to vacate.
func (h *Host) removeDoomed() (vacating map[string]bool) {
	vacating = map[string]bool{}
	for ph := range h.doomed {
		if ph.node != "" && ph.release == nil {
			vacating[ph.node] = true
		}
		switch object := ph.object; {
		case ph.busy || ph.app != nil && ph.app.saved < ph.revision:
		case object.UID == "":
			h.forget(ph)
		default:
			ph.busy = true
			h.do(&h.effects.actions, "delete placeholder", func(ctx context.Context) error {
				return h.client.Remove(ctx, object)
			}, func(err error) {
				if err == nil {
					h.forget(ph)
				} else if h.doomed[ph] {
					h.linger(ph, err)
				}
			})
		}
	}
	return vacating
}

// linger counts a placeholder that will not go as a foreign run, so that it closes only its own room and not its node.
func (h *Host) linger(ph *placeholder, why error) {
	h.after(retryRefused, func() { ph.busy = false })
	if ph.node == "" || ph.release != nil {
		return
	}
	slog.Warn("a placeholder does not go", "pod", nameOf(ph.object), "error", why)
	id, seen := string(ph.object.UID), h.see(ph.object)
	size, err := podinfo.Size(ph.object)
	check(errors.Join(err, h.scheduler.PutForeign(placement.ForeignSpec{ID: id, Node: ph.node, Demand: size, Value: seen})))
	ph.release = func() {
		h.scheduler.RemoveForeign(id)
		h.filters.Remove(seen)
		h.forgetNodeIfEmpty(ph.node)
	}
}
