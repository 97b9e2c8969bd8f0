package model

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A stream is a world in which small work never stops arriving, and one large app waits among it.
type stream struct {
	*world
	resource string
	nodeSize int
	// busy are the leaves in which work arrives. declaredOneIn is how rare run limits are.
	busy          []string
	declaredOneIn int

	lasts map[string]time.Duration // how long each app's runs take
	// promised has, for each app, the first start that Explain has expected, while nothing that outranks it has come since.
	promised map[string]time.Time
}

const (
	largeApp = "large"
	// patience is many times what a chain of reservations for the longest runs takes.
	patience = 2 * time.Hour
)

// playStream is L13, and that a reservation keeps its time.
func (w *world) playStream() {
	s := &stream{world: w, resource: pick(w, "cpu", "gpu"), nodeSize: pick(w, 1, 2, 4, 4), declaredOneIn: pick(w, 1, 2, 1000),
		lasts: map[string]time.Duration{}, promised: map[string]time.Time{}}
	large := s.open()
	for range 10 + w.random.IntN(10) {
		s.step()
	}
	large.Submitted, large.Sequence = w.now, uint64(w.names)
	for i := range large.Tasks {
		large.Tasks[i].Since = w.now
	}
	s.lasts[largeApp] = time.Minute
	w.submitApp(large)
	holdThat(w.apps[largeApp] != nil, "the large app is refused")
	for !w.isRunning(largeApp, large.Tasks[0].ID) {
		holdThat(w.now.Sub(large.Submitted) < patience, "L13: the large app starves")
		s.step()
	}
}

// open makes the cluster and the queues, and returns an app that needs all of a node, of a limit or of the cluster.
func (s *stream) open() berth.AppSpec {
	w, nodes := s.world, 1+s.random.IntN(3)
	large := berth.AppSpec{ID: largeApp, Queue: "root.a.x", User: "u1", Priority: pick[int32](w, 0, 0, 1)}
	size, members := s.nodeSize, 1
	if w.oneIn(2) {
		size = pick(w, 1, s.nodeSize)
		members = nodes * s.nodeSize / size
		large.Gang = &berth.GangSpec{Groups: []berth.GroupSpec{{Name: "g0", Min: members, Demand: s.demand(size)}}}
	}
	large.Tasks = w.copies(&large, s.taskOf(&large, size), members)

	leaf := func(name string) queue.Config {
		return queue.Config{Name: name, Order: pick(w, queue.FIFO, queue.Fair)}
	}
	a := queue.Config{Name: "a", Children: []queue.Config{leaf("x"), leaf("y")}}
	limit := resources.MustParseLimit(s.demand(size * members).String())
	for _, q := range []*queue.Config{&a, &a.Children[0]} {
		if w.oneIn(4) {
			q.Max = limit
		}
		if w.oneIn(4) {
			q.Limits = []queue.UserLimit{{Users: []string{"*"}, Max: limit}}
		}
	}
	w.tree = queue.Config{Name: "root", Children: []queue.Config{a, {Name: "b", Children: []queue.Config{leaf("x"), leaf("y")}}, leaf("c")}}
	// Queues that use less go first, and so outrank. The large app's own are busy alone or not at all.
	s.busy = pick(w, []string{"root.a.x"}, []string{"root.a.x"}, []string{"root.a.y"}, []string{"root.b.x", "root.c"}, []string{"root.b.x", "root.b.y", "root.c"},
		leaves)
	if len(s.busy) < len(leaves) && w.oneIn(3) { // where all are busy, its queue may stay above its share
		w.tree.Children[0].Share.Weight, w.tree.Children[0].Children[0].Share.Weight = new(pick(w, 0.1, 1, 5)), new(pick(w, 0.1, 1, 5))
	}
	tree, err := queue.New(w.tree)
	must(err)
	w.config.Queues, w.config.SetFor, w.config.Rank, w.config.ReserveAfter = tree, nil, nil, new(pick(w, 0, 20*time.Second))
	w.s, w.tape = nil, bytes.Buffer{} // the world's first Scheduler had another Config
	w.use(berth.New(w.config))
	clear(w.nodes)
	for i := range nodes + w.random.IntN(2) {
		spec := berth.NodeSpec{Name: "n" + strconv.Itoa(i), Capacity: s.demand(s.nodeSize)}
		w.nodes[spec.Name] = spec
		must(w.s.PutNode(spec))
	}
	w.note("stream of %s in %v on %d nodes of %d", s.resource, s.busy, len(w.nodes), s.nodeSize)
	return large
}

