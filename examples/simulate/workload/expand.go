package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/yamlin"
)

// expand makes the copies that counts ask for, and checks the names.
func (r *scenarioReader) expand() {
	slices.SortStableFunc(r.events, func(a, b eventEntry) int { return cmp.Compare(a.At, b.At) })
	for _, e := range r.events {
		r.scenario.Events = append(r.scenario.Events, e.Event)
	}
	r.expandNodes()
	r.expandApps()
}

func (r *scenarioReader) expandNodes() {
	type join struct {
		node  int
		entry *nodeEntry
	}
	nodes := make([]Node, 0, r.nodeCount)
	joins := make([]join, 0, r.nodeCount)
	for e := range r.nodes {
		entry := &r.nodes[e]
		for i := range entry.count {
			node := entry.Node
			node.Name = entry.nameOf(i)
			joins = append(joins, join{len(nodes), entry})
			nodes = append(nodes, node)
		}
	}
	r.scenario.Nodes = nodes
	slices.SortStableFunc(joins, func(a, b join) int { return cmp.Compare(a.entry.At, b.entry.At) })

	// Play joins and removals in the host's order: at one instant, events first.
	present := make(map[string]*nodeEntry, len(nodes)) // nil once removed
	joinBefore := func(t time.Duration) {
		for ; len(joins) > 0 && joins[0].entry.At < t; joins = joins[1:] {
			name, entry := nodes[joins[0].node].Name, joins[0].entry
			if earlier := present[name]; earlier != nil {
				entry.name.Failf("node %q joins at %v, while the one of line %d is present", name, entry.At, earlier.name.Line())
			}
			present[name] = entry
		}
	}
	var idle []eventEntry
	for _, e := range r.events {
		if e.Kind != RemoveNode {
			continue
		}
		joinBefore(e.At)
		if present[e.Name] == nil {
			idle = append(idle, e)
		} else {
			present[e.Name] = nil
		}
	}
	joinBefore(Forever)
	for _, e := range idle {
		if _, known := present[e.Name]; !known {
			failUnknown(e.action, "node", len(nodes), func(i int) string { return nodes[i].Name })
			return
		}
		r.warn(e.action, fmt.Sprintf("has no effect: node %q is not present at %v", e.Name, e.At))
	}
}

func (r *scenarioReader) expandApps() {
	apps := make([]App, 0, r.appCount)
	lines := make(map[string]int, r.appCount)
	for _, entry := range r.apps {
		for i := range entry.count {
			app := entry.App
			app.Name, app.At = entry.nameOf(i), entry.At+time.Duration(i)*entry.every
			if line, taken := lines[app.Name]; taken {
				entry.name.Failf("there is already an app named %q, on line %d", app.Name, line)
				return
			}
			lines[app.Name] = entry.name.Line()
			apps = append(apps, app)
		}
	}
	r.scenario.Apps = apps
	for _, e := range r.events {
		if _, known := lines[e.Name]; e.Kind == Cancel && !known {
			failUnknown(e.action, "app", len(apps), func(i int) string { return apps[i].Name })
			return
		}
	}
}

// failUnknown reports that v names none of count nodes or apps.
func failUnknown(v yamlin.Value, kind string, count int, nameOf func(int) string) {
	name := v.Text()
	var candidates []string
	for i := range count {
		other := nameOf(i)
		if other == name+"-0" {
			v.Failf("no %s is named %q; name one of its copies, such as %q", kind, name, other)
			return
		}
		if len(candidates) < 1000 { // keeps the search for a suggestion quick
			candidates = append(candidates, other)
		}
	}
	v.Failf("no %s is named %.80q%s", kind, name, suggestion(name, candidates))
}
