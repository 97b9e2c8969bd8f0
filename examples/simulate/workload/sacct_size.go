package workload

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/resources"
)

// A jobSize is what Slurm gave a job on all its nodes together.
type jobSize struct {
	nodes   int64
	amounts map[string]int64 // memory in Mi, and the others in whole units
}

// allocation returns a row's AllocTRES, or else its CPUs and nodes in that form.
func allocation(row sacctRow) (string, error) {
	_, tres := row.get("alloctres")
	if !filled(tres) {
		_, cpus := row.get("alloccpus", "ncpus")
		tres = "cpu=" + cpus
	}
	if _, nodes := row.get("nnodes", "allocnodes"); !strings.Contains(strings.ToLower(tres), "node=") {
		tres += ",node=" + nodes
	}
	if _, known := row.table.sizes[tres]; known {
		return tres, nil
	}
	size, err := parseTRES(tres)
	if err == nil {
		row.table.sizes[strings.Clone(tres)] = size
	}
	return tres, err
}

// parseTRES reads a list such as billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=62.50G,node=1.
func parseTRES(list string) (jobSize, error) {
	amounts, ofModels := map[string]int64{}, map[string]int64{}
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		key, text, paired := strings.Cut(strings.TrimSpace(item), "=")
		if !paired {
			return jobSize{}, fmt.Errorf("AllocTRES: want a list such as cpu=8,mem=64G,node=1, but it has %.80q", item)
		}
		name, isDevice := strings.CutPrefix(key, "gres/")
		name, _, hasModel := strings.Cut(name, ":")
		// Billing, energy and licences are on no node, and these two measure use.
		if !isDevice && key != "cpu" && key != "mem" && key != "node" || name == "gpumem" || name == "gpuutil" {
			continue
		}
		n, ok := parseScaled(text, key == "mem")
		switch {
		case !ok:
			return jobSize{}, withCommand(fmt.Errorf("the job's size: want a whole amount of %.80s, got %.80q", key, text))
		case key == "mem":
			amounts["memory"] = n
		case hasModel:
			ofModels[name] += n
		default:
			amounts[name] = n
		}
		if len(amounts)+len(ofModels) > maxJobResources {
			return jobSize{}, tooMany(maxJobResources, "resources in AllocTRES")
		}
	}
	for name, n := range ofModels { // the plain name, if it is listed, counts every model
		amounts[name] = max(amounts[name], n)
	}
	size := jobSize{amounts["node"], amounts}
	delete(amounts, "node")
	if size.nodes == 0 || size.nodes > MaxNodes || amounts["cpu"] < size.nodes {
		return jobSize{}, fmt.Errorf("the job's size: want 1 to %d nodes with a CPU on each, got %.80q", MaxNodes, list)
	}
	return size, nil
}

// maxJobResources bounds the kinds of resource in one job.
const maxJobResources = 32

// parseScaled reads a number that may end in a unit of 1,024: 2K is 2,048. It gives memory in Mi, which a bare number is in.
func parseScaled(text string, isMemory bool) (int64, bool) {
	const most = 1 << 40
	number := strings.TrimRight(text, "kmgtp")
	n, err := strconv.ParseFloat(number, 64)
	switch unit := text[len(number):]; {
	case err != nil || len(unit) > 1 || thousandsOrDecimals.MatchString(number):
		return 0, false
	case unit == "" && n != math.Trunc(n):
		return 0, false
	case unit != "" && isMemory:
		n *= math.Pow(1024, float64(strings.Index("kmgtp", unit)-1))
	case unit != "":
		n *= math.Pow(1024, float64(strings.Index("kmgtp", unit)+1))
	}
	return int64(math.Round(n)), n >= 0 && n <= most
}

// groups spreads the job over its nodes as evenly as whole CPUs and devices allow, the larger tasks first.
func (s jobSize) groups() (groups []TaskGroup, _ error) {
	ends := []int64{s.nodes} // where the tasks that have one more of some resource end
	for name, n := range s.amounts {
		if name != "memory" && n%s.nodes > 0 {
			ends = append(ends, n%s.nodes)
		}
	}
	slices.Sort(ends)
	var first int64
	for i, end := range slices.Compact(ends) {
		var list []resources.Amount
		for _, name := range slices.Sorted(maps.Keys(s.amounts)) {
			each := s.amounts[name] / s.nodes
			if name == "memory" {
				each <<= 20
			} else if first < s.amounts[name]%s.nodes {
				each++
			}
			list = append(list, resources.Whole(name, each))
		}
		demand, err := resources.New(list...)
		if err != nil {
			return nil, err
		}
		name, count := defaultGroup, int(end-first)
		if i > 0 {
			name += "-" + strconv.Itoa(i+1)
		}
		groups = append(groups, TaskGroup{Name: name, Count: count, Min: count, Resources: demand, Placeholder: demand})
		first = end
	}
	return groups, nil
}
