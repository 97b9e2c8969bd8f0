package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/placement/internal/table"
)

// books is what a ledger keeps beside its state, to take in facts. Snapshots have no need of it.
// None of it is in the handles, since forks share those.
type books struct {
	appBooks  []appBook  // by slot
	poolBooks []poolBook // by slot
	// edition marks the maps of tasks that this ledger may change in place. A fork gives both sides a new one.
	edition *life
	// rewoundTo is the time of the last Rewind, and ahead has the slots of the apps of which a wait has begun later than that.
	rewoundTo time.Time
	ahead     []int
	lastApp   uint64

	nameUses     []int
	shapes       map[string]*Shape
	shapeUses    []int // by slot
	freeShapes   []int // the slots that no shape has
	lastShape    *Shape
	lastHardware *hardware
	poolsByKey   map[poolKey]*Pool
	runsByID     table.IDs[RunID, Task]
	holdsByID    table.IDs[HoldID, Hold]
	foreignRuns  map[string]*Run
	ruleBooks
}

type appBook struct {
	names    taskNames
	lastTask uint64
	// ahead says that the slot is in the books' list, and latest is then when the app's last wait began.
	ahead  bool
	latest time.Time
}

type poolBook struct {
	uses    int
	account *account // the last that was opened in this queue, for the next app to share
}

func newBooks() books {
	return books{edition: new(life), shapes: map[string]*Shape{}, foreignRuns: map[string]*Run{}}
}

// forkBooks returns a copy. The apps' maps of tasks are shared until either side changes one.
func (b *books) forkBooks() books {
	c := *b
	b.edition, c.edition = new(life), new(life)
	c.appBooks, c.poolBooks, c.ahead = slices.Clone(b.appBooks), slices.Clone(b.poolBooks), slices.Clone(b.ahead)
	c.nameUses, c.shapeUses, c.freeShapes = slices.Clone(b.nameUses), slices.Clone(b.shapeUses), slices.Clone(b.freeShapes)
	c.shapes, c.poolsByKey, c.foreignRuns = maps.Clone(b.shapes), maps.Clone(b.poolsByKey), maps.Clone(b.foreignRuns)
	c.runsByID, c.holdsByID = b.runsByID.Clone(), b.holdsByID.Clone()
	c.ruleBooks = b.forkRuleBooks()
	return c
}

// noteLatest notes that a wait of an app began at a time.
func (b *books) noteLatest(app *App, at time.Time) {
	if !at.After(b.rewoundTo) { // as all do that begin in a pass
		return
	}
	book := &b.appBooks[app.slot]
	if !book.ahead {
		book.ahead, b.ahead = true, append(b.ahead, app.slot)
	}
	if at.After(book.latest) {
		book.latest = at.Round(0)
	}
}
