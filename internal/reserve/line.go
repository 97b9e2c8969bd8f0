package reserve

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/backlog"
	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/waits"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// A Line knows who may reserve. The blocked asks of a leaf stand in lanes, one for each set of nodes and each
// user's or group's limits. Only the first of a lane finds out in its turn whether it may, and leaves if it never could.
// All of this is a cache. Use [NewLine].
type Line struct {
	promises *Promises
	reaches  *reaches
	tree     *rank.Tree
	waits    *waits.Waits

	leaves map[*backlog.Queue]*leafLine
	// changed are the lanes in which the first may be another.
	changed []*lane
	// heldUp are those whom only others' reservations keep from making their own.
	heldUp []*ticket
	outbid outbid
}

// NewLine returns an empty Line.
func NewLine(ps *Promises) *Line {
	return &Line{promises: ps, reaches: &ps.reaches, tree: ps.tree, waits: ps.waits, leaves: map[*backlog.Queue]*leafLine{},
		outbid: outbid{rivals: map[bid]*rival{}}}
}

// A LaneKey is what the asks of one lane in a leaf have in common.
type LaneKey struct {
	reach       *reach
	user, group *placement.Pool
	evicted     bool // they need not wait as others must
}

// A Stand is where a turn leaves its ask. The zero value is nowhere.
type Stand struct {
	Key LaneKey
	// InLane says that it stands in that lane, and Head that the turn has found it to be the first.
	InLane, Head bool
	// HeldUp says that only others' reservations keep it from making its own: under the Limit, or if that is nil on its nodes.
	// If that is ByItsLeaf, other leaves need take no notice.
	HeldUp, ByItsLeaf bool
	Limit             *placement.Pool
}

// KeyOf returns the lane of an ask with some needs. The key is valid until the next call of Settle.
func (l *Line) KeyOf(a *backlog.Ask, needs []placement.Need, evicted bool) LaneKey {
	if t := ticketOf(a); t != nil && !a.IsGang() && a.Task.Alternatives() == 0 {
		return t.Key
	}
	key := LaneKey{reach: l.reaches.of(shapesOf(needs)), evicted: evicted}
	for _, pool := range slices.Backward(a.App.Pools) {
		switch pool.Quota().Kind {
		case queue.UserQuota:
			key.user = pool
		case queue.GroupQuota:
			key.group = pool
		}
	}
	return key
}

// Leads reports whether an ask whose turn it is would be the first of a lane.
func (l *Line) Leads(a *backlog.Ask, key LaneKey) bool {
	leaf := l.leaves[a.App.Queue]
	if leaf == nil || leaf.lanes[key] == nil {
		return true
	}
	return l.tree.Compare(&a.Node, &leaf.lanes[key].first.ask.Node) <= 0
}

// Rivals are the reservations of a leaf that stand in the way of one more.
type Rivals struct {
	// Juniors are those that the ask outranks.
	Juniors []*Promise
	// Block says that the others are as many as the leaf may have. Overtook says that one
	// of them came later than the ask and has no higher priority, as may be in a fair leaf.
	Block, Overtook bool
	// BlockAll says that they alone keep all of its leaf from reserving on its nodes.
	BlockAll bool
}

// RivalsOf returns the rivals of an ask, whose own reservation may be nil. The limit is one that is in its way, or nil.
func (l *Line) RivalsOf(a *backlog.Ask, key LaneKey, own *Promise, limit *placement.Pool) (rivals Rivals) {
	personal := limit != nil && limit.Quota().Kind != queue.QueueQuota
	var seniors, onSameNodes int
	for _, p := range l.promises.byLeaf[a.App.Queue] {
		if p == own {
			continue
		}
		sharesLimit := limit != nil && p.binds(limit)
		isRival := sharesLimit
		if !personal {
			isRival = !p.isPersonal() && l.reaches.overlap(key.reach, p.reach)
		}
		switch outranked := l.promises.outranks(standingOf(a), p.standing); {
		case outranked && (isRival || sharesLimit):
			rivals.Juniors = append(rivals.Juniors, p)
		case isRival:
			seniors++
			if !personal && p.reach == key.reach {
				onSameNodes++
			}
			rivals.Overtook = rivals.Overtook || !l.promises.outranks(p.standing, standingOf(a)) && a.App.Arrival().Compare(p.arrival) < 0
		}
	}
	slices.SortFunc(rivals.Juniors, func(a, b *Promise) int { return cmp.Compare(a.holds[0].ID(), b.holds[0].ID()) })
	isOneOfThem := own != nil && !own.isPersonal()
	rivals.Block = seniors >= l.promises.policy.Depth && !isOneOfThem
	rivals.BlockAll = rivals.Block && onSameNodes >= l.promises.policy.Depth
	return rivals
}

// Reordered notes that the order of any asks may have changed.
func (l *Line) Reordered() {
	for _, leaf := range l.leaves {
		l.reviewAll(leaf)
	}
}

// ReorderedIn is Reordered for one leaf.
func (l *Line) ReorderedIn(q *backlog.Queue) {
	if leaf := l.leaves[q]; leaf != nil {
		l.reviewAll(leaf)
	}
}

// Follow notes that an app's place in the turn order may have changed.
func (l *Line) Follow(a *backlog.App) {
	if len(l.leaves) > 0 {
		l.reviewLanesOf(a)
	}
}

func (l *Line) reviewLanesOf(a *backlog.App) {
	leaf := l.leaves[a.Queue]
	switch {
	case leaf == nil:
	case len(a.Asks) > len(leaf.lanes):
		l.reviewAll(leaf)
	default:
		for _, ask := range a.Asks {
			if t := ticketOf(ask); t != nil {
				l.review(t.lane)
			}
		}
	}
}

// ReplaceNode follows a node that was put or removed. Either version may be nil. If it returns true, all that waits must be woken.
func (l *Line) ReplaceNode(before, after *placement.Node) (void bool) {
	differ, void := l.reaches.replaceNode(before, after)
	if differ {
		l.outbid.nodeChanged = true
		for leaf := range l.promises.byLeaf {
			l.waits.PoolsChanged([]*placement.Pool{leaf.Pool}, waits.RivalComes|waits.RivalGoes)
		}
	}
	return void
}

// Kept counts the entries of its tables, for tests of what is freed.
func (l *Line) Kept() int {
	return len(l.leaves) + len(l.changed) + len(l.heldUp) + len(l.outbid.rivals)
}
