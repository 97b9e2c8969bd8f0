package placementtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// A state is the ledger after one step. A step changes at most one node, so
// that what else changes with it shows what a plug-in looks at.
type state struct {
	*placement.Snapshot
	step     int
	happened string
	node     string // the one that changed, if any
	before   *state
}

// A history takes a ledger through random steps.
type history struct {
	*state
	options Options
	random  *rand.Rand
	ledger  *placement.Ledger
	shapes  []*placement.Shape
	work    []work // what can be ended
}

// work is an app with one task or one group, or a foreign run.
type work struct {
	id, node string
	foreign  bool
}

func newHistory(options Options) (*history, error) {
	h := &history{options: options, random: rand.New(rand.NewPCG(options.Seed, 0))}
	h.ledger = placement.NewLedger(placement.Config{Queues: options.Queues})
	if options.Steps < 0 {
		return nil, fmt.Errorf("%w: Steps is negative", placement.ErrInvalid)
	}
	for _, spec := range options.Nodes {
		if err := h.ledger.PutNode(spec); err != nil {
			return nil, err
		}
	}
	h.state = &state{happened: "the nodes have joined"}
	// These tasks wait for ever, which keeps their shapes alive in every state.
	for i, spec := range options.Tasks {
		need, err := h.submit(fmt.Sprint("shape-", i), spec)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(h.shapes, need.Shape()) {
			h.shapes = append(h.shapes, need.Shape())
		}
	}
	h.Snapshot = h.ledger.Snapshot()
	return h, nil
}

func (s *state) now() time.Time {
	return time.Date(2030, time.January, 1, 0, s.step, 0, 0, time.UTC)
}

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

// advance takes one step. The load comes in waves, since many rules change their answer only in a nearly empty cluster.
func (h *history) advance() error {
	h.state = &state{step: h.step + 1, before: h.state}
	ending := 15
	if h.step%100 >= 55 {
		ending = 80
	}
	var err error
	switch roll := h.random.IntN(100); {
	case roll >= 88:
		err = h.changeNode()
	case roll >= 82 && len(h.work) > 0:
		err = h.evict()
	case roll < ending && len(h.work) > 0:
		err = h.end()
	default:
		err = h.arrive()
	}
	h.Snapshot = h.ledger.Snapshot()
	return err
}

func (h *history) note(node, format string, args ...any) {
	h.node, h.happened = node, fmt.Sprintf(format, args...)
}

func (h *history) changeNode() error {
	spec := pick(h.random, h.options.Nodes)
	name := spec.Name
	n, present := h.ledger.View().Node(name)
	switch roll := h.random.IntN(3); {
	case !present || n.Node().Cordoned() != spec.Cordoned:
		h.note(name, "node %q is put as at first", name)
	case roll == 0:
		h.note(name, "node %q is removed", name)
		return h.ledger.RemoveNode(name)
	case roll == 1:
		spec = n.Node().Spec()
		spec.Cordoned = !spec.Cordoned
		h.note(name, "node %q gets Cordoned: %t", name, spec.Cordoned)
	default:
		spec = pick(h.random, h.options.Nodes)
		h.note(name, "node %q gets the spec of %q", name, spec.Name)
		spec.Name = name
	}
	return h.ledger.PutNode(spec)
}

func (h *history) evict() error {
	for _, i := range h.random.Perm(len(h.work)) {
		w, v := h.work[i], h.ledger.View()
		for run := range v.Runs(v.App(w.id)) {
			eviction := placement.Eviction{For: "shape-0", Ground: placement.Reclaim, Deadline: h.now().Add(time.Minute)}
			if h.ledger.Update(h.now(), func(d *placement.Draft) error { return d.Evict(run, eviction) }) == nil {
				h.note(w.node, "%q on %q is evicted", w.id, w.node)
				return nil
			}
		}
	}
	return h.arrive()
}

func (h *history) end() error {
	i := h.random.IntN(len(h.work))
	w := h.work[i]
	h.work = slices.Delete(h.work, i, i+1)
	if h.note(w.node, "%q on %q ends", w.id, w.node); w.node == "" {
		h.note("", "%q, which waits, is removed", w.id)
	}
	if w.foreign {
		h.ledger.RemoveForeign(w.id)
		return nil
	}
	return h.ledger.RemoveApp(w.id)
}

