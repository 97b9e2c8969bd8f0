package berth_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var crowds = flag.Int("crowds", 90, "how many crowded clusters are compared with the oracle")

// A crowd is a full cluster on which many claims fail and many asks wait to reserve. The model draws
// every feature, and so is seldom that full. This draws few, and checks only that no wake-up is missed.
type crowd struct {
	t              *testing.T
	random         *rand.Rand
	actual, oracle *berth.Scheduler
	now            time.Time
	leaves, apps   []string
	runs, victims  []placement.RunID
	absent         []member
	log            []string
	// ofGangs says that most apps are gangs of a few kinds, so that equal ones share their waits.
	ofGangs bool
}

type member struct {
	app  string
	task berth.TaskSpec
}

func choose[T any](c *crowd, choices ...T) T { return choices[c.random.IntN(len(choices))] }

func (c *crowd) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *crowd) onOneIn(n int) queue.Flag {
	if c.oneIn(n) {
		return queue.On
	}
	return queue.Inherit
}

// tell gives both schedulers a fact.
func (c *crowd) tell(what string, fact func(*berth.Scheduler) error) {
	c.log = append(c.log, what)
	require.Equal(c.t, fact(c.actual) == nil, fact(c.oracle) == nil, what)
}

func (c *crowd) queues() *queue.Tree {
	root := queue.Config{Preemption: queue.PreemptionConfig{FairShare: c.onOneIn(3), InQueue: c.onOneIn(5), SpareHigherPriority: c.onOneIn(5)}}
	if c.oneIn(8) {
		root.Preemption.MinRunTime = new(20 * time.Second)
	}
	if c.oneIn(6) {
		root.Share.HalfLife = new(time.Minute)
	}
	guarantees := choose(c, "cpu=%[1]d", "gpu=%[2]d", "cpu=%d, gpu=%d", "cpu=%d, gpu=%d")
	mostCPUs := choose(c, 2, 8, 14)
	for p := range 2 + c.random.IntN(2) {
		parent := queue.Config{Name: "p" + strconv.Itoa(p)}
		for l := range 1 + c.random.IntN(3) {
			leaf := queue.Config{Name: "l" + strconv.Itoa(l), Order: choose(c, queue.FIFO, queue.Fair), Preemption: queue.PreemptionConfig{Disabled: c.onOneIn(16)}}
			if !c.oneIn(8) {
				leaf.Guarantee = resources.MustParseLimit(fmt.Sprintf(guarantees, 1+c.random.IntN(mostCPUs), 1+c.random.IntN(4)))
			}
			if c.oneIn(12) {
				leaf.Max = resources.MustParseLimit("cpu=16")
			}
			leaf.Share.Weight = choose(c, nil, nil, nil, nil, nil, nil, new(2.0), new(0.0))
			parent.Children, c.leaves = append(parent.Children, leaf), append(c.leaves, "root."+parent.Name+"."+leaf.Name)
		}
		root.Children = append(root.Children, parent)
	}
	c.log = append(c.log, fmt.Sprintf("%+v", root))
	tree, err := queue.New(root)
	require.NoError(c.t, err)
	return tree
}

func (c *crowd) putNode(i int) {
	spec := berth.NodeSpec{Name: "n" + strconv.Itoa(i), Labels: map[string]string{"rack": strconv.Itoa(c.random.IntN(2))},
		Capacity: resources.MustParse(choose(c, "cpu=8, memory=16", "cpu=8, memory=16, gpu=4", "cpu=12, memory=16, gpu=4"))}
	c.tell(fmt.Sprint("node ", spec.Name, " ", spec.Capacity, spec.Labels), func(s *berth.Scheduler) error { return s.PutNode(spec) })
}

// submitCommonGang has a gang come whose members may keep apart, by a rule of its own.
func (c *crowd) submitCommonGang() {
	app := berth.AppSpec{ID: "a" + strconv.Itoa(len(c.apps)), Queue: choose(c, c.leaves[0], c.leaves[len(c.leaves)-1]), Priority: choose[int32](c, 0, 0, 0, 0, 1)}
	group := berth.GroupSpec{Name: "g", Min: 3, Demand: resources.MustParse("cpu=3")}
	if c.oneIn(2) {
		group.Labels, group.Rules = map[string]string{"app": app.ID}, []placement.Rule{placement.Apart("", placement.Selector{"app": {app.ID}})}
	}
	task := berth.TaskSpec{Group: "g", Demand: group.Demand, Labels: group.Labels, Rules: group.Rules, RunLimit: choose(c, time.Minute, 10*time.Minute)}
	for i := range group.Min {
		task.ID = strconv.Itoa(i)
		app.Tasks = append(app.Tasks, task)
	}
	app.Gang, c.apps = &berth.GangSpec{Groups: []berth.GroupSpec{group}}, append(c.apps, app.ID)
	c.tell(fmt.Sprint("submit ", app.ID, " ", app.Queue, " priority ", app.Priority, " for ", task.RunLimit, " gang ", app.Gang),
		func(s *berth.Scheduler) error { return s.Submit(c.now, app) })
}

