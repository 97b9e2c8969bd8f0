package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/berth-scheduler/berth/placement/internal/table"
)

// books is what a ledger keeps beside its state, to take in facts. Snapshots have no need of it.
// None of it is in the handles, since forks share those.
type books struct {
	appBooks  []appBook  // by slot
	poolBooks []poolBook // by slot
	// edition marks the maps of tasks that this ledger may change in place. A fork gives both sides a new one.
	edition *life
	// byLatest has the apps by the latest time at which a wait of theirs began.
	byLatest *btree.BTreeG[appTime]
	lastApp  uint64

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
}

type appBook struct {
	latest   time.Time // its place in byLatest, or the zero time
	tasks    map[string]*Task
	edition  *life // that of the ledger which made tasks
	lastTask uint64
}

type poolBook struct {
	uses    int
	account *account // the last that was opened in this queue, for the next app to share
}

type appTime struct {
	at   time.Time
	slot int
}

func (a appTime) before(b appTime) bool {
	if c := a.at.Compare(b.at); c != 0 {
		return c < 0
	}
	return a.slot < b.slot
}

func newBooks() books {
	return books{edition: new(life), byLatest: btree.NewG(treeDegree, appTime.before), shapes: map[string]*Shape{}, foreignRuns: map[string]*Run{}}
}

// fork returns a copy. The apps' maps of tasks are shared until either side changes one.
func (b *books) fork() books {
	c := *b
	b.edition, c.edition = new(life), new(life)
	c.appBooks, c.poolBooks, c.byLatest = slices.Clone(b.appBooks), slices.Clone(b.poolBooks), b.byLatest.Clone()
	c.nameUses, c.shapeUses, c.freeShapes = slices.Clone(b.nameUses), slices.Clone(b.shapeUses), slices.Clone(b.freeShapes)
	c.shapes, c.poolsByKey, c.foreignRuns = maps.Clone(b.shapes), maps.Clone(b.poolsByKey), maps.Clone(b.foreignRuns)
	c.runsByID, c.holdsByID = b.runsByID.Clone(), b.holdsByID.Clone()
	return c
}

// taskNamed returns a task of an app, or nil. The app may be nil.
func (b *books) taskNamed(app *App, id string) *Task {
	if app == nil {
		return nil
	}
	return b.appBooks[app.slot].tasks[id]
}

// editTasks returns an app's tasks by id, to be changed. It makes room for more if it has to make the map.
func (b *books) editTasks(app *App, more int) map[string]*Task {
	book := &b.appBooks[app.slot]
	if book.edition != b.edition || len(book.tasks) == 0 {
		own := make(map[string]*Task, len(book.tasks)+more)
		maps.Copy(own, book.tasks)
		book.tasks, book.edition = own, b.edition
	}
	return book.tasks
}

// noteLatest notes that a wait of an app began at a time.
func (b *books) noteLatest(app *App, at time.Time) {
	book := &b.appBooks[app.slot]
	at = at.Round(0) // without its monotonic reading, it compares alike with times from records
	if at.After(book.latest) {
		b.forgetLatest(app.slot)
		book.latest = at
		b.byLatest.ReplaceOrInsert(appTime{at, app.slot})
	}
}

func (b *books) forgetLatest(slot int) {
	if book := &b.appBooks[slot]; !book.latest.IsZero() {
		b.byLatest.Delete(appTime{book.latest, slot})
		book.latest = time.Time{}
	}
}
