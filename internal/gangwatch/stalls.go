package gangwatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// stalls are the gangs that run below their minimum while a member waits, by when each is stalled.
type stalls struct {
	apps  []*placement.App
	times []time.Time
	// noticed is how many of them, from the front, NewlyStalled has seen to be stalled.
	noticed int
}

// SetStall says from when a gang is stalled. The zero time is for one that is not on its way to that.
func (gs *Gangs) SetStall(app *placement.App, at time.Time) {
	g, s := gs.byIndex[app.Index()], &gs.stalls
	if g.stallsAt.Equal(at) {
		return
	}
	if !g.stallsAt.IsZero() {
		i := slices.Index(s.apps, app)
		s.apps, s.times = slices.Delete(s.apps, i, i+1), slices.Delete(s.times, i, i+1)
		if i < s.noticed {
			s.noticed--
		}
	}
	if g.stallsAt = at; at.IsZero() {
		return
	}
	i := len(s.apps)
	for i > 0 && cmp.Or(s.times[i-1].Compare(at), placement.CompareArrival(s.apps[i-1], app)) > 0 {
		i--
	}
	s.apps, s.times, s.noticed = slices.Insert(s.apps, i, app), slices.Insert(s.times, i, at), min(s.noticed, i)
}

// Stalled returns the gangs that are stalled at a time. The list is valid until the next SetStall, and must not be changed.
func (gs *Gangs) Stalled(now time.Time) []*placement.App {
	n := 0
	for n < len(gs.stalls.times) && !gs.stalls.times[n].After(now) {
		n++
	}
	return gs.stalls.apps[:n]
}

// NewlyStalled reports whether a gang may have become stalled since the last call.
func (gs *Gangs) NewlyStalled(now time.Time) bool {
	return len(gs.stalls.times) > 0 && gs.noticeStalls(now)
}

func (gs *Gangs) noticeStalls(now time.Time) (more bool) {
	before := gs.stalls.noticed
	gs.stalls.noticed = len(gs.Stalled(now))
	return gs.stalls.noticed > before
}

func (s *stalls) nextDue() time.Time {
	if s.noticed < len(s.times) {
		return s.times[s.noticed]
	}
	return time.Time{}
}
