package preempt_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/preempt"
)

// A twinQueue is the definition of an ideal share, written with recursion and
// fractions and without regard for cost.
type twinQueue struct {
	name                            string
	guarantee, used, floor, ceiling int64
	preemptable, untouchable        int64
	children                        []twinQueue
}

func newTwinQueue(load preempt.Load, rebalance bool) twinQueue {
	q := twinQueue{name: load.Name, used: slotsIn(load.Used)}
	wanted, canGive := q.used+slotsIn(load.Pending), q.used
	if load.Protected {
		canGive = 0
	}
	for _, c := range load.Children {
		child := newTwinQueue(c, rebalance)
		q.children = append(q.children, child)
		q.used += child.used
		q.guarantee += child.guarantee
		wanted += child.ceiling
		canGive += child.preemptable
	}
	q.guarantee = slotsAllowed(load.Guarantee, q.guarantee)
	if !rebalance && q.children == nil {
		wanted = min(wanted, max(q.guarantee, q.used))
	}
	extra := max(q.used-q.guarantee, 0)
	q.untouchable = max(extra-canGive, 0)
	q.preemptable = extra - q.untouchable
	q.floor = min(min(q.used, q.guarantee)+q.untouchable, wanted)
	q.ceiling = max(q.floor, min(wanted, slotsAllowed(load.Max, wanted)))
	return q
}

// twinFill tries every level at which a share meets a bound, and interpolates
// between the two that enclose the pool.
func twinFill(queues []twinQueue, pool int64, weigh func(twinQueue) int64, idle func(twinQueue) int64) []*big.Rat {
	at := func(level *big.Rat) (shares []*big.Rat, sum *big.Rat) {
		sum = new(big.Rat)
		for _, q := range queues {
			share := big.NewRat(idle(q), 1)
			if weigh(q) > 0 {
				bounds := []*big.Rat{big.NewRat(q.floor, 1), big.NewRat(q.ceiling, 1), new(big.Rat).Mul(level, big.NewRat(weigh(q), 1))}
				slices.SortFunc(bounds, (*big.Rat).Cmp)
				share = bounds[1]
			}
			shares = append(shares, share)
			sum.Add(sum, share)
		}
		return shares, sum
	}
	levels := []*big.Rat{new(big.Rat)}
	for _, q := range queues {
		if weigh(q) > 0 {
			levels = append(levels, big.NewRat(q.floor, weigh(q)), big.NewRat(q.ceiling, weigh(q)))
		}
	}
	slices.SortFunc(levels, (*big.Rat).Cmp)
	want := big.NewRat(pool, 1)
	for i := 1; i < len(levels); i++ {
		_, below := at(levels[i-1])
		if _, above := at(levels[i]); above.Cmp(want) > 0 {
			level := new(big.Rat).Sub(want, below)
			level.Quo(level, new(big.Rat).Sub(above, below))
			level.Mul(level, new(big.Rat).Sub(levels[i], levels[i-1]))
			shares, _ := at(level.Add(level, levels[i-1]))
			return shares
		}
	}
	shares, _ := at(levels[len(levels)-1])
	return shares
}

// check compares the queue and all below it with shares.
func (q twinQueue) check(t *testing.T, shares preempt.Shares, ideal int64) {
	got := shares.Of(q.name)
	require.Equal(t, []int64{ideal, q.preemptable, q.untouchable},
		[]int64{slotsIn(got.Ideal), slotsIn(got.Preemptable), slotsIn(got.Untouchable)}, q.name)

	exact := twinFill(q.children, ideal, func(c twinQueue) int64 { return c.guarantee }, func(c twinQueue) int64 { return c.floor })
	sum := new(big.Rat)
	for _, share := range exact {
		sum.Add(sum, share)
	}
	if sum.Cmp(big.NewRat(ideal, 1)) < 0 {
		exact = twinFill(q.children, ideal, func(c twinQueue) int64 { return 1 - min(c.guarantee, 1) }, func(c twinQueue) int64 { return c.ceiling })
	}
	whole, left := make([]int64, len(exact)), ideal
	for i, share := range exact {
		whole[i] = new(big.Int).Quo(share.Num(), share.Denom()).Int64()
		exact[i] = new(big.Rat).Sub(share, big.NewRat(whole[i], 1))
		left -= whole[i]
	}
	for ; left > 0 && len(exact) > 0; left-- {
		i := slices.Index(exact, slices.MaxFunc(exact, (*big.Rat).Cmp))
		whole[i]++
		exact[i] = new(big.Rat)
	}
	for i, child := range q.children {
		child.check(t, shares, whole[i])
	}
}

