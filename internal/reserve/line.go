package reserve

import (
	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
)

// A Line knows who may reserve. A leaf has one app's reservation at a time, and
// the right to make it lies with the first of its asks, in turn order, that could.
//
// Every blocked ask is flagged as a candidate, without a look at whether it could reserve. Only
// the head of the line finds that out, in its turn, and drops its flag if not. All of this is a cache.
// Use [NewLine]. It is not safe for concurrent use.
type Line struct {
	tree  *rank.Tree
	waits *waits.Waits
	view  placement.View

	// heads has the ask whose last turn found it at the head of its leaf's line.
	heads map[*backlog.Queue]*backlog.Ask
	// reserving has the apps with a reservation, and reservers their number in each leaf.
	reserving map[*backlog.App]*backlog.Queue
	reservers map[*backlog.Queue]int
	// changed are the leaves in which the head may be another.
	changed []*backlog.Queue
	inUse   bool // an ask has been a candidate
}

// NewLine returns a Line that follows a live view.
func NewLine(tree *rank.Tree, w *waits.Waits, v placement.View) *Line {
	return &Line{tree: tree, waits: w, view: v, heads: map[*backlog.Queue]*backlog.Ask{},
		reserving: map[*backlog.App]*backlog.Queue{}, reservers: map[*backlog.Queue]int{}}
}

// Leads reports whether an ask whose turn it is would be at the head of its leaf's line, with no reservation in the way.
func (l *Line) Leads(a *backlog.Ask) bool {
	leaf := a.App.Queue
	if l.reservers[leaf] > 0 {
		return false
	}
	first := l.waits.FirstFlagged(leaf.Node)
	return first == nil || l.tree.Compare(&a.Node, first) <= 0
}

// Slept notes how an ask has gone to sleep.
func (l *Line) Slept(a *backlog.Ask, candidate, head bool) {
	leaf := a.App.Queue
	l.inUse = l.inUse || candidate
	if head {
		l.heads[leaf] = a
	} else if l.heads[leaf] == a {
		delete(l.heads, leaf)
	}
	l.Changed(leaf)
}

// Follow notes any change to an app: to its reservations, its asks or its place in the turn order.
func (l *Line) Follow(a *backlog.App) {
	if len(l.reserving) == 0 && !l.view.AnyReservation() {
		l.Changed(a.Queue)
		return
	}
	var leaf *backlog.Queue
	if !a.Removed && l.view.HoldCount(a.Handle, placement.Reservation) > 0 {
		leaf = a.Queue
	}
	if old := l.reserving[a]; old != leaf {
		l.count(old, -1)
		l.count(leaf, 1)
		l.reserving[a] = leaf
		if leaf == nil {
			delete(l.reserving, a)
		}
	}
	l.Changed(a.Queue)
}

func (l *Line) count(leaf *backlog.Queue, apps int) {
	if leaf == nil {
		return
	}
	l.reservers[leaf] += apps
	if l.reservers[leaf] == 0 {
		delete(l.reservers, leaf)
	}
}

// Changed notes that the order in a queue may have changed.
func (l *Line) Changed(q *backlog.Queue) {
	if !l.inUse {
		return
	}
	l.changed = append(l.changed, q)
	// Apps that a reload has left in a parent stand in line with all that is beneath it.
	for q = q.Parent; q != nil; q = q.Parent {
		if len(q.Apps) > 0 {
			l.changed = append(l.changed, q)
		}
	}
}

// Settle wakes each ask that has come to the head of its line.
func (l *Line) Settle() {
	if len(l.changed) == 0 {
		return
	}
	for _, leaf := range l.changed {
		var first *backlog.Ask
		if l.reservers[leaf] == 0 {
			first = backlog.AskOf(l.waits.FirstFlagged(leaf.Node))
		}
		if first == l.heads[leaf] {
			continue
		}
		delete(l.heads, leaf)
		if first != nil && first.App.Queue == leaf && !first.Out() {
			l.waits.Wake(&first.Sleeper)
		}
	}
	l.changed = slots.Emptied(l.changed)
}

// ForgetHeads is for when all asks have been woken.
func (l *Line) ForgetHeads() { clear(l.heads) }

// Kept counts the entries of its tables, for tests of what is freed.
func (l *Line) Kept() int { return len(l.heads) + len(l.reserving) + len(l.reservers) + len(l.changed) }
