package seat

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// topology returns the levels at which to look for a domain, narrowest first,
// and a node that the gang is already on. The last level is the required one.
func topology(v placement.View, needs []placement.Need, stance Stance) (levels []Level, anchor *placement.Node) {
	group := needs[0].Member()
	if group == nil {
		return []Level{{}}, nil
	}
	if levels = levelsOf(group.App().Gang(), stance); levels[0].Key() != "" {
		anchor = v.Anchor(group.App())
	}
	return levels, anchor
}

// Tightest yields the parts of a set in which to try the needs. First come the domains of their gang's narrowest level that
// may hold them, tightest first. In the domains of each wider level, it tries to keep to the fewest narrower ones.
func (c *Counter) Tightest(v placement.View, assume placement.Assumption, needs []placement.Need, set placement.Set, stance Stance) iter.Seq[placement.Set] {
	return func(yield func(placement.Set) bool) {
		levels, anchor := topology(v, needs, stance)
		narrowest := levels[0]
		if narrowest.Key() == "" && c.tallies[narrowest.key(needs[0].Shape(), assume)] == nil {
			// Counting pays only for those that have to wait, so it begins with the first failure.
			// For a few places it never does: trying them is quicker than a look at every node.
			if yield(set) && len(needs) > maxSearchedNeeds {
				c.count(v, assume, needs[0].Shape(), narrowest)
			}
			return
		}
		wanted := &Wanted{Needs: needs}
		for domain := range devicesLast(v.Assume(assume), needs[0].Shape(), set, c.roomy(v, assume, wanted, narrowest, anchor)) {
			if !yield(domain) {
				return
			}
		}
		for i := 1; i < len(levels); i++ {
			for _, cover := range c.fewest(v, assume, wanted, levels[:i+1], anchor) {
				if !cover.offer(set, yield) {
					return
				}
			}
		}
	}
}

// devicesLast yields the part of a set in each domain. If the set would rather put a shape on a node without
// devices, the domains that begin with one that has some come last, or a tight fit would strand those.
func devicesLast(v placement.View, shape *placement.Shape, set placement.Set, domains []domain) iter.Seq[placement.Set] {
	beginsWithDevices := func(set placement.Set) bool {
		first := placement.First(set, v, shape)
		return first != nil && first.HasDevices()
	}
	return func(yield func(placement.Set) bool) {
		var last []placement.Set
		avoidsThem := len(domains) > 1 && !beginsWithDevices(set)
		for _, d := range domains {
			if part := Within(set, d.selector); avoidsThem && beginsWithDevices(part) {
				last = append(last, part)
			} else if !yield(part) {
				return
			}
		}
		slices.Values(last)(yield)
	}
}

// Levels returns, for each level of the gang's topology, the domains that may hold the needs, those with the most room
// now first. The last level is the required one. Without such a level that is at most the whole cluster, whose selector is empty.
func (c *Counter) Levels(v placement.View, assume placement.Assumption, wanted *Wanted, stance Stance) [][]placement.Selector {
	needs := wanted.Needs
	if group := needs[0].Member(); group == nil || len(group.App().Gang().Prefer) == 0 {
		c.oneLevel[0] = c.required(v, assume, wanted, stance)
		return c.oneLevel[:]
	}
	levels, anchor := topology(v, needs, stance)
	selectors := make([][]placement.Selector, len(levels))
	for i, l := range levels {
		selectors[i] = c.roomiestFirst(v, c.roomy(v, assume, wanted, l, anchor), needs[0].Shape(), l)
	}
	return selectors
}

// Required returns the last of [Counter.Levels].
func (c *Counter) Required(v placement.View, assume placement.Assumption, needs []placement.Need, stance Stance) []placement.Selector {
	return c.required(v, assume, &Wanted{Needs: needs}, stance)
}

func (c *Counter) required(v placement.View, assume placement.Assumption, wanted *Wanted, stance Stance) []placement.Selector {
	needs := wanted.Needs
	if len(needs) == 1 && !IsBound(needs[0].Member(), stance) {
		return c.anywhere[:] // a search answers this as quickly
	}
	if !IsBound(needs[0].Member(), stance) && firstNodesHold(v.Assume(assume), needs) {
		return c.anywhere[:]
	}
	levels, anchor := topology(v, needs, stance)
	l := levels[len(levels)-1]
	return c.roomiestFirst(v, c.roomy(v, assume, wanted, l, anchor), needs[0].Shape(), l)
}

// firstNodesHold reports whether a few equal needs have room on the first nodes. That spares a count of all for each new shape.
func firstNodesHold(v placement.View, needs []placement.Need) bool {
	if len(needs) > maxSearchedNeeds || !Interchangeable(needs) {
		return false
	}
	missing, looks := len(needs), 8*len(needs)+32
	for n := range v.Nodes() {
		missing, looks = missing-roomOn(n, needs[0].Shape()), looks-1
		if missing <= 0 || looks == 0 {
			break
		}
	}
	return missing <= 0
}

// IsBound reports whether the members of a group, which may be nil, must keep to a domain: their gang's or their own.
func IsBound(group *placement.Group, stance Stance) bool {
	return group.Require() != "" || Bounds(group, stance).Key() != ""
}

// ForGroup is [Counter.Required] for a part whose group requires a domain, within one that Levels has returned.
func (c *Counter) ForGroup(v placement.View, assume placement.Assumption, part Part, within placement.Selector) []placement.Selector {
	l := Level{needed: slices.Sorted(maps.Keys(within))}.dividedBy(part.Group.Require())
	found := slices.DeleteFunc(c.forGroup(v, assume, part, l), func(d domain) bool { return !within.Matches(d.sample) })
	return c.roomiestFirst(v, found, part.Needs[0].Shape(), l)
}

func (c *Counter) roomiestFirst(v placement.View, found []domain, shape *placement.Shape, l Level) []placement.Selector {
	if len(found) > 1 {
		now := c.count(v, placement.VictimsGone, shape, l)
		slices.SortStableFunc(found, func(a, b domain) int { return cmp.Compare(now[b.id].copies, now[a.id].copies) })
	}
	selectors := make([]placement.Selector, len(found))
	for i, d := range found {
		selectors[i] = d.selector
	}
	return selectors
}

// MightHold reports whether a domain of the gang's required level has room for each shape of the needs, taken by itself.
func (c *Counter) MightHold(v placement.View, assume placement.Assumption, needs []placement.Need, stance Stance) bool {
	levels, anchor := topology(v, needs, stance)
	return len(c.roomy(v, assume, &Wanted{Needs: needs}, levels[len(levels)-1], anchor)) > 0
}

// Within narrows a set to a domain, whose selector may be empty.
func Within(set placement.Set, selector placement.Selector) placement.Set {
	if len(selector) == 0 {
		return set
	}
	return placement.Matching(set, selector)
}

// Holds reports whether a domain that Levels returned may hold the needs.
func (c *Counter) Holds(v placement.View, assume placement.Assumption, wanted *Wanted, stance Stance, within placement.Selector) bool {
	return slices.ContainsFunc(slices.Concat(c.Levels(v, assume, wanted, stance)...), func(s placement.Selector) bool {
		return maps.EqualFunc(s, within, slices.Equal)
	})
}
