package main

import (
	"math"
	"strings"
	"sync"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
)

// The policy reads labels, which a restart keeps.
const (
	deadlineLabel = "deadline" // of an app: a time in RFC 3339
	dataLabel     = "data"     // of a task: the nodes that have its input, with commas between
	rackLabel     = "rack"     // of a node
)

// A task holds out for a node with its data, and then for that node's rack.
const nodeDelay, rackDelay = 3 * time.Second, 5 * time.Second

// A scheduler places single tasks itself, from several goroutines, as YARN's global scheduling does.
// Berth keeps the queues, the order of turns and the timers, and is left the gangs and preemption.
type scheduler struct {
	*berth.Scheduler
	proposers int
}

func newScheduler(config berth.Config, proposers int) (*scheduler, error) {
	config.Rank = earliestDeadline
	s, err := berth.New(config)
	return &scheduler{s, proposers}, err
}

// pass stands in for Schedule: run it after any facts, and when NextWake comes.
func (s *scheduler) pass(now time.Time) []berth.Decision {
	var proposers sync.WaitGroup
	for range s.proposers {
		proposers.Go(func() {
			for turn := range s.Turns(now) {
				propose(turn)
			}
		})
	}
	proposers.Wait()
	return s.Flush()
}

// propose takes one turn. To return without a commit or a wait hands it back to Berth.
func propose(turn *berth.Turn) {
	if turn.Task == nil {
		return // a gang
	}
	set, holdOut := nearData(turn.Request)
	draft := turn.Draft()
	for node := range set.Candidates(draft.View(), turn.Task.Shape()) {
		if draft.Place(turn.Task, node) == nil {
			// If another proposer has taken the room meanwhile, the turn comes again.
			_ = turn.Commit(draft.Proposal())
			return
		}
	}
	if holdOut > 0 {
		turn.Wait(berth.ForRoom, holdOut)
	}
	// Otherwise it fits nowhere, and Berth may evict or reserve for it.
}

// nearData is delay scheduling: where a task may go by now, nearest first, and for how much longer.
func nearData(r placement.Request) (_ placement.Set, holdOut time.Duration) {
	if r.Task == nil {
		return r.Set, 0
	}
	data, ok := r.Task.Label(dataLabel)
	if !ok {
		return r.Set, 0
	}
	names := strings.Split(data, ",")
	onNode, inRack := placement.Among(r.Set, names...), placement.Around(r.Set, rackLabel, names...)
	switch {
	case r.Waited < nodeDelay:
		return onNode, nodeDelay - r.Waited
	case r.Waited < nodeDelay+rackDelay:
		return placement.Else(onNode, inRack), nodeDelay + rackDelay - r.Waited
	default:
		return placement.Else(onNode, inRack, r.Set), 0
	}
}

// earliestDeadline ranks the apps of a leaf. Those without a deadline come last.
func earliestDeadline(_ placement.View, app *placement.App) int64 {
	label, _ := app.Label(deadlineLabel)
	deadline, err := time.Parse(time.RFC3339, label)
	if err != nil {
		return math.MaxInt64
	}
	return deadline.UnixMilli()
}
