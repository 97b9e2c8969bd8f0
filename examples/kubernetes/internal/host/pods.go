package host

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A pod is one that waits for this scheduler, is bound by any, or is nominated for a node by another.
// Placeholders are kept apart.
type pod struct {
	object *v1.Pod
	seen   *filter.Pod
	// app is nil for the pods of other schedulers.
	app *app

	// A pod is in the ledger as a task of a group, which may be "", or as a foreign run, or not at all.
	task, foreign bool
	group         string
	// charged is the size of its run.
	charged resources.Vector
	run     *placement.Run
	stage   stage
	// node is set unless the pod is pending.
	node string
	// revision is that of the app's record which must be saved before the pod is bound.
	revision uint64
	victim   bool
	// warned and doubted are set once it has been told that its task-groups have no effect, and that its user is not believed.
	warned, doubted bool
	// successor is set while it waits for its app to end. See successors.go.
	successor bool

	// keptOut says why a pod of ours is not a task.
	keptOut error
	// status is what it should be told since toldAt, and written the version of the pod at the last try.
	status  kube.Status
	toldAt  time.Time
	written string
}

type stage uint8

const (
	pending  stage = iota
	starting       // it has a run, and its binding waits
	binding        // the outcome is not known yet
	bound
)

func (p *pod) id() string { return string(p.object.UID) }

func (h *Host) podOf(run *placement.Run) *pod { return h.pods[uidOf(run.Task())] }

func (h *Host) putPod(object *v1.Pod, gone bool) {
	ours, p := object.Spec.SchedulerName == h.config.SchedulerName, h.pods[object.UID]
	if p == nil && ours && h.putPlaceholder(object, gone) {
		return
	}
	waits := ours && object.DeletionTimestamp == nil && len(object.Spec.SchedulingGates) == 0
	nominee := !ours && object.Spec.NodeName == "" && object.Status.NominatedNodeName != "" && object.DeletionTimestamp == nil
	if gone || podinfo.Ended(object) || object.Spec.NodeName == "" && !waits && !nominee {
		if p != nil {
			h.release(p, object.Status.Phase)
		} else if ours && !gone && h.restoring != nil {
			h.restoring.noteEnded(object)
		}
		return
	}
	if p != nil && p.hasMoved(object) {
		h.release(p, "")
		p = nil
	}
	if p == nil {
		p = h.addPod(object, ours)
	}
	old := p.object
	p.object = object
	switch {
	case object.Spec.NodeName != "":
		h.noteBound(p, object.Spec.NodeName)
	case nominee: // the room that its victims leave is not ours to fill
		p.seen.Nominee = true
		h.noteBound(p, object.Status.NominatedNodeName)
	case p.stage != pending: // a copy from before its binding
	case !p.task && (reshaped(old, object) || !maps.Equal(old.Annotations, object.Annotations)):
		h.reconsider(p)
	case p.task && reshaped(old, object):
		h.withdraw(p)
	}
	if p.app != nil && p.app.failure != "" {
		h.touch(p.app)
	}
	h.writeStatus(p)
}

// hasMoved reports whether a nominee is now bound or nominated elsewhere, or a pod that waits now names another app.
func (p *pod) hasMoved(object *v1.Pod) bool {
	if p.seen.Nominee {
		return object.Spec.NodeName != "" || object.Status.NominatedNodeName != p.node
	}
	return p.app != nil && p.stage == pending && podinfo.App(object) != p.app.id
}

func reshaped(old, object *v1.Pod) bool {
	return old != object && (!maps.Equal(old.Labels, object.Labels) || !equality.Semantic.DeepEqual(&old.Spec, &object.Spec))
}

func (h *Host) addPod(object *v1.Pod, ours bool) *pod {
	p := &pod{object: object, seen: h.see(object)}
	h.pods[object.UID] = p
	if ours {
		h.join(p)
	}
	return p
}

