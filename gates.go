package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/internal/turn"
	"github.com/berth-scheduler/berth/placement"
)

// A gate is a verdict that keeps asks asleep, until something happens that can change it.
type gate struct {
	turn.Gate[*ask]
	key   gateKey
	list  *[]*gate // the event that opens it
	index int
	timer timers.Timer

	// For noNode: the nodes that have changed since the verdict and then fitted.
	// No other can, unless it is unsure.
	hopeful []*placement.Node
	unsure  bool
}

type gateKind uint8

const (
	noNode       gateKind = iota + 1 // no node has room for the shape
	noQuota                          // the pool's limit does not admit the shape, or its cap another app
	noTotal                          // the cluster lacks room for size of the shape together
	noLoan                           // only reserved room fits the shape, and none is lent for 2^limitBits ns or more
	noGround                         // the shape would take the pool above its guarantee
	noVictimsNow                     // no eviction makes room, with constraints
	noVictims                        // likewise without, until room is freed or there is more to take
	noProspects                      // likewise, until there is more to take
	notThisPass                      // the shape fits, but not in the pass's set
	// Asks behind the rest share no verdict.
	anyRoom   // until something is freed
	anyChange // until anything changes
	anyGrowth // until the cluster itself changes
)

// followsSearch reports whether the verdict is that of a search for victims.
func (k gateKind) followsSearch() bool {
	return k == noVictimsNow || k == noVictims || k == noProspects
}

type gateKey struct {
	kind      gateKind
	borrows   bool  // the verdict holds even if reservations lend
	limitBits uint8 // for noLoan
	size      int32 // for noTotal
	limited   bool  // a limit is in the claimant's way too
	priority  int32 // of the claimant
	shape     *placement.Shape
	pool      *placement.Pool
	owner     *ask // set where the verdict is one ask's alone
}

// mixed reports whether the asks behind the gate share no verdict.
func (k gateKey) mixed() bool {
	return k.kind == anyRoom || k.kind == anyChange || k.kind == anyGrowth || k.kind == notThisPass && k.shape == nil
}

// maxHopeful is how many nodes a gate tracks before it leaves the search to the index.
const maxHopeful = 16

// gates holds the gates that have sleepers, by the event that opens them.
type gates struct {
	order *turn.Order[*ask]
	byKey map[gateKey]*gate

	onFit       []*gate // a node that was freed fits
	onRule      []*gate // a node that changed, or one in its constraint's scope, fits
	onRoom      []*gate
	onChange    []*gate
	onLoosening []*gate
	loosened    bool // since onLoosening was last opened
	onProspect  []*gate
	prospects   uint64 // when those were last opened
	onCluster   []*gate
	onPassEnd   []*gate
	onPoolDrop  map[*placement.Pool]*[]*gate
	hoping      []*gate // the noNode gates that offer has opened
	changed     bool    // since onChange was last opened
}

func (gs *gates) init(order *turn.Order[*ask]) {
	gs.order, gs.byKey, gs.onPoolDrop = order, map[gateKey]*gate{}, map[*placement.Pool]*[]*gate{}
}

// get returns the gate with a key. If it is new, an ask must go to sleep behind it.
func (gs *gates) get(key gateKey) *gate {
	g := gs.byKey[key]
	if g == nil {
		g = &gate{key: key, list: gs.listFor(key)}
		g.Value, g.Mixed, g.index = g, key.mixed(), len(*g.list)
		*g.list, gs.byKey[key] = append(*g.list, g), g
	}
	return g
}

func (gs *gates) isClosed(key gateKey) bool {
	g := gs.byKey[key]
	return g != nil && !g.IsOpen()
}

func (gs *gates) listFor(key gateKey) *[]*gate {
	switch key.kind {
	case noNode:
		if len(key.shape.Constraints()) > 0 {
			return &gs.onRule
		}
		return &gs.onFit
	case noQuota, noGround:
		if gs.onPoolDrop[key.pool] == nil {
			gs.onPoolDrop[key.pool] = new([]*gate)
		}
		return gs.onPoolDrop[key.pool]
	case noVictims:
		return &gs.onLoosening
	case noVictimsNow, anyChange:
		return &gs.onChange
	case noProspects:
		return &gs.onProspect
	case anyGrowth:
		return &gs.onCluster
	case notThisPass:
		return &gs.onPassEnd
	default:
		return &gs.onRoom
	}
}

