package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/enum"
)

// Locality is a task's preference for nodes and their racks.
type Locality struct {
	Nodes []string `json:"nodes"`
	// RackLabel is the label key that says which rack a node is in. Empty means "rack".
	RackLabel string `json:"rackLabel,omitempty"`
	// The task takes only its Nodes for NodeWait, then also their racks for RackWait, and then any node.
	NodeWait time.Duration `json:"nodeWait,omitempty"`
	RackWait time.Duration `json:"rackWait,omitempty"`
}

// A Nearness is how close a node is to those that a task prefers.
type Nearness uint8

// The degrees of nearness, closest first.
const (
	OnNode Nearness = iota
	InRack
	Anywhere
)

var nearnessNames = [...]string{OnNode: "node", InRack: "rack", Anywhere: "anywhere"}

func (n Nearness) String() string { return enum.String(nearnessNames[:], n) }

// MarshalText writes a name that will not change.
func (n Nearness) MarshalText() ([]byte, error) { return enum.Marshal(nearnessNames[:], n) }

// UnmarshalText reads what MarshalText wrote.
func (n *Nearness) UnmarshalText(text []byte) error {
	return enum.Unmarshal(nearnessNames[:], text, n, ErrUnknown)
}

func (l *Locality) clone() *Locality {
	if l == nil || len(l.Nodes) == 0 {
		return nil
	}
	c := *l
	c.Nodes, c.RackLabel = slices.Clone(l.Nodes), cmp.Or(l.RackLabel, "rack")
	return &c
}

// Accepts returns how far a task that has waited so long will go, and how much longer until it goes further.
func (l *Locality) Accepts(waited time.Duration) (_ Nearness, remaining time.Duration) {
	waited = max(waited, 0)
	switch {
	case waited < l.NodeWait:
		return OnNode, l.NodeWait - waited
	case waited-l.NodeWait < l.RackWait:
		return InRack, l.RackWait - (waited - l.NodeWait)
	}
	return Anywhere, 0
}

// Narrow returns the part of a set that is near enough, nearest first.
func (l *Locality) Narrow(v View, set Set, furthest Nearness) Set {
	sets := []Set{Among(set, l.Nodes...)}
	if racks := l.racks(v); furthest >= InRack && len(racks) > 0 {
		sets = append(sets, Matching(set, Selector{cmp.Or(l.RackLabel, "rack"): racks}))
	}
	if furthest >= Anywhere {
		sets = append(sets, set)
	}
	return Else(sets...)
}

// Nearness returns how close a node is.
func (l *Locality) Nearness(v View, n *Node) Nearness {
	if n == nil {
		return Anywhere
	}
	if slices.Contains(l.Nodes, n.spec.Name) {
		return OnNode
	}
	if rack, ok := n.Label(cmp.Or(l.RackLabel, "rack")); ok && slices.Contains(l.racks(v), rack) {
		return InRack
	}
	return Anywhere
}

func (l *Locality) racks(v View) (racks []string) {
	for _, name := range l.Nodes {
		if n, ok := v.Node(name); ok {
			if rack, ok := n.Node().Label(cmp.Or(l.RackLabel, "rack")); ok {
				racks = append(racks, rack)
			}
		}
	}
	return racks
}
