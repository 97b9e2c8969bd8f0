package placement_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func vec(text string) resources.Vector { return resources.MustParse(text) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func treeOf(leaves ...queue.Config) *queue.Tree {
	return must(queue.New(queue.Config{Name: "root", Children: leaves}))
}

// A fixture is a ledger with shorthand for facts and changes that must succeed.
type fixture struct {
	*placement.Ledger
	t        testing.TB
	now      time.Time
	observed []placement.Change
}

// newFixture has root.default and the given leaves.
func newFixture(t testing.TB, leaves ...queue.Config) *fixture {
	f := &fixture{t: t, now: epoch}
	f.Ledger = placement.NewLedger(placement.Config{
		Queues:  treeOf(append(leaves, queue.Config{Name: "default"})...),
		Observe: func(c placement.Change) { f.observed = append(f.observed, c) },
	})
	return f
}

// nodeSpec takes labels as key, value, key, value. GPUs come in devices.
func nodeSpec(name, capacity string, labels ...string) placement.NodeSpec {
	spec := placement.NodeSpec{Name: name, Capacity: vec(capacity), Devices: []string{"gpu"}, Labels: map[string]string{}}
	for pair := range slices.Chunk(labels, 2) {
		spec.Labels[pair[0]] = pair[1]
	}
	return spec
}

func (f *fixture) put(spec placement.NodeSpec) *placement.Node {
	require.NoError(f.t, f.PutNode(spec))
	state, _ := f.View().Node(spec.Name)
	return state.Node()
}

func (f *fixture) node(name, capacity string, labels ...string) *placement.Node {
	return f.put(nodeSpec(name, capacity, labels...))
}

func (f *fixture) submit(spec placement.AppSpec) *placement.App {
	app, err := f.Submit(f.now, spec)
	require.NoError(f.t, err)
	return app
}

// taskIn submits an app with one task, both of the same id.
func (f *fixture) taskIn(leaf string, spec placement.TaskSpec) *placement.Task {
	f.submit(placement.AppSpec{ID: spec.ID, Queue: "root." + leaf, Tasks: []placement.TaskSpec{spec}})
	return f.Task(spec.ID, spec.ID)
}

func (f *fixture) task(id, demand string) *placement.Task {
	return f.taskIn("default", placement.TaskSpec{ID: id, Demand: vec(demand)})
}

// gang submits the app "gang", which has one group, with as many members of one cpu as its minimum.
func (f *fixture) gang(spec placement.GangSpec, minimum int) (*placement.Group, []*placement.Task) {
	spec.Groups = []placement.GroupSpec{{Name: "g", Min: minimum, Demand: vec("cpu=1")}}
	app := placement.AppSpec{ID: "gang", Gang: &spec}
	for i := range minimum {
		app.Tasks = append(app.Tasks, placement.TaskSpec{ID: fmt.Sprint("m", i), Group: "g", Demand: vec("cpu=1")})
	}
	members := slices.Collect(f.View().Tasks(f.submit(app)))
	return members[0].Group(), members
}

func (f *fixture) draft() *placement.Draft { return f.Snapshot().Draft(f.now) }

func (f *fixture) update(change func(*placement.Draft) error) {
	require.NoError(f.t, f.Update(f.now, change))
}

// start places the tasks together, and returns the run of the first.
func (f *fixture) start(n *placement.Node, tasks ...*placement.Task) *placement.Run {
	f.update(placing(n, tasks...))
	return f.View().RunOf(tasks[0])
}

func (f *fixture) hold(kind placement.HoldKind, need placement.Need, n *placement.Node) (h *placement.Hold) {
	f.update(func(d *placement.Draft) (err error) {
		h, err = d.Hold(placement.HoldSpec{Kind: kind, Need: need, Node: n})
		return err
	})
	return h
}

func (f *fixture) reserve(t *placement.Task, n *placement.Node) *placement.Hold {
	return f.hold(placement.Reservation, placement.Need{Task: t}, n)
}

func (f *fixture) end(r *placement.Run) {
	require.NotNil(f.t, must(f.End(r.ID(), placement.Outcome{})))
}

func placing(n *placement.Node, tasks ...*placement.Task) func(*placement.Draft) error {
	return func(d *placement.Draft) error {
		for _, t := range tasks {
			if err := d.Place(t, n); err != nil {
				return err
			}
		}
		return nil
	}
}

func evicting(r *placement.Run) func(*placement.Draft) error {
	return func(d *placement.Draft) error { return d.Evict(r, placement.Eviction{For: "claimant"}) }
}

func holding(kind placement.HoldKind, need placement.Need, n *placement.Node) func(*placement.Draft) error {
	return func(d *placement.Draft) error {
		_, err := d.Hold(placement.HoldSpec{Kind: kind, Need: need, Node: n})
		return err
	}
}

func requireCause(t testing.TB, want placement.Cause, err error) placement.Conflict {
	t.Helper()
	var conflict *placement.Conflict
	require.ErrorAs(t, err, &conflict)
	require.Equal(t, want.String(), conflict.Cause.String())
	return *conflict
}

// describe prints all that a view promises to keep across a restart.
func describe(v placement.View) string {
	var b strings.Builder
	facts := v.Facts()
	for i, h := range facts.Holds {
		if !slices.ContainsFunc(slices.Collect(v.Tasks(v.App(h.App))), func(t *placement.Task) bool { return t.ID() == h.Member }) {
			facts.Holds[i].Member = "" // a host need not remember a task that it removed
		}
	}
	printEach(&b, facts.Nodes)
	printEach(&b, facts.Apps)
	printEach(&b, facts.Runs)
	printEach(&b, facts.Holds)
	printEach(&b, facts.Gangs)
	printEach(&b, facts.Foreign)
	fmt.Fprintln(&b, facts.LastID, v.Capacity())
	for n := range v.Nodes() {
		fmt.Fprintln(&b, n.Node().Name(), n.Usage())
	}
	for app := range v.Apps() {
		gang, _ := v.Gang(app)
		fmt.Fprintln(&b, app.ID(), v.AppUsage(app), gang.Started(), gang.Secured())
		for _, h := range v.Holds(app) {
			fmt.Fprintln(&b, h.ID(), v.Ready(h))
		}
	}
	return b.String()
}

func printEach[T any](b *strings.Builder, list []T) {
	for _, item := range list {
		fmt.Fprintf(b, "%s\n", must(json.Marshal(item)))
	}
}

// describeAll adds what a restart may lose or rearrange.
func describeAll(v placement.View) string {
	var b strings.Builder
	for p := range v.Pools() {
		fmt.Fprintln(&b, p, v.PoolUsage(p), v.RunningApps(p))
	}
	for app := range v.Apps() {
		gang, _ := v.Gang(app)
		for group := range app.Groups() {
			fmt.Fprintf(&b, "%+v\n", gang.Progress(group))
		}
	}
	return describe(v) + b.String()
}
