package waits_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// A history changes a world at random. Its naive twin asks every wait of every sleeper whether it has ended.
type history struct {
	*world
	shapes []*placement.Shape
	shared []*wait
	// seen counts what has come up, to show that the checks had something to check.
	seen map[string]int
}

func (h *history) hasEnded(w *wait) bool {
	switch {
	case w.changed, !w.Until.IsZero() && !w.Until.After(h.now):
		return true
	case w.EndedBy == waits.NodeFits:
		return nodeFor(h.view.Assume(w.Assume), w.Shape) != nil
	case w.EndedBy == waits.PoolRoom:
		return units.Raw(h.view.Assume(w.Assume).Taken(w.Pool, w.Resource)) <= w.AtMost
	}
	return false
}

func (h *history) isDue(a *ask) bool { return a.awake || slices.ContainsFunc(a.waits, h.hasEnded) }

// constraints can turn with a start as well as with an end, and the second with one on another node.
func constraints() []placement.Constraint {
	return []placement.Constraint{
		{Key: "odd node", Allows: func(n placement.NodeState) bool { return runsOn(n)%2 == 1 }},
		{Key: "odd zone", Scope: placement.ScopeDomain, Domain: "zone", Allows: func(n placement.NodeState) bool { return runsInZoneOf(n)%2 == 1 }},
	}
}

// addShape makes one of a few families, within which sizes lie both close together and far apart.
func (h *history) addShape() {
	spec := placement.TaskSpec{Demand: vector("cpu=%d, memory=%d", 4+h.IntN(12), 16+h.IntN(48))}
	switch h.IntN(10) {
	case 0:
		spec.Demand = vector("cpu=%d, gpu=%s", 4+h.IntN(4), pick(h.world, "0.3", "0.4", "0.5", "1", "2"))
	case 1: // more resources than a size has parts
		spec.Demand = vector("a=1, b=1, cpu=%d, memory=%d, z=%d", 4+h.IntN(4), 16+h.IntN(16), 1+h.IntN(2))
	case 2, 3:
		spec.Selector = pick(h.world, placement.Selector{"zone": {"a"}}, placement.Selector{"zone": {"a", "b"}, "disk": {"ssd"}})
	case 4:
		spec.Constraints = []placement.Constraint{pick(h.world, constraints()...)}
	}
	h.shapes = append(h.shapes, h.addTask(spec).Shape())
}

// addFarShapes makes a family with more orders of magnitude than can each have a class.
func (h *history) addFarShapes() {
	for range 150 {
		demand := vector("b=%d, memory=%d, z=%d", 1<<h.IntN(6), 1<<h.IntN(7), 1<<h.IntN(6))
		h.shapes = append(h.shapes, h.addTask(placement.TaskSpec{Demand: demand}).Shape())
	}
}

func (h *history) putAnyNode() {
	h.putNode(placement.NodeSpec{
		Name:     fmt.Sprint("n", h.IntN(5)),
		Capacity: vector("a=4, b=%d, cpu=%d, gpu=2, memory=%d, z=%d", h.IntN(40), 8+h.IntN(24), 32+h.IntN(96), h.IntN(20)),
		Devices:  []string{"gpu"},
		Labels:   map[string]string{"zone": pick(h.world, "a", "b", "c"), "disk": pick(h.world, "ssd", "hdd")},
		Cordoned: h.IntN(8) == 0,
	})
}

// reserveOrRelease changes what NoReservations leaves out.
func (h *history) reserveOrRelease(n *placement.Node) {
	if holds := h.view.Holds(h.app); len(holds) > 0 {
		h.ledger.LoseHold(holds[0].ID())
		return
	}
	need := placement.Need{Task: h.addTask(placement.TaskSpec{Demand: vector("cpu=8")})}
	refusal := h.ledger.Update(h.now, func(d *placement.Draft) error {
		_, err := d.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: need, Node: n, Deadline: h.now.Add(time.Hour)})
		return err
	})
	if refusal == nil {
		h.seen["reservation"]++
	}
}

