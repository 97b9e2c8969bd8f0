package gang

import (
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/placement"
)

// A Planner finds places for gangs. It keeps only counts of room, which follow
// whatever draft it is given. The zero value is ready. It belongs to one goroutine.
type Planner struct{ counter seat.Counter }

// Gather finds all the places that [Needs] returned, on nodes of the set and in
// the tightest domain that holds them. It starts the members that are there,
// makes placeholders for the others, gives up the gang's earmarks or
// reservations, and starts its clock. Otherwise it changes nothing and returns false.
//
// If the members are all there and have run limits, they may borrow from
// reservations. If one is too large, its place gets a placeholder of the
// group's size, unless the gang is Exact or victims are leaving to make room for it.
func (p *Planner) Gather(d *placement.Draft, needs []placement.Need, set placement.Set) bool {
	if len(needs) == 0 || set == nil {
		return false
	}
	if p.gather(d, needs, set) {
		return true
	}
	state, ok := d.View().Gang(needs[0].App())
	if !ok || needs[0].App().Gang().Exact || state.Clock().Phase == placement.Dormant || d.View().HoldCount(needs[0].App(), placement.Earmark) > 0 ||
		!slices.ContainsFunc(needs, unlikeItsGroup) {
		return false
	}
	plain := slices.Clone(needs)
	for i := range plain {
		if unlikeItsGroup(plain[i]) {
			plain[i].Task = nil
		}
	}
	return p.gather(d, largestFirst(d.View(), plain), set)
}

func unlikeItsGroup(n placement.Need) bool { return n.Group != nil && n.Shape() != n.Group.Shape() }

func (p *Planner) gather(d *placement.Draft, needs []placement.Need, set placement.Set) bool {
	v, app, mark := d.View(), needs[0].App(), d.Mark()
	if !v.MightFit(needs) {
		return false
	}
	waited := v.HoldCount(app, placement.Earmark)+v.HoldCount(app, placement.Reservation) > 0
	if waited { // Holds on nodes are in the gang's own way. Those of quota alone pass their turn on.
		release(d, app, placement.Cancelled, func(h *placement.Hold) bool { return tentative(h) && h.Node() != nil })
	}
	if p.seat(d, 0, needs, set) || d.Lends(longestLimit(needs)) && p.seat(d, placement.NoReservations, needs, set) {
		if waited {
			release(d, app, placement.Cancelled, tentative)
		}
		StartClock(d, app)
		return true
	}
	d.Undo(mark)
	return false
}

func (p *Planner) seat(d *placement.Draft, assume placement.Assumption, needs []placement.Need, set placement.Set) bool {
	put := func(need placement.Need, n *placement.Node) (err error) {
		switch quota := seat.QuotaHold(d.View(), need); {
		case need.Task == nil:
			_, err = d.Hold(placement.HoldSpec{Kind: placement.Placeholder, Need: need, Node: n, Replaces: quota})
			return err
		case quota != nil:
			return d.Use(quota, need.Task, n)
		default:
			return d.Place(need.Task, n)
		}
	}
	for domain := range p.counter.Tightest(d.View(), assume, needs, set) {
		if seat.All(d, assume, needs, domain, put) {
			return true
		}
	}
	return false
}

// longestLimit returns zero unless every place has a member with a run limit.
func longestLimit(needs []placement.Need) (longest time.Duration) {
	shortest := time.Duration(math.MaxInt64)
	for _, need := range needs {
		if need.Task == nil {
			return 0
		}
		longest, shortest = max(longest, need.Task.RunLimit()), min(shortest, need.Task.RunLimit())
	}
	if shortest == 0 {
		return 0
	}
	return longest
}

// Replace starts a member in place of one of its group's placeholders, in one
// step. A smaller member returns the difference. A larger one needs room for
// the difference, or a place on another node of the set. If there is none,
// Replace changes nothing and returns false.
func Replace(d *placement.Draft, member *placement.Task, set placement.Set) bool {
	if member == nil || member.Group() == nil || !d.View().Pending(member) {
		return false
	}
	state, _ := d.View().Gang(member.App())
	holds := state.Holds(member.Group())
	// A hold that was made for a member's own shape must not go to another.
	i := slices.IndexFunc(holds, func(h *placement.Hold) bool { return !tentative(h) && h.Shape() == member.Shape() })
	if i < 0 {
		i = slices.IndexFunc(holds, func(h *placement.Hold) bool {
			return !tentative(h) && h.Shape().Demand().Equal(member.Shape().Demand())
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
	if len(placeholders) == 0 || set == nil {
		return false
	}
	put := func(_ placement.Need, n *placement.Node) error { return d.Use(placeholders[0], member, n) }
	if state, _ = d.View().Gang(member.App()); state.Started() || d.View().HoldCount(member.App(), placement.Placeholder) > 1 { // its only place ties it to no domain
		set = seat.Near(d.View(), member, set)
	}
	return seat.One(d, 0, placement.Need{Task: member}, set, put)
}

// ReplaceAll calls [Replace] for the pending members of a gang that is under
// way or complete, and returns how many started. See [Needs] for present.
func ReplaceAll(d *placement.Draft, app *placement.App, present func(*placement.Task) bool, set placement.Set) (started int) {
	v := d.View()
	if v.HoldCount(app, placement.Placeholder) == 0 {
		return 0
	}
	members := pendingMembers(v, app, present)
	if state, _ := v.Gang(app); len(members) == 0 || !state.Started() && !Complete(v, app) {
		return 0
	}
	for group := range app.Groups() {
		for _, member := range members[group] {
			if Replace(d, member, set) {
				started++
			}
		}
	}
	return started
}
