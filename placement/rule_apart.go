package placement

import (
	"cmp"
	"math"
)

// keepsOwnKindApart reports whether one of the shape's rules keeps its tasks apart from each other.
func (s *Shape) keepsOwnKindApart(rule int) bool {
	return s.rules[rule].Kind == ApartRule && s.tallies[rule].match.accepts(s.labels)
}

// MostOn returns how many tasks of the shape its rules let share a node, whatever the room: 1, or else [math.MaxInt].
func (s *Shape) MostOn(n *Node) int {
	for i := 0; i < len(s.rules) && n != nil; i++ {
		label := s.rules[i].Domain
		if _, labelled := n.Label(label); (labelled || label == "") && s.keepsOwnKindApart(i) {
			return 1
		}
	}
	return math.MaxInt
}

// CountKey is equal for shapes for which [NodeState.Copies] and [Shape.MostOn] agree on every node.
// So jobs that each have a rule of their own can share one count of the room.
func (s *Shape) CountKey() string {
	if s == nil {
		return ""
	}
	return cmp.Or(s.countKey, s.key)
}

func (s *Shape) makeCountKey() string {
	key := []byte(s.bare.key)
	for i := range s.rules {
		if s.keepsOwnKindApart(i) {
			key = appendText(key, s.rules[i].Domain)
		}
	}
	return string(key)
}

// FitsGreedily reports whether giving each task of the shape any node that fits places as many as can be placed.
// That is so if it has no constraints of its own, and its rules only keep it from other work, or apart by node and by one label.
func (s *Shape) FitsGreedily() bool {
	var label string
	for i := range s.rules {
		switch rule := &s.rules[i]; {
		case rule.Kind != ApartRule:
			return false
		case rule.Domain == "" || !s.keepsOwnKindApart(i):
		case label != "" && label != rule.Domain: // the domains of two labels may cross
			return false
		default:
			label = rule.Domain
		}
	}
	return len(s.ownConstraints()) == 0
}
