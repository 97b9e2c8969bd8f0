package gang

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/placement"
)

// Replace starts a member in place of one of its group's placeholders, in one
// step. A smaller member returns the difference. A larger one needs room for
// the difference, or a place on another node of the set. If there is none,
// Replace changes nothing and returns false. It tries other nodes before one on which the member has failed.
func Replace(d *placement.Draft, member *placement.Task, set placement.Set) bool {
	if member == nil || member.Group() == nil || !d.View().Pending(member) {
		return false
	}
	if avoided := avoidFailedNodes(d, member, set); avoided {
		return true
	}
	state, _ := d.View().Gang(member.App())
	holds, need := state.Holds(member.Group()), d.View().NeedOf(member)
	// A hold that was made for a member's own shape must not go to another.
	i := slices.IndexFunc(holds, func(h *placement.Hold) bool { return !tentative(h) && h.Shape() == need.Shape() })
	if i < 0 {
		i = slices.IndexFunc(holds, func(h *placement.Hold) bool {
			return !tentative(h) && h.Shape().Demand().Equal(need.Shape().Demand())
		})
	}
	if i >= 0 && d.Use(holds[i], member, holds[i].Node()) == nil {
		return true
	}
	state, _ = d.View().Gang(member.App())
	placeholders := slices.DeleteFunc(slices.Clone(state.Holds(member.Group())), tentative)
	for _, h := range placeholders {
		if d.Use(h, member, h.Node()) == nil {
			return true
		}
	}
	return len(placeholders) > 0 && useElsewhere(d, placeholders[0], member, set)
}

// avoidFailedNodes starts a member whose placeholder is on a node where it has failed on another node, if there is room.
func avoidFailedNodes(d *placement.Draft, member *placement.Task, set placement.Set) (started bool) {
	failedOn := d.View().FailedOn(member)
	if len(failedOn) == 0 || set == nil {
		return false
	}
	hasFailedOn := func(n *placement.Node) bool { return slices.Contains(failedOn, n.Name()) }
	state, _ := d.View().Gang(member.App())
	holds := state.Holds(member.Group())
	i := slices.IndexFunc(holds, func(h *placement.Hold) bool { return !tentative(h) && hasFailedOn(h.Node()) })
	return i >= 0 && useElsewhere(d, holds[i], member, placement.Where(set, func(n *placement.Node) bool { return !hasFailedOn(n) }))
}

// useElsewhere starts a member in place of a placeholder, on free room of a set that may be nil.
func useElsewhere(d *placement.Draft, h *placement.Hold, member *placement.Task, set placement.Set) (started bool) {
	if set == nil {
		return false
	}
	put := func(_ placement.Need, n *placement.Node) error { return d.Use(h, member, n) }
	if state, _ := d.View().Gang(member.App()); state.Started() || d.View().HoldCount(member.App(), placement.Placeholder) > 1 { // its only place ties it to no domain
		set = seat.Near(d.View(), member, set, seat.StanceOf(d.View(), member.App(), member, d.Now()))
	}
	return seat.One(d, 0, d.View().NeedOf(member), set, put)
}

// ReplaceAll calls [Replace] for the pending members of a gang that is under
// way or complete, and returns how many started. See [Needs] for present.
// A gang that needs every member does not get under way while one fits none of its placeholders.
func ReplaceAll(d *placement.Draft, app *placement.App, present func(*placement.Task) bool, set placement.Set) int {
	state, _ := d.View().Gang(app)
	mark, underWay := d.Mark(), state.Started()
	started, outgrown := replaceEach(d, app, present, set)
	if len(outgrown) > 0 && !underWay {
		d.Undo(mark)
		return 0
	}
	return started
}

// ReleaseOutgrown gives up the placeholders of each group that has a member which fits none of them,
// so that the places are sought again in the members' own shapes. It reports whether there were any.
// A StartOnly gang that is not Exact keeps them, since it can go on without that member.
func ReleaseOutgrown(d *placement.Draft, app *placement.App, present func(*placement.Task) bool, set placement.Set) bool {
	mark := d.Mark()
	_, outgrown := replaceEach(d, app, present, set)
	d.Undo(mark)
	if len(outgrown) == 0 {
		return false
	}
	release(d, app, placement.Cancelled, func(h *placement.Hold) bool { return slices.Contains(outgrown, h.Group()) })
	PlaceLost(d, app)
	return true
}

func replaceEach(d *placement.Draft, app *placement.App, present func(*placement.Task) bool, set placement.Set) (started int, outgrown []*placement.Group) {
	v := d.View()
	if v.HoldCount(app, placement.Placeholder) == 0 {
		return 0, nil
	}
	members := pendingMembers(v, app, present)
	if state, _ := v.Gang(app); len(members) == 0 || !state.Started() && !Complete(v, app) {
		return 0, nil
	}
	for group := range app.Groups() {
		failed := 0
		for _, member := range members[group] {
			if Replace(d, member, set) {
				started++
			} else {
				failed++
			}
		}
		if failed > 0 && needsEveryMember(app) && isOutgrown(v, group, failed) {
			outgrown = append(outgrown, group)
		}
	}
	return started, outgrown
}

// isOutgrown reports whether a group has a placeholder that can only be for one of the members that have just failed to take it.
func isOutgrown(v placement.View, group *placement.Group, failed int) bool {
	state, _ := v.Gang(group.App())
	usable := 0
	for _, h := range state.Holds(group) {
		if !tentative(h) && v.Ready(h).OK() { // any other may yet serve, once its room is free
			usable++
		}
	}
	if usable == 0 {
		return false
	}
	return usable > len(v.PendingMembers(group))-failed // the others are not present, and may fit
}
