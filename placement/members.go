package placement

import (
	"cmp"
	"slices"
)

// A roster finds a group's pending members without a look at those that run.
type roster struct {
	members int
	// slots has those of the pending ones. A start leaves it alone, so it may also have others, and some twice.
	slots []int32
}

// pending counts the members that do not run.
func (g *groupRow) pending() int { return g.roster.members - g.progress.Running - g.progress.Leaving }

// listAsPending follows a fact after which a task waits.
func (l *Ledger) listAsPending(t *Task) {
	if t.group == nil {
		return
	}
	g := &l.editApp(t.app).groups[t.group.index]
	const slack = 8
	if len(g.roster.slots) > 2*g.pending()+slack {
		listed := l.View().PendingMembers(t.group)
		g.roster.slots = make([]int32, len(listed))
		for i, member := range listed {
			g.roster.slots[i] = member.slot
		}
	}
	g.roster.slots = append(g.roster.slots, t.slot)
}

// PendingMembers returns a group's members that do not run, by priority and then by arrival.
func (v View) PendingMembers(g *Group) (members []*Task) {
	if g == nil || v.s.appRow(g.app) == nil {
		return nil
	}
	row := &v.s.appRow(g.app).groups[g.index]
	pending := row.pending()
	if pending == 0 {
		return nil
	}
	members = make([]*Task, 0, pending)
	for _, slot := range row.roster.slots {
		if task := v.s.tasks.Get(int(slot)); task.pending() && task.task.group == g {
			members = append(members, task.task)
		}
	}
	inOrder := func(a, b *Task) int {
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(a.sequence, b.sequence))
	}
	if !slices.IsSortedFunc(members, inOrder) {
		slices.SortFunc(members, inOrder)
	}
	return slices.Compact(members)
}
