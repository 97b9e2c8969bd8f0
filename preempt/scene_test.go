package preempt_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	fuzz "github.com/google/gofuzz"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var (
	scenes = flag.Int("scenes", 40, "how many random scenes each property is checked on")
	dayOne = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)
)

// A scene is random numbers that stand for a cluster, its work and what happens to it.
type scene struct {
	Queues [7]queueDice // in the order of paths
	Nodes  [4]struct{ CPU, Memory, GPU die }
	Apps   [24]appDice
	Steps  [80]struct{ Kind, Which die }
}

type die uint8

func (d die) oneIn(n die) bool { return d%n == 0 }

func choose[T any](d die, choices ...T) T { return choices[int(d)%len(choices)] }

type queueDice struct{ Guarantee, Max, Disabled, Fence, InQueue, Spare, MinRunTime die }

type appDice struct{ Leaf, Demand, Tasks, Priority, Gang, Min, StartOnly, Zoned, Uneven, Protected, Leader die }

var paths = []string{"root.a.x", "root.a.y", "root.b.x", "root.b.y", "root.c", "root.a", "root.b"}

// queues returns the settings of each queue, by path, and their tree.
func (s *scene) queues(t *testing.T) (map[string]queue.Config, *queue.Tree) {
	configs := map[string]queue.Config{}
	for i, d := range s.Queues {
		c := queue.Config{Name: paths[i][len(paths[i])-1:], Preemption: queue.PreemptionConfig{
			Disabled:            choose(d.Disabled, queue.On, queue.Off, 0, 0, 0, 0, 0, 0),
			InQueue:             choose(d.InQueue, queue.On, 0, 0),
			SpareHigherPriority: choose(d.Spare, queue.On, 0, 0, 0, 0, 0),
			Fence:               d.Fence.oneIn(9),
		}}
		if d.MinRunTime.oneIn(8) {
			c.Preemption.MinRunTime = new(time.Minute)
		}
		if x, isParent := configs[paths[i]+".x"]; isParent {
			c.Guarantee = resources.MustParseLimit(choose(d.Guarantee, "", "", "cpu=10,memory=10,gpu=4"))
			c.Max = resources.MustParseLimit(choose(d.Max, "", "", "memory=10", "cpu=10"))
			c.Children = []queue.Config{x, configs[paths[i]+".y"]}
		} else if i%2 == 0 { // the guarantees of two siblings stay within their parent's
			c.Guarantee = resources.MustParseLimit(choose(d.Guarantee, "cpu=4", "cpu=8", "memory=5", "cpu=8,memory=8", "cpu=8,gpu=3", "gpu=2"))
		} else {
			c.Guarantee = resources.MustParseLimit(choose(d.Guarantee, "", "", "", "cpu=2", "cpu=2,memory=2", "gpu=1"))
		}
		configs[paths[i]] = c
	}
	tree, err := queue.New(queue.Config{Name: "root", Children: []queue.Config{configs["root.a"], configs["root.b"], configs["root.c"]}})
	require.NoError(t, err)
	return configs, tree
}

func (s *scene) nodes() (nodes []placement.NodeSpec) {
	for i, d := range s.Nodes {
		capacity := fmt.Sprintf("cpu=%d,memory=%d,gpu=%d", 3+d.CPU%4, 3+d.Memory%4, 1+d.GPU%2)
		nodes = append(nodes, placement.NodeSpec{
			Name: fmt.Sprint("n", i), Capacity: resources.MustParse(capacity), Devices: []string{"gpu"}, Labels: map[string]string{"zone": fmt.Sprint(i / 2)},
		})
	}
	return nodes
}

