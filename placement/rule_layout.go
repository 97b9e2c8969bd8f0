package placement

import (
	"slices"

	"github.com/berth-scheduler/berth/placement/internal/table"
)

// A layout divides nodes into domains, which it numbers. Tallies share one. It is immutable.
type layout struct {
	slot   int
	key    string
	domain string  // a label key, or empty for a domain for each node
	nodes  *filter // nil for all
}

// A layoutRow is a layout with where each node is. Only facts change it.
type layoutRow struct {
	layout *layout
	uses   int
	// domains has, by the node's slot, its domain plus one. It has no row for a node that is in none.
	domains table.Table[int32]
	sizes   table.Table[int32] // by domain, in nodes
	changes uint64             // counts the nodes that were put or removed
}

func (s *state) domainIn(y *layout, n *Node) (domain int, ok bool) {
	row := s.layouts.Get(y.slot)
	return row.domainOf(n)
}

func (r *layoutRow) domainOf(n *Node) (domain int, ok bool) {
	domain = int(r.domains.Get(n.slot)) - 1
	return domain, domain >= 0
}

// valueOf returns what names the domain of a node, if it is in one.
func (y *layout) valueOf(n *Node) (value string, ok bool) {
	switch {
	case n.absent || (y.nodes != nil && !y.nodes.admits(n)):
		return "", false
	case y.domain == "":
		return n.spec.Name, true
	}
	return n.Label(y.domain)
}

// internLayout returns a layout and counts a use of it. A new one takes a look at every node.
func (l *Ledger) internLayout(domain string, nodes *filter) *layout {
	key := appendText(nil, domain)
	if nodes != nil {
		key = appendText(key, nodes.key)
	}
	y := l.layoutsByKey[string(key)]
	if y == nil {
		y = &layout{key: string(key), domain: domain, nodes: nodes}
		y.slot = addRow(&l.state, &l.layouts, layoutRow{layout: y})
		l.layoutsByKey[y.key] = y
		l.fillLayout(y)
	}
	l.layouts.Edit(&l.writer, y.slot).uses++
	return y
}

func (l *Ledger) fillLayout(y *layout) {
	row, firsts := l.layouts.Edit(&l.writer, y.slot), map[string]*Node{}
	for node := range l.nodes.All() {
		value, ok := y.valueOf(node.node)
		if !ok {
			continue
		}
		row.join(&l.writer, node.node, firsts[value])
		if firsts[value] == nil {
			firsts[value] = node.node
		}
	}
}

func (l *Ledger) dropLayout(y *layout) {
	row := l.layouts.Edit(&l.writer, y.slot)
	row.uses--
	if row.uses == 0 {
		l.layouts.Remove(&l.writer, y.slot)
		delete(l.layoutsByKey, y.key)
	}
}

// join puts a node in the domain of a fellow, or in a new one if that is nil.
func (r *layoutRow) join(w *table.Writer, n, fellow *Node) {
	var domain int
	if fellow == nil {
		domain, _ = r.sizes.Add(w)
	} else {
		domain = int(r.domains.Get(fellow.slot)) - 1
	}
	*r.sizes.Edit(w, domain)++
	*r.domains.Insert(w, n.slot) = int32(domain + 1)
}

// leave takes a node out of its domain, if it is in one.
func (r *layoutRow) leave(w *table.Writer, n *Node) {
	if domain := int(r.domains.Get(n.slot)) - 1; domain >= 0 {
		table.Set(&r.sizes, w, domain, r.sizes.Get(domain)-1)
		r.domains.Remove(w, n.slot)
	}
}

// reviewLayouts moves a node that was put or removed to the domains in which it now is, with all that counts on it.
func (l *Ledger) reviewLayouts(n *Node) {
	if l.layouts.Len() == 0 {
		return
	}
	node := l.nodeRow(n)
	l.tallyNode(node, -1)
	for _, old := range slices.Collect(l.layouts.All()) {
		row := l.layouts.Edit(&l.writer, old.layout.slot)
		row.changes++
		row.leave(&l.writer, n)
		if value, ok := old.layout.valueOf(node.node); ok {
			row.join(&l.writer, n, l.nodeIn(old.layout, value))
		}
	}
	l.tallyNode(node, 1)
}

// nodeIn returns a node that a layout has in a domain, or nil.
func (l *Ledger) nodeIn(y *layout, value string) *Node {
	if y.domain == "" {
		return nil
	}
	for n := range l.View().Domain(y.domain, value) {
		if _, ok := l.domainIn(y, n.row.node); ok {
			return n.row.node
		}
	}
	return nil
}

func (s *state) tallyNode(row *nodeRow, sign int64) {
	for _, r := range row.runs {
		s.tallyRun(r, sign)
	}
	for _, h := range row.holds {
		s.tallyHold(h, sign)
	}
}
