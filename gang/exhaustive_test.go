package gang_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

var puzzles = flag.Int("puzzles", 300, "how many solvable cases each comparison with exhaustive search runs")

// A size is cpu, memory and thousandths of a GPU.
type size struct{ cpu, memory, gpu int }

func (s size) String() string {
	return fmt.Sprintf("cpu=%d, memory=%d, gpu=%dm", s.cpu, s.memory, s.gpu)
}

// A bin is what is free on a node.
type bin struct {
	cpu, memory int
	gpus        []int
	zone        int
}

// A puzzle is a gang and a cluster, small enough to try every assignment.
type puzzle struct {
	bins     []bin
	members  []size // equal ones stand together, and make a group
	sameZone bool
}

func (p puzzle) solvable() bool {
	if !p.sameZone {
		return assign(p.bins, p.members, 0)
	}
	return slices.ContainsFunc(p.bins, func(first bin) bool {
		return assign(slices.DeleteFunc(slices.Clone(p.bins), func(b bin) bool { return b.zone != first.zone }), p.members, 0)
	})
}

// assign tries every bin from the given one on. Equal members go to bins in order, which loses no solution.
func assign(bins []bin, members []size, from int) bool {
	if len(members) == 0 {
		return true
	}
	for i := from; i < len(bins); i++ {
		before, next := bins[i], 0
		if len(members) > 1 && members[1] == members[0] {
			next = i
		}
		for _, after := range before.ways(members[0]) {
			bins[i] = after
			solved := assign(bins, members[1:], next)
			if bins[i] = before; solved {
				return true
			}
		}
	}
	return false
}

// ways returns what may be left of a bin once it has taken a member, which needs at most one device.
func (b bin) ways(member size) (left []bin) {
	if b.cpu, b.memory = b.cpu-member.cpu, b.memory-member.memory; b.cpu < 0 || b.memory < 0 {
		return nil
	}
	if member.gpu == 0 {
		return []bin{b}
	}
	for i, free := range b.gpus {
		if free >= member.gpu && slices.Index(b.gpus, free) == i {
			after := b
			after.gpus = slices.Clone(b.gpus)
			after.gpus[i] -= member.gpu
			left = append(left, after)
		}
	}
	return left
}

// gather reports whether the planner solves the puzzle, and whether it would have without going back on a choice.
func (p puzzle) gather(t *testing.T, order placement.Order) (solved, greedily bool) {
	c := newCluster(t)
	c.set = placement.AllNodes(order)
	for i, b := range p.bins {
		name := fmt.Sprint("n", i)
		c.node(name, size{b.cpu, b.memory, 1000 * len(b.gpus)}.String(), map[string]string{"zone": fmt.Sprint(b.zone)})
		for index, free := range b.gpus {
			require.NoError(t, c.PutForeign(placement.ForeignSpec{ID: c.id(), Node: name,
				Demand: group("", 0, size{gpu: 1000 - free}.String()).Demand, Devices: []placement.Device{{Resource: "gpu", Index: index}}}))
		}
	}
	var groups []placement.GroupSpec
	for i, member := range p.members {
		if i == 0 || member != p.members[i-1] {
			groups = append(groups, group(fmt.Sprint("g", i), 0, member.String()))
		}
		groups[len(groups)-1].Min++
	}
	var spec placement.GangSpec
	if p.sameZone {
		spec.Require = "zone"
	}
	app := c.submit(spec, groups...)
	d := c.draft()
	greedily = !slices.ContainsFunc(c.needs(app), func(need placement.Need) bool {
		_, err := d.Hold(placement.HoldSpec{Kind: placement.Placeholder, Need: need, Node: placement.First(c.set, d.View(), need.Shape())})
		return err != nil
	})
	return c.gather(app), greedily
}

