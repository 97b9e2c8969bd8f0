package placement_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func shuffle[T any](r *rand.Rand, list []T) {
	r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func throughJSON(t testing.TB, facts placement.Facts) (read placement.Facts) {
	require.NoError(t, json.Unmarshal(must(json.Marshal(facts)), &read))
	for c := range read.Constraints() {
		c.Allows = uncrowded.Allows
	}
	return read
}

// restart returns the ledger that the view's facts give, through JSON and in another order.
func restart(t testing.TB, r *rand.Rand, v placement.View) *placement.Ledger {
	facts := throughJSON(t, v.Facts())
	shuffle(r, facts.Nodes)
	shuffle(r, facts.Apps)
	shuffle(r, facts.Runs)
	shuffle(r, facts.Holds)
	shuffle(r, facts.Gangs)
	shuffle(r, facts.Foreign)
	restored, err := placement.Restore(epoch.Add(time.Hour), placement.Config{Queues: v.Queues()}, facts)
	require.NoError(t, err)
	return restored
}

func TestL10ARestartKeepsEveryRunHoldAndDeadline(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range historyLength / 4 {
			for range 6 {
				w.step()
			}
			v := w.ledger.View()
			restored := restart(t, w.Rand, v).View()
			requireSums(t, restored)
			require.Equal(t, describe(v), describe(restored))
		}
	})
}

func TestL10FactsBeatPolicy(t *testing.T) {
	f := newFixture(t, queue.Config{Name: "lowered"}, queue.Config{Name: "removed"})
	n := f.node("n", "cpu=8")
	f.start(n, f.taskIn("lowered", placement.TaskSpec{ID: "a", Demand: vec("cpu=3")}))
	last := f.start(n, f.taskIn("removed", placement.TaskSpec{ID: "b", Demand: vec("cpu=4")}))
	facts := f.View().Facts()
	facts.Nodes, facts.LastID = nil, 0

	queues := treeOf(queue.Config{Name: "default"}, queue.Config{Name: "lowered", Max: resources.MustParseLimit("cpu=1")})
	f.Ledger, f.now = must(placement.Restore(epoch, placement.Config{Queues: queues}, facts)), epoch.Add(-time.Hour)
	v := f.View()
	assert.Equal(t, "cpu=3", v.PoolUsage(v.PoolsOf(v.App("a"))[0]).Used.String())
	assert.True(t, v.PoolsOf(v.App("b"))[0].Queue().Draining())
	_, known := v.Node("n")
	assert.False(t, known)

	n = f.node("n", "cpu=8")
	requireCause(t, placement.NoRoom, f.Update(f.now, placing(n, f.task("large", "cpu=2"))))
	assert.Greater(t, f.start(n, f.task("small", "cpu=1")).ID(), last.ID(), "ids grow though the clock stepped back")
}

func TestL10ContradictoryFactsAreRefused(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "cpu=8")
	f.start(n, f.task("running", "cpu=1"))
	f.start(n, f.task("running too", "cpu=1"))
	f.reserve(f.task("waiting", "cpu=1"), n)
	f.gang(placement.GangSpec{}, 1)
	require.NoError(t, f.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n"}))
	for name, c := range map[string]struct {
		spoil func(*placement.Facts)
		want  error
	}{
		"a node twice":        {func(f *placement.Facts) { f.Nodes = append(f.Nodes, f.Nodes...) }, placement.ErrDuplicate},
		"an app twice":        {func(f *placement.Facts) { f.Apps = append(f.Apps, f.Apps...) }, placement.ErrDuplicate},
		"two runs of one id":  {func(f *placement.Facts) { f.Runs[1].ID = f.Runs[0].ID }, placement.ErrDuplicate},
		"two runs of a task":  {func(f *placement.Facts) { f.Runs[1].App, f.Runs[1].Task = "running", "running" }, placement.ErrInvalid},
		"a hold twice":        {func(f *placement.Facts) { f.Holds = append(f.Holds, f.Holds...) }, placement.ErrDuplicate},
		"a gang twice":        {func(f *placement.Facts) { f.Gangs = append(f.Gangs, f.Gangs...) }, placement.ErrDuplicate},
		"a foreign run twice": {func(f *placement.Facts) { f.Foreign = append(f.Foreign, f.Foreign...) }, placement.ErrDuplicate},
		"a run without task":  {func(f *placement.Facts) { f.Runs[0].Task = "other" }, placement.ErrUnknown},
		"a run without id":    {func(f *placement.Facts) { f.Runs[0].ID = 0 }, placement.ErrInvalid},
		"a hold without kind": {func(f *placement.Facts) { f.Holds[0].Kind = 0 }, placement.ErrInvalid},
		"a hard gang lapsed":  {func(f *placement.Facts) { f.Gangs[0].Phase = placement.Lapsed }, placement.ErrInvalid},
		"a negative count":    {func(f *placement.Facts) { f.Gangs[0].Finished = map[string]int{"g": -1} }, placement.ErrInvalid},
	} {
		facts := f.View().Facts()
		c.spoil(&facts)
		_, err := placement.Restore(epoch, placement.Config{}, facts)
		require.ErrorIs(t, err, c.want, name)
	}
}

