package berth_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// callWithZeros calls a function with zero arguments, and runs through any iterator that it returns.
func callWithZeros(f reflect.Value) {
	var args []reflect.Value
	for in := range f.Type().Ins() {
		args = append(args, reflect.Zero(in))
	}
	if f.Type().IsVariadic() {
		args = args[:len(args)-1]
	}
	for _, result := range f.Call(args) {
		if result.Kind() == reflect.Func {
			result.Call([]reflect.Value{reflect.MakeFunc(result.Type().In(0), func([]reflect.Value) []reflect.Value {
				return []reflect.Value{reflect.ValueOf(true)}
			})})
		}
	}
}

func TestL12ZeroValuesAnswerZeroArguments(t *testing.T) {
	for _, value := range []any{
		new(berth.Scheduler), new(berth.Decision), new(berth.Explanation), new(berth.Reason), new(berth.Facts),
		new(placement.Ledger), new(placement.View), new(placement.NodeState), new(placement.GangState), new(placement.Cursor),
		new(placement.Proposal), new(placement.Need), new(placement.Locality), new(placement.Misfit), new(placement.Conflict),
		new(gang.Planner), new(preempt.Planner), new(preempt.Shares), new(preempt.Round),
		new(queue.Tree), new(queue.Usage), new(queue.Quota), new(resources.Amount), new(resources.Share),
	} {
		typ := reflect.TypeOf(value)
		for method := range typ.Methods() {
			assert.NotPanics(t, func() { callWithZeros(reflect.New(typ.Elem()).Method(method.Index)) }, "%v.%s", typ, method.Name)
		}
	}
}

func TestTheZeroSchedulerSchedules(t *testing.T) {
	r := newRig(t, berth.Config{})
	r.Scheduler = new(berth.Scheduler)
	r.node("n1", "cpu=1")
	r.submit(jobOf("a", "", 2, "cpu=1")).expect("start a/0 n1")
	r.ok(r.SetQueues(new(queue.Tree)))
	r.finish("a/0").expect("start a/1 n1")
}

func TestTheZeroLedgerTakesFacts(t *testing.T) {
	var l placement.Ledger
	require.NoError(t, l.PutNode(berth.NodeSpec{Name: "n1", Capacity: vec("cpu=2")}))
	assert.Equal(t, vec("cpu=2"), l.Snapshot().View().Capacity())
}

func TestTheZeroTreeIsOneTree(t *testing.T) {
	var tree queue.Tree
	leaf, err := tree.Leaf("")
	require.NoError(t, err)
	assert.Same(t, tree.Root(), leaf.Parent())
}
