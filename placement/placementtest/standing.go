package placementtest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// submitStanding adds two apps of a kind, which the history's own steps leave alone. One has
// a task of each kind. The other is a gang with a place for each, whose members have not come.
func (h *history) submitStanding(kind int) (plain, gang *placement.App, err error) {
	var tasks []placement.TaskSpec
	var groups []placement.GroupSpec
	for i, spec := range h.options.Tasks {
		spec.ID, spec.Group = fmt.Sprint(cmp.Or(spec.ID, "task"), "-", i), ""
		tasks, groups = append(tasks, spec), append(groups, groupFor(spec.ID, spec))
	}
	name := fmt.Sprint(cmp.Or(h.options.Apps[kind].ID, "app"), "-", kind)
	if plain, err = h.submitApp(kind, name+"-tasks", tasks, nil); err != nil {
		return nil, nil, err
	}
	gang, err = h.submitApp(kind, name+"-gang", nil, groups)
	h.Snapshot = h.ledger.Snapshot()
	return plain, gang, err
}

// stir takes a step in which one of an app's tasks starts or ends. The history's own apps have only one.
func (h *history) stir(app *placement.App) error {
	h.state = &state{step: h.step, before: h.state}
	defer func() { h.Snapshot = h.ledger.Snapshot() }()
	v := h.ledger.View()
	task := pick(h.random, slices.Collect(v.Tasks(app)))
	name := app.ID() + "/" + task.ID()
	if run := v.RunOf(task); run != nil {
		h.note(run.Node().Name(), "%q on %q ends, and waits again", name, run.Node().Name())
		_, err := h.ledger.End(run.ID(), placement.Outcome{Retry: true})
		return err
	}
	if node := h.seat(name, "run", func(d *placement.Draft, n *placement.Node) error { return d.Place(task, n) }); node == "" {
		h.note("", "%q finds no room", name)
	}
	return nil
}
