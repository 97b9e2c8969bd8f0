package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/admit"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// UnmetDemand is work of one shape that waits.
type UnmetDemand struct {
	Shape *placement.Shape
	// Group is set for the missing places of a gang, whose members need not exist yet.
	Group *placement.Group
	// Count is how many of them would start, given more nodes. OverLimit is how many others a limit would still hold back.
	Count, OverLimit int
}

// Unmet lists what waits, for an autoscaler: single tasks by shape, and gangs by
// group. It leaves out tasks that back off and claimants whose victims are
// leaving. Call it after a complete pass. Its cost grows with the waiting apps.
func (s *Scheduler) Unmet() []UnmetDemand {
	s.lock()
	defer s.mu.Unlock()
	s.settle()
	apps := slices.DeleteFunc(slices.Clone(s.backlog.apps), func(a *app) bool { return a == nil || len(a.asks) == 0 })
	slices.SortFunc(apps, func(a, b *app) int { return a.node.Arrival.Compare(b.node.Arrival) })
	u := unmet{view: s.view, spent: map[poolResource]int64{}, begun: map[*placement.Pool]int{}, index: map[UnmetDemand]int{}}
	for _, a := range apps {
		u.running = s.view.Active(a.handle)
		for _, ask := range inTurnOrder(a.asks) {
			needs, own := s.batchesOf(ask), s.ownHold(ask)
			if len(needs) > 0 && (own == nil || own.Kind() != placement.Earmark) && s.wantsNodes(ask, needs[0].Task) {
				u.add(ask, needs, own)
			}
		}
	}
	return u.list
}

// wantsNodes reports whether an ask, whose first task is given, is in a state to use more nodes.
func (s *Scheduler) wantsNodes(a *ask, first *placement.Task) bool {
	state, _ := s.view.Gang(a.app.handle)
	return a.isGang() || s.present(first) && state.Clock().Phase != placement.Broken && (a.group == nil || !s.notReady(a.app))
}

// unmet adds up demand, and what that would use of each limit.
type unmet struct {
	view    placement.View
	spent   map[poolResource]int64
	begun   map[*placement.Pool]int
	running bool // the present app, by now
	index   map[UnmetDemand]int
	list    []UnmetDemand
}

type poolResource struct {
	pool *placement.Pool
	name string
}

func (u *unmet) add(a *ask, needs []placement.Batch, own *placement.Hold) {
	if !a.isGang() && own == nil {
		admitted := u.spend(a.app, needs, a.count)
		u.count(needs[0].Need, admitted, a.count-admitted)
		return
	}
	admitted := 1
	if own == nil {
		admitted = u.spend(a.app, needs, 1)
	} else if own.Node() == nil && !u.view.Ready(own).OK() {
		admitted = 0
	}
	for _, need := range needs {
		u.count(need.Need, admitted*need.Count, (1-admitted)*need.Count)
	}
}

// spend returns how many copies of the needs, at most wanted, the limits have room for, and spends that.
func (u *unmet) spend(a *app, needs []placement.Batch, wanted int) int {
	admitted, each := int64(wanted), map[poolResource]int64{}
	for _, p := range a.pools {
		quota := p.Quota()
		if !admit.App(quota.MaxApps, u.view.RunningApps(p)+u.begun[p], u.running) {
			return 0
		}
		for limit := range quota.Max.All() {
			key := poolResource{p, limit.Name()}
			room := admit.Room(units.Raw(limit), units.Raw(u.view.Taken(p, key.name))+u.spent[key])
			for _, need := range needs {
				amount := units.Raw(need.Shape().Demand().Get(key.name))
				if amount > (room-each[key])/int64(need.Count) {
					return 0
				}
				each[key] += amount * int64(need.Count)
			}
			if each[key] > 0 {
				admitted = min(admitted, room/each[key])
			}
		}
	}
	for key, amount := range each {
		u.spent[key] += admitted * amount
	}
	if !u.running {
		for _, p := range a.pools {
			u.begun[p]++
		}
	}
	u.running = true
	return int(admitted)
}

func (u *unmet) count(need placement.Need, admitted, overLimit int) {
	key := UnmetDemand{Shape: need.Shape(), Group: need.Group}
	i, known := u.index[key]
	if !known {
		i, u.index[key], u.list = len(u.list), len(u.list), append(u.list, key)
	}
	u.list[i].Count += admitted
	u.list[i].OverLimit += overLimit
}
