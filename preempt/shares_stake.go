package preempt

// A stake is what a queue brings to the division of one resource. A parent's is the sum of what its children pass up.
type stake struct{ used, guarantee, canGive, wanted int64 }

func leafStake(used, pending, guarantee int64, protected, rebalance bool) stake {
	s := stake{used: used, guarantee: guarantee, canGive: used, wanted: addUpToMax(used, pending)}
	if protected {
		s.canGive = 0
	}
	if !rebalance {
		s.wanted = min(s.wanted, max(guarantee, used))
	}
	return s
}

// plus adds another. A sum that overflows is negative, but for what is wanted.
func (s stake) plus(other stake) stake {
	return stake{s.used + other.used, s.guarantee + other.guarantee, s.canGive + other.canGive, addUpToMax(s.wanted, other.wanted)}
}

func (s stake) minus(other stake) stake {
	return stake{s.used - other.used, s.guarantee - other.guarantee, s.canGive - other.canGive, s.wanted - other.wanted}
}

func (s stake) extra() int64 { return max(s.used-s.guarantee, 0) }

// bounded returns the basin of a queue with a limit and a weight, and what it passes up to its parent.
func (s stake) bounded(limit, weight int64) (_ basin, passedUp stake) {
	preemptable := min(s.extra(), s.canGive)
	// A parent wants less than it uses when a leaf is above its limit.
	floor := min(s.used-preemptable, s.wanted)
	ceiling := max(floor, min(s.wanted, limit))
	// Its ceiling rather than its demand: a parent must not claim what the limits below it leave no use for.
	return basin{s.guarantee, floor, ceiling, weight}, stake{s.used, s.guarantee, preemptable, ceiling}
}

// shareOfRoot returns what there is to divide. The root has no sibling to hold its guarantee
// against, so it exceeds the total only by the floors that cannot be taken from those beneath it.
func shareOfRoot(root basin, floors, total int64) int64 { return max(floors, min(total, root.ceiling)) }
