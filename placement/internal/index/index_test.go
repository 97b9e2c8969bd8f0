package index

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type entry struct {
	score int64
	room  Room
}

// scan is the naive twin of both indexes.
func scan(entries map[int]entry, need Room, most int) (slots []int) {
	for slot, e := range entries {
		enough := true
		for lane := range Lanes {
			enough = enough && e.room.amounts[lane] >= need.amounts[lane]
		}
		if enough {
			slots = append(slots, slot)
		}
	}
	slices.SortFunc(slots, func(a, b int) int { return cmp.Or(cmp.Compare(entries[a].score, entries[b].score), a-b) })
	return slots[:min(most, len(slots))]
}

func roomOf(amounts ...int64) (room Room) {
	for lane, amount := range amounts {
		room.Raise(lane, amount)
	}
	return room
}

func randomRoom(r *rand.Rand, lanes int) (room Room) {
	for range r.IntN(4) {
		room.Raise(r.IntN(lanes), r.Int64N(1<<r.IntN(10)))
	}
	return room
}

// churn fills and empties an index by turns, and calls check now and then.
func churn(seed uint64, put func(int, entry), remove func(int), check func(*rand.Rand, map[int]entry)) {
	r, entries := rand.New(rand.NewPCG(seed, 0)), map[int]entry{}
	size, scores := []int{3, 40, 700}[seed%3], []int64{1, 5, 1 << 40}[seed/3%3]
	for phase := range Lanes {
		for step := range 2 * size {
			slot := r.IntN(size)
			if phase%4 == 3 {
				slot = step % size // this empties it
			}
			if phase%4 == 3 || r.IntN(4) <= phase%2 {
				remove(slot)
				delete(entries, slot)
			} else {
				e := entry{r.Int64N(scores) - scores/2, randomRoom(r, phase+2-phase/7)}
				if r.IntN(20) == 0 {
					e.score = []int64{math.MinInt64, math.MaxInt64}[r.IntN(2)]
				}
				put(slot, e)
				entries[slot] = e
			}
			if r.IntN(size) < 10 {
				check(r, entries)
			}
		}
	}
}

func take(most int, visit func(func(int) bool)) (slots []int) {
	visit(func(slot int) bool {
		slots = append(slots, slot)
		return len(slots) < most
	})
	return slots
}

func TestRankedMatchesAScan(t *testing.T) {
	for seed := range uint64(9) {
		var ranked Ranked
		put := func(slot int, e entry) { ranked.Put(slot, e.score, &e.room) }
		churn(seed, put, ranked.Delete, func(r *rand.Rand, entries map[int]entry) {
			need, most := randomRoom(r, Lanes), 1<<r.IntN(11)
			got := take(most, func(yield func(int) bool) { ranked.Visit(&need, yield) })
			require.Equal(t, scan(entries, need, most), got, "seed %d", seed)
		})
	}
}

// A bound that is too high gives the right answers, but skips nothing.
func TestAVisitThatFindsNothingTightensTheBounds(t *testing.T) {
	var ranked Ranked
	for _, room := range []int64{8, 1} {
		for slot := range 1000 {
			ranked.Put(slot, int64(slot), new(roomOf(room)))
		}
	}
	require.Equal(t, int64(8), ranked.root.rooms[0][0])
	ranked.Visit(new(roomOf(2)), func(int) bool { return assert.Fail(t, "no node has that room") })
	require.Equal(t, int64(1), slices.Max(ranked.root.rooms[0][:ranked.root.len]))
}

func TestTournamentMatchesAScan(t *testing.T) {
	for seed := range uint64(9) {
		var tournament Tournament
		put := func(slot int, e entry) { tournament.Put(slot, e.score) }
		churn(seed, put, tournament.Delete, func(r *rand.Rand, entries map[int]entry) {
			most := 1 << r.IntN(11)
			require.Equal(t, scan(entries, Room{}, most), take(most, tournament.Visit), "seed %d", seed)
		})
	}
}

// Each node here has much of one resource and little of the other, so most subtrees seem to have room that no node has.
func TestRankedRemembersWhereANeedFoundNothing(t *testing.T) {
	for _, count := range []int{3, 200} { // more needs than there are bits
		r, entries := rand.New(rand.NewPCG(uint64(count), 0)), map[int]entry{}
		var ranked Ranked
		move := func(slot int) {
			first := r.Int64N(100)
			e := entry{r.Int64N(1000), roomOf(first, 100-first)}
			if r.IntN(50) == 0 {
				e.room = roomOf(100, 100)
			}
			ranked.Put(slot, e.score, &e.room)
			entries[slot] = e
		}
		needs := make([]Room, count)
		for i := range needs {
			needs[i] = roomOf(51+r.Int64N(20), 51+r.Int64N(20))
		}
		const size = 300
		for slot := range size {
			move(slot)
		}
		forgot := false
		for range 3000 {
			if slot := r.IntN(size); r.IntN(4) == 0 {
				ranked.Delete(slot)
				delete(entries, slot)
			} else {
				move(slot)
			}
			need, most, bits := &needs[r.IntN(count)], 1<<r.IntN(6), len(ranked.misled)
			require.Equal(t, scan(entries, *need, most), take(most, func(yield func(int) bool) { ranked.Visit(need, yield) }))
			forgot = forgot || len(ranked.misled) < bits
		}
		require.NotEmpty(t, ranked.misled)
		require.Equal(t, count > 64, forgot, "bits are given out anew only when they have run out")
	}
}
