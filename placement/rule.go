package placement

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/input"
)

// A Rule says where a task or a group's place may go, by the runs and holds that are there. Unlike a
// [Constraint] it is plain data, which a restart keeps, and the ledger answers it from counts.
//
// Like a constraint, it binds only its own task, and only when that is placed or held for.
type Rule struct {
	Kind RuleKind `json:"kind"`
	// Domain is the label key that divides the nodes. Empty means that each node is a domain.
	Domain string `json:"domain,omitempty"`
	// Match says which runs and holds count, by their labels. They may be of any app, or foreign.
	Match Selector `json:"match"`
	// MaxSkew is for a SpreadRule. Zero means 1.
	MaxSkew int `json:"maxSkew,omitempty"`
}

// A RuleKind says what a [Rule] asks.
type RuleKind string

// The kinds of rule.
const (
	// An ApartRule keeps out of each domain in which anything counts. A node without the label is in no domain, and so is open.
	ApartRule RuleKind = "apart"
	// A SpreadRule keeps out of each domain whose count would then be more than MaxSkew above the least.
	// It sees only the nodes that have the label and that the task's selector and partition admit, cordoned
	// ones too, and goes on no other. Runs that are leaving do not count. An earmark or a reservation
	// counts in its domain, but raises the least count only for the other places of its own gang.
	SpreadRule RuleKind = "spread"
)

// Apart returns the rule that keeps a task out of each domain that has a run or a hold with matching labels.
func Apart(domain string, match Selector) Rule {
	return Rule{Kind: ApartRule, Domain: domain, Match: match}
}

// SpreadOver returns the rule that keeps the counts of matching runs and holds in the domains within maxSkew of each other.
func SpreadOver(domain string, match Selector, maxSkew int) Rule {
	return Rule{Kind: SpreadRule, Domain: domain, Match: match, MaxSkew: maxSkew}
}

// String is how conflicts and explanations call the rule. The wording may change.
func (r Rule) String() string {
	var labels []string
	for _, m := range newFilter("", r.Match).matches {
		labels = append(labels, m.label+"="+strings.Join(m.values, "|"))
	}
	return fmt.Sprintf("%s by %s: %s", r.Kind, cmp.Or(r.Domain, "node"), strings.Join(labels, ", "))
}

// maxRules bounds those of one task or group, each of which is asked about every node that is tried.
const maxRules = 256

func checkRuleLimits(rules []Rule) error {
	err := input.Count("rules", len(rules), maxRules)
	for i := 0; err == nil && i < len(rules); i++ {
		err = cmp.Or(input.Text("a rule's domain", rules[i].Domain), input.Map("labels that a rule matches", rules[i].Match, input.Texts))
	}
	return err
}

func (r *Rule) check() error {
	switch {
	case r.Kind != ApartRule && r.Kind != SpreadRule:
		return invalid("a rule is of the kind %s, and must be %q or %q", input.Quote(string(r.Kind)), ApartRule, SpreadRule)
	case len(r.Match) == 0:
		return invalid("a rule matches no label")
	case r.MaxSkew < 0:
		return invalid("a rule's MaxSkew is negative")
	case r.MaxSkew > 0 && r.Kind == ApartRule:
		return invalid("a rule that keeps apart has a MaxSkew")
	}
	for _, m := range newFilter("", r.Match).matches {
		if len(m.values) == 0 {
			return invalid("a rule lists no value of the label %s", input.Quote(m.label))
		}
	}
	return nil
}

func cloneRules(rules []Rule) (clones []Rule) {
	for _, r := range rules {
		f := newFilter("", r.Match)
		r.Match = f.selector()
		clones = append(clones, r)
	}
	return clones
}

// ruled is the rules of a shape, with what else their answers depend on.
type ruled struct {
	rules []Rule
	// labels are those of a task or a group that has the shape. All that matters is which of the rules they match.
	labels map[string]string
	// gang is the id of the app, if the shape is that of a gang's member or place.
	gang string
}

// gangFor returns the gang whose earmarks and reservations raise a rule's least count, if any.
func (r *ruled) gangFor(rule *Rule) string {
	if rule.Kind == SpreadRule {
		return r.gang
	}
	return ""
}

func (r *ruled) appendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(r.rules)))
	for i := range r.rules {
		rule := &r.rules[i]
		match := newFilter("", rule.Match)
		for _, text := range [...]string{string(rule.Kind), rule.Domain, match.key, r.gangFor(rule)} {
			key = appendText(key, text)
		}
		key = append(binary.AppendUvarint(key, uint64(rule.MaxSkew)), byte(r.ownCount(&match)))
	}
	return key
}

// ownCount returns what a run or a hold of the shape would add to a count.
func (r *ruled) ownCount(match *filter) int {
	if match.accepts(r.labels) {
		return 1
	}
	return 0
}

// bindRules gives a new shape a constraint for each of its rules, so that all which applies constraints applies them too.
func (l *Ledger) bindRules(shape *Shape, r ruled) {
	if len(r.rules) == 0 {
		return
	}
	shape.ruled = ruled{cloneRules(r.rules), r.labels, r.gang}
	for i := range r.rules {
		rule := &r.rules[i]
		match, nodes := newFilter("", rule.Match), &shape.filter
		if rule.Kind == ApartRule {
			nodes = nil
		}
		t := l.internTally(match, r.gangFor(rule), rule.Domain, nodes)
		c := Constraint{Key: rule.String(), Domain: rule.Domain, Allows: t.isEmptyAround}
		switch {
		case rule.Kind == SpreadRule:
			lead := max(rule.MaxSkew, 1) - r.ownCount(&match)
			c.Scope, c.Allows = ScopeCluster, func(n NodeState) bool { return t.leadsByAtMost(lead, n) }
		case rule.Domain != "":
			c.Scope = ScopeDomain
		}
		shape.tallies, shape.constraints = append(shape.tallies, t), append(shape.constraints, c)
	}
}
