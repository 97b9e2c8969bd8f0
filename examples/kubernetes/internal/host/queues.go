package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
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

// watchQueues posts the policy as it is now, and then each change.
func (h *Host) watchQueues(ctx context.Context) error {
	if path := h.config.QueueFile; path != "" {
		return h.watchQueueFile(ctx, path)
	}
	if name := h.config.QueueConfigMap; name.Name != "" {
		return h.watchQueueConfigMap(ctx, name)
	}
	builtIn, err := queues.Parse("the default queues", queues.Default)
	if err != nil {
		return err
	}
	h.inbox.post(func() { h.putPolicy(builtIn, nil) })
	return nil
}

// watchQueueConfigMap never falls back on the default queues, which would lift every ACL and limit.
func (h *Host) watchQueueConfigMap(ctx context.Context, name types.NamespacedName) error {
	refuse := func(uid types.UID, reason string, why error) {
		h.putPolicy(nil, why)
		about := v1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: name.Namespace, Name: name.Name, UID: uid}
		h.report(kube.Event{About: about, Warning: true, Reason: reason, Message: why.Error()})
	}
	err := h.client.WatchConfigMap(ctx, name.Namespace, name.Name, into(h, func(object *v1.ConfigMap, gone bool) {
		text, hasKey := object.Data[queues.Key]
		switch {
		case gone:
			refuse(object.UID, "MissingQueues", fmt.Errorf("ConfigMap %v was deleted", name))
		case !hasKey:
			refuse(object.UID, "MissingQueues", fmt.Errorf("ConfigMap %v has no key %s", name, queues.Key))
		default:
			if policy, err := queues.Parse(name.String(), text); err != nil {
				refuse(object.UID, "InvalidQueues", err)
			} else {
				h.putPolicy(policy, nil)
			}
		}
	}))
	h.inbox.post(func() {
		if h.queues.policy == nil && h.queues.refusal == nil {
			refuse("", "MissingQueues", fmt.Errorf("ConfigMap %v does not exist", name))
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
		slog.Error("cannot load the queues; any earlier ones stay in force", "error", refusal)
		h.metrics.queuesInvalid.Set(1)
		return
	}
	slog.Info("loaded the queues")
	for _, warning := range policy.Warnings {
		slog.Warn("in the queues", "warning", warning)
	}
	h.metrics.queuesInvalid.Set(0)
	h.queues.policy, h.queues.tree = policy, cmp.Or(h.queues.tree, policy.Tree)
	h.buildTree()
}
