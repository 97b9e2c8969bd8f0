// Package gangwatch follows gangs between their turns: what they have lost, what they
// are missing, and when their deadlines come. All of it follows from the ledger.
package gangwatch

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
)

// Gangs follows all gangs. Use [New]. It is not safe for concurrent use.
type Gangs struct {
	view placement.View
	// unusedFor is how long the placeholders of a gang without a timeout wait for members.
	unusedFor time.Duration
	byIndex   []*watch
	deadlines *timers.Queue[*watch]
	losses    []*watch
	stalls    stalls
	resizes   uint64
}

type watch struct {
	app      *placement.App
	timer    timers.Timer
	recorded summary
	stallsAt time.Time
	missing  *Missing // nil until someone asks

	lostMember, lostPlace bool
}

// A summary differs whenever a gang's record does.
type summary struct {
	clock            placement.Clock
	finished, waived int
}

// New returns Gangs that follow a live view.
func New(v placement.View, unusedFor time.Duration) *Gangs {
	byArrival := func(a, b *watch) int { return placement.CompareArrival(a.app, b.app) }
	return &Gangs{view: v, unusedFor: unusedFor, deadlines: timers.NewWithTies(byArrival)}
}

// Add follows a gang, whose present record the host has.
func (gs *Gangs) Add(app *placement.App) {
	gs.byIndex = slots.Extend(gs.byIndex, app.Index())
	gs.byIndex[app.Index()] = &watch{app: app, recorded: gs.summarise(app)}
}

// Remove stops following a gang.
func (gs *Gangs) Remove(app *placement.App) {
	gs.SetStall(app, time.Time{})
	g := gs.byIndex[app.Index()]
	gs.deadlines.Stop(&g.timer, g)
	gs.byIndex[app.Index()] = nil
	gs.byIndex = slots.Trim(gs.byIndex)
}

// Replace follows a gang by the handle that an update has given it.
func (gs *Gangs) Replace(old, next *placement.App) {
	gs.SetStall(old, time.Time{})
	g := gs.byIndex[old.Index()]
	g.app, g.missing = next, nil
}

func (gs *Gangs) summarise(app *placement.App) summary {
	state, _ := gs.view.Gang(app)
	sum := summary{clock: state.Clock()}
	for group := range app.Groups() {
		p := state.Progress(group)
		sum.finished, sum.waived = sum.finished+p.Finished, sum.waived+p.Waived
	}
	return sum
}

// Observe notes what a gang has lost through a change.
func (gs *Gangs) Observe(c *placement.Change) {
	var lostMember, lostPlace bool
	switch {
	case c.Kind == placement.RunEnded && c.Run.Task().Group() != nil:
		eviction, wasLeaving := c.Run.Eviction()
		wasEvicted := wasLeaving && !eviction.Stop
		finished := c.Cause == placement.Finished && !gs.view.Pending(c.Run.Task())
		lostPlace = !finished
		lostMember = !finished && !wasEvicted && c.Cause != placement.Refused
	case c.Kind == placement.RunEvicted && c.Run.Task().Group() != nil:
		lostPlace = true // a host's own proposal may have left the gang a reservation
	case c.Kind == placement.HoldEnded && c.Hold.Group() != nil:
		lostPlace = c.Cause == placement.Lost || c.Cause == placement.Evicted
	}
	if !lostPlace {
		return
	}
	g := gs.byIndex[c.App.Index()]
	if !g.lostPlace {
		gs.losses = append(gs.losses, g)
	}
	g.lostPlace, g.lostMember = true, g.lostMember || lostMember
}

// HasLosses reports whether there is a loss to follow up.
func (gs *Gangs) HasLosses() bool { return len(gs.losses) > 0 }

// FollowLoss applies the rules for the losses of the next gang that has any.
func (gs *Gangs) FollowLoss(d *placement.Draft) {
	g := gs.losses[0]
	gs.losses[0], gs.losses = nil, gs.losses[1:]
	if g.lostMember {
		gang.MemberLost(d, g.app)
	}
	gang.PlaceLost(d, g.app)
	g.lostMember, g.lostPlace = false, false
}

