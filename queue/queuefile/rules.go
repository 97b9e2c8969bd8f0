package queuefile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/queueyaml"
	"github.com/berth-scheduler/berth/internal/yamlin"
	"github.com/berth-scheduler/berth/queue"
)

// The kinds of placement rule.
const (
	providedRule = "provided"
	userRule     = "user"
	fixedRule    = "fixed"
	tagRule      = "tag"
)

const (
	maxRules        = 1000
	maxPatternBytes = 16 << 10 // in a whole file, since a short pattern can compile to a long program
)

type rule struct {
	kind   string
	value  string // in lower case: a fixed rule's path, or a tag rule's tag
	create bool
	parent *rule
	filter filter
}

// A writtenRule is a rule with the place for its errors.
type writtenRule struct {
	*rule
	at yamlin.Value
}

func readRules(fr *fileReader, list yamlin.Value) []writtenRule {
	var rules []writtenRule
	for i, item := range list.List() {
		if i == maxRules {
			item.Failf("%w: more than %d rules", yamlin.ErrTooLarge, maxRules)
			break
		}
		rules = append(rules, writtenRule{readRule(fr, item), item})
	}
	return rules
}

func readRule(fr *fileReader, v yamlin.Value) *rule {
	f := v.Fields("name", "create", "value", "parent", "filter")
	r := &rule{
		kind:   f.Require("name").OneOf(providedRule, userRule, fixedRule, tagRule),
		create: f.Get("create").Bool(),
		filter: readFilter(fr, f.Get("filter")),
	}
	if r.kind == fixedRule || r.kind == tagRule {
		if r.value = strings.ToLower(f.Get("value").Text()); r.value == "" {
			f.Get("value").Failf("a %s rule needs one", r.kind)
		}
	} else {
		fr.Ignore(f.Get("value"), "only fixed and tag rules have a value")
	}
	if parent := f.Get("parent"); !parent.IsNull() {
		r.parent = readRule(fr, parent)
		if r.kind == fixedRule && isAbsolute(r.value) {
			if r.parent.hasFilter() {
				parent.Failf("its filter would not apply, since the rule's value is a whole path; move the filter to the rule")
			}
			fr.Ignore(parent, "the rule's value is a whole path")
			r.parent = nil
		}
	}
	return r
}

// hasFilter reports whether the rule or one of its parents turns anyone away.
func (r *rule) hasFilter() bool {
	return r != nil && (r.filter.deny || r.filter.namesAnyone() || r.parent.hasFilter())
}

func isAbsolute(path string) bool {
	return path == queueyaml.RootName || strings.HasPrefix(path, queueyaml.RootName+".")
}

// prefix returns the path that every result of the rule lies at or beneath,
// and whether it is the only result.
func (r *rule) prefix() (path string, exact bool) {
	switch {
	case r == nil, r.kind == fixedRule && r.value == queueyaml.RootName:
		return queueyaml.RootName, true
	case r.kind == providedRule, r.kind == tagRule:
		return queueyaml.RootName, false // the app may give a whole path
	case r.kind == fixedRule && isAbsolute(r.value):
		return r.value, true
	}
	path, exact = r.parent.prefix()
	if r.kind == fixedRule && exact {
		return path + "." + r.value, true
	}
	return path, false
}

// allowCreation adds empty templates where a rule may create queues and no
// template reaches. It reports whether any rule creates.
func allowCreation(root *queue.Config, rules []writtenRule) (creates bool) {
	var prefixes []string
	for _, r := range rules {
		if r.create {
			prefix, _ := r.prefix()
			prefixes = append(prefixes, prefix)
		}
	}
	slices.Sort(prefixes) // ancestors first
	for _, prefix := range slices.Compact(prefixes) {
		c := root
		for _, name := range strings.Split(prefix, ".")[1:] {
			i := slices.IndexFunc(c.Children, func(child queue.Config) bool { return child.Name == name })
			if i < 0 || c.Template != nil {
				break
			}
			c = &c.Children[i]
		}
		if c.Template == nil && (c == root || c.Parent || len(c.Children) > 0) {
			c.Template = new(queue.Config)
		}
	}
	return len(prefixes) > 0
}

// checkFixed refuses a rule whose fixed paths could never work.
func (w writtenRule) checkFixed(tree *queue.Tree) {
	for r := w.rule; r != nil; r = r.parent {
		if r.kind != fixedRule {
			continue
		}
		if err := checkNames(r.value); err != nil {
			w.at.Failf("fixed rule: %w", err)
		}
		path, exact := r.prefix()
		if !exact {
			continue
		}
		wantLeaf := r == w.rule
		switch q := deepest(tree, path); {
		case q.Path() == path && wantLeaf && !q.IsLeaf():
			w.at.Failf("fixed rule: %.200q is a parent, and apps run only in leaves", path)
		case q.IsLeaf() && (q.Path() != path || !wantLeaf):
			w.at.Failf("fixed rule: %.200q is a leaf, so nothing can go beneath it; give it parent: true", q.Path())
		case q.Path() != path && !r.create:
			w.at.Failf("fixed rule: there is no queue %.200q, and the rule lacks create: true", path)
		}
	}
}

// deepest returns the configured queue with this path, or else its nearest ancestor.
func deepest(tree *queue.Tree, path string) *queue.Queue {
	q := tree.Root()
	for end := len(queueyaml.RootName) + 1; end <= len(path); end++ {
		if end == len(path) || path[end] == '.' {
			next, ok := tree.Lookup(path[:end])
			if !ok {
				break
			}
			q = next
		}
	}
	return q
}

// A filter says whom a rule is for. The zero filter lets everyone pass.
type filter struct {
	deny          bool
	users, groups names
}

// names is a list, or one pattern.
type names struct {
	list    []string
	pattern *regexp.Regexp
}

func readFilter(fr *fileReader, v yamlin.Value) filter {
	f := v.Fields("type", "users", "groups")
	deny := f.Get("type").Text() != "" && f.Get("type").OneOf("allow", "deny") == "deny"
	return filter{deny: deny, users: readNames(fr, f.Get("users"), deny), groups: readNames(fr, f.Get("groups"), deny)}
}

func readNames(fr *fileReader, v yamlin.Value, denied bool) names {
	n := names{list: v.Texts()}
	if len(n.list) != 1 || !strings.ContainsAny(n.list[0], `^$*+?()[{}|`) {
		if denied {
			checkDenied(v)
		}
		return n
	}
	if fr.patternBytes += len(n.list[0]); fr.patternBytes > maxPatternBytes {
		v.Failf("%w: more than %d bytes of patterns", yamlin.ErrTooLarge, maxPatternBytes)
		return n
	}
	var err error
	if n.pattern, err = regexp.Compile(n.list[0]); err != nil {
		v.Failf("one name with special characters is a regular expression: %w", err)
	}
	return n
}

func (n names) match(name string) bool {
	if n.pattern != nil {
		return n.pattern.MatchString(name)
	}
	return slices.Contains(n.list, name)
}

func (f filter) namesAnyone() bool { return len(f.users.list)+len(f.groups.list) > 0 }

func (f filter) passes(user string, groups []string) bool {
	everyone := !f.namesAnyone()
	return f.deny != (everyone || f.users.match(user) || slices.ContainsFunc(groups, f.groups.match))
}
