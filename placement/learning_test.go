package placement_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/berth-scheduler/berth/placement"
)

// learningChoices offers a changing mix, with turnover, and calls meddle before each lesson may be taken.
func learningChoices(t *testing.T, order placement.Order, meddle func(*wasteTrial, *placement.Task)) (names []string) {
	w, r := newWasteTrial(t, order), rand.New(rand.NewPCG(4, 4))
	for i := range 12 {
		w.node(strconv.Itoa(i), "cpu=32, gpu=4", "model", oneOf(r.IntN, "a", "b"))
	}
	for step := range 250 {
		demand := fmt.Sprintf("cpu=%d, gpu=%dm", 1+r.IntN(8), 100*(1+step/40+r.IntN(4)))
		task := w.arrive(demand, oneOf(r.IntN, nil, nil, []string{"a"})...)
		meddle(w, task)
		w.Learn(w.set)
		names = append(names, w.offer(w.Task(task.ID(), task.ID())))
		_ = w.RemoveApp(strconv.Itoa(1 + r.IntN(w.arrived))) // it may be gone already
	}
	return names
}

func TestWithLearnNeitherARestartNorASearchChangesAChoice(t *testing.T) {
	order, r := placement.LeastWaste("gpu"), rand.New(rand.NewPCG(5, 5))
	want := learningChoices(t, order, func(*wasteTrial, *placement.Task) {})
	assert.Equal(t, want, learningChoices(t, order, func(w *wasteTrial, task *placement.Task) {
		if r.IntN(2) == 0 {
			placement.First(w.set, w.View(), task.Shape())
		}
		if r.IntN(8) == 0 {
			w.Ledger = restart(t, r, w.View())
			w.set = placement.AllNodes(oneOf(r.IntN, order, placement.LeastWaste("gpu")))
		}
	}))
	assert.NotEqual(t, want, learningChoices(t, order, func(w *wasteTrial, _ *placement.Task) {
		if facts := w.View().Facts(); r.IntN(8) == 0 {
			facts.Lessons = nil
			w.Ledger = must(placement.Restore(epoch, placement.Config{}, facts))
		}
	}), "without the lessons, a restart must show")
}

// counting learns how many tasks there are, and notes each lesson that it is given.
func counting(given *[]int) placement.Order {
	return placement.Learning("count", liveTasks, func(tasks int) placement.Order {
		*given = append(*given, tasks)
		return placement.FirstFit()
	})
}

func liveTasks(v placement.View) int {
	live, _ := v.TaskCounts()
	return live
}

func TestOnlyLearnReplacesALessonAndOnlyWhenItIsDue(t *testing.T) {
	var given []int
	w := newWasteTrial(t, counting(&given))
	shape := w.waiting(3, "cpu=1")[0].Shape()
	search := func(v placement.View) { placement.First(w.set, v, shape) }
	search(w.View())
	w.arrive("cpu=1")
	w.Learn(w.set)
	search(w.View())
	require.Equal(t, []int{3, 4}, given, "what the order learned by itself counts for nothing")

	w.waiting(3, "cpu=1")
	w.Learn(w.set)
	w.waiting(2, "cpu=1")
	old := w.Snapshot()
	search(old.View())
	require.Equal(t, []int{3, 4}, given)

	w.Learn(w.set)
	search(w.Snapshot().View())
	search(old.View())
	assert.Equal(t, []int{3, 4, 9}, given)
	assert.Equal(t, []placement.LessonRecord{{Name: "count", Due: 8, Learned: []byte("4")}}, old.View().Facts().Lessons)
}

func TestLearnFindsOrdersInEveryBuiltInSet(t *testing.T) {
	learning := func(name string) placement.Order {
		return placement.Learning(name, liveTasks, func(int) placement.Order { return placement.Pack() })
	}
	inner := placement.Else(nil, placement.Domain(placement.AllNodes(learning("a")), "zone", "z"), placement.OneNode("n"))
	var l placement.Ledger
	l.Learn(placement.Among(placement.Reorder(inner, learning("b")), "n"))
	assert.Equal(t, []placement.LessonRecord{{Name: "a", Due: 1, Learned: []byte("0")}, {Name: "b", Due: 1, Learned: []byte("0")}},
		l.View().Facts().Lessons)
}

