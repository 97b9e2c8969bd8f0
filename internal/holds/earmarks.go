package holds

import (
	"maps"

	"github.com/berth-scheduler/berth/placement"
)

type holdSet map[placement.HoldID]*placement.Hold

// earmarks has those that have been ready. A gang's are of use only together, so they are kept apart.
type earmarks struct {
	ofTasks holdSet
	ofGangs map[int]*gangEarmarks // by the app's index
}

type gangEarmarks struct {
	ready   holdSet
	unready int
}

// readyWith returns the set in which a hold would be, which may be nil.
func (e *earmarks) readyWith(h *placement.Hold) holdSet {
	if h.Group() == nil {
		return e.ofTasks
	}
	if g := e.ofGangs[h.App().Index()]; g != nil {
		return g.ready
	}
	return nil
}

// editGang changes those of an app's gang, and keeps them only if there are any.
func (e *earmarks) editGang(app int, edit func(*gangEarmarks)) {
	g := e.ofGangs[app]
	if g == nil {
		g = &gangEarmarks{ready: holdSet{}}
		e.ofGangs[app] = g
	}
	if edit(g); g.unready+len(g.ready) == 0 {
		delete(e.ofGangs, app)
	}
}

func (e *earmarks) countUnready(h *placement.Hold, sign int) {
	if h.Kind() == placement.Earmark && h.Group() != nil {
		e.editGang(h.App().Index(), func(g *gangEarmarks) { g.unready += sign })
	}
}

func (e *earmarks) becomeReady(h *placement.Hold) {
	if h.Kind() == placement.Earmark {
		e.readyWith(h)[h.ID()] = h
		e.countUnready(h, -1)
	}
}

func (e *earmarks) forget(h *placement.Hold) {
	switch {
	case h.Group() == nil:
		delete(e.ofTasks, h.ID())
	case e.readyWith(h) != nil:
		e.editGang(h.App().Index(), func(g *gangEarmarks) { delete(g.ready, h.ID()) })
	}
}

func (e *earmarks) copyReady(original *earmarks) {
	maps.Copy(e.ofTasks, original.ofTasks)
	for app, theirs := range original.ofGangs {
		e.editGang(app, func(g *gangEarmarks) { maps.Copy(g.ready, theirs.ready) })
	}
}

// AwaitsOthers reports whether a hold is a gang's earmark, and of no use yet because another of those is not ready.
func (hs *Holds) AwaitsOthers(h *placement.Hold) bool {
	if h.Kind() != placement.Earmark || h.Group() == nil {
		return false
	}
	g := hs.earmarks.ofGangs[h.App().Index()]
	return g != nil && g.unready > 0
}

// AnyClaimants reports whether Claimants may yield any.
func (hs *Holds) AnyClaimants() bool { return len(hs.earmarks.ofTasks)+len(hs.earmarks.ofGangs) > 0 }

// Claimants yields an earmark of each task or gang whose earmarks have all been ready, in no particular order. It may be a placeholder by now.
func (hs *Holds) Claimants(yield func(*placement.Hold) bool) {
	for _, h := range hs.earmarks.ofTasks {
		if !yield(h) {
			return
		}
	}
	for _, g := range hs.earmarks.ofGangs {
		for _, h := range g.ready {
			if g.unready == 0 && !yield(h) {
				return
			}
			break
		}
	}
}
