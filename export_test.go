package berth

import (
	"fmt"
	"maps"
)

// Leftovers names what a Scheduler that has no apps still keeps.
func Leftovers(s *Scheduler) string {
	b, g := &s.backlog, &s.gates
	sizes := map[string]int{
		"queues": len(b.queues), "apps": len(b.apps), "asks": len(b.asks), "waiting": b.waiting, "turns": b.order.Root.Len(),
		"gates": len(g.byKey), "pool gates": len(g.onPoolDrop), "unready": len(s.unready), "victims": len(s.victims),
		"spared": len(s.spared), "back-offs": len(s.backoffs), "holds over a limit": len(s.changes.overLimit),
	}
	if maps.DeleteFunc(sizes, func(_ string, n int) bool { return n == 0 }); len(sizes) > 0 {
		return fmt.Sprint(sizes)
	}
	return ""
}

// Sleepers lists the asks and what each last found, for the report of a failure.
func Sleepers(s *Scheduler) (text string) {
	for _, a := range s.backlog.apps {
		for i := 0; a != nil && i < len(a.asks); i++ {
			ask := a.asks[i]
			text += fmt.Sprintf("ask of %s for %d of {%v}: %+v, first to reserve: %v\n", a.handle.ID(), ask.count, ask.shape, ask.wait,
				s.backlog.order.FirstFlagged(a.queue.node) == &ask.node)
		}
	}
	return text
}
