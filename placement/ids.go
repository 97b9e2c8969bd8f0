package placement

import (
	"math"
	"time"
)

// The ranges of the ids of runs and holds.
const (
	// maxLastID is the most that a restart begins from, which leaves room to grow.
	maxLastID     = 1 << 63
	maxRestoredID = maxLastID + maxLastID/4
	// provisionalIDs is where those of drafts begin, so that they cannot be taken for a ledger's.
	provisionalIDs = maxLastID + maxLastID/2
)

var errDraftID = invalid("the id is a draft's, and a commit gives another")

// nextID returns a new id for a run or a hold.
func (s *state) nextID(now time.Time) uint64 {
	s.lastID = max(s.lastID, s.idFloor) + 1
	if seconds := now.Unix(); seconds > 0 && seconds < math.MaxInt64/int64(time.Second) {
		s.lastID = max(s.lastID, uint64(now.UnixNano()))
	}
	return s.lastID
}
