package host

import (
	"iter"
	"maps"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
)

// objects has what pods refer to.
type objects struct {
	namespaces byName[*v1.Namespace]
	claims     byName[*v1.PersistentVolumeClaim]
	volumes    byName[*v1.PersistentVolume]
	classes    byName[*schedulingv1.PriorityClass]
	podGroups  byName[*unstructured.Unstructured]

	storageClasses byName[*storagev1.StorageClass]
	csiNodes       byName[*storagev1.CSINode]
	// attachments are by node.
	attachments map[string]byName[*storagev1.VolumeAttachment]
}

type byName[T metav1.Object] map[types.NamespacedName]T

func newObjects() objects {
	return objects{byName[*v1.Namespace]{}, byName[*v1.PersistentVolumeClaim]{}, byName[*v1.PersistentVolume]{},
		byName[*schedulingv1.PriorityClass]{}, byName[*unstructured.Unstructured]{},
		byName[*storagev1.StorageClass]{}, byName[*storagev1.CSINode]{}, map[string]byName[*storagev1.VolumeAttachment]{}}
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (m byName[T]) get(namespace, name string) T {
	return m[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (m byName[T]) put(object T, gone bool) {
	if gone {
		delete(m, nameOf(object))
	} else {
		m[nameOf(object)] = object
	}
}

func (o *objects) Namespace(name string) *v1.Namespace { return o.namespaces.get("", name) }

func (o *objects) Volume(name string) *v1.PersistentVolume { return o.volumes.get("", name) }

func (o *objects) Claim(namespace, name string) *v1.PersistentVolumeClaim {
	return o.claims.get(namespace, name)
}

func (o *objects) StorageClass(name string) *storagev1.StorageClass {
	return o.storageClasses.get("", name)
}

func (o *objects) CSINode(name string) *storagev1.CSINode { return o.csiNodes.get("", name) }

func (o *objects) Attachments(node string) iter.Seq[*storagev1.VolumeAttachment] {
	return maps.Values(o.attachments[node])
}

func (h *Host) handlers() kube.Handlers {
	return kube.Handlers{
		Pod:           into(h, h.putPod),
		Node:          into(h, h.putNode),
		Namespace:     into(h, h.putNamespace),
		Budget:        into(h, h.putBudget),
		Claim:         into(h, h.putClaim),
		Volume:        keep(h, h.objects.volumes),
		StorageClass:  keep(h, h.objects.storageClasses),
		CSINode:       into(h, h.putCSINode),
		Attachment:    into(h, h.putAttachment),
		PriorityClass: keep(h, h.objects.classes),
		PodGroup:      keep(h, h.objects.podGroups),
	}
}

// keep returns a handler for objects that a pod may be waiting for.
func keep[T metav1.Object](h *Host, objects byName[T]) kube.Handler[T] {
	return into(h, func(object T, gone bool) {
		objects.put(object, gone)
		h.readmit = true
	})
}

// latest returns a handler that keeps one object in a variable, which is nil while there is none.
func latest[T any](h *Host, variable **T) kube.Handler[*T] {
	return into(h, func(object *T, gone bool) {
		if *variable = object; gone {
			*variable = nil
		}
	})
}

func (h *Host) putCSINode(node *storagev1.CSINode, gone bool) {
	h.objects.csiNodes.put(node, gone)
	h.dropUnsuitedHolds(node.Name)
	h.retry, h.reporting.stale = true, true
}

func (h *Host) putAttachment(attachment *storagev1.VolumeAttachment, gone bool) {
	byNode, node := h.objects.attachments, attachment.Spec.NodeName
	if byNode[node] == nil {
		byNode[node] = byName[*storagev1.VolumeAttachment]{}
	}
	if byNode[node].put(attachment, gone); len(byNode[node]) == 0 {
		delete(byNode, node)
	}
	h.retry = h.retry || gone
}

func (h *Host) putClaim(claim *v1.PersistentVolumeClaim, gone bool) {
	old := h.objects.Claim(claim.Namespace, claim.Name)
	h.objects.claims.put(claim, gone)
	h.readmit = true
	if old != nil && old.Status.Phase == v1.ClaimBound && (gone || claim.DeletionTimestamp != nil || claim.Status.Phase != v1.ClaimBound) {
		h.reshape(func(p *pod) bool { return p.object.Namespace == claim.Namespace && p.seen.Claims(claim.Name) })
	}
}

func (h *Host) putNamespace(namespace *v1.Namespace, gone bool) {
	old := h.objects.Namespace(namespace.Name)
	h.objects.namespaces.put(namespace, gone)
	if h.readmit = true; gone || h.restoring != nil {
		return
	}
	if old == nil || !maps.Equal(old.Labels, namespace.Labels) {
		h.filters.Recount()
		h.reshape(func(p *pod) bool { return p.object.Namespace == namespace.Name })
		h.retry = true
	}
	for path, q := range h.queues.onDemand {
		if q.namespace == namespace.Name {
			h.limitQueue(path, namespace.Name)
		}
	}
}
