package table

import "math/bits"

// Diff visits, in slot order, each row of t that other does not have in the same slot, with what other has there.
// It skips the chunks that both share, so between two versions of one table it costs what was written.
func Diff[T comparable](t, other *Table[T], visit func(row, otherRow T)) {
	theirs := other.root
	for level := other.top; level > t.top && theirs != nil; level-- { // the rest lies beyond t's slots
		theirs = theirs.branches[0]
	}
	diff(t.root, t.top, theirs, min(other.top, t.top), visit)
}

// diff compares two branches that begin at the same slot. Theirs may be nil, or at a lower level.
func diff[T comparable](ours *branch[T], level int, theirs *branch[T], theirLevel int, visit func(row, otherRow T)) {
	if ours == nil || ours == theirs {
		return
	}
	for used := ours.used; used != 0; used &= used - 1 {
		i := bits.TrailingZeros16(used)
		switch {
		case level == 1:
			diffLeaf(ours, theirs, i, visit)
		case theirs != nil && theirLevel == level:
			diff(ours.branches[i], level-1, theirs.branches[i], level-1, visit)
		case i == 0:
			diff(ours.branches[i], level-1, theirs, theirLevel, visit)
		default:
			diff(ours.branches[i], level-1, nil, 0, visit)
		}
	}
}

func diffLeaf[T comparable](ours, theirs *branch[T], i int, visit func(row, otherRow T)) {
	var theirLeaf *[width]T
	if theirs != nil {
		theirLeaf = theirs.leaves[i]
	}
	if ours.leaves[i] == theirLeaf {
		return
	}
	for used := ours.rowsUsed[i]; used != 0; used &= used - 1 {
		j := bits.TrailingZeros16(used)
		var otherRow T
		if theirLeaf != nil {
			otherRow = theirLeaf[j]
		}
		if row := ours.leaves[i][j]; row != otherRow {
			visit(row, otherRow)
		}
	}
}
