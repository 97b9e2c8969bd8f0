package placement

import "slices"

// Ready says whether a hold's capacity is there: what is used, the earlier
// holds and the hold itself fit its node and every limit of its app. A view
// that assumes [VictimsGone] or [RunsEnded] says whether it then will be.
func (v View) Ready(h *Hold) Misfit {
	if h = v.s.currentHold(h); h == nil {
		return Misfit{Cause: HoldGone}
	}
	a := v.assume & (VictimsGone | RunsEnded)
	if h.node != nil {
		if verdict := v.s.nodeRow(h.node).awaits(h, a); verdict.cause != 0 {
			return v.state().misfit(verdict)
		}
	}
	if verdict := v.s.awaitsQuota(h, a); verdict.cause != 0 {
		return v.s.misfit(verdict)
	}
	return v.s.misfit(v.s.awaitsLending(h, a))
}

// awaits returns what keeps a hold on this node from being ready.
func (r *nodeRow) awaits(h *Hold, a Assumption) verdict {
	for _, t := range h.shape.terms {
		if short := r.holdShort(h, t.column, a); short > 0 {
			return verdict{cause: NoRoom, column: t.column, short: short}
		}
	}
	for _, d := range h.devices {
		if short := r.deviceShort(h, d, a); short > 0 {
			return verdict{cause: NoDevice, column: r.node.bankOf(d).column, short: short}
		}
	}
	return verdict{}
}

// hasRoomForAllHolds reports whether the sums alone show that each will be ready once the runs have ended.
func (r *nodeRow) hasRoomForAllHolds() bool {
	return len(r.holds) == 0 || len(r.devices) == 0 && !slices.ContainsFunc(r.loads, func(l columnLoad) bool { return l.taken(RunsEnded) > r.node.capacity.at(l.column) })
}

// holdShort returns how much of a column must end before a hold on this node is ready, if that is positive.
func (r *nodeRow) holdShort(h *Hold, column int, a Assumption) int64 {
	short := -r.free(column, a)
	for j := len(r.holds) - 1; short > 0 && j >= 0 && r.holds[j].id > h.id; j-- {
		short -= r.holds[j].shape.amount(column)
	}
	return short
}

// deviceShort is holdShort for one of the hold's devices.
func (r *nodeRow) deviceShort(h *Hold, d Device, a Assumption) int64 {
	b := r.node.bankOf(d)
	short := -r.deviceFree(b, d.Index, a)
	for j := len(r.holds) - 1; short > 0 && j >= 0 && r.holds[j].id > h.id; j-- {
		if later := r.holds[j]; slices.Contains(later.devices, d) {
			short -= min(later.shape.amount(b.column), b.unit)
		}
	}
	return short
}

// awaitsQuota returns the first limit that keeps a hold from being ready.
func (s *state) awaitsQuota(h *Hold, a Assumption) verdict {
	for _, p := range s.appRow(h.app).account.bounded {
		for _, limit := range p.limit {
			if short := s.quotaShort(h, p, limit, a); short > 0 {
				return verdict{cause: OverLimit, pool: p, column: limit.column, short: short}
			}
		}
	}
	return verdict{}
}

// quotaShort returns how much must end under one limit before the hold is ready, if that is positive.
func (s *state) quotaShort(h *Hold, p *Pool, limit term, a Assumption) int64 {
	short := s.pools.Get(p.slot).loads.at(limit.column).taken(a) - limit.amount
	if short <= 0 || h.shape.amount(limit.column) == 0 || !h.Binds(p) {
		return 0
	}
	// The holds that overlap are the latest, so this ends soon.
	s.holds.DescendGreaterThan(h, func(later *Hold) bool {
		if s.charges(later, p) {
			short -= later.shape.amount(limit.column)
		}
		return short > 0
	})
	return short
}