func (s *scene) apps() (apps []placement.AppSpec) {
	for i, d := range s.Apps {
		app := placement.AppSpec{ID: fmt.Sprint("app", i), Queue: choose(d.Leaf, paths[:5]...), Priority: int32(d.Priority % 3)}
		if i < 10 && !d.Leaf.oneIn(3) { // those with small guarantees tend to come first, and borrow
			app.Queue = choose(d.Leaf, "root.a.y", "root.b.y")
		}
		demand := resources.MustParse(choose(d.Demand, "cpu=1", "cpu=2", "cpu=3,memory=1", "cpu=1,memory=2", "memory=1", "cpu=1,gpu=500m", "gpu=300m", "cpu=1,gpu=1"))
		group := ""
		if d.Gang.oneIn(3) {
			group = "w"
			app.Gang = &placement.GangSpec{
				Groups:    []placement.GroupSpec{{Name: group, Min: 1 + int(d.Min%3), Demand: demand}},
				StartOnly: d.StartOnly.oneIn(3),
				Require:   choose(d.Zoned, "zone", "", "", ""),
			}
		}
		for j := range 1 + d.Tasks%4 {
			app.Tasks = append(app.Tasks, placement.TaskSpec{
				ID: fmt.Sprint(j), Demand: demand, Group: group, Protected: (d.Protected + j).oneIn(16), Leader: (d.Leader + j).oneIn(6),
			})
		}
		if d.Uneven.oneIn(4) {
			app.Tasks[0].Demand = resources.MustParse("cpu=2,memory=2")
		}
		apps = append(apps, app)
	}
	return apps
}

func forEachScene(t *testing.T, do func(*testing.T, *scene)) {
	for seed := range int64(*scenes) {
		var s scene
		fuzz.NewWithSeed(seed).Fuzz(&s)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { do(t, &s) })
	}
}

// A stage plays a scene on a bare ledger, with one Planner throughout.
type stage struct {
	*placement.Ledger
	t       *testing.T
	configs map[string]queue.Config
	now     time.Time
	set     placement.Set
	planner preempt.Planner
	gangs   gang.Planner
}

// A trial is one call of Plan.
type trial struct {
	*stage
	before *placement.Snapshot
	claim  preempt.Claim
	draft  *placement.Draft
	plan   preempt.Plan
	miss   *preempt.Miss
}

// forEachTrial calls check after each trial of each scene, when its plan has been committed.
// It fails if too few plans had victims for the check to mean anything.
func forEachTrial(t *testing.T, check func(trial)) {
	played, evicting := 0, 0
	forEachScene(t, func(t *testing.T, s *scene) {
		played++
		s.play(t, func(tr trial) {
			evicting += min(len(tr.plan.Victims), 1)
			check(tr)
		})
	})
	if played == *scenes && !t.Failed() {
		t.Logf("%d plans had victims", evicting)
		require.Greater(t, evicting, played/2)
	}
}

func (s *scene) play(t *testing.T, check func(trial)) {
	configs, tree := s.queues(t)
	st := &stage{Ledger: placement.NewLedger(placement.Config{Queues: tree}), t: t, configs: configs, now: dayOne, set: placement.AllNodes(placement.Pack())}
	for _, n := range s.nodes() {
		require.NoError(t, st.PutNode(n))
	}
	var apps []*placement.App
	for _, spec := range s.apps() {
		app, err := st.Submit(st.now, spec)
		require.NoError(t, err)
		st.start(app)
		apps, st.now = append(apps, app), st.now.Add(time.Second)
	}
	for _, step := range s.Steps {
		st.now = st.now.Add(5 * time.Second)
		app := choose(step.Which, apps...)
		switch step.Kind % 8 {
		case 0:
			for _, run := range st.leaving() {
				st.end(run, placement.Evicted)
			}
		case 1: // an app loses its runs, and others borrow the room
			for _, run := range slices.Collect(st.View().Runs(app)) {
				st.end(run, placement.Failed)
			}
			for _, borrower := range apps[step.Which%10 : 10] {
				st.start(borrower)
			}
		case 2:
			st.start(app)
			st.reserve(app)
		default:
			if st.start(app); st.View().HoldCount(app, placement.Earmark)+st.View().HoldCount(app, placement.Reservation) == 0 {
				st.try(app, check)
			}
		}
	}
}

