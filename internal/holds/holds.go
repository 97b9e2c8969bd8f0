// Package holds knows which holds are not ready, and when they become so.
// Which those are is a cache: all that depends on it is that the host hears Ready once.
package holds

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// Holds follows the holds that are not ready. Use [New]. It is not safe for concurrent use.
type Holds struct {
	view    placement.View
	unready map[placement.HoldID]*unready
	// due are to be looked at in the next call of Settle, and overLimit once anything has been freed.
	due, overLimit []*unready
	earmarks       earmarks
	freed          bool
	nodes          []*placement.Node // on which
}

type unready struct {
	hold   *placement.Hold
	listed bool // it is due, or over a limit
}

// New returns Holds that follow a live view.
func New(v placement.View) *Holds {
	return &Holds{view: v, unready: map[placement.HoldID]*unready{}, earmarks: earmarks{ofTasks: holdSet{}, ofGangs: map[int]*gangEarmarks{}}}
}

// Watch follows a hold until it is ready or forgotten.
func (hs *Holds) Watch(h *placement.Hold) {
	u := &unready{hold: h, listed: true}
	hs.unready[h.ID()], hs.due = u, append(hs.due, u)
	hs.earmarks.countUnready(h, 1)
}

// Forget stops following a hold.
func (hs *Holds) Forget(h *placement.Hold) {
	if u := hs.unready[h.ID()]; u != nil {
		hs.earmarks.countUnready(u.hold, -1)
		delete(hs.unready, h.ID())
	}
	hs.earmarks.forget(h)
}

// Replace follows a hold by the handle that an update of its app has given it.
func (hs *Holds) Replace(h *placement.Hold) {
	if u := hs.unready[h.ID()]; u != nil {
		u.hold = h
	}
	if ready := hs.earmarks.readyWith(h); ready[h.ID()] != nil {
		ready[h.ID()] = h
	}
}

// CopyFrom follows the same holds as the original of a fork.
func (hs *Holds) CopyFrom(original *Holds) {
	for _, u := range original.unready {
		hs.Watch(u.hold)
	}
	hs.earmarks.copyReady(&original.earmarks)
}

// Freed notes that room or quota may have been freed, on a node that may be nil.
func (hs *Holds) Freed(n *placement.Node) {
	hs.freed = true
	if last := len(hs.nodes) - 1; n != nil && (last < 0 || hs.nodes[last] != n) {
		hs.nodes = append(hs.nodes, n)
	}
}

// IsSettled reports whether Settle would find nothing.
func (hs *Holds) IsSettled() bool { return !hs.freed && len(hs.due) == 0 }

// Settle returns the holds that have become ready, in the order in which they were made. It also returns the
// earmarks and reservations on the nodes that have changed, which may be back from a loan, or stuck.
func (hs *Holds) Settle() (ready, disturbed []*placement.Hold) {
	for _, n := range hs.nodes {
		state, _ := hs.view.State(n)
		for h := range state.Holds() {
			if u := hs.unready[h.ID()]; u != nil && !u.listed {
				u.listed, hs.due = true, append(hs.due, u)
			}
			if h.Kind() != placement.Placeholder {
				disturbed = append(disturbed, h)
			}
		}
	}
	if hs.freed {
		hs.due, hs.overLimit = append(hs.due, hs.overLimit...), slots.Emptied(hs.overLimit)
	}
	hs.nodes, hs.freed = slots.Emptied(hs.nodes), false
	return hs.checkDue(), disturbed
}

func (hs *Holds) checkDue() (ready []*placement.Hold) {
	slices.SortFunc(hs.due, func(a, b *unready) int { return cmp.Compare(a.hold.ID(), b.hold.ID()) })
	var blocked *placement.Hold // the last that was over a limit
	for _, u := range hs.due {
		h := u.hold
		if hs.unready[h.ID()] != u {
			continue
		}
		misfit := placement.Misfit{Cause: placement.OverLimit}
		if !standsBehind(h, blocked) {
			misfit = hs.view.Ready(h)
		}
		u.listed = misfit.Cause == placement.OverLimit || misfit.Cause == placement.NotLent
		if u.listed {
			blocked, hs.overLimit = h, append(hs.overLimit, u)
		} else if misfit.OK() {
			delete(hs.unready, h.ID())
			ready = append(ready, hs.view.Current(h))
			hs.earmarks.becomeReady(h)
		}
	}
	hs.due = slots.Emptied(hs.due)
	return ready
}

// standsBehind reports whether a hold must wait if an earlier one, which may be nil, does: a gang's holds of quota stand in line.
func standsBehind(h, earlier *placement.Hold) bool {
	return earlier != nil && h.App() == earlier.App() && h.Shape() == earlier.Shape() && h.Node() == nil && earlier.Node() == nil
}

// Kept counts the entries of its tables, for tests of what is freed.
func (hs *Holds) Kept() int {
	return len(hs.unready) + len(hs.earmarks.ofTasks) + len(hs.earmarks.ofGangs) + len(hs.due) + len(hs.overLimit)
}
