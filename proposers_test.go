package berth_test

import (
	"fmt"
	"iter"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/gang"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/queue"
)

// placing drafts the start of a turn's task on a node.
func placing(t *berth.Turn, node string) placement.Proposal {
	d := t.Draft()
	n, _ := d.View().Node(node)
	_ = d.Place(t.Task, n.Node()) // the proposal is then empty
	return d.Proposal()
}

// turns runs a loop, and tells whose turns it had.
func (r *rig) turns(body func(*berth.Turn)) string {
	var had []string
	for turn := range r.Turns(r.now) {
		had = append(had, turn.Task.String())
		body(turn)
	}
	return strings.Join(had, ", ")
}

// takeOut begins a loop that goes no further than its first turn until the test ends.
func (r *rig) takeOut() *berth.Turn {
	next, stop := iter.Pull(r.Turns(r.now))
	r.t.Cleanup(stop)
	turn, ok := next()
	require.True(r.t, ok, "no turn is due")
	return turn
}

func TestAProposerPlacesInTurnOrderAndHandsBackTheRest(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2", "cpu=2").submit(jobOf("late", "", 1, "cpu=1"), jobOf("urgent", "", 2, "cpu=1", withPriority(1)))
	assert.Equal(t, "urgent/0, urgent/1, late/0", r.turns(func(turn *berth.Turn) {
		if turn.App.ID() == "urgent" {
			r.ok(turn.Commit(placing(turn, "n2")))
		}
	}))
	r.expect("start urgent/0 n2, start urgent/1 n2, start late/0 n1")
}

func TestAProposerGathersAGangWithThePlanner(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2", "cpu=2").submit(gangJob("g", "", 2, 1, "cpu=1"))
	for turn := range r.Turns(r.now) {
		require.Nil(t, turn.Task)
		d := turn.Draft()
		require.True(t, new(gang.Planner).Gather(d, turn.Needs, placement.Among(turn.Set, "n2")))
		r.ok(turn.Commit(d.Proposal()))
	}
	r.expect("start g/0 n2, placeholder g n2")
}

func TestATurnThatIsHandedBackMayEvict(t *testing.T) {
	r := treeRig(t, "cpu=1", guaranteed("owner", "cpu=1"), queue.Config{Name: "borrower"}).running(jobOf("b", "borrower", 1, "cpu=1"))
	r.submit(jobOf("o", "owner", 1, "cpu=1")).at(30).turns(func(*berth.Turn) {})
	assert.Equal(t, 1, count(r.Flush(), berth.Evict))
}

func TestATurnWaitsForWhatItsProposerSays(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").running(jobOf("old", "", 1, "cpu=1"))
	r.submit(jobOf("room", "", 1, "cpu=2"), jobOf("change", "", 1, "cpu=1"), jobOf("retry", "", 1, "cpu=1"), jobOf("time", "", 1, "cpu=1"))
	wait := func(turn *berth.Turn) {
		switch turn.App.ID() {
		case "room":
			turn.Wait(berth.ForRoom, berth.Never)
		case "change":
			turn.Wait(berth.ForAnyChange, berth.Never)
		case "retry":
			turn.Wait(berth.ForRetry, berth.Never)
		default:
			turn.Wait(berth.ForRetry, 10*time.Second)
		}
	}
	assert.Equal(t, "room/0, change/0, retry/0, time/0", r.turns(wait))
	assert.Empty(t, r.at(9).wakesAt(10).turns(wait))
	r.node("n2", "cpu=1")
	assert.Equal(t, "change/0", r.turns(wait))
	assert.Equal(t, "room/0, change/0", r.finish("old/0").turns(wait))
	assert.Equal(t, "time/0", r.at(10).turns(wait))
	r.Retry()
	assert.Equal(t, "room/0, change/0, retry/0, time/0", r.turns(wait))
	assert.Empty(t, r.Flush())
}

func TestRoomThatIsFreedWhileATurnIsOutIsNotMissed(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").running(jobOf("old", "", 1, "cpu=1")).submit(jobOf("a", "", 1, "cpu=1"))
	turn := r.takeOut()
	r.finish("old/0").expect("")
	turn.Wait(berth.ForRoom, berth.Never)
	r.expect("start a/0 n1")
}

