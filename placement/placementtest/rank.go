package placementtest

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// CheckRankFunc returns the first fault that it finds in a function for a Scheduler's Rank. Beside
// the rules for every plug-in, an app's key must change only with its own tasks, runs and holds.
// The check is vacuous if every key is the same.
func CheckRankFunc(newFunc func() placement.RankFunc, options Options) error {
	if newFunc == nil {
		return nilFunction()
	}
	t := rankTrial{subject: subject{"rank", options.withDefaults()}, newFunc: newFunc, latest: map[*placement.App]ranking{}}
	if err := t.run(); err != nil {
		return err
	}
	if !slices.ContainsFunc(t.rankings, func(r ranking) bool { return r.key != t.rankings[0].key }) {
		return vacuous("the rank gave every app the same key")
	}
	return nil
}

// A ranking is an app's key in one state.
type ranking struct {
	*state
	app *placement.App
	key int64
}

type rankTrial struct {
	subject
	newFunc func() placement.RankFunc

	history  *history
	veteran  placement.RankFunc // is asked everything
	rankings []ranking          // as they were first given
	latest   map[*placement.App]ranking
}

func (t *rankTrial) run() (err error) {
	defer t.report(&err)
	if t.veteran = t.newFunc(); t.veteran == nil {
		return nilFunction()
	}
	if err := t.play(); err != nil {
		return badOptions(err)
	}
	for _, r := range shuffled(t.history.random, t.rankings) {
		t.compare(r, r.View(), r.ask(t.veteran, r.View()))
	}
	shared := t.newFunc()
	return atOnce(t.subject, t.history.random, t.rankings, func(alone ranking) {
		if got := alone.ask(shared, alone.View()); got != alone.key {
			alone.fail("is not safe for concurrent use", fmt.Sprint("asked alone, it answers: ", alone.key), fmt.Sprint("asked by several goroutines: ", got))
		}
	})
}

// play goes through the history, and asks about every app after each step.
func (t *rankTrial) play() (err error) {
	if t.history, err = newHistory(t.options); err != nil {
		return err
	}
	h := t.history
	standing := make([]*placement.App, len(t.options.Apps))
	for kind := range standing {
		if standing[kind], _, err = h.submitStanding(kind); err != nil {
			return err
		}
	}
	t.askAboutThePresent()
	for h.step < t.options.Steps {
		if err := h.advance(); err != nil {
			return err
		}
		t.askAboutThePresent()
		if err := h.stir(pick(h.random, standing)); err != nil {
			return err
		}
		t.askAboutThePresent()
	}
	return nil
}

func (t *rankTrial) askAboutThePresent() {
	v := t.history.ledger.View() // as a Scheduler's, it stays equal to itself while its state changes
	for app := range v.Apps() {
		r := ranking{state: t.history.state, app: app}
		r.key = r.ask(t.veteran, v)
		t.compare(r, v, r.key)
		if earlier, known := t.latest[app]; known && earlier.key != r.key && sameWork(app, earlier.View(), v) {
			t.differs(r, "depends on more than its app",
				fmt.Sprintf("its key went from %d to %d, though the app's tasks, runs and holds have not changed", earlier.key, r.key))
		}
		t.latest[app], t.rankings = r, append(t.rankings, r)
	}
}

// sameWork reports whether an app has the same tasks, runs and holds in two views. A run or a hold that changes gets a new handle.
func sameWork(app *placement.App, a, b placement.View) bool {
	return slices.Equal(slices.Collect(a.Tasks(app)), slices.Collect(b.Tasks(app))) &&
		slices.Equal(slices.Collect(a.Runs(app)), slices.Collect(b.Runs(app))) &&
		slices.Equal(a.Holds(app), b.Holds(app))
}

// compare checks the veteran's answer.
func (t *rankTrial) compare(r ranking, v placement.View, got int64) {
	if want := r.ask(t.newFunc(), v); want != got {
		t.differs(r, "is not pure", fmt.Sprint("a new one answers: ", want), fmt.Sprint("one that was asked before: ", got))
	}
}

// differs reports two keys that should be equal, unless chance explains them.
func (t *rankTrial) differs(r ranking, verdict string, details ...string) {
	first := r.ask(t.newFunc(), r.View())
	for range determinismTries {
		if other := r.ask(t.newFunc(), r.View()); other != first {
			r.fail("is not deterministic", fmt.Sprint("a new one answers: ", first), fmt.Sprint("another new one: ", other))
		}
	}
	r.fail(verdict, details...)
}

func (r ranking) question() *question {
	return &question{state: r.state, about: `the app "` + r.app.ID() + `"`}
}

func (r ranking) ask(rank placement.RankFunc, v placement.View) int64 {
	defer r.question().blame()
	return rank(v, r.app)
}

func (r ranking) fail(verdict string, details ...string) { r.question().fail(verdict, details...) }
