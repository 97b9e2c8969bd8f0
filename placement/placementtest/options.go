package placementtest

import (
	"cmp"
	"fmt"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// Options describe the cluster in which a plug-in is checked. The zero value
// works for one that looks at no label or Value of its own. A check only reads them.
type Options struct {
	// Nodes are the cluster. A dozen are plenty. None means twelve with cpu
	// and memory, of which some have gpu devices, labelled with a rack and a zone.
	Nodes []placement.NodeSpec
	// Tasks are the kinds of work. The plug-in is asked about their shapes, and each
	// run and hold, foreign runs too, is modelled on one and has its Labels and Value. They
	// need no ID, and their Group is ignored. None means a few that suit the default nodes.
	Tasks []placement.TaskSpec
	// Apps are the kinds of app, for a plug-in that reads their labels, users, queues or priorities. Each app
	// is modelled on one. They need no ID, and their Tasks and a Gang's Groups are ignored. None means one with nothing set.
	Apps []placement.AppSpec
	// Queues has the leaves that Apps name. Nil means one leaf, root.default.
	Queues *queue.Tree
	// Seed chooses the history.
	Seed uint64
	// Steps is the length of the history. Zero means 300.
	Steps int
	// Learns lets a set or an order depend on what it was asked before, as
	// [placement.LeastWaste] does. Two that are asked the same questions in turn
	// must still agree. Answers to goroutines that ask at once are not compared.
	Learns bool
}

func (o Options) withDefaults() Options {
	o.Steps = cmp.Or(o.Steps, 300)
	if len(o.Nodes) == 0 {
		o.Nodes = defaultNodes()
	}
	if len(o.Tasks) == 0 {
		o.Tasks = defaultTasks()
	}
	if len(o.Apps) == 0 {
		o.Apps = []placement.AppSpec{{}}
	}
	return o
}

func defaultNodes() []placement.NodeSpec {
	capacities := []string{"cpu=8, memory=16Gi", "cpu=4, memory=32Gi", "cpu=16, memory=64Gi, gpu=4", "cpu=8, memory=32Gi, gpu=2"}
	nodes := make([]placement.NodeSpec, 12)
	for i := range nodes {
		nodes[i] = placement.NodeSpec{
			Name:     fmt.Sprint("n", i+1),
			Capacity: resources.MustParse(capacities[i%len(capacities)]),
			Devices:  []string{"gpu"},
			Labels:   map[string]string{"rack": fmt.Sprint("r", i/3+1), "zone": fmt.Sprint("z", i/6+1)},
		}
	}
	return nodes
}

func defaultTasks() []placement.TaskSpec {
	return []placement.TaskSpec{
		{ID: "small", Demand: resources.MustParse("cpu=0.5, memory=1Gi")},
		{ID: "large", Demand: resources.MustParse("cpu=4, memory=12Gi")},
		{ID: "zonal", Demand: resources.MustParse("cpu=2, memory=4Gi"), Selector: placement.Selector{"zone": {"z1"}}},
		{ID: "infer", Demand: resources.MustParse("cpu=1, memory=4Gi, gpu=0.4")},
		{ID: "train", Demand: resources.MustParse("cpu=2, memory=8Gi, gpu=2")},
	}
}
