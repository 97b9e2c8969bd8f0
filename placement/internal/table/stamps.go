package table

import "math"

// Stamps records the last write to each slot, so that a [Cursor] can find what
// differs between two versions. The zero value has none. It is copied as a [Table] is.
type Stamps struct {
	root *stampChunk
	top  int // the root's level; slots are at level 0
}

type stampChunk struct {
	owner uint64
	// latest is the last write beneath the chunk, which went to entry last and
	// followed previous. Equal stamps mean equal contents, in any two versions.
	latest, previous uint64
	last             uint
	stamps           [width]uint64 // 0 where nothing was written
	children         [width]*stampChunk
}

// Touch records a write.
func (s *Stamps) Touch(w *Writer, slot int) {
	for !within(slot, s.top) {
		if old := s.root; old != nil {
			s.root = &stampChunk{owner: w.id, latest: w.Stamp()}
			s.root.children[0], s.root.stamps[0] = old, old.latest
		}
		s.top++
	}
	s.Stamp(w, slot, w.Stamp())
}

// Stamp records a write to a slot that has been touched before. The stamp is a
// new one, or the [Stamps.Latest] of another version whose contents are now the same.
func (s *Stamps) Stamp(w *Writer, slot int, stamp uint64) {
	link := &s.root
	for level := s.top; level >= 0; level-- {
		c := *link
		if c == nil || c.owner != w.id {
			c = copied(c)
			c.owner, *link = w.id, c
		}
		i := digit(slot, level)
		c.latest, c.previous, c.last, c.stamps[i] = stamp, c.latest, uint(i), stamp
		link = &c.children[i]
	}
}

// Latest returns the stamp of the last write, or zero.
func (s *Stamps) Latest() uint64 {
	if s.root == nil {
		return 0
	}
	return s.root.latest
}

// unknown matches no stamp, so it sends Diff down that entry.
const unknown = math.MaxUint64

// A Cursor remembers one version of [Stamps]. The zero value remembers an empty one.
type Cursor struct {
	root uint64
	seen [][][width]uint64 // by level, then by chunk
}

// Diff moves c to s, which may be older, newer or on another branch than the
// version that c remembers, and calls changed in order for each slot that was
// written in one but not in the other.
func (s *Stamps) Diff(c *Cursor, changed func(slot int)) {
	latest := s.Latest()
	if latest == c.root {
		return
	}
	for len(c.seen) <= s.top {
		c.seen = append(c.seen, [][width]uint64{{unknown}})
	}
	if c.root == 0 {
		c.seen[0][0][0] = 0
	}
	c.diff(s.root, c.root, s.top, 0, changed)
	c.root = latest
	// The cursor may remember a taller tree: all that lay beside the root is gone.
	for level := s.top + 1; level < len(c.seen); level++ {
		seen := &c.seen[level][0]
		seen[0] = unknown
		for i := 1; i < width; i++ {
			if seen[i] != 0 {
				seen[i] = 0
				c.diff(nil, unknown, level-1, i, changed)
			}
		}
	}
}

// diff compares a chunk, which may be nil, with the one that had the stamp was.
func (c *Cursor) diff(chunk *stampChunk, was uint64, level, position int, changed func(int)) {
	// While just one write has come since, as is usual, there is one path to follow.
	for ; chunk != nil && chunk.previous == was; level-- {
		i := chunk.last % width
		seen := &c.at(level, position)[i]
		was, *seen = *seen, chunk.stamps[i]
		chunk, position = chunk.children[i], position<<shift|int(i)
		if level == 0 {
			changed(position)
			return
		}
	}
	if chunk == nil {
		chunk = &unwritten
	}
	seen := c.at(level, position)
	for i := range width {
		was := seen[i]
		if was == chunk.stamps[i] {
			continue
		}
		if seen[i] = chunk.stamps[i]; level == 0 {
			changed(position<<shift | i)
		} else {
			c.diff(chunk.children[i], was, level-1, position<<shift|i, changed)
		}
	}
}

// at returns the stamps that the cursor last saw in a chunk.
func (c *Cursor) at(level, position int) *[width]uint64 {
	seen := &c.seen[level]
	for len(*seen) <= position {
		*seen = append(*seen, [width]uint64{})
	}
	return &(*seen)[position]
}

// unwritten is only ever read.
var unwritten stampChunk
