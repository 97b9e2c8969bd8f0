package placement

import "time"

// A Request is what waits for a place: one task, or the missing places of a gang.
type Request struct {
	App *App
	// Task is nil for a gang's places.
	Task *Task
	// Waited is how long it has waited. It is never negative.
	Waited time.Duration
	// Set is where it would go otherwise. A set that is narrowed from this one shares its indexes.
	Set Set
}

// A SetFunc gives a task or a gang a placement set of its own. It goes nowhere else.
// A nil set stands for the request's.
//
// With a positive holdOut the answer is for that much longer, and the function is
// then asked again. Until then the request neither evicts nor reserves, since it is
// only being choosy. With zero the answer is final.
//
// It must be a pure function of the request, and safe for concurrent use. To go by
// what is on the nodes, return a set that does: that is given a view.
type SetFunc func(Request) (set Set, holdOut time.Duration)

// A RankFunc gives an app its key within its leaf. Among apps of equal priority the
// lowest key goes first, and the leaf's own order breaks ties.
//
// A key is kept until the app's own tasks, runs or holds change, so it must
// depend on nothing else: not on other apps, the time or a variable.
type RankFunc func(View, *App) int64
