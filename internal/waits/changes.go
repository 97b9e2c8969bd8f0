package waits

import (
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// Happened notes changes that concern the whole cluster.
func (w *Waits) Happened(changes Change) { w.happened |= changes }

// NodeFreed notes that a node may have more room, or has changed otherwise. A node that was relabelled is noted as it was, too.
func (w *Waits) NodeFreed(n *placement.Node) {
	w.NodeMayYield(n)
	if len(w.classes.families) > 0 {
		w.happened, w.freed = w.happened|AnyChange, noted(w.freed, n)
	}
}

// NodeFilled notes that a node has less room, which can only help a claim, or a shape with constraints.
func (w *Waits) NodeFilled(n *placement.Node) {
	w.NodeMayYield(n)
	if len(w.lists.constrained.gates) > 0 {
		w.happened, w.filled = w.happened|AnyChange, noted(w.filled, n)
	}
}

// noted adds a node to a list. One change seldom comes alone, so a repeat is worth leaving out.
func noted(nodes []*placement.Node, n *placement.Node) []*placement.Node {
	if len(nodes) > 0 && nodes[len(nodes)-1] == n {
		return nodes
	}
	return append(nodes, n)
}

// PoolsChanged notes that less is charged to an app's pools, or more: PoolDrops or PoolFills.
func (w *Waits) PoolsChanged(pools []*placement.Pool, change Change) {
	if len(w.lists.byPool) > 0 {
		w.followPools(pools, change)
	}
}

func (w *Waits) followPools(pools []*placement.Pool, change Change) {
	for _, pool := range pools {
		l := w.lists.byPool[pool]
		if l == nil {
			continue
		}
		for _, g := range l.gates {
			if g.key.endedBy&change != 0 {
				w.openGate(g)
			} else if g.mayGainRoomBy(change) {
				w.startOffering(g)
			}
		}
	}
}

func (g *gate) mayGainRoomBy(change Change) bool {
	return g.key.endedBy == FairRoom || (g.key.endedBy == PoolRoom && change == PoolDrops) || (g.key.endedBy == PoolAbove && change == PoolFills)
}

// followChanges opens the gates that what has happened concerns. If a constraint panics, all of it is done again.
func (w *Waits) followChanges() {
	for i := range w.out {
		w.out[i].missed |= w.happened
	}
	if len(w.gates) == 0 && len(w.freed)+len(w.filled) == 0 {
		w.happened = 0
		return
	}
	for i := range w.lists.clusterWide {
		if w.happened&(1<<i) != 0 {
			for _, g := range w.lists.clusterWide[i].gates {
				w.openGate(g)
			}
		}
	}
	for _, n := range w.freed {
		w.offerFreed(n)
	}
	for _, g := range w.lists.constrained.gates {
		for _, n := range w.freed {
			w.offerAround(g, n)
		}
		for _, n := range w.filled {
			w.offerAround(g, n)
		}
	}
	w.stale = w.stale || len(w.offering) > 0 // others may have taken their room
	w.happened, w.freed, w.filled = 0, slots.Emptied(w.freed), slots.Emptied(w.filled)
}

// offerFreed offers a node to the gates without constraints whose selector it may match.
func (w *Waits) offerFreed(n *placement.Node) {
	state, ok := w.view.State(n)
	if !ok {
		return
	}
	for _, g := range w.lists.anyNode.gates {
		w.offerNode(g, n)
	}
	for key, byValue := range w.lists.byLabel { // offering is the same in any order
		if value, labelled := state.Node().Label(key); labelled && byValue[value] != nil {
			for _, g := range byValue[value].gates {
				w.offerNode(g, n)
			}
		}
	}
}

// offerAround offers a gate with constraints a node that has changed, and the others whose answer may depend on it.
func (w *Waits) offerAround(g *gate, changed *placement.Node) {
	w.offerNode(g, changed)
	w.offerDomains(g, changed)
	// A run or a hold knows its node as that was when it began, and the labels may have changed since.
	if state, ok := w.view.State(changed); ok && state.Node() != changed {
		w.offerDomains(g, state.Node())
	}
}

// offerDomains offers a gate the nodes that share a domain with one, by the labels that its constraints look at.
func (w *Waits) offerDomains(g *gate, changed *placement.Node) {
	for _, c := range g.key.class.shape.Constraints() {
		if value, labelled := changed.Label(c.Domain); labelled && c.Scope == placement.ScopeDomain {
			for n := range w.view.Domain(c.Domain, value) {
				w.offerNode(g, n.Node())
			}
		}
	}
}
