package berth

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/turn"
	"github.com/berth-scheduler/berth/placement"
)

// A nap is how an ask goes to sleep: behind some gates, and until some time.
type nap struct {
	gates [3]*turn.Gate[*ask]
	count int
	until time.Time
	wait  waitSummary
	// blocked asks are those from which their leaf picks the one that reserves.
	blocked bool
	// searched says that a search for victims failed in this turn, and retryAt when it may not.
	searched bool
	retryAt  time.Time
}

func (n *nap) behind(g *gate) {
	n.gates[n.count] = &g.Gate
	n.count++
}

func (n *nap) atMostUntil(t time.Time) { n.until = earlier(n.until, t) }

// earlier returns the earlier of two times, where the zero time is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (s *Scheduler) sleep(a *ask, n *nap) {
	s.backlog.order.Sleep(&a.node, n.gates[:n.count]...)
	s.timers.Set(&a.timer, n.until, a)
	s.flag(a, n.blocked)
	s.noteWait(a, n.wait)
}

// visit gives an ask its turn. That either changes the ledger or puts the ask to sleep.
func (s *Scheduler) visit(a *ask) {
	if a.isGang() {
		s.visitGang(a)
		return
	}
	// These are seldom in the processor's cache. Read together, they are fetched side by side.
	t, since, own := a.task, s.backlog.first(a).since, s.view.HoldOf(a.task)
	var n nap
	if a.alone != nil && s.backoffs[t].inForce(s.now) {
		n.until, n.wait.kind = s.backoffs[t].until, BackingOff
		s.sleep(a, &n)
		return
	}
	if a.app.gang != nil && s.visitMember(a, t) {
		return
	}
	if own != nil && s.useOwn(a, t, own) {
		return
	}
	furthest := placement.Anywhere
	if locality := t.Locality(); locality != nil {
		var remaining time.Duration
		if furthest, remaining = locality.Accepts(s.now.Sub(since)); remaining > 0 {
			n.until, n.wait.kind = s.now.Add(remaining), AwaitingLocality
		}
	}
	verdict, placed := s.place(a, t, furthest, own)
	if placed {
		return
	}
	n.wait.gate, n.wait.pool = verdict.kind, verdict.pool
	if verdict.kind == notThisPass || !n.until.IsZero() { // it is only being choosy
		n.behind(s.gates.get(verdict))
		if own != nil {
			n.atMostUntil(ifAfter(own.Deadline(), s.now))
		}
		s.sleep(a, &n)
		return
	}
	s.escalate(a, []placement.Need{{Task: t}}, since, own, verdict, &n)
}

// ifAfter returns t if it is after now, and else the zero time.
func ifAfter(t, now time.Time) time.Time {
	if t.After(now) {
		return t
	}
	return time.Time{}
}

// visitMember reports whether its gang's rules have settled the turn of a task.
func (s *Scheduler) visitMember(a *ask, t *placement.Task) bool {
	state, _ := s.view.Gang(t.App())
	var n nap
	switch phase := state.Clock().Phase; {
	case phase == placement.Broken:
	case t.Group() == nil || phase == placement.Lapsed:
		return false
	case (state.Started() || state.Secured()) && hasPlaceholder(state.Progress(t.Group())):
		underWay := state.Started()
		if s.apply(func(d *placement.Draft) { s.replacePlaceholders(d, a, underWay) }) {
			return true
		}
		// Its placeholder is too small. Once it has waited as long as any work that reserves, its gang seeks a larger place.
		giveUpAt := s.backlog.first(a).since.Add(min(s.reserveAfter, s.reserveFor))
		if s.now.Before(giveUpAt) {
			n.until = giveUpAt
		} else if s.apply(func(d *placement.Draft) { gang.ReleaseOutgrown(d, t.App(), s.present, s.set) }) {
			s.holdWasOfNoUse(a)
			return true
		}
		n.behind(s.gates.get(mixedGate(placement.Need{Task: t})))
		n.wait.gate = anyRoom
	case state.Secured() || state.Started() && t.App().Gang().StartOnly:
		return false
	}
	if s.ownHold(a) != nil { // it could not use that now, and its gang may need the room
		s.giveUp(a, placement.Cancelled)
		return true
	}
	s.sleep(a, &n) // settleGang wakes it
	return true
}

