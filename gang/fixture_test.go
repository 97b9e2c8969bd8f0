package gang_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const timeout = time.Minute

// A cluster is a ledger with the least of a host's loop around it.
type cluster struct {
	*placement.Ledger
	t       *testing.T
	now     time.Time
	set     placement.Set
	planner gang.Planner
	ids     int
}

// newCluster makes a node n0, n1, … for each capacity.
func newCluster(t *testing.T, capacities ...string) *cluster {
	c := &cluster{Ledger: placement.NewLedger(placement.Config{}), t: t, now: epoch, set: placement.AllNodes(placement.FirstFit())}
	for i, capacity := range capacities {
		c.node(fmt.Sprint("n", i), capacity, nil)
	}
	return c
}

func (c *cluster) node(name, capacity string, labels map[string]string) {
	require.NoError(c.t, c.PutNode(placement.NodeSpec{Name: name, Capacity: resources.MustParse(capacity), Devices: []string{"gpu"}, Labels: labels}))
}

func group(name string, minimum int, demand string) placement.GroupSpec {
	return placement.GroupSpec{Name: name, Min: minimum, Demand: resources.MustParse(demand)}
}

func (c *cluster) id() string {
	c.ids++
	return fmt.Sprint(c.ids)
}

func (c *cluster) submit(spec placement.GangSpec, groups ...placement.GroupSpec) *placement.App {
	spec.Groups = groups
	app, err := c.Submit(c.now, placement.AppSpec{ID: c.id(), Gang: &spec})
	require.NoError(c.t, err)
	return app
}

// arrive adds a member for each demand.
func (c *cluster) arrive(app *placement.App, group string, demands ...string) (members []*placement.Task) {
	for _, demand := range demands {
		added, err := c.AddTasks(app.ID(), placement.TaskSpec{ID: c.id(), Group: group, Demand: resources.MustParse(demand)})
		require.NoError(c.t, err)
		members = append(members, added...)
	}
	return members
}

// occupy starts an ordinary task.
func (c *cluster) occupy(node, demand string, limit time.Duration) *placement.Run {
	id := c.id()
	_, err := c.Submit(c.now, placement.AppSpec{ID: id, Tasks: []placement.TaskSpec{{ID: id, Demand: resources.MustParse(demand), RunLimit: limit}}})
	require.NoError(c.t, err)
	run, err := c.Adopt(c.now, placement.AdoptSpec{App: id, Task: id, Node: node})
	require.NoError(c.t, err)
	return run
}

func (c *cluster) draft() *placement.Draft { return c.Snapshot().Draft(c.now) }

// apply commits what a rule does, and returns its answer.
func apply[T any](c *cluster, rule func(*placement.Draft) T) T {
	c.t.Helper()
	d := c.draft()
	answer := rule(d)
	require.NoError(c.t, c.Commit(d.Proposal()))
	return answer
}

func (c *cluster) follow(rule func(*placement.Draft, *placement.App), app *placement.App) {
	apply(c, func(d *placement.Draft) any { rule(d, app); return nil })
}

func (c *cluster) gatherOn(d *placement.Draft, app *placement.App) bool {
	ok := c.planner.Gather(d, gang.Needs(d.View(), app, nil), c.set)
	require.True(c.t, ok || d.Mark() == 0, "a failure changes nothing")
	return ok
}

func (c *cluster) gather(app *placement.App) bool {
	return apply(c, func(d *placement.Draft) bool { return c.gatherOn(d, app) })
}

func (c *cluster) replaceAll(app *placement.App) int {
	return apply(c, func(d *placement.Draft) int { return gang.ReplaceAll(d, app, nil, c.set) })
}

func (c *cluster) promote(app *placement.App) bool {
	return apply(c, func(d *placement.Draft) bool { return gang.Promote(d, app) })
}

// expire moves the clock, and applies the gang's deadline.
func (c *cluster) expire(app *placement.App, after time.Duration) bool {
	c.now = c.now.Add(after)
	return apply(c, func(d *placement.Draft) bool { return gang.Expire(d, app) })
}

// reserve reserves a place of the gang's first group on each node.
func (c *cluster) reserve(app *placement.App, nodes ...string) {
	require.NoError(c.t, c.Update(c.now, func(d *placement.Draft) error {
		for _, name := range nodes {
			spec := placement.HoldSpec{Kind: placement.Reservation, Need: placement.Need{Group: firstGroup(app)}}
			if name != "" {
				spec.Node = c.nodeNamed(name)
			}
			if _, err := d.Hold(spec); err != nil {
				return err
			}
		}
		gang.StartClock(d, app)
		return nil
	}))
}

func (c *cluster) nodeNamed(name string) *placement.Node {
	n, _ := c.View().Node(name)
	return n.Node()
}

func (c *cluster) place(member *placement.Task, node string) error {
	return c.Update(c.now, func(d *placement.Draft) error { return d.Place(member, c.nodeNamed(node)) })
}

func (c *cluster) evict(members ...*placement.Task) error {
	return c.Update(c.now, func(d *placement.Draft) error {
		for _, member := range members {
			if err := d.Evict(d.View().RunOf(member), placement.Eviction{For: "claimant"}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *cluster) end(task *placement.Task, cause placement.EndCause) {
	_, err := c.End(c.View().RunOf(task).ID(), placement.Outcome{Cause: cause, Retry: cause != placement.Finished})
	require.NoError(c.t, err)
}

// restart replaces the ledger, and returns the app's new handle.
func (c *cluster) restart(app *placement.App) *placement.App {
	restored, err := placement.Restore(c.now, placement.Config{}, c.View().Facts())
	require.NoError(c.t, err)
	c.Ledger = restored
	return c.View().App(app.ID())
}

func firstGroup(app *placement.App) *placement.Group { return slices.Collect(app.Groups())[0] }

func (c *cluster) progress(app *placement.App) placement.Progress {
	state, _ := c.View().Gang(app)
	return state.Progress(firstGroup(app))
}

func (c *cluster) clock(app *placement.App) placement.Clock {
	state, _ := c.View().Gang(app)
	return state.Clock()
}

func (c *cluster) needs(app *placement.App) []placement.Need { return gang.Needs(c.View(), app, nil) }

// nodesOf lists the node of each of the app's runs and holds, sorted.
func (c *cluster) nodesOf(app *placement.App) (names []string) {
	for run := range c.View().Runs(app) {
		names = append(names, run.Node().Name())
	}
	for _, h := range c.View().Holds(app) {
		names = append(names, h.Node().Name())
	}
	slices.Sort(names)
	return names
}

func requireCause(t *testing.T, want placement.Cause, err error) {
	t.Helper()
	var conflict *placement.Conflict
	require.ErrorAs(t, err, &conflict)
	require.Equal(t, want.String(), conflict.Cause.String())
}
