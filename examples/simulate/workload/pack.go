package workload

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/resources"
)

// ModelLabel is the key of the node label that holds the model of its GPUs.
const ModelLabel = "model"

// A Pack is a packing experiment: each pod is offered once, in order, and
// nothing ends. Amounts are in cpu, memory (bytes) and gpu.
type Pack struct {
	Nodes []Node
	Pods  []Pod
}

// A Pod is an app of one task.
type Pod struct {
	Name      string
	Resources resources.Vector
	Models    []string // the values of ModelLabel that it accepts, sorted; empty for any
}

// Bounds on a row, far above any machine and within an int64 as bytes.
const (
	maxCPUMilli  = 1e12
	maxMemoryMiB = 1e12
	wholeGPU     = 1000
)

// ReadNodes reads a CSV file with the columns sn, cpu_milli, memory_mib, gpu
// and model. The name is used only in errors.
func ReadNodes(name string, r io.Reader) ([]Node, error) {
	t := readTable(name, r, []string{"sn", "cpu_milli", "memory_mib", "gpu", "model"}, nil)
	var nodes []Node
	labelsOf := map[string]map[string]string{} // by model, since a map costs more than a node
	seen := map[string]int{}
	for t.next() {
		if len(nodes) == MaxNodes {
			t.fail(tooMany(MaxNodes, "nodes"))
		}
		node := Node{Name: t.name("sn", seen), Resources: rowResources(t, wholeGPU*t.numberOrZero("gpu", MaxDevices))}
		if model := t.text("model"); model != "" {
			if labelsOf[model] == nil {
				labelsOf[model] = map[string]string{ModelLabel: model}
			}
			node.Labels = labelsOf[model]
		}
		nodes = append(nodes, node)
	}
	if t.err != nil {
		return nil, t.err
	}
	return nodes, nil
}

// ReadPods reads a CSV file with the columns name, cpu_milli, memory_mib,
// num_gpu, gpu_milli and optionally gpu_spec. The name is used only in errors.
func ReadPods(name string, r io.Reader) ([]Pod, error) {
	t := readTable(name, r, []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, []string{"gpu_spec"})
	var pods []Pod
	seen := map[string]int{}
	for t.next() {
		if len(pods) == MaxPods {
			t.fail(tooMany(MaxPods, "pods"))
		}
		pods = append(pods, Pod{Name: t.name("name", seen), Resources: rowResources(t, podGPUMilli(t)), Models: podModels(t)})
	}
	if t.err != nil {
		return nil, t.err
	}
	return pods, nil
}

func podGPUMilli(t *table) int64 {
	devices, each := t.numberOrZero("num_gpu", MaxDevices), t.numberOrZero("gpu_milli", wholeGPU)
	switch {
	case each > 0 && devices == 0:
		t.fail(fmt.Errorf("num_gpu: want at least 1, since gpu_milli is %d", each))
	case devices > 0 && each == 0:
		t.fail(fmt.Errorf("gpu_milli: want 1 to 1000, since num_gpu is %d", devices))
	case devices > 1 && each < wholeGPU:
		t.fail(fmt.Errorf("gpu_milli: a pod takes part of one GPU or whole GPUs, not %d thousandths of each of %d", each, devices))
	}
	return devices * each
}

func podModels(t *table) []string {
	var models []string
	for model := range strings.SplitSeq(t.text("gpu_spec"), "|") {
		if model = strings.TrimSpace(model); model != "" {
			models = append(models, model)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}

func rowResources(t *table, gpuMilli int64) resources.Vector {
	v, err := resources.New(
		resources.Milli("cpu", t.number("cpu_milli", maxCPUMilli)),
		resources.Whole("memory", t.number("memory_mib", maxMemoryMiB)<<20),
		resources.Milli("gpu", gpuMilli))
	if err != nil {
		t.fail(err)
	}
	return v
}

// Shuffling and inflating draw from different streams of one seed.
const shuffleStream, inflateStream = 1, 2

// Shuffle returns a pack with the nodes and the pods in an order that depends
// only on the seed.
func (p Pack) Shuffle(seed uint64) Pack {
	rng := rand.New(rand.NewPCG(seed, shuffleStream))
	return Pack{Nodes: shuffled(rng, p.Nodes), Pods: shuffled(rng, p.Pods)}
}

func shuffled[T any](rng *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// ErrInflate is the cause of every error of [Pack.Inflate].
var ErrInflate = errors.New("cannot inflate")

// Inflate returns a pack whose pods ask for just under ratio times the nodes'
// GPUs. It appends copies of pods drawn at random, named NAME-copy-N, until the
// next would pass that. From a list that is already above it, it drops pods at
// random instead.
func (p Pack) Inflate(ratio float64, seed uint64) (Pack, error) {
	if !(ratio > 0 && ratio <= 1000) {
		return Pack{}, fmt.Errorf("%w: want a ratio above 0 and at most 1000, got %v", ErrInflate, ratio)
	}
	var capacity, demand int64
	for _, node := range p.Nodes {
		capacity += gpuMilli(node.Resources)
	}
	for _, pod := range p.Pods {
		demand += gpuMilli(pod.Resources)
	}
	if capacity == 0 || demand == 0 {
		return Pack{}, fmt.Errorf("%w: both the nodes and the pods must have GPUs", ErrInflate)
	}
	spare := int64(math.Round(ratio*float64(capacity))) - demand
	if spare < 0 {
		return Pack{Nodes: p.Nodes, Pods: p.dropPods(-spare, seed)}, nil
	}
	pods, err := p.addPods(spare, seed)
	if err != nil {
		return Pack{}, err
	}
	return Pack{Nodes: p.Nodes, Pods: pods}, nil
}

func (p Pack) addPods(spare int64, seed uint64) ([]Pod, error) {
	rng := rand.New(rand.NewPCG(seed, inflateStream))
	var drawn []int32 // so that too many are refused before any is copied
	for {
		i := rng.IntN(len(p.Pods))
		if spare -= gpuMilli(p.Pods[i].Resources); spare < 0 {
			break
		}
		if len(p.Pods)+len(drawn) >= MaxApps {
			return nil, fmt.Errorf("%w: %w", ErrInflate, tooMany(MaxApps, "pods"))
		}
		drawn = append(drawn, int32(i))
	}
	taken := make(map[string]bool, len(p.Pods))
	for _, pod := range p.Pods {
		taken[pod.Name] = true
	}
	pods, serial := slices.Grow(slices.Clone(p.Pods), len(drawn)), 0
	for _, i := range drawn {
		pod := p.Pods[i]
		for ; taken[pod.Name]; serial++ {
			pod.Name = p.Pods[i].Name + "-copy-" + strconv.Itoa(serial)
		}
		pods = append(pods, pod)
	}
	return pods, nil
}

func (p Pack) dropPods(excess int64, seed uint64) []Pod {
	dropped := make([]bool, len(p.Pods))
	for _, i := range rand.New(rand.NewPCG(seed, inflateStream)).Perm(len(p.Pods)) {
		if excess <= 0 {
			break
		}
		dropped[i], excess = true, excess-gpuMilli(p.Pods[i].Resources)
	}
	var pods []Pod
	for i, pod := range p.Pods {
		if !dropped[i] {
			pods = append(pods, pod)
		}
	}
	return pods
}

func gpuMilli(v resources.Vector) int64 {
	milli, _ := v.Get("gpu").Milli() // gpu is kept in thousandths, so they fit
	return milli
}
