package waits

import (
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// AnyForYields reports whether any ask waits for NodeYields.
func (w *Waits) AnyForYields() bool { return len(w.lists.yields.gates) > 0 }

// NodeMayYield notes that a claim may fare otherwise on a node.
func (w *Waits) NodeMayYield(n *placement.Node) {
	if w.AnyForYields() {
		w.yielding = noted(w.yielding, n)
	}
}

func (w *Waits) offerYields() {
	for _, n := range w.yielding {
		for _, g := range w.lists.yields.gates {
			w.offerNode(g, n)
		}
	}
	w.yielding = slots.Emptied(w.yielding)
}

// yieldsOn finds what a gate's claims might win on a node: those of any priority, and those that are above some work there.
func (w *Waits) yieldsOn(g *gate, n *placement.Node, found *rooms) {
	c, e := g.key.class, g.key.Entitlement
	state, known := w.view.Assume(g.key.Assume).State(n)
	if !known || !state.Allows(c.shape) {
		return
	}
	offer := func(most func(resource string) resources.Amount, rank int64) {
		room, ok := c.roomIn(most)
		if room[timeLane] = rank; ok && g.least.Fits(&room) {
			found.add(room, rank)
		}
	}
	if offer(state.Node().Capacity().Get, forever); found.len == 0 { // the quickest way to rule a node out
		return
	}
	found.len = 0
	if e.MayReclaimOn(state, func(resource string) resources.Amount { return c.partOf(&g.most, resource) }) {
		offer(func(resource string) resources.Amount { return e.Yield(state, resource) }, forever)
	} else {
		offer(state.Largest, forever)
	}
	if lowest, hasAny := e.Lowest(state); hasAny {
		offer(state.Node().Capacity().Get, -int64(lowest)-1)
	}
}
