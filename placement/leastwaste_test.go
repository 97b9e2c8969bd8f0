package placement_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

// A wasteTrial offers tasks to an order one by one, each as an app of its own.
type wasteTrial struct {
	*fixture
	set     placement.Set
	arrived int
}

func newWasteTrial(t testing.TB, order placement.Order) *wasteTrial {
	return &wasteTrial{fixture: newFixture(t), set: placement.AllNodes(order)}
}

// arrive takes the values of the label "model" that the task accepts.
func (w *wasteTrial) arrive(demand string, models ...string) *placement.Task {
	w.arrived++
	spec := placement.TaskSpec{ID: strconv.Itoa(w.arrived), Demand: vec(demand)}
	if len(models) > 0 {
		spec.Selector = placement.Selector{"model": models}
	}
	return w.taskIn("default", spec)
}

func (w *wasteTrial) waiting(count int, demand string, models ...string) (tasks []*placement.Task) {
	for range count {
		tasks = append(tasks, w.arrive(demand, models...))
	}
	return tasks
}

func (w *wasteTrial) remove(tasks ...*placement.Task) {
	for _, task := range tasks {
		require.NoError(w.t, w.RemoveApp(task.App().ID()))
	}
}

// offer starts the task on the first node and returns its name, or drops the task and returns "".
func (w *wasteTrial) offer(task *placement.Task) string {
	node := placement.First(w.set, w.View(), task.Shape())
	if node == nil {
		w.remove(task)
		return ""
	}
	w.start(node, task)
	return node.Name()
}

// choice says where a task would go, and leaves no task behind.
func (w *wasteTrial) choice(demand string) string {
	task := w.arrive(demand)
	defer w.remove(task)
	return w.offer(task)
}

// pieces adds nodes whose only GPUs have 700 and 500 thousandths free.
func (w *wasteTrial) pieces() {
	w.start(w.node("700", "gpu=1"), w.arrive("gpu=300m"))
	w.start(w.node("500", "gpu=1"), w.arrive("gpu=500m"))
}

func TestLeastWasteLeavesPiecesThatTheMixCanUse(t *testing.T) {
	for mix, want := range map[string]string{"gpu=500m": "700", "gpu=700m": "500"} {
		w := newWasteTrial(t, placement.LeastWaste("gpu"))
		w.pieces()
		w.waiting(50, mix)
		assert.Equal(t, want, w.choice("gpu=200m"), "among tasks of %s", mix)
	}
}

func TestLeastWasteFollowsAChangingMix(t *testing.T) {
	w := newWasteTrial(t, placement.LeastWaste("gpu"))
	w.pieces()
	for range 40 { // by then, doubling alone would have stopped learning
		old := w.waiting(50, "gpu=500m")
		require.Equal(t, "700", w.choice("gpu=200m"))
		w.remove(old...)
		w.remove(w.waiting(3, "cpu=1")...)
	}
	w.waiting(55, "gpu=700m")
	assert.Equal(t, "500", w.choice("gpu=200m"))
}

func TestLeastWasteKeepsALessonUntilArrivalsPayForTheNext(t *testing.T) {
	w := newWasteTrial(t, placement.LeastWaste("gpu"))
	w.pieces()
	old := w.waiting(100, "gpu=500m")
	require.Equal(t, "700", w.choice("gpu=200m"))
	w.remove(old...)
	w.waiting(50, "gpu=700m")
	assert.Equal(t, "700", w.choice("gpu=200m"))
	w.waiting(55, "gpu=700m")
	assert.Equal(t, "500", w.choice("gpu=200m"))
}

func TestLeastWasteBeginsAgainOnAnotherLedger(t *testing.T) {
	order := placement.LeastWaste("gpu")
	first, second := newWasteTrial(t, order), newWasteTrial(t, order)
	first.pieces()
	first.waiting(100, "gpu=500m")
	require.Equal(t, "700", first.choice("gpu=200m"))
	second.pieces()
	second.waiting(50, "gpu=700m")
	assert.Equal(t, "500", second.choice("gpu=200m"))
}

