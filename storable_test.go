package berth_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// An oddity draws the texts, times and amounts of specs: mostly plain ones, and now and then one that is hard to store.
type oddity struct{ *rand.Rand }

func oneOf[T any](o oddity, plain []T, odd ...T) T {
	if o.IntN(25) == 0 {
		return odd[o.IntN(len(odd))]
	}
	return plain[o.IntN(len(plain))]
}

func (o oddity) text() string {
	return oneOf(o, []string{"a", "b", "a/b", "café"}, "caf\xe9", "caf\xe8", "\x00", "<\u2028>", "\ufffd", "\xed\xa0\x80", strings.Repeat("x", 1024), strings.Repeat("x", 1025))
}

func (o oddity) time() time.Time {
	return oneOf(o, []time.Time{{}, dayOne, dayOne.Add(-time.Hour + 1).In(time.FixedZone("", 5*3600+1800))},
		time.Unix(dayOne.UnixMilli(), 0), dayOne.AddDate(-3000, 0, 0), dayOne.AddDate(7969, 0, 0), dayOne.AddDate(7000, 0, 0),
		dayOne.In(time.FixedZone("", 1172)), dayOne.In(time.FixedZone("", 25*3600)))
}

func (o oddity) amounts() resources.Vector {
	return vec(oneOf(o, []string{"", "cpu=1", "cpu=1m, gpu=0.6", "cpu=4, gpu=2"}, "memory=9223372036854775807", "gpu=1.5"))
}

func maybe[T any](o oddity, value T) (zero T) {
	if o.IntN(4) == 0 {
		return value
	}
	return zero
}

func (o oddity) labels() map[string]string { return maybe(o, map[string]string{o.text(): o.text()}) }

func (o oddity) selector() placement.Selector {
	return maybe(o, placement.Selector{o.text(): {o.text()}})
}

func (o oddity) devices() []placement.Device {
	return maybe(o, []placement.Device{{Resource: o.text(), Index: o.IntN(3)}})
}

func allowsAll(placement.NodeState) bool { return true }

func (o oddity) constraints() []placement.Constraint {
	return maybe(o, []placement.Constraint{{Key: o.text(), Name: o.text(), Scope: placement.Scope(o.IntN(4)), Domain: o.text(), Allows: allowsAll}})
}

func (o oddity) task() berth.TaskSpec {
	return berth.TaskSpec{ID: o.text(), Demand: o.amounts(), Selector: o.selector(), Partition: maybe(o, o.text()), Constraints: o.constraints(),
		RunLimit: maybe(o, berth.Never), Labels: o.labels(), Since: o.time(),
		Locality: maybe(o, &placement.Locality{Nodes: []string{o.text()}, RackLabel: o.text()})}
}

func (o oddity) app() berth.AppSpec {
	spec := berth.AppSpec{ID: o.text() + fmt.Sprint(o.IntN(9)), User: o.text(), UserGroups: maybe(o, []string{o.text()}), Submitted: o.time(),
		Sequence: oneOf(o, []uint64{0, 1<<53 + 1}, math.MaxUint64), Tasks: []berth.TaskSpec{o.task()}}
	if o.IntN(3) == 0 {
		spec.Gang = &berth.GangSpec{Timeout: maybe(o, berth.Never-1), Require: maybe(o, o.text()), Prefer: maybe(o, []string{o.text()}),
			Groups: []berth.GroupSpec{{Name: o.text(), Min: 1, Demand: o.amounts(), Selector: o.selector(), Constraints: o.constraints(), Labels: o.labels()}}}
	}
	return spec
}

