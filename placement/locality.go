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
	c.Nodes, c.RackLabel = slices.Clone(l.Nodes), l.rackLabel()
	return &c
}

// SetFor is the [SetFunc] of the preference: the part of the request's set that is near enough by now, nearest first.
func (l *Locality) SetFor(r Request) (_ Set, holdOut time.Duration) {
	onNode := Among(r.Set, l.Nodes...)
	if r.Waited < l.NodeWait {
		return onNode, l.NodeWait - r.Waited
	}
	inRack := Around(r.Set, l.rackLabel(), l.Nodes...)
	if waited := r.Waited - l.NodeWait; waited < l.RackWait {
		return Else(onNode, inRack), l.RackWait - waited
	}
	return Else(onNode, inRack, r.Set), 0
}

func (l *Locality) rackLabel() string { return cmp.Or(l.RackLabel, "rack") }

// Nearness returns how close a node is.
func (l *Locality) Nearness(v View, n *Node) Nearness {
	if n == nil {
		return Anywhere
	}
	if slices.Contains(l.Nodes, n.spec.Name) {
		return OnNode
	}
	if rack, ok := n.Label(l.rackLabel()); ok && slices.Contains(v.valuesOn(l.rackLabel(), l.Nodes), rack) {
		return InRack
	}
	return Anywhere
}
