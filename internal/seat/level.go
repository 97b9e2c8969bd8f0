package seat

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/placement"
)

// A Level is a way to divide nodes into domains. The zero value makes one of the whole cluster.
type Level struct {
	// needed are the label keys that a node must have to be in any domain.
	needed []string
	// wider are keys that tell apart domains of the same name, such as a rack in two zones.
	wider []string
}

func (l Level) key(shape *placement.Shape, assume placement.Assumption) tallyKey {
	if len(l.needed) == 0 {
		return tallyKey{shape: shape.CountKey(), assume: assume}
	}
	return tallyKey{shape.CountKey(), assume, strings.Join(l.needed, "\x00") + "\x01" + strings.Join(l.wider, "\x00")}
}

// DomainID names the domain of a node.
func (l Level) DomainID(n *placement.Node) (_ string, ok bool) {
	if len(l.needed) == 1 && len(l.wider) == 0 {
		return n.Label(l.needed[0])
	}
	var id []byte
	for i, key := range slices.Concat(l.needed, l.wider) {
		value, ok := n.Label(key)
		if !ok && i < len(l.needed) {
			return "", false
		}
		if id = append(id, ','); ok {
			id = strconv.AppendQuote(id, value)
		}
	}
	return string(id), true
}

// Selector returns that of a node's domain.
func (l Level) Selector(n *placement.Node) placement.Selector {
	selector := placement.Selector{}
	for _, key := range slices.Concat(l.needed, l.wider) {
		if value, ok := n.Label(key); ok {
			selector[key] = []string{value}
		}
	}
	return selector
}

// Key returns the label key of the level itself, or is empty for the whole cluster.
func (l Level) Key() string {
	if len(l.needed) == 0 {
		return ""
	}
	return l.needed[0]
}

// dividedBy returns the level whose domains are those of l, each split by a further label.
func (l Level) dividedBy(key string) Level {
	return Level{needed: append([]string{key}, l.needed...), wider: l.wider}
}

// levelsOf returns those at which to look for a gang's domain, narrowest first. The last is the one that it must keep to.
func levelsOf(spec *placement.GangSpec, stance Stance) (levels []Level) {
	var required []string
	if spec.Require != "" {
		required = []string{spec.Require}
	}
	for i, key := range spec.Prefer {
		if key != spec.Require {
			levels = append(levels, Level{needed: append([]string{key}, required...), wider: spec.Prefer[i+1:]})
		}
	}
	if stance.HoldsOut() {
		return levels[:1]
	}
	return append(levels, Level{needed: required})
}

// Bounds returns the level within one domain of which the gang of a group must stay. With a nil group that is the whole cluster.
func Bounds(group *placement.Group, stance Stance) Level {
	if group == nil || group.App().Gang().Require == "" && !stance.HoldsOut() {
		return Level{}
	}
	levels := levelsOf(group.App().Gang(), stance)
	return levels[len(levels)-1]
}
