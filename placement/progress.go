package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/timers"
)

// A Phase is where a gang stands with its timeout. The zero value is a gang that keeps its rules.
type Phase string

// The phases that a deadline can lead to.
const (
	// Dormant gangs gave up their placeholders, since no member came for them in time. They gather again when one is there.
	Dormant Phase = "dormant"
	// Lapsed gangs were soft and incomplete. Their members are ordinary tasks.
	Lapsed Phase = "lapsed"
	// Broken gangs were hard and incomplete. The app has failed, and starts nothing more.
	Broken Phase = "broken"
)

// Final reports whether the gang has lapsed or broken, after which its rules no longer apply.
func (p Phase) Final() bool { return p == Lapsed || p == Broken }

// A Clock is the state of a gang's timeout.
type Clock struct {
	// Since is when the gang began to gather again. Zero means its submission.
	Since time.Time `json:"since,omitzero"`
	// Deadline is zero while the clock does not run.
	Deadline time.Time `json:"deadline,omitzero"`
	// Paused is since when it has stood still, if its app is paused. Since and Deadline move on by as long when that is resumed.
	Paused time.Time `json:"paused,omitzero"`
	Phase  Phase     `json:"phase,omitempty"`
}

// resumedClock returns the clock of a gang that is resumed now. One that was submitted paused has never run.
func (r *appRow) resumedClock(now time.Time) Clock {
	c := r.clock
	pause := max(now.Sub(cmp.Or(c.Paused, r.waitingSince())), 0)
	c.Since, c.Paused = timers.Earlier(r.waitingSince().Add(pause), now), time.Time{}
	if !c.Deadline.IsZero() {
		c.Deadline = timers.Earlier(c.Deadline.Add(pause), now.Add(r.app.gang.Timeout))
	}
	return c
}

// Progress is how far one group of a gang has come.
type Progress struct {
	// Running members, apart from those that are Leaving.
	Running, Leaving int
	// Finished members, and places that are Waived, are not sought again. A place
	// is waived when no member came for it, or its start-only member has gone.
	Finished, Waived int
	// Held is the number of the group's holds, and Missing that of the places which it has yet to find.
	Held, Missing int
	// Tentative is how many of its holds are earmarks or reservations, and not yet placeholders.
	Tentative int
	// Each hold that was Made since the ledger began is Held, or was Replaced
	// by a member, TimedOut, Lost or otherwise Released.
	Made, Replaced, TimedOut, Lost, Released int
}

type groupRow struct {
	holds       []*Hold  // by id
	progress    Progress // without Held and Missing
	alternative int      // of its members and holds, if it has any
	roster      roster
}

// unfilled returns the places of the minimum for which no member has come.
func (g *groupRow) unfilled(group *Group) int {
	p := &g.progress
	unfilled := group.spec.Min - p.Running - p.Finished - p.Waived
	if group.app.spec.Gang.StartOnly { // a victim's place is waived when it has left
		unfilled -= p.Leaving
	}
	return max(unfilled, 0)
}

// lastPlace returns the hold, on n if there is one, that a member must take
// because all the group's open places have holds. Otherwise it returns nil.
func (g *groupRow) lastPlace(group *Group, n *Node) *Hold {
	if len(g.holds) == 0 || len(g.holds) < g.unfilled(group) {
		return nil
	}
	return g.holds[max(slices.IndexFunc(g.holds, func(h *Hold) bool { return h.node != nil && h.node.life == n.life }), 0)]
}

// secured reports whether every place of the minimum has a member or a placeholder.
func (r *appRow) secured() bool {
	for i := range r.groups {
		if g := &r.groups[i]; g.unfilled(r.app.groups[i]) > len(g.holds)-g.progress.Tentative {
			return false
		}
	}
	return true
}

// started reports whether the gang is under way. One that stays together is so only while a member runs.
func (r *appRow) started() bool {
	for i := range r.groups {
		if p := &r.groups[i].progress; p.Running > 0 || r.app.spec.Gang.StartOnly && p.Leaving+p.Finished+p.Waived > 0 {
			return true
		}
	}
	return false
}

// waitingSince returns when the gang last began to gather.
func (r *appRow) waitingSince() time.Time {
	if r.clock.Since.IsZero() {
		return r.app.spec.Submitted
	}
	return r.clock.Since
}

