package preempt

import (
	"iter"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
)

// countsOnOthersVictims reports whether the plan that begins at a mark needs room or quota which runs are leaving
// that the claimant could not have evicted. Such a victim keeps its seniority, and may want that room back.
func (s *search) countsOnOthersVictims(start placement.Mark) bool {
	for c := range s.d.Changes(start) {
		if c.Kind != placement.HoldMade {
			continue
		}
		n, _ := s.soon.State(c.Hold.Node())
		if s.needsOthersRoom(n, c.Hold.Shape()) {
			return true
		}
	}
	return slices.ContainsFunc(s.soon.PoolsOf(s.grounds.app), s.needsOthersQuota)
}

// nodeBeingLeft returns the node of a plan that has one place and no victim, if it needs the room of others' victims there. Otherwise it is nil.
func (s *search) nodeBeingLeft() *placement.Node {
	if len(s.taken) > 0 || len(s.seats) != 1 {
		return nil
	}
	h := s.seats[0].hold
	if n, _ := s.soon.State(h.Node()); s.needsOthersRoom(n, h.Shape()) {
		return n.Node()
	}
	return nil
}

// leftByOthers returns how much of each of a shape's resources is being left on a node by runs that the claimant
// could not have evicted, beyond what others have earmarked. It returns nil if there is none of any.
func (s *search) leftByOthers(soon placement.NodeState, shape *placement.Shape) (left []int64) {
	now, _ := s.d.View().State(soon.Node())
	leavers := s.leaversAmong(now.Runs(), make([]*placement.Run, 0, 16))
	if s.unclaimed(leavers, soon, shape) == nil { // each victim mostly has an earmark on its room, and grounds are dear
		return nil
	}
	return s.unclaimed(s.withoutGround(leavers), soon, shape)
}

// unclaimed is leftByOthers for some of a node's victims.
func (s *search) unclaimed(victims []*placement.Run, soon placement.NodeState, shape *placement.Shape) (left []int64) {
	demand := shape.Demand()
	for i := 0; i < demand.Len() && len(victims) > 0; i++ {
		name := demand.At(i).Name()
		amount, each := useOf(victims, name), meter{resource: name}
		for h := range soon.Holds() {
			if h.Kind() == placement.Earmark && !s.hasMade(h) {
				amount -= each.of(h.Shape())
			}
		}
		if amount > 0 {
			amount -= s.takenOver(name, func(h *placement.Hold) bool { return h.Node().Index() == soon.Node().Index() })
		}
		if amount > 0 {
			if left == nil {
				left = make([]int64, demand.Len())
			}
			left[i] = amount
		}
	}
	return left
}

func (s *search) hasMade(h *placement.Hold) bool {
	return h.App() == s.grounds.app && h.ID() > s.latestHold
}

// needsOthersRoom reports whether a node that has an earmark of a shape would be overfull without what others' victims leave.
func (s *search) needsOthersRoom(soon placement.NodeState, shape *placement.Shape) bool {
	for i, amount := range s.leftByOthers(soon, shape) {
		if amount > units.Raw(soon.Free(shape.Demand().At(i).Name())) {
			return true
		}
	}
	return false
}

func (s *search) needsOthersQuota(pool *placement.Pool) bool {
	limit, v := pool.Quota().Max, s.d.View()
	for i := range limit.Len() {
		name, most := limit.At(i).Name(), units.Raw(limit.At(i))
		asked := askedOf(s.claim.Needs, name)
		if asked == 0 || units.Raw(v.Taken(pool, name)) <= most {
			continue
		}
		// Others' earmarks lie on what their victims leave. The sums do not tell them from placeholders, which errs towards the claimant.
		usage := v.PoolUsage(pool)
		othersHolds := units.Raw(usage.Held.Get(name)) - units.Raw(usage.Reserved.Get(name)) - asked
		othersHolds += s.takenOver(name, func(h *placement.Hold) bool { return slices.Contains(v.PoolsOf(h.App()), pool) })
		if spare := most - units.Raw(s.soon.Taken(pool, name)) + othersHolds; useOf(s.withoutGround(s.leaversAmong(v.Ending(pool), nil)), name) > spare {
			return true
		}
	}
	return false
}

// leaversAmong appends those of the runs that are leaving for someone else.
func (s *search) leaversAmong(runs iter.Seq[*placement.Run], leavers []*placement.Run) []*placement.Run {
	for r := range runs {
		if _, leaving := r.Eviction(); leaving && !r.Stuck() && !s.d.HasEvicted(r, s.start) {
			leavers = append(leavers, r)
		}
	}
	return leavers
}

// withoutGround keeps those of some leavers that the claimant would have had no ground against.
func (s *search) withoutGround(leavers []*placement.Run) []*placement.Run {
	var last *placement.Task // a node's victims are mostly alike
	hadGround := false
	return slices.DeleteFunc(leavers, func(r *placement.Run) bool {
		if t := r.Task(); last == nil || t.App() != last.App() || t.Priority() != last.Priority() {
			last, hadGround = t, s.couldHaveTaken(r)
		}
		return hadGround
	})
}

// noteWhatSparesLeavers notes the guarantees that would have saved a node's victims from the claimant.
func (s *search) noteWhatSparesLeavers(n *placement.Node) {
	g, counted := s.grounds, s.soon.Assume(placement.NoReservations)
	g.scope = s.widest
	now, _ := s.d.View().State(n)
	for _, r := range s.withoutGround(s.leaversAmong(now.Runs(), nil)) {
		for resource := range askedFor(s.claim.Needs) {
			_, within := g.against(counted, counted.PoolsOf(r.Task().App())[0], contest{resource}, nil)
			s.guarded.note(counted, placement.NoReservations, within, contest{resource})
		}
	}
}

func (s *search) couldHaveTaken(r *placement.Run) bool {
	counted := s.soon.Assume(placement.NoReservations) // as if it still ran
	queue := counted.PoolsOf(r.Task().App())[0]
	g := s.grounds
	g.scope = s.widest
	for resource := range askedFor(s.claim.Needs) {
		if g.couldTake(counted, queue, r.Task().Priority(), resource, nil) {
			return true
		}
	}
	return false
}

// takenOver returns how much of a resource the earmarks had that the plan takes over, of those that counts picks.
// The claimant inherits their victims.
func (s *search) takenOver(resource string, counts func(*placement.Hold) bool) (sum int64) {
	for c := range s.d.Changes(s.start) {
		if c.Kind == placement.HoldEnded && c.Hold.Kind() == placement.Earmark && c.Cause == placement.Evicted && counts(c.Hold) {
			sum += units.Raw(c.Hold.Shape().Demand().Get(resource))
		}
	}
	return sum
}