func TestATurnComesAgainAfterAConflict(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1", "cpu=1").submit(jobOf("a", "", 2, "cpu=1"))
	first, second := r.takeOut(), r.takeOut()
	winner, loser := placing(first, "n1"), placing(second, "n1")
	r.ok(first.Commit(winner))
	var conflict *placement.Conflict
	require.ErrorAs(t, second.Commit(loser), &conflict)
	assert.Equal(t, "a/1", r.turns(func(turn *berth.Turn) { r.ok(turn.Commit(placing(turn, "n2"))) }))
	r.expect("start a/0 n1, start a/1 n2")
}

func TestATurnThatIsOutCountsForItsQueue(t *testing.T) {
	r := treeRig(t, "cpu=8", queue.Config{Name: "a"}, queue.Config{Name: "b"}).submit(jobOf("x", "a", 4, "cpu=1"), jobOf("y", "b", 4, "cpu=1"))
	assert.Equal(t, "[x/0 y/0 x/1 y/1]", fmt.Sprint([]*placement.Task{r.takeOut().Task, r.takeOut().Task, r.takeOut().Task, r.takeOut().Task}))
}

func TestATurnThatIsNeverGivenBackIsRecalled(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=2").submit(jobOf("a", "", 2, "cpu=1"))
	lost := r.takeOut()
	late := placing(lost, "n1")
	r.expect("start a/1 n1").wakesAt(60).at(59).expect("").at(60).expect("start a/0 n1")
	require.Error(t, lost.Commit(late))
	lost.Wait(berth.ForRetry, berth.Never)
	r.expect("").charged("n1", "cpu=2", "")
}

func TestAProposerThatPanicsOrBreaksLosesNothing(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=1").submit(jobOf("a", "", 1, "cpu=1"))
	assert.Panics(t, func() { r.turns(func(*berth.Turn) { panic("a bug") }) })
	for range r.Turns(r.now) {
		break
	}
	r.wakesAt(0).expect("start a/0 n1")
}

func TestEachDraftOfATurnIsItsOwn(t *testing.T) {
	r := newRig(t, berth.Config{}, "cpu=4", "cpu=4").submit(jobOf("a", "", 3, "cpu=1"))
	r.turns(func(turn *berth.Turn) {
		one, other := turn.Draft(), turn.Draft()
		r.ok(one.Place(turn.Task, placement.First(turn.Set, one.View(), turn.Task.Shape())))
		require.True(t, other.View().Pending(turn.Task))
		r.ok(turn.Commit(one.Proposal()))
	})
	r.expect("start a/0 n1, start a/1 n1, start a/2 n1")
}

// The queues have equal shares, so Schedule would never let their counts differ by more than one.
func TestSharesDriftByNoMoreThanTheTurnsThatAreOut(t *testing.T) {
	const proposers, room = 4, 400
	leaves := []string{"a", "b", "c"}
	r := treeRig(t, strings.Repeat("cpu=4; ", room/4-1)+"cpu=4", queue.Config{Name: "a"}, queue.Config{Name: "b"}, queue.Config{Name: "c"})
	for _, leaf := range leaves {
		r.submit(jobOf(leaf+"1", leaf, room/4, "cpu=1"), jobOf(leaf+"2", leaf, room/4, "cpu=1"))
	}
	var all sync.WaitGroup
	for range proposers {
		all.Go(func() {
			for turn := range r.Turns(r.now) {
				d := turn.Draft()
				runtime.Gosched() // so that turns overlap, even on one core
				if node := placement.First(turn.Set, d.View(), turn.Task.Shape()); node != nil && d.Place(turn.Task, node) == nil {
					_ = turn.Commit(d.Proposal()) // after a conflict, the turn comes again
				}
			}
		})
	}
	all.Wait()

	started := map[string]int{}
	decisions := r.Flush()
	for _, d := range decisions {
		started[d.App.Queue()]++
		a, b, c := started["root.a"], started["root.b"], started["root.c"]
		require.LessOrEqual(t, max(a, b, c)-min(a, b, c), 1+proposers)
	}
	assert.Equal(t, room, count(decisions, berth.Start))
}
