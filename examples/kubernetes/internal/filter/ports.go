package filter

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/placement"
)

const everyAddress = "0.0.0.0"

type hostPort struct {
	IP       string
	Protocol v1.Protocol
	Port     int32
}

func (a hostPort) overlaps(b hostPort) bool {
	return a.Port == b.Port && a.Protocol == b.Protocol && (a.IP == b.IP || a.IP == everyAddress || b.IP == everyAddress)
}

// hostPorts returns the ports of a pod's containers and sidecars.
func hostPorts(pod *v1.Pod) (ports []hostPort) {
	add := func(c *v1.Container) {
		for _, p := range c.Ports {
			if p.HostPort > 0 {
				ports = append(ports, hostPort{cmp.Or(p.HostIP, everyAddress), cmp.Or(p.Protocol, v1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}

func portConstraints(_ *v1.Pod, p *Pod) ([]placement.Constraint, error) {
	ports := p.ports
	if len(ports) == 0 {
		return nil, nil
	}
	clashes := func(other *Pod) bool {
		return slices.ContainsFunc(other.ports, func(taken hostPort) bool { return slices.ContainsFunc(ports, taken.overlaps) })
	}
	return []placement.Constraint{{Name: "host ports", Key: digest(ports), Allows: func(n placement.NodeState) bool {
		for h := range n.Holds() {
			if clashes(podOf(h.Value())) {
				return false
			}
		}
		return !runs(n, clashes)
	}}}, nil
}

// runs reports whether a matching pod runs on a node, as its view has it.
func runs(n placement.NodeState, matches func(*Pod) bool) bool {
	for r := range n.Runs() {
		if matches(podOf(r.Value())) {
			return true
		}
	}
	return false
}
