package placement

import (
	"slices"
	"time"
)

// loans remembers until when each reservation lends, for one version of a draft.
type loans struct {
	until    map[*App]time.Time
	loosened uint64
}

// Lends reports whether any reservation lends its idle capacity to a run that
// starts now with this run limit. [Draft.Place] borrows by itself, so this only
// tells whether nodes that fit with [NoReservations] are worth a try.
func (d *Draft) Lends(runLimit time.Duration) bool {
	return slices.ContainsFunc(d.s.reserving, func(app *App) bool { return d.lends(app, runLimit) })
}

func (d *Draft) lends(app *App, runLimit time.Duration) bool {
	if runLimit <= 0 {
		return false
	}
	if d.loans.until == nil || d.loans.loosened != d.s.loosened {
		d.loans = loans{until: map[*App]time.Time{}, loosened: d.s.loosened}
	}
	until, known := d.loans.until[app]
	if !known {
		if !d.s.followed(app) {
			until = View{s: d.s}.Outlook(app, Reservation).Until
		}
		d.loans.until[app] = until
	}
	return !until.IsZero() && !d.now.Add(runLimit).After(until)
}

// followed reports whether a later placeholder or earmark shares a node or a
// limit with the app's reservation. A loan would then keep that one waiting too.
func (s *state) followed(app *App) bool {
	row := s.appRow(app)
	var first *Hold
	for h := range row.allHolds {
		if h.kind != Reservation {
			continue
		}
		if first == nil || servedBefore(h, first) {
			first = h
		}
		if h.node != nil && slices.ContainsFunc(s.nodeRow(h.node).holds, func(later *Hold) bool {
			return later.id > h.id && later.kind != Reservation
		}) {
			return true
		}
	}
	shared := false
	if len(row.account.bounded) > 0 {
		s.holds.AscendGreaterOrEqual(first, func(later *Hold) bool {
			shared = later.kind != Reservation && slices.ContainsFunc(row.account.bounded, func(p *Pool) bool {
				return len(p.limit) > 0 && s.appRow(later.app).account.has(p)
			})
			return !shared
		})
	}
	return shared
}

// lendsNode reports whether every reservation on a node lends to the task.
func (d *Draft) lendsNode(row *nodeRow, t *Task) bool {
	return t.runLimit > 0 && !slices.ContainsFunc(row.holds, func(h *Hold) bool {
		return h.kind == Reservation && !d.lends(h.app, t.runLimit)
	})
}

// taskQuota is quota for a task that may borrow where every reservation under a limit lends.
func (d *Draft) taskQuota(app *appRow, t *Task, own *Hold) verdict {
	for _, p := range app.account.bounded {
		v := d.s.poolQuota(p, app, t.shape.terms, 0, own)
		if v.cause == 0 {
			continue
		}
		if t.runLimit == 0 || d.s.poolQuota(p, app, t.shape.terms, NoReservations, own).cause != 0 {
			return v
		}
		for _, lender := range d.s.reserving {
			if d.s.appRow(lender).account.has(p) && !d.lends(lender, t.runLimit) {
				return v
			}
		}
	}
	return verdict{}
}
