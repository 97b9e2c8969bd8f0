package seat

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// Bounds on the search for the domains of groups.
const (
	domainsAtOnce   = 8
	maxWrongDomains = 64
)

// A Part is the needs of one group that requires a domain, or with a nil Group all the others.
type Part struct {
	Group *placement.Group
	Needs []placement.Need
}

// HasOwnDomain reports whether the group of a need requires a domain.
func HasOwnDomain(n placement.Need) bool { return n.Member().Require() != "" }

// Parts splits needs that are largest first, or returns nil if none has a domain of its own. The hardest
// to place come first: by shape, and then by number. The part with no group, if there is one, is the last.
func Parts(needs []placement.Need) (parts []Part) {
	if !slices.ContainsFunc(needs, HasOwnDomain) {
		return nil
	}
	var loose []placement.Need
	index, rank := map[*placement.Group]int{}, map[*placement.Shape]int{}
	for i, need := range needs {
		if _, known := rank[need.Shape()]; !known {
			rank[need.Shape()] = i
		}
		if !HasOwnDomain(need) {
			loose = append(loose, need)
			continue
		}
		at, known := index[need.Member()]
		if !known {
			at, index[need.Member()] = len(parts), len(parts)
			parts = append(parts, Part{Group: need.Member()})
		}
		parts[at].Needs = append(parts[at].Needs, need)
	}
	slices.SortStableFunc(parts, func(a, b Part) int {
		return cmp.Or(cmp.Compare(rank[a.Needs[0].Shape()], rank[b.Needs[0].Shape()]), cmp.Compare(len(b.Needs), len(a.Needs)))
	})
	if len(loose) > 0 {
		parts = append(parts, Part{Needs: loose})
	}
	return parts
}

// GroupDomain returns the domain that a group requires and is in already, or nil. The group may be nil.
func GroupDomain(v placement.View, group *placement.Group) placement.Selector {
	if group.Require() == "" {
		return nil
	}
	anchor := v.GroupAnchor(group)
	if anchor == nil {
		return nil
	}
	value, _ := anchor.Label(group.Require())
	return placement.Selector{group.Require(): {value}}
}

// A grouping is the search for a domain for each part.
type grouping struct {
	seating
	assume   placement.Assumption
	failures int
}

func (g *grouping) all(parts []Part) bool {
	if g.inTurn(parts) {
		return true
	}
	// The places that may go anywhere may fit only where a group went, so let them choose first.
	last := len(parts) - 1
	g.failures = 0
	return parts[last].Group == nil && !g.overLimit && g.inTurn(slices.Concat(parts[last:], parts[:last]))
}

// inTurn seats each part, and backtracks over their domains.
func (g *grouping) inTurn(parts []Part) bool {
	if len(parts) == 0 {
		return true
	}
	for domain := range g.domains(parts[0]) {
		mark, part := g.d.Mark(), g.seating
		part.set = Within(g.set, domain)
		if part.all(parts[0].Needs) && g.inTurn(parts[1:]) {
			return true
		}
		g.d.Undo(mark)
		g.failures++
		if g.overLimit = g.overLimit || part.overLimit; g.overLimit || g.failures >= maxWrongDomains {
			break
		}
	}
	return false
}

// domains yields those in which to try a part.
func (g *grouping) domains(part Part) iter.Seq[placement.Selector] {
	return func(yield func(placement.Selector) bool) {
		if own := GroupDomain(g.view, part.Group); own != nil || part.Group == nil {
			yield(own)
			return
		}
		key, first, tried := part.Group.Require(), batches(part.Needs)[0], map[string]bool{}
		for more := true; more; {
			values := g.firstToFill(key, first, tried)
			more = len(values) == domainsAtOnce
			if g.assume&placement.RunsEnded == 0 { // a reservation's set has the soonest first, which matters more
				g.sortByRoom(key, values, first.Shape())
			}
			for _, value := range values {
				if !yield(placement.Selector{key: {value}}) {
					return
				}
			}
		}
	}
}

// firstToFill goes through the set in its order, and returns the first few values of a label whose
// nodes have room for a batch between them. It skips those that are in tried, and adds those that it returns.
func (g *grouping) firstToFill(key string, b placement.Batch, tried map[string]bool) (values []string) {
	room, counted := map[string]int{}, map[int]bool{}
	for n := range g.set.Candidates(g.view, b.Shape()) {
		state, known := g.view.State(n)
		if !known || counted[n.Index()] { // a user's set may offer anything, and twice
			continue
		}
		counted[n.Index()] = true
		value, labelled := state.Node().Label(key)
		if !labelled || tried[value] {
			continue
		}
		if room[value] += roomOn(state, b.Shape()); room[value] >= b.Count {
			tried[value], values = true, append(values, value)
		}
		if len(values) == domainsAtOnce {
			break
		}
	}
	return values
}

// sortByRoom puts the tightest domain first.
func (g *grouping) sortByRoom(key string, values []string, shape *placement.Shape) {
	room := map[string]int{}
	for i := 0; i < len(values) && len(values) > 1; i++ {
		for n := range g.view.Domain(key, values[i]) {
			room[values[i]] += roomOn(n, shape)
		}
	}
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(room[a], room[b]) })
}
