package preempt

import (
	"maps"
	"math"
	"slices"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/placement"
)

// A standing is how a queue that has anything on a node, itself or beneath it, stands to its guarantee.
type standing struct {
	queue    *placement.Pool
	parent   *standing
	children []*standing
	slot     int    // among its parent's children
	payer    *payer // nil unless it has apps of its own on nodes
	// above has a bit for each part of the guarantee that the queue is above, or all if it has none.
	above uint64
	wealth
}

// standings follows which queues borrow, for all claims at once.
type standings struct {
	byQueue   map[*placement.Pool]*standing
	borrowers *btree.BTreeG[*payer] // by their best offers
	// anyProtected says that some payer is protected, or that an earlier one was.
	anyProtected bool
	// widened counts the times that a payer has come to be exposed in more contests, or to more claimants.
	widened int
	// exposed are those payers, since the last call of [Planner.Exposed].
	exposed []*payer
}

func newStandings() standings {
	return standings{byQueue: map[*placement.Pool]*standing{}, borrowers: btree.NewG(8, func(a, b *payer) bool {
		if a.listedBy == b.listedBy { // neither has any
			return a != b && byPath(a, b) < 0
		}
		return listedBefore(a.listedBy, b.listedBy)
	})}
}

func (ss *standings) anyBorrower(test func(*payer) bool) (found bool) {
	ss.borrowers.Ascend(func(p *payer) bool {
		found = test(p)
		return !found
	})
	return found
}

// lastPart is the bit that stands for all further parts of a guarantee.
const lastPart = 63

func partsAbove(v placement.View, queue *placement.Pool) (parts uint64) {
	guarantee := queue.Queue().Guarantee()
	if guarantee.Len() == 0 {
		return math.MaxUint64
	}
	for i := range guarantee.Len() {
		if v.GuaranteeLeft(queue, i) < 0 {
			parts |= 1 << min(i, lastPart)
		}
	}
	return parts
}

// follow looks again at the queues that have something on a node that has changed, and at their ancestors.
func (ss *standings) follow(v placement.View, x *victimIndex) {
	if x.blind {
		x.touchedQueues = slices.AppendSeq(x.touchedQueues, maps.Values(x.queues))
	}
	for _, p := range x.touchedQueues {
		p.touched = false
		if p.standing == nil && p.nodes > 0 {
			p.standing = ss.of(v, p.queue)
			p.standing.payer, ss.anyProtected = p, ss.anyProtected || p.queue.Queue().Protected()
			ss.review(p, true)
		}
		for st := p.standing; st != nil; st = st.parent {
			st.wealth = wealth{}
			above := partsAbove(v, st.queue)
			wider := above&^st.above != 0 || st.queue.Queue().Guarantee().Len() > lastPart
			if st.parent != nil && (wider || above != st.above) {
				st.above = above
				ss.reviewBeneath(st, wider)
			}
		}
		if ss.listAsBorrower(p, p.listed); p.nodes == 0 {
			ss.drop(p)
			delete(x.queues, p.queue)
		}
	}
}

// of finds or makes the standing of a queue.
func (ss *standings) of(v placement.View, queue *placement.Pool) *standing {
	st := ss.byQueue[queue]
	if st != nil {
		return st
	}
	st = &standing{queue: queue}
	if queue.Parent() != nil {
		st.parent, st.above = ss.of(v, queue.Parent()), partsAbove(v, queue)
		st.slot, st.parent.children = len(st.parent.children), append(st.parent.children, st)
	}
	ss.byQueue[queue] = st
	return st
}

// drop forgets a payer that has nothing left, with the queues that were followed only for it.
func (ss *standings) drop(p *payer) {
	st := p.standing
	if st == nil {
		return
	}
	ss.listAsBorrower(p, false)
	if p.newlyExposed {
		ss.exposed = slices.DeleteFunc(ss.exposed, func(other *payer) bool { return other == p })
	}
	for st.payer, p.standing = nil, nil; st != nil && st.payer == nil && len(st.children) == 0; st = st.parent {
		delete(ss.byQueue, st.queue)
		if parent := st.parent; parent != nil {
			last := len(parent.children) - 1
			parent.children[st.slot], parent.children[last].slot = parent.children[last], st.slot
			parent.children[last], parent.children = nil, parent.children[:last]
		}
	}
}

func (ss *standings) reviewBeneath(st *standing, wider bool) {
	if st.payer != nil {
		ss.review(st.payer, wider)
	}
	for _, child := range st.children {
		if child.above != 0 { // beneath any other, nobody's reach comes so far up
			ss.reviewBeneath(child, wider)
		}
	}
}

// review works out a payer's reach. If wider is set, one of its queues has passed a further part of its guarantee.
func (ss *standings) review(p *payer, wider bool) {
	top := p.standing
	for top.above != 0 {
		top = top.parent
	}
	p.reach = top.queue.Queue().Depth()
	ss.listAsBorrower(p, p.borrows())
	if !wider || !p.borrows() {
		return
	}
	ss.widened++
	if !p.newlyExposed {
		p.newlyExposed, ss.exposed = true, append(ss.exposed, p)
	}
}

// listAsBorrower puts a payer in its present place among them, or takes it out.
func (ss *standings) listAsBorrower(p *payer, borrows bool) {
	if isAlone := p.listed && ss.borrowers.Len() == 1; borrows == p.listed && (isAlone || p.listedBy == p.best) {
		p.listedBy = p.best
		return
	}
	if p.listed {
		ss.borrowers.Delete(p)
	}
	if p.listed, p.listedBy = borrows, p.best; borrows {
		ss.borrowers.ReplaceOrInsert(p)
	}
}
