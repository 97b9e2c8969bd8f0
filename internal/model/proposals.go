package model

import (
	"errors"
	"slices"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
)

// proposer is who the evictions of a host's own proposals are for.
const proposer = "proposer"

// A proposal is kept with what its draft has started and evicted.
type proposal struct {
	placement.Proposal
	steps []string
}

// propose drafts a few starts and evictions, with no regard for turns, and commits them now or in a later step.
func (w *world) propose() {
	d := w.s.Snapshot().Draft(w.now)
	var p proposal
	for range 1 + w.random.IntN(3) {
		w.someApp(func(a *hostApp) {
			for task := range d.View().Tasks(d.View().App(a.spec.ID)) {
				node, _ := d.View().Node(pick(w, sortedValues(w.nodes)...).Name)
				switch run := d.View().RunOf(task); {
				case run == nil && d.Place(task, node.Node()) == nil:
					p.steps = append(p.steps, "start "+task.ID())
				case run != nil && w.oneIn(3) && d.Evict(run, placement.Eviction{For: proposer, Deadline: w.now.Add(time.Minute)}) == nil:
					p.steps = append(p.steps, "evict "+task.ID())
				}
			}
		})
	}
	if p.Proposal = d.Proposal(); w.oneIn(2) {
		w.note("keep a proposal: %v", p.steps)
		w.proposals = append(w.proposals, p)
		return
	}
	whole := d.Check() == nil
	holdThat(w.commit(p) == whole, "L3: the draft is whole: %v, and its commit on the same state disagrees", whole)
}

// commitStale commits a proposal that may be many steps old, of an earlier Scheduler, or committed already.
func (w *world) commitStale() {
	if n := len(w.proposals); n > 0 {
		w.commit(pick(w, w.proposals[max(n-2, 0):]...))
	}
}

// commit is L3.
func (w *world) commit(p proposal) (committed bool) { return w.commitWith(w.s.Commit, p) }

func (w *world) commitWith(commit func(placement.Proposal) error, p proposal) (committed bool) {
	before := canonical(w.s.Facts())
	err := commit(p.Proposal)
	w.note("commit %v: %v", p.steps, err)
	decisions := w.s.Flush()
	if err != nil {
		_, typed := errors.AsType[*placement.Conflict](err)
		holdThat(typed && len(decisions) == 0 && canonical(w.s.Facts()) == before, "L3: a rejected proposal leaves a trace")
		w.counts["conflict"]++
		return false
	}
	w.twins = nil // a proposal is of one ledger
	var done []string
	for _, d := range decisions {
		if d.Kind == berth.Start || d.Kind == berth.Evict {
			done = append(done, d.Kind.String()+" "+d.Run.Task().ID())
			w.counts["proposed"]++
		}
	}
	holdThat(slices.Equal(done, p.steps), "L3: of %v, the commit did %v", p.steps, done)
	w.committing = true
	w.absorb(decisions)
	w.committing = false
	return true
}
