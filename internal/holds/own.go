package holds

import (
	"slices"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
)

// An ask's own holds are the earmarks or the reservations that were made for it:
// that of its task, or with a nil task those of the app's gang.

// First returns one of an ask's own holds, or nil. They are all of one kind.
func First(v placement.View, app *placement.App, t *placement.Task) *placement.Hold {
	if t != nil {
		return v.HoldOf(t)
	}
	state, _ := v.Gang(app)
	for group := range app.Groups() {
		if state.Progress(group).Tentative > 0 {
			holds := state.Holds(group)
			return holds[slices.IndexFunc(holds, isTentative)]
		}
	}
	return nil
}

func isTentative(h *placement.Hold) bool {
	return h.Group() != nil && h.Kind() != placement.Placeholder
}

// Own returns all of an ask's own holds.
func Own(v placement.View, app *placement.App, t *placement.Task) []*placement.Hold {
	switch first := First(v, app, t); {
	case first == nil:
		return nil
	case t != nil:
		return []*placement.Hold{first}
	}
	return slices.DeleteFunc(v.Holds(app), func(h *placement.Hold) bool { return !isTentative(h) })
}

// AllReady reports whether each of an ask's own holds is ready, under what the view assumes.
func AllReady(v placement.View, app *placement.App, t *placement.Task) bool {
	if t != nil {
		own := v.HoldOf(t)
		return own == nil || v.Ready(own).OK()
	}
	for _, h := range slices.Backward(Own(v, app, t)) { // the latest are the last to be ready
		if !v.Ready(h).OK() {
			return false
		}
	}
	return true
}

// Stuck reports whether an ask has an earmark that will not be ready even when the victims have gone.
func Stuck(v placement.View, app *placement.App, t *placement.Task) bool {
	first := First(v, app, t)
	return first != nil && first.Kind() == placement.Earmark && !AllReady(v.Assume(placement.VictimsGone), app, t)
}

// Release ends an ask's own holds.
func Release(d *placement.Draft, app *placement.App, t *placement.Task, cause placement.EndCause) {
	for _, h := range Own(d.View(), app, t) {
		_ = d.Release(h, cause) // the hold is there, and no claimant is taking it
	}
}

// GiveUp is Release, and what must follow for a gang.
func GiveUp(d *placement.Draft, app *placement.App, t *placement.Task, cause placement.EndCause) {
	Release(d, app, t, cause)
	if t == nil {
		gang.PlaceLost(d, app)
	}
}
