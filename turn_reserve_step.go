package berth

import (
	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/reserve"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// A step is what an ask would reserve next.
type step struct {
	// limit is the narrowest that is in its way, or nil.
	limit *placement.Pool
	// behindOthers says that its leaf has as many such reservations as it may, which the ask does not outrank. juniors are those that it does.
	behindOthers bool
	juniors      []*reserve.Promise
}

// under returns the widest kind of limit that the step is charged to.
func (s *step) under() queue.QuotaKind {
	if s.limit == nil {
		return queue.QueueQuota
	}
	return s.limit.Quota().Kind
}

func (s *step) binds(pool *placement.Pool) bool {
	kind := pool.Quota().Kind
	return s.under() == queue.QueueQuota || kind == queue.UserQuota || kind == s.under()
}

func (t *turn) nextStep() (s step) {
	s.limit = t.limitInTheWay(t.view, queue.UserQuota, queue.GroupQuota, queue.QueueQuota)
	seniors, juniors := t.line.Rivals(t.ask, t.stand.Key, t.promises.Of(t.own), s.limit)
	s.behindOthers, s.juniors = seniors >= t.reserveDepth && !t.hasTheLeafsReservation(), juniors
	return s
}

// limitInTheWay returns the first pool of some kinds that has no room for the needs, of those in which the ask holds none.
func (t *turn) limitInTheWay(v placement.View, kinds ...queue.QuotaKind) *placement.Pool {
	for _, kind := range kinds {
		for _, pool := range t.ask.App.Pools {
			if pool.Quota().Kind != kind || pool.Quota().Max.Len() == 0 || t.own != nil && t.own.Binds(pool) {
				continue
			}
			if v.AdmitsIn(pool, t.app, t.needs).Cause == placement.OverLimit {
				return pool
			}
		}
	}
	return nil
}

// takeStep makes a reservation or extends the ask's own, or says what keeps it from that.
func (t *turn) takeStep(s *step) (made bool, _ reserve.Obstacle) {
	holdsQuota := func(pool *placement.Pool) bool { return t.own != nil && t.own.Binds(pool) }
	bar := t.line.BarFor(t.ask, t.stand.Key, t.promises.Of(t.own), func(pool *placement.Pool) bool { return s.binds(pool) && !holdsQuota(pool) })
	if s.under() != queue.QueueQuota {
		bar.Nodes, bar.AllNodes = reserve.Nodes{}, false
	}
	site := t.site()
	site.Barred = bar.Nodes
	// With its queues' quota it would be ahead of those who bar any of its nodes.
	if isBarred := bar.Limit != nil || bar.AllNodes || (s.limit != nil && !bar.Nodes.IsEmpty()); !isBarred {
		if made := t.try(func(d *placement.Draft) bool { return t.makeReservation(d, s, &site) }); made {
			return true, 0
		}
	}
	obstacle, limit := t.whyNotReserved(s, &site, &bar)
	if obstacle != reserve.Reservations || t.hasTheLeafsReservation() {
		return false, obstacle
	}
	// Turn order follows shares, and may never favour it. So in the end it takes its place among the reservations, with quota alone.
	if limit == nil {
		if overdue := t.since.Add(t.reserveFor).Add(t.reserveAfter); t.now.Before(overdue) {
			t.wait(notYetOverdue.until(overdue))
		} else if made := t.try(func(d *placement.Draft) bool { return t.makeReservation(d, s, nil) }); made {
			return true, 0
		}
	}
	t.stand.HeldUp, t.stand.Limit = true, limit
	return false, obstacle
}

func (t *turn) hasTheLeafsReservation() bool {
	return t.own != nil && t.own.Under() == queue.QueueQuota
}

// makeReservation takes a step. With a nil site it reserves no nodes.
func (t *turn) makeReservation(d *placement.Draft, s *step, site *reserve.Site) bool {
	for _, junior := range s.juniors {
		junior.Release(d)
	}
	if t.ask.IsGang() {
		gang.StartClock(d, t.app)
	}
	needsQuota := site == nil || s.under() != queue.QueueQuota || t.limitInTheWay(d.View(), queue.QueueQuota) != nil
	if t.own != nil && t.own.Under() != queue.QueueQuota { // it has no turn under the wider limits to pass on
		holds.Release(d, t.app, t.ask.Task, placement.Cancelled)
	}
	if needsQuota {
		return t.reserver.Quota(d, t.needs, s.under())
	}
	return t.reserver.Nodes(d, t.needs, site)
}

// whyNotReserved says what has kept a step from being taken, and under which limit if it was not on the nodes.
func (t *turn) whyNotReserved(s *step, site *reserve.Site, bar *reserve.Bar) (_ reserve.Obstacle, limit *placement.Pool) {
	if s.limit != nil {
		if limit = t.limitInTheWay(t.view.Assume(placement.RunsEnded|placement.NoReservations), s.under()); limit != nil {
			return reserve.FirmHolds, limit
		}
		limit = t.limitInTheWay(t.view.Assume(placement.RunsEnded), queue.UserQuota, queue.GroupQuota, queue.QueueQuota)
		if limit != nil && s.binds(limit) {
			return reserve.Reservations, limit
		}
	}
	switch {
	case bar.Limit != nil:
		return reserve.Reservations, bar.Limit
	case s.limit != nil && bar.Nodes.IsEmpty():
		return reserve.Unproven, nil
	}
	obstacle := t.reserver.OnNodes(t.view, t.needs, site)
	if obstacle == reserve.Unproven && !bar.Nodes.IsEmpty() {
		return reserve.Reservations, nil
	}
	return obstacle, nil
}
