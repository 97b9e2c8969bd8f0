package reserve

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/holds"
	"github.com/berth-scheduler/berth/internal/seat"
	"github.com/berth-scheduler/berth/internal/timers"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// A Promise is the reservation of one task or gang, as it was when [Promises] last settled.
type Promise struct {
	holder
	app *backlog.App
	standing
	// Outlook is what it waits for, on all its nodes and under all its limits.
	Outlook  placement.Outlook
	deadline time.Time // the latest of its holds'
	holds    []*placement.Hold
	waits    []placement.Outlook // of each hold, on its node
	kinds    []kind
	site     Site
	reach    *reach
	glance   int // its place among the glances, counted from 1

	// due says that it is to be worked out again. Its waits stand but on the staleNodes, unless allStale is set.
	due, allStale bool
	staleNodes    []*placement.Node
	// mayImprove says that its owner has yet to look for better nodes, and temptedBy are some that have been freed since it has.
	mayImprove, isTempted bool
	temptedBy             []*placement.Node

	underLimit bool // one of its app's pools has a limit or a cap
	overdrawn  bool // one of those has no room for all its holds
	// watchesFills says that even a start may give it a better node, and watchesAll that a change anywhere may.
	watchesFills, watchesAll bool
	// mayLeaveDomain is set for a gang that requires a domain and has no member or placeholder in it. It need look
	// only at the freedDomains, unless anyDomain is set.
	mayLeaveDomain, anyDomain bool
	freedDomains              map[string]bool
	// changedNodes are those of its nodes that seniors have yet to hear of.
	changedNodes []*placement.Node
}

// A holder is a task, or with a nil task its app's gang.
type holder struct {
	handle *placement.App
	task   *placement.Task
}

func holderOf(h *placement.Hold) holder { return holder{h.App(), h.Task()} }

// A kind is those of a reservation's places on nodes that are alike.
type kind struct {
	hold   *placement.Hold  // one of them
	shape  *placement.Shape // that a new hold for it would have
	places int
	worst  placement.Outlook // what the last of them waits for
	// spare is how many could be on each other node, by its index, by the time that is promised. It lists no more than all
	// could use, and no node that is better than the worst, since they are about to move there.
	spare map[int]int
	slack int // the sum of those
	// hasSpareEnough says that all its places could move, even without any one of those nodes. More would make no difference.
	hasSpareEnough bool
}

// movable returns how many of the places on a node could go elsewhere at no cost.
func (k *kind) movable(n *placement.Node) int { return min(k.slack-k.spare[n.Index()], k.places) }

// alike reports whether two holds of one reservation could change places.
func alike(a, b *placement.Hold) bool {
	return a.Shape() == b.Shape() && (a.Group() == b.Group() || a.Group().Require() == "" && b.Group().Require() == "")
}

// bounds returns the level within one domain of which its gang must stay.
func (p *Promise) bounds() seat.Level { return seat.Bounds(p.holds[0].Need().Member(), p.site.Stance) }

func (p *Promise) kindOf(h *placement.Hold) *kind {
	if i := slices.IndexFunc(p.kinds, func(k kind) bool { return alike(k.hold, h) }); i >= 0 {
		return &p.kinds[i]
	}
	return nil
}

func (p *Promise) worst() (worst placement.Outlook) {
	for i := range p.kinds {
		if worst.Sooner(p.kinds[i].worst) {
			worst = p.kinds[i].worst
		}
	}
	return worst
}

// isPersonal reports whether it is only for its user's or group's limits.
func (p *Promise) isPersonal() bool { return p.holds[0].Under() != queue.QueueQuota }

func (p *Promise) binds(pool *placement.Pool) bool {
	return p.holds[0].Binds(pool) && slices.Contains(p.app.Pools, pool)
}

// keeps reports whether a place with a wait would be ready by the time that is promised.
func (p *Promise) keeps(o placement.Outlook) bool {
	return p.Outlook.Known() && o.Undeclared == 0 && !o.Until.After(p.Outlook.Until)
}

// Release gives it up.
func (p *Promise) Release(d *placement.Draft) { holds.GiveUp(d, p.handle, p.task, placement.Cancelled) }

// Expiry returns when a reservation expires. One that waits only for declared ends outlives its deadline, unless those are long overrun.
func (ps *Promises) Expiry(p *Promise) time.Time {
	if slices.ContainsFunc(p.waits, p.site.isTooFar) { // a window has come in its way since
		return ps.now
	}
	if p.Outlook.Known() {
		return timers.Later(p.deadline, p.Outlook.Until.Add(ps.reserver.lasts))
	}
	return p.deadline
}

// Unready names the nodes on which it still waits.
func (p *Promise) Unready() (names []string) {
	for i, h := range p.holds {
		if p.waits[i] != (placement.Outlook{}) {
			names = append(names, h.Node().Name())
		}
	}
	return names
}

// countsOn reports whether some of its places could move to a node at no cost.
func (p *Promise) countsOn(n *placement.Node) bool {
	for i := range p.kinds {
		if _, listed := p.kinds[i].spare[n.Index()]; listed {
			return true
		}
	}
	return false
}