func TestLedgersShareAnOrderAndEachLessonIsReadOnce(t *testing.T) {
	var reads atomic.Int64
	set := placement.AllNodes(placement.Learning("count", liveTasks, func(tasks int) placement.Order {
		reads.Inc()
		return placement.ByNode(func(n placement.NodeState) int64 { return int64((n.Node().Index() + tasks) % 2) })
	}))
	var done sync.WaitGroup
	for tasks := 1; tasks <= 4; tasks++ {
		w := newWasteTrial(t, placement.Pack())
		nodes := []*placement.Node{w.node("even", "cpu=1"), w.node("odd", "cpu=1")}
		shape := w.waiting(tasks, "cpu=1")[0].Shape()
		done.Go(func() {
			for range 100 {
				w.Learn(set)
				assert.Same(t, nodes[tasks%2], placement.First(set, w.View(), shape))
			}
		})
	}
	done.Wait()
	assert.EqualValues(t, 4, reads.Load())
}

func TestALessonThatIsNotJSON(t *testing.T) {
	unwritable := placement.Learning("f", func(placement.View) func() { return nil }, func(func()) placement.Order { return placement.Pack() })
	require.ErrorIs(t, placement.Validate(placement.AllNodes(unwritable)), placement.ErrInvalid)
	require.ErrorIs(t, placement.Validate(placement.AllNodes(placement.Learning("nil", liveTasks, nil))), placement.ErrInvalid)

	var given []float64
	w := newWasteTrial(t, placement.Learning("nan", func(placement.View) float64 { return math.NaN() }, func(f float64) placement.Order {
		given = append(given, f)
		return placement.Pack()
	}))
	w.node("n", "cpu=1")
	w.Learn(w.set)
	w.choice("cpu=1")
	w.Ledger = restart(t, rand.New(rand.NewPCG(0, 0)), w.View())
	w.choice("cpu=1")
	assert.Equal(t, []float64{0, 0}, given)
}

func TestLessonsThatMakeNoSenseAreIgnoredAndTwoOfOneNameRefused(t *testing.T) {
	good := placement.LessonRecord{Name: "good", Due: 20, Learned: []byte("1")}
	facts := placement.Facts{Arrivals: 10, Lessons: []placement.LessonRecord{
		{Name: "cut short", Due: 20, Learned: []byte("[1")}, good, {Name: "never due", Due: math.MaxUint64},
	}}
	assert.Equal(t, []placement.LessonRecord{good}, must(placement.Restore(epoch, placement.Config{}, facts)).View().Facts().Lessons)
	facts.Lessons = append(facts.Lessons, good)
	_, err := placement.Restore(epoch, placement.Config{}, facts)
	assert.ErrorIs(t, err, placement.ErrDuplicate)
}

// FuzzLesson checks that whatever LeastWaste is said to have learned, it places a task that fits, and the facts can be saved.
func FuzzLesson(f *testing.F) {
	saved, _ := readSample[placement.Facts](f, savedLessons)
	f.Add([]byte(saved.Lessons[0].Learned))
	for _, shape := range []string{
		`"count":256,"demand":{"cpu":"1"}`, `"count":9000000000,"demand":{"gpu":"1"}`, `"count":255,"demand":{"gpu":"1"}`,
		`"count":256,"demand":{"gpu":"1"},"selector":1`, `"count":256,"demand":{"gpu":"1"},"selector":-1`,
		`"count":256,"demand":{"gpu":"9000000000000000","memory":"7Ei"}`, `"count":"many"`,
	} {
		f.Add([]byte(`{"sample":[{` + shape + `}],"selectors":[{"contention":-9000000000000000000}],"scarcity":9000000000000000000}`))
	}
	f.Fuzz(func(t *testing.T, learned []byte) {
		facts := saved
		facts.Lessons = []placement.LessonRecord{{Name: saved.Lessons[0].Name, Due: saved.Lessons[0].Due, Learned: learned}}
		w := newWasteTrial(t, placement.LeastWaste("gpu"))
		w.Ledger = must(placement.Restore(epoch, placement.Config{}, facts))
		require.Equal(t, "large", w.choice("gpu=600m"))
		_, err := json.Marshal(w.View().Facts())
		require.NoError(t, err)
	})
}

func BenchmarkLearnWithNoLessonDue(b *testing.B) {
	for name, order := range map[string]placement.Order{"Pack": placement.Pack(), "LeastWaste": placement.LeastWaste("gpu")} {
		b.Run(name, func(b *testing.B) {
			l, set := new(placement.Ledger), placement.AllNodes(order)
			for b.Loop() {
				l.Learn(set)
			}
		})
	}
}
