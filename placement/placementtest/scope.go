package placementtest

import (
	"fmt"
	"iter"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// allowed is the set of the nodes that a constraint allows.
type allowed struct{ placement.Constraint }

func (a allowed) Candidates(v placement.View, _ *placement.Shape) iter.Seq[*placement.Node] {
	return func(yield func(*placement.Node) bool) {
		for n := range v.Nodes() {
			if a.Allows(n) && !yield(n.Node()) {
				return
			}
		}
	}
}

// A scopeWatch compares a constraint's answers before and after each step.
type scopeWatch struct {
	trial *trial
	// What has been seen: each answer, a scope beyond the node, and an answer that another node has changed.
	yes, no, wide, reached bool
}

func (w *scopeWatch) inspect(q *question, veteran placement.Set) {
	rule := veteran.(allowed).Constraint
	w.wide = rule.Scope == placement.ScopeDomain || rule.Scope == placement.ScopeCluster
	if q.before == nil {
		return
	}
	earlier := &question{state: q.before, assume: q.assume}
	was, is := earlier.ask(w.trial.newSet(), earlier.View()), q.ask(w.trial.newSet(), q.View())
	for state := range q.View().Nodes() {
		name := state.Node().Name()
		allows := slices.Contains(is, name)
		w.yes, w.no = w.yes || allows, w.no || !allows
		if name == q.node || allows == slices.Contains(was, name) {
			continue
		}
		if !inScope(rule, state.Node(), q.state) {
			w.trial.requireDeterminism(earlier)
			w.trial.differs(q, "looks beyond its scope", fmt.Sprintf("its answer for %q became %t, though %s", name, allows, unchanged(rule)))
		}
		w.reached = true
	}
}

// inScope reports whether a step that left a node alone may change a constraint's answer for it.
func inScope(rule placement.Constraint, n *placement.Node, after *state) bool {
	if rule.Scope != placement.ScopeDomain {
		return rule.Scope == placement.ScopeCluster && after.node != ""
	}
	domain, labelled := n.Label(rule.Domain)
	return labelled && slices.ContainsFunc([]*state{after.before, after}, func(s *state) bool {
		changed, present := s.View().Node(after.node)
		if !present {
			return false
		}
		value, ok := changed.Node().Label(rule.Domain)
		return ok && value == domain
	})
}

func unchanged(rule placement.Constraint) string {
	switch rule.Scope {
	case placement.ScopeDomain:
		return fmt.Sprintf("no node with its value of %q has changed", rule.Domain)
	case placement.ScopeCluster:
		return "no node has changed"
	default:
		return "that node has not changed"
	}
}

func (w *scopeWatch) vacuity() error {
	switch {
	case !w.no:
		return vacuous("the constraint allowed every node")
	case !w.yes:
		return vacuous("the constraint allowed no node")
	case w.wide && !w.reached:
		return vacuous("no change to one node changed the constraint's answer for another; perhaps ScopeNode is enough")
	}
	return nil
}
