package cliffs_test

import (
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// Shapes. The size is the backlog, behind 100 full nodes, unless it says otherwise.

const fullNodes, fullRuns = 100, 800

// shapes has jobs of so many sizes.
func shapes(kinds int) func(*host, int) step {
	return func(h *host, n int) step {
		h.open(berth.Config{})
		h.addNodes(fullNodes)
		return h.steady(fullRuns+n, 0, func(i int) berth.AppSpec { return job("", berth.TaskSpec{Demand: distinct(i % kinds)}) })
	}
}

func control(h *host, n int) step { return shapes(10)(h, n) }

// runLimits gives each job a run limit of its own. They are old enough to reserve.
func runLimits(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(fullNodes)
	return h.steady(fullRuns+n, 6*time.Minute, func(i int) berth.AppSpec {
		return job("", berth.TaskSpec{Demand: cpus(1 + i%4), RunLimit: time.Hour + time.Duration(i)*time.Second})
	})
}

// demands gives each job a demand of its own, as right-sizing does.
func demands(h *host, n int) step { return shapes(fullRuns+n)(h, n) }

func pinnedJob(host int) berth.AppSpec {
	return job("", berth.TaskSpec{Demand: cpus(8), Selector: placement.Selector{"host": {name("n", host)}}})
}

// pinned has n nodes, each with one job that runs and one that waits for it.
func pinned(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(n)
	return h.steady(2*n, 0, func(i int) berth.AppSpec { return pinnedJob(i % n) })
}

// selectors has n nodes, and jobs that each name two zones and a label value of their own.
func selectors(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(n)
	h.submitEach(4*n, func(i int) berth.AppSpec {
		return job("", berth.TaskSpec{Demand: cpus(1), Selector: placement.Selector{"zone": {"z0", "z1", name("spare", i)}}})
	})
	return h.startAll
}

// alone allows a node that runs no task with this Value.
func alone(value string) placement.Constraint {
	return placement.Constraint{Key: value, Allows: func(n placement.NodeState) bool {
		for run := range n.Runs() {
			if run.Value() == value {
				return false
			}
		}
		return true
	}}
}

// spreadRules gives each job a constraint of its own whose scope is the zone.
func spreadRules(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(fullNodes)
	return h.steady(fullRuns+n, 0, func(i int) berth.AppSpec {
		rule := alone(name("service", i))
		rule.Scope, rule.Domain = placement.ScopeDomain, "zone"
		return job("", berth.TaskSpec{Demand: cpus(1), Constraints: []placement.Constraint{rule}})
	})
}

// Queues and users.

func eachUser(cpus int) []queue.UserLimit {
	return []queue.UserLimit{{Users: []string{"*"}, Max: cpuLimit(cpus)}}
}

func userJob(user int) berth.AppSpec {
	app := job("root.a", berth.TaskSpec{Demand: cpus(1)})
	app.User = name("u", user)
	return app
}

// usersClaim has n users wait in a leaf with user limits and a guarantee, long enough to evict. Nobody borrows.
func usersClaim(h *host, n int) step {
	h.open(berth.Config{}, queue.Config{Name: "a", Guarantee: cpuLimit(fullRuns), Limits: eachUser(4)})
	h.addNodes(fullNodes)
	return h.steady(fullRuns+n, time.Minute, userJob)
}

// priorities gives each job a priority of its own, falling, in a leaf where higher may evict lower.
func priorities(h *host, n int) step {
	h.open(berth.Config{}, queue.Config{Name: "a", Preemption: queue.PreemptionConfig{InQueue: queue.On}})
	h.addNodes(fullNodes)
	return h.steady(fullRuns+n, time.Minute, func(int) berth.AppSpec {
		return job("root.a", berth.TaskSpec{Demand: cpus(1), Priority: -int32(h.serial)})
	})
}

func flatLeaves(n int, guarantee resources.Limit) []queue.Config {
	list := make([]queue.Config, n)
	for i := range list {
		list[i] = queue.Config{Name: name("q", i), Guarantee: guarantee}
	}
	return list
}

// leavesAged has n leaves, each with two jobs that run and two that wait.
func leavesAged(h *host, n int, guarantee resources.Limit, age time.Duration) step {
	h.open(berth.Config{}, flatLeaves(n, guarantee)...)
	h.addNodes(n / 4)
	return h.steady(4*n, age, func(i int) berth.AppSpec { return job(name("root.q", i%n), berth.TaskSpec{Demand: cpus(1)}) })
}

// In leavesClaim all are below their guarantees and may evict, but nobody borrows.
func leavesClaim(h *host, n int) step { return leavesAged(h, n, cpuLimit(4), time.Minute) }

// reportWaits has n jobs wait under one limit, with Config.ReportWaits.
func reportWaits(h *host, n int) step {
	h.open(berth.Config{ReportWaits: true}, queue.Config{Name: "a", Max: cpuLimit(10 * fullRuns)})
	h.addNodes(fullNodes)
	return h.steady(fullRuns+n, 0, func(int) berth.AppSpec { return job("root.a", berth.TaskSpec{Demand: cpus(1)}) })
}

// heartbeat offers one full node in each pass, while n jobs with localities wait and another node has room.
func heartbeat(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(fullNodes)
	h.fill("", fullNodes)
	check(h.PutNode(node(fullNodes)))
	h.submitEach(n, func(i int) berth.AppSpec {
		return job("", berth.TaskSpec{Demand: cpus(1), Locality: &placement.Locality{Nodes: []string{name("n", i%fullNodes)}}})
	})
	beat := func() (int, bool) {
		h.pass(berth.Options{Set: placement.OneNode(name("n", h.random.IntN(fullNodes)))})
		return 1, true
	}
	beat() // the first gives each job a turn
	return beat
}

// One gang of n members, of one CPU each.

func gangAtOnce(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(n / 8)
	return func() (int, bool) {
		h.submit(gang("", n, cpus(1)))
		return h.schedule(), false
	}
}

// gangGroups gives each member a group of its own.
func gangGroups(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(n / 8)
	app := berth.AppSpec{Gang: &berth.GangSpec{}, Tasks: tasks(n, berth.TaskSpec{Demand: cpus(1)})}
	for i := range app.Tasks {
		app.Tasks[i].Group = name("g", i)
		app.Gang.Groups = append(app.Gang.Groups, berth.GroupSpec{Name: name("g", i), Min: 1, Demand: cpus(1)})
	}
	return func() (int, bool) {
		h.submit(app)
		return h.schedule(), false
	}
}

// trickle submits a gang without its members. Each step adds one, and runs a pass.
func (h *host) trickle(n int) step {
	app := gang("", n, cpus(1))
	members := app.Tasks
	app.Tasks = nil
	id := h.submit(app)
	h.schedule()
	return func() (int, bool) {
		check(h.AddTasks(h.now, id, members[0]))
		members = members[1:]
		h.schedule()
		return 1, len(members) > 0
	}
}

// In gangArrives the cluster is full.
func gangArrives(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(n / 8)
	h.fill("", n/8)
	return h.trickle(n)
}

// gangEnds fails members one at a time. Each starts again.
func gangEnds(h *host, n int) step {
	gangAtOnce(h, n)()
	return h.restartOne
}

// borrowed opens a full cluster of n CPUs, all of which root.owner may reclaim.
func (h *host) borrowed(n int) {
	h.open(berth.Config{}, queue.Config{Name: "owner", Guarantee: cpuLimit(n)}, queue.Config{Name: "borrower"})
	h.addNodes(n / 8)
	h.fill("root.borrower", n/8)
}

// evict is a step that lets the preemption delay pass.
func (h *host) evict() (int, bool) {
	h.wait(time.Minute)
	return len(h.victims), false
}

func gangEvicts(h *host, n int) step {
	h.borrowed(n)
	h.submit(gang("root.owner", n, cpus(1)))
	return h.evict
}

func gangVictimsLeave(h *host, n int) step {
	gangEvicts(h, n)()
	return func() (int, bool) {
		check(h.End(h.now, h.victims[0].ID(), berth.Outcome{Cause: placement.Evicted}))
		h.victims = h.victims[1:]
		h.schedule()
		return 1, len(h.victims) > 0
	}
}

// Many gangs wait: n of them, on 640 nodes in 40 racks.

// fragmented leaves one node free in each rack.
func (h *host) fragmented(queues ...queue.Config) {
	h.open(berth.Config{}, queues...)
	h.addNodes(640)
	for rack := range 40 {
		here := placement.Selector{"rack": {name("r", rack)}}
		h.submit(berth.AppSpec{Queue: "root.b", Tasks: tasks(15*8, berth.TaskSpec{Demand: cpus(1), Selector: here, Protected: true})})
	}
	h.schedule()
}

func rackGang(int) berth.AppSpec {
	app := gang("root.a", 4, cpus(8))
	app.Gang.Require = "rack"
	return app
}

// In gangsTopology each needs four nodes of one rack.
func gangsTopology(h *host, n int) step {
	h.fragmented(queue.Config{Name: "a"}, queue.Config{Name: "b"})
	h.submitEach(n, rackGang)
	h.schedule()
	return h.restartOne
}

// In gangsClaim they may also evict, but find no victims.
func gangsClaim(h *host, n int) step {
	h.fragmented(queue.Config{Name: "a", Guarantee: cpuLimit(1000)}, queue.Config{Name: "b"})
	h.submitEach(n, rackGang)
	h.wait(time.Minute)
	return h.restartOne
}

// In gangsMixed each has a driver and four workers and no topology, and the cluster is full.
func gangsMixed(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(640)
	h.fill("", 640)
	h.submitEach(n, func(int) berth.AppSpec {
		app := gang("", 4, cpus(8))
		app.Gang.Groups = append(app.Gang.Groups, berth.GroupSpec{Name: "driver", Min: 1, Demand: cpus(1)})
		return app
	})
	h.schedule()
	return h.restartOne
}

// In gangsApart each keeps its members apart by a rule of its own, as the jobs of Slurm's log do. The first has reserved the cluster.
func gangsApart(h *host, n int) step {
	h.open(berth.Config{ReserveAfter: new(time.Duration(0))})
	h.addNodes(64)
	h.fill("", 60)
	h.submit(gang("", 64, cpus(8)))
	h.submitEach(n, func(i int) berth.AppSpec {
		app, labels := gang("", 2, cpus(1)), map[string]string{"job": name("j", i)}
		rules := []placement.Rule{placement.Apart("", placement.Selector{"job": {labels["job"]}})}
		app.Gang.Groups[0].Labels, app.Gang.Groups[0].Rules = labels, rules
		for t := range app.Tasks {
			app.Tasks[t].Labels, app.Tasks[t].Rules = labels, rules
		}
		return app
	})
	h.schedule()
	return func() (int, bool) {
		h.endOne(berth.Outcome{})
		h.schedule()
		return 1, len(h.running) > 1
	}
}

// Nodes change.

// replaceNode is a step in which an idle, small node joins and leaves, with a pass after each.
func (h *host) replaceNode() (int, bool) {
	check(h.PutNode(berth.NodeSpec{Name: "spot", Capacity: resources.MustParse("cpu=0.5")}))
	h.schedule()
	check(h.RemoveNode(h.now, "spot"))
	h.schedule()
	return 1, true
}

func nodeChurn(h *host, n int) step {
	control(h, n)
	return h.replaceNode
}

// In nodeChurnHopeless n jobs wait for a kind of node that an autoscaler has yet to bring.
func nodeChurnHopeless(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(fullNodes)
	h.submitEach(n, func(int) berth.AppSpec { return job("", berth.TaskSpec{Demand: resources.MustParse("gpu=1")}) })
	h.schedule()
	return h.replaceNode
}

// nodeUpdate puts a node again, unchanged, while those jobs wait.
func nodeUpdate(h *host, n int) step {
	nodeChurnHopeless(h, n)
	return func() (int, bool) {
		check(h.PutNode(node(0)))
		h.schedule()
		return 1, true
	}
}

// Evictions.

// evictionsLeaves has n leaves each reclaim one run from n others.
func evictionsLeaves(h *host, n int) step {
	h.open(berth.Config{}, flatLeaves(2*n, cpuLimit(1))...)
	h.addNodes(n / 4)
	h.submitEach(2*n, func(i int) berth.AppSpec { return job(name("root.q", i%n), berth.TaskSpec{Demand: cpus(1)}) })
	h.schedule()
	h.submitEach(n, func(i int) berth.AppSpec { return job(name("root.q", n+i), berth.TaskSpec{Demand: cpus(1)}) })
	h.now = h.now.Add(time.Minute)
	return func() (int, bool) {
		before := len(h.victims)
		h.pass(berth.Options{Budget: 10})
		return len(h.victims) - before, len(h.victims) > before
	}
}

// In evictionsTrickle n leaves borrow, and as many others reclaim one after another, so that no borrower is far above its ideal share.
func evictionsTrickle(h *host, n int) step {
	h.open(berth.Config{PreemptionDelay: new(time.Duration(0))}, flatLeaves(2*n, cpuLimit(1))...)
	h.addNodes(n / 4)
	h.submitEach(2*n, func(i int) berth.AppSpec { return job(name("root.q", i%n), berth.TaskSpec{Demand: cpus(1)}) })
	h.schedule()
	return func() (int, bool) {
		before := len(h.victims)
		h.submitEach(1, func(int) berth.AppSpec { return job(name("root.q", n+before), berth.TaskSpec{Demand: cpus(1)}) })
		h.pass(berth.Options{})
		return len(h.victims) - before, len(h.victims) < n/2
	}
}

// Passes with a budget of one turn.

func (h *host) oneTurnLater(d time.Duration) step {
	return func() (int, bool) {
		h.now = h.now.Add(d)
		h.pass(berth.Options{Budget: 1})
		return 1, false
	}
}

// In budgetTimeouts n gangs time out together on n nodes, of which one is free.
func budgetTimeouts(h *host, n int) step {
	h.open(berth.Config{})
	h.addNodes(n)
	h.fill("", n-1)
	h.submitEach(n, func(int) berth.AppSpec {
		app := gang("", 2, cpus(8))
		app.Gang.Timeout = time.Minute
		return app
	})
	h.schedule()
	return h.oneTurnLater(2 * time.Minute)
}

// In budgetGang a gang of n evicts.
func budgetGang(h *host, n int) step {
	gangEvicts(h, n)
	return h.oneTurnLater(time.Minute)
}
