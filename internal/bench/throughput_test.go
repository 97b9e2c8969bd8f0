// Package bench_test measures the Scheduler through its public API. docs/performance.md has the figures.
package bench_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// docs/performance.md describes the workloads.

// A cluster is the part of a workload that exists before the clock runs.
type cluster struct {
	nodes    int
	capacity resources.Vector
	// fanout is the number of parents, and of leaves in each.
	fanout    int
	appOrder  queue.Order
	nodeOrder placement.Order
	devices   []string
	labels    func(node int) map[string]string
}

func cpuAndMemory(milliCPU, gibibytes int) resources.Vector {
	return resources.MustParse(fmt.Sprintf("cpu=%dm, memory=%dGi", milliCPU, gibibytes))
}

func (c cluster) leaf(app int) string {
	leaf := app % (c.fanout * c.fanout)
	return fmt.Sprintf("root.p%d.l%d", leaf/c.fanout, leaf%c.fanout)
}

// queues returns leaves with equal guarantees that sum to the cluster.
func (c cluster) queues(b testing.TB) *queue.Tree {
	var amounts []resources.Amount
	for a := range c.capacity.All() {
		amounts = append(amounts, resources.Whole(a.Name(), a.Whole()*int64(c.nodes)/int64(c.fanout*c.fanout)))
	}
	guarantee, err := resources.NewLimit(amounts...)
	require.NoError(b, err)
	var root queue.Config
	for p := range c.fanout {
		parent := queue.Config{Name: "p" + strconv.Itoa(p)}
		for l := range c.fanout {
			parent.Children = append(parent.Children, queue.Config{Name: "l" + strconv.Itoa(l), Guarantee: guarantee, Order: c.appOrder})
		}
		root.Children = append(root.Children, parent)
	}
	tree, err := queue.New(root)
	require.NoError(b, err)
	return tree
}

func (c cluster) scheduler(b testing.TB, config berth.Config) *berth.Scheduler {
	if config.Order = c.nodeOrder; config.Queues == nil {
		config.Queues = c.queues(b)
	}
	s, err := berth.New(config)
	require.NoError(b, err)
	for i := range c.nodes {
		spec := berth.NodeSpec{Name: "node-" + strconv.Itoa(i), Capacity: c.capacity, Devices: c.devices}
		if c.labels != nil {
			spec.Labels = c.labels(i)
		}
		require.NoError(b, s.PutNode(spec))
	}
	return s
}

// A load is apps of equal tasks.
type load struct {
	apps, tasksEach int
	task            func(app int) berth.TaskSpec
}

func (l load) specs(c cluster) []berth.AppSpec {
	apps := make([]berth.AppSpec, l.apps)
	for i := range apps {
		apps[i] = berth.AppSpec{ID: "app-" + strconv.Itoa(i), Queue: c.leaf(i), Tasks: copies(l.task(i), l.tasksEach)}
	}
	return apps
}

func copies(task berth.TaskSpec, count int) []berth.TaskSpec {
	tasks := make([]berth.TaskSpec, count)
	for i := range tasks {
		tasks[i] = task
		tasks[i].ID = task.ID + strconv.Itoa(i)
	}
	return tasks
}

func submitEmpty(b testing.TB, s *berth.Scheduler, apps []berth.AppSpec) {
	for _, app := range apps {
		app.Tasks = nil
		require.NoError(b, s.Submit(epoch, app))
	}
}

func addTasks(b testing.TB, s *berth.Scheduler, apps []berth.AppSpec) {
	for i := range apps {
		if err := s.AddTasks(epoch, apps[i].ID, apps[i].Tasks...); err != nil {
			b.Fatal(err)
		}
	}
}

func count(decisions []berth.Decision, kind berth.Kind) (n int) {
	for i := range decisions {
		if decisions[i].Kind == kind {
			n++
		}
	}
	return n
}

func smallTask(int) berth.TaskSpec { return berth.TaskSpec{Demand: cpuAndMemory(1000, 4)} }

func shapeOf(app int) int { return (app + 7*(app/100)) % 50 }

func shapedTask(app int) berth.TaskSpec {
	k := shapeOf(app)
	return berth.TaskSpec{Demand: cpuAndMemory(250*(1+k%10), 1+2*(k/10))}
}

