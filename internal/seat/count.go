package seat

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/placement"
)

// A Counter knows how many tasks of a shape each topology domain has room
// for. It follows the nodes that change, so only the first question about a
// shape looks at them all. The zero value is ready. It belongs to one goroutine.
type Counter struct {
	tallies map[tallyKey]*tally
	clock   int
	// An answer that spares allocations.
	anywhere [1]placement.Selector
	oneLevel [1][]placement.Selector
}

// maxTallies bounds the memory, which for each tally grows with the nodes.
const maxTallies = 64

type tallyKey struct {
	shape  string
	assume placement.Assumption
	labels string
}

type tally struct {
	cursor   placement.Cursor
	nodes    []contribution // by node index
	domains  map[string]*domain
	lastUsed int
}

type contribution struct {
	node   *placement.Node
	domain *domain
	copies int
}

// A domain is the nodes that agree on some labels.
type domain struct {
	id            string
	selector      placement.Selector
	sample        *placement.Node // has had those labels, and so tells which wider domains this one lies in
	copies, nodes int
}

// count returns the domains of a level with their room for a shape.
func (c *Counter) count(v placement.View, assume placement.Assumption, shape *placement.Shape, l Level) map[string]*domain {
	key := l.key(shape, assume)
	t := c.tallies[key]
	if t == nil || !t.advance(v.Assume(assume), shape, l) {
		t = &tally{domains: map[string]*domain{}}
		t.advance(v.Assume(assume), shape, l)
		c.keep(key, t)
	}
	c.clock++
	t.lastUsed = c.clock
	return t.domains
}

// Copies returns how many tasks of a shape the whole cluster has room for.
func (c *Counter) Copies(v placement.View, assume placement.Assumption, shape *placement.Shape) (copies int) {
	for _, d := range c.count(v, assume, shape, Level{}) {
		copies += d.copies
	}
	return copies
}

func (c *Counter) keep(key tallyKey, t *tally) {
	if c.tallies == nil {
		c.tallies = map[tallyKey]*tally{}
	}
	if len(c.tallies) >= maxTallies {
		oldest, at := key, c.clock+1
		for k, old := range c.tallies {
			if old.lastUsed < at {
				oldest, at = k, old.lastUsed
			}
		}
		delete(c.tallies, oldest)
	}
	c.tallies[key] = t
}

func (t *tally) advance(v placement.View, shape *placement.Shape, l Level) bool {
	return t.cursor.Advance(v, func(state placement.NodeState) {
		n := state.Node()
		t.nodes = slots.Extend(t.nodes, n.Index())
		c := &t.nodes[n.Index()]
		if c.node != n {
			t.drop(n.Index())
			c.node, c.domain = n, t.join(n, l)
		}
		if c.domain != nil {
			copies := roomOn(state, shape)
			c.domain.copies, c.copies = c.domain.copies+copies-c.copies, copies
		}
	}, t.drop)
}

// roomOn bounds how many tasks of a shape a node takes. It depends on that node alone.
func roomOn(n placement.NodeState, shape *placement.Shape) int {
	return min(n.Copies(shape), shape.MostOn(n.Node()))
}

func (t *tally) join(n *placement.Node, l Level) *domain {
	id, ok := l.DomainID(n)
	if !ok {
		return nil
	}
	d := t.domains[id]
	if d == nil {
		d = &domain{id: id, selector: l.Selector(n), sample: n}
		t.domains[id] = d
	}
	d.nodes++
	return d
}

func (t *tally) drop(index int) {
	if index >= len(t.nodes) {
		return
	}
	if d := t.nodes[index].domain; d != nil {
		d.copies -= t.nodes[index].copies
		if d.nodes--; d.nodes == 0 {
			delete(t.domains, d.id)
		}
	}
	t.nodes[index] = contribution{}
}

// roomy is withRoom without the domains in which a group finds no domain of its own.
func (c *Counter) roomy(v placement.View, assume placement.Assumption, wanted *Wanted, l Level, anchor *placement.Node) []domain {
	found := c.withRoom(v, assume, wanted.Batches(), l, anchor)
	for _, part := range wanted.Parts() {
		if part.Group == nil || len(found) == 0 {
			continue
		}
		holdsIt := map[string]bool{}
		for _, d := range c.forGroup(v, assume, part, l.dividedBy(part.Group.Require())) {
			id, _ := l.DomainID(d.sample)
			holdsIt[id] = true
		}
		found = slices.DeleteFunc(found, func(d domain) bool { return !holdsIt[d.id] })
	}
	return found
}

// forGroup is withRoom for the needs of a group that requires a domain, at a level that is divided by its label.
func (c *Counter) forGroup(v placement.View, assume placement.Assumption, part Part, l Level) []domain {
	own := GroupDomain(v, part.Group)
	return slices.DeleteFunc(c.withRoom(v, assume, batches(part.Needs), l, nil), func(d domain) bool { return !own.Matches(d.sample) })
}

// withRoom returns, tightest first, the domains that have room for each
// batch taken by itself. If anchor is not nil, only its domain counts.
func (c *Counter) withRoom(v placement.View, assume placement.Assumption, wanted []placement.Batch, l Level, anchor *placement.Node) []domain {
	var found []domain
	for i, b := range wanted {
		domains := c.count(v, assume, b.Shape(), l)
		if i == 0 && anchor != nil {
			if id, ok := l.DomainID(anchor); ok && domains[id] != nil {
				found = append(found, *domains[id])
			}
		} else if i == 0 {
			for _, d := range domains {
				if d.copies >= b.Count {
					found = append(found, *d)
				}
			}
		}
		found = slices.DeleteFunc(found, func(d domain) bool { return domains[d.id].copies < b.Count })
	}
	slices.SortFunc(found, func(a, b domain) int { return cmp.Or(cmp.Compare(a.copies, b.copies), cmp.Compare(a.id, b.id)) })
	return found
}
