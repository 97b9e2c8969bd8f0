package table

import "math"

// unknown matches no stamp, so it sends Diff down that entry.
const unknown = math.MaxUint64

// A Cursor remembers one version of a table by its stamps. The zero value
// remembers an empty table.
type Cursor struct {
	seen [][][width]uint64 // by level, then by chunk
}

// Diff moves c to t, which may be older, newer or on another branch than the
// version that c remembers, and calls changed in slot order for each slot that
// was written in one but not in the other. The row is nil if t has none there.
func (t *Table[T]) Diff(c *Cursor, changed func(slot int, row *T)) {
	for len(c.seen) <= t.top {
		c.seen = append(c.seen, [][width]uint64{{unknown}})
		if len(c.seen) == 1 {
			c.seen[0][0][0] = 0
		}
	}
	diff(c, t.root, t.top, 0, changed)
	// The cursor may remember a taller table: all that lay beside t's root is gone.
	for level := t.top + 1; level < len(c.seen); level++ {
		seen := &c.seen[level][0]
		seen[0] = unknown
		for i := 1; i < width; i++ {
			if seen[i] != 0 {
				seen[i] = 0
				diff(c, nil, level-1, i, changed)
			}
		}
	}
}

func diff[T any](c *Cursor, from *chunk[T], level, position int, changed func(int, *T)) {
	for len(c.seen[level]) <= position {
		c.seen[level] = append(c.seen[level], [width]uint64{})
	}
	var none [width]uint64
	seen, stamps := &c.seen[level][position], &none
	if from != nil {
		stamps = &from.stamps
	}
	for i := range width {
		stamp := stamps[i]
		if stamp == seen[i] {
			continue
		}
		seen[i] = stamp
		switch below := position<<shift | i; {
		case level == 0 && stamp == 0:
			changed(below, nil)
		case level == 0:
			changed(below, &from.rows[i])
		case stamp == 0:
			diff(c, nil, level-1, below, changed)
		default:
			diff(c, from.children[i], level-1, below, changed)
		}
	}
}
