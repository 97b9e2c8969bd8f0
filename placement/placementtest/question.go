package placementtest

import (
	"fmt"
	"iter"

	"github.com/berth-scheduler/berth/placement"
)

// A question asks a plug-in for its nodes. A constraint's are those that it allows.
type question struct {
	*state
	assume assumption
	shape  *placement.Shape // nil for a constraint
	about  string           // the request or the app, if there is one
	answer []string         // as it was first given
}

type assumption struct {
	placement.Assumption
	name string
}

// assumptions returns those with which the library asks.
func assumptions() []assumption {
	return []assumption{
		{placement.VictimsGone, "VictimsGone"}, {placement.RunsEnded, "RunsEnded"},
		{placement.NoReservations, "NoReservations"}, {placement.EmptyCluster, "Empty"},
	}
}

// A fault ends a check. It travels as a panic, which also gets it out of a set that would not stop.
type fault struct {
	at      *question
	verdict string // completes "the set …"
	details []string
}

func (q *question) fail(verdict string, details ...string) { panic(fault{q, verdict, details}) }

func shown(who string, answer []string) string { return fmt.Sprintf("%s: %q", who, answer) }

// blame is deferred around a call of the plug-in.
func (q *question) blame() {
	switch p := recover().(type) {
	case nil:
	case fault:
		panic(p)
	default:
		q.fail("panics", fmt.Sprint("with: ", p))
	}
}

// ask returns a set's whole answer on a view of the question's state.
func (q *question) ask(set placement.Set, v placement.View) []string {
	return q.read(q.open(set, v), v, 0)
}

func (q *question) open(set placement.Set, v placement.View) iter.Seq[*placement.Node] {
	defer q.blame()
	return set.Candidates(v.Assume(q.assume.Assumption), q.shape)
}

// maxRepeats bounds how often a set offers one node. Parts of a set may overlap, but it must end.
const maxRepeats = 1000

// read takes the first so many nodes, or all of them if most is zero.
func (q *question) read(nodes iter.Seq[*placement.Node], v placement.View, most int) (names []string) {
	defer q.blame()
	repeats := map[string]int{}
	// A range statement would hide a call too many behind a panic of the runtime.
	nodes(func(n *placement.Node) bool {
		switch _, known := v.State(n); {
		case most > 0 && len(names) == most:
			q.fail("goes on after yield has returned false", shown("it was stopped after", names))
		case n == nil:
			q.fail("offers a nil node", shown("after", names))
		case !known:
			q.fail("offers a node that the view does not have", fmt.Sprintf("%q was removed, or is of another ledger", n.Name()))
		case repeats[n.Name()] == maxRepeats:
			q.fail("does not end", fmt.Sprintf("it has offered %q %d times", n.Name(), maxRepeats))
		}
		repeats[n.Name()]++
		names = append(names, n.Name())
		return len(names) != most
	})
	return names
}
