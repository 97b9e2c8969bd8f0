package host

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/gangs"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/record"
	"github.com/berth-scheduler/berth/placement"
)

// admit submits an app if that is due, and makes tasks of its pods. A pod that
// cannot be one is kept out with a reason, and is tried again when something changes.
func (h *Host) admit(a *app) {
	if a.isSucceeded() {
		h.renew(a)
		return
	}
	outdated := a.previewChanged()
	if outdated || h.podGroupChanged(a) {
		h.retract(a)
	}
	due := podSet{}
	for uid, p := range a.outside {
		if p.keptOut == nil || a.handle == nil {
			due[uid] = p
		}
	}
	if len(due) == 0 {
		return
	}
	pods := due.oldestFirst()
	var refusal error
	if a.handle == nil {
		refusal = h.submit(a, pods)
	}
	if refusal == nil {
		a.markSuccessors(pods)
	}
	for _, p := range pods {
		err := refusal
		if err == nil {
			err = h.addTask(p)
		}
		if p.keptOut = err; err == nil {
			delete(a.outside, p.object.UID)
		}
	}
	h.warnOfSecondGang(a, pods)
	h.reporting.ask(a)
}

// reconsider has a pod that was kept out tried again.
func (h *Host) reconsider(p *pod) {
	p.keptOut = nil
	h.touch(p.app)
}

// submit fixes an app's queue, user, gang and priority by its first pod.
func (h *Host) submit(a *app, pods []*pod) error {
	appRecord := h.restoring.latestRecord(a, pods)
	leads := func(p *pod) bool { // a successor defines another gang than the one that was recorded
		return definesGang(p) && (appRecord == nil || appRecord.Gang == nil || appRecord.Gang.TaskGroups == p.object.Annotations[podinfo.TaskGroupsKey])
	}
	first := pods[max(slices.IndexFunc(pods, leads), 0)]
	definition, gang, err := h.defineGang(first, pods, appRecord)
	if err != nil {
		return err
	}
	spec := berth.AppSpec{ID: a.id, Submitted: pods[0].object.CreationTimestamp.Time}
	if gang != nil || definition.MinMember > 0 { // for the places that have no member
		spec.Priority, spec.NeverPreempts = corev1.PodPriority(first.object), neverPreempts(first.object)
	}
	if appRecord != nil {
		spec.Submitted = cmp.Or(appRecord.Submitted, spec.Submitted)
	}
	if err := h.place(&spec, first, appRecord); err != nil {
		return err
	}
	if gang != nil {
		if err := h.applyPreview(a, gang, definition.TaskGroups, first.object); err != nil {
			return err
		}
	}
	if definition.MinMember > 0 {
		gang, err = h.submitPodGroup(a, spec, definition.MinMember, pods)
	} else {
		err = h.submitWith(a, spec, gang, first.object)
	}
	if err != nil {
		return err
	}
	a.handle, a.first, a.gang, a.definition = h.view().App(a.id), first, gang, definition
	a.user, a.userGroups, a.controller = spec.User, spec.UserGroups, controllerOf(first.object)
	h.warnOfParameters(a)
	return nil
}

// place gives an app its user and its queue.
func (h *Host) place(spec *berth.AppSpec, first *pod, appRecord *record.App) error {
	a, namespace := first.app, h.objects.Namespace(first.object.Namespace)
	if namespace == nil && !a.begun { // its watch lags, and it may have limits
		return errors.New("its namespace is not known yet")
	}
	resumes := appRecord != nil && a.begun // facts beat policy
	var user podinfo.User
	if resumes && appRecord.User != "" && h.vetting.inForce() {
		user = podinfo.User{Name: appRecord.User, Groups: appRecord.Groups}
	} else {
		user = h.userOf(first)
	}
	spec.User, spec.UserGroups = user.Name, user.Groups
	leaf, refusal := h.queues.policy.Admit(first.object, user, namespace)
	switch {
	case resumes:
		spec.Queue = appRecord.Queue
	case refusal == nil:
		spec.Queue = leaf.Path()
	case h.restoring != nil && a.begun:
		spec.Queue = recoveryQueue
	default:
		return refusal
	}
	h.limitQueue(spec.Queue, first.object.Namespace)
	if a.begun {
		return nil
	}
	return h.unknownLimit(spec.Queue)
}