// FuzzFacts checks that whatever Restore accepts survives another restart, and can be removed without a trace.
func FuzzFacts(f *testing.F) {
	for seed := range 6 {
		w := newWorld(seed, 1)
		for range 30 {
			w.step()
		}
		f.Add(must(json.Marshal(w.ledger.View().Facts())))
	}
	f.Add([]byte(`{"apps":[{"id":"a","tasks":[{"id":"t","demand":{"gpu":"2"}}]}],` +
		`"runs":[{"id":"1","app":"a","task":"t","node":"n","devices":[{"resource":"gpu","index":-1}]}]}`))
	config := placement.Config{Queues: newWorld(0, 0).tree()}
	f.Fuzz(func(t *testing.T, data []byte) {
		var facts placement.Facts
		if json.Unmarshal(data, &facts) != nil {
			return
		}
		l, err := placement.Restore(epoch, config, facts)
		if err != nil {
			require.ErrorAs(t, err, new(*placement.InputError))
			return
		}
		again, err := placement.Restore(epoch, config, l.View().Facts())
		require.NoError(t, err)
		require.Equal(t, again.View().Facts(), l.View().Facts())
		for _, app := range facts.Apps {
			require.NoError(t, l.RemoveApp(app.ID))
		}
		for _, run := range facts.Foreign {
			require.NotNil(t, l.RemoveForeign(run.ID))
		}
		for _, n := range facts.Nodes {
			require.NoError(t, l.RemoveNode(n.Name))
		}
		require.Equal(t, placement.NewLedger(config).Kept(), l.Kept())
	})
}

func TestARunWithoutDemandOnAnUnknownNodeIsKept(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.PutForeign(placement.ForeignSpec{ID: "daemon", Node: "n"}))
	f.node("n", "cpu=1")
	require.Len(t, f.View().Facts().Foreign, 1)
	assert.NotNil(t, f.RemoveForeign("daemon"))
}

func TestL10AGroupWithMoreHoldsThanOpenPlaces(t *testing.T) {
	// sought evicts a gang's only member, and holds its place again while it leaves.
	sought := func(f *fixture, n *placement.Node, member *placement.Task) *placement.Run {
		run := f.start(n, member)
		f.update(evicting(run))
		f.hold(placement.Placeholder, placement.Need{Group: member.Group()}, n)
		return run
	}
	for name, history := range map[string]func(*fixture, *placement.Node, *placement.Task){
		"the victim is spared": func(f *fixture, n *placement.Node, member *placement.Task) {
			run := sought(f, n, member)
			f.update(func(d *placement.Draft) error { return d.CancelEviction(run) })
		},
		"the victim finishes": func(f *fixture, n *placement.Node, member *placement.Task) { f.end(sought(f, n, member)) },
		"a member uses a hold of its own": func(f *fixture, n *placement.Node, member *placement.Task) {
			f.hold(placement.Placeholder, placement.Need{Group: member.Group()}, n)
			own := f.reserve(member, n)
			f.update(func(d *placement.Draft) error { return d.Use(own, member, n) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			_, members := f.gang(placement.GangSpec{}, 1)
			history(f, f.node("n", "cpu=4"), members[0])
			assert.Equal(t, describe(f.View()), describe(restart(t, rand.New(rand.NewPCG(0, 0)), f.View()).View()))
		})
	}
}

func TestL10ABrokenGangHasNoHoldsToRestore(t *testing.T) {
	f := newFixture(t)
	group, _ := f.gang(placement.GangSpec{Timeout: time.Minute}, 1)
	f.reserve(must(f.AddTasks("gang", placement.TaskSpec{ID: "helper"}))[0], nil)
	f.update(func(d *placement.Draft) error {
		return d.SetClock(group.App(), placement.Clock{Deadline: epoch.Add(time.Minute)})
	})
	f.now = f.now.Add(time.Minute)
	breakGang := func(d *placement.Draft) error {
		return d.SetClock(group.App(), placement.Clock{Phase: placement.Broken})
	}
	require.Error(t, f.Update(f.now, breakGang), "a task still has a hold")

	f.update(func(d *placement.Draft) error { return d.Release(f.View().Holds(group.App())[0], placement.TimedOut) })
	f.update(breakGang)
	assert.Equal(t, describe(f.View()), describe(restart(t, rand.New(rand.NewPCG(0, 0)), f.View()).View()))
}
