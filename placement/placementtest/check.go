package placementtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// ErrVacuous is wrapped by the error of a check that found no fault, but never
// saw the plug-in at work. Give it nodes and tasks that the plug-in tells apart.
var ErrVacuous = errors.New("placementtest: the check was vacuous")

func vacuous(why string) error { return fmt.Errorf("%w: %s", ErrVacuous, why) }

func nilFunction() error {
	return fmt.Errorf("placementtest: %w: the function is nil", placement.ErrInvalid)
}

// validate asks the library whether it would take a plug-in.
func validate(plugIn placement.Set) error {
	switch p := plugIn.(type) {
	case indexed:
		return placement.Validate(p.Set)
	case allowed:
		task := placement.TaskSpec{ID: "task", Constraints: []placement.Constraint{p.Constraint}}
		_, err := placement.NewLedger(placement.Config{}).Submit(time.Time{}, placement.AppSpec{ID: "app", Tasks: []placement.TaskSpec{task}})
		return err
	}
	return placement.Validate(plugIn)
}

// CheckSet returns the first fault that it finds in a set. Beside the rules for
// every plug-in, a set must offer only nodes that the view has, come to an end,
// and stop when yield returns false. The check is vacuous if it never offers a node.
func CheckSet(newSet func() placement.Set, options Options) error {
	if newSet == nil {
		return nilFunction()
	}
	offered := false
	t := trial{subject: subject{"set", options.withDefaults()}, newSet: newSet}
	t.inspect = func(q *question, _ placement.Set) { offered = offered || len(q.answer) > 0 }
	if err := t.run(); err != nil || offered {
		return err
	}
	return vacuous("the set never offered a node")
}

// An indexed order is one that is asked through a set.
type indexed struct {
	placement.Set
	order placement.Order
}

// CheckOrder returns the first fault that it finds in an order. Beside the
// rules for every plug-in, a score must depend on nothing but its node and
// shape, even if the order learns. The check is vacuous if the order always
// agrees with [placement.FirstFit], as it does when all scores are equal.
func CheckOrder(newOrder func() placement.Order, options Options) error {
	if newOrder == nil {
		return nilFunction()
	}
	options = options.withDefaults()
	options.Tasks = withoutSelectorsToo(options.Tasks)
	t := trial{subject: subject{"order", options}}
	t.newSet = func() placement.Set {
		order := newOrder()
		return indexed{placement.AllNodes(order), order}
	}
	ranked, firstFit := false, placement.AllNodes(placement.FirstFit())
	t.inspect = func(q *question, veteran placement.Set) {
		afresh := q.ask(placement.AllNodes(veteran.(indexed).order), q.View())
		if !slices.Equal(q.answer, afresh) {
			t.differs(q, "has a score that depends on more than its node",
				shown("by the scores that were kept", q.answer), shown("with every node scored again", afresh))
		}
		ranked = ranked || !slices.Equal(q.answer, q.ask(firstFit, q.View()))
	}
	if err := t.run(); err != nil || ranked {
		return err
	}
	return vacuous("the order never differed from FirstFit")
}

// withoutSelectorsToo adds tasks for which scores are kept. They are not where a selector admits only a few nodes.
func withoutSelectorsToo(tasks []placement.TaskSpec) []placement.TaskSpec {
	all := slices.Clone(tasks)
	for _, task := range tasks {
		if len(task.Selector) > 0 {
			task.Selector = nil
			all = append(all, task)
		}
	}
	return all
}

// CheckConstraint returns the first fault that it finds in a constraint. Beside
// the rules for every plug-in, its answer for a node must change only with what
// its scope declares. What is outside the ledger must hold still meanwhile.
//
// The check is vacuous if the constraint always gives the same answer, or if it
// declares a domain or the cluster and no other node ever matters to it.
func CheckConstraint(newConstraint func() placement.Constraint, options Options) error {
	if newConstraint == nil {
		return nilFunction()
	}
	options.Learns = false
	t := trial{subject: subject{"constraint", options.withDefaults()}, shapeless: true}
	t.newSet = func() placement.Set { return allowed{newConstraint()} }
	watch := scopeWatch{trial: &t}
	t.inspect = watch.inspect
	return cmp.Or(t.run(), watch.vacuity())
}
