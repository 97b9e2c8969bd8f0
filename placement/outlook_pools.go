package placement

import (
	"iter"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/resources"
)

// A poolEnding is the declared end of a run under a limit. They are kept in order, so that a wait for quota costs what it waits for.
type poolEnding struct {
	pool int // its slot
	at   time.Time
	run  *Run // nil in a bound for a search
}

func endsBefore(a, b poolEnding) bool {
	switch {
	case a.pool != b.pool:
		return a.pool < b.pool
	case a.run == nil || b.run == nil:
		return a.run == nil && b.run != nil
	case !a.at.Equal(b.at):
		return a.at.Before(b.at)
	}
	return a.run.id < b.run.id
}

// countEnding enters a run under each limit of its app, or takes it out if sign is -1.
func (s *state) countEnding(app *appRow, r *Run, sign int64) {
	if len(app.account.bounded) == 0 {
		return
	}
	at, declared := r.DeclaredEnd()
	for _, p := range app.account.bounded {
		if !declared || len(p.limit) == 0 {
			continue
		}
		if s.poolEndings == nil {
			s.poolEndings = btree.NewG(treeDegree, endsBefore)
		}
		if sign > 0 {
			s.poolEndings.ReplaceOrInsert(poolEnding{p.slot, at, r})
		} else {
			s.poolEndings.Delete(poolEnding{p.slot, at, r})
		}
	}
}

// Ending yields the runs under a pool's limit that have a declared end, first the one that ends first.
func (v View) Ending(p *Pool) iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		if v.s.poolRow(p) != nil && v.s.poolEndings != nil {
			v.s.poolEndings.AscendRange(poolEnding{pool: p.slot}, poolEnding{pool: p.slot + 1}, func(e poolEnding) bool { return yield(e.run) })
		}
	}
}

// OutlookUnderLimits is the part of [View.Outlook] that is for quota.
func (v View) OutlookUnderLimits(h *Hold) (outlook Outlook) {
	h = v.s.currentHold(h)
	if h == nil || len(v.s.appRow(h.app).account.bounded) == 0 {
		return outlook
	}
	row := v.s.appRow(h.app)
	var last []*Hold // of each shape, which waits longest
	for place := range row.holdsWith(h) {
		if i := slices.IndexFunc(last, func(l *Hold) bool { return l.shape == place.shape }); i < 0 {
			last = append(last, place)
		} else if servedBefore(last[i], place) {
			last[i] = place
		}
	}
	for _, p := range row.account.bounded {
		for _, limit := range p.limit {
			var short int64
			for _, place := range last {
				short = max(short, v.s.quotaShort(place, p, limit, 0))
			}
			outlook = outlook.And(v.s.drainPool(p, term{limit.column, short}, h.member()))
		}
	}
	return outlook
}

// drainPool returns what must end under a pool to free an amount for a member of a group, which may be nil.
// However many runs without a declared end that takes, they count as one.
func (s *state) drainPool(p *Pool, short term, member *Group) (outlook Outlook) {
	if short.amount <= 0 {
		return outlook
	}
	for r := range (View{s: s}).Ending(p) {
		if amount := r.shape.amount(short.column); amount > 0 && !r.staysIn(member) {
			outlook.Until, _ = r.DeclaredEnd()
			if short.amount -= amount; short.amount <= 0 {
				return outlook
			}
		}
	}
	outlook.Undeclared++
	return outlook
}

// takenAt returns how much of a column will be used or held under a pool once the runs with declared ends up to a time have gone.
func (s *state) takenAt(p *Pool, column int, at time.Time) int64 {
	taken := s.pools.Get(p.slot).loads.at(column).taken(0)
	for r := range (View{s: s}).Ending(p) {
		if end, _ := r.DeclaredEnd(); end.After(at) {
			break
		}
		taken -= r.shape.amount(column)
	}
	return taken
}

// TakenAt is [View.Taken] for a pool with a limit, once the runs with declared ends up to a time have gone. It makes no other assumption.
func (v View) TakenAt(p *Pool, resource string, at time.Time) resources.Amount {
	column, known := v.state().names.column(resource)
	if !known || v.s.poolRow(p) == nil {
		return resources.Whole(resource, 0)
	}
	return v.s.names.amount(column, v.s.takenAt(p, column, at))
}
