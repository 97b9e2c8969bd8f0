package queuefile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/queueyaml"
	"github.com/berth-scheduler/berth/queue"
)

// ErrRejected is wrapped by every error of [Admission.Admit].
var ErrRejected = errors.New("no queue admits the app")

// Request is what admission knows of an app.
type Request struct {
	User       string
	UserGroups []string
	Queue      string            // the queue that the app asks for, if any: a name or a whole path
	Tags       map[string]string // for tag rules, such as "namespace"; keys match in any case
}

// Admission holds the placement rules and ACLs of one partition. It is
// immutable and safe for use by any number of goroutines.
type Admission struct {
	tree  *queue.Tree
	rules []*rule
	acls  map[string][]queueyaml.ACL
}

func newAdmission(tree *queue.Tree, rules []writtenRule, acls map[string][]queueyaml.ACL) *Admission {
	a := &Admission{tree: tree, acls: acls}
	for _, r := range rules {
		r.checkFixed(tree)
		a.rules = append(a.rules, r.rule)
	}
	if len(rules) == 0 {
		a.rules = []*rule{{kind: providedRule}}
	}
	return a
}

// Admit returns the leaf for an app: the result of the first rule that yields
// one which the user may use, or else root.default if that is configured and
// open to the user. The error says why each rule was passed over.
func (a *Admission) Admit(app Request) (*queue.Queue, error) {
	var reasons []string
	for i, r := range a.rules {
		leaf, why := a.try(r, app)
		if why == nil {
			return leaf, nil
		}
		if errors.Is(why, queue.ErrInvalid) {
			return nil, fmt.Errorf("%w: rule %d (%s): %w", ErrRejected, i+1, r.kind, why)
		}
		reasons = append(reasons, fmt.Sprintf("rule %d (%s): %v", i+1, r.kind, why))
	}
	leaf, why := a.try(&rule{kind: fixedRule, value: "root.default"}, app)
	if why != nil {
		return nil, fmt.Errorf("%w: %s; last resort: %s", ErrRejected, strings.Join(reasons, "; "), why.Error())
	}
	return leaf, nil
}

// MaySubmit reports whether an ACL of the queue with this path, or of an
// ancestor, admits the user. The queue itself need not be configured.
func (a *Admission) MaySubmit(path, user string, groups []string) bool {
	if path = strings.ToLower(path); !isAbsolute(path) {
		return false
	}
	for q := deepest(a.tree, path); q != nil; q = q.Parent() {
		if slices.ContainsFunc(a.acls[q.Path()], func(list queueyaml.ACL) bool { return list.Admits(user, groups) }) {
			return true
		}
	}
	return false
}

// try returns a rule's leaf, or why there is none. A reason that wraps
// queue.ErrInvalid rejects the app; any other passes the rule over.
func (a *Admission) try(r *rule, app Request) (*queue.Queue, error) {
	path, err := a.resolve(r, app)
	if err != nil {
		return nil, err
	}
	if !a.MaySubmit(path, app.User, app.UserGroups) {
		return nil, fmt.Errorf("no ACL lets user %.80q submit to %.200q", app.User, path)
	}
	return a.tree.Leaf(path)
}

// resolve returns the path that a rule yields, which exists unless the rule creates.
func (a *Admission) resolve(r *rule, app Request) (string, error) {
	if !r.filter.passes(app.User, app.UserGroups) {
		return "", fmt.Errorf("its filter refuses user %.80q", app.User)
	}
	path := strings.ToLower(r.input(app))
	if path == "" {
		return "", errors.New("the app gives it no name")
	}
	// A user's name is never a path, so that nobody chooses a queue by being called root.x.
	absolute := r.kind != userRule && isAbsolute(path) && (path != queueyaml.RootName || r.kind == fixedRule)
	if !absolute && r.kind != fixedRule {
		path = strings.ReplaceAll(path, ".", "_dot_")
	}
	if err := checkNames(path); err != nil {
		return "", err
	}
	if !absolute {
		parent, err := a.resolveParent(r.parent, app)
		if err != nil {
			return "", err
		}
		path = parent + "." + path
	}
	if _, ok := a.tree.Lookup(path); !ok && !r.create {
		return "", &queue.Error{Queue: path, Err: queue.ErrUnknown}
	}
	return path, nil
}

func (a *Admission) resolveParent(r *rule, app Request) (string, error) {
	if r == nil {
		return queueyaml.RootName, nil
	}
	path, err := a.resolve(r, app)
	if err != nil {
		return "", fmt.Errorf("parent rule (%s): %w", r.kind, err)
	}
	if q := deepest(a.tree, path); q.IsLeaf() {
		return "", fmt.Errorf("%w parent: %q is a leaf", queue.ErrInvalid, q.Path())
	}
	return path, nil
}

// input returns the name or path that a rule starts from.
func (r *rule) input(app Request) string {
	switch r.kind {
	case providedRule:
		return app.Queue
	case userRule:
		return app.User
	case fixedRule:
		return r.value
	}
	if value, ok := app.Tags[r.value]; ok {
		return value
	}
	for _, key := range slices.Sorted(maps.Keys(app.Tags)) {
		if strings.EqualFold(key, r.value) {
			return app.Tags[key]
		}
	}
	return ""
}

func checkNames(path string) error {
	for name := range strings.SplitSeq(path, ".") {
		if err := queueyaml.CheckName(name); err != nil {
			return err
		}
	}
	return nil
}