// waives reports whether a hold that ends for this cause is not to be sought again.
func (r *appRow) waives(h *Hold, cause EndCause) bool {
	if h.kind != Placeholder {
		return false
	}
	switch cause {
	case Unused:
		gang := r.app.spec.Gang
		if gang.Timeout == 0 && !gang.StartOnly { // it never agreed to go on without those members
			return false
		}
		return r.started() || r.anyFinished()
	case Evicted:
		return r.app.spec.Gang.StartOnly && r.started()
	}
	return false
}

func (r *appRow) anyFinished() bool {
	for i := range r.groups {
		if r.groups[i].progress.Finished > 0 {
			return true
		}
	}
	return false
}

// tally returns the counter of holds that end for a cause.
func (p *Progress) tally(cause EndCause) *int {
	switch cause {
	case Used:
		return &p.Replaced
	case TimedOut, Unused:
		return &p.TimedOut
	case Lost:
		return &p.Lost
	}
	return &p.Released
}

// memberEnded updates the gang once a member's run is no longer counted.
func (r *appRow) memberEnded(group *Group, outcome Outcome) {
	g := &r.groups[group.index]
	p := &g.progress
	switch {
	case outcome.Cause == Finished && !outcome.Retry:
		p.Finished++
	case outcome.Cause == Refused:
	case r.app.spec.Gang.StartOnly:
		p.Waived += min(max(g.unfilled(group)-len(g.holds), 0), 1)
	case !r.started():
		for i := range r.groups { // it begins anew
			r.groups[i].progress.Waived = 0
		}
	default: // A member that came after its place was waived has taken that place back.
		p.Waived = min(p.Waived, max(group.spec.Min-p.Finished-p.Running-1, 0))
	}
}

// A GangRecord is what a host keeps of a gang for a restart, beside its runs and holds.
type GangRecord struct {
	App string `json:"app"`
	Clock
	// Finished and Waived are the counts of [Progress], by group.
	Finished map[string]int `json:"finished,omitempty"`
	Waived   map[string]int `json:"waived,omitempty"`
}

// A GangState is a gang as a [View] sees it. It is valid until the draft or
// ledger behind the view changes, and as safe for concurrent use as the view. The zero value has no groups.
type GangState struct{ known *appRow }

func (g GangState) row() *appRow {
	if g.known == nil {
		return &appRow{app: &App{}}
	}
	return g.known
}

// Gang returns the state of an app's gang, if the app is known and is one.
func (v View) Gang(app *App) (_ GangState, ok bool) {
	if row := v.s.appRow(app); row != nil && app.spec.Gang != nil {
		return GangState{row}, true
	}
	return GangState{}, false
}

// Clock returns the state of the timeout.
func (g GangState) Clock() Clock { return g.row().clock }

// WaitingSince returns when the gang last began to gather: the Since of its clock, or else its submission.
func (g GangState) WaitingSince() time.Time { return g.row().waitingSince() }

// Started reports whether the gang is under way: a member runs or, if the gang only starts together, has run.
func (g GangState) Started() bool { return g.row().started() }

// Secured reports whether every place of the minimum has a member or a placeholder.
func (g GangState) Secured() bool { return g.row().secured() }

// Progress returns the counts of one of the gang's groups.
func (g GangState) Progress(group *Group) Progress {
	if !g.has(group) {
		return Progress{}
	}
	row := &g.row().groups[group.index]
	p := row.progress
	p.Held = len(row.holds)
	p.Missing = max(row.unfilled(group)-p.Held, 0)
	return p
}

// Holds returns the holds of one of the gang's groups, oldest first. The caller must not change the list.
func (g GangState) Holds(group *Group) []*Hold {
	if !g.has(group) {
		return nil
	}
	return g.row().groups[group.index].holds
}

func (g GangState) has(group *Group) bool { return group != nil && group.app == g.row().app }

// Record returns the gang's progress as plain data.
func (g GangState) Record() GangRecord {
	record := GangRecord{App: g.row().app.spec.ID, Clock: g.row().clock}
	put := func(counts *map[string]int, group *Group, n int) {
		if n > 0 && *counts == nil {
			*counts = map[string]int{}
		}
		if n > 0 {
			(*counts)[group.spec.Name] = n
		}
	}
	for i, group := range g.row().app.groups {
		put(&record.Finished, group, g.row().groups[i].progress.Finished)
		put(&record.Waived, group, g.row().groups[i].progress.Waived)
	}
	return record
}