func TestLeastWasteKeepsAnyDeviceFedWithAnyResource(t *testing.T) {
	for _, device := range []string{"gpu", "amd.com/gpu", "fpga"} {
		for _, devices := range [][]string{{device}, nil} {
			for _, other := range []string{"cpu", "memory", "nic"} {
				w := newWasteTrial(t, placement.LeastWaste(device))
				demand := func(devices, others int) string { return fmt.Sprintf("%s=%d, %s=%d", device, devices, other, others) }
				w.put(placement.NodeSpec{Name: "lean", Capacity: vec(demand(2, 16)), Devices: devices})
				w.put(placement.NodeSpec{Name: "rich", Capacity: vec(demand(2, 32)), Devices: devices})
				w.waiting(10, demand(1, 8))
				assert.Equal(t, "rich", w.choice(demand(0, 8)), "%s in devices %v, fed with %s", device, devices, other)
				assert.Equal(t, "rich", w.choice(demand(1, 16)), "%s in devices %v, fed with %s", device, devices, other)
			}
		}
	}
}

func TestLeastWasteSparesNodesThatSelectorsCompeteFor(t *testing.T) {
	for sought, spare := range map[string]string{"a": "b", "b": "a"} {
		w := newWasteTrial(t, placement.LeastWaste("gpu"))
		w.start(w.node("a", "gpu=8", "model", "a"), w.waiting(6, "gpu=1")...)
		w.start(w.node("b", "gpu=8", "model", "b"), w.waiting(6, "gpu=1")...)
		w.waiting(10, "gpu=1", sought)
		assert.Equal(t, spare, w.choice("gpu=1"))

		w.node(sought, "gpu=8", "model", spare)
		w.node(spare, "gpu=8", "model", sought)
		assert.Equal(t, sought, w.choice("gpu=1"), "once the nodes have swapped labels")
	}
}

func TestLeastWasteSendsOtherTasksToNodesWithoutTheResource(t *testing.T) {
	for _, deviceTasks := range []int{0, 10} {
		w := newWasteTrial(t, placement.LeastWaste("gpu"))
		w.start(w.node("gpus", "cpu=64, gpu=1"), w.arrive("cpu=48"))
		w.node("empty", "cpu=8")
		w.start(w.node("begun", "cpu=8"), w.arrive("cpu=1"))
		w.waiting(deviceTasks, "cpu=1, gpu=1")
		assert.Equal(t, "begun", w.choice("cpu=1"), "with %d tasks that ask for a GPU", deviceTasks)
	}
}

func TestLeastWastePacksAClusterWithoutTheResource(t *testing.T) {
	choices := func(order placement.Order) (names []string) {
		w, r := newWasteTrial(t, order), rand.New(rand.NewPCG(1, 1))
		for i := range 30 {
			w.node(strconv.Itoa(i), fmt.Sprintf("cpu=%d, memory=%dGi", 8<<r.IntN(3), 32<<r.IntN(3)))
		}
		for range 300 {
			names = append(names, w.offer(w.arrive(fmt.Sprintf("cpu=%d, memory=%dGi", 1+r.IntN(4), 1+r.IntN(16)))))
		}
		return names
	}
	assert.Equal(t, choices(placement.Pack()), choices(placement.LeastWaste("gpu")))
}

func TestLeastWastePlacesWhatFitsWhateverTheAmounts(t *testing.T) {
	const huge = "cpu=9000000000000000, memory=7Ei, gpu=9000000000000000"
	for _, resource := range []string{"gpu", "cpu", "memory", "", "no such name"} {
		w := newWasteTrial(t, placement.LeastWaste(resource))
		w.put(placement.NodeSpec{Name: "huge", Capacity: vec(huge), Pooled: []string{"gpu"}})
		for _, demand := range []string{"", "cpu=1m, memory=1, gpu=1m", "cpu=1500m, memory=6Ei, gpu=8000000000000000", "gpu=999m"} {
			assert.Equal(t, "huge", w.offer(w.arrive(demand)), "%q by %q", demand, resource)
		}
	}
}

// A wasteMix draws a task's thousandths of a GPU, its other demand and the models that it accepts.
type wasteMix func(r *rand.Rand) (gpu int, others string, models []string)

func wasteMixes() map[string]wasteMix {
	return map[string]wasteMix{
		"fractions": func(r *rand.Rand) (int, string, []string) { return 100 * (2 + r.IntN(7)), "cpu=2", nil },
		"wide": func(r *rand.Rand) (int, string, []string) {
			gpu := oneOf(r.IntN, 500, 1000, 1000, 1000, 1000, 2000, 4000, 8000)
			return gpu, fmt.Sprintf("cpu=%dm", gpu*oneOf(r.IntN, 4, 8)), nil
		},
		"hungry": func(r *rand.Rand) (int, string, []string) {
			return 1000, fmt.Sprintf("cpu=%d, memory=%dGi", oneOf(r.IntN, 2, 6, 16), oneOf(r.IntN, 16, 32, 96)), nil
		},
		"choosy": func(r *rand.Rand) (int, string, []string) {
			return oneOf(r.IntN, 300, 700, 1000), "cpu=4", oneOf(r.IntN, nil, nil, nil, []string{"small"})
		},
	}
}

