package reserve

import "github.com/berth-scheduler/berth/internal/backlog"

// LeavesNodesToThePoorer reports whether an ask must not reserve, because one of its queues is above its share while a poorer
// sibling waits for nodes that it could use. Each leaf with a backlog would otherwise have a reservation at all times, and room
// would go round the leaves whatever their weights. It asks lacksOnlyNodes of the heads of the lanes that come before the ask.
func (l *Line) LeavesNodesToThePoorer(a *backlog.Ask, key LaneKey, lacksOnlyNodes func(*backlog.Ask) bool) bool {
	for side := a.App.Queue; side != nil; side = side.Parent {
		if !l.promises.backlog.IsAboveItsShare(side) {
			continue
		}
		for head := range l.heads {
			goesFirst := isBeneathAPoorerSibling(head.ask.App.Queue, side) && l.tree.Compare(&head.ask.Node, &a.Node) < 0
			if goesFirst && l.reaches.overlap(key.reach, head.Key.reach) && lacksOnlyNodes(head.ask) {
				return true
			}
		}
	}
	return false
}

// heads yields the first of each lane, in no particular order.
func (l *Line) heads(yield func(*ticket) bool) {
	for _, leaf := range l.leaves {
		for _, n := range leaf.lanes {
			if n.first != nil && n.first.Head && !yield(n.first) {
				return
			}
		}
	}
}

func isBeneathAPoorerSibling(q, of *backlog.Queue) bool {
	for q != nil && q.Parent != of.Parent {
		q = q.Parent
	}
	return q != nil && q.Node.Key < of.Node.Key
}
