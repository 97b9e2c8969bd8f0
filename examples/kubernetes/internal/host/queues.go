package host

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/queues"
	"github.com/berth-scheduler/berth/queue"
)

// filePoll is how often the queue file is read. Polling also sees a mounted ConfigMap's swap of symbolic links.
const filePoll = time.Second

type queueState struct {
	// policy is the last that was valid, and refusal says what is wrong with a later one.
	policy  *queues.Policy
	refusal error
	// tree is the policy's, with the limits of the on-demand queues, which are by path.
	tree     *queue.Tree
	onDemand map[string]onDemandQueue
}

// An onDemandQueue takes its limits from the namespace of its latest app.
type onDemandQueue struct {
	namespace string
	limits    queues.Limits
}

// watchQueues posts the policy as it is now, and then each change.
func (h *Host) watchQueues(ctx context.Context) error {
	if path := h.config.QueueFile; path != "" {
		return h.watchQueueFile(ctx, path)
	}
	builtIn, err := queues.Parse("the default queues", queues.Default)
	if err != nil {
		return err
	}
	name := h.config.QueueConfigMap
	if name.Name != "" {
		err = h.client.WatchConfigMap(ctx, name.Namespace, name.Name, into(h, func(object *v1.ConfigMap, gone bool) {
			if gone {
				h.putPolicy(builtIn, nil)
				return
			}
			policy, err := queues.Parse(name.String(), object.Data[queues.Key])
			if h.putPolicy(policy, err); err != nil {
				about := v1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: name.Namespace, Name: name.Name, UID: object.UID}
				h.report(kube.Event{About: about, Warning: true, Reason: "InvalidQueues", Message: err.Error()})
			}
		}))
	}
	h.inbox.post(func() {
		if h.queues.policy == nil && h.queues.refusal == nil {
			h.putPolicy(builtIn, nil)
		}
	})
	return err
}

func (h *Host) watchQueueFile(ctx context.Context, path string) error {
	var last string
	poll := func() (changed bool, policy *queues.Policy, err error) {
		text, err := os.ReadFile(path)
		now := fmt.Sprint(string(text), err)
		if changed, last = now != last, now; changed && err == nil {
			policy, err = queues.Parse(path, string(text))
		}
		return changed, policy, err
	}
	_, policy, err := poll()
	if err != nil {
		return err
	}
	h.inbox.post(func() { h.putPolicy(policy, nil) })
	go wait.UntilWithContext(ctx, func(context.Context) {
		if changed, policy, err := poll(); changed {
			h.inbox.post(func() { h.putPolicy(policy, err) })
		}
	}, filePoll)
	return nil
}

// putPolicy takes a new policy, or reports why it cannot and keeps the old.
func (h *Host) putPolicy(policy *queues.Policy, refusal error) {
	if h.queues.refusal = refusal; refusal != nil {
		slog.Error("the queues are invalid, and stay as they were", "error", refusal)
		h.metrics.queuesInvalid.Set(1)
		return
	}
	slog.Info("loaded the queues")
	for _, warning := range policy.Warnings {
		slog.Warn("in the queues", "warning", warning)
	}
	h.metrics.queuesInvalid.Set(0)
	h.queues.policy = policy
	h.buildTree()
}

// limitQueue applies a namespace's annotations to a queue, if that is made on demand.
func (h *Host) limitQueue(path, namespace string) {
	if leaf, err := h.queues.policy.Tree.Leaf(path); err != nil || !leaf.OnDemand() {
		return
	}
	old, q := h.queues.onDemand[path], onDemandQueue{namespace: namespace}
	if object := h.objects.Namespace(namespace); object != nil {
		var err error
		if q.limits, err = queues.LimitsOf(object); err != nil {
			slog.Warn("a namespace's limits are ignored", "error", err)
		}
	}
	if h.queues.onDemand[path] = q; !q.limits.Equal(old.limits) {
		h.buildTree()
	}
}

func (h *Host) buildTree() {
	limits := map[string]queues.Limits{}
	for path, q := range h.queues.onDemand {
		if !q.limits.Equal(queues.Limits{}) {
			limits[path] = q.limits
		}
	}
	var err error
	if h.queues.tree, err = h.queues.policy.With(limits); err != nil {
		slog.Warn("a namespace's limits are ignored", "error", err)
	}
	if h.restoring == nil {
		check(h.scheduler.SetQueues(h.queues.tree))
		h.reporting.stale = true
		h.inbox.post(func() { h.readmit = true })
	}
}

// forgetUnusedQueues keeps those that have limits while their namespace exists: a refused app may be waiting for them to change.
func (h *Host) forgetUnusedQueues() {
	used := map[string]bool{}
	for _, a := range h.apps {
		if a.handle != nil {
			used[a.handle.Queue()] = true
		}
	}
	limited := false
	maps.DeleteFunc(h.queues.onDemand, func(path string, q onDemandQueue) bool {
		plain := q.limits.Equal(queues.Limits{})
		unused := !used[path] && (plain || h.objects.Namespace(q.namespace) == nil)
		limited = limited || unused && !plain
		return unused
	})
	if limited {
		h.buildTree()
	}
}
