package seat

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var epoch = time.Unix(0, 0)

func putNode(t *testing.T, l *placement.Ledger, name, capacity string, labels map[string]string) *placement.Node {
	require.NoError(t, l.PutNode(placement.NodeSpec{Name: name, Capacity: resources.MustParse(capacity), Labels: labels}))
	n, _ := l.View().Node(name)
	return n.Node()
}

// submit adds a gang with a group for each run of equal demands, and returns a need for each demand.
func submit(t *testing.T, l *placement.Ledger, id string, spec placement.GangSpec, demands ...string) (needs []placement.Need) {
	for i, demand := range demands {
		if i == 0 || demand != demands[i-1] {
			spec.Groups = append(spec.Groups, placement.GroupSpec{Name: fmt.Sprint(i), Demand: resources.MustParse(demand)})
		}
		spec.Groups[len(spec.Groups)-1].Min++
	}
	app, err := l.Submit(epoch, placement.AppSpec{ID: id, Gang: &spec})
	require.NoError(t, err)
	for group := range app.Groups() {
		needs = append(needs, slices.Repeat([]placement.Need{{Group: group}}, group.Min())...)
	}
	return needs
}

// holder puts holds, and counts its attempts.
func holder(d *placement.Draft, kind placement.HoldKind, attempts *int) Put {
	return func(need placement.Need, n *placement.Node) error {
		*attempts++
		_, err := d.Hold(placement.HoldSpec{Kind: kind, Need: need, Node: n})
		return err
	}
}

func TestAll(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, needs []string
		want         bool
	}{
		"in order":             {[]string{"cpu=3", "cpu=2"}, []string{"cpu=2", "cpu=2", "cpu=1"}, true},
		"a small need first":   {[]string{"cpu=4, gpu=1", "cpu=4"}, []string{"cpu=4", "cpu=1, gpu=1"}, true},
		"only by backtracking": {[]string{"cpu=7", "cpu=7"}, []string{"cpu=3", "cpu=3", "cpu=2", "cpu=2", "cpu=2", "cpu=2"}, true},
		"not at all":           {[]string{"cpu=4", "cpu=4"}, []string{"cpu=3", "cpu=3", "cpu=2"}, false},
	} {
		l := placement.NewLedger(placement.Config{})
		for i, capacity := range c.nodes {
			putNode(t, l, fmt.Sprint(i), capacity, nil)
		}
		needs := submit(t, l, "gang", placement.GangSpec{}, c.needs...)
		d := l.Snapshot().Draft(epoch)
		assert.Equal(t, c.want, All(d, 0, needs, placement.AllNodes(placement.FirstFit()), holder(d, placement.Placeholder, new(int))), name)
		assert.Equal(t, map[bool]int{true: len(needs)}[c.want], d.Proposal().Len(), name)
	}
}

func TestAHopelessSearchIsBounded(t *testing.T) {
	l, attempts := placement.NewLedger(placement.Config{}), 0
	for i := range 15 {
		putNode(t, l, fmt.Sprint(i), "cpu=7", nil)
	}
	demands := append(slices.Repeat([]string{"cpu=4"}, 15), slices.Repeat([]string{"cpu=2"}, 16)...)
	needs := submit(t, l, "gang", placement.GangSpec{}, demands...)
	d := l.Snapshot().Draft(epoch)
	assert.False(t, All(d, 0, needs, placement.AllNodes(placement.Pack()), holder(d, placement.Placeholder, &attempts)))
	assert.LessOrEqual(t, attempts, searchSteps+(1+maxReorders)*len(needs))
	assert.Zero(t, d.Mark())
}

func TestALimitEndsTheSearch(t *testing.T) {
	l, attempts := placement.NewLedger(placement.Config{}), 0
	for i := range 10 {
		putNode(t, l, fmt.Sprint(i), "cpu=8", nil)
	}
	needs := submit(t, l, "gang", placement.GangSpec{}, "cpu=2", "cpu=1")
	tree, err := queue.New(queue.Config{Name: "root", Children: []queue.Config{{Name: "default", Max: resources.MustParseLimit("cpu=2")}}})
	require.NoError(t, err)
	require.NoError(t, l.SetQueues(tree))
	d := l.Snapshot().Draft(epoch)
	assert.False(t, All(d, 0, needs, placement.AllNodes(placement.Pack()), holder(d, placement.Placeholder, &attempts)))
	assert.Equal(t, 2, attempts)
}

func TestOneGoesOnPastANodeThatRefuses(t *testing.T) {
	l := placement.NewLedger(placement.Config{})
	putNode(t, l, "unlabelled", "cpu=1", nil)
	want := putNode(t, l, "labelled", "cpu=1", map[string]string{"zone": "a"})
	need := submit(t, l, "gang", placement.GangSpec{Require: "zone"}, "cpu=1")[0]
	d := l.Snapshot().Draft(epoch)
	require.True(t, One(d, 0, need, placement.AllNodes(placement.FirstFit()), holder(d, placement.Placeholder, new(int))))
	assert.Same(t, want, d.View().Holds(need.App())[0].Node())
}