func (h *history) change() {
	node, known := h.view.Node(fmt.Sprint("n", h.IntN(5)))
	switch a := pick(h.world, h.asks...); h.IntN(16) {
	case 0, 1:
		h.putAnyNode()
	case 2:
		if known && h.IntN(2) == 0 {
			name := node.Node().Name()
			h.changeNode(name, func() error { return h.ledger.RemoveNode(name) })
		}
	case 3:
		if known {
			h.reserveOrRelease(node.Node())
		}
	case 4:
		h.start(pick(h.world, h.shapes...))
	case 5:
		h.happened(pick(h.world, waits.Loosening, waits.Overdraft, waits.Prospects, waits.PassEnd))
	case 6, 7:
		h.now = h.now.Add(time.Second)
		h.waits.WakeDue(h.now)
	case 8:
		h.waits.Wake(&a.Sleeper)
		a.awake = true
	case 9:
		h.forget(a)
	default:
		h.endAnyRun()
	}
}

func (h *history) someTimeOrNever() time.Time {
	if h.IntN(3) > 0 {
		return time.Time{}
	}
	return h.now.Add(time.Duration(1+h.IntN(8)) * time.Second)
}

func (h *history) anyNodeWait() *wait {
	return untilNodeFits(pick(h.world, h.shapes...), pick(h.world, 0, 0, 0, placement.NoReservations))
}

// anyWait returns one that holds now, as those do that a turn finds.
func (h *history) anyWait() *wait {
	for {
		w, pool := h.anyNodeWait(), pick(h.world, h.view.PoolsOf(h.app)...)
		switch h.IntN(12) {
		case 0, 1:
			w.EndedBy, w.Shape, w.Pool, w.Resource = waits.PoolRoom, nil, pool, pick(h.world, "cpu", "memory")
			w.AtMost = units.Raw(vector("cpu=%d, memory=%d", h.IntN(60), h.IntN(250)).Get(w.Resource))
		case 2:
			w = pick(h.world, h.shared...)
			w.changed, w.Until = false, h.someTimeOrNever() // for all its sleepers
		case 3:
			w.Subject, w.Until = waits.Subject{Pool: pool}, h.someTimeOrNever()
			w.EndedBy = pick(h.world, 0, waits.Loosening, waits.ClusterChange|waits.PassEnd, waits.PoolDrops, waits.PoolFills)
		}
		if !h.hasEnded(w) {
			return w
		}
	}
}

// turn takes the room that an ask has waited for, or puts it to sleep again.
func (h *history) turn(a *ask) {
	for _, w := range a.waits {
		if w.EndedBy != waits.NodeFits || h.IntN(4) == 0 {
			continue
		}
		if started := h.start(w.Shape); started {
			h.seen["start"]++
			if h.IntN(2) == 0 { // else it has more tasks, and keeps its places
				h.forget(a)
			}
			return
		}
	}
	on := []*wait{h.anyWait()}
	// Two waits of one ask for room are never about the same thing.
	if second := h.anyWait(); second.Shared || (second.EndedBy != on[0].EndedBy && h.IntN(2) == 0) {
		on = append(on, second)
	}
	if a.usual != nil {
		on = append(on, a.usual)
	}
	a.flagged = h.IntN(20) == 0
	h.sleep(a, on...)
}

// checkNext returns the next ask, or nil, and requires that none before it is due.
func (h *history) checkNext() *ask {
	next, passed := h.next(), h.asks
	if next != nil {
		passed = h.asks[:next.index]
	}
	if i := slices.IndexFunc(passed, h.isDue); i >= 0 {
		h.t.Fatalf("ask %d is due, and was skipped", i)
	}
	return next
}

