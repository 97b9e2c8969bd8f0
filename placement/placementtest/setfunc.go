package placementtest

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// CheckSetFunc returns the first fault that it finds in a function for a Scheduler's SetFor. It asks
// about each kind of task in each kind of app, and about a gang of them, after waits of up to years.
//
// Beside the rules for every plug-in, an answer must not change before its holdOut ends, and a final
// one never. Two sets are taken to be the same if they offer the same nodes. Each set must pass
// [CheckSet], though it may be empty. The check is vacuous if no set ever offers a node, or if
// the function never holds out and always offers what the request's set does.
func CheckSetFunc(newFunc func() placement.SetFunc, options Options) error {
	if newFunc == nil {
		return nilFunction()
	}
	t := setFuncTrial{subject: subject{"set function", options.withDefaults()}, newFunc: newFunc}
	if err := t.run(); err != nil {
		return err
	}
	for _, first := range t.distinct {
		if err := t.checkSet(first); err != nil {
			return err
		}
	}
	switch {
	case !t.offered:
		return vacuous("no set of the function offered a node")
	case !t.chose:
		return vacuous("the function never held out, and never differed from the request's set")
	}
	return nil
}

// A setFuncTrial checks the function itself, and collects the sets that it returns.
type setFuncTrial struct {
	subject
	newFunc func() placement.SetFunc

	history *history
	// states are those on which sets are compared.
	states   []*state
	veteran  placement.SetFunc // is asked everything
	replies  []reply           // as they were first given
	distinct []reply           // the first with each set, for each request
	// What has been seen: a node, and an answer that is not the request's.
	offered, chose bool
}

func (t *setFuncTrial) run() (err error) {
	defer t.report(&err)
	if t.history, err = newHistory(t.options); err != nil {
		return badOptions(err)
	}
	requests, err := t.history.submitRequests()
	if err != nil {
		return badOptions(err)
	}
	if err := t.sampleStates(); err != nil {
		return badOptions(err)
	}
	if t.veteran = t.newFunc(); t.veteran == nil {
		return nilFunction()
	}
	for _, r := range requests {
		t.follow(r)
	}
	for _, first := range shuffled(t.history.random, t.replies) {
		t.compare(t.ask(t.veteran, first.request))
	}
	shared := t.newFunc()
	return atOnce(t.subject, t.history.random, t.replies, func(alone reply) {
		if got := t.ask(shared, alone.request); !got.equals(alone) {
			t.fail(got.request, "is not safe for concurrent use", alone.contrast("asked alone, it", got, "asked by several goroutines, it")...)
		}
	})
}

func (t *setFuncTrial) sampleStates() error {
	const samples = 6
	h := t.history
	t.states = []*state{h.state}
	for h.step < t.options.Steps {
		if err := h.advance(); err != nil {
			return err
		}
		if h.step%max(t.options.Steps/samples, 1) == 0 {
			t.states = append(t.states, h.state)
		}
	}
	return nil
}

// follow asks about one request as its wait grows, and holds each answer to its promise.
func (t *setFuncTrial) follow(r request) {
	unchosen := t.ask(func(placement.Request) (placement.Set, time.Duration) { return nil, 0 }, r)
	replies := overTime(func(waited time.Duration) reply {
		r.Waited = waited
		got := t.ask(t.veteran, r)
		t.compare(got)
		return got
	})
	for i, first := range replies {
		for _, later := range replies[i+1:] {
			if verdict := first.brokenBy(later); verdict != "" {
				t.requireDeterminism(first.request)
				t.differs(later.request, verdict, first.contrast("it", later, "it")...)
			}
		}
		if !slices.ContainsFunc(replies[:i], first.sameSet) {
			t.distinct = append(t.distinct, first)
		}
		t.chose = t.chose || !first.equals(unchosen)
	}
	t.replies = append(t.replies, replies...)
}

// ask calls a function, and describes its set by what that offers in the sampled states.
func (t *setFuncTrial) ask(f placement.SetFunc, r request) reply {
	set, holdOut := r.putTo(f, t.states[0])
	got := reply{request: r, holdOut: holdOut}
	for _, s := range t.states {
		for _, shape := range r.shapes {
			q := &question{state: s, shape: shape, about: r.String()}
			q.answer = q.ask(set, s.View())
			if t.options.Learns { // the order may then depend on what was asked before
				q.answer = slices.Compact(slices.Sorted(slices.Values(q.answer)))
			}
			got.offers = append(got.offers, q)
		}
	}
	return got
}

// compare checks the veteran's answer.
func (t *setFuncTrial) compare(got reply) {
	if want := t.ask(t.newFunc(), got.request); !want.equals(got) {
		t.differs(got.request, "is not pure", want.contrast("a new one", got, "one that was asked before")...)
	}
}

// differs reports two answers that should be equal, unless chance explains them.
func (t *setFuncTrial) differs(r request, verdict string, details ...string) {
	t.requireDeterminism(r)
	t.fail(r, verdict, details...)
}

func (t *setFuncTrial) requireDeterminism(r request) {
	first := t.ask(t.newFunc(), r)
	for range determinismTries {
		if other := t.ask(t.newFunc(), r); !first.equals(other) {
			t.fail(r, "is not deterministic", first.contrast("a new one", other, "another new one")...)
		}
	}
}

func (t *setFuncTrial) fail(r request, verdict string, details ...string) {
	(&question{state: t.states[0], about: r.String()}).fail(verdict, details...)
}

// checkSet puts the set of a reply through the trial of a set. That has a ledger of its own, and so submits the request again.
func (t *setFuncTrial) checkSet(first reply) error {
	var r request
	inner := trial{subject: subject{"set function's set", t.options}, about: first.String()}
	inner.prepare = func(h *history) error {
		requests, err := h.submitRequests()
		if err != nil {
			return err
		}
		r = requests[first.index]
		r.Waited, h.shapes = first.Waited, r.shapes
		return nil
	}
	inner.newSet = func() placement.Set {
		set, _ := r.putTo(t.newFunc(), inner.history.state)
		return set
	}
	inner.inspect = func(q *question, _ placement.Set) { t.offered = t.offered || len(q.answer) > 0 }
	return inner.run()
}

// putTo asks a function, and reads its answer as a Scheduler does.
func (r request) putTo(f placement.SetFunc, at *state) (placement.Set, time.Duration) {
	q := &question{state: at, about: r.String()}
	defer q.blame()
	r.Set = placement.AllNodes(placement.Pack())
	set, holdOut := f(r.Request)
	if set == nil {
		set = r.Set
	}
	if err := placement.Validate(set); err != nil {
		q.fail("returns a set that is not valid", err.Error())
	}
	return set, max(holdOut, 0)
}
