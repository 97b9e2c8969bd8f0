package berth

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// Never is a PreemptionDelay, a ReserveAfter or a gang's Timeout that does not pass.
const Never = queue.Never

// Config sets up a [Scheduler]. The zero value works.
type Config struct {
	// Queues is the tree. Nil means one leaf, root.default.
	Queues *queue.Tree
	// Order ranks nodes. The zero value packs, and tries nodes with devices last.
	Order placement.Order
	// Set, if not nil, is used in place of all nodes, and Order must be zero.
	// Tasks go only where it says. One that it has turned away is tried again when
	// room is freed or a node changes. If it comes to offer more otherwise, call [Scheduler.Retry].
	Set placement.Set
	// SetFor, if not nil, gives each task and each gang a set of its own, under the same terms.
	// A task's Locality then applies within that. Neither binds what a loop over [Scheduler.Turns] commits itself.
	SetFor placement.SetFunc
	// Rank, if not nil, orders the apps of each leaf, after their priority.
	Rank placement.RankFunc

	// PreemptionDelay is how long a task waits before it evicts, in queues that do not say. Nil means 30 s.
	PreemptionDelay *time.Duration
	// Grace is how long a victim has to leave before it is overdue. Nil means 30 s.
	Grace *time.Duration
	// Spare, if set, names runs that must not be victims just now. It must not
	// call the Scheduler. Call [Scheduler.Retry] when it would spare fewer.
	Spare func(*placement.Run) bool
	// TimeLost, if set, says how much of a run's time its eviction would waste, such as that since its last
	// checkpoint. Otherwise it is all since the start. Times the run's size, that is the work lost. It must not call the Scheduler.
	TimeLost func(run *placement.Run, now time.Time) time.Duration
	// ObserveOnly reports each plan as a WouldEvict decision, and evicts nothing.
	ObserveOnly bool

	// ReserveAfter is how long the first blocked work of a leaf waits before it reserves room, unless it has been evicted. Nil means 5 min.
	ReserveAfter *time.Duration
	// ReserveFor bounds the waits that have no end in sight: of a reservation for runs without a run limit, of a placeholder for
	// its member in a gang without a timeout, of a running gang for a lost place, and of a claimant for an overdue victim. Zero means 1 h.
	ReserveFor time.Duration
	// ReserveDepth is how many reservations a leaf may have on the same nodes. Zero means 1.
	ReserveDepth int

	// TurnTimeout is how long a turn from [Scheduler.Turns] may be out, before a pass takes it back. Zero means 1 min.
	TurnTimeout time.Duration

	// ReportWaits adds a Waiting decision when an app comes to wait for another kind of reason: room, a limit, a back-off,
	// victims or a reservation. A change in the numbers, or in which resource the nodes lack, is not reported.
	// Each pass that starts work under a limit then looks at what waits under that limit.
	ReportWaits bool
}

// settings is a Config with its defaults applied.
type settings struct {
	config Config // as it was given, but for its pointers
	// common is where work may go that has no set of its own, and allNodes a set that turns nothing away.
	common                                                        choice
	allNodes                                                      placement.Set
	roomyNodes                                                    placement.Set // the same in any order, for questions about room alone
	preemptionDelay, grace, reserveAfter, reserveFor, turnTimeout time.Duration
	reserveDepth                                                  int
	spare                                                         func(*placement.Run) bool
	observeOnly, reportWaits                                      bool
}

func (c *Config) settings() (settings, error) {
	s := settings{
		preemptionDelay: *cmp.Or(c.PreemptionDelay, new(30*time.Second)),
		grace:           *cmp.Or(c.Grace, new(30*time.Second)),
		reserveAfter:    *cmp.Or(c.ReserveAfter, new(5*time.Minute)),
		reserveFor:      cmp.Or(c.ReserveFor, time.Hour),
		turnTimeout:     cmp.Or(c.TurnTimeout, time.Minute),
		reserveDepth:    cmp.Or(c.ReserveDepth, 1),
		spare:           c.Spare,
		observeOnly:     c.ObserveOnly,
		reportWaits:     c.ReportWaits,
	}
	for _, d := range []struct {
		name  string
		value time.Duration
	}{{"PreemptionDelay", s.preemptionDelay}, {"Grace", s.grace}, {"ReserveAfter", s.reserveAfter}, {"ReserveFor", s.reserveFor},
		{"TurnTimeout", s.turnTimeout}} {
		if d.value < 0 {
			return s, &placement.InputError{What: "setting", Name: d.name, Err: fmt.Errorf("%w: %v is negative", placement.ErrInvalid, d.value)}
		}
	}
	if c.ReserveDepth < 0 {
		return s, &placement.InputError{What: "setting", Name: "ReserveDepth", Err: fmt.Errorf("%w: %d is negative", ErrInvalid, c.ReserveDepth)}
	}
	if c.Set != nil && c.Order != (placement.Order{}) {
		return s, &placement.InputError{What: "setting", Name: "Order", Err: fmt.Errorf("%w: Set has an order of its own", ErrInvalid)}
	}
	s.allNodes, s.roomyNodes = placement.AllNodes(c.Order), placement.AllNodes(placement.FirstFit())
	s.common = choice{set: s.allNodes}
	if c.Set != nil {
		s.common = choice{set: c.Set, customSet: true}
	}
	s.config = *c
	s.config.PreemptionDelay, s.config.Grace, s.config.ReserveAfter = new(s.preemptionDelay), new(s.grace), new(s.reserveAfter)
	return s, placement.Validate(s.common.set)
}

// Options adjust one pass. The zero value is a complete pass.
type Options struct {
	// Budget bounds the attempts to place, each of a task or a whole gang. Zero or
	// less is no bound. If work is left, [Scheduler.NextWake] says now. An attempt that
	// every pass repeats is free: one that only Set turns away, or whose plan is only observed.
	// A pass also applies the deadlines of at most so many gangs, or of 64 if that is more, and gives no turn while any are left.
	Budget int
	// Set, if not nil, is where single tasks may go in this pass, such as the
	// node whose heartbeat has come. It should be a part of the Scheduler's own
	// set, which gangs, holds and claims still use. One that [placement.Validate] refuses offers nothing.
	Set placement.Set
}