// Settle follows any change to a gang. It returns the gang's record if the host needs it anew.
func (gs *Gangs) Settle(app *placement.App) *placement.GangRecord {
	g := gs.byIndex[app.Index()]
	g.missing = nil
	gs.deadlines.Set(&g.timer, gs.Deadline(app), g)
	sum := gs.summarise(app)
	if sum == g.recorded {
		return nil
	}
	g.recorded = sum
	state, _ := gs.view.Gang(app)
	return new(state.Record())
}

// Deadline returns when a gang times out or its unused placeholders go, or the zero time.
func (gs *Gangs) Deadline(app *placement.App) time.Time {
	if app.Paused() {
		return time.Time{}
	}
	if since, unused := gang.UnusedSince(gs.view, app); unused {
		return since.Add(gs.unusedFor)
	}
	state, _ := gs.view.Gang(app)
	return state.Clock().Deadline
}

// AnyDue reports whether a gang's deadline has come.
func (gs *Gangs) AnyDue(now time.Time) bool {
	next := gs.deadlines.Next()
	return !next.IsZero() && !next.After(now)
}

// PopDue returns a gang whose deadline has come, or nil. Settle sets its timer again.
func (gs *Gangs) PopDue(now time.Time) *placement.App {
	if g, ok := gs.deadlines.PopDue(now); ok {
		return g.app
	}
	return nil
}

// NextDue returns the next deadline or stall, or the zero time.
func (gs *Gangs) NextDue() time.Time { return timers.Earlier(gs.deadlines.Next(), gs.stalls.nextDue()) }

// Missing returns what [gang.Missing] does. If all members are present, that is kept until Settle or Resized.
func (gs *Gangs) Missing(app *placement.App, present func(*placement.Task) bool) *Missing {
	g := gs.byIndex[app.Index()]
	if present != nil { // who is there depends on the time
		g.missing = nil
	}
	if g.missing != nil && g.missing.resizes == gs.resizes {
		return g.missing
	}
	m := &Missing{Batches: gang.Missing(gs.view, app, present), resizes: gs.resizes}
	oneShape := !slices.ContainsFunc(m.Batches, func(b placement.Batch) bool { return b.Shape() != m.Batches[0].Shape() })
	m.Alike = oneShape && !slices.ContainsFunc(m.Batches, func(b placement.Batch) bool {
		isSpecial := b.Group.Alternatives() > 0 || b.Group.Require() != ""
		return isSpecial || b.Shape() != b.Group.Shape() || b.RunLimit() != m.Batches[0].RunLimit()
	})
	if present == nil {
		g.missing = m
	}
	return m
}

// MembersChanged follows a change in who is there, of which nothing else comes.
func (gs *Gangs) MembersChanged(app *placement.App) { gs.byIndex[app.Index()].missing = nil }

// Resized follows a change in the cluster's capacity, by which the largest places are put first.
func (gs *Gangs) Resized() { gs.resizes++ }

// Missing is a gang's missing places. Its lists must not be changed.
type Missing struct {
	Batches []placement.Batch
	// Alike says that all have their group's one shape and one run limit, and that no group has alternatives or requires a domain.
	Alike   bool
	needs   []placement.Need
	outline string
	resizes uint64 // how many the cluster had had
}

// Needs returns the places one by one.
func (m *Missing) Needs() []placement.Need {
	if m.needs == nil {
		m.needs = gang.Expand(m.Batches)
	}
	return m.needs
}

// Outline returns a text that is equal for gangs whose places would be counted alike, wherever they have none yet.
// It is empty if a member is unlike its group.
func (m *Missing) Outline() string {
	if m.outline != "" || slices.ContainsFunc(m.Batches, func(b placement.Batch) bool { return b.Shape() != b.Group.Shape() }) {
		return m.outline
	}
	text, count := strconv.AppendQuote(nil, m.Batches[0].App().Gang().Require), 0
	for i, b := range m.Batches {
		if count += b.Count; i+1 == len(m.Batches) || m.Batches[i+1].Group != b.Group {
			text = fmt.Appendf(text, " %d of %q in %q", count, b.Shape().CountKey(), b.Group.Require())
			count = 0
		}
	}
	m.outline = string(text)
	return m.outline
}

// Kept counts the entries of its tables, for tests of what is freed.
func (gs *Gangs) Kept() int { return len(gs.byIndex) + len(gs.losses) + len(gs.stalls.apps) }
