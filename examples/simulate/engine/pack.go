package engine

import (
	"fmt"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/placement"
)

// A PackSummary is the outcome of a packing experiment. It is plain data.
type PackSummary struct {
	Nodes   int `json:"nodes"`
	Pods    int `json:"pods"`
	Placed  int `json:"placed"`
	Dropped int `json:"dropped"`
	// The percentages are of the nodes' capacity.
	GPURequestedPercent    float64 `json:"gpu_requested_percent"`
	GPUAllocatedPercent    float64 `json:"gpu_allocated_percent"`
	CPUAllocatedPercent    float64 `json:"cpu_allocated_percent"`
	MemoryAllocatedPercent float64 `json:"memory_allocated_percent"`
}

// Pack offers each pod once, in order. One that fits nowhere is dropped, and
// nothing ends. The only events are starts, and Options.Admission is not used.
func Pack(pack workload.Pack, options Options) (*PackSummary, error) {
	config := options.config()
	config.ReserveAfter = new(berth.Never)
	scheduler, err := berth.New(config)
	if err != nil {
		return nil, err
	}
	capacity, requested, allocated := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for i := range pack.Nodes {
		if err := scheduler.PutNode(nodeSpec(&pack.Nodes[i])); err != nil {
			return nil, err
		}
		add(capacity, pack.Nodes[i].Resources, 1)
	}
	summary := &PackSummary{Nodes: len(pack.Nodes), Pods: len(pack.Pods)}
	for _, pod := range pack.Pods {
		run, err := offer(scheduler, pod)
		if err != nil {
			return nil, fmt.Errorf("pod %q: %w", pod.Name, err)
		}
		if add(requested, pod.Resources, 1); run == nil {
			summary.Dropped++
			continue
		}
		summary.Placed++
		if add(allocated, pod.Resources, 1); options.Observe != nil {
			options.Observe(Event{Kind: Start, App: pod.Name, Task: pod.Name, Node: run.Node().Name(),
				Devices: deviceIndexes(run.Devices()), Amount: pod.Resources})
		}
	}
	summary.GPURequestedPercent = percent(requested[gpu], capacity[gpu])
	summary.GPUAllocatedPercent = percent(allocated[gpu], capacity[gpu])
	summary.CPUAllocatedPercent = percent(allocated["cpu"], capacity["cpu"])
	summary.MemoryAllocatedPercent = percent(allocated["memory"], capacity["memory"])
	return summary, nil
}

// offer returns the pod's run, or withdraws the pod and returns nil.
func offer(scheduler *berth.Scheduler, pod workload.Pod) (*placement.Run, error) {
	task := berth.TaskSpec{ID: pod.Name, Demand: pod.Resources}
	if len(pod.Models) > 0 {
		task.Selector = placement.Selector{workload.ModelLabel: pod.Models}
	}
	if err := scheduler.Submit(epoch(), berth.AppSpec{ID: pod.Name, Tasks: []berth.TaskSpec{task}}); err != nil {
		return nil, err
	}
	for _, d := range scheduler.Schedule(epoch(), berth.Options{}) {
		if d.Kind == berth.Start {
			return d.Run, nil
		}
	}
	return nil, scheduler.RemoveApp(epoch(), pod.Name)
}