// tell gives the Scheduler one fact or proposal.
func (o oddity) tell(s *berth.Scheduler) error {
	now, facts := o.time(), s.Facts()
	switch choice := o.IntN(8); {
	case choice == 0:
		return s.PutNode(berth.NodeSpec{Name: o.text(), Capacity: o.amounts(), Labels: o.labels(), Partition: maybe(o, o.text()),
			Devices: maybe(o, []string{o.text()}), Pooled: maybe(o, []string{"gpu", o.text()})})
	case choice == 1:
		return s.PutForeign(berth.ForeignSpec{ID: o.text(), Node: o.text(), Demand: o.amounts(), Devices: o.devices(), Labels: o.labels()})
	case choice == 2 && len(facts.Apps) > 0:
		return s.AddTasks(now, facts.Apps[0].ID, o.task())
	case choice == 3 && len(facts.Apps) > 0:
		app := facts.Apps[o.IntN(len(facts.Apps))]
		_, err := s.Adopt(now, berth.AdoptSpec{App: app.ID, Task: app.Tasks[0].ID, Node: o.text(), Devices: o.devices(), Started: o.time()})
		return err
	case choice == 4 && len(facts.Runs) > 0:
		return s.Resize(now, facts.Runs[0].ID, o.amounts())
	case choice == 5 && len(facts.Runs) > 0:
		d := s.Snapshot().Draft(now)
		for run := range d.View().Runs(d.View().App(facts.Runs[o.IntN(len(facts.Runs))].App)) {
			_ = d.Evict(run, placement.Eviction{For: o.text(), Ground: placement.Ground(o.text()), Deadline: o.time()}) // it may be leaving already
		}
		return s.Commit(d.Proposal())
	}
	return s.Submit(now, o.app())
}

// plainly prints facts without JSON, which would hide a text that it has changed.
func plainly(facts berth.Facts) string { return dump(reflect.ValueOf(facts)) }

func dump(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case time.Time:
		return value.UTC().String()
	case resources.Vector, map[string]string, placement.Selector:
		return fmt.Sprintf("%q", value)
	}
	var parts []string
	switch v.Kind() {
	case reflect.Func:
	case reflect.Pointer:
		if !v.IsNil() {
			parts = append(parts, dump(v.Elem()))
		}
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			parts = append(parts, field.Name+":"+dump(value))
		}
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
	return "{" + strings.Join(parts, "\n") + "}"
}

func TestWhateverIsAcceptedSurvivesFactsJSONAndRestore(t *testing.T) {
	accepted, refused := 0, 0
	for seed := range uint64(*histories) {
		o, r := oddity{rand.New(rand.NewPCG(seed, 0))}, newRig(t, berth.Config{}, "cpu=8, gpu=4")
		r.Schedule(dayOne, berth.Options{})
		db := store{}
		for range 40 {
			if err := o.tell(r.Scheduler); err != nil {
				refused++
				require.Less(t, len(err.Error()), 2000)
			} else {
				accepted++
			}
			r.Schedule(o.time(), berth.Options{})
			r.ok(r.Save(db.write))
		}
		before := plainly(r.Facts())
		r.restart(allowAll)
		require.Equal(t, before, plainly(r.Facts()), "seed %d", seed)
		require.Equal(t, before, plainly(r.restartFrom(db).Facts()), "seed %d, from records", seed)
	}
	assert.Greater(t, accepted, refused/2)
	assert.Greater(t, refused, accepted/10)
}

func manyResources(prefix string, count int) resources.Vector {
	amounts := make([]resources.Amount, count)
	for i := range amounts {
		amounts[i] = resources.Whole(fmt.Sprint(prefix, i), 1)
	}
	v, _ := resources.New(amounts...)
	return v
}

