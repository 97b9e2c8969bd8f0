package preempt

import (
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A victimIndex lists, for each queue, the nodes on which it has something to
// give, by the best victim there.
type victimIndex struct {
	root   *placement.Pool // a reload replaces it
	cursor placement.Cursor
	nodes  []indexedNode // by node index
	queues map[*placement.Pool]*payer
	groups map[*placement.Group]*indexedGroup
	// capacity is the cluster's, or empty if a node has been put or removed since it was asked for.
	capacity resources.Vector

	// log lists the nodes whose contents have changed. Its first entry is number forgotten.
	log       []int
	forgotten int

	// What the last call of advance found.
	touchedQueues []*payer // of which a run or a hold may have changed
	touchedGroups []*indexedGroup
	// blind says that something has changed on a node that is not known, so any queue or gang may be concerned.
	blind bool

	// lastApp is that of the last call of payerFor, within one of advance. Neighbours mostly have the same.
	lastApp   *placement.App
	lastPayer *payer

	spareRuns   []indexedRun
	spareOffers []offer
}

type indexedNode struct {
	node   *placement.Node
	offers []offer
	runs   []indexedRun  // in the node's order
	holds  []indexedHold // likewise, but for reservations
	// Those that have anything on the node, even what cannot be evicted.
	queues []*payer
	groups []*indexedGroup
	places []stocked
}

// A stocked is a place that is counted in its payer's stock.
type stocked struct {
	payer *payer
	shape *placement.Shape
}

// An indexedRun is what the index has read of a run. Most runs outlast many changes to their node, and lie far apart in memory.
type indexedRun struct {
	run        *placement.Run
	shape      *placement.Shape
	payer      *payer           // nil for a foreign run
	group      *placement.Group // or nil
	rank       rank
	canGiveWay bool
}

type indexedHold struct {
	hold  *placement.Hold
	payer *payer
}

// An indexedGroup is a group of a gang that has members on nodes.
type indexedGroup struct {
	group *placement.Group
	nodes int
	rigid bool // as its members' offers have it
}

func newVictimIndex(root *placement.Pool) victimIndex {
	return victimIndex{root: root, queues: map[*placement.Pool]*payer{}, groups: map[*placement.Group]*indexedGroup{}}
}

// advance brings the index up to date.
func (x *victimIndex) advance(v placement.View) {
	x.touchedQueues, x.touchedGroups, x.blind = slots.Emptied(x.touchedQueues), slots.Emptied(x.touchedGroups), false
	x.cursor.Advance(v, func(n placement.NodeState) {
		index := n.Node().Index()
		x.nodes = slots.Extend(x.nodes, index)
		if !x.nodes[index].isUpToDate(n) {
			if x.nodes[index].node != n.Node() {
				x.capacity = resources.Vector{}
			}
			x.nodes[index].node = n.Node()
			x.log = append(x.log, index)
			x.enrol(index, n)
		}
	}, func(index int) {
		// It may never have been known. Runs on such a node still count in their queues.
		x.nodes = slots.Extend(x.nodes, index)
		for _, p := range x.nodes[index].queues {
			x.touch(p)
		}
		unstock(x.dismiss(&x.nodes[index]))
		x.replaceOffers(index, nil)
		x.nodes[index], x.log, x.blind, x.capacity = indexedNode{}, append(x.log, index), true, resources.Vector{}
	})
	x.followGroups(v)
	x.lastApp, x.lastPayer = nil, nil
	if keep := len(x.nodes) + 64; len(x.log) > 2*keep {
		x.forgotten += len(x.log) - keep
		x.log = slices.Clone(x.log[len(x.log)-keep:])
	}
}

// isUpToDate tells a trial that was undone from a real change. Reservations do not count, since claimants set their own aside for each try.
func (entry *indexedNode) isUpToDate(n placement.NodeState) bool {
	runs, holds := entry.runs, entry.holds
	for r := range n.Runs() {
		if len(runs) == 0 || runs[0].run != r {
			return false
		}
		runs = runs[1:]
	}
	for h := range n.Holds() {
		if h.Kind() == placement.Reservation {
			continue
		}
		if len(holds) == 0 || holds[0].hold != h {
			return false
		}
		holds = holds[1:]
	}
	return entry.node == n.Node() && len(runs)+len(holds) == 0
}

// enrol notes which queues and groups have something on a node now, and what each queue offers there.
func (x *victimIndex) enrol(index int, n placement.NodeState) {
	entry, v := &x.nodes[index], n.View()
	defer unstock(x.dismiss(entry)) // last, so that a shape which stays is never missing
	offers := x.spareOffers
	for _, h := range entry.holds {
		x.touch(h.payer)
	}
	entry.holds = slots.Emptied(entry.holds)
	for h := range n.Holds() {
		if h.Kind() == placement.Reservation {
			continue
		}
		p := x.payerFor(v, h.App())
		entry.holds = append(entry.holds, indexedHold{h, p})
		x.touch(p)
		x.enrolQueue(entry, p)
		entry.stockUp(p, h.Need())
		offers = withBest(offers, p, holdRank(h), n.Node())
	}
	x.readRuns(entry, n)
	for i := range entry.runs {
		r := &entry.runs[i]
		if r.payer == nil {
			continue
		}
		if x.enrolQueue(entry, r.payer); r.group != nil {
			x.enrolGroup(entry, v, r.group)
		}
		if r.canGiveWay {
			if r.payer.stock.shapes != nil {
				entry.stockUp(r.payer, r.run.Need())
			}
			offers = withBest(offers, r.payer, r.rank, n.Node())
		}
	}
	x.replaceOffers(index, offers)
	x.spareOffers = slots.Emptied(offers)
}

// readRuns brings a node's list of runs up to date. A member is read each time, since its rank follows its gang.
func (x *victimIndex) readRuns(entry *indexedNode, n placement.NodeState) {
	x.spareRuns = append(x.spareRuns, entry.runs...)
	known, v := x.spareRuns, n.View()
	entry.runs = slots.Emptied(entry.runs)
	if entry.runs == nil {
		count := 0
		for range n.Runs() {
			count++
		}
		entry.runs = make([]indexedRun, 0, count)
	}
	for r := range n.Runs() {
		if len(known) > 1 && known[0].run != r && known[1].run == r { // the one before it has gone
			x.touch(known[0].payer)
			known = known[1:]
		}
		read := indexedRun{run: r}
		if len(known) > 0 && known[0].run == r {
			read, known = known[0], known[1:]
		}
		if read.payer == nil || read.group != nil {
			if t := r.Task(); t != nil {
				read = indexedRun{r, r.Shape(), x.payerFor(v, t.App()), t.Group(), runRank(v, r), runCanGiveWay(r)}
				x.touch(read.payer)
			}
		}
		entry.runs = append(entry.runs, read)
	}
	for i := range known {
		x.touch(known[i].payer)
	}
	x.spareRuns = slots.Emptied(x.spareRuns)
}

// dismiss takes all queues and groups off a node. It returns the places that are yet to be taken out of their stocks.
func (x *victimIndex) dismiss(entry *indexedNode) (places []stocked) {
	for _, p := range entry.queues {
		p.nodes--
	}
	for _, g := range entry.groups {
		g.nodes--
	}
	x.touchedGroups = append(x.touchedGroups, entry.groups...)
	entry.queues, entry.groups = slots.Emptied(entry.queues), slots.Emptied(entry.groups)
	places, entry.places = entry.places, nil
	return places
}

func (entry *indexedNode) stockUp(p *payer, place placement.Need) {
	if p.stock.shapes != nil {
		p.stock.count(place.Shape(), 1)
		entry.places = append(entry.places, stocked{p, place.Shape()})
	}
}

func unstock(places []stocked) {
	for _, place := range places {
		place.payer.stock.count(place.shape, -1)
	}
}

func (x *victimIndex) touch(p *payer) {
	if p != nil && !p.touched {
		p.touched, x.touchedQueues = true, append(x.touchedQueues, p)
	}
}

func (x *victimIndex) payerFor(v placement.View, app *placement.App) *payer {
	if app != x.lastApp {
		x.lastApp, x.lastPayer = app, x.payerOf(v.PoolsOf(app)[0])
	}
	return x.lastPayer
}

func (x *victimIndex) payerOf(queue *placement.Pool) *payer {
	p := x.queues[queue]
	if p == nil {
		p = &payer{queue: queue, offers: btree.NewG(8, listedBefore)}
		if sharesFairly(queue) {
			p.stock.shapes = map[*placement.Shape]int{}
		}
		x.queues[queue] = p
	}
	return p
}

// enrolQueue notes that a queue has something on a node.
func (x *victimIndex) enrolQueue(entry *indexedNode, p *payer) {
	if !slices.Contains(entry.queues, p) {
		p.nodes++
		entry.queues = append(entry.queues, p)
	}
}

// enrolGroup notes that a group has a member on a node.
func (x *victimIndex) enrolGroup(entry *indexedNode, v placement.View, group *placement.Group) {
	g := x.groups[group]
	if g == nil {
		g = &indexedGroup{group: group, rigid: isRigid(v, group)}
		x.groups[group] = g
	}
	if !slices.Contains(entry.groups, g) {
		g.nodes++
		entry.groups, x.touchedGroups = append(entry.groups, g), append(x.touchedGroups, g)
	}
}

// followGroups ranks a group's members again, on all their nodes, when they have ceased or begun to be above its minimum.
func (x *victimIndex) followGroups(v placement.View) {
	if x.blind {
		x.touchedGroups = slices.AppendSeq(x.touchedGroups, maps.Values(x.groups))
	}
	for _, g := range x.touchedGroups {
		if g.nodes == 0 {
			delete(x.groups, g.group)
			continue
		}
		if g.rigid == isRigid(v, g.group) {
			continue
		}
		g.rigid = !g.rigid
		for r := range v.Runs(g.group.App()) {
			if n, known := v.State(r.Node()); known && r.Task().Group() == g.group {
				x.enrol(n.Node().Index(), n)
			}
		}
	}
}
