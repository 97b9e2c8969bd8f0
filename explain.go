package berth

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// maxExplained is for how many different kinds of an app's tasks reasons are given.
const maxExplained = 4

// question locks the Scheduler while something is asked about a time, which it then forgets.
func (s *Scheduler) question(now time.Time, answer func() error) error {
	s.lock()
	defer s.mu.Unlock()
	if err := checkTime(now); err != nil {
		return err
	}
	s.settle()
	defer func(before time.Time) { s.now = before }(s.now)
	s.now = s.orNow(now)
	return answer()
}

// Explain says why an app waits, through the same checks as the real decision.
// It looks at every node, so call it when asked, or on a Waiting decision.
func (s *Scheduler) Explain(now time.Time, app string) (Explanation, error) {
	e := Explanation{App: app}
	err := s.question(now, func() error {
		asks, err := s.asksOf(app)
		if err == nil {
			e = s.explain(s.backlog.app(s.view.App(app)), asks)
		}
		return err
	})
	return e, err
}

// ExplainTask is [Scheduler.Explain] for one task, or for its gang if it waits for that.
func (s *Scheduler) ExplainTask(now time.Time, app, task string) (Explanation, error) {
	e := Explanation{App: app}
	err := s.question(now, func() error {
		t := s.ledger.Task(app, task)
		if t == nil {
			return &placement.InputError{What: "task", Name: task, Err: placement.ErrUnknown}
		}
		if w := s.backlog.waiter(t); w != nil {
			asks := []*ask{w.ask}
			if g := w.ask.app.gang; t.Group() != nil && g.ask != nil {
				asks = append(asks, g.ask)
			}
			e = s.explain(w.ask.app, asks)
		}
		return nil
	})
	return e, err
}

// WhatIf returns the plan that an app would carry out if its turn came now and
// its preemption delay had passed, or else why preemption cannot help. It
// changes nothing. The plan is empty if the app has nothing to evict for.
func (s *Scheduler) WhatIf(now time.Time, app string) (plan preempt.Plan, miss *preempt.Miss, err error) {
	err = s.question(now, func() error {
		asks, err := s.asksOf(app)
		plan, miss = s.firstPlan(asks)
		return err
	})
	return plan, miss, err
}

// firstPlan returns the plan of the first ask that has one, or else the first miss.
func (s *Scheduler) firstPlan(asks []*ask) (_ preempt.Plan, first *preempt.Miss) {
	for _, a := range asks {
		needs := s.needsOf(a)
		if len(needs) == 0 && len(s.batchesOf(a)) > 0 { // it is far too large for the cluster
			first = cmp.Or(first, &preempt.Miss{Kind: preempt.NoVictims})
		}
		if own := s.ownHold(a); len(needs) == 0 || own != nil && own.Kind() == placement.Earmark {
			continue
		}
		s.preemption.NewRound()
		plan, miss := s.plan(a, needs, false)
		if miss == nil {
			return plan, nil
		}
		first = cmp.Or(first, miss)
	}
	return preempt.Plan{}, first
}

// asksOf returns an app's asks in turn order.
func (s *Scheduler) asksOf(id string) ([]*ask, error) {
	handle := s.view.App(id)
	if handle == nil {
		return nil, &placement.InputError{What: "app", Name: id, Err: placement.ErrUnknown}
	}
	return inTurnOrder(s.backlog.app(handle).asks), nil
}

func inTurnOrder(asks []*ask) []*ask {
	return slices.SortedFunc(slices.Values(asks), func(a, b *ask) int {
		return cmp.Or(cmp.Compare(b.node.Priority, a.node.Priority), a.node.Arrival.Compare(b.node.Arrival))
	})
}

func (a *ask) queue() *queue.Queue { return a.app.queue.pool.Queue() }

func (s *Scheduler) explain(a *app, asks []*ask) Explanation {
	e := Explanation{App: a.handle.ID()}
	if state, ok := s.view.Gang(a.handle); ok && state.Clock().Phase == placement.Broken {
		e.Reasons = []Reason{{Kind: GangFailed}}
		return e
	}
	var seen []askKey
	for _, ask := range inTurnOrder(asks) {
		key := askKey{shape: ask.shape, group: ask.group}
		if len(seen) == maxExplained || slices.Contains(seen, key) {
			continue
		}
		reasons := s.reasons(ask)
		if len(reasons) > 0 {
			seen = append(seen, key)
		}
		for _, r := range reasons {
			if !slices.ContainsFunc(e.Reasons, func(old Reason) bool { return old.String() == r.String() }) {
				e.Reasons = append(e.Reasons, r)
			}
		}
	}
	return e
}