func (h *history) checkKnown() {
	for kind, w := range map[string]*wait{"known node": h.anyNodeWait(), "known shared": pick(h.world, h.shared...)} {
		question := w.Wait
		question.Until = time.Time{}
		if known := h.waits.Known(new(waits.Sleeper), &question); known {
			h.seen[kind]++
			require.False(h.t, h.hasEnded(w), "%+v is known to hold, and has ended", w.Wait)
			require.Equal(h.t, w.Until, question.Until)
		}
		if only, _ := h.waits.Nodes(new(waits.Sleeper), &question); only != nil {
			for n := range h.view.Assume(w.Assume).Nodes() {
				require.False(h.t, n.Fits(w.Shape) && n.Node().Name() != only.Name(), "%s fits too", n.Node().Name())
			}
		}
	}
}

// checkAtRest is for the end of a pass, when every ask sleeps.
func (h *history) checkAtRest() {
	var soonest time.Time
	for _, a := range h.asks {
		for _, w := range a.waits {
			if !w.Until.IsZero() && (soonest.IsZero() || w.Until.Before(soonest)) {
				soonest = w.Until
			}
		}
	}
	require.Equal(h.t, soonest, h.waits.NextDue())
	flagged := h.tree.First(&h.tree.Root, waits.Flag(0), nil)
	require.Equal(h.t, slices.IndexFunc(h.asks, func(a *ask) bool { return a.flagged }),
		slices.IndexFunc(h.asks, func(a *ask) bool { return &a.Node == flagged }))
}

// pass gives at most so many turns, and reports whether it has come to rest.
func (h *history) pass(budget int) (atRest bool) {
	for range budget {
		next := h.checkNext()
		h.checkKnown()
		if next == nil {
			h.checkAtRest()
			return true
		}
		h.turn(next)
	}
	return false
}

func (h *history) play(rounds int) {
	for range rounds {
		for range 1 + h.IntN(4) {
			h.change()
		}
		if h.IntN(4) == 0 { // changes may come while there are offers
			h.pass(h.IntN(6))
		} else {
			require.True(h.t, h.pass(20*len(h.asks)), "the pass does not end")
		}
	}
}

func TestNoWaitEndsUnnoticed(t *testing.T) {
	seen := map[string]int{}
	for name, c := range map[string]struct {
		seeds, rounds, asks, shapes int
		// crowds are gates with three sleepers each, of which there may be more than marks.
		crowds    int
		farShapes bool
	}{
		"few asks":              {seeds: 30, rounds: 100, asks: 12, shapes: 6},
		"many sizes":            {seeds: 6, rounds: 100, asks: 80, shapes: 100},
		"many magnitudes":       {seeds: 2, rounds: 40, asks: 250, farShapes: true},
		"more gates than marks": {seeds: 2, rounds: 40, asks: 420, shapes: 100, crowds: 140},
	} {
		for seed := range uint64(c.seeds) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				h := &history{world: newWorld(t, seed), seen: seen}
				for i, endedBy := range []waits.Change{waits.AnyChange, waits.Loosening | waits.Prospects, waits.ClusterChange, waits.PoolDrops} {
					h.shared = append(h.shared, sharedWait(-1-i, endedBy))
					h.shared[i].Pool = h.view.PoolsOf(h.app)[0]
				}
				for range c.shapes {
					h.addShape()
				}
				if c.farShapes {
					h.addFarShapes()
				}
				for range c.asks {
					h.addAsk()
				}
				for i := range c.crowds {
					usual := sharedWait(i, pick(h.world, waits.Loosening, waits.Overdraft, waits.Prospects, waits.PassEnd))
					h.asks[3*i].usual, h.asks[3*i+1].usual, h.asks[3*i+2].usual = usual, usual, usual
				}
				require.True(t, h.pass(len(h.asks)+1), "with no node, each ask has one turn")
				for range 5 {
					h.putAnyNode()
				}
				h.play(c.rounds)

				for _, a := range h.asks {
					h.forget(a)
				}
				assert.Zero(t, h.waits.Kept())
				assert.Zero(t, h.waits.NextDue())
			})
		}
	}
	for _, what := range []string{"start", "reservation", "known node", "known shared"} {
		assert.Positive(t, seen[what], what)
	}
}
