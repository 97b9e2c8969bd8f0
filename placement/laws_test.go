package placement_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

var histories = flag.Int("histories", 4, "how many random histories each property test runs")

const historyLength = 120

// eachWorld runs a property on small, crowded clusters.
func eachWorld(t *testing.T, property func(t *testing.T, w *world, seed int)) {
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { property(t, newWorld(seed, 3), seed) })
	}
}

func TestL1NoCommitOvercommits(t *testing.T) {
	checked := map[placement.ChangeKind]int{}
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		var proposals []placement.Proposal
		for range 2 * historyLength {
			w.fact()
			proposals = append(proposals, w.propose().Proposal(), w.propose().Proposal())
			i := w.IntN(len(proposals)) // most are stale
			before := w.ledger.Snapshot().View()
			w.observed = nil
			_ = w.ledger.Commit(proposals[i])
			proposals = slices.Delete(proposals, i, i+1)[max(len(proposals)-5, 0):]
			for _, c := range w.observed {
				requireNoOvercommit(t, w.ledger.View(), c)
				checked[c.Kind]++
			}
			requireReadyHoldsStayReady(t, before, w.ledger.View())
		}
	})
	assert.Greater(t, min(checked[placement.RunStarted], checked[placement.HoldMade]), 10**histories)
}

func requireNoOvercommit(t *testing.T, v placement.View, c placement.Change) {
	var made charge
	var node *placement.Node
	var counts func(charges) charges
	switch {
	case c.Kind == placement.RunStarted:
		made, node = chargesOf([]*placement.Run{c.Run}, nil)[0], c.Run.Node()
		counts = func(list charges) charges { return list.where(charge.isRun) }
	case c.Kind == placement.HoldMade && v.Current(c.Hold) != nil:
		made, node = chargesOf(nil, []*placement.Hold{c.Hold})[0], c.Hold.Node()
		// A hold may overlap runs, but not the holds that are served before it.
		require.True(t, v.Assume(placement.RunsEnded).Ready(c.Hold).OK())
		counts = func(list charges) charges {
			return list.where(func(o charge) bool { return o.isHold() && o.hold.ID() <= c.Hold.ID() })
		}
	default:
		return
	}
	if n, ok := v.State(node); ok {
		require.True(t, counts(onNode(n)).withinNode(node, made), "%v overfills its node", c.Kind)
		if len(node.Spec().Devices) > 0 {
			require.Len(t, made.devices, int((rawOf(made.demand, "gpu")+wholeGPU-1)/wholeGPU))
		}
	}
	for _, p := range v.PoolsOf(c.App) {
		require.True(t, counts(inPool(v, p)).withinLimit(p, made.demand), "%v passes the limit of %v", c.Kind, p)
	}
}

// Only reservations lend, so nothing that is decided takes from another hold that was ready.
func requireReadyHoldsStayReady(t *testing.T, before, after placement.View) {
	for _, h := range contentsOf(before).holds {
		if h.Kind() != placement.Reservation && before.Ready(h).OK() && after.Current(h) != nil {
			require.Zero(t, after.Ready(h), "%+v", h.Record())
		}
	}
}

func TestL2UsageIsTheSumOfItsParts(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range historyLength {
			w.step()
			requireSums(t, oneOf(w.IntN, w.ledger.View(), w.propose().View()))
		}
	})
}

func requireSums(t *testing.T, v placement.View) {
	same := func(what any, parts charges, got placement.Usage) {
		if want := parts.usage(); fmt.Sprint(want) != fmt.Sprint(got) {
			t.Fatalf("the usage of %v is %v, and its parts add up to %v", what, got, want)
		}
	}
	var nodes charges
	for n := range v.Nodes() {
		list := onNode(n)
		same(n.Node().Name(), list, n.Usage())
		for i, free := range n.Devices("gpu") {
			milli, _ := free.Milli()
			require.Equal(t, max(wholeGPU-list.gpus(n.Node())[i], 0), milli)
		}
		nodes = append(nodes, charge{demand: n.Node().Capacity()})
	}
	require.Equal(t, nodes.sum().String(), v.Capacity().String())
	active := map[*placement.Pool]int{}
	for app := range v.Apps() {
		list := ofApp(v, app)
		same(app.ID(), list, v.AppUsage(app))
		for _, p := range v.PoolsOf(app) {
			active[p] += min(len(list), 1)
		}
		require.Equal(t, len(list.where(charge.isReserved)) > 0, slices.Contains(slices.Collect(v.Reserving()), app))
		gang, _ := v.Gang(app)
		for group := range app.Groups() {
			p := gang.Progress(group)
			require.Equal(t, p.Made, p.Held+p.Replaced+p.TimedOut+p.Lost+p.Released)
			require.Len(t, list.where(func(c charge) bool { return c.isRun() && c.run.Task().Group() == group }), p.Running+p.Leaving)
		}
	}
	for p := range v.Pools() {
		same(p, inPool(v, p), v.PoolUsage(p))
		require.Equal(t, active[p], v.RunningApps(p))
	}
}

// watch returns a function that names the handle until it has been collected.
func watch[T any](handle *T) func() string {
	pointer := weak.Make(handle)
	return func() string {
		if pointer.Value() == nil {
			return ""
		}
		return fmt.Sprintf("%T ", pointer.Value())
	}
}

