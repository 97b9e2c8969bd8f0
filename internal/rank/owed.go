package rank

import "math"

// Guarantees says what requests ask for and what queues have room for within their guarantees, so that the tree can
// find the requests that may be owed something. Its answers for a node may change only if that node or one beneath it is touched.
type Guarantees interface {
	// Asked returns no more than a request asks for in each measure, or [NotAsked].
	Asked(request *Node) Size
	// Room returns that of a group, or nil if it has no guarantee. The caller does not change it.
	Room(group *Node) *Room
}

// A Room admits a request that fits Any in one measure that it asks for, or fits All in every measure.
// For a guarantee, each has no less than may still be taken. Where that names nothing, Any is negative and All has no bound.
type Room struct{ Any, All Size }

// NotAsked fits no room.
const NotAsked = math.MaxInt64

// A Query picks among the requests that [Tree.First] could return.
type Query struct {
	Wanted Marks
	Offers []Offer
	// Enters says whether to look beneath a group, and Takes whether a request will do.
	Enters, Takes func(*Node) bool
	// Bounds, if not nil, may give FirstOwed a bound for the requests beneath a group.
	Bounds func(group *Node) (_ Room, ok bool)
	// Contested, if not nil, tells FirstOwed the only measures that matter. It is asked once anything is owed.
	Contested func() Measures
}

// Nothing is room that no request fits.
func Nothing() Size { return Size{-1, -1, -1, -1, -1} }

// Anything is room that every request fits, if it asks for anything.
func Anything() Size {
	return Size{NotAsked - 1, NotAsked - 1, NotAsked - 1, NotAsked - 1, NotAsked - 1}
}

// FirstOwed returns the first request beneath a group that the query picks, of those which
// fit the room of some group between in any one measure. It passes over the rest by the branch.
func (t *Tree) FirstOwed(group *Node, g Guarantees, q *Query) *Node {
	t.rank()
	s := sieve{search: newSearch(q.Wanted, q.Offers), Query: q, guarantees: g, bound: Room{All: Anything()}}
	return s.beneath(group, Nothing())
}

// FirstAbove returns the first request beneath a leaf that the query picks, of those above a priority.
func (t *Tree) FirstAbove(leaf *Node, priority int32, q *Query) *Node {
	t.rank()
	s := sieve{search: newSearch(q.Wanted, q.Offers), Query: q, priority: priority}
	return s.beneath(leaf, Size{})
}

// A sieve goes by guarantees, or if it has none by priority.
type sieve struct {
	search
	*Query
	guarantees Guarantees
	bound      Room
	contested  Measures // zero until it is needed
	priority   int32
}

func (s *sieve) beneath(group *Node, room Size) *Node {
	return s.bestOf(&group.bracket, &group.Rule, 1, &room, lead{}).request
}

func (s *sieve) bestOf(b *bracket, rule *Rule, i int, room *Size, sofar lead) lead {
	m := b.match(i)
	isLater := func() bool { return sofar.child != nil && !before(rule, m.winner, sofar.child) }
	if !m.marks.Meets(s.relevant) || isLater() || !s.mayHaveAny(b, i, room) {
		return sofar
	}
	if !m.marks.Meets(s.wanted) && !s.mayTakeAnOffer(b, i) {
		return sofar
	}
	if !b.isPlayer(i) {
		first := b.winnersSide(i)
		return s.bestOf(b, rule, first^1, room, s.bestOf(b, rule, first, room, sofar))
	}
	if request := s.in(m.winner, *room); request != nil {
		return lead{m.winner, request}
	}
	return sofar
}

func (s *sieve) in(child *Node, room Size) *Node {
	switch {
	case child.isRequest() && s.Takes(child):
		return child
	case child.isRequest() || !s.Enters(child):
		return nil
	}
	if s.guarantees == nil {
		return s.beneath(child, room)
	}
	if own := s.guarantees.Room(child); own != nil {
		room = room.Max(own.Any)
	}
	outer := s.bound
	if s.Bounds != nil {
		if bound, ok := s.Bounds(child); ok {
			s.bound = bound
		}
	}
	found := s.beneath(child, room)
	s.bound = outer
	return found
}

func (s *sieve) mayHaveAny(b *bracket, i int, room *Size) bool {
	if s.guarantees == nil {
		return b.match(i).priority > s.priority
	}
	d := b.debt(i, s.guarantees, new(debt))
	isOwed := s.isContested(d.owed) || d.least.fitting(room) != 0
	return isOwed && (d.floor.Fits(&s.bound.All) || d.least.fitting(&s.bound.Any) != 0)
}

func (s *sieve) isContested(measures Measures) bool {
	if measures == 0 || s.Contested == nil {
		return measures != 0
	}
	if s.contested == 0 {
		s.contested = s.Contested()
	}
	return measures&s.contested != 0
}

// Measures is a set of the parts of a [Size].
type Measures uint8

const (
	// Whole is beside them. It stands for a request that fits all of a guarantee.
	Whole       = Measures(1 << len(Size{}))
	allMeasures = Whole - 1
)

// fitting returns the measures in which s asks for something, and for no more than the room.
func (s *Size) fitting(room *Size) (fit Measures) {
	for i := range s {
		if s[i] != NotAsked && s[i] <= room[i] {
			fit |= 1 << i
		}
	}
	return fit
}

// A debt sums up the requests beneath a match.
type debt struct {
	known bool
	// owed has the measures for which a group beneath the match may entitle one of them to contend.
	owed Measures
	// least is the least that any of those asks for that ask for a measure. floor also counts the others, which ask for none of it.
	least, floor Size
}

func (d *debt) setAsked(asked Size) {
	d.owed, d.least, d.floor = 0, asked, asked
	for i := 0; asked != askingNothing() && i < len(asked); i++ {
		if asked[i] == NotAsked {
			d.floor[i] = 0
		}
	}
}

func askingNothing() Size { return Size{NotAsked, NotAsked, NotAsked, NotAsked, NotAsked} }

// owedBy returns the measures in which the requests fit a group's room. If they fit all of it, that counts for the other measures too.
func (d *debt) owedBy(room *Room) Measures {
	fit := d.least.fitting(&room.Any)
	switch {
	case !d.floor.Fits(&room.All):
		return fit
	case fit == 0:
		return Whole
	}
	return Whole | allMeasures
}

// debt is worked out when a match is first asked, and kept until that is replayed. A lone player has no match, and uses the spare.
func (b *bracket) debt(i int, g Guarantees, spare *debt) *debt {
	if len(b.matches) == 0 {
		spare.setPlayer(b.final.winner, g)
		return spare
	}
	notes := b.openNotes()
	if notes.debts == nil {
		notes.debts = make([]debt, len(b.matches))
	}
	d := &notes.debts[i]
	switch winner := b.matches[i].winner; {
	case d.known:
	case winner == nil || b.isPlayer(i):
		d.setPlayer(winner, g)
	default:
		left, right := b.debt(2*i, g, nil), b.debt(2*i+1, g, nil)
		d.owed = left.owed | right.owed
		for m := range d.least {
			d.least[m], d.floor[m] = min(left.least[m], right.least[m]), min(left.floor[m], right.floor[m])
		}
	}
	d.known = true
	return d
}

// setPlayer works out the debt of one player, which may be nil.
func (d *debt) setPlayer(player *Node, g Guarantees) {
	switch {
	case player == nil:
		d.setAsked(askingNothing())
	case player.isRequest():
		d.setAsked(g.Asked(player))
	default:
		*d = *player.bracket.debt(1, g, d)
		if room := g.Room(player); room != nil {
			d.owed |= d.owedBy(room)
		}
	}
}
