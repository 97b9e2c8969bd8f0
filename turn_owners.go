package berth

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// Owners go before borrowers. An ask that is about to start lets those take their turns first
// that could then evict it. Such a turn is early: it may start or claim, and leaves reserving until it is in order.

// An ownerFinder returns the first ask in turn order that is due, and of which [Scheduler.threatens] holds.
type ownerFinder func() *backlog.Ask

// A borrowing is what ownerBefore is looking at. It is kept for its memory, since every turn needs one.
type borrowing struct {
	backlog.Borrowing
	// chain is the ask that is due, and the owners found so far. work is that of the last.
	chain           []*backlog.Ask
	work            preempt.Work
	need, ownerNeed [1]placement.Need
	exposures       []backlog.Exposure
	threatens       func(*rank.Node) bool // bound once, as Exposures is
}

// mayHaveAnOwner is a quick look that spares most starts ownerBefore: work within its leaf's guarantee can only lose to its own leaf.
func (s *Scheduler) mayHaveAnOwner(ask *backlog.Ask) bool {
	leaf := ask.App.Queue
	if !s.backlog.AnyGrounds() {
		return false
	}
	return !ask.IsOrdinary() || leaf.HasRivalsWithin || !s.view.Assume(placement.VictimsGone|placement.NoReservations).Guarantees(leaf.Pool, ask.Shape)
}

// ownerBefore returns the ask whose turn must come before that of one that is due, or nil.
func (s *Scheduler) ownerBefore(ask *backlog.Ask, only placement.Set, find ownerFinder) (owner *backlog.Ask) {
	if !s.backlog.AnyGrounds() || s.observeOnly {
		return nil
	}
	// An owner may in its turn be a borrower to another.
	b := &s.borrowing
	for b.chain = slots.Emptied(b.chain); ; {
		b.Ask, b.work, b.OnlyToTheSafe = ask, s.workOf(ask, &b.need), false
		if b.Exposure = preempt.Exposure(s.view, b.work); b.Exposure == nil {
			return owner
		}
		b.chain = append(b.chain, ask)
		next := find()
		// In two resources, two may be so to each other. No order suits those, and there may be thousands like them.
		if slices.Contains(b.chain, next) {
			b.OnlyToTheSafe = true
			next = find()
		}
		if next == nil || !s.wouldStart(ask, only) {
			return owner
		}
		owner, ask = next, next
	}
}

// wouldStart reports whether an ask would start if it had its turn now.
func (s *Scheduler) wouldStart(ask *backlog.Ask, only placement.Set) bool {
	t := s.newTurn(ask, only, true)
	// For most tasks a node that fits is all that it takes, and that is much cheaper to find out than a trial.
	mayBeKeptBack := t.steered || s.anyMayBeHeldBack(t.app) || s.isHeldBack(ask) || ask.App.Queue.Order == queue.Strict
	fitIsEnough := only == nil && t.gang == nil && t.isPlain() && !t.hasChoice && !mayBeKeptBack
	if fitIsEnough && s.view.Admits(t.app, ask.Shape).OK() && placement.First(t.set, s.view, ask.Shape) != nil {
		return true
	}
	return t.startOrGather() == acted
}

// workOf returns what an ask would start. That of a single task lies in the buffer.
func (s *Scheduler) workOf(ask *backlog.Ask, buffer *[1]placement.Need) preempt.Work {
	app := ask.App.Handle
	if !ask.IsGang() {
		buffer[0] = s.view.NeedOf(ask.Task)
		takesAPlaceholder := ask.Group != nil && s.standingOf(ask) == takesAPlace
		own := s.view.HoldOf(ask.Task)
		hasEarmark := own != nil && own.Kind() == placement.Earmark
		return preempt.Work{Needs: buffer[:], Held: takesAPlaceholder || hasEarmark}
	}
	missing := s.gangs.Missing(app, s.presentIn(app))
	if !s.reserver.MightExist(s.view, missing.Batches) {
		return preempt.Work{}
	}
	return preempt.Work{Needs: missing.Needs(), Held: s.view.HoldCount(app, placement.Earmark) > 0}
}

// threatens reports whether an ask, now or after its delay, would have a ground against the borrower's work once that had started.
func (s *Scheduler) threatens(ask *backlog.Ask) bool {
	b := &s.borrowing
	if ask == b.Ask || s.delayOf(ask.App.Queue) == Never || s.isHeldBack(ask) || (ask.Group != nil && s.standingOf(ask) != startsAlone) {
		return false
	}
	own := s.workOf(ask, &b.ownerNeed)
	if b.OnlyToTheSafe && (slices.Contains(b.chain, ask) || preempt.Exposure(s.view, own) != ask.App.Queue.Pool) {
		return false
	}
	return !own.Held && s.preemption.Threatens(s.view, preempt.Claim{Needs: own.Needs, Evicted: s.wasEvicted(ask)}, b.work) && s.firstBlocked(ask) == nil
}

// firstOwner is the ownerFinder that uses the turn order's indexes.
func (s *Scheduler) firstOwner() *backlog.Ask {
	b := &s.borrowing
	if b.threatens == nil {
		b.threatens = func(n *rank.Node) bool { return s.threatens(backlog.AskOf(n)) }
		b.Exposures = s.exposures
	}
	query := s.waits.DueEarly()
	query.Takes = b.threatens
	return s.backlog.FirstOwner(&b.Borrowing, query)
}

func (s *Scheduler) exposures() []backlog.Exposure {
	b := &s.borrowing
	b.exposures = b.exposures[:0]
	preempt.Exposures(s.view, b.work, func(resource string, queue *placement.Pool) {
		b.exposures = append(b.exposures, backlog.Exposure{Resource: resource, Queue: queue})
	})
	return b.exposures
}
