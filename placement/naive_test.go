package placement_test

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// This file has the naive twins of the ledger's sums and of its fit. They recount runs and holds for each question.

// A charge is a run or a hold.
type charge struct {
	run     *placement.Run
	hold    *placement.Hold
	demand  resources.Vector
	devices []placement.Device
}

type charges []charge

func chargesOf(runs []*placement.Run, holds []*placement.Hold) (list charges) {
	for _, r := range runs {
		list = append(list, charge{run: r, demand: r.Shape().Demand(), devices: r.Devices()})
	}
	for _, h := range holds {
		list = append(list, charge{hold: h, demand: h.Shape().Demand(), devices: h.Devices()})
	}
	return list
}

func onNode(n placement.NodeState) charges {
	n, _ = n.View().Assume(0).State(n.Node())
	return chargesOf(slices.Collect(n.Runs()), slices.Collect(n.Holds()))
}

func ofApp(v placement.View, app *placement.App) charges {
	return chargesOf(slices.Collect(v.Runs(app)), v.Holds(app))
}

func inPool(v placement.View, p *placement.Pool) (list charges) {
	for app := range v.Apps() {
		if slices.Contains(v.PoolsOf(app), p) {
			list = append(list, ofApp(v, app)...)
		}
	}
	return list
}

func (c charge) isRun() bool { return c.run != nil }

func (c charge) isHold() bool { return c.hold != nil }

func (c charge) isReserved() bool { return c.isHold() && c.hold.Kind() == placement.Reservation }

func (c charge) isLeaving() (leaving bool) {
	if c.isRun() {
		_, leaving = c.run.Eviction()
	}
	return leaving
}

func (list charges) where(keep func(charge) bool) charges {
	return slices.DeleteFunc(slices.Clone(list), func(c charge) bool { return !keep(c) })
}

func (list charges) assuming(a placement.Assumption) charges {
	return list.where(func(c charge) bool {
		if c.isHold() {
			return a&placement.NoHolds == 0 && (a&placement.NoReservations == 0 || !c.isReserved())
		}
		return c.run.Task() == nil || a&placement.RunsEnded == 0 && (a&placement.VictimsGone == 0 || !c.isLeaving())
	})
}

func (list charges) sum() (total resources.Vector) {
	for _, c := range list {
		total = must(total.Add(c.demand))
	}
	return total
}

func (list charges) usage() placement.Usage {
	return placement.Usage{Used: list.where(charge.isRun).sum(), Leaving: list.where(charge.isLeaving).sum(),
		Held: list.where(charge.isHold).sum(), Reserved: list.where(charge.isReserved).sum()}
}

func rawOf(v resources.Vector, name string) int64 { return units.Raw(v.Get(name)) }

func (list charges) amount(name string) (total int64) {
	for _, c := range list {
		total += rawOf(c.demand, name)
	}
	return total
}

const wholeGPU = 1000

// gpus returns what is taken of each of a node's devices.
func (list charges) gpus(n *placement.Node) []int64 {
	if len(n.Spec().Devices) == 0 {
		return nil
	}
	taken := make([]int64, n.Capacity().Get("gpu").Whole())
	for _, c := range list {
		for _, d := range c.devices {
			taken[d.Index] += min(rawOf(c.demand, "gpu"), wholeGPU)
		}
	}
	return taken
}

// withinNode reports whether the list fits a node in the resources and devices that one charge touches.
func (list charges) withinNode(n *placement.Node, c charge) bool {
	for a := range c.demand.All() {
		if list.amount(a.Name()) > rawOf(n.Capacity(), a.Name()) {
			return false
		}
	}
	return !slices.ContainsFunc(c.devices, func(d placement.Device) bool { return list.gpus(n)[d.Index] > wholeGPU })
}

func (list charges) withinLimit(p *placement.Pool, demand resources.Vector) bool {
	for limit := range p.Quota().Max.All() {
		if rawOf(demand, limit.Name()) > 0 && list.amount(limit.Name()) > units.Raw(limit) {
			return false
		}
	}
	return true
}

func naiveMatches(n *placement.Node, selector placement.Selector) bool {
	for key, values := range selector {
		if value, ok := n.Label(key); !ok || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

func naiveFits(n placement.NodeState, a placement.Assumption, shape *placement.Shape) bool {
	node, list, next := n.Node(), onNode(n).assuming(a), charge{demand: shape.Demand()}
	if node.Cordoned() || node.Partition() != shape.Partition() || !naiveMatches(node, shape.Selector()) ||
		!append(list, next).withinNode(node, next) {
		return false
	}
	if want, taken := rawOf(next.demand, "gpu"), list.gpus(node); want > 0 && taken != nil {
		suitable := slices.DeleteFunc(taken, func(used int64) bool { return used+min(want, wholeGPU) > wholeGPU })
		if int64(len(suitable))*wholeGPU < want {
			return false
		}
	}
	return !slices.ContainsFunc(shape.Constraints(), func(c placement.Constraint) bool { return !c.Allows(n) })
}

// naiveReady is the definition: used + earlier holds + itself fits its node and every limit.
func naiveReady(v placement.View, h *placement.Hold) bool {
	if n, ok := v.State(h.Node()); ok {
		first := onNode(n).where(func(c charge) bool { return c.isRun() || c.hold.ID() <= h.ID() })
		if !first.withinNode(n.Node(), chargesOf(nil, []*placement.Hold{h})[0]) {
			return false
		}
	}
	turn := func(h *placement.Hold) placement.HoldID { return cmp.Or(h.Record().Turn, h.ID()) }
	for _, p := range v.PoolsOf(h.App()) {
		if !inPool(v, p).where(func(c charge) bool { return c.isRun() || turn(c.hold) <= turn(h) }).withinLimit(p, h.Shape().Demand()) {
			return false
		}
	}
	return true
}
