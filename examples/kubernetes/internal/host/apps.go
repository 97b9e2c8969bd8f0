package host

import (
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/gangs"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/record"
	"github.com/berth-scheduler/berth/placement"
)

// An app is the live pods with one app id. It goes with the last of them.
type app struct {
	id   string
	pods podSet
	// Some of them are not bound, are outside the ledger's tasks, or are starting.
	unbound, outside, starting podSet
	// begun is set once a pod may be bound.
	begun bool
	// touched and due are set while it is listed for this step, and for an explanation.
	touched, due bool
	// handle is nil until the app is submitted.
	handle *placement.App
	// user, userGroups and controller are those of the pod that it was submitted for.
	user       string
	userGroups []string
	controller types.UID

	// gang is nil for an app that is none. definition is its stored form.
	gang       *gangs.Gang
	definition record.Gang
	templates  []*filter.Pod
	preview    *preview
	// failure says why a Hard gang timed out.
	failure string

	placeholders map[*placeholder]bool
	// wantsNodes is set while more nodes would help the gang, and explanation says why it waits.
	wantsNodes  bool
	explanation string
	// No placeholder is made before pausedUntil. Each pause is twice the last.
	pausedUntil time.Time
	pause       time.Duration
	// refused says that the last pause began with a refusal, and short that a hold lacks its placeholder for another reason.
	refused, short bool

	// first carries the record, and owns the placeholders.
	first *pod
	// revision counts the changes to the record, of which those up to saved are on the first pod.
	revision, saved uint64
	saving          bool
}

type podSet map[types.UID]*pod

func (s podSet) oldestFirst() []*pod {
	return slices.SortedFunc(maps.Values(s), func(a, b *pod) int { return podinfo.Older(a.object, b.object) })
}

func uidOf(t *placement.Task) types.UID { return types.UID(t.ID()) }

// touch has this step look at an app.
func (h *Host) touch(a *app) {
	if !a.touched && h.apps[a.id] == a {
		a.touched = true
		h.touched = append(h.touched, a)
	}
}

func (h *Host) join(p *pod) {
	id := podinfo.App(p.object)
	a := h.apps[id]
	if a == nil {
		a = &app{id: id, pods: podSet{}, unbound: podSet{}, outside: podSet{}, starting: podSet{}}
		h.apps[id] = a
	}
	p.app = a
	a.pods[p.object.UID], a.unbound[p.object.UID], a.outside[p.object.UID] = p, p, p
	h.touch(a)
}

func (h *Host) leave(p *pod) {
	a := p.app
	for _, set := range []podSet{a.pods, a.unbound, a.outside, a.starting} {
		delete(set, p.object.UID)
	}
	if a.first == p {
		if a.first = nil; a.revision > 0 { // the record needs a new home
			a.revision++
		}
	}
	if len(a.pods) > 0 {
		h.touch(a)
		if a.gang != nil {
			h.reporting.ask(a)
		}
		return
	}
	h.endApp(a)
}

func (h *Host) endApp(a *app) {
	h.removeFromLedger(a)
	a.saved = math.MaxUint64 // nothing waits for its record any more
	delete(h.apps, a.id)
}

// retract takes back the submission of an app that has not begun. Its pods are admitted again.
func (h *Host) retract(a *app) {
	for _, p := range a.pods {
		if p.task {
			h.withdraw(p)
		}
	}
	h.removeFromLedger(a)
	h.dropClaims(a)
	a.gang, a.definition, a.wantsNodes, a.explanation = nil, record.Gang{}, false, ""
	if a.saved = a.revision; a.revision > 0 { // nothing waits for the old record, and the next submission replaces it
		a.revision++
	}
}

func (h *Host) removeFromLedger(a *app) {
	if a.handle != nil {
		check(h.scheduler.RemoveApp(h.now, a.id))
	}
	for ph := range a.placeholders {
		h.doom(ph)
	}
	h.forgetTemplates(a)
	a.handle, a.short = nil, false
}

func (h *Host) forgetTemplates(a *app) {
	for _, template := range a.templates {
		h.filters.Remove(template)
	}
	a.templates = nil
}

// firstPod returns the pod that the app was submitted for or, once that is going, the oldest that is not. It may be nil.
func (a *app) firstPod() *pod {
	if a.first != nil && a.first.object.DeletionTimestamp == nil && !a.first.successor {
		return a.first
	}
	a.first = nil
	for _, p := range a.pods {
		if p.object.DeletionTimestamp == nil && !p.successor && (a.first == nil || podinfo.Older(p.object, a.first.object) < 0) {
			a.first = p
		}
	}
	return a.first
}

// pendingMembers counts the members that are there and have no run, by group.
func (a *app) pendingMembers() map[string]int {
	counts := map[string]int{}
	for _, p := range a.unbound {
		if p.task && p.stage == pending {
			counts[p.group]++
		}
	}
	return counts
}
