package berth

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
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

// Explain says why an app waits, by a dry run of its next turn.
// It looks at every node, so call it when asked, or on a Waiting decision.
//
// [NeverFits] follows the reasons that say what is lacking. It is not given while there are no nodes, or
// while one that is large enough is cordoned or has foreign runs. Where a constraint, Config.Set or the
// domain of a member's gang has a say, it is given only for a limit, or for a gang far larger than the
// cluster.
func (s *Scheduler) Explain(now time.Time, app string) (Explanation, error) {
	e := Explanation{App: app}
	err := s.question(now, func() error {
		asks, err := s.asksOf(app)
		if err == nil {
			e = s.explain(s.backlog.App(s.view.App(app)), asks)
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
		if ask := s.backlog.AskFor(t); ask != nil {
			asks := []*backlog.Ask{ask}
			if t.Group() != nil && ask.App.Gang != nil {
				asks = append(asks, ask.App.Gang)
			}
			e = s.explain(ask.App, asks)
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
func (s *Scheduler) firstPlan(asks []*backlog.Ask) (_ preempt.Plan, first *preempt.Miss) {
	for _, ask := range asks {
		t := s.newTurn(ask, nil, true)
		if !t.seeksRoom() {
			continue
		}
		if len(t.needs) == 0 { // it is far too large for the cluster
			first = cmp.Or(first, &preempt.Miss{Kind: preempt.NoVictims})
			continue
		}
		plan, miss := t.plan(s.preemption.Move, false)
		if miss != nil {
			plan, miss = t.plan(s.preemption.Plan, false)
		}
		if miss == nil {
			return plan, nil
		}
		first = cmp.Or(first, miss)
	}
	return preempt.Plan{}, first
}

// seeksRoom reports whether the ask has places to find, of which no earmark is taking care. A member's is its gang's to find.
func (t *turn) seeksRoom() bool {
	leftToItsGang := t.ask.Group != nil && t.ask.App.Gang != nil
	hasEarmark := t.own != nil && t.own.Kind() == placement.Earmark
	return len(t.missing) > 0 && !t.app.Paused() && !leftToItsGang && !hasEarmark
}

// asksOf returns an app's asks in turn order.
func (s *Scheduler) asksOf(id string) ([]*backlog.Ask, error) {
	handle := s.view.App(id)
	if handle == nil {
		return nil, &placement.InputError{What: "app", Name: id, Err: placement.ErrUnknown}
	}
	return s.backlog.InTurnOrder(s.backlog.App(handle).Asks), nil
}

func (s *Scheduler) explain(a *backlog.App, asks []*backlog.Ask) Explanation {
	e := Explanation{App: a.Handle.ID()}
	if state, ok := s.view.Gang(a.Handle); ok && state.Clock().Phase == placement.Broken {
		e.Reasons = []Reason{{Kind: GangFailed}}
		return e
	}
	var explained []backlog.Key
	for _, ask := range s.backlog.InTurnOrder(asks) {
		kind := backlog.Key{Shape: ask.Shape, Group: ask.Group}
		if len(explained) == maxExplained || slices.Contains(explained, kind) {
			continue
		}
		reasons := s.newTurn(ask, nil, true).reasons()
		if len(reasons) > 0 {
			explained = append(explained, kind)
		}
		for _, r := range reasons {
			if !slices.ContainsFunc(e.Reasons, func(old Reason) bool { return old.String() == r.String() }) {
				e.Reasons = append(e.Reasons, r)
			}
		}
	}
	return e
}

// reasons takes a dry turn, and reads off its verdict why the ask waits.
func (t *turn) reasons() (reasons []Reason) {
	v := t.take()
	if v.acted && !v.has(holdsOut) {
		return []Reason{{Kind: NotOffered}}
	}
	if v.has(awaitsVictims) { // then nothing else is in its way
		return []Reason{{Kind: AwaitingVictims}}
	}
	for _, w := range v.waitsFor {
		switch kind := whys[w.Why].reason; kind {
		case 0:
		case seeObstacles:
			reasons = append(reasons, t.obstacles(len(reasons) > 0)...)
		case BackingOff, TooEarly, AwaitingLocality, PreemptionDelayed:
			reasons = append(reasons, Reason{Kind: kind, Wait: w.Until.Sub(t.now)})
		case BehindEarlierApp:
			reasons = append(reasons, Reason{Kind: kind, Name: v.ahead.ID()})
		case AwaitingDomain:
			reasons = append(reasons, Reason{Kind: kind, Name: t.gang.Prefer[0], Wait: w.Until.Sub(t.now)})
		case Reserved:
			r := Reason{Kind: kind}
			if t.own.Node() != nil { // quota alone may yet have to wait for nodes
				r = withExpectedWait(r, t.view, t.own, t.now)
			}
			reasons = append(reasons, r)
		case AboveGuarantee:
			reasons = append(reasons, Reason{Kind: kind, Quota: v.miss.Queue.Quota(), Amount: v.miss.Excess})
		case NoVictims:
			reasons = append(reasons, t.whyNoVictims())
		case NeverFits:
			if why(w.Why) == aboveItsLimit || !nodesMayReturn(t.view, t.missing) {
				reasons = append(reasons, Reason{Kind: kind})
			}
		default:
			reasons = append(reasons, Reason{Kind: kind})
		}
	}
	return reasons
}

// obstacles returns the limits and the lack of room that are in the ask's way. If it finds none, and the ask has no other reason, it says why not.
func (t *turn) obstacles(hasAReason bool) (found []Reason) {
	t.trial(func(d *placement.Draft) bool {
		holds.Release(d, t.app, t.ask.Task, placement.Cancelled) // they are not in its own way
		found = t.obstaclesTo(d, t.missing)
		return false
	})
	mustFitWithItsGang := t.missing[0].Member() != nil && t.view.HoldCount(t.app, placement.Placeholder) > 0
	switch {
	case len(found) > 0 || hasAReason:
		return found
	case len(t.needs) > 1 || mustFitWithItsGang:
		return []Reason{{Kind: NotTogether, Name: firstConstraint(t.missing)}}
	case t.own == nil:
		return []Reason{{Kind: NotOffered}}
	}
	return nil
}

// firstConstraint names a rule or a constraint of some places, or is empty.
func firstConstraint(places []placement.Batch) string {
	for _, b := range places {
		if constraints := b.Shape().Constraints(); len(constraints) > 0 {
			return cmp.Or(constraints[0].Name, constraints[0].Key)
		}
	}
	return ""
}

func (t *turn) whyNoVictims() Reason {
	leaf, reason := t.ask.App.Queue.Pool, Reason{Kind: NoVictims}
	if !t.reserver.Possible(t.view, t.needs, t.emptySite()) { // no rule of preemption is what stands in the way
		return reason
	}
	if t.miss.ByFairShare {
		reason.Name = string(placement.FairShare)
	}
	if most := leaf.Queue().MaxVictimPriority(); most < math.MaxInt32 {
		reason.Quota, reason.Count = leaf.Quota(), int(most)
	}
	switch miss := t.miss; {
	case miss.Kind == preempt.AboveGuarantee:
		return Reason{Kind: AboveGuarantee, Quota: miss.Queue.Quota(), Amount: miss.Excess}
	case !miss.RetryAt.IsZero():
		return Reason{Kind: PreemptionDelayed, Wait: max(miss.RetryAt.Sub(t.now), t.claimAt.Sub(t.now))}
	case miss.Queue != nil:
		return Reason{Kind: VictimsProtected, Quota: miss.Queue.Quota()}
	}
	return reason
}
