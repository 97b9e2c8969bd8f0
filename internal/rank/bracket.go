package rank

import (
	"math"
	"slices"
)

// A bracket is a tournament among the children of a node.
type bracket struct {
	// matches is a binary tree in an array: the final is 1, and player i is len/2 + i.
	// Most apps have one request, which needs none.
	matches []match
	final   match
	players []*Node
	notes   *notes // nil until a search makes one
}

// notes are what searches have worked out about each match. Each list is nil until a search needs it.
type notes struct {
	leasts    [][]Sized
	debts     []debt
	shortests []*Node
}

func (b *bracket) openNotes() *notes {
	if b.notes == nil {
		b.notes = new(notes)
	}
	return b.notes
}

// forget drops what is known of a player's own match and of those above it.
func (n *notes) forget(own int, what dirt) {
	for i := own / 2; what&ofSizes != 0 && n.leasts != nil && i > 0; i /= 2 {
		n.leasts[i] = n.leasts[i][:0]
	}
	for i := own; what&ofDebts != 0 && n.debts != nil && i > 0; i /= 2 {
		n.debts[i].known = false
	}
	for i := own / 2; what&ofOrder != 0 && n.shortests != nil && i > 0; i /= 2 {
		n.shortests[i] = nil
	}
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
		return match{priority: math.MinInt32}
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
	b.replay(last, nil, rule, everything)
	if moved != n {
		b.replay(int(moved.slot), moved, rule, everything)
	}
	if size := len(b.matches) / 2; size > 8 && last < size/4 {
		b.players = append([]*Node(nil), b.players...)
		b.resize(size/2, rule)
	}
}

func (b *bracket) resize(size int, rule *Rule) {
	b.matches, b.notes = slices.Repeat([]match{entry(nil)}, 2*size), nil
	for slot, n := range b.players {
		b.matches[size+slot] = entry(n)
	}
	for i := size - 1; i > 0; i-- {
		winner, rival := b.matches[2*i].winner, b.matches[2*i+1].winner
		if rival != nil && (winner == nil || before(rule, rival, winner)) {
			winner = rival
		}
		b.matches[i].winner = winner
		b.sumUp(i)
	}
	b.final = b.matches[1]
}

// replay plays the matches of the player in a slot again. It is nil if the slot is now empty.
func (b *bracket) replay(slot int, player *Node, rule *Rule, what dirt) {
	next := entry(player)
	if len(b.matches) == 0 {
		b.final = next
		return
	}
	own := len(b.matches)/2 + slot
	if old := &b.matches[own]; *old != next {
		*old = next
		for i, changed := own/2, true; changed && i > 0; i /= 2 {
			changed = b.sumUp(i)
		}
	}
	if what&ofOrder != 0 {
		findWinners(b.matches, uint(own), rule)
	}
	b.final = b.matches[1]
	if b.notes != nil {
		b.notes.forget(own, what)
	}
}

// winnersSide returns that of the two matches beneath one from which its winner has come.
func (b *bracket) winnersSide(i int) int {
	if b.matches[2*i].winner == b.match(i).winner {
		return 2 * i
	}
	return 2*i + 1
}

// sumUp gives a match the marks and the priority of the two beneath it.
func (b *bracket) sumUp(i int) (changed bool) {
	m, left, right := &b.matches[i], &b.matches[2*i], &b.matches[2*i+1]
	marks, priority := left.marks.With(right.marks), max(left.priority, right.priority)
	changed = marks != m.marks || priority != m.priority
	m.marks, m.priority = marks, priority
	return changed
}

// findWinners decides the matches above a player's own.
func findWinners(matches []match, own uint, rule *Rule) {
	player := matches[own].winner
	winner := player
	for i := own; i > 1; i /= 2 {
		above := &matches[i/2]
		switch rival := matches[i^1].winner; {
		case rival == nil:
		case winner == nil || before(rule, rival, winner):
			winner = rival
		}
		if winner == above.winner && winner != player { // the player loses here as it did before, so the rest stands
			return
		}
		above.winner = winner
	}
}
