// Package queues turns a queues.yaml and the annotations of namespaces into a queue tree, and admits apps to it.
package queues

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/queue/queuefile"
)

// Key is that of the file in a ConfigMap.
const Key = "queues.yaml"

// Default gives each namespace a queue.
const Default = `
partitions:
  - name: default
    placementrules:
      - {name: tag, value: namespace, create: true}
    queues:
      - {name: root, submitacl: "*"}
`

// A Policy is all that a queue file says. It is immutable.
type Policy struct {
	// Tree has the file's queues. No claim in it evicts higher priority, unless the file says so.
	Tree     *queue.Tree
	Order    placement.Order
	Warnings []string

	admission *queuefile.Admission
}

// Parse reads a queue file. The name is used in errors and warnings.
func Parse(name, text string) (*Policy, error) {
	file, err := queuefile.Read(name, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	partition, ok := file.Partition("default")
	if !ok {
		return nil, &queuefile.Error{File: name, Err: errors.New(`there is no partition named "default"`)}
	}
	root := partition.Tree.Config()
	root.Preemption.SpareHigherPriority = cmp.Or(root.Preemption.SpareHigherPriority, queue.On)
	p := &Policy{Order: order(partition), admission: partition.Admission}
	if p.Tree, err = queue.New(root); err != nil {
		return nil, err
	}
	for _, w := range file.Warnings {
		p.Warnings = append(p.Warnings, w.String())
	}
	for _, other := range file.Partitions {
		if other != partition {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s: partition %q has no effect", name, other.Name))
		}
	}
	return p, nil
}

func order(p *queuefile.Partition) placement.Order {
	if p.NodeOrder == queuefile.Pack {
		return placement.WeightedPack(p.Weights)
	}
	return placement.WeightedSpread(p.Weights)
}

// Admit returns the leaf for the app of a first pod. The namespace may be nil.
func (p *Policy) Admit(pod *v1.Pod, namespace *v1.Namespace) (*queue.Queue, error) {
	request := queuefile.Request{Queue: podinfo.Queue(pod), Tags: map[string]string{"namespace": pod.Namespace}}
	request.User, request.UserGroups = podinfo.User(pod)
	if namespace != nil && namespace.Annotations[parentKey] != "" {
		request.Tags["namespace.parentqueue"] = namespace.Annotations[parentKey]
	}
	return p.admission.Admit(request)
}

// With returns the tree with limits on some of its on-demand leaves, by path.
// Limits that the tree cannot take are left out, and the error says why.
func (p *Policy) With(limits map[string]Limits) (tree *queue.Tree, err error) {
	if tree, err = p.with(p.Tree, limits); err == nil {
		return tree, nil
	}
	tree, err = p.Tree, nil
	for _, path := range sortedKeys(limits) {
		next, refusal := p.with(tree, map[string]Limits{path: limits[path]})
		tree, err = cmp.Or(next, tree), errors.Join(err, refusal)
	}
	return tree, err
}

func (p *Policy) with(base *queue.Tree, limits map[string]Limits) (*queue.Tree, error) {
	root := base.Config()
	for _, path := range sortedKeys(limits) {
		if leaf, err := p.Tree.Leaf(path); err != nil || !leaf.OnDemand() {
			continue
		}
		config, template := &root, root.Template
		for _, name := range strings.Split(path, ".")[1:] {
			i := slices.IndexFunc(config.Children, func(c queue.Config) bool { return c.Name == name })
			if i < 0 {
				i, config.Children = len(config.Children), append(config.Children, queue.Config{Name: name})
			}
			config = &config.Children[i]
			template = cmp.Or(config.Template, template)
		}
		*config = limits[path].over(*template, config.Name)
	}
	return queue.New(root)
}
