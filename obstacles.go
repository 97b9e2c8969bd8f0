package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// maxHolders is how many apps are named whose holds are in the way.
const maxHolders = 3

// obstaclesTo returns the limits and the lack of room that keep the needs from being placed.
func (s *Scheduler) obstaclesTo(d *placement.Draft, needs []placement.Batch) (reasons []Reason) {
	v, app := d.View(), needs[0].App()
	// A member that has a placeholder has that quota already.
	if needs[0].Group == nil && needs[0].Task.Group() != nil {
		state, _ := v.Gang(app)
		if holds := state.Holds(needs[0].Task.Group()); len(holds) > 0 && v.Ready(holds[0]).OK() {
			_ = d.Release(holds[0], placement.Cancelled) // the hold is there, and the draft is discarded
		}
	}
	switch misfit := v.AdmitsBatches(app, needs); misfit.Cause {
	case placement.OverLimit:
		reasons = append(reasons, Reason{Kind: OverLimit, Quota: misfit.Pool.Quota(), Amount: misfit.Short})
		if v.Assume(placement.NoReservations).AdmitsBatches(app, needs).OK() {
			reasons = append(reasons, reservedUnder(d, misfit, needs[0].Shape())...)
		}
	case placement.NotLent:
		reasons = append(reasons, Reason{Kind: NotLent, Quota: misfit.Pool.Quota(), Amount: misfit.Short})
	case placement.TooManyApps:
		reasons = append(reasons, Reason{Kind: TooManyApps, Quota: misfit.Pool.Quota()})
	}
	limits := len(reasons)
	for rest := needs; len(rest) > 0; {
		// Batches that differ only in their member compete for the same room.
		need, count := rest[0].Need, 0
		for len(rest) > 0 && rest[0].Shape() == need.Shape() && rest[0].Group == need.Group {
			count, rest = count+rest[0].Count, rest[1:]
		}
		c := s.censusOf(v, need)
		if c.nodes == 0 {
			return append(reasons, Reason{Kind: NoNodes})
		}
		if c.copies >= count {
			continue
		}
		if need.Group != nil {
			reasons = append(reasons, groupShort(needs, need, c.copies))
		}
		if c.keptApart {
			reasons = append(reasons, Reason{Kind: NotTogether, Name: firstConstraint([]placement.Batch{{Need: need}})})
		}
		reasons = append(reasons, c.reasons(d, need.Shape())...)
	}
	if eachGroupHasRoom := len(reasons) == limits; eachGroupHasRoom {
		reasons = append(reasons, missingDomain(v, needs)...)
	}
	return reasons
}

// reservedUnder names the apps whose reservations take up the limit that a shape would pass.
func reservedUnder(d *placement.Draft, over placement.Misfit, shape *placement.Shape) (reasons []Reason) {
	v := d.View()
	takesItUp := func(h *placement.Hold) bool {
		return h.Kind() == placement.Reservation && h.Binds(over.Pool) && units.Raw(h.Shape().Demand().Get(over.Short.Name())) > 0
	}
	for app := range v.Reserving() {
		if len(reasons) == maxHolders || !slices.Contains(v.PoolsOf(app), over.Pool) {
			continue
		}
		holds := v.Holds(app)
		if i := slices.IndexFunc(holds, takesItUp); i >= 0 {
			r := Reason{Kind: HeldForOthers, Shape: shape, Quota: over.Pool.Quota(), Name: app.ID()}
			reasons = append(reasons, withExpectedWait(r, v, holds[i], d.Now()))
		}
	}
	return reasons
}

// withExpectedWait adds to a reason when a hold will be ready, if declared ends tell.
func withExpectedWait(r Reason, v placement.View, h *placement.Hold, now time.Time) Reason {
	if outlook := v.Outlook(h); outlook.Known() {
		r.Expected, r.Wait = true, max(outlook.Until.Sub(now), 0)
	}
	return r
}

// nodesMayReturn reports whether the cluster has no nodes yet, or has one that is
// large enough for one of the needs, and is only cordoned or in use by foreign runs.
func nodesMayReturn(v placement.View, needs []placement.Batch) bool {
	anyNode := false
	for n := range v.Assume(placement.EmptyCluster).Nodes() {
		anyNode = true
		largeEnough := func(b placement.Batch) bool { return b.Shape().Demand().Excess(n.Node().Capacity()).IsZero() }
		if isWithheld(n) && slices.ContainsFunc(needs, largeEnough) {
			return true
		}
	}
	return !anyNode
}

func isWithheld(n placement.NodeState) bool {
	for run := range n.Runs() {
		if run.Task() == nil {
			return true
		}
	}
	return n.Node().Cordoned()
}

