package turn

// A mask is a set of the reasons for which requests may be due. Unlike an array, it stays in registers.
type mask struct{ low, high uint64 }

var (
	awakeBit = mask{low: 1}
	flagBit  = mask{low: 2}
)

func (m mask) or(o mask) mask    { return mask{m.low | o.low, m.high | o.high} }
func (m mask) minus(o mask) mask { return mask{m.low &^ o.low, m.high &^ o.high} }
func (m mask) meets(o mask) bool { return m.low&o.low|m.high&o.high != 0 }

// lowestClear returns the lowest bit that m lacks, if any.
func (m mask) lowestClear() mask {
	if bit := ^m.low & (m.low + 1); bit != 0 {
		return mask{low: bit}
	}
	return mask{high: ^m.high & (m.high + 1)}
}

// A bracket is a tournament among the children of a node.
type bracket[T any] struct {
	// matches is a binary tree in an array: the final is 1, and player i is len/2 + i.
	// Most apps have one request, which needs none.
	matches []match[T]
	final   match[T]
	players []*Node[T]
}

// A match sums up the players beneath it. Groups without requests do not play.
type match[T any] struct {
	winner   *Node[T]
	mask     mask
	priority int32 // the highest, which the winner need not have
}

func entry[T any](n *Node[T]) match[T] {
	if n == nil || n.first == nil {
		return match[T]{}
	}
	return match[T]{n, n.mask, n.Priority}
}

func (b *bracket[T]) add(n *Node[T], rule *Rule) {
	n.slot = int32(len(b.players))
	b.players = append(b.players, n)
	if n.slot > 0 && len(b.players) > len(b.matches)/2 {
		b.resize(max(len(b.matches), 2), rule)
	}
}

func (b *bracket[T]) remove(n *Node[T], rule *Rule) {
	last := len(b.players) - 1
	moved := b.players[last]
	b.players[n.slot], moved.slot = moved, n.slot
	b.players[last], b.players = nil, b.players[:last]
	if b.replay(last, nil, rule); moved != n {
		b.replay(int(moved.slot), moved, rule)
	}
	if size := len(b.matches) / 2; size > 8 && last < size/4 {
		b.players = append([]*Node[T](nil), b.players...)
		b.resize(size/2, rule)
	}
}

func (b *bracket[T]) resize(size int, rule *Rule) {
	b.matches = make([]match[T], 2*size)
	for slot, n := range b.players {
		b.matches[size+slot] = entry(n)
	}
	for i := size - 1; i > 0; i-- {
		b.matches[i] = b.matches[2*i]
		b.matches[i].play(&b.matches[2*i+1], true, rule)
	}
	b.final = b.matches[1]
}

// replay plays the matches of the player in a slot again. It is nil if the slot is now empty.
func (b *bracket[T]) replay(slot int, player *Node[T], rule *Rule) {
	m := entry(player)
	if matches := b.matches; len(matches) > 0 {
		for i := len(matches)/2 + slot; i > 1; i /= 2 {
			matches[i] = m
			m.play(&matches[i^1], i%2 == 0, rule)
		}
		matches[1] = m
	}
	b.final = m
}

// play makes m the result of its match with a rival.
func (m *match[T]) play(rival *match[T], winsTies bool, rule *Rule) {
	switch {
	case rival.winner == nil:
	case m.winner == nil:
		*m = *rival
	default:
		m.mask, m.priority = m.mask.or(rival.mask), max(m.priority, rival.priority)
		if c := compare(rule, m.winner, rival.winner); c > 0 || c == 0 && !winsTies {
			m.winner = rival.winner
		}
	}
}

// bestPlayer returns the best player beneath which a request is wanted, or nil.
func (b *bracket[T]) bestPlayer(want mask, rule *Rule) *Node[T] {
	switch m := &b.final; {
	case !m.mask.meets(want):
		return nil
	case m.winner.mask.meets(want):
		return m.winner
	}
	return b.best(1, want, nil, rule)
}

// best returns the best wanted player beneath match i if that beats sofar, and else sofar.
func (b *bracket[T]) best(i int, want mask, sofar *Node[T], rule *Rule) *Node[T] {
	switch m := &b.matches[i]; {
	case !m.mask.meets(want) || sofar != nil && compare(rule, m.winner, sofar) >= 0:
		return sofar
	case m.winner.mask.meets(want):
		return m.winner
	}
	// The winner's side is the likelier, and what it yields may rule the other out.
	first := 2 * i
	if b.matches[first].winner != b.matches[i].winner {
		first++
	}
	return b.best(first^1, want, b.best(first, want, sofar, rule), rule)
}
