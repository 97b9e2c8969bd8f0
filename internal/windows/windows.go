// Package windows knows which of the nodes' windows are yet to end, and when the next begins or ends. It follows from the ledger and the time.
package windows

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// A Calendar follows the windows of all nodes. The zero value has none. It is not safe for concurrent use.
type Calendar struct {
	// Patience is how long a reservation may wait for windows to pass.
	Patience time.Duration
	// nodes counts those that have each window. Many mostly share one.
	nodes    map[placement.Window]int
	allNodes int
	changed  bool

	// The rest holds from since until next, which is the zero time if nothing more begins or ends.
	since, next time.Time
	// first is the beginning of the earliest that has not ended, if any is pending.
	first    time.Time
	pending  bool
	bookings []placement.Window // that have not ended
}

// ReplaceNode follows a node that was put or removed. Either version may be nil.
func (c *Calendar) ReplaceNode(before, after *placement.Node) {
	if before == nil && after != nil {
		c.allNodes++
	} else if before != nil && after == nil {
		c.allNodes--
	}
	old, next := windowsOf(before), windowsOf(after)
	if slices.Equal(old, next) { // as at each heartbeat
		return
	}
	if c.changed = true; c.nodes == nil {
		c.nodes = map[placement.Window]int{}
	}
	for _, w := range next {
		c.nodes[w]++
	}
	for _, w := range old {
		if c.nodes[w]--; c.nodes[w] == 0 {
			delete(c.nodes, w)
		}
	}
}

func windowsOf(n *placement.Node) (windows []placement.Window) {
	if n == nil {
		return nil
	}
	for w := range n.Windows() {
		windows = append(windows, placement.Window{From: w.From.UTC().Round(0), To: w.To.UTC().Round(0), For: w.For})
	}
	return windows
}

// Follow moves on to a time. It reports whether any window has come, gone, begun, ended or come within Patience of its end since the last call.
func (c *Calendar) Follow(now time.Time) (changed bool) {
	return (c.changed || len(c.nodes) > 0) && c.followWindows(now)
}

func (c *Calendar) followWindows(now time.Time) (changed bool) {
	if !c.changed && !now.Before(c.since) && (c.next.IsZero() || now.Before(c.next)) {
		return false
	}
	*c = Calendar{Patience: c.Patience, nodes: c.nodes, allNodes: c.allNodes, since: now}
	for w := range c.nodes {
		if !w.To.After(now) {
			continue
		}
		if !c.pending || w.From.Before(c.first) {
			c.first, c.pending = w.From, true
		}
		if worthWaiting := w.To.Add(-c.Patience); worthWaiting.After(now) {
			c.next = timers.Earlier(c.next, worthWaiting)
		}
		if c.next = timers.Earlier(c.next, w.To); w.For == "" {
			continue
		}
		if c.bookings = append(c.bookings, w); w.From.After(now) { // its queue may pass reservations from then
			c.next = timers.Earlier(c.next, w.From)
		}
	}
	return true
}

// AreAlike reports whether all nodes have the same few windows, as when a whole cluster closes.
func (c *Calendar) AreAlike() bool {
	const few = 16
	if len(c.nodes) > few {
		return false
	}
	for _, nodes := range c.nodes {
		if nodes != c.allNodes {
			return false
		}
	}
	return true
}

// Any reports whether any window is yet to end.
func (c *Calendar) Any() bool { return c.pending }

// MayClose reports whether any window is in the way of a run that begins at a time, on some node. The run limit may be zero.
func (c *Calendar) MayClose(begin time.Time, runLimit time.Duration) bool {
	return c.pending && (runLimit == 0 || runLimit == queue.Never || c.first.Sub(begin) < runLimit)
}

// Booked reports whether a queue has a booking that is yet to end, and whether one has begun.
func (c *Calendar) Booked(path string, now time.Time) (pending, begun bool) {
	for _, w := range c.bookings {
		if w.IsFor(path) {
			pending, begun = true, begun || !w.From.After(now)
		}
	}
	return pending, begun
}

// NextDue returns when Follow next reports a change, or the zero time.
func (c *Calendar) NextDue() time.Time { return c.next }
