package placement

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A Selector admits the nodes that have, for each of its label keys, one of the listed values.
// In a [Rule] it admits runs and holds likewise.
type Selector map[string][]string

// Matches reports whether the selector admits a node.
func (s Selector) Matches(n *Node) bool {
	for key, values := range s {
		if n == nil {
			return false
		}
		if value, ok := n.Label(key); !ok || !slices.Contains(values, value) {
			return false
		}
	}
	return true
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

func (f *filter) matchesLabels(n *Node) bool { return f.accepts(n.spec.Labels) }

func (f *filter) accepts(labels map[string]string) bool {
	for i := range f.matches {
		m := &f.matches[i]
		if value, ok := labels[m.label]; !ok || !slices.Contains(m.values, value) {
			return false
		}
	}
	return true
}