func TestQuotaHoldSkipsHoldsOnNodes(t *testing.T) {
	l := placement.NewLedger(placement.Config{})
	n := putNode(t, l, "n", "cpu=2", nil)
	need := submit(t, l, "gang", placement.GangSpec{}, "cpu=1", "cpu=1")[0]
	d := l.Snapshot().Draft(epoch)
	reserve := holder(d, placement.Reservation, new(int))
	require.NoError(t, reserve(need, n))
	assert.Nil(t, QuotaHold(d.View(), need))
	require.NoError(t, reserve(need, nil))
	assert.Same(t, d.View().Holds(need.App())[1], QuotaHold(d.View(), need))
}

// scanZones is the naive twin of a Counter: the zones with room for the needs, which are equal, tightest first.
func scanZones(v placement.View, needs []placement.Need) (zones []string) {
	copies := map[string]int{}
	for n := range v.Nodes() {
		if zone, ok := n.Node().Label("zone"); ok {
			copies[zone] += n.Copies(needs[0].Shape())
		}
	}
	maps.DeleteFunc(copies, func(_ string, n int) bool { return n < len(needs) })
	return slices.SortedFunc(maps.Keys(copies), func(a, b string) int { return cmp.Or(copies[a]-copies[b], cmp.Compare(a, b)) })
}

func TestCounterMatchesAScan(t *testing.T) {
	var counter Counter // shared, so that it also meets other ledgers
	all := placement.AllNodes(placement.FirstFit())
	for seed := range uint64(4) {
		r, l := rand.New(rand.NewPCG(seed, 0)), placement.NewLedger(placement.Config{})
		var gangs [][]placement.Need
		for i := range maxTallies {
			demands := slices.Repeat([]string{fmt.Sprintf("cpu=%dm", 1000+50*i)}, 1+r.IntN(5))
			gangs = append(gangs, submit(t, l, fmt.Sprint(i), placement.GangSpec{Require: "zone"}, demands...))
		}
		filler := submit(t, l, "filler", placement.GangSpec{}, slices.Repeat([]string{"cpu=1"}, 9)...)[0]
		views := []placement.View{l.View()}
		for range 300 {
			if name := fmt.Sprint(r.IntN(20)); r.IntN(4) == 0 {
				_ = l.RemoveNode(name) // it may be gone already
			} else {
				n := putNode(t, l, name, fmt.Sprint("cpu=", r.IntN(9)), map[string]string{[]string{"zone", "zone", "rack"}[r.IntN(3)]: fmt.Sprint(r.IntN(4))})
				d := l.Snapshot().Draft(epoch)
				_ = holder(d, placement.Reservation, new(int))(filler, n) // it may not fit
				views = append(views, d.View())
			}
			v, needs := views[r.IntN(len(views))*r.IntN(2)], gangs[r.IntN(len(gangs))*r.IntN(2)]
			assume := []placement.Assumption{0, placement.NoReservations}[r.IntN(2)]
			var tightest, required []string
			for part := range counter.Tightest(v, assume, needs, all, Stance{}) {
				zone, _ := placement.First(part, v.Assume(assume), needs[0].Shape()).Label("zone")
				tightest = append(tightest, zone)
			}
			for _, selector := range counter.Required(v, assume, needs, Stance{}) {
				required = append(required, selector["zone"]...)
				require.True(t, counter.Holds(v, assume, &Wanted{Needs: needs}, Stance{}, selector))
			}
			require.Equal(t, scanZones(v.Assume(assume), needs), tightest)
			require.ElementsMatch(t, tightest, required)
			require.LessOrEqual(t, len(counter.tallies), maxTallies)
		}
	}
}

func TestNearOffersTheGangsOwnDomainsFirst(t *testing.T) {
	l := placement.NewLedger(placement.Config{})
	putNode(t, l, "other zone", "cpu=2", map[string]string{"zone": "b", "rack": "1"})
	putNode(t, l, "other rack", "cpu=2", map[string]string{"zone": "a", "rack": "2"})
	home := putNode(t, l, "home", "cpu=2", map[string]string{"zone": "a", "rack": "1"})
	need := submit(t, l, "gang", placement.GangSpec{Require: "zone", Prefer: []string{"rack"}}, "cpu=1")[0]
	members, err := l.AddTasks("gang", placement.TaskSpec{ID: "m", Group: need.Group.Name()})
	require.NoError(t, err)
	d := l.Snapshot().Draft(epoch)
	require.NoError(t, holder(d, placement.Placeholder, new(int))(need, home))
	var offered []string
	for n := range Near(d.View(), members[0], placement.AllNodes(placement.FirstFit()), Stance{}).Candidates(d.View(), members[0].Shape()) {
		offered = append(offered, n.Name())
	}
	assert.Equal(t, []string{"home", "other rack", "home"}, offered)
}