// dropGate forgets a gate that has no more sleepers.
func (s *Scheduler) dropGate(emptied *turn.Gate[*ask]) {
	g := emptied.Value.(*gate)
	list, last := *g.list, len(*g.list)-1
	list[g.index] = list[last]
	list[g.index].index = g.index
	list[last], *g.list = nil, list[:last]
	if last == 0 && s.gates.onPoolDrop[g.key.pool] == g.list {
		delete(s.gates.onPoolDrop, g.key.pool)
	}
	delete(s.gates.byKey, g.key)
	s.timers.Stop(&g.timer)
}

func (g *gate) ring(s *Scheduler) { s.gates.order.Open(&g.Gate) }

func (gs *gates) openAll(list *[]*gate) {
	if list != nil {
		for _, g := range *list {
			gs.order.Open(&g.Gate)
		}
	}
}

// openIfChanged opens the gates that any change may affect. That is left to the
// start and the end of a pass, or each start would have every claimant search again.
func (s *Scheduler) openIfChanged() bool {
	gs := &s.gates
	if !gs.changed {
		return false
	}
	gs.changed = false
	gs.openAll(&gs.onChange)
	s.wakeNewlyLimited()
	if gs.awaitProspects() {
		if prospects := s.preemption.Prospects(s.view); prospects != gs.prospects {
			gs.prospects, gs.loosened = prospects, true
			gs.openAll(&gs.onProspect)
		}
	}
	if gs.loosened {
		gs.loosened = false
		gs.openAll(&gs.onLoosening)
	}
	return true
}

func (gs *gates) awaitProspects() bool { return len(gs.onProspect)+len(gs.onLoosening) > 0 }

func (gs *gates) forgetVerdicts() {
	for _, g := range gs.byKey {
		g.unsure = true
		gs.order.Open(&g.Gate)
	}
}

func (g *gate) fits(v placement.View, n *placement.Node) bool {
	if g.key.borrows {
		v = v.Assume(placement.NoReservations)
	}
	state, ok := v.State(n)
	return ok && state.Fits(g.key.shape)
}

// offer opens a noNode gate if a node that has changed now fits.
func (gs *gates) offer(g *gate, v placement.View, n *placement.Node) {
	if g.unsure || slices.Contains(g.hopeful, n) || !g.fits(v, n) {
		return
	}
	if g.hopeful = append(g.hopeful, n); len(g.hopeful) > maxHopeful {
		g.unsure = true
	}
	if len(g.hopeful) == 1 && len(g.key.shape.Constraints()) == 0 {
		gs.hoping = append(gs.hoping, g)
	}
	gs.order.Open(&g.Gate)
}

// closeHopeless closes the gates whose hopeful nodes others have taken. That is far cheaper than a turn for each.
func (gs *gates) closeHopeless(v placement.View) {
	gs.hoping = slices.DeleteFunc(gs.hoping, func(g *gate) bool {
		if g.IsOpen() && !g.prune(v) {
			gs.order.Close(&g.Gate)
		}
		return !g.IsOpen() || g.unsure
	})
}

// offerScope is offer for a shape with constraints, to which a change on one node can open others.
func (gs *gates) offerScope(g *gate, v placement.View, changed *placement.Node) {
	gs.offer(g, v, changed)
	for _, c := range g.key.shape.Constraints() {
		if value, ok := changed.Label(c.Domain); c.Scope == placement.ScopeDomain && ok {
			for n := range v.Domain(c.Domain, value) {
				if gs.offer(g, v, n.Node()); g.unsure {
					return
				}
			}
		} else if c.Scope == placement.ScopeCluster {
			g.unsure = true
			gs.order.Open(&g.Gate)
		}
	}
}

// prune forgets the hopeful nodes that have filled up, and reports whether any node may still fit.
func (g *gate) prune(v placement.View) bool {
	if !g.unsure {
		g.hopeful = slices.DeleteFunc(g.hopeful, func(n *placement.Node) bool { return !g.fits(v, n) })
	}
	return g.unsure || len(g.hopeful) > 0
}
