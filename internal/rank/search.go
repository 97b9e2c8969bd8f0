package rank

// An Offer asks for the requests that have a mark, and whose size under it fits one of the rooms.
type Offer struct {
	Mark  Marks
	Rooms []Size
}

// First returns the first request beneath a group that has one of the wanted marks or takes one of the offers, or nil.
func (t *Tree) First(group *Node, wanted Marks, offers []Offer) *Node {
	t.rank()
	if len(offers) == 0 && !group.bracket.final.marks.Meets(wanted) {
		return nil
	}
	s := newSearch(wanted, offers)
	return s.beneath(group)
}

func newSearch(wanted Marks, offers []Offer) search {
	s := search{wanted: wanted, offers: offers, relevant: wanted}
	for i := range offers {
		s.relevant = s.relevant.With(offers[i].Mark)
	}
	return s
}

type search struct {
	wanted   Marks
	offers   []Offer
	relevant Marks // wanted or offered
}

// A lead is the best child so far beneath which there is a request to be found.
type lead struct {
	child   *Node
	request *Node // nil until it has been looked for
}

func (s *search) beneath(group *Node) *Node {
	for {
		b := &group.bracket
		if !b.final.marks.Meets(s.relevant) {
			return nil
		}
		best := lead{child: b.final.winner}
		if !best.child.marks.Meets(s.wanted) {
			best = s.bestOf(b, &group.Rule, 1, lead{})
		}
		if best.child == nil || best.request != nil {
			return best.request
		}
		if first := best.child.first; first.marks.Meets(s.wanted) {
			return first
		}
		group = best.child
	}
}

// bestOf returns the lead among the players beneath match i if that beats sofar, and else sofar.
func (s *search) bestOf(b *bracket, rule *Rule, i int, sofar lead) lead {
	m := b.match(i)
	switch {
	case !m.marks.Meets(s.relevant):
		return sofar
	case sofar.child != nil && !before(rule, m.winner, sofar.child):
		return sofar
	case m.winner.marks.Meets(s.wanted):
		return lead{child: m.winner}
	case !m.marks.Meets(s.wanted) && !s.mayTakeAnOffer(b, i):
		return sofar
	case b.isPlayer(i) && m.winner.isRequest():
		return lead{m.winner, m.winner}
	case b.isPlayer(i):
		// The least of each resource may come from different requests, so only a look tells whether one fits.
		if request := s.beneath(m.winner); request != nil {
			return lead{m.winner, request}
		}
		return sofar
	}
	// The winner's side is the likelier, and what it yields may rule the other out.
	first := b.winnersSide(i)
	return s.bestOf(b, rule, first^1, s.bestOf(b, rule, first, sofar))
}

func (s *search) mayTakeAnOffer(b *bracket, i int) bool {
	marks := b.match(i).marks
	for j := range s.offers {
		offer := &s.offers[j]
		if !marks.Meets(offer.Mark) {
			continue
		}
		if least := b.least(i, offer.Mark); least.FitsAny(offer.Rooms) {
			return true
		}
	}
	return false
}

// least returns the least size beneath match i under a mark that lies beneath it. A match works
// that out when it is first asked, and keeps it until it is replayed, so a search seldom goes deep.
func (b *bracket) least(i int, mark Marks) (least Size) {
	if b.isPlayer(i) {
		player := b.match(i).winner
		if !player.isRequest() {
			return player.bracket.least(1, mark)
		}
		least, _ = sizeUnder(player.sizes, mark)
		return least
	}
	notes := b.openNotes()
	if notes.leasts == nil {
		notes.leasts = make([][]Sized, len(b.matches)/2)
	}
	if known, ok := sizeUnder(notes.leasts[i], mark); ok {
		return known
	}
	left, right := 2*i, 2*i+1
	switch {
	case !b.matches[left].marks.Meets(mark):
		least = b.least(right, mark)
	case !b.matches[right].marks.Meets(mark):
		least = b.least(left, mark)
	default:
		least = b.least(left, mark).Min(b.least(right, mark))
	}
	notes.leasts[i] = append(notes.leasts[i], Sized{mark, least})
	return least
}

func sizeUnder(sizes []Sized, mark Marks) (_ Size, ok bool) {
	for i := range sizes {
		if sizes[i].Mark == mark {
			return sizes[i].Size, true
		}
	}
	return Size{}, false
}

// VisitLeaders visits, in no particular order, the requests beneath those of a group's children that lead.
// Whoever comes before a child that leads must lead too, so that this need not look at the rest.
func (t *Tree) VisitLeaders(group *Node, leads func(child *Node) bool, visit func(request *Node)) {
	t.rank()
	group.bracket.visitLeaders(1, leads, visit)
}

func (b *bracket) visitLeaders(i int, leads func(*Node) bool, visit func(*Node)) {
	switch winner := b.match(i).winner; {
	case winner == nil || !leads(winner):
	case b.isPlayer(i):
		winner.visitRequests(visit)
	default:
		b.visitLeaders(2*i, leads, visit)
		b.visitLeaders(2*i+1, leads, visit)
	}
}

func (n *Node) visitRequests(visit func(*Node)) {
	if n.isRequest() {
		visit(n)
	}
	for _, child := range n.bracket.players {
		child.visitRequests(visit)
	}
}