// measure times work after each setup, and reports it for each of the items that work says it has done.
func measure(b *testing.B, item string, setup func() (work func() (items int))) {
	var items, allocations uint64
	for range b.N {
		b.StopTimer()
		work := setup()
		before := collect().Mallocs
		b.StartTimer()
		items += uint64(work())
		b.StopTimer()
		allocations += collect().Mallocs - before
	}
	b.ReportMetric(float64(items)/b.Elapsed().Seconds(), item+"s/s")
	b.ReportMetric(float64(allocations)/float64(items), "allocs/"+item)
}

// place measures from adding the tasks to the last decision. At least a given part of them must start.
func place(b *testing.B, c cluster, l load, least float64) {
	apps := l.specs(c)
	measure(b, "placement", func() func() int {
		s := c.scheduler(b, berth.Config{})
		submitEmpty(b, s, apps)
		return func() int {
			addTasks(b, s, apps)
			started := count(s.Schedule(epoch, berth.Options{}), berth.Start)
			require.GreaterOrEqual(b, float64(started), least*float64(l.apps*l.tasksEach))
			return started
		}
	})
}

// atEachScale runs a workload as it is, at ten times the nodes, apps and tasks, and that with 10,000 leaves.
func atEachScale(b *testing.B, c cluster, l load, least float64) {
	c.fanout, c.appOrder = 10, queue.Fair
	b.Run("scale=1", func(b *testing.B) { place(b, c, l, least) })
	c.nodes, l.apps = 10*c.nodes, 10*l.apps
	b.Run("scale=10", func(b *testing.B) { place(b, c, l, least) })
	c.fanout = 100
	b.Run("scale=10,leaves=10000", func(b *testing.B) { place(b, c, l, least) })
}

func withEachOrder(b *testing.B, run func(*testing.B, placement.Order)) {
	b.Run("order=spread", func(b *testing.B) { run(b, placement.Spread()) })
	b.Run("order=pack", func(b *testing.B) { run(b, placement.Pack()) })
}

func BenchmarkSpread(b *testing.B) {
	atEachScale(b, cluster{nodes: 5000, capacity: cpuAndMemory(16000, 64), nodeOrder: placement.Spread()}, load{1000, 50, smallTask}, 1)
}

func BenchmarkPack(b *testing.B) {
	atEachScale(b, cluster{nodes: 5000, capacity: cpuAndMemory(16000, 64), nodeOrder: placement.Pack()}, load{1000, 50, smallTask}, 1)
}

func shapesCluster(order placement.Order) cluster {
	return cluster{nodes: 1000, capacity: cpuAndMemory(32000, 128), fanout: 10, appOrder: queue.Fair, nodeOrder: order}
}

func BenchmarkShapes(b *testing.B) {
	withEachOrder(b, func(b *testing.B, order placement.Order) {
		atEachScale(b, shapesCluster(order), load{1000, 22, shapedTask}, 0.9)
	})
}

func BenchmarkSelectors(b *testing.B) {
	withEachOrder(b, func(b *testing.B, order placement.Order) {
		c := shapesCluster(order)
		c.labels = func(node int) map[string]string { return map[string]string{"pool": strconv.Itoa(node % 10)} }
		place(b, c, load{1000, 22, func(app int) berth.TaskSpec {
			task := shapedTask(app)
			task.Selector = placement.Selector{"pool": {strconv.Itoa(app / 100)}}
			return task
		}}, 0.9)
	})
}

func BenchmarkFractions(b *testing.B) {
	withEachOrder(b, func(b *testing.B, order placement.Order) {
		c := shapesCluster(order)
		c.capacity, c.devices = resources.MustParse("cpu=32, memory=128Gi, gpu=8"), []string{"gpu"}
		place(b, c, load{1000, 22, func(app int) berth.TaskSpec {
			demand := fmt.Sprintf("%v, gpu=%dm", shapedTask(app).Demand, 100*(1+shapeOf(app)%5))
			return berth.TaskSpec{Demand: resources.MustParse(demand)}
		}}, 0.8)
	})
}

// leftOver is a user's node-and-shape score: the CPU that a placement would leave.
func leftOver(n placement.NodeState, shape *placement.Shape) int64 {
	free, _ := n.Free("cpu").Milli()
	asked, _ := shape.Demand().Get("cpu").Milli()
	return free - asked
}

