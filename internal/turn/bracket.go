package turn

// A mask is a set of the reasons for which requests may be due.
type mask [2]uint64

const maskBits = 128

var (
	awakeBit = mask{1}
	flagBit  = mask{2}
)

func (m mask) or(o mask) mask    { return mask{m[0] | o[0], m[1] | o[1]} }
func (m mask) minus(o mask) mask { return mask{m[0] &^ o[0], m[1] &^ o[1]} }
func (m mask) meets(o mask) bool { return m[0]&o[0]|m[1]&o[1] != 0 }

// A bracket is a tournament among the children of a node.
type bracket[T any] struct {
	players []*Node[T]
	// matches is a binary tree in an array: the final is 1, and player i is len/2 + i.
	matches []match[T]
}

// A match sums up the players beneath it. Groups without requests do not play.
type match[T any] struct {
	winner   *Node[T]
	mask     mask
	priority int32 // the highest, which the winner need not have
}

func (b *bracket[T]) top() match[T] {
	if len(b.matches) == 0 {
		return match[T]{}
	}
	return b.matches[1]
}

func (b *bracket[T]) add(n *Node[T], rule *Rule) {
	n.slot = len(b.players)
	b.players = append(b.players, n)
	if len(b.players) > len(b.matches)/2 {
		b.resize(max(len(b.matches), 1), rule)
	}
}

func (b *bracket[T]) remove(n *Node[T], rule *Rule) {
	last := len(b.players) - 1
	b.players[n.slot] = b.players[last]
	b.players[n.slot].slot = n.slot
	b.players[last], b.players = nil, b.players[:last]
	b.replay(last, rule)
	if n.slot != last {
		b.replay(n.slot, rule)
	}
	if size := len(b.matches) / 2; size > 8 && last < size/4 {
		b.players = append([]*Node[T](nil), b.players...)
		b.resize(size/2, rule)
	}
}

func (b *bracket[T]) resize(size int, rule *Rule) {
	b.matches = make([]match[T], 2*size)
	for slot := range b.players {
		b.enter(slot)
	}
	for i := size - 1; i > 0; i-- {
		b.play(i, rule)
	}
}

func (b *bracket[T]) enter(slot int) (position int) {
	position = len(b.matches)/2 + slot
	b.matches[position] = match[T]{}
	if slot < len(b.players) {
		if n := b.players[slot]; n.request || n.bracket.top().winner != nil {
			b.matches[position] = match[T]{n, n.mask, n.Priority}
		}
	}
	return position
}

// replay plays the matches of one player again.
func (b *bracket[T]) replay(slot int, rule *Rule) {
	for i := b.enter(slot) / 2; i > 0; i /= 2 {
		b.play(i, rule)
	}
}

func (b *bracket[T]) play(i int, rule *Rule) {
	m, left, right := &b.matches[i], &b.matches[2*i], &b.matches[2*i+1]
	switch {
	case right.winner == nil:
		*m = *left
	case left.winner == nil:
		*m = *right
	default:
		m.winner, m.mask, m.priority = left.winner, left.mask.or(right.mask), max(left.priority, right.priority)
		if before(rule, right.winner, left.winner) {
			m.winner = right.winner
		}
	}
}

// best returns the best wanted player beneath match i if that beats sofar, and else sofar.
func (b *bracket[T]) best(i int, want mask, sofar *Node[T], rule *Rule) *Node[T] {
	if i >= len(b.matches) {
		return sofar
	}
	switch m := &b.matches[i]; {
	case !m.mask.meets(want) || sofar != nil && !before(rule, m.winner, sofar):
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