func TestLimitsBindNewInputAndNotRecords(t *testing.T) {
	for cause, spec := range map[string]berth.AppSpec{
		"its id has 20000000 bytes, and the limit is 1024": {ID: strings.Repeat("x", 20e6)},
		`its id is not valid UTF-8: "caf\xe9"`:             {ID: "caf\xe9"},
		"Submitted is in the year 61988":                   {ID: "a", Submitted: time.Unix(dayOne.UnixMilli(), 0).UTC()},
		"there are 10000 resources, and the limit is 256":  {ID: "a", Tasks: []berth.TaskSpec{{ID: "t", Demand: manyResources("r", 10000)}}},
	} {
		err := new(berth.Scheduler).Submit(dayOne, spec)
		require.ErrorIs(t, err, berth.ErrInvalid)
		require.ErrorContains(t, err, cause)
		assert.Less(t, len(err.Error()), 400)

		s, err := berth.Restore(dayOne, berth.Config{}, berth.Facts{Apps: []berth.AppSpec{spec}})
		require.NoError(t, err)
		require.NoError(t, s.AddTasks(dayOne, spec.ID, berth.TaskSpec{ID: "more"}))
		require.NoError(t, s.RemoveApp(dayOne, spec.ID))
		assert.Less(t, len(s.RemoveApp(dayOne, spec.ID).Error()), 400)
	}
}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestNamesThatNothingUsesCostNothing(t *testing.T) {
	heapAfter := func(wideTasks int) uint64 {
		before := liveHeap()
		r := newRig(t, berth.Config{}).submit(berth.AppSpec{ID: "wide"})
		for i := range wideTasks {
			r.ok(r.AddTasks(r.now, "wide", berth.TaskSpec{ID: fmt.Sprint(i), Demand: manyResources(fmt.Sprint("r", i, "-"), 250)}))
		}
		r.node("n", "cpu=2000")
		r.ok(r.RemoveApp(r.now, "wide"))
		for i := range 2000 {
			r.submit(jobOf(fmt.Sprint(i), "", 1, "cpu=1"))
		}
		require.Equal(t, 2000, count(r.Schedule(r.now, berth.Options{}), berth.Start))
		defer runtime.KeepAlive(r)
		return liveHeap() - before
	}
	assert.Less(t, heapAfter(4), heapAfter(0)*3/2)
}

func TestIDsAreStringsInJSONAndNumbersAreStillRead(t *testing.T) {
	type report struct {
		Run    berth.RunID
		Hold   berth.HoldID
		Tagged berth.RunID `json:",string"`
		ByRun  map[berth.RunID]bool
	}
	const id = 1894003200000000001
	want := report{id, id, id, map[berth.RunID]bool{id: true}}
	text, err := json.Marshal(want)
	require.NoError(t, err)
	const quoted = `{"Run":"1894003200000000001","Hold":"1894003200000000001","Tagged":"1894003200000000001","ByRun":{"1894003200000000001":true}}`
	assert.JSONEq(t, quoted, string(text))
	for _, stored := range []string{quoted, strings.Replace(quoted, `"1894003200000000001"`, "1894003200000000001", 2)} {
		var got report
		require.NoError(t, json.Unmarshal([]byte(stored), &got))
		assert.Equal(t, want, got)
	}
	for _, rounded := range []string{"1.8940032e18", "-1", `"x"`, "true"} {
		require.ErrorIs(t, json.Unmarshal([]byte(rounded), new(berth.RunID)), berth.ErrInvalid)
	}
}

func TestARuleThatReadsLabelsHoldsAcrossARestart(t *testing.T) {
	isDB := func(role string, _ bool) bool { return role == "db" }
	onePerNode := func(n placement.NodeState) bool {
		return !slices.ContainsFunc(slices.Collect(n.Runs()), func(r *placement.Run) bool { return isDB(r.Label("role")) }) &&
			!slices.ContainsFunc(slices.Collect(n.Holds()), func(h *placement.Hold) bool { return isDB(h.Label("role")) })
	}
	db := map[string]string{"role": "db"}
	asDB := func(t *berth.TaskSpec) {
		t.Labels, t.Constraints = db, []placement.Constraint{{Key: "one db per node", Allows: onePerNode}}
	}
	gang := gangJob("g", "", 1, 0, "cpu=2")
	gang.Gang.Groups[0].Labels = db
	r := newRig(t, berth.Config{}, "cpu=4", "cpu=4", "cpu=4").running(jobOf("a", "", 1, "cpu=3", asDB)).submit(gang).expect("placeholder g n2")
	r.ok(r.PutForeign(berth.ForeignSpec{ID: "f", Node: "n3", Labels: db}))
	r.submit(jobOf("b", "", 1, "cpu=1", asDB)).restart(func(facts *berth.Facts) {
		for c := range facts.Constraints() {
			c.Allows = onePerNode
		}
	}).expect("").node("n4", "cpu=4")
	r.expect("start b/0 n4")
}
