package preempt

import (
	"math"

	"github.com/berth-scheduler/berth/placement"
)

// A rank is a place in the order of victims within a queue.
type rank struct {
	// class has, from its highest bit down: whether the victim is a leader, its priority, whether it is rigid,
	// and how many runs go with it, at least. One number is quicker to compare.
	class   uint64
	started int64 // the latest start loses the least work
	id      uint64
}

const (
	rigidBit      = 1 << 30 // a gang has far fewer members
	priorityShift = 31
	leaderBit     = 1 << 63
)

func classOf(leader bool, priority int32, rigid bool, runs int) uint64 {
	class := uint64(int64(priority)-math.MinInt32)<<priorityShift | uint64(runs)
	if leader {
		class |= leaderBit
	}
	if rigid {
		class |= rigidBit
	}
	return class
}

func (r rank) leader() bool { return r.class&leaderBit != 0 }
func (r rank) priority() int32 {
	return int32(int64(r.class&^leaderBit>>priorityShift) + math.MinInt32)
}
func (r rank) runs() int { return int(r.class % rigidBit) }

// rigid reports whether the victim is anything but a member above its group's minimum.
func (r rank) rigid() bool { return r.class&rigidBit != 0 }

func (r rank) before(other rank) bool {
	switch {
	case r.class != other.class:
		return r.class < other.class
	case r.started != other.started:
		return r.started > other.started
	}
	return r.id > other.id
}

func (r rank) compare(other rank) int { return compareBools(other.before(r), r.before(other)) }

func runRank(v placement.View, r *placement.Run) rank {
	t, rigid, runs := r.Task(), true, 1
	if group := t.Group(); group != nil {
		if rigid = isRigid(v, group); rigid && !t.App().Gang().StartOnly {
			runs = group.Min()
		}
	}
	return rank{classOf(t.Leader(), t.Priority(), rigid, runs), r.Started().UnixMicro(), uint64(r.ID())}
}

// isRigid reports whether a group has no member above its minimum.
func isRigid(v placement.View, group *placement.Group) bool {
	gang, _ := v.Gang(group.App())
	p := gang.Progress(group)
	return p.Running+p.Finished <= group.Min()
}

func holdRank(h *placement.Hold) rank {
	priority := h.App().Priority()
	if t := h.Task(); t != nil {
		priority = t.Priority()
	} else if h.Kind() == placement.Earmark {
		priority = lowestPriority([]placement.Need{h.Need()})
	}
	return rank{classOf(false, priority, true, 0), math.MaxInt64, uint64(h.ID())}
}
