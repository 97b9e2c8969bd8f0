package placement

import (
	"encoding/json"

	"github.com/berth-scheduler/berth/resources"
)

// Handles marshal to what a log needs: whose they are, where, and how large. They cannot be read back.

// MarshalJSON describes the node for a log.
func (n *Node) MarshalJSON() ([]byte, error) {
	return json.Marshal(NodeSpec{Name: n.spec.Name, Capacity: n.spec.Capacity, Partition: n.spec.Partition, Cordoned: n.spec.Cordoned})
}

// MarshalJSON describes the app for a log.
func (a *App) MarshalJSON() ([]byte, error) {
	return json.Marshal(AppSpec{ID: a.spec.ID, Queue: a.spec.Queue, User: a.spec.User, Priority: a.spec.Priority})
}

// MarshalJSON describes the group for a log.
func (g *Group) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		App string `json:"app"`
		GroupSpec
	}{g.app.spec.ID, GroupSpec{Name: g.spec.Name, Min: g.spec.Min, Demand: g.spec.Demand}})
}

// MarshalJSON describes the task for a log.
func (t *Task) MarshalJSON() ([]byte, error) {
	spec := TaskSpec{ID: t.id, Demand: t.shape.demand, Priority: t.priority}
	if t.group != nil {
		spec.Group = t.group.spec.Name
	}
	return json.Marshal(struct {
		App string `json:"app"`
		TaskSpec
	}{t.app.spec.ID, spec})
}

// MarshalJSON describes the run for a log: its record, and what it is charged.
func (r *Run) MarshalJSON() ([]byte, error) {
	record := r.Record()
	record.Resized = nil
	return json.Marshal(struct {
		RunRecord
		Demand resources.Vector `json:"demand"`
	}{record, r.shape.demand})
}

// MarshalJSON describes the hold for a log: its record, always with what is held.
func (h *Hold) MarshalJSON() ([]byte, error) {
	record := h.Record()
	record.Demand = &h.shape.demand
	return json.Marshal(record)
}

// MarshalJSON describes the pool for a log, as its quota.
func (p *Pool) MarshalJSON() ([]byte, error) { return json.Marshal(p.quota) }
