package model

import (
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
)

// The plug-ins here are as ill-behaved as their terms allow, and panic when the fuse has burnt down.

var errPlugIn = errors.New("a plug-in has a bug")

// burn counts a call of a plug-in.
func (w *world) burn() {
	if w.fuse == 0 {
		return
	}
	if w.fuse--; w.fuse == 0 {
		panic(errPlugIn)
	}
}

// setFor goes by the app's label "set".
func (w *world) setFor(r placement.Request) (_ placement.Set, holdOut time.Duration) {
	w.burn()
	switch kind, _ := r.App.Label("set"); kind {
	case "near":
		if r.Waited < 10*time.Second {
			return placement.Among(r.Set, "n1"), 10*time.Second - r.Waited
		}
		return nil, -time.Second
	case "rack":
		return placement.Domain(r.Set, "rack", "r1"), 0
	case "junk":
		return junk{w}, 0
	case "none":
		return placement.Else(), 0
	}
	return nil, 0
}

// junk offers nil, a node of no ledger, and then each node twice, whether or not it fits.
type junk struct{ w *world }

func (j junk) Candidates(v placement.View, _ *placement.Shape) iter.Seq[*placement.Node] {
	j.w.burn()
	nodes := []*placement.Node{nil, new(placement.Node)}
	for n := range v.Nodes() {
		nodes = append(nodes, n.Node(), n.Node())
	}
	return slices.Values(nodes)
}

// rank has extreme keys, and keys that change with each start.
func (w *world) rank(v placement.View, app *placement.App) int64 {
	w.burn()
	return [...]int64{math.MinInt64, math.MaxInt64, 0, milli(v.AppUsage(app).Used, "cpu"), -milli(v.AppUsage(app).Held, "cpu")}[app.Sequence()%5]
}

// isChoosy reports whether a task may be turning away nodes that fit.
func (w *world) isChoosy(a *hostApp, t *berth.TaskSpec) bool {
	young := w.now.Sub(t.Since) < 10*time.Second
	set := a.spec.Labels["set"]
	return young && (t.Locality != nil || set == "near") || set == "rack" || set == "none"
}

// panicInAPass must lose nothing, which the checks and the new twins of the next pass show.
func (w *world) panicInAPass() {
	w.submit()
	w.absorb(w.flush())
	w.twins, w.fuse = nil, 1+w.random.IntN(8)
	w.note("a plug-in will panic at call %d", w.fuse)
	func() {
		defer func() {
			w.fuse = 0
			if p := recover(); p == any(errPlugIn) {
				w.counts["panic"]++
			} else if p != nil {
				panic(p)
			}
		}()
		w.pass(berth.Options{})
	}()
	w.makeTwins()
}