func TestEqualMembersAreNeverMissed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	orders := []placement.Order{placement.FirstFit(), placement.Pack(), placement.Spread()}
	for solvable := 0; solvable < *puzzles; {
		p := puzzle{sameZone: r.IntN(2) == 0}
		for range 2 + r.IntN(5) {
			b := bin{cpu: 1 + r.IntN(8), memory: 1 + r.IntN(8), zone: r.IntN(3)}
			for range r.IntN(4) {
				b.gpus = append(b.gpus, []int{1000, 1000, 700, 400}[r.IntN(4)])
			}
			p.bins = append(p.bins, b)
		}
		// The hardest cases are the largest gang that fits, and one member more.
		member := size{1 + r.IntN(3), r.IntN(4), []int{0, 300, 500, 1000}[r.IntN(4)]}
		for p.members = []size{member}; len(p.members) < 10 && p.solvable(); {
			p.members = append(p.members, member)
		}
		for ; len(p.members) > 0; p.members = p.members[1:] {
			solved, _ := p.gather(t, orders[r.IntN(len(orders))])
			require.Equal(t, p.solvable(), solved, "%+v", p)
			if solved {
				solvable++
				break
			}
		}
	}
}

// mixedMembers draws 2 to 4 groups of 1 to 4 members.
func mixedMembers(r *rand.Rand) (members []size) {
	for len(slices.Compact(slices.Clone(members))) < 2 {
		members = nil
		for range 2 + r.IntN(3) {
			members = append(members, slices.Repeat([]size{{cpu: 1 + r.IntN(8), memory: 1 + r.IntN(8)}}, 1+r.IntN(4))...)
		}
	}
	return members
}

// tightPuzzle draws 3 to 6 nodes, of which the gang needs at least 80% in one resource.
func tightPuzzle(r *rand.Rand) puzzle {
	for {
		p := puzzle{members: mixedMembers(r)}
		var need, have size
		for _, m := range p.members {
			need.cpu, need.memory = need.cpu+m.cpu, need.memory+m.memory
		}
		for range 3 + r.IntN(4) {
			b := bin{cpu: 4 + r.IntN(13), memory: 4 + r.IntN(13)}
			p.bins, have.cpu, have.memory = append(p.bins, b), have.cpu+b.cpu, have.memory+b.memory
		}
		if need.cpu <= have.cpu && need.memory <= have.memory && (5*need.cpu >= 4*have.cpu || 5*need.memory >= 4*have.memory) {
			return p
		}
	}
}

// exactPuzzle cuts 3 to 6 nodes to the measure of a random assignment, so that nothing may be wasted.
func exactPuzzle(r *rand.Rand) puzzle {
	p := puzzle{members: mixedMembers(r), bins: make([]bin, 3+r.IntN(4))}
	for _, m := range p.members {
		b := &p.bins[r.IntN(len(p.bins))]
		b.cpu, b.memory = b.cpu+m.cpu, b.memory+m.memory
	}
	return p
}

// TestHowOftenUnequalMembersAreMissed measures the heuristic. Run it with -v, and -puzzles for more cases.
func TestHowOftenUnequalMembersAreMissed(t *testing.T) {
	for _, family := range []struct {
		name     string
		draw     func(*rand.Rand) puzzle
		tolerate float64
	}{{"tight", tightPuzzle, 0.03}, {"exact", exactPuzzle, 0.08}} {
		r := rand.New(rand.NewPCG(2, 0))
		missed, missedGreedily := 0, 0
		for solvable := 0; solvable < *puzzles; {
			p := family.draw(r)
			solved, greedily := p.gather(t, placement.Pack())
			if !p.solvable() {
				require.False(t, solved, "%+v", p)
				continue
			}
			if solvable++; !solved {
				missed++
			}
			if !greedily {
				missedGreedily++
			}
		}
		t.Logf("%s: of %d solvable cases the planner misses %d, and largest-first alone %d", family.name, *puzzles, missed, missedGreedily)
		assert.LessOrEqual(t, float64(missed), family.tolerate*float64(*puzzles), family.name)
		assert.Greater(t, missedGreedily, *puzzles/4, "the cases are too easy to tell anything")
	}
}
