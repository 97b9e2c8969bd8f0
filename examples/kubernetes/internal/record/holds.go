package record

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// HoldOf returns the stored form of a hold. Tasks are named by their pods' UIDs.
func HoldOf(h placement.HoldRecord) Hold {
	stored := Hold{ID: uint64(h.ID), Turn: uint64(h.Turn), Kind: h.Kind.String(), Under: h.Under,
		Group: h.Group, Node: h.Node, Since: h.Since.UTC(), Deadline: h.Deadline, Pod: types.UID(cmp.Or(h.Task, h.Member))}
	if h.Demand != nil {
		stored.Demand = h.Demand.String()
	}
	return stored
}

// Fact returns the hold as [placement.Restore] takes it.
func (h Hold) Fact(app string) (placement.HoldRecord, error) {
	fact := placement.HoldRecord{ID: placement.HoldID(h.ID), Turn: placement.HoldID(h.Turn), Under: h.Under,
		App: app, Group: h.Group, Node: h.Node, Since: h.Since, Deadline: h.Deadline}
	if h.Group == "" {
		fact.Task = string(h.Pod)
	} else {
		fact.Member = string(h.Pod)
	}
	demand, err := resources.Parse(h.Demand)
	if err = errors.Join(err, fact.Kind.UnmarshalText([]byte(h.Kind))); err != nil {
		return fact, fmt.Errorf("%w: hold %d: %w", ErrUnreadable, h.ID, err)
	}
	if !demand.IsZero() {
		fact.Demand = &demand
	}
	return fact, nil
}
