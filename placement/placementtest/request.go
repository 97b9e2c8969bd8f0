package placementtest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// A request is what a set function is asked about.
type request struct {
	placement.Request
	index  int                // among the history's
	shapes []*placement.Shape // that its set would be asked about
}

func (r request) String() string {
	if r.Task == nil {
		return fmt.Sprintf("the gang %q, which has waited %v", r.App.ID(), r.Waited)
	}
	return fmt.Sprintf("the task %q of %q, which has waited %v", r.Task.ID(), r.App.ID(), r.Waited)
}

// submitRequests adds work that waits for ever: for each kind of app, each kind of task and a gang of them all.
func (h *history) submitRequests() (requests []request, err error) {
	for kind := range h.options.Apps {
		plain, gang, err := h.submitStanding(kind)
		if err != nil {
			return nil, err
		}
		for task := range h.ledger.View().Tasks(plain) {
			requests = append(requests, request{placement.Request{App: plain, Task: task}, len(requests), []*placement.Shape{task.Shape()}})
		}
		places := request{Request: placement.Request{App: gang}, index: len(requests)}
		for group := range gang.Groups() {
			places.shapes = append(places.shapes, group.Shape())
		}
		requests = append(requests, places)
	}
	return requests, nil
}

// A reply is a set function's answer.
type reply struct {
	request
	holdOut time.Duration
	offers  []*question // what its set answers
}

func sameAnswer(a, b *question) bool { return slices.Equal(a.answer, b.answer) }

func (r reply) sameSet(other reply) bool { return slices.EqualFunc(r.offers, other.offers, sameAnswer) }

func (r reply) equals(other reply) bool { return r.holdOut == other.holdOut && r.sameSet(other) }

// brokenBy returns how a later reply breaks this one's promise, or "".
func (r reply) brokenBy(later reply) (verdict string) {
	isFinal, stillStands := r.holdOut == 0, later.Waited-r.Waited < r.holdOut
	switch {
	case isFinal && !r.equals(later):
		return "changes an answer that was final"
	case stillStands && (later.holdOut == 0 || !r.sameSet(later)):
		return "changes its answer before its holdOut ends"
	}
	return ""
}

// contrast shows two replies, by the first question that their sets answer differently.
func (r reply) contrast(who string, other reply, whoElse string) []string {
	at := 0
	for i := range r.offers {
		if !sameAnswer(r.offers[i], other.offers[i]) {
			at = i
			break
		}
	}
	show := func(who string, r reply) string {
		return fmt.Sprintf("after %v, %s holds out for %v and offers %q", r.Waited, who, r.holdOut, r.offers[at].answer)
	}
	return []string{show(who, r), show(whoElse, other), fmt.Sprintf("those are for the shape {%v} at step %d", r.offers[at].shape, r.offers[at].step)}
}

// overTime returns the replies after many waits, shortest first. It tries waits
// of every size, and both sides of the moments at which the answers end.
func overTime(ask func(waited time.Duration) reply) []reply {
	const longest, mostEnds = 10 * 365 * 24 * time.Hour, 32 // some functions hold out again and again
	waits := []time.Duration{0}
	for wait := time.Millisecond; wait < longest; wait *= 4 {
		waits = append(waits, wait)
	}
	replies, ends := map[time.Duration]reply{}, 0
	for len(waits) > 0 {
		wait := waits[0]
		waits = waits[1:]
		if _, asked := replies[wait]; asked {
			continue
		}
		r := ask(wait)
		replies[wait] = r
		if r.holdOut == 0 || r.holdOut > math.MaxInt64-wait || ends == mostEnds {
			continue
		}
		if end := wait + r.holdOut; !slices.Contains(waits, end) {
			waits, ends = append(waits, wait+r.holdOut/2, end-1, end), ends+1
		}
	}
	return slices.SortedFunc(maps.Values(replies), func(a, b reply) int { return cmp.Compare(a.Waited, b.Waited) })
}
