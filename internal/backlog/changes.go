package backlog

import (
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// TakeChanges returns since when each waiting task has waited, for those that may have begun
// since the last call. The first call returns all, and only then does the backlog take notes.
func (b *Backlog) TakeChanges() map[*placement.Task]time.Time {
	changes := b.began
	b.began = map[*placement.Task]time.Time{}
	if changes != nil {
		return changes
	}
	changes = make(map[*placement.Task]time.Time, b.waiting)
	for a := range b.Apps {
		for _, ask := range a.Asks {
			for t := range b.Tasks(ask) {
				changes[t] = b.Since(t)
			}
		}
	}
	return changes
}
