package filter

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/placement"
)

// zoneLabels maps the labels that tie a volume to zones to their present names.
var zoneLabels = map[string]string{
	v1.LabelTopologyZone:            v1.LabelTopologyZone,
	v1.LabelTopologyRegion:          v1.LabelTopologyRegion,
	v1.LabelFailureDomainBetaZone:   v1.LabelTopologyZone,
	v1.LabelFailureDomainBetaRegion: v1.LabelTopologyRegion,
}

func claimName(pod *v1.Pod, v *v1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, v)
	}
	return ""
}

func claimNames(pod *v1.Pod) (names []string) {
	for i := range pod.Spec.Volumes {
		if name := claimName(pod, &pod.Spec.Volumes[i]); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c *Cluster) volumes(pod *v1.Pod, _ *Pod) (all []placement.Constraint, _ error) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.RBD != nil || v.ISCSI != nil {
			return nil, fmt.Errorf("%w conflicts between inline disks, such as volume %q; use a claim", ErrUnsupported, v.Name)
		}
		name, namespace := claimName(pod, v), pod.Namespace
		if name == "" {
			continue
		}
		claim, pv, err := c.boundVolume(pod, v, name)
		if err != nil {
			return nil, err
		}
		if zones := zonesOf(pv); pv.Spec.NodeAffinity != nil || len(zones) > 0 {
			all = append(all, onNode(volumeAffinityName, digest(pv.Spec.NodeAffinity, zones), func(n *v1.Node) bool {
				return inZones(n, zones) && volume.CheckNodeAffinity(pv, n.Labels) == nil
			}))
		}
		if slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			all = append(all, c.exclusion("ReadWriteOncePod claim", digest(namespace, name), "", func(other *Pod) bool {
				return other.namespace == namespace && other.Claims(name)
			}))
		}
	}
	return all, nil
}

func (c *Cluster) boundVolume(pod *v1.Pod, v *v1.Volume, name string) (*v1.PersistentVolumeClaim, *v1.PersistentVolume, error) {
	claim := c.objects.Claim(pod.Namespace, name)
	switch {
	case claim == nil:
		return nil, nil, fmt.Errorf("claim %q does not exist", name)
	case claim.DeletionTimestamp != nil:
		return nil, nil, fmt.Errorf("claim %q is being deleted", name)
	case claim.Status.Phase == v1.ClaimLost:
		return nil, nil, fmt.Errorf("claim %q has lost its volume", name)
	case v.Ephemeral != nil && ephemeral.VolumeIsForPod(pod, claim) != nil:
		return nil, nil, fmt.Errorf("claim %q was not made for this pod", name)
	case claim.Spec.VolumeName == "" || claim.Status.Phase != v1.ClaimBound:
		return nil, nil, fmt.Errorf("claim %q is not bound, and %w WaitForFirstConsumer claims", name, ErrUnsupported)
	}
	pv := c.objects.Volume(claim.Spec.VolumeName)
	if pv == nil {
		return nil, nil, fmt.Errorf("volume %q of claim %q does not exist", claim.Spec.VolumeName, name)
	}
	return claim, pv, nil
}

func zonesOf(pv *v1.PersistentVolume) map[string][]string {
	zones := map[string][]string{}
	for key := range zoneLabels {
		if value, ok := pv.Labels[key]; ok {
			zones[key] = strings.Split(value, "__")
		}
	}
	return zones
}

// inZones lets a node without any zone label pass, as kube-scheduler does.
func inZones(n *v1.Node, zones map[string][]string) bool {
	labelled, within := false, true
	for key, present := range zoneLabels {
		value, ok := n.Labels[key]
		if labelled = labelled || ok; !ok {
			value, ok = n.Labels[present]
		}
		if values, tied := zones[key]; tied && (!ok || !slices.Contains(values, value)) {
			within = false
		}
	}
	return within || !labelled
}

// Claims reports whether the pod uses a claim of its namespace.
func (p *Pod) Claims(name string) bool { return slices.Contains(p.claims, name) }