func TestL2RemovingEverythingFreesEverything(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		var watched []func() string
		for range historyLength {
			w.step()
			c := contentsOf(w.ledger.View())
			for _, n := range c.nodes {
				watched = append(watched, watch(n))
			}
			for _, task := range c.tasks {
				watched = append(watched, watch(task.App()), watch(task.Shape()))
			}
		}
		facts := w.ledger.View().Facts()
		var removals []func() error
		for _, app := range facts.Apps {
			removals = append(removals, func() error { return w.ledger.RemoveApp(app.ID) })
		}
		for _, n := range facts.Nodes {
			removals = append(removals, func() error { return w.ledger.RemoveNode(n.Name) })
		}
		for _, run := range facts.Foreign {
			removals = append(removals, func() error { w.ledger.RemoveForeign(run.ID); return nil })
		}
		for _, i := range w.Perm(len(removals)) {
			require.NoError(t, removals[i]())
		}

		fresh := placement.NewLedger(placement.Config{Queues: w.ledger.View().Queues()})
		assert.Equal(t, fresh.Kept(), w.ledger.Kept())
		requireSums(t, w.ledger.View())
		w.observed = nil
		runtime.GC()
		alive := ""
		for _, name := range watched {
			alive += name()
		}
		assert.Empty(t, alive)
		runtime.KeepAlive(w.ledger)
	})
}

func TestL3UndoAndDraftsLeaveNoTrace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range historyLength / 6 {
			snapshot := w.ledger.Snapshot()
			frozen := describeAll(snapshot.View())
			d := w.propose()
			mark, marked := d.Mark(), describeAll(d.View())
			for range 4 {
				w.scribble(d)
			}
			d.Undo(mark)
			require.Equal(t, marked, describeAll(d.View()))
			require.Equal(t, frozen, describeAll(w.ledger.View()))
			for range 6 {
				w.step()
			}
			require.Equal(t, frozen, describeAll(snapshot.View()))
			require.Equal(t, marked, describeAll(d.View()))
		}
	})
}

func TestL3ARejectedCommitLeavesNoTrace(t *testing.T) {
	rejected := 0
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range historyLength / 3 {
			stale := w.propose()
			w.scribble(stale)
			for range 3 {
				w.step()
			}
			before, kept, observed := w.ledger.Snapshot().View(), w.ledger.Kept(), len(w.observed)
			if err := w.ledger.Commit(stale.Proposal()); err != nil {
				rejected++
				require.ErrorAs(t, err, new(*placement.Conflict))
				require.Equal(t, describeAll(before), describeAll(w.ledger.View()))
				require.Equal(t, kept, w.ledger.Kept())
				require.Len(t, w.observed, observed)
			}
		}
	})
	assert.Greater(t, rejected, 3**histories)
}

var longNumber = regexp.MustCompile(`\d{19,}`)

// idsByRank keeps only the order of ids, since a draft's are provisional.
func idsByRank(text string) string {
	ids := longNumber.FindAllString(text, -1)
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	ids = slices.Compact(ids)
	return longNumber.ReplaceAllStringFunc(text, func(id string) string { return fmt.Sprint("#", slices.Index(ids, id)) })
}

func TestL3AProposalOnTheCurrentStateCommits(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range historyLength / 2 {
			w.fact()
			d := w.propose()
			w.scribble(d)
			w.observed = nil
			err := w.ledger.Commit(d.Proposal())
			require.Equal(t, d.Check(), err)
			if err == nil {
				require.Equal(t, idsByRank(describeAll(d.View())), idsByRank(describeAll(w.ledger.View())))
				require.Len(t, w.observed, d.Proposal().Len())
			}
		}
	})
}

func TestL3UpdateEqualsCommit(t *testing.T) {
	errChangedMind := errors.New("changed its mind")
	eachWorld(t, func(t *testing.T, committer *world, seed int) {
		updater := newWorld(seed, committer.nodes)
		for i := range historyLength / 2 {
			committer.fact()
			updater.fact()
			d, abandon := committer.propose(), i%5 == 0
			want := errChangedMind
			if !abandon {
				want = committer.ledger.Commit(d.Proposal())
			}
			require.Equal(t, want, updater.ledger.Update(updater.now, func(d *placement.Draft) error {
				if updater.scribble(d); abandon {
					return errChangedMind
				}
				return nil
			}))
			require.Equal(t, describeAll(committer.ledger.View()), describeAll(updater.ledger.View()))
			require.Len(t, updater.observed, len(committer.observed))
		}
	})
}

func TestL3ARejectedCommitSpendsNoID(t *testing.T) {
	f := newFixture(t)
	n := f.node("n", "cpu=1")
	requireCause(t, placement.NoRoom, f.Update(f.now, placing(n, f.task("a", "cpu=1"), f.task("b", "cpu=1"))))
	assert.Zero(t, f.View().Facts().LastID)
}

func TestReadinessMatchesItsDefinition(t *testing.T) {
	verdicts := map[bool]int{}
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range 2 * historyLength {
			w.step()
			v := w.ledger.View()
			for _, h := range contentsOf(v).holds {
				ready := v.Ready(h).OK()
				require.Equal(t, naiveReady(v, h), ready)
				verdicts[ready]++
			}
		}
	})
	assert.Greater(t, min(verdicts[true], verdicts[false]), *histories)
}