// allocated offers a mix to 60 nodes, a tenth more than they hold. Without
// turnover it returns the part of the GPUs in use at the end. With turnover,
// tasks end at random as fast as others come, and it returns the mean.
func (mix wasteMix) allocated(t testing.TB, order placement.Order, turnover bool) float64 {
	const capacity, steps = (40*8 + 20*4) * 1000, 2000
	w, r := newWasteTrial(t, order), rand.New(rand.NewPCG(2, 2))
	for i := range 60 {
		if i%3 == 0 {
			w.node(strconv.Itoa(i), "cpu=48, memory=192Gi, gpu=4", "model", "small")
		} else {
			w.node(strconv.Itoa(i), "cpu=64, memory=512Gi, gpu=8", "model", "large")
		}
	}
	type offered struct {
		task *placement.Task // nil if it was dropped
		gpu  int
	}
	var used, asked, sum int
	next := func() offered {
		gpu, others, models := mix(r)
		asked += gpu
		task := w.arrive(fmt.Sprintf("gpu=%dm, %s", gpu, others), models...)
		if w.offer(task) == "" {
			return offered{}
		}
		used += gpu
		return offered{task, gpu}
	}
	var all []offered
	for asked < capacity*11/10 {
		all = append(all, next())
	}
	if !turnover {
		return float64(used) / capacity
	}
	for range steps {
		old := &all[r.IntN(len(all))]
		if used -= old.gpu; old.task != nil {
			w.remove(old.task)
		}
		*old = next()
		sum += used
	}
	return float64(sum) / steps / capacity
}

func TestLeastWasteAgainstPackAndFirstFit(t *testing.T) {
	for name, mix := range wasteMixes() {
		for _, turnover := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,turnover=%v", name, turnover), func(t *testing.T) {
				got := mix.allocated(t, placement.LeastWaste("gpu"), turnover)
				pack, firstFit := mix.allocated(t, placement.Pack(), turnover), mix.allocated(t, placement.FirstFit(), turnover)
				t.Logf("least-waste %.4f, pack %.4f, first-fit %.4f", got, pack, firstFit)
				lead := -0.0025 // one GPU: without turnover, every order fills some mixes to the brim
				if turnover {
					lead = 0.01
				}
				assert.GreaterOrEqual(t, got, max(pack, firstFit)+lead)
			})
		}
	}
}

func TestLeastWasteIsDeterministic(t *testing.T) {
	choices := func() (names []string) {
		w, r := newWasteTrial(t, placement.LeastWaste("gpu")), rand.New(rand.NewPCG(3, 3))
		for i := range 60 {
			w.node(strconv.Itoa(i), "cpu=32, gpu=4", "model", oneOf(r.IntN, "a", "b"))
		}
		for range 400 { // more shapes than the sample has room for
			demand := fmt.Sprintf("cpu=%dm, gpu=%dm", 1+r.IntN(8000), 250*(1+r.IntN(4)))
			names = append(names, w.offer(w.arrive(demand, oneOf(r.IntN, nil, []string{"a"})...)))
		}
		return names
	}
	first, second := choices(), choices()
	assert.Equal(t, first, second)
}

func TestLeastWasteServesConcurrentProposers(t *testing.T) {
	const proposers, each = 4, 50
	w := newWasteTrial(t, placement.LeastWaste("gpu"))
	for i := range 25 {
		w.node(strconv.Itoa(i), "cpu=8, gpu=4")
	}
	var done sync.WaitGroup
	for p := range proposers {
		done.Go(func() {
			for i := range each {
				id := fmt.Sprint(p, "-", i)
				must(w.Submit(epoch, placement.AppSpec{ID: id, Tasks: []placement.TaskSpec{{ID: id, Demand: vec("cpu=1, gpu=500m")}}}))
				for task, placed := w.Task(id, id), false; !placed; {
					d := w.draft()
					if err := d.Place(task, placement.First(w.set, d.View(), task.Shape())); err != nil {
						t.Error(err)
						return
					}
					placed = w.Commit(d.Proposal()) == nil
				}
			}
		})
	}
	done.Wait()
	for n := range w.View().Nodes() {
		assert.Zero(t, n.Free("gpu").Whole(), "node %s", n.Node().Name())
	}
}
