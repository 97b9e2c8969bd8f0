package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// changes collects what has happened since the indexes were last settled.
type changes struct {
	apps   []*app
	losses []*gangTurn
	queues []*queueTurn // those whose right to reserve may have passed on
	waits  []*app       // those that wait for another reason
	// freed nodes have more room, and filled ones less. The lists are kept only while someone waits to hear.
	freed, filled []*placement.Node
	holds         []*placement.Hold        // new ones
	overLimit     []*placement.Hold        // those that wait for quota
	charged       map[*placement.Pool]bool // the limits that have less room; only for Waiting decisions
	room          bool                     // a run or a hold has ended
	overdrawn     bool                     // a run was charged without regard to limits
	resized       bool                     // the cluster's capacity differs
	cluster       uint64                   // counts the calls of reshaped, and reloads
	ends          uint64                   // counts the runs that have ended
}

func (s *Scheduler) touch(a *app) *app {
	if !a.touched {
		a.touched = true
		s.changes.apps = append(s.changes.apps, a)
	}
	return a
}

// observe turns each change of the ledger into a decision, and notes what it may affect.
func (s *Scheduler) observe(c placement.Change) {
	if s.ledger == nil { // Restore could not keep a hold
		s.decide(Decision{Kind: Released, App: c.App, Hold: c.Hold, Cause: c.Cause})
		return
	}
	a := s.touch(s.backlog.app(c.App))
	s.gates.changed = true
	switch c.Kind {
	case placement.RunStarted:
		s.started(a, c)
	case placement.RunAdopted:
		s.decide(Decision{Kind: Updated, App: c.App, Run: c.Run})
		s.dequeue(c.Run.Task())
		s.fill(a, c.Run.Node())
		s.reshaped(c.Run.Node())
		s.changes.overdrawn = true
	case placement.RunEnded:
		s.ended(a, c)
	case placement.RunEvicted:
		s.stats.Evictions++
		s.decide(Decision{Kind: Evict, App: c.App, Run: c.Run})
		s.watchVictim(c.Run)
		s.dropped(a)
	case placement.RunResized, placement.EvictionCancelled:
		s.decide(Decision{Kind: Updated, App: c.App, Run: c.Run})
		s.watchVictim(c.Run)
		s.dropped(a)
		s.reshaped(c.Run.Node())
		s.changes.overdrawn = true
	case placement.RunRewound:
		s.decide(Decision{Kind: Updated, App: c.App, Run: c.Run})
		s.forgetVictim(c.Run.ID())
		s.watchVictim(c.Run)
	case placement.HoldUpdated:
		s.decide(Decision{Kind: Updated, App: c.App, Hold: c.Hold})
	case placement.HoldMade:
		s.stats.Holds++
		if c.Hold.Kind() == placement.Reservation {
			s.stats.Reservations++
		}
		s.decide(Decision{Kind: Held, App: c.App, Hold: c.Hold})
		s.watchHold(c.Hold)
		s.fill(a, c.Hold.Node())
	case placement.HoldPromoted:
		s.decide(Decision{Kind: Updated, App: c.App, Hold: c.Hold})
		s.dropped(a)
	case placement.HoldEnded:
		s.decide(Decision{Kind: Released, App: c.App, Hold: c.Hold, Cause: c.Cause})
		delete(s.unready, c.Hold.ID())
		s.wakeOwner(c.Hold)
		s.free(a, c.Hold.Node())
	}
	if a.gang != nil {
		s.observeGang(a.gang, c)
	}
}

func (s *Scheduler) started(a *app, c placement.Change) {
	t := c.Run.Task()
	s.stats.Starts++
	s.decide(Decision{Kind: Start, App: c.App, Run: c.Run, Hold: c.Hold})
	s.dequeue(t)
	s.fill(a, c.Run.Node())
	if t.Locality() != nil {
		counts := &s.stats.Locality
		counts.Asked++
		*[...]*uint64{&counts.OnNode, &counts.InRack, &counts.Anywhere}[t.Locality().Nearness(s.view, c.Run.Node())]++
	}
}

