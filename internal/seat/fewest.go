package seat

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// A cover is the fewest narrower domains, within one wide one, that have room for a gang by count.
type cover struct {
	wide placement.Selector
	// sizes is how many domains it adds to the gang's at each narrower level, the widest first.
	sizes []int
	// chosen are those of the narrowest level at which any were found.
	chosen []piece
	level  Level
	// spares are the best domains of each narrower level, the narrowest first, in case the count has promised too much.
	spares []piece
}

// A piece is a domain with what it offers a gang.
type piece struct {
	*domain
	room  []int // for each batch
	worth int64 // how much of the gang that is
	own   bool  // the gang is there already
}

// sparesFor bounds the domains that are filled one by one, since each place may have to look at all of them.
func sparesFor(chosen int) int { return 4*chosen + 16 }

// offer yields the parts of a set in which to try the gang, and reports whether to go on.
func (c *cover) offer(set placement.Set, yield func(placement.Set) bool) bool {
	wide := Within(set, c.wide)
	if len(c.chosen) > 0 && !yield(c.union(set)) {
		return false
	}
	// Counts know nothing of the set, of constraints or of shapes that compete. So fill the best domains in turn.
	var inTurn []placement.Set
	for _, p := range c.spares {
		inTurn = append(inTurn, Within(set, p.selector))
	}
	if len(inTurn) > 0 && !yield(placement.Else(append(inTurn, wide)...)) {
		return false
	}
	return yield(wide)
}

// union narrows a set to the chosen domains. Those that differ in one label alone share a selector, and so an index.
func (c *cover) union(set placement.Set) placement.Set {
	key, rest := c.level.Key(), Level{wider: slices.Concat(c.level.needed[1:], c.level.wider)}
	var ids []string
	selectors := map[string]placement.Selector{}
	for _, p := range c.chosen {
		id, _ := rest.DomainID(p.sample)
		if selectors[id] == nil {
			ids, selectors[id] = append(ids, id), rest.Selector(p.sample)
		}
		selectors[id][key] = append(selectors[id][key], p.selector[key]...)
	}
	sets := make([]placement.Set, len(ids))
	for i, id := range ids {
		sets[i] = placement.Matching(set, selectors[id])
	}
	return placement.Else(sets...)
}

// fewest returns a cover for each domain of the last level that may hold the needs: the smallest first, and of equals the tightest.
func (c *Counter) fewest(v placement.View, assume placement.Assumption, all *Wanted, levels []Level, anchor *placement.Node) []cover {
	top := len(levels) - 1
	wide := c.roomy(v, assume, all, levels[top], anchor)
	if len(wide) == 0 {
		return nil
	}
	wanted := all.Batches()
	// The pieces of one level by the domain of another that they lie in.
	nested := map[[2]int]map[string][]piece{}
	piecesIn := func(parents []piece, outer, inner int) (pieces []piece) {
		key := [2]int{outer, inner}
		if nested[key] == nil {
			nested[key] = byParent(c.pieces(v, assume, all.Needs[0].App(), wanted, levels[inner]), levels[outer])
		}
		for _, parent := range parents {
			pieces = append(pieces, nested[key][parent.id]...)
		}
		slices.SortFunc(pieces, bestFirst)
		return pieces
	}
	covers := make([]cover, len(wide))
	for i := range wide {
		cv := &covers[i]
		cv.wide = wide[i].selector
		parents, outer := []piece{{domain: &wide[i]}}, top
		for inner := top - 1; inner >= 0; inner-- {
			pieces := piecesIn(parents, outer, inner)
			chosen, added := choose(pieces, wanted)
			cv.sizes = append(cv.sizes, added)
			cv.spares = slices.Concat(pieces[:min(len(pieces), sparesFor(len(chosen)))], cv.spares)
			if added != noCover {
				cv.chosen, cv.level, parents, outer = chosen, levels[inner], chosen, inner
			}
		}
	}
	slices.SortStableFunc(covers, func(a, b cover) int { return slices.Compare(a.sizes, b.sizes) })
	return covers
}

// pieces returns the domains of a level that have room for any of a gang's places, in no particular order.
func (c *Counter) pieces(v placement.View, assume placement.Assumption, app *placement.App, wanted []placement.Batch, l Level) map[string]*piece {
	const whole = 1 << 24 // the worth of all of one batch
	pieces := map[string]*piece{}
	for i, b := range wanted {
		for id, d := range c.count(v, assume, b.Shape(), l) {
			if d.copies == 0 {
				continue
			}
			if pieces[id] == nil {
				pieces[id] = &piece{domain: d, room: make([]int, len(wanted))}
			}
			pieces[id].room[i] = d.copies
			pieces[id].worth += whole * int64(min(d.copies, b.Count)) / int64(b.Count)
		}
	}
	for n := range settledOn(v, app) {
		if id, ok := l.DomainID(n); ok && pieces[id] != nil {
			pieces[id].own = true
		}
	}
	return pieces
}

func byParent(pieces map[string]*piece, outer Level) map[string][]piece {
	lists := map[string][]piece{}
	for _, p := range pieces {
		if id, ok := outer.DomainID(p.sample); ok {
			lists[id] = append(lists[id], *p)
		}
	}
	return lists
}

// bestFirst puts the gang's own domains first, since they add none, and then those that take the most of it.
func bestFirst(a, b piece) int {
	switch {
	case a.own && !b.own:
		return -1
	case b.own && !a.own:
		return 1
	}
	return cmp.Or(cmp.Compare(b.worth, a.worth), tighter(a, b))
}

func tighter(a, b piece) int { return cmp.Or(slices.Compare(a.room, b.room), cmp.Compare(a.id, b.id)) }

// noCover is the size of a cover that does not exist.
const noCover = math.MaxInt

// choose takes pieces in order until they have room for each batch. It also returns how many are not the gang's own, or noCover.
func choose(pieces []piece, wanted []placement.Batch) (chosen []piece, added int) {
	left := make([]int, len(wanted))
	for i, b := range wanted {
		left[i] = b.Count
	}
	for at, p := range pieces {
		helps, completes := p.against(left)
		if !helps {
			continue
		}
		if !p.own {
			added++
		}
		if completes {
			// The rest of the gang takes the tightest domain that holds it, and leaves roomy ones to others.
			for _, other := range pieces[at+1:] {
				if _, also := other.against(left); also && other.own == p.own && tighter(other, p) < 0 {
					p = other
				}
			}
			return append(chosen, p), added
		}
		chosen = append(chosen, p)
		for i := range left {
			left[i] = max(left[i]-p.room[i], 0)
		}
	}
	return chosen, noCover
}

// against reports whether a piece has room for any of the places that are left, and whether for all.
func (p *piece) against(left []int) (helps, completes bool) {
	completes = true
	for i, count := range left {
		helps = helps || count > 0 && p.room[i] > 0
		completes = completes && p.room[i] >= count
	}
	return helps, completes
}
