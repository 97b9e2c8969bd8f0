package placement

import "slices"

// maxAlternatives bounds those of a task or a group, each of which every turn may try.
const maxAlternatives = 16

// Alternatives returns how many the task lists.
func (t *Task) Alternatives() int { return len(t.others) }

// Alternatives returns how many the group lists.
func (g *Group) Alternatives() int { return len(g.others) }

// Alternative returns which of its task's alternatives the run has taken, counted from 1, or 0 for none.
func (r *Run) Alternative() int { return r.shape.alternative }

// AlternativeOf returns the alternative that a group's members and holds have, or 0 if it has neither.
func (v View) AlternativeOf(g *Group) int {
	alternative, _ := v.s.alternativeOf(g)
	return alternative
}

func (s *state) alternativeOf(g *Group) (_ int, taken bool) {
	if g == nil || len(g.others) == 0 || s.appRow(g.app) == nil {
		return 0, false
	}
	row := &s.appRow(g.app).groups[g.index]
	if row.progress.Running+row.progress.Leaving+len(row.holds) == 0 {
		return 0, false
	}
	return row.alternative, true
}

// NeedOf returns a task's place as it would start now: with its group's alternative, or else with that of its own hold.
func (v View) NeedOf(t *Task) Need {
	need := Need{Task: t}
	if t == nil || len(t.others) == 0 {
		return need
	}
	alternative, taken := v.s.alternativeOf(t.group)
	if own := v.HoldOf(t); !taken && own != nil {
		alternative = own.shape.alternative
	}
	need.Alternative = alternative
	return need
}

// shapeAt returns one of a task's or a group's shapes, or nil if it has no such alternative.
func shapeAt(first *Shape, others []*Shape, alternative int) *Shape {
	switch {
	case alternative == 0:
		return first
	case alternative < 0 || alternative > len(others):
		return nil
	}
	return others[alternative-1]
}

// instead returns the spec with one alternative's demand and selector.
func (s shapeSpec) instead(list []Alternative, i int) shapeSpec {
	s.demand, s.selector, s.alternative = list[i].Demand, list[i].Selector, i+1
	return s
}

func (s *shapeSpec) checkAlternatives(list []Alternative) error {
	if len(list) > maxAlternatives {
		return invalid("it has %d alternatives, and may have %d", len(list), maxAlternatives)
	}
	for i := range list {
		other := s.instead(list, i)
		if err := malformedInput(other.checkLimits()); err != nil {
			return err
		}
		if err := other.check(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) internAlternatives(spec shapeSpec, list []Alternative) (others []*Shape) {
	for i := range list {
		others = append(others, l.internShape(spec.instead(list, i)))
	}
	return others
}

func (l *Ledger) dropShapes(first *Shape, others []*Shape) {
	l.dropShape(first)
	for _, shape := range others {
		l.dropShape(shape)
	}
}

func alternativesOf(others []*Shape) (list []Alternative) {
	for _, shape := range others {
		list = append(list, Alternative{shape.demand, shape.Selector()})
	}
	return list
}

func cloneAlternatives(list []Alternative) []Alternative {
	list = slices.Clone(list)
	for i := range list {
		f := newFilter("", list[i].Selector)
		list[i].Selector = f.selector()
	}
	return list
}

// groupTakes reports whether a group, which may be nil, is free to have a place of a shape's alternative.
func (s *state) groupTakes(g *Group, shape *Shape) bool {
	alternative, taken := s.alternativeOf(g)
	return !taken || alternative == shape.alternative
}