// groupShort is the reason for a group that has room for too few of the places like need.
func groupShort(needs []placement.Batch, need placement.Need, room int) Reason {
	r := Reason{Kind: GroupShort, Shape: need.Shape(), Name: need.Group.Name(), Available: room}
	for _, other := range needs {
		if other.Group != need.Group {
			continue
		}
		r.Count += other.Count
		if !other.Shape().Demand().Equal(need.Shape().Demand()) {
			r.Available += other.Count
		}
	}
	return r
}

// A census is what the nodes say to one shape.
type census struct {
	nodes, copies int
	keptApart     bool // a rule allows fewer copies on some node than it has room for
	unfit         map[unfitKey]int
	holders       map[*placement.App]holding
	// missing is what the nodes that lack only room do not have between them.
	missing resources.Vector
}

// A holding is one app's holds on the nodes that would fit but for holds.
type holding struct {
	one   *placement.Hold
	nodes int
}

type unfitKey struct {
	cause placement.Cause
	name  string
}

// censuses keeps each for as long as no node changes, since many gangs may time out in one pass, each with its reasons.
type censuses struct {
	cursor  placement.Cursor
	byShape map[*placement.Shape]census
}

// maxCensuses bounds the memory.
const maxCensuses = 64

func (s *Scheduler) censusOf(v placement.View, need placement.Need) census {
	if isConstrained(need) || seat.IsBound(need.Member(), seat.Stance{}) || s.windows.Any() { // more than the shape and the nodes has a say
		return takeCensus(v, need, s.now)
	}
	cs, changed := &s.censuses, false
	cs.cursor.Advance(v, func(placement.NodeState) { changed = true }, func(int) { changed = true })
	if changed || cs.byShape == nil || len(cs.byShape) == maxCensuses {
		cs.byShape = map[*placement.Shape]census{}
	}
	c, known := cs.byShape[need.Shape()]
	if !known {
		c = takeCensus(v, need, s.now)
		cs.byShape[need.Shape()] = c
	}
	return c
}

func takeCensus(v placement.View, need placement.Need, now time.Time) census {
	shape := need.Shape()
	c := census{unfit: map[unfitKey]int{}, holders: map[*placement.App]holding{}, missing: shape.Demand()}
	for n := range v.Nodes() {
		c.nodes++
		misfit := n.Fit(shape)
		if !v.InDomain(need.Member(), n.Node()) {
			misfit = placement.Misfit{Cause: placement.WrongDomain}
		}
		if hasRoom := misfit.OK() || misfit.Cause == placement.HeldForOthers; hasRoom && !n.Node().IsOpenTo(need, now) {
			misfit = placement.Misfit{Cause: placement.NodeClosed}
		}
		switch misfit.Cause {
		case 0:
			room, allowed := n.Copies(shape), shape.MostOn(n.Node())
			c.copies, c.keptApart = c.copies+min(room, allowed), c.keptApart || allowed < room
			continue
		case placement.HeldForOthers:
			var named []*placement.App
			for h := range n.Holds() {
				if !slices.Contains(named, h.App()) {
					named = append(named, h.App())
					c.holders[h.App()] = holding{h, c.holders[h.App()].nodes + 1}
				}
			}
			continue
		case placement.NoRoom, placement.NoDevice:
			c.subtractFree(n)
		}
		c.unfit[unfitKey{misfit.Cause, cmp.Or(misfit.Short.Name(), misfit.Detail)}]++
	}
	return c
}

func (c *census) subtractFree(n placement.NodeState) {
	if c.missing.IsZero() {
		return
	}
	amounts := make([]resources.Amount, c.missing.Len())
	for i := range amounts {
		amounts[i] = n.Free(c.missing.At(i).Name())
	}
	free, _ := resources.New(amounts...) // the names are those of a vector
	c.missing = c.missing.Excess(free)
}

func (c *census) reasons(d *placement.Draft, shape *placement.Shape) []Reason {
	var unfit, held []Reason
	for key, count := range c.unfit {
		unfit = append(unfit, Reason{Kind: NodesUnfit, Shape: shape, Cause: key.cause, Name: key.name, Count: count})
	}
	for holder, h := range c.holders {
		held = append(held, Reason{Kind: HeldForOthers, Shape: shape, Name: holder.ID(), Count: h.nodes})
	}
	mostFirst := func(a, b Reason) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(unfit, mostFirst)
	slices.SortFunc(held, mostFirst)
	if c.copies == 0 && c.missing.IsZero() && !shape.Demand().IsZero() {
		unfit = append(unfit, Reason{Kind: Fragmented, Shape: shape})
	}
	for _, r := range held[:min(len(held), maxHolders)] {
		unfit = append(unfit, withExpectedWait(r, d.View(), c.holders[d.View().App(r.Name)].one, d.Now()))
	}
	return unfit
}