// submitPodGroup models the group on its latest pod, which is usually a worker. If that many of
// it are above a limit, the members differ, and one that is smaller may show that they do fit.
func (h *Host) submitPodGroup(a *app, spec berth.AppSpec, minMember int32, pods []*pod) (tried *gangs.Gang, refusal error) {
	for _, model := range slices.Backward(pods) {
		gang, err := gangs.OfPodGroup(minMember, model.object)
		if err != nil {
			return nil, err
		}
		if tried == nil || !tried.Groups[0].Size.Fits(gang.Groups[0].Size) {
			tried, refusal = gang, h.submitWith(a, spec, gang, model.object)
		}
		if !errors.Is(refusal, placement.ErrAboveLimit) {
			break
		}
	}
	return tried, refusal
}

// submitWith submits an app with its gang, which may be nil.
func (h *Host) submitWith(a *app, spec berth.AppSpec, gang *gangs.Gang, model *v1.Pod) (err error) {
	if gang != nil {
		spec.Gang, err = h.gangSpec(a, gang, model)
	}
	if err == nil {
		err = h.scheduler.Submit(h.now, spec)
	}
	if err != nil {
		h.forgetTemplates(a)
	}
	return err
}

// recoveryQueue counts pods that were found running, and that no rule places.
const recoveryQueue = "root.@recovery@"

func (h *Host) addTask(p *pod) error {
	object, a := p.object, p.app
	size, err := podinfo.Size(object)
	if err != nil {
		return err
	}
	owner := metav1.GetControllerOfNoCopy(object)
	spec := berth.TaskSpec{
		ID:            p.id(),
		Demand:        size,
		Selector:      filter.Selector(object),
		Priority:      priorityAbove(a.handle.Priority(), object),
		Leader:        a.gang != nil && p == a.first || h.optsOut(object),
		Protected:     owner != nil && owner.Kind == "DaemonSet",
		NeverPreempts: neverPreempts(object),
		Since:         object.CreationTimestamp.Time,
		Value:         p.seen,
	}
	spec.Group, err = h.groupOf(p)
	if p.stage != bound { // one that is bound counts, whatever is wrong with it
		h.filters.Update(p.seen, object, "")
		var unfit error
		spec.Constraints, unfit = h.filters.Constraints(object, p.seen)
		if err = cmp.Or(awaitTurn(p), unfit, err, h.unknownLimit(a.handle.Queue())); err != nil {
			return err
		}
	}
	if err := h.scheduler.AddTasks(h.now, a.id, spec); err != nil {
		return err
	}
	if p.stage == bound {
		if p.run, err = h.scheduler.Adopt(h.now, berth.AdoptSpec{App: a.id, Task: spec.ID, Node: p.node}); err != nil {
			return errors.Join(fmt.Errorf("counting it in its queue: %w", err), h.scheduler.RemoveTask(h.now, a.id, spec.ID))
		}
		h.scheduler.RemoveForeign(p.id())
	}
	p.task, p.foreign, p.group, p.charged = true, false, spec.Group, size
	return nil
}

func neverPreempts(object *v1.Pod) bool {
	return object.Spec.PreemptionPolicy != nil && *object.Spec.PreemptionPolicy == v1.PreemptNever
}

// priorityAbove returns what a task must add to its app's priority to have its pod's.
func priorityAbove(base int32, object *v1.Pod) int32 {
	return int32(min(max(int64(corev1.PodPriority(object))-int64(base), math.MinInt32), math.MaxInt32))
}

// optsOut reports whether a pod asks to be evicted last.
func (h *Host) optsOut(object *v1.Pod) bool {
	optsOut, stated := podinfo.OptsOut(object.Annotations)
	if class := h.objects.classes.get("", object.Spec.PriorityClassName); class != nil && !stated {
		optsOut, _ = podinfo.OptsOut(class.Annotations)
	}
	return optsOut
}
