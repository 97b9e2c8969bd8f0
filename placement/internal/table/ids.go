package table

import "slices"

// IDs maps ids that mostly come in rising order to values. Unlike a hash map it
// adds at the end of its memory, and gives memory back. The zero value is empty.
type IDs[K ~uint64, V any] struct {
	entries []idEntry[K, V] // by id; a nil value is a gap
	gaps    int
}

type idEntry[K ~uint64, V any] struct {
	id    K
	value *V
}

func (m *IDs[K, V]) find(id K) (int, bool) {
	n := len(m.entries)
	if n == 0 || m.entries[n-1].id < id {
		return n, false
	}
	// Ids that were given out together are consecutive.
	if offset := id - m.entries[0].id; offset < K(n) && m.entries[offset].id == id {
		return int(offset), true
	}
	// Each end of a run searches twice, and slices.BinarySearchFunc would make a call at each step.
	low, high := 0, n-1
	for low < high {
		if middle := (low + high) >> 1; m.entries[middle].id < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, m.entries[low].id == id
}

// Len returns the number of ids that have a value.
func (m *IDs[K, V]) Len() int { return len(m.entries) - m.gaps }

// Clone returns an independent copy.
func (m *IDs[K, V]) Clone() IDs[K, V] { return IDs[K, V]{slices.Clone(m.entries), m.gaps} }

// Get returns the value of an id, or nil.
func (m *IDs[K, V]) Get(id K) *V {
	if i, ok := m.find(id); ok {
		return m.entries[i].value
	}
	return nil
}

// Put gives a value to an id that has none.
func (m *IDs[K, V]) Put(id K, value *V) {
	if len(m.entries) == cap(m.entries) {
		m.entries = slices.Grow(m.entries, len(m.entries))
	}
	switch i, ok := m.find(id); {
	case ok:
		m.entries[i].value = value
		m.gaps--
	case i == len(m.entries):
		m.entries = append(m.entries, idEntry[K, V]{id, value})
	default:
		m.entries = slices.Insert(m.entries, i, idEntry[K, V]{id, value})
	}
}

// Replace gives another value to an id that has one.
func (m *IDs[K, V]) Replace(id K, value *V) {
	i, _ := m.find(id)
	m.entries[i].value = value
}

// Delete removes an id that has a value.
func (m *IDs[K, V]) Delete(id K) {
	i, _ := m.find(id)
	m.entries[i].value = nil
	if m.gaps++; 2*m.gaps > len(m.entries) {
		m.entries, m.gaps = slices.DeleteFunc(m.entries, func(e idEntry[K, V]) bool { return e.value == nil }), 0
		if cap(m.entries) > 64 && 8*len(m.entries) < cap(m.entries) {
			m.entries = append([]idEntry[K, V](nil), m.entries...)
		}
	}
}
