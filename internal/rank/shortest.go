package rank

import "cmp"

// Shortest returns the request that a search finds beneath the child of a leaf with the least Length, or nil.
// Only the children count that priority and Key do not put behind a given one.
func (t *Tree) Shortest(leaf, peer *Node, wanted Marks, offers []Offer) *Node {
	t.rank()
	s := newSearch(wanted, offers)
	best := s.shortestOf(&leaf.bracket, &leaf.Rule, 1, lead{})
	if best.child == nil || compareClass(&leaf.Rule, best.child, peer) > 0 {
		return nil
	}
	return best.request
}

// Parent returns the group that a node is in.
func (n *Node) Parent() *Node { return n.parent }

func (s *search) shortestOf(b *bracket, rule *Rule, i int, sofar lead) lead {
	m := b.match(i)
	switch {
	case !m.marks.Meets(s.relevant):
		return sofar
	case sofar.child != nil && !isShorter(rule, b.shortest(i, rule), sofar.child):
		return sofar
	case !m.marks.Meets(s.wanted) && !s.mayTakeAnOffer(b, i):
		return sofar
	case b.isPlayer(i):
		if request := s.beneath(m.winner); request != nil {
			return lead{m.winner, request}
		}
		return sofar
	}
	first := 2 * i
	if b.shortest(first, rule) != b.shortest(i, rule) {
		first++
	}
	return s.shortestOf(b, rule, first^1, s.shortestOf(b, rule, first, sofar))
}

func isShorter(rule *Rule, a, b *Node) bool {
	if c := cmp.Or(compareClass(rule, a, b), cmp.Compare(a.Length, b.Length)); c != 0 {
		return c < 0
	}
	return before(rule, a, b)
}

// shortest returns the winner of a match by Length. That is worked out when it is first asked, and kept until the match is replayed.
func (b *bracket) shortest(i int, rule *Rule) *Node {
	if winner := b.match(i).winner; winner == nil || b.isPlayer(i) {
		return winner
	}
	notes := b.openNotes()
	if notes.shortests == nil {
		notes.shortests = make([]*Node, len(b.matches)/2)
	}
	if notes.shortests[i] == nil {
		best, rival := b.shortest(2*i, rule), b.shortest(2*i+1, rule)
		if best == nil || (rival != nil && isShorter(rule, rival, best)) {
			best = rival
		}
		notes.shortests[i] = best
	}
	return notes.shortests[i]
}

// FirstSuch returns the first request beneath a group that takes accepts, whatever its marks, or nil.
func (t *Tree) FirstSuch(group *Node, takes func(*Node) bool) *Node {
	t.rank()
	return group.bracket.firstSuch(&group.Rule, 1, takes, lead{}).request
}

func (b *bracket) firstSuch(rule *Rule, i int, takes func(*Node) bool, sofar lead) lead {
	winner := b.match(i).winner
	switch {
	case winner == nil || (sofar.child != nil && !before(rule, winner, sofar.child)):
		return sofar
	case !b.isPlayer(i):
		first := b.winnersSide(i)
		return b.firstSuch(rule, first^1, takes, b.firstSuch(rule, first, takes, sofar))
	case winner.isRequest() && takes(winner):
		return lead{winner, winner}
	case winner.isRequest():
		return sofar
	}
	if found := winner.bracket.firstSuch(&winner.Rule, 1, takes, lead{}); found.request != nil {
		return lead{winner, found.request}
	}
	return sofar
}
