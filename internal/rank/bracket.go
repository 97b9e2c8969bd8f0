package rank

// A bracket is a tournament among the children of a node.
type bracket struct {
	// matches is a binary tree in an array: the final is 1, and player i is len/2 + i.
	// Most apps have one request, which needs none.
	matches []match
	final   match
	players []*Node
	leasts  [][]Sized // by match, and nil until a search has an offer: see least
}

// A match sums up the players beneath it. Groups without requests do not play.
type match struct {
	winner   *Node
	marks    Marks
	priority int32 // the highest, which the winner need not have
}

func (b *bracket) match(i int) *match {
	if i == 1 {
		return &b.final
	}
	return &b.matches[i]
}

// isPlayer reports whether a match stands for a single player.
func (b *bracket) isPlayer(i int) bool { return i >= len(b.matches)/2 }

func entry(n *Node) match {
	if n == nil || n.first == nil {
		return match{}
	}
	return match{n, n.marks, n.Priority}
}

func (b *bracket) add(n *Node, rule *Rule) {
	n.slot = int32(len(b.players))
	b.players = append(b.players, n)
	if n.slot > 0 && len(b.players) > len(b.matches)/2 {
		b.resize(max(len(b.matches), 2), rule)
	}
}

func (b *bracket) remove(n *Node, rule *Rule) {
	last := len(b.players) - 1
	moved := b.players[last]
	b.players[n.slot], moved.slot = moved, n.slot
	b.players[last], b.players = nil, b.players[:last]
	b.replay(last, nil, rule)
	if moved != n {
		b.replay(int(moved.slot), moved, rule)
	}
	if size := len(b.matches) / 2; size > 8 && last < size/4 {
		b.players = append([]*Node(nil), b.players...)
		b.resize(size/2, rule)
	}
}

func (b *bracket) resize(size int, rule *Rule) {
	b.matches, b.leasts = make([]match, 2*size), nil
	for slot, n := range b.players {
		b.matches[size+slot] = entry(n)
	}
	for i := size - 1; i > 0; i-- {
		b.matches[i] = b.matches[2*i]
		b.matches[i].play(&b.matches[2*i+1], rule)
	}
	b.final = b.matches[1]
}

// replay plays the matches of the player in a slot again. It is nil if the slot is now empty.
func (b *bracket) replay(slot int, player *Node, rule *Rule) {
	m := entry(player)
	if matches := b.matches; len(matches) > 0 {
		for i := len(matches)/2 + slot; i > 1; i /= 2 {
			matches[i] = m
			m.play(&matches[i^1], rule)
		}
		matches[1] = m
	}
	b.final = m
	if b.leasts != nil {
		for i := (len(b.leasts) + slot) / 2; i > 0; i /= 2 {
			b.leasts[i] = b.leasts[i][:0]
		}
	}
}

// play makes m the result of its match with a rival.
func (m *match) play(rival *match, rule *Rule) {
	switch {
	case rival.winner == nil:
	case m.winner == nil:
		*m = *rival
	default:
		m.marks, m.priority = m.marks.With(rival.marks), max(m.priority, rival.priority)
		if compare(rule, m.winner, rival.winner) > 0 {
			m.winner = rival.winner
		}
	}
}