// notReady reports whether a gang has all its placeholders, and cannot open because some are not ready.
func (s *Scheduler) notReady(a *app) bool {
	state, _ := s.view.Gang(a.handle)
	return state.Secured() && !state.Started() && !gang.Complete(s.view, a.handle)
}

func (s *Scheduler) reasons(a *ask) (reasons []Reason) {
	var since time.Time
	if a.isGang() {
		if since = s.gangSince(a); gang.Leaving(s.view, a.app.handle) {
			return []Reason{{Kind: GangLeaving}}
		}
	} else {
		w := s.backlog.first(a)
		if since = w.since; !s.present(w.task) {
			return []Reason{{Kind: BackingOff, Wait: min(s.backoffs[w.task].until.Sub(s.now), s.backoffs[w.task].delay)}}
		}
		if a.group != nil && s.notReady(a.app) {
			return []Reason{{Kind: NotReady}}
		}
		if locality := w.task.Locality(); locality != nil {
			if _, remaining := locality.Accepts(s.now.Sub(since)); remaining > 0 {
				reasons = append(reasons, Reason{Kind: AwaitingLocality, Wait: remaining})
			}
		}
	}
	missing, needs, own := s.batchesOf(a), s.needsOf(a), s.ownHold(a)
	if len(missing) == 0 {
		return nil
	}
	if own != nil && own.Kind() == placement.Earmark {
		return []Reason{{Kind: AwaitingVictims}}
	}
	var obstacles []Reason
	s.try(func(d *placement.Draft) bool {
		s.releaseOwn(d, a, placement.Cancelled) // they are not in its own way
		obstacles = obstaclesTo(d, missing)
		return false
	})
	switch {
	case len(obstacles) > 0:
	case len(needs) > 1 && a.wait.gate != 0:
		obstacles = []Reason{{Kind: NotTogether}}
	case len(reasons) > 0:
		return reasons
	case own == nil:
		return []Reason{{Kind: NotOffered}}
	}
	reasons = append(reasons, obstacles...)
	if own != nil {
		outlook := s.view.Outlook(a.app.handle, placement.Reservation)
		r := Reason{Kind: Reserved}
		// A reservation of quota alone may yet have to wait for nodes.
		if own.Node() != nil && outlook.Undeclared == 0 && !outlook.Until.IsZero() {
			r.Expected, r.Wait = true, max(outlook.Until.Sub(s.now), 0)
		}
		reasons = append(reasons, r)
	}
	return append(reasons, s.whyNotPreempt(a, needs, since)...)
}

func (s *Scheduler) whyNotPreempt(a *ask, needs []placement.Need, since time.Time) []Reason {
	at, ok := s.claimAt(a, earlier(since, s.now))
	switch {
	case !ok && a.neverPreempts && a.app.queue.canClaim:
		return []Reason{{Kind: NoGround}}
	case !ok:
		return nil
	case len(needs) == 0:
		return []Reason{{Kind: NoVictims}}
	}
	s.preemption.NewRound()
	_, miss := s.plan(a, needs, false)
	switch {
	case miss == nil && s.now.Before(at):
		return []Reason{{Kind: PreemptionDelayed, Wait: at.Sub(s.now)}}
	case miss == nil:
		return nil
	case miss.Kind == preempt.NoGround:
		return []Reason{{Kind: NoGround}}
	case miss.Kind == preempt.AboveGuarantee:
		return []Reason{{Kind: AboveGuarantee, Quota: miss.Queue.Quota(), Amount: miss.Excess}}
	case !s.reserver.Possible(s.view, needs): // neither time nor protection is what stands in the way
	case !miss.RetryAt.IsZero():
		return []Reason{{Kind: PreemptionDelayed, Wait: max(miss.RetryAt.Sub(s.now), at.Sub(s.now))}}
	case miss.Queue != nil:
		return []Reason{{Kind: VictimsProtected, Quota: miss.Queue.Quota()}}
	}
	return []Reason{{Kind: NoVictims}}
}
