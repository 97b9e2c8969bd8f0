package placement

import (
	"github.com/berth-scheduler/berth/internal/enum"
	"github.com/berth-scheduler/berth/internal/input"
)

// A Constraint is a user's rule on where a shape may go. Drafts, commits,
// preemption and explanations all apply it. A rule that differs from app to app
// closes over what it needs to know, and has that in its Key.
//
// JSON keeps all but Allows. A constraint without that is refused, so that none
// is lost unnoticed: see [Facts.Constraints].
type Constraint struct {
	// Key is equal for constraints that are equal, so that their tasks share a shape.
	Key string `json:"key"`
	// Name is how conflicts and explanations call the constraint. Empty means Key.
	Name string `json:"name,omitempty"`
	// Scope says what Allows looks at, and so which changes call for another try.
	Scope Scope `json:"scope,omitempty"`
	// Domain is the label key, for ScopeDomain.
	Domain string `json:"domain,omitempty"`
	// Allows must depend only on what Scope declares, must not keep its
	// argument, and is called from every goroutine that proposes.
	Allows func(NodeState) bool `json:"-"`
}

func (c *Constraint) check() error {
	switch {
	case c.Key == "":
		return invalid("a constraint has no key")
	case c.Allows == nil:
		return invalid("constraint %s has no Allows function", input.Quote(c.Key))
	case c.Scope > ScopeOutside:
		return invalid("constraint %s has an unknown scope", input.Quote(c.Key))
	case c.Scope == ScopeDomain && c.Domain == "":
		return invalid("constraint %s names no domain label", input.Quote(c.Key))
	}
	return nil
}

// same reports whether two constraints agree in all that is stored of them.
func (c *Constraint) same(other *Constraint) bool {
	return c.Key == other.Key && c.Name == other.Name && c.Scope == other.Scope && c.Domain == other.Domain
}

// A Scope is what a [Constraint] looks at.
type Scope uint8

// The scopes.
const (
	// ScopeNode is the node with its runs and holds.
	ScopeNode Scope = iota
	// ScopeDomain is all nodes that share the node's value of one label.
	ScopeDomain
	// ScopeCluster is all nodes.
	ScopeCluster
	// ScopeOutside is the node and something that the ledger does not know. The host says when to try again.
	ScopeOutside
)

var scopeNames = [...]string{ScopeNode: "node", ScopeDomain: "domain", ScopeCluster: "cluster", ScopeOutside: "outside"}

func (s Scope) String() string { return enum.String(scopeNames[:], s) }

// MarshalText writes a name that will not change.
func (s Scope) MarshalText() ([]byte, error) { return enum.Marshal(scopeNames[:], s) }

// UnmarshalText reads what MarshalText wrote.
func (s *Scope) UnmarshalText(text []byte) error {
	return enum.Unmarshal(scopeNames[:], text, s, ErrUnknown)
}
