package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/record"
	"github.com/berth-scheduler/berth/placement"
)

// bindStarts binds those of an app's starting pods that may be bound, and reports whether that is all.
// A gang's first pod waits until its placeholders are placed, and so have the room from other schedulers too.
func (h *Host) bindStarts(view placement.View, a *app, vacating map[string]bool, placed bool) (all bool) {
	if len(a.starting) == 0 {
		return true
	}
	if a.gang != nil && !a.begun && fellApart(view, a) {
		h.withdrawStarts(a)
		return true
	}
	if !placed && !a.begun {
		return false
	}
	pods := a.starting.oldestFirst()
	blocked := func(p *pod) bool { return a.saved < p.revision || vacating[p.node] }
	for _, p := range pods {
		if a.gang != nil && !a.begun && blocked(p) { // the first members go together
			return false
		}
	}
	refused := false
	for _, p := range pods {
		if !blocked(p) && !stillFits(view, p.run) {
			h.refuseStart(p, "node "+p.node+" no longer fits")
			refused = true
		}
	}
	if refused && a.gang != nil && !a.begun { // the gang may no longer be complete
		h.withdrawStarts(a)
	}
	for _, p := range pods {
		if p.stage == starting && !blocked(p) {
			h.bind(view, p)
		}
	}
	return len(a.starting) == 0
}

// fellApart reports whether a gang has lost a place since its starts were decided.
// The ledger counts it as under way from then on, though no pod is bound yet.
func fellApart(view placement.View, a *app) bool {
	state, _ := view.Gang(a.handle)
	if state.Secured() || state.Clock().Phase == placement.Lapsed {
		return false
	}
	for _, p := range a.starting {
		if p.group != "" {
			return true
		}
	}
	return !underWay(view, a)
}

func (h *Host) withdrawStarts(a *app) {
	for _, p := range a.starting {
		h.withdraw(p)
	}
}

func (h *Host) bind(view placement.View, p *pod) {
	p.stage, p.status, p.app.begun = binding, kube.Status{}, true
	delete(p.app.starting, p.object.UID)
	object, run, node, r := p.object, p.run, p.node, recordOf(view, p.app)
	// The first pod keeps its own record, which has the holds.
	hasRecord := p == p.app.first && p.app.revision > 0
	h.do(&h.effects.actions, "bind", func(ctx context.Context) (err error) {
		var annotations map[string]string
		if !hasRecord {
			annotations = map[string]string{record.AppKey: r.Encode(object.UID)}
		}
		node, err = h.client.Bind(ctx, object, node, annotations)
		return err
	}, func(err error) {
		if err == nil && node == run.Node().Name() {
			h.metrics.waits.Observe(h.now.Sub(object.CreationTimestamp.Time).Seconds())
			h.report(kube.Event{About: kube.About(object), Reason: "Scheduled",
				Message: fmt.Sprintf("Successfully assigned %v to %s", nameOf(object), node)})
		}
		switch {
		case !h.current(p) || p.run != run || p.stage != binding: // the informer was quicker
		case err == nil:
			h.noteBound(p, node)
		case errors.Is(err, kube.ErrGone):
			h.release(p, "")
		default:
			h.refuseStart(p, "the binding was refused: "+err.Error())
		}
	})
}

// refuseStart rolls a start back. The task backs off, and a member's place stays with its gang.
func (h *Host) refuseStart(p *pod, why string) {
	check(h.scheduler.End(h.now, p.run.ID(), berth.Outcome{Cause: placement.Refused, Retry: true}))
	node := p.node
	h.unstart(p)
	h.dropUnsuitedHolds(node)
	h.warn(p.object, "FailedScheduling", why)
}