// see makes a pod known to the constraints of others.
func (h *Host) see(object *v1.Pod) *filter.Pod {
	seen, newTerm := h.filters.Add(object)
	if newTerm {
		h.reshape(func(other *pod) bool { return h.filters.Repels(seen, other.seen) })
	}
	return seen
}

// reshape has some of the tasks that are not yet being bound admitted again, with new constraints.
func (h *Host) reshape(affected func(*pod) bool) {
	for _, a := range h.apps {
		for _, p := range a.unbound {
			if p.task && p.stage <= starting && affected(p) {
				h.withdraw(p)
			}
		}
	}
}

// noteBound charges a pod to the node on which it is, whoever put it there.
func (h *Host) noteBound(p *pod, node string) {
	if p.task && p.node != node {
		h.withdraw(p)
	} else if p.app != nil && !p.task && p.stage != bound {
		h.reconsider(p)
	}
	p.stage, p.node = bound, node
	if p.app != nil {
		delete(p.app.unbound, p.object.UID)
		delete(p.app.starting, p.object.UID)
		p.app.begun = true
	}
	if h.filters.Update(p.seen, p.object, node) && h.filters.Counting() {
		h.retry = true
	}
	size, err := podinfo.Size(p.object)
	if err == nil {
		err = h.charge(p, size)
	}
	if err != nil { // a request that is past the ledger's limits must not hide the rest of a pod
		err = h.charge(p, podinfo.SizeWithin(p.object, h.nodes[node]))
	}
	check(err)
}

func (h *Host) charge(p *pod, size resources.Vector) (err error) {
	switch {
	case p.task && !size.Equal(p.charged):
		err = h.scheduler.Resize(h.now, p.run.ID(), size)
	case !p.task && (!p.foreign || !size.Equal(p.charged)):
		// One of ours is foreign only until its app admits it.
		err = h.scheduler.PutForeign(placement.ForeignSpec{ID: p.id(), Node: p.node, Demand: size, Value: p.seen})
		p.foreign = p.foreign || err == nil
	}
	if err == nil {
		p.charged = size
	}
	return err
}

// withdraw takes a pod's task out of the ledger, to be admitted again.
func (h *Host) withdraw(p *pod) {
	h.endTask(p, placement.Refused)
	h.unstart(p)
	p.task, p.app.outside[p.object.UID] = false, p
}

// unstart follows the end of a run whose pod was not bound.
func (h *Host) unstart(p *pod) {
	node := p.node
	p.run, p.stage, p.node, p.victim = nil, pending, "", false
	delete(p.app.starting, p.object.UID)
	h.forgetNodeIfEmpty(node)
	h.touch(p.app)
	h.reporting.ask(p.app)
}

func (h *Host) endTask(p *pod, cause placement.EndCause) {
	if p.run != nil {
		check(h.scheduler.End(h.now, p.run.ID(), berth.Outcome{Cause: cause}))
	} else {
		check(h.scheduler.RemoveTask(h.now, p.app.id, p.id()))
	}
}

// release forgets a pod that has ended or is gone. Pods never return, so nothing is retried.
func (h *Host) release(p *pod, phase v1.PodPhase) {
	switch {
	case p.foreign:
		h.scheduler.RemoveForeign(p.id())
	case !p.task:
	case phase == v1.PodSucceeded && !p.victim:
		h.endTask(p, placement.Finished)
	case p.victim:
		h.endTask(p, placement.Evicted)
	case p.stage != bound: // a member's place goes back to its gang
		h.endTask(p, placement.Refused)
	default:
		h.endTask(p, placement.Failed)
	}
	delete(h.pods, p.object.UID)
	h.filters.Remove(p.seen)
	h.forgetNodeIfEmpty(p.node)
	if p.app != nil {
		h.leave(p)
	}
}

// current reports whether a pod is still known, for a request that has taken time.
func (h *Host) current(p *pod) bool { return h.pods[p.object.UID] == p }