func (st *stage) update(change func(*placement.Draft)) {
	require.NoError(st.t, st.Update(st.now, func(d *placement.Draft) error { change(d); return nil }))
}

// start starts as much of an app as fits.
func (st *stage) start(app *placement.App) {
	st.update(func(d *placement.Draft) {
		v := d.View()
		if app.Gang() != nil {
			if !gang.Promote(d, app) && v.HoldCount(app, placement.Earmark) == 0 {
				st.gangs.Gather(d, gang.Needs(v, app, nil), st.set)
			}
			if gang.ReplaceAll(d, app, nil, st.set); !gang.Complete(v, app) {
				return
			}
		}
		for _, task := range slices.Collect(v.Tasks(app)) {
			if h := v.HoldOf(task); h != nil {
				_ = d.Use(h, task, h.Node()) // it may not be ready
			} else if n := placement.First(st.set, v, task.Shape()); n != nil {
				_ = d.Place(task, n) // it may run already, or be over a limit
			}
		}
	})
}

func (st *stage) needs(app *placement.App) []placement.Need {
	if app.Gang() != nil {
		return gang.Needs(st.View(), app, nil)
	}
	for task := range st.View().Tasks(app) {
		if st.View().Pending(task) && st.View().HoldOf(task) == nil {
			return []placement.Need{{Task: task}}
		}
	}
	return nil
}

func (st *stage) reserve(app *placement.App) {
	if needs := st.needs(app); app.Gang() == nil && len(needs) > 0 {
		st.update(func(d *placement.Draft) {
			if n := placement.First(st.set, d.View().Assume(placement.RunsEnded), needs[0].Shape()); n != nil {
				_, _ = d.Hold(placement.HoldSpec{Kind: placement.Reservation, Need: needs[0], Node: n}) // it may be over a limit
			}
		})
	}
}

func (st *stage) try(app *placement.App, check func(trial)) {
	tr := trial{stage: st, before: st.Snapshot(), claim: preempt.Claim{Needs: st.needs(app), Grace: time.Minute}}
	if len(tr.claim.Needs) == 0 {
		return
	}
	tr.draft = tr.before.Draft(st.now)
	tr.plan, tr.miss = st.planner.Plan(tr.draft, tr.claim)
	require.NoError(st.t, st.Commit(tr.draft.Proposal()))
	check(tr)
}

func (st *stage) leaving() (runs []*placement.Run) {
	for n := range st.View().Nodes() {
		for run := range n.Runs() {
			if _, leaving := run.Eviction(); leaving {
				runs = append(runs, run)
			}
		}
	}
	slices.SortFunc(runs, func(a, b *placement.Run) int { return cmp.Compare(a.ID(), b.ID()) })
	return runs
}

func (st *stage) end(run *placement.Run, cause placement.EndCause) {
	_, err := st.End(run.ID(), placement.Outcome{Cause: cause, Retry: true})
	require.NoError(st.t, err)
	if app := run.Task().App(); app.Gang() != nil {
		st.update(func(d *placement.Draft) { gang.PlaceLost(d, app) })
	}
}

func ownerOf(v preempt.Victim) *placement.App {
	if v.Run != nil {
		return v.Run.Task().App()
	}
	return v.Hold.App()
}

// describe gives a plan in words that do not depend on its draft.
func describe(plan preempt.Plan) (lines []string) {
	for _, v := range plan.Victims {
		if v.Run != nil {
			lines = append(lines, fmt.Sprintf("%s/%s {%v} on %s, %s", ownerOf(v).ID(), v.Run.Task().ID(), v.Run.Shape(), v.Run.Node().Name(), v.Ground))
		} else {
			lines = append(lines, fmt.Sprintf("%v of %s {%v} on %s, %s", v.Hold.Kind(), ownerOf(v).ID(), v.Hold.Shape(), v.Hold.Node().Name(), v.Ground))
		}
	}
	for _, h := range plan.Earmarks {
		lines = append(lines, fmt.Sprintf("earmark for %s {%v} on %s", h.App().ID(), h.Shape(), h.Node().Name()))
	}
	return lines
}