// randomLoad makes a tree of up to 64 leaves with amounts below size.
func randomLoad(rng *rand.Rand, name string, depth int, size int64) preempt.Load {
	amount := func() int64 { return rng.Int64N(size) * min(rng.Int64N(4), 1) }
	load := preempt.Load{Name: name}
	if depth > 0 && rng.IntN(4) > 0 {
		for i := range 1 + rng.IntN(4) {
			load.Children = append(load.Children, randomLoad(rng, fmt.Sprint(name, ".", i), depth-1, size))
		}
	} else {
		load.Used, load.Pending, load.Protected = slots(amount()), slots(amount()), rng.IntN(4) == 0
	}
	if rng.IntN(4) > 0 {
		load.Guarantee = slotLimit(amount())
	}
	if rng.IntN(4) == 0 {
		load.Max = slotLimit(rng.Int64N(2 * size))
	}
	return load
}

// randomCluster has a total from a little below its usage to twice that.
func randomCluster(rng *rand.Rand) (total int64, root preempt.Load) {
	root = randomLoad(rng, "root", 3, []int64{4, 100, 1 << 55}[rng.IntN(3)])
	used := newTwinQueue(root, false).used
	return []int64{used - used/8, used, used, used + rng.Int64N(used+1)}[rng.IntN(4)], root
}

func TestSharesMatchNaiveTwin(t *testing.T) {
	for seed := range uint64(600) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			total, root := randomCluster(rand.New(rand.NewPCG(seed, 0)))
			rebalance := seed%2 == 0
			twin := newTwinQueue(root, rebalance)
			var floors int64
			for _, child := range twin.children {
				floors += child.floor
			}
			if twin.children == nil {
				floors = twin.floor
			}
			shares := slotShares(t, total, root, preempt.ShareOptions{Rebalance: rebalance})
			twin.check(t, shares, max(floors, min(total, twin.ceiling)))
		})
	}
}

func TestRoundsRespectGuaranteesProtectionAndCap(t *testing.T) {
	for seed := range uint64(1000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		total, root := randomCluster(rng)
		opts := preempt.ShareOptions{Rebalance: seed%2 == 0}
		plain := slotShares(t, total, root, opts)
		opts.DeadZonePercent, opts.CapPercent, opts.DampingPercent = rng.IntN(30), 1+rng.IntN(30), rng.IntN(101)
		tuned := slotShares(t, total, root, opts)

		var sum int64
		for _, q := range leafLoads(root) {
			used, due, take := slotsIn(q.Used), slotsIn(plain.Of(q.Name).Take), slotsIn(tuned.Of(q.Name).Take)
			require.Equal(t, max(used-slotsIn(tuned.Of(q.Name).Ideal), 0), due, "seed %d: %s", seed, q.Name)
			require.LessOrEqual(t, take, due, "seed %d: %s", seed, q.Name)
			require.GreaterOrEqual(t, used-due, min(used, slotsAllowed(q.Guarantee, 0)), "seed %d: %s", seed, q.Name)
			require.False(t, q.Protected && due > 0, "seed %d: %s", seed, q.Name)
			sum += take
		}
		require.Equal(t, sum, slotsIn(tuned.Of("root").Take), "seed %d", seed)
		percent := int64(opts.CapPercent)
		require.LessOrEqual(t, sum, total/100*percent+(total%100*percent+99)/100, "seed %d", seed)
	}
}
