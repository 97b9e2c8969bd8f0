// Package host embeds a berth.Scheduler in a Kubernetes scheduler.
//
// One goroutine, the loop, owns all state. Informers and finished requests post
// to its inbox. Each step of the loop
//
//  1. turns what it has heard into facts (pods.go, nodes.go, admit.go),
//  2. runs a pass and notes its decisions (decisions.go), and
//  3. compares each app that has changed with the ledger, and starts the requests that
//     close the gap (save.go, placeholders.go, bind.go, evict.go, status.go).
//
// Requests run outside the loop (effects.go). Two rules order them:
//
//   - What a restart must know is saved before it is acted on. See restore.go.
//   - The ledger frees a hold in one step, but its placeholder pod takes time to go.
//     So nothing is bound to a node while a placeholder is vacating it.
package host

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/filter"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/placement"
)

// passBudget keeps a pass short, so that binding begins and facts are heard while a backlog is placed.
const passBudget = 2000

// Config sets up a Host.
type Config struct {
	// SchedulerName selects the pods to schedule.
	SchedulerName    string
	PlaceholderImage string
	// QueueFile or QueueConfigMap has the queues. Without either, each namespace gets one.
	QueueFile      string
	QueueConfigMap types.NamespacedName
	// TrustPodUsers says that something other than Berth's admission policy checks the users that pods name.
	TrustPodUsers bool
	// PreemptionDelay and ReserveAfter are as in [berth.Config].
	PreemptionDelay, ReserveAfter time.Duration
}

// A Host schedules the pods of one scheduler name. Its exported methods are safe for concurrent use.
type Host struct {
	config  Config
	client  *kube.Client
	inbox   inbox
	effects effects
	metrics metrics
	// live is the scheduler once it is restored.
	live atomic.Pointer[berth.Scheduler]

	// The rest belongs to the loop.
	scheduler *berth.Scheduler
	// now is the wall clock, which the ledger's deadlines need. Tick is the same
	// moment with its monotonic reading, so that a change of the clock stretches none of the host's own waits.
	now, tick time.Time
	// restoring is nil once the first pass may run.
	restoring *restoration
	objects   objects
	filters   *filter.Cluster
	queues    queueState
	budgets   budgets
	vetting   vetting

	nodes map[string]*v1.Node
	// goneNodes were deleted, but stay in the ledger while they have pods.
	goneNodes    map[string]bool
	pods         map[types.UID]*pod
	apps         map[string]*app
	placeholders map[types.NamespacedName]*placeholder

	// touched apps have changed in this step, and gated ones have a binding that must wait.
	touched   []*app
	gated     map[*app]bool
	doomed    map[*placeholder]bool
	claims    []*claim
	reporting reporting
	// readmit and retry ask for another look at pods that are kept out of the ledger, and at those in it.
	readmit, retry bool
}

// New returns a Host, and registers its metrics.
func New(client *kube.Client, config Config, registry prometheus.Registerer) *Host {
	h := &Host{
		config:       config,
		client:       client,
		inbox:        inbox{filled: make(chan struct{}, 1)},
		objects:      newObjects(),
		budgets:      budgets{},
		vetting:      vetting{elsewhere: config.TrustPodUsers},
		queues:       queueState{onDemand: map[string]onDemandQueue{}},
		nodes:        map[string]*v1.Node{},
		goneNodes:    map[string]bool{},
		pods:         map[types.UID]*pod{},
		apps:         map[string]*app{},
		placeholders: map[types.NamespacedName]*placeholder{},
		gated:        map[*app]bool{},
		doomed:       map[*placeholder]bool{},
	}
	h.filters = filter.NewCluster(&h.objects)
	h.metrics.register(registry, &h.live)
	return h
}

// Ready reports whether the Host has restored its state and schedules.
func (h *Host) Ready() bool { return h.live.Load() != nil }

// Run schedules until the context ends. Call it once, after [Host.AwaitQueues],
// and only while no other scheduler has the same name.
func (h *Host) Run(ctx context.Context) error {
	h.effects.startWrites(ctx)
	if err := h.restore(ctx); err != nil {
		return err
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-h.inbox.filled:
		case <-timer.C:
		}
		h.step()
		timer.Reset(h.untilWake())
	}
}

func (h *Host) step() {
	h.hear()
	h.decide(h.scheduler.Schedule(h.now, berth.Options{Budget: passBudget}))
	h.requeueUnboundVictims()
	h.explain()
	h.act()
	h.metrics.steps.Observe(time.Since(h.tick).Seconds())
}

func (h *Host) readClock() {
	h.tick = time.Now()
	h.now = h.tick.Round(0)
}

// hear tells the scheduler all that is in the inbox.
func (h *Host) hear() {
	h.readClock()
	for _, apply := range h.inbox.take() {
		apply()
	}
	if h.readmit {
		for _, a := range h.apps {
			for _, p := range a.outside {
				h.reconsider(p)
			}
			if a.definition.MinMember > 0 && !a.begun { // its PodGroup may have changed
				h.touch(a)
			}
		}
	}
	h.admitTouched()
	if h.retry {
		h.scheduler.Retry()
	}
	h.readmit, h.retry = false, false
}

func (h *Host) admitTouched() {
	for i := 0; i < len(h.touched); i++ { // admitting one app can touch another
		h.admit(h.touched[i])
	}
}

// act starts the requests that are due.
func (h *Host) act() {
	touched := h.touched
	h.touched = nil
	if len(touched)+len(h.gated)+len(h.doomed)+len(h.claims) == 0 {
		return
	}
	view := h.scheduler.Snapshot().View()
	for _, a := range touched {
		a.touched = false
		if a.handle != nil {
			h.save(view, a)
			h.planPlaceholders(view, a)
			h.followGang(view, a)
			h.gated[a] = true
		}
	}
	vacating := h.removeDoomed()
	for a := range h.gated {
		placed := h.placePlaceholders(view, a, vacating)
		if h.bindStarts(view, a, vacating, placed) && placed {
			delete(h.gated, a)
		}
	}
	h.evictForClaims()
}

func (h *Host) untilWake() time.Duration {
	if len(h.touched) > 0 || h.retry {
		return 0
	}
	wait := time.Until(h.reporting.nextWake())
	if at, ok := h.scheduler.NextWake(); ok {
		// The wall clock may have been set back since the pass, so it is not read again.
		return min(wait, at.Sub(h.now)-time.Since(h.tick))
	}
	return wait
}

// view returns the ledger as it is now.
func (h *Host) view() placement.View { return h.scheduler.Snapshot().View() }

// check logs a fact that the scheduler refused. No input should cause one.
func check(err error) {
	if err != nil {
		slog.Error("the scheduler refused a fact", "error", err)
	}
}