// arrive adds a run, a hold, a foreign run or a task that waits.
func (h *history) arrive() error {
	spec := pick(h.random, h.options.Tasks)
	w := work{id: fmt.Sprint(cmp.Or(spec.ID, "task"), "-step", h.step)}
	var err error
	switch roll := h.random.IntN(12); roll {
	case 0:
		w.node, w.foreign = pick(h.random, h.options.Nodes).Name, true
		h.note(w.node, "the foreign run %q appears on %q", w.id, w.node)
		err = h.ledger.PutForeign(placement.ForeignSpec{ID: w.id, Node: w.node, Demand: spec.Demand, Labels: spec.Labels, Value: spec.Value})
	case 1:
		h.note("", "%q arrives and waits", w.id)
		_, err = h.submit(w.id, spec)
	case 2, 3, 4:
		kind := pick(h.random, []placement.HoldKind{placement.Placeholder, placement.Earmark, placement.Reservation})
		w.node, err = h.hold(w.id, spec, kind)
	default:
		w.node, err = h.start(w.id, spec)
	}
	h.work = append(h.work, w)
	return err
}

func (h *history) start(id string, spec placement.TaskSpec) (node string, err error) {
	need, err := h.submit(id, spec)
	if err != nil {
		return "", err
	}
	return h.seat(id, "run", func(d *placement.Draft, n *placement.Node) error { return d.Place(need.Task, n) }), nil
}

func (h *history) hold(id string, spec placement.TaskSpec, kind placement.HoldKind) (node string, err error) {
	submit := h.submit
	if kind == placement.Placeholder {
		submit = h.submitGang
	}
	need, err := submit(id, spec)
	if err != nil {
		return "", err
	}
	return h.seat(id, kind.String(), func(d *placement.Draft, n *placement.Node) error {
		_, err := d.Hold(placement.HoldSpec{Kind: kind, Need: need, Node: n, Deadline: h.now().Add(time.Hour)})
		return err
	}), nil
}

// seat returns a random node on which put succeeded, if there is one.
func (h *history) seat(id, what string, put func(*placement.Draft, *placement.Node) error) (node string) {
	h.note("", "%q arrives and waits", id)
	nodes := slices.Collect(h.ledger.View().Nodes())
	for _, i := range h.random.Perm(len(nodes)) {
		n := nodes[i].Node()
		if h.ledger.Update(h.now(), func(d *placement.Draft) error { return put(d, n) }) == nil {
			h.note(n.Name(), "%q gets its %s on %q", id, what, n.Name())
			break
		}
	}
	return h.node
}

// submit adds an app with one task.
func (h *history) submit(id string, spec placement.TaskSpec) (placement.Need, error) {
	spec.ID, spec.Group = cmp.Or(spec.ID, "task"), ""
	_, err := h.submitApp(h.nextKind(), id, []placement.TaskSpec{spec}, nil)
	return placement.Need{Task: h.ledger.Task(id, spec.ID)}, err
}

// submitGang adds a gang with one place for a task that has not come.
func (h *history) submitGang(id string, spec placement.TaskSpec) (need placement.Need, err error) {
	app, err := h.submitApp(h.nextKind(), id, nil, []placement.GroupSpec{groupFor("group", spec)})
	if err != nil {
		return need, err
	}
	return placement.Need{Group: slices.Collect(app.Groups())[0]}, nil
}

func groupFor(name string, spec placement.TaskSpec) placement.GroupSpec {
	return placement.GroupSpec{Name: name, Min: 1, Demand: spec.Demand, Selector: spec.Selector, Partition: spec.Partition,
		Constraints: spec.Constraints, Rules: spec.Rules, Labels: spec.Labels, Value: spec.Value}
}

// nextKind takes the kinds of app in turn.
func (h *history) nextKind() int { return h.step % len(h.options.Apps) }

// submitApp adds an app of a kind, which is a gang if it has groups.
func (h *history) submitApp(kind int, id string, tasks []placement.TaskSpec, groups []placement.GroupSpec) (*placement.App, error) {
	spec := h.options.Apps[kind]
	gang := *cmp.Or(spec.Gang, new(placement.GangSpec))
	spec.ID, spec.Tasks, spec.Gang, gang.Groups = id, tasks, nil, groups
	if len(groups) > 0 {
		spec.Gang = &gang
	}
	return h.ledger.Submit(h.now(), spec)
}
