package gang

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// Needs returns the places of a gang's minimum that have neither a member nor a
// placeholder, largest first. A place for which a pending member is there has
// that member's shape. If present is not nil, it says which pending members count.
//
// The list is empty if the gang is secured, has lapsed or broken, or is still
// leaving after an eviction; and if it is dormant and no member is there.
func Needs(v placement.View, app *placement.App, present func(*placement.Task) bool) []placement.Need {
	return Expand(Missing(v, app, present))
}

// Missing is [Needs] with each group's absent members as one batch, so that its cost does not grow with the minimum.
func Missing(v placement.View, app *placement.App, present func(*placement.Task) bool) []placement.Batch {
	state, ok := v.Gang(app)
	if !ok || state.Clock().Phase.Final() || Leaving(v, app) || state.Secured() {
		return nil
	}
	members := pendingMembers(v, app, present)
	if state.Clock().Phase == placement.Dormant && len(members) == 0 {
		return nil
	}
	var batches []placement.Batch
	for group := range app.Groups() {
		p := state.Progress(group)
		placeholders, open := p.Held-p.Tentative, p.Missing+p.Tentative
		waiting := members[group][min(placeholders, len(members[group])):]
		waiting = waiting[:min(len(waiting), open)]
		batches = slices.Grow(batches, len(waiting)+1)
		for _, t := range waiting {
			batches = append(batches, placement.Batch{Need: placement.Need{Group: group, Task: t, Alternative: v.AlternativeOf(group)}, Count: 1})
		}
		if absent := open - len(waiting); absent > 0 {
			batches = append(batches, placement.Batch{Need: placement.Need{Group: group, Alternative: v.AlternativeOf(group)}, Count: absent})
		}
	}
	return largestFirst(v, batches)
}

// Expand returns each place of the batches.
func Expand(batches []placement.Batch) (needs []placement.Need) {
	places := 0
	for _, b := range batches {
		places += max(b.Count, 0)
	}
	needs = slices.Grow(needs, places)
	for _, b := range batches {
		for range b.Count {
			needs = append(needs, b.Need)
		}
	}
	return needs
}

// Leaving reports whether a gang that stays together was evicted and is not yet all gone.
// It seeks no place until then, since an eviction may yet be refused.
func Leaving(v placement.View, app *placement.App) bool {
	state, ok := v.Gang(app)
	if !ok || app.Gang().StartOnly {
		return false
	}
	for group := range app.Groups() {
		if p := state.Progress(group); p.Leaving > 0 && p.Missing+p.Tentative > 0 {
			return true
		}
	}
	return false
}

// pendingMembers returns each group's pending members, by priority and then arrival.
func pendingMembers(v placement.View, app *placement.App, present func(*placement.Task) bool) map[*placement.Group][]*placement.Task {
	members := map[*placement.Group][]*placement.Task{}
	for group := range app.Groups() {
		list := v.PendingMembers(group)
		if present != nil {
			list = slices.DeleteFunc(list, func(t *placement.Task) bool { return !present(t) })
		}
		if len(list) > 0 {
			members[group] = list
		}
	}
	return members
}

// largestFirst sorts by dominant share of the cluster, and keeps equal shapes together.
func largestFirst[N interface{ Shape() *placement.Shape }](v placement.View, needs []N) []N {
	if !slices.ContainsFunc(needs, func(n N) bool { return n.Shape() != needs[0].Shape() }) {
		return needs
	}
	type rank struct {
		size  resources.Share
		first int
	}
	capacity, ranks := v.Capacity(), map[*placement.Shape]rank{}
	for i, need := range needs {
		if _, known := ranks[need.Shape()]; !known {
			ranks[need.Shape()] = rank{resources.DominantShare(need.Shape().Demand(), capacity), i}
		}
	}
	slices.SortStableFunc(needs, func(a, b N) int {
		x, y := ranks[a.Shape()], ranks[b.Shape()]
		return cmp.Or(y.size.Compare(x.size), cmp.Compare(x.first, y.first))
	})
	return needs
}
