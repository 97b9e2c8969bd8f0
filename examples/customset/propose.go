package main

import (
	"errors"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// A tally is what one proposer did.
type tally struct {
	placed, unplaced int
	conflicts        map[placement.Cause]int
}

// propose places tasks until the channel is closed. Any number of goroutines may do so on one ledger.
func propose(ledger *placement.Ledger, set placement.Set, tasks <-chan *placement.Task) (tally, error) {
	t := tally{conflicts: map[placement.Cause]int{}}
	for task := range tasks {
		if err := t.place(ledger, set, task); err != nil {
			return t, err
		}
	}
	return t, nil
}

// place tries until the task is placed or fits nowhere. A conflict means that
// someone else has committed since the snapshot, so together they always advance.
func (t *tally) place(ledger *placement.Ledger, set placement.Set, task *placement.Task) error {
	for {
		draft := ledger.Snapshot().Draft(time.Now())
		for node := range set.Candidates(draft.View(), task.Shape()) {
			if draft.Place(task, node) == nil {
				break
			}
		}
		proposal := draft.Proposal()
		if proposal.Len() == 0 {
			t.unplaced++
			return nil
		}
		err := ledger.Commit(proposal)
		if err == nil {
			t.placed++
			return nil
		}
		conflict, ok := errors.AsType[*placement.Conflict](err)
		if !ok {
			return err
		}
		t.conflicts[conflict.Cause]++
	}
}