func (c *crowd) submit() {
	if c.ofGangs && !c.oneIn(5) {
		c.submitCommonGang()
		return
	}
	demand := resources.MustParse(fmt.Sprintf("cpu=%d, memory=%d, gpu=%d", choose(c, 1, 1, 2, 2, 3, 4, 8), choose(c, 1, 2, 2, 4, 10), choose(c, 0, 0, 0, 1, 1, 2, 4)))
	app := berth.AppSpec{ID: "a" + strconv.Itoa(len(c.apps)), Queue: choose(c, c.leaves...), Priority: choose[int32](c, 0, 0, 0, 1, 2)}
	task, count := berth.TaskSpec{Demand: demand, RunLimit: choose(c, 0, time.Minute, 3*time.Minute, 10*time.Minute)}, 1+c.random.IntN(3)
	if c.oneIn(6) {
		task.Group, app.Gang = "g", &berth.GangSpec{Require: choose(c, "", "", "rack"), Groups: []berth.GroupSpec{{Name: "g", Min: count, Demand: demand}}}
	}
	if app.Gang != nil && c.oneIn(2) { // its members come one by one
		app.Gang.Groups[0].Min, count = count+2, c.random.IntN(2)
		c.absent = append(c.absent, slices.Repeat([]member{{app.ID, task}}, app.Gang.Groups[0].Min-count)...)
	}
	for i := range count {
		task.ID = strconv.Itoa(i)
		app.Tasks = append(app.Tasks, task)
	}
	c.apps = append(c.apps, app.ID)
	c.tell(fmt.Sprint("submit ", app.ID, " ", app.Queue, " priority ", app.Priority, " ", count, " of ", demand, " for ", task.RunLimit, " gang ", app.Gang),
		func(s *berth.Scheduler) error { return s.Submit(c.now, app) })
}

func (c *crowd) endOneOf(runs *[]placement.RunID, outcome berth.Outcome) {
	if len(*runs) == 0 {
		return
	}
	i := c.random.IntN(len(*runs))
	id := (*runs)[i]
	*runs = slices.Delete(*runs, i, i+1)
	c.tell(fmt.Sprint("end ", id), func(s *berth.Scheduler) error { return s.End(c.now, id, outcome) })
}

func (c *crowd) pass() {
	c.now = c.now.Add(choose(c, 0, time.Second, 3*time.Second, 10*time.Second))
	c.log = append(c.log, fmt.Sprint("pass at ", c.now.Format(time.TimeOnly)))
	var actual, expected []string
	for _, d := range berth.OraclePass(c.oracle, c.now, berth.Options{}) {
		expected = append(expected, d.String())
	}
	for _, d := range c.actual.Schedule(c.now, berth.Options{}) {
		actual, c.log = append(actual, d.String()), append(c.log, "  "+d.String())
		switch d.Kind {
		case berth.Start:
			c.runs, c.log = append(c.runs, d.Run.ID()), append(c.log, fmt.Sprint("    as ", d.Run.ID()))
		case berth.Evict:
			c.victims = append(c.victims, d.Run.ID())
		}
	}
	if !slices.Equal(expected, actual) {
		for _, line := range c.log {
			c.t.Log(line)
		}
		require.Equal(c.t, expected, actual)
	}
}

func (c *crowd) step() {
	switch kind := c.random.IntN(40); {
	case kind < 10 || len(c.apps) < 12 || (c.ofGangs && len(c.apps) < 30):
		c.submit()
	case kind < 16 && len(c.absent) > 0:
		next := c.absent[0]
		c.absent, next.task.ID = c.absent[1:], "late"+strconv.Itoa(len(c.log))
		c.tell("member of "+next.app, func(s *berth.Scheduler) error { return s.AddTasks(c.now, next.app, next.task) })
	case kind < 26:
		c.endOneOf(&c.runs, berth.Outcome{})
	case kind < 38:
		c.endOneOf(&c.victims, berth.Outcome{Retry: true})
	case kind < 39:
		c.putNode(c.random.IntN(6))
	default:
		app, update := choose(c, c.apps...), berth.AppUpdate{Priority: new(choose[int32](c, 0, 1, 2))}
		c.tell(fmt.Sprint("update ", app, " ", *update.Priority), func(s *berth.Scheduler) error { return s.UpdateApp(c.now, app, update) })
	}
}

func TestL11ACrowdedClusterMissesNoWakeUp(t *testing.T) {
	var evictions, reservations uint64
	for seed := *firstSeed; seed < *firstSeed+*crowds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := &crowd{t: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
			c.ofGangs = seed%3 == 0
			var err error
			c.actual, err = berth.New(berth.Config{Queues: c.queues(), PreemptionDelay: new(choose(c, 0, 5*time.Second)),
				ReserveAfter: new(choose(c, 0, 10*time.Second, berth.Never)), ReserveFor: choose(c, time.Minute, time.Hour)})
			require.NoError(t, err)
			c.oracle = c.actual.Fork()
			for i := range 3 + c.random.IntN(4) {
				c.putNode(i)
			}
			for range 100 {
				c.step()
				if !c.oneIn(5) {
					c.pass()
				}
			}
			evictions, reservations = evictions+c.actual.Stats().Evictions, reservations+c.actual.Stats().Reservations
		})
	}
	if *crowds >= 20 {
		require.Positive(t, min(evictions, reservations))
	}
}
