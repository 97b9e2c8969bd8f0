package berth_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

var dayOne = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)

// A rig is a small host with a clock that the test sets.
type rig struct {
	*berth.Scheduler
	t      *testing.T
	config berth.Config
	now    time.Time
	last   []berth.Decision           // of the last pass
	runs   map[string]placement.RunID // the latest of each "app/task"
}

// newRig makes nodes n1, n2, … with these capacities.
func newRig(t *testing.T, config berth.Config, capacities ...string) *rig {
	t.Helper()
	s, err := berth.New(config)
	require.NoError(t, err)
	r := &rig{Scheduler: s, t: t, config: config, now: dayOne, runs: map[string]placement.RunID{}}
	for i, capacity := range capacities {
		r.node(fmt.Sprint("n", i+1), capacity)
	}
	return r
}

// treeRig is newRig with these queues beneath the root.
func treeRig(t *testing.T, capacity string, queues ...queue.Config) *rig {
	t.Helper()
	return newRig(t, berth.Config{Queues: treeOf(t, queues...)}, strings.Split(capacity, "; ")...)
}

func treeOf(t *testing.T, queues ...queue.Config) *queue.Tree {
	t.Helper()
	tree, err := queue.New(queue.Config{Name: "root", Children: queues})
	require.NoError(t, err)
	return tree
}

func vec(text string) resources.Vector   { return resources.MustParse(text) }
func atMost(text string) resources.Limit { return resources.MustParseLimit(text) }

func guaranteed(name, guarantee string, children ...queue.Config) queue.Config {
	return queue.Config{Name: name, Guarantee: atMost(guarantee), Children: children}
}

// jobOf returns an app in a queue beneath the root, with tasks 0, 1, … of one demand.
func jobOf(id, leaf string, tasks int, demand string, edits ...func(*berth.TaskSpec)) berth.AppSpec {
	spec := berth.AppSpec{ID: id, Queue: "root." + cmp.Or(leaf, "default")}
	for i := range tasks {
		task := berth.TaskSpec{ID: strconv.Itoa(i), Demand: vec(demand)}
		for _, edit := range edits {
			edit(&task)
		}
		spec.Tasks = append(spec.Tasks, task)
	}
	return spec
}

// gangJob returns a gang with the one group "w" and a timeout of a minute, of which some members are there.
func gangJob(id, leaf string, minimum, members int, demand string, edits ...func(*berth.TaskSpec)) berth.AppSpec {
	spec := jobOf(id, leaf, members, demand, append(edits, func(t *berth.TaskSpec) { t.Group = "w" })...)
	spec.Gang = &berth.GangSpec{Timeout: time.Minute, Groups: []berth.GroupSpec{{Name: "w", Min: minimum, Demand: vec(demand)}}}
	return spec
}

func withPriority(p int32) func(*berth.TaskSpec) { return func(t *berth.TaskSpec) { t.Priority = p } }

func withRunLimit(seconds int) func(*berth.TaskSpec) {
	return func(t *berth.TaskSpec) { t.RunLimit = time.Duration(seconds) * time.Second }
}

func withConstraint(c placement.Constraint) func(*berth.TaskSpec) {
	return func(t *berth.TaskSpec) { t.Constraints = append(t.Constraints, c) }
}

func onNodesWith(key, value string) func(*berth.TaskSpec) {
	return func(t *berth.TaskSpec) { t.Selector = placement.Selector{key: {value}} }
}