func BenchmarkUserScore(b *testing.B) {
	worstFit := func(n placement.NodeState, shape *placement.Shape) int64 { return -leftOver(n, shape) }
	b.Run("order=spread", func(b *testing.B) {
		place(b, shapesCluster(placement.ByNodeAndShape(worstFit)), load{1000, 22, shapedTask}, 0.9)
	})
	b.Run("order=pack", func(b *testing.B) {
		place(b, shapesCluster(placement.ByNodeAndShape(leftOver)), load{1000, 22, shapedTask}, 0.9)
	})
}

func gangOf(id, queue string, size int, demand resources.Vector) berth.AppSpec {
	return berth.AppSpec{ID: id, Queue: queue,
		Gang:  &berth.GangSpec{Timeout: time.Hour, Groups: []berth.GroupSpec{{Name: "workers", Min: size, Demand: demand}}},
		Tasks: copies(berth.TaskSpec{Demand: demand, Group: "workers"}, size)}
}

func BenchmarkGangs(b *testing.B) {
	c := cluster{nodes: 1000, capacity: cpuAndMemory(16000, 64), fanout: 10, appOrder: queue.FIFO}
	gangs := make([]berth.AppSpec, 500)
	for i := range gangs {
		gangs[i] = gangOf("gang-"+strconv.Itoa(i), c.leaf(i), 16, cpuAndMemory(1000, 4))
	}
	measure(b, "member", func() func() int {
		s := c.scheduler(b, berth.Config{})
		return func() int {
			submitEmpty(b, s, gangs)
			require.Equal(b, 8000, count(s.Schedule(epoch, berth.Options{}), berth.Ready))
			addTasks(b, s, gangs)
			require.Equal(b, 8000, count(s.Schedule(epoch, berth.Options{}), berth.Start))
			return 8000
		}
	})
}

func BenchmarkLargeGang(b *testing.B) {
	c := cluster{nodes: 20000, capacity: cpuAndMemory(16000, 64), fanout: 1, labels: func(node int) map[string]string {
		return map[string]string{"zone": strconv.Itoa(node % 4), "rack": strconv.Itoa(node % 500)}
	}}
	gang := gangOf("large", c.leaf(0), 4096, c.capacity)
	gang.Gang.Require = "zone"
	measure(b, "member", func() func() int {
		s := c.scheduler(b, berth.Config{})
		return func() int {
			require.NoError(b, s.Submit(epoch, gang))
			require.Equal(b, 4096, count(s.Schedule(epoch, berth.Options{}), berth.Start))
			return 4096
		}
	})
}

// reclaim has one leaf fill the cluster, and measures how another gets back a part of its half.
func reclaim(b *testing.B, scale, claimantApps int) {
	c := cluster{nodes: 1000 * scale, capacity: cpuAndMemory(10000, 40), fanout: 1}
	half := resources.MustParseLimit(fmt.Sprintf("cpu=%d, memory=%dGi", 5*c.nodes, 20*c.nodes))
	tree, err := queue.New(queue.Config{Children: []queue.Config{{Name: "a", Guarantee: half, Order: queue.Fair}, {Name: "b", Guarantee: half, Order: queue.Fair}}})
	require.NoError(b, err)
	apps := load{100*scale + claimantApps, 100, smallTask}.specs(c)
	borrowers, claimants := apps[:100*scale], apps[100*scale:]
	for i := range apps {
		if apps[i].Queue = "root.a"; i >= len(borrowers) {
			apps[i].Queue = "root.b"
		}
	}
	measure(b, "claimant", func() func() int {
		s := c.scheduler(b, berth.Config{Queues: tree, PreemptionDelay: new(time.Duration(0))})
		submitEmpty(b, s, apps)
		addTasks(b, s, borrowers)
		s.Schedule(epoch, berth.Options{})
		return func() int {
			addTasks(b, s, claimants)
			for _, d := range s.Schedule(epoch, berth.Options{}) {
				if d.Kind == berth.Evict {
					_ = s.End(epoch, d.Run.ID(), berth.Outcome{Cause: placement.Evicted})
				}
			}
			require.Equal(b, 100*claimantApps, count(s.Schedule(epoch, berth.Options{}), berth.Start))
			return 100 * claimantApps
		}
	})
}

func BenchmarkReclaim(b *testing.B) {
	b.Run("scale=1", func(b *testing.B) { reclaim(b, 1, 20) })
	b.Run("scale=10", func(b *testing.B) { reclaim(b, 10, 200) })
	b.Run("scale=10,claimants=2000", func(b *testing.B) { reclaim(b, 10, 20) })
}