func (s *Scheduler) ended(a *app, c placement.Change) {
	t, id := c.Run.Task(), c.Run.ID()
	s.stats.Ends++
	s.changes.ends++
	if id != s.reported {
		s.decide(Decision{Kind: Ended, App: c.App, Run: c.Run, Cause: c.Cause})
	}
	s.forgetVictim(id)
	delete(s.spared, id)
	pending := s.view.Pending(t)
	if c.Cause == placement.Refused {
		s.stats.Refusals++
	}
	if c.Cause == placement.Refused && pending {
		s.backoffs[t] = s.backoffs[t].again(s.now)
	} else {
		delete(s.backoffs, t)
	}
	if pending {
		s.enqueue(a, t, s.now)
	}
	s.free(a, c.Run.Node())
}

// fill notes that an app has taken room on a node, which may be nil.
func (s *Scheduler) fill(a *app, n *placement.Node) {
	if n != nil && len(s.gates.onRule) > 0 {
		s.changes.filled = noted(s.changes.filled, n)
	}
	if s.reportWaits {
		s.noteLimits(a)
	}
	if a.capped { // it runs now, so the cap no longer holds back its other asks
		a.capped = false
		s.rouse(a)
	}
}

// free notes that an app has given up room on a node, which may be nil.
func (s *Scheduler) free(a *app, n *placement.Node) {
	if s.changes.room = true; n != nil {
		s.changes.freed = noted(s.changes.freed, n)
	}
	s.dropped(a)
}

// dropped notes that an app counts for less in its pools.
func (s *Scheduler) dropped(a *app) {
	s.gates.loosened = true
	if len(s.gates.onPoolDrop) > 0 {
		for _, pool := range a.pools {
			s.gates.openAll(s.gates.onPoolDrop[pool])
		}
	}
}

// reshaped notes a change to a node, which may be nil, or to its runs, that no fit has checked.
func (s *Scheduler) reshaped(n *placement.Node) {
	if n != nil {
		s.changes.freed = noted(s.changes.freed, n)
		s.changes.room, s.gates.changed, s.gates.loosened = true, true, true
		s.changes.cluster++
		s.gates.openAll(&s.gates.onCluster)
	}
}

func noted(nodes []*placement.Node, n *placement.Node) []*placement.Node {
	if len(nodes) > 0 && nodes[len(nodes)-1] == n {
		return nodes
	}
	return append(nodes, n)
}

// settle brings the indexes up to date with the changes, and wakes whom they concern.
func (s *Scheduler) settle() {
	c := &s.changes
	s.applyGangRules()
	if c.resized { // shares are measured against the cluster
		c.resized = false
		for _, a := range s.backlog.apps {
			if a != nil {
				s.touch(a)
			}
			if a != nil && a.gang != nil { // and so is which of its members are the largest
				a.gang.missing = nil
			}
		}
	}
	for _, a := range c.apps {
		s.settleApp(a)
	}
	c.apps = emptied(c.apps)
	if c.room || len(c.filled)+len(c.holds) > 0 {
		s.settleNodes()
	}
	if len(s.gates.hoping) > 0 {
		s.gates.closeHopeless(s.view)
	}
	for _, q := range c.queues {
		s.elect(q)
	}
	c.queues = emptied(c.queues)
}

func (s *Scheduler) settleApp(a *app) {
	if !a.removed {
		s.setReserving(a, s.view.HoldCount(a.handle, placement.Reservation) > 0)
		if a.gang != nil {
			s.settleGang(a.gang)
		}
	}
	a.touched = false
	s.rerank(a)
	s.callElection(a.queue)
}

func (s *Scheduler) settleNodes() {
	c := &s.changes
	for _, h := range c.holds {
		s.checkHold(h)
	}
	for _, n := range c.freed {
		for _, g := range s.gates.onFit {
			s.gates.offer(g, s.view, n)
		}
		s.checkHoldsOn(n)
	}
	for _, g := range s.gates.onRule {
		for _, n := range slices.Concat(c.freed, c.filled) {
			s.gates.offerScope(g, s.view, n)
		}
	}
	if c.overdrawn {
		c.overdrawn = false
		s.wakeOverdrawn()
	}
	if c.room {
		s.gates.openAll(&s.gates.onRoom)
		s.checkHoldsOverLimit()
	}
	c.holds, c.freed, c.filled, c.room = emptied(c.holds), emptied(c.freed), emptied(c.filled), false
}

// emptied keeps the memory of a short list for its next use.
func emptied[T any](list []*T) []*T {
	if cap(list) > 256 {
		return nil
	}
	clear(list)
	return list[:0]
}