func (r *rig) ok(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

// at sets the clock, in seconds.
func (r *rig) at(seconds int) *rig {
	r.now = dayOne.Add(time.Duration(seconds) * time.Second)
	return r
}

// node puts a node whose GPUs are devices. Labels are keys and values in turn.
func (r *rig) node(name, capacity string, labels ...string) {
	r.t.Helper()
	spec := berth.NodeSpec{Name: name, Capacity: vec(capacity), Labels: map[string]string{}}
	if strings.Contains(capacity, "gpu") {
		spec.Devices = []string{"gpu"}
	}
	for i := 0; i < len(labels); i += 2 {
		spec.Labels[labels[i]] = labels[i+1]
	}
	r.ok(r.PutNode(spec))
}

func (r *rig) cordon(name string, cordoned bool) {
	r.t.Helper()
	n, _ := r.view().Node(name)
	spec := n.Node().Spec()
	spec.Cordoned = cordoned
	r.ok(r.PutNode(spec))
}

func (r *rig) submit(apps ...berth.AppSpec) *rig {
	r.t.Helper()
	for _, app := range apps {
		r.ok(r.Submit(r.now, app))
	}
	return r
}

// running submits apps, each of whose tasks must start at once.
func (r *rig) running(apps ...berth.AppSpec) *rig {
	r.t.Helper()
	for _, app := range apps {
		require.Equal(r.t, len(app.Tasks), strings.Count(r.submit(app).pass(berth.Options{}), "start "+app.ID+"/"))
	}
	return r
}

// members adds tasks to the group "w".
func (r *rig) members(app, demand string, ids ...string) *rig {
	r.t.Helper()
	for _, id := range ids {
		r.ok(r.AddTasks(r.now, app, berth.TaskSpec{ID: id, Group: "w", Demand: vec(demand)}))
	}
	return r
}

func (r *rig) end(outcome berth.Outcome, tasks ...string) *rig {
	r.t.Helper()
	for _, task := range tasks {
		require.Contains(r.t, r.runs, task)
		r.ok(r.End(r.now, r.runs[task], outcome))
	}
	return r
}

func (r *rig) finish(tasks ...string) *rig { return r.end(berth.Outcome{}, tasks...) }

func (r *rig) refuse(tasks ...string) *rig {
	return r.end(berth.Outcome{Cause: placement.Refused, Retry: true}, tasks...)
}

// leave ends victims, which are then pending again.
func (r *rig) leave(tasks ...string) *rig {
	return r.end(berth.Outcome{Cause: placement.Evicted, Retry: true}, tasks...)
}

// saved returns the facts as JSON.
func (r *rig) saved() string {
	r.t.Helper()
	text, err := json.Marshal(r.Facts())
	r.ok(err)
	return string(text)
}

// restart goes on with a Scheduler that is restored from facts which have been through JSON.
func (r *rig) restart(edits ...func(*berth.Facts)) *rig {
	r.t.Helper()
	var facts berth.Facts
	r.ok(json.Unmarshal([]byte(r.saved()), &facts))
	for _, edit := range edits {
		edit(&facts)
	}
	restored, err := berth.Restore(r.now, r.config, facts)
	r.ok(err)
	r.Scheduler = restored
	return r
}

// pass runs one, and tells its decisions but for Ready, Updated and the release of holds that were used.
func (r *rig) pass(options berth.Options) string {
	var told []string
	r.last = r.Schedule(r.now, options)
	for _, d := range r.last {
		if d.Kind == berth.Ready || d.Kind == berth.Updated || d.Cause == placement.Used {
			continue
		}
		text := fmt.Sprint(d.Kind, " ", d.App.ID())
		switch {
		case d.Run != nil:
			task := d.App.ID() + "/" + d.Run.Task().ID()
			r.runs[task], text = d.Run.ID(), fmt.Sprint(d.Kind, " ", task, " ", d.Run.Node().Name())
		case d.Hold != nil:
			where := cmp.Or(d.Hold.Record().Node, "quota")
			if text += " " + where; d.Kind == berth.Held {
				text = fmt.Sprint(d.Hold.Kind(), " ", d.App.ID(), " ", where)
			}
		}
		if d.Cause != 0 {
			text += fmt.Sprintf(" (%v)", d.Cause)
		}
		told = append(told, text)
	}
	return strings.Join(told, ", ")
}

// expect runs a complete pass and checks what it tells.
func (r *rig) expect(want string) *rig {
	r.t.Helper()
	require.Equal(r.t, want, r.pass(berth.Options{}), "at %v", r.now.Sub(dayOne))
	return r
}

// decided returns the decisions of one kind in the last pass.
func (r *rig) decided(kind berth.Kind) (decisions []berth.Decision) {
	for _, d := range r.last {
		if d.Kind == kind {
			decisions = append(decisions, d)
		}
	}
	return decisions
}

func (r *rig) wakesAt(seconds int) *rig {
	r.t.Helper()
	wake, ok := r.NextWake()
	require.True(r.t, ok, "nothing to wake for")
	require.Equal(r.t, time.Duration(seconds)*time.Second, wake.Sub(dayOne))
	return r
}

func (r *rig) view() placement.View { return r.Snapshot().View() }

// charged checks what is used and held on a node, or in a queue if the name is a path.
func (r *rig) charged(name, used, held string) *rig {
	r.t.Helper()
	v := r.view()
	n, found := v.Node(name)
	var usage placement.Usage
	if found {
		usage = n.Usage()
	}
	for pool := range v.Pools() {
		if pool.Quota().Kind == queue.QueueQuota && pool.Queue().Path() == name {
			usage, found = v.PoolUsage(pool), true
		}
	}
	require.True(r.t, found, "no node or queue %q", name)
	require.Equal(r.t, [2]string{vec(used).String(), vec(held).String()}, [2]string{usage.Used.String(), usage.Held.String()}, "used and held in %s", name)
	return r
}

// progress returns that of the first group of the gang "g", whose holds must add up.
func (r *rig) progress() placement.Progress {
	r.t.Helper()
	v := r.view()
	state, _ := v.Gang(v.App("g"))
	p := state.Progress(slices.Collect(v.App("g").Groups())[0])
	require.Equal(r.t, p.Made, p.Held+p.Replaced+p.TimedOut+p.Lost+p.Released)
	return p
}

func (r *rig) why(app string) berth.Explanation {
	r.t.Helper()
	e, err := r.Explain(r.now, app)
	r.ok(err)
	return e
}

func count(decisions []berth.Decision, kind berth.Kind) (n int) {
	for _, d := range decisions {
		if d.Kind == kind {
			n++
		}
	}
	return n
}
