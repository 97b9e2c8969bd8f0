package main

import (
	"cmp"
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/internal/report"
	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

const packHelp = `Usage: simulate pack -nodes CSV -pods CSV [flags]

Offers each pod once, in order. One that fits nowhere is dropped, and nothing
ends. Prints how much of the cluster is then allocated.`

// packFlags name a packing experiment.
type packFlags struct {
	nodes, pods string
	seed        *uint64 // nil unless given, as is inflate
	inflate     *float64
}

func (f *packFlags) register(flags *flag.FlagSet) {
	flags.StringVar(&f.nodes, "nodes", "", "the CSV `file` of nodes: sn, cpu_milli, memory_mib, gpu, model")
	flags.StringVar(&f.pods, "pods", "", "the CSV `file` of pods: name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec")
	flags.Func("seed", "shuffle the nodes and the pods with this `number`", func(value string) error {
		seed, err := strconv.ParseUint(value, 10, 64)
		if f.seed = &seed; err != nil {
			return usagef("want a whole number that is not negative")
		}
		return nil
	})
	flags.Func("inflate", "add or drop random pods until they ask for this `ratio` of the GPUs, such as 1.3", func(value string) error {
		ratio, err := strconv.ParseFloat(value, 64)
		if f.inflate = &ratio; err != nil {
			return usagef("want a number such as 1.3")
		}
		return nil
	})
}

func (f *packFlags) load() (workload.Pack, error) {
	if f.nodes == "" || f.pods == "" {
		return workload.Pack{}, usagef(`both -nodes and -pods are required; see "simulate pack -h"`)
	}
	pack, err := workload.LoadPack(f.nodes, f.pods)
	if err != nil {
		return pack, err
	}
	if f.seed != nil {
		pack = pack.Shuffle(*f.seed)
	}
	if f.inflate != nil {
		if pack, err = pack.Inflate(*f.inflate, *cmp.Or(f.seed, new(uint64))); err != nil {
			return pack, usageError{err}
		}
	}
	return pack, nil
}

// A packResult is what pack prints.
type packResult struct {
	setup
	*engine.PackSummary
}

func (c *console) pack(args []string) error {
	var input packFlags
	var output outputFlags
	flags := flag.NewFlagSet("simulate pack", flag.ContinueOnError)
	input.register(flags)
	output.register(flags)
	policy := flags.String("policy", "pack", "the `order` of nodes: "+policyNames())
	files, err := c.parse(flags, packHelp, args)
	if err != nil {
		return err
	}
	if len(files) > 0 {
		return usagef("%q needs -nodes or -pods before it", files[0])
	}
	if _, err := engine.Policy(*policy); err != nil {
		return usageError{err}
	}
	pack, err := input.load()
	if err != nil {
		return err
	}
	output.inputs = []string{input.nodes, input.pods}
	out, err := output.open()
	if err != nil {
		return err
	}
	defer out.abandon()
	var recorder *report.PackRecorder
	if out.report != nil {
		recorder = report.NewPackRecorder(pack.Nodes)
		out.observe(recorder.Observe)
	}
	result, err := c.runPack(pack, *policy, out.observers)
	if err == nil && recorder != nil {
		err = recorder.Write(out.report, filepath.Base(input.pods), result.String(), result.PackSummary)
	}
	if err = cmp.Or(err, out.close()); err != nil {
		return err
	}
	if output.json {
		return c.printJSON(result)
	}
	printTable(c.out, [][]string{
		{"Offered", fmt.Sprintf("%s to %s with %v", text.Count(result.Pods, "pod"), text.Count(result.Nodes, "node"), result.setup)},
		{"Pods", fmt.Sprintf("%d placed, %d dropped", result.Placed, result.Dropped)},
		{"GPUs", fmt.Sprintf("%.2f%% allocated, of %.2f%% asked for", result.GPUAllocatedPercent, result.GPURequestedPercent)},
		{"CPUs", fmt.Sprintf("%.2f%% allocated", result.CPUAllocatedPercent)},
		{"Memory", fmt.Sprintf("%.2f%% allocated", result.MemoryAllocatedPercent)},
	})
	return nil
}

func (c *console) runPack(pack workload.Pack, policy string, observers observers) (packResult, error) {
	order, err := engine.Policy(policy)
	if err != nil {
		return packResult{}, usageError{err}
	}
	if c.terminal {
		p := newProgress(c.errs, len(pack.Pods), "pods placed", time.Now)
		defer p.erase()
		observers = append(observers, p.observePack)
	}
	summary, err := engine.Pack(pack, engine.Options{Order: order, Observe: observers.all()})
	return packResult{setup{Policy: policy}, summary}, err
}
