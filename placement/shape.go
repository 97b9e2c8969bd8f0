package placement

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement/internal/index"
	"github.com/berth-scheduler/berth/resources"
)

// A Selector admits the nodes that have, for each of its label keys, one of the listed values.
type Selector map[string][]string

// A Constraint is a user's rule on where a shape may go. Drafts, commits,
// preemption and explanations all apply it.
type Constraint struct {
	// Key is equal for constraints that are equal, so that their tasks share a shape.
	Key string
	// Name is how conflicts and explanations call the constraint. Empty means Key.
	Name string
	// Scope says what Allows looks at, and so which changes call for another try.
	Scope Scope
	// Domain is the label key, for ScopeDomain.
	Domain string
	// Allows must depend only on what Scope declares, must not keep its
	// argument, and is called from every goroutine that proposes.
	Allows func(NodeState) bool
}

// A Scope is what a [Constraint] looks at.
type Scope uint8

// The scopes.
const (
	// ScopeNode is the node with its runs and holds.
	ScopeNode Scope = iota
	// ScopeDomain is all nodes that share the node's value of one label.
	ScopeDomain
	// ScopeCluster is all nodes.
	ScopeCluster
	// ScopeOutside is the node and something that the ledger does not know. The host says when to try again.
	ScopeOutside
)

// A Shape is what equal tasks share: demand and constraints. In one ledger,
// equal shapes that are alive together are the same pointer. It is immutable.
type Shape struct {
	// What each fit reads comes first, to share a cache line.
	terms       []term
	constraints []Constraint
	filter      filter
	demand      resources.Vector
	room        index.Room

	// Guarded by the ledger's lock.
	key  string
	uses int
}

// Demand returns the resources that the shape asks for.
func (s *Shape) Demand() resources.Vector { return s.demand }

// Constraints returns the shape's constraints, which the caller must not change.
func (s *Shape) Constraints() []Constraint { return s.constraints }

// Selector returns a copy of the shape's selector.
func (s *Shape) Selector() Selector { return s.filter.selector() }

// Partition returns the partition to which the shape belongs.
func (s *Shape) Partition() string { return s.filter.partition }

// Selects reports whether the node has the shape's partition and matches its selector.
func (s *Shape) Selects(n *Node) bool { return s.filter.admits(n) }

func (s *Shape) String() string { return s.demand.String() }

func (s *Shape) amount(column int) int64 {
	for _, t := range s.terms {
		if t.column == column {
			return t.amount
		}
	}
	return 0
}

// shapeSpec is the part that task and group specs have in common.
type shapeSpec struct {
	demand      resources.Vector
	selector    Selector
	partition   string
	constraints []Constraint
}

func (t *TaskSpec) shape() shapeSpec {
	return shapeSpec{t.Demand, t.Selector, t.Partition, t.Constraints}
}

func (g *GroupSpec) shape() shapeSpec {
	return shapeSpec{g.Demand, g.Selector, g.Partition, g.Constraints}
}

func (s *shapeSpec) check() error {
	for i := range s.demand.Len() {
		a := s.demand.At(i)
		if a.Name() == "cpu" || !resources.Fractional(a.Name()) {
			continue
		}
		if raw := units.Raw(a); raw > 1000 && raw%1000 != 0 {
			return invalid("%v is neither a fraction of one device nor whole devices", a)
		}
	}
	for _, c := range s.constraints {
		switch {
		case c.Key == "":
			return invalid("a constraint has no key")
		case c.Allows == nil:
			return invalid("constraint %q has no Allows function", c.Key)
		case c.Scope > ScopeOutside:
			return invalid("constraint %q has an unknown scope", c.Key)
		case c.Scope == ScopeDomain && c.Domain == "":
			return invalid("constraint %q names no domain label", c.Key)
		}
	}
	return nil
}

// is reports, without allocating, whether the spec surely describes shape.
func (s *shapeSpec) is(shape *Shape) bool {
	return s.demand.Equal(shape.demand) && s.partition == shape.filter.partition && shape.filter.is(s.selector) &&
		slices.EqualFunc(s.constraints, shape.constraints, func(a, b Constraint) bool { return a.Key == b.Key })
}

// internShape returns the shape of a checked spec and counts a use of it.
func (l *Ledger) internShape(spec shapeSpec) *Shape {
	if last := l.lastShape; last != nil && spec.is(last) { // tasks mostly come in runs of equals
		last.uses++
		return last
	}
	f := newFilter(spec.partition, spec.selector)
	key := appendText(make([]byte, 0, 128), f.key)
	key = binary.AppendUvarint(key, uint64(spec.demand.Len()))
	for i := range spec.demand.Len() {
		a := spec.demand.At(i)
		key = binary.AppendVarint(appendText(key, a.Name()), units.Raw(a))
	}
	for _, c := range spec.constraints {
		key = appendText(key, c.Key)
	}
	shape := l.shapes[string(key)]
	if shape == nil {
		shape = &Shape{demand: spec.demand, terms: l.intern(spec.demand.All()), filter: f,
			constraints: slices.Clone(spec.constraints), key: string(key)}
		for _, t := range shape.terms {
			shape.room[t.column%index.Lanes] = max(shape.room[t.column%index.Lanes], t.amount)
		}
		l.shapes[shape.key] = shape
	}
	shape.uses++
	l.lastShape = shape
	return shape
}

func (l *Ledger) dropShape(shape *Shape) {
	if shape.uses--; shape.uses == 0 {
		delete(l.shapes, shape.key)
		l.forget(shape.terms)
		l.lastShape = nil
	}
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// A filter is a partition and a selector in a fixed order, with a key that equal filters share.
type filter struct {
	key       string
	partition string
	matches   []match
}

type match struct {
	label  string
	values []string // sorted
}

func newFilter(partition string, selector Selector) filter {
	f := filter{partition: partition}
	if partition == "" && len(selector) == 0 {
		return f
	}
	key := appendText(nil, partition)
	for _, label := range slices.Sorted(maps.Keys(selector)) {
		values := slices.Compact(slices.Sorted(slices.Values(selector[label])))
		f.matches = append(f.matches, match{label, values})
		key = binary.AppendUvarint(appendText(key, label), uint64(len(values)))
		for _, value := range values {
			key = appendText(key, value)
		}
	}
	f.key = string(key)
	return f
}

func (f *filter) is(selector Selector) bool {
	if len(selector) != len(f.matches) {
		return false
	}
	for _, m := range f.matches {
		if values, ok := selector[m.label]; !ok || !slices.Equal(values, m.values) {
			return false
		}
	}
	return true
}

func (f *filter) selector() Selector {
	if len(f.matches) == 0 {
		return nil
	}
	selector := make(Selector, len(f.matches))
	for _, m := range f.matches {
		selector[m.label] = slices.Clone(m.values)
	}
	return selector
}

func (f *filter) admits(n *Node) bool { return n.spec.Partition == f.partition && f.matchesLabels(n) }

func (f *filter) matchesLabels(n *Node) bool {
	for i := range f.matches {
		m := &f.matches[i]
		if value, ok := n.spec.Labels[m.label]; !ok || !slices.Contains(m.values, value) {
			return false
		}
	}
	return true
}
