package placement

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement/internal/index"
	"github.com/berth-scheduler/berth/resources"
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
	key         string // equal for equal shapes
	placeKey    int    // how much of the key says where the shape may go
	slot        int    // in its ledger's count of uses
	alternative int    // which of its task's or group's it is, or 0
	ruled
	tallies  []*tally // one for each rule, as are the last of the constraints
	bare     *Shape   // nil if it has no constraints
	countKey string   // empty likewise
}

// Demand returns the resources that the shape asks for.
func (s *Shape) Demand() resources.Vector { return s.demand }

// Constraints returns the shape's constraints, which the caller must not change. After its own comes one for each [Rule].
func (s *Shape) Constraints() []Constraint { return s.constraints }

// Unconstrained returns the shape without its rules and constraints. It is for questions: no task has it.
func (s *Shape) Unconstrained() *Shape { return cmp.Or(s.bare, s) }

// stripped makes the shape that Unconstrained returns.
func (s *Shape) stripped() *Shape {
	place := new(ruled).appendKey(binary.AppendUvarint(appendText(nil, s.filter.key), 0))
	return &Shape{demand: s.demand, terms: s.terms, filter: s.filter, room: s.room, key: string(place) + s.key[s.placeKey:], placeKey: len(place)}
}

// Only returns the shape without its rules and constraints, and with only some of its resources. It is for questions: no task has it.
func (s *Shape) Only(names ...string) *Shape {
	bare := s.Unconstrained()
	part, key := &Shape{filter: s.filter, placeKey: bare.placeKey}, bare.AppendPlace(nil)
	var amounts []resources.Amount
	for i, t := range s.terms {
		if a := s.demand.At(i); slices.Contains(names, a.Name()) {
			amounts, part.terms = append(amounts, a), append(part.terms, t)
			key = binary.AppendVarint(appendText(key, a.Name()), t.amount)
		}
	}
	part.demand, _ = resources.New(amounts...) // the names are those of a vector
	part.key, part.room = string(append(key, 0)), roomFor(part.terms)
	return part
}

func roomFor(terms []term) (room index.Room) {
	for _, t := range terms {
		room.Raise(t.column, t.amount)
	}
	return room
}

// ownConstraints returns those of the spec.
func (s *Shape) ownConstraints() []Constraint {
	if own := len(s.constraints) - len(s.rules); own > 0 {
		return s.constraints[:own:own]
	}
	return nil
}

// Selector returns a copy of the shape's selector.
func (s *Shape) Selector() Selector { return s.filter.selector() }

// Partition returns the partition to which the shape belongs.
func (s *Shape) Partition() string { return s.filter.partition }

// Selects reports whether the node has the shape's partition and matches its selector.
func (s *Shape) Selects(n *Node) bool { return n != nil && s.filter.admits(n) }

// AppendPlace appends a key that is equal for shapes which may go on the same nodes, whatever their demand.
func (s *Shape) AppendPlace(key []byte) []byte { return append(key, s.key[:s.placeKey]...) }

func (s *Shape) String() string { return s.demand.String() }

// MarshalJSON describes the shape with the keys that a [TaskSpec] has for it.
func (s *Shape) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Demand      resources.Vector `json:"demand"`
		Selector    Selector         `json:"selector,omitempty"`
		Partition   string           `json:"partition,omitempty"`
		Constraints []Constraint     `json:"constraints,omitempty"`
		Rules       []Rule           `json:"rules,omitempty"`
	}{s.demand, s.Selector(), s.Partition(), s.ownConstraints(), s.rules})
}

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
	ruled
	alternative int
}

func (t *TaskSpec) shape() shapeSpec {
	return shapeSpec{t.Demand, t.Selector, t.Partition, t.Constraints, ruled{rules: t.Rules}, 0}
}

func (g *GroupSpec) shape() shapeSpec {
	return shapeSpec{g.Demand, g.Selector, g.Partition, g.Constraints, ruled{rules: g.Rules}, 0}
}

func (s *shapeSpec) check() error {
	for i := range s.demand.Len() {
		a := s.demand.At(i)
		if !isGPU(a.Name()) {
			continue
		}
		if raw := units.Raw(a); raw > 1000 && raw%1000 != 0 {
			return invalid("%v is neither a fraction of one device nor whole devices", a)
		}
	}
	for i := range s.constraints {
		if err := s.constraints[i].check(); err != nil {
			return err
		}
	}
	for i := range s.rules {
		if err := s.rules[i].check(); err != nil {
			return err
		}
	}
	return nil
}

// is reports, without allocating, whether the spec surely describes shape.
func (s *shapeSpec) is(shape *Shape) bool {
	return len(s.rules)+len(shape.rules) == 0 && s.alternative == shape.alternative && s.demand.Equal(shape.demand) && s.partition == shape.filter.partition && shape.filter.is(s.selector) &&
		slices.EqualFunc(s.constraints, shape.constraints, func(a, b Constraint) bool { return a.same(&b) })
}

// internShape returns the shape of a checked spec and counts a use of it.
func (l *Ledger) internShape(spec shapeSpec) *Shape {
	if last := l.lastShape; last != nil && spec.is(last) { // tasks mostly come in runs of equals
		l.shapeUses[last.slot]++
		return last
	}
	f := newFilter(spec.partition, spec.selector)
	key := appendText(make([]byte, 0, 128), f.key)
	key = binary.AppendUvarint(key, uint64(len(spec.constraints)))
	for _, c := range spec.constraints {
		key = append(appendText(appendText(appendText(key, c.Key), c.Name), c.Domain), byte(c.Scope))
	}
	key = spec.appendKey(key)
	placeKey := len(key)
	for i := range spec.demand.Len() {
		a := spec.demand.At(i)
		key = binary.AppendVarint(appendText(key, a.Name()), units.Raw(a))
	}
	key = append(key, byte(spec.alternative))
	shape := l.shapes[string(key)]
	if shape == nil {
		shape = &Shape{demand: spec.demand, terms: l.intern(spec.demand.All()), filter: f,
			constraints: slices.Clone(spec.constraints), key: string(key), placeKey: placeKey, alternative: spec.alternative, slot: l.takeShapeSlot()}
		shape.room = roomFor(shape.terms)
		l.bindRules(shape, spec.ruled)
		if len(shape.constraints) > 0 {
			shape.bare = shape.stripped()
			shape.countKey = shape.makeCountKey()
		}
		l.shapes[shape.key] = shape
	}
	l.shapeUses[shape.slot]++
	l.lastShape = shape
	return shape
}

func (l *Ledger) takeShapeSlot() (slot int) {
	if last := len(l.freeShapes) - 1; last >= 0 {
		slot, l.freeShapes = l.freeShapes[last], l.freeShapes[:last]
		return slot
	}
	l.shapeUses = append(l.shapeUses, 0)
	return len(l.shapeUses) - 1
}

func (l *Ledger) dropShape(shape *Shape) {
	l.shapeUses[shape.slot]--
	if l.shapeUses[shape.slot] > 0 {
		return
	}
	delete(l.shapes, shape.key)
	l.forget(shape.terms)
	for _, t := range shape.tallies {
		l.dropTally(t)
	}
	l.lastShape, l.freeShapes = nil, append(l.freeShapes, shape.slot)
	if len(l.shapes) == 0 {
		l.shapeUses, l.freeShapes = nil, nil
	}
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// GoesAnywhere reports whether the shape has no selector, partition, rule or constraint.
func (s *Shape) GoesAnywhere() bool { return s.filter.key == "" && len(s.constraints) == 0 }