// replacePlaceholders starts as many of an ask's members as have placeholders. The room is theirs, so they need no turn each.
func (s *Scheduler) replacePlaceholders(d *placement.Draft, a *ask, underWay bool) {
	for i := a.head; underWay && i != none && gang.Replace(d, s.backlog.at(i).task, s.set); {
		i = s.backlog.at(i).next
	}
	if d.Mark() == 0 { // whether the gang may get under way depends on all its members
		gang.ReplaceAll(d, a.app.handle, s.present, s.set)
	}
}

func hasPlaceholder(p placement.Progress) bool { return p.Held > p.Tentative }

// mixedGate is for an ask whose verdict nobody shares.
func mixedGate(needs ...placement.Need) gateKey {
	if slices.ContainsFunc(needs, constrained) {
		return gateKey{kind: anyChange}
	}
	return gateKey{kind: anyRoom}
}

// useOwn starts a task on its own hold, or gives up one that is ready and yet of no use.
func (s *Scheduler) useOwn(a *ask, t *placement.Task, h *placement.Hold) (done bool) {
	if h.Node() == nil {
		return false
	}
	// Other devices of the node may be free before its own, and the hold itself may be what a constraint objects to.
	ready := s.view.Ready(h)
	if (ready.OK() || len(h.Devices()) > 0) && s.try(func(d *placement.Draft) bool { return d.Place(t, h.Node()) == nil }) ||
		len(t.Shape().Constraints()) > 0 && s.try(func(d *placement.Draft) bool {
			return d.Release(h, placement.Cancelled) == nil && placeIn(d, t, seat.Near(s.view, t, s.set))
		}) {
		return true
	}
	if !ready.OK() {
		return false
	}
	// A constraint says no. It may be about a victim that is still leaving.
	for _, v := range s.victims {
		if eviction, _ := v.run.Eviction(); eviction.For == t.App().ID() {
			return false
		}
	}
	s.holdWasOfNoUse(a)
	s.giveUp(a, placement.Lost)
	return true
}

// holdWasOfNoUse keeps an ask from evicting or reserving again at once, for room that it then could not take.
func (s *Scheduler) holdWasOfNoUse(a *ask) {
	a.claimBackoff = a.claimBackoff.again(s.now)
	a.app.mayReserveAt, a.app.pause = a.claimBackoff.until, a.claimBackoff.delay
}

// escalate is the rest of the turn of an ask that cannot be placed: it evicts,
// or reserves, or sleeps behind its verdict. It may have a hold of its own.
func (s *Scheduler) escalate(a *ask, needs []placement.Need, since time.Time, own *placement.Hold, verdict gateKey, n *nap) {
	if own != nil {
		dropped, again := s.dropIfStale(a, own)
		if dropped {
			return
		}
		n.atMostUntil(again)
		n.wait.hold = own.Kind()
	}
	var keys []gateKey
	if own == nil || own.Kind() != placement.Earmark {
		key, claimed := s.claim(a, needs, since, own, n)
		if claimed {
			return
		}
		other, reserved := s.reserve(a, needs, since, own, n)
		if reserved {
			return
		}
		keys = []gateKey{key, other}
	}
	n.behind(s.gates.get(verdict))
	for _, key := range keys {
		if key.kind != 0 && key != verdict {
			g := s.gates.get(key)
			if n.behind(g); key.kind.followsSearch() && n.searched {
				s.timers.Set(&g.timer, n.retryAt, g)
			}
		}
	}
	s.sleep(a, n)
}
