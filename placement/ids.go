package placement

import (
	"encoding/json"
	"math"
	"strconv"
	"time"
)

// A RunID names one attempt of a task. Ids grow, and are never below the Unix
// time at which they are given in nanoseconds, so that a restart does not reuse them.
// In JSON an id is a string, since a reader with floating-point numbers would round it to another's.
type RunID uint64

func (id RunID) String() string { return strconv.FormatUint(uint64(id), 10) }

// MarshalText writes the id in decimal.
func (id RunID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *RunID) UnmarshalText(text []byte) error { return parseID(string(text), id) }

// UnmarshalJSON reads a string or a whole number.
func (id *RunID) UnmarshalJSON(data []byte) error { return unmarshalID(data, id) }

// A HoldID names a hold, also across restarts. Ids grow in commit order. In JSON it is a string, as a [RunID] is.
type HoldID uint64

func (id HoldID) String() string { return RunID(id).String() }

// MarshalText writes the id in decimal.
func (id HoldID) MarshalText() ([]byte, error) { return RunID(id).MarshalText() }

// UnmarshalText reads what MarshalText wrote.
func (id *HoldID) UnmarshalText(text []byte) error { return parseID(string(text), id) }

// UnmarshalJSON reads a string or a whole number.
func (id *HoldID) UnmarshalJSON(data []byte) error { return unmarshalID(data, id) }

func unmarshalID[ID ~uint64](data []byte, id *ID) error {
	var number json.Number // which takes a number with or without quotes
	if err := json.Unmarshal(data, &number); err != nil {
		return refuse("id", string(data), invalid("it is not a number"))
	}
	if number == "" { // null
		return nil
	}
	return parseID(number.String(), id)
}

func parseID[ID ~uint64](text string, id *ID) error {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return refuse("id", text, invalid("it is not a whole number of 64 bits"))
	}
	*id = ID(n)
	return nil
}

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