func (s *stream) demand(size int) resources.Vector {
	return resources.MustParse(fmt.Sprintf("%s=%d", s.resource, size))
}

func (s *stream) taskOf(app *berth.AppSpec, size int) berth.TaskSpec {
	task := berth.TaskSpec{Demand: s.demand(size), Since: s.now}
	if app.Gang != nil {
		task.Group = "g0"
	}
	return task
}

func (s *stream) arrive(leaf string) {
	w := s.world
	app := berth.AppSpec{ID: w.name("app"), Queue: leaf, User: pick(w, "u1", "u1", "u2"), Submitted: w.now, Sequence: uint64(w.names)}
	size, members := 1+w.random.IntN(max(s.nodeSize/2, 1)), 1
	if w.oneIn(4) && len(w.nodes)*s.nodeSize > 2*size {
		members = 2
		app.Gang = &berth.GangSpec{Groups: []berth.GroupSpec{{Name: "g0", Min: members, Demand: s.demand(size)}}}
	}
	task, longest := s.taskOf(&app, size), w.config.ReserveFor
	if w.oneIn(s.declaredOneIn) {
		task.RunLimit = time.Duration(1+w.random.IntN(5)) * time.Minute
		longest = task.RunLimit
	}
	s.lasts[app.ID] = pick(w, longest, longest-time.Duration(w.random.Int64N(int64(longest)/2)).Truncate(time.Second))
	app.Tasks = w.copies(&app, task, members)
	w.submitApp(app)
}

// step goes to the next end or wake-up, and has two apps wait in each busy leaf.
func (s *stream) step() {
	w := s.world
	if w.twins == nil || w.oneIn(16) {
		w.makeTwins()
	}
	endOf := func(r placement.RunRecord) time.Time { return r.Started.Add(s.lasts[r.App]) }
	next := w.now.Add(30 * time.Second)
	if wake, ok := w.s.NextWake(); ok && wake.Before(next) {
		next = wake
	}
	for _, r := range w.runs {
		if endOf(r).Before(next) {
			next = endOf(r)
		}
	}
	w.now = next
	for _, r := range sortedValues(w.runs) {
		if !endOf(r).After(w.now) {
			w.end(r, berth.Outcome{})
			if a := w.apps[r.App]; len(a.spec.Tasks) == 0 {
				w.remove(a)
			}
		}
	}
	for _, leaf := range s.busy {
		if s.waitingIn(leaf) < 2 {
			s.arrive(leaf)
		}
	}
	if w.oneIn(20) {
		w.restart()
	}
	w.pass(berth.Options{})
	w.checkCompletePass()
	w.checkUsage()
	s.checkPromises()
}

func (s *stream) waitingIn(leaf string) int {
	return len(slices.DeleteFunc(sortedValues(s.apps), func(a *hostApp) bool {
		return a.spec.Queue != leaf || a.spec.ID == largeApp || len(s.pending(a)) == 0
	}))
}

// checkPromises checks that nothing which backfills, or to which a reservation gives way, delays it.
func (s *stream) checkPromises() {
	for _, a := range sortedValues(s.apps) {
		id := a.spec.ID
		if len(s.pending(a)) == 0 || s.mayBeOutranked(a) {
			delete(s.promised, id)
			continue
		}
		e, err := s.s.Explain(s.now, id)
		must(err)
		i := slices.IndexFunc(e.Reasons, func(r berth.Reason) bool { return r.Kind == berth.Reserved && r.Expected })
		if before, promised := s.promised[id]; promised {
			holdThat(i >= 0 && !s.now.Add(e.Reasons[i].Wait).After(before), "%s was to start by %v, and now: %v", id, before.Sub(epoch), e)
			s.counts["promise kept"]++
		}
		if i >= 0 {
			s.promised[id] = s.now.Add(e.Reasons[i].Wait)
		}
	}
}

// mayBeOutranked reports whether an app's leaf has, or has just had, other work that waits and may outrank it.
func (s *stream) mayBeOutranked(a *hostApp) bool {
	return slices.ContainsFunc(sortedValues(s.apps), func(other *hostApp) bool {
		isNew := slices.ContainsFunc(sortedValues(s.runs), func(r placement.RunRecord) bool { return r.App == other.spec.ID && r.Started.Equal(s.now) })
		isSenior := other.spec.Priority > a.spec.Priority || other.spec.Sequence <= a.spec.Sequence
		return other != a && other.spec.Queue == a.spec.Queue && isSenior && (isNew || len(s.pending(other)) > 0)
	})
}
