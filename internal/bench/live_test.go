package bench_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
)

// A liveCluster is full, and has twice as many jobs waiting as it has nodes. They have many sizes and run limits.
type liveCluster struct {
	*berth.Scheduler
	b      *testing.B
	random *rand.Rand
	now    time.Time
	jobs   int
	runs   []*placement.Run
	edit   func(*berth.AppSpec)
}

func newLiveCluster(b *testing.B, nodes int, windows func(node int) []berth.Window, edit func(*berth.AppSpec)) *liveCluster {
	s, err := berth.New(berth.Config{})
	require.NoError(b, err)
	c := &liveCluster{Scheduler: s, b: b, random: rand.New(rand.NewPCG(1, 1)), now: epoch, edit: edit}
	for i := range nodes {
		require.NoError(b, s.PutNode(berth.NodeSpec{Name: strconv.Itoa(i), Capacity: cpuAndMemory(16000, 64), Windows: windows(i)}))
	}
	for s.Stats().Pending < 2*nodes {
		for range nodes {
			c.submit(time.Duration(1+c.random.IntN(48*60)) * time.Minute)
		}
		c.pass()
	}
	c.now = c.now.Add(10 * time.Minute) // all may move others and reserve
	c.pass()
	return c
}

func (c *liveCluster) submit(runLimit time.Duration) {
	cores := 2 + c.random.IntN(9)
	task := berth.TaskSpec{ID: "t", Demand: cpuAndMemory(1000*cores, 2*cores), RunLimit: runLimit}
	c.jobs++
	app := berth.AppSpec{ID: strconv.Itoa(c.jobs), Tasks: []berth.TaskSpec{task}}
	c.edit(&app)
	require.NoError(c.b, c.Submit(c.now, app))
}

// pass has victims leave at once.
func (c *liveCluster) pass() {
	for again := true; again; {
		again = false
		for _, d := range c.Schedule(c.now, berth.Options{}) {
			switch d.Kind {
			case berth.Start:
				c.runs = append(c.runs, d.Run)
			case berth.Evict:
				again = true
				require.NoError(c.b, c.End(c.now, d.Run.ID(), berth.Outcome{Retry: true}))
			}
		}
	}
}

// takeRun returns a run that has not ended, and forgets it.
func (c *liveCluster) takeRun() *placement.Run {
	for {
		i, last := c.random.IntN(len(c.runs)), len(c.runs)-1
		run := c.Run(c.runs[i].ID())
		if c.runs[i], c.runs = c.runs[last], c.runs[:last]; run != nil {
			return run
		}
	}
}

// turnOver ends a job and submits another that is as long, or those that are too long for a window would come to be all that is left.
func (c *liveCluster) turnOver() {
	task := c.takeRun().Task()
	require.NoError(c.b, c.RemoveApp(c.now, task.App().ID()))
	c.submit(task.RunLimit())
}

func (c *liveCluster) update() {
	run := c.takeRun()
	c.runs = append(c.runs, run)
	require.NoError(c.b, c.UpdateApp(c.now, run.Task().App().ID(), berth.AppUpdate{Priority: new(c.random.Int32N(9))}))
}

func (c *liveCluster) replace() {
	run := c.takeRun()
	next := run.Task().Spec()
	next.ID += "+"
	require.NoError(c.b, c.Replace(c.now, run.ID(), next))
}

// BenchmarkLive measures one step of a cluster that changes, with the passes after it.
func BenchmarkLive(b *testing.B) {
	tomorrow := []berth.Window{{From: epoch.Add(24 * time.Hour), To: epoch.Add(26 * time.Hour)}}
	none, asItIs := func(int) []berth.Window { return nil }, func(*berth.AppSpec) {}
	all := func(int) []berth.Window { return tomorrow }
	asAGang := func(a *berth.AppSpec) {
		a.Tasks[0].Group = "g"
		a.Gang = &berth.GangSpec{Groups: []berth.GroupSpec{{Name: "g", Min: 2, Demand: a.Tasks[0].Demand}}}
		a.Tasks = copies(a.Tasks[0], 2)
	}
	for _, c := range []struct {
		name    string
		windows func(int) []berth.Window
		edit    func(*berth.AppSpec)
		step    func(*liveCluster)
	}{
		{"plain", none, asItIs, (*liveCluster).turnOver},
		{"update", none, asItIs, (*liveCluster).update},
		{"replace", none, asItIs, (*liveCluster).replace},
		{"movable", none, func(a *berth.AppSpec) { a.Tasks[0].Movable = true }, (*liveCluster).turnOver},
		{"window-on-a-tenth", func(node int) []berth.Window { return tomorrow[:1-min(node%10, 1)] }, asItIs, (*liveCluster).turnOver},
		{"window-on-all", all, asItIs, (*liveCluster).turnOver},
		{"gangs", none, asAGang, (*liveCluster).turnOver},
		{"gangs-window-on-all", all, asAGang, (*liveCluster).turnOver},
	} {
		for _, nodes := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", c.name, nodes), func(b *testing.B) {
				live := newLiveCluster(b, nodes, c.windows, c.edit)
				before := live.Stats().Attempts
				for b.Loop() {
					live.now = live.now.Add(time.Millisecond)
					c.step(live)
					live.pass()
				}
				b.ReportMetric(float64(live.Stats().Attempts-before)/float64(b.N), "attempts/op")
			})
		}
	}
}
