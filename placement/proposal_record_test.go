package placement_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
)

func savedFacts(l *placement.Ledger) string { return string(must(json.Marshal(l.View().Facts()))) }

func TestARecordDoesOnARestoredLedgerWhatItsProposalDid(t *testing.T) {
	committed := map[placement.ChangeKind]int{}
	eachWorld(t, func(t *testing.T, w *world, _ int) {
		for range historyLength {
			p, stale := w.propose().Proposal(), w.IntN(3) == 0
			if stale {
				w.step()
				w.fact()
			}
			var record placement.ProposalRecord
			require.NoError(t, json.Unmarshal(must(json.Marshal(p.Record())), &record))
			twin := restart(t, w.Rand, w.ledger.View())
			require.Equal(t, savedFacts(w.ledger), savedFacts(twin), "the restart itself has changed something")
			verdict := w.ledger.Commit(p)
			if stale && verdict != nil {
				continue // what it names may have gone, or be another's name by now
			}
			again, err := twin.Snapshot().Replay(record)
			require.NoError(t, err)
			require.Equal(t, verdict, twin.Commit(again))
			require.Equal(t, savedFacts(w.ledger), savedFacts(twin))
			for _, c := range record.Changes {
				if verdict == nil {
					committed[c.Kind]++
				}
			}
		}
	})
	assert.Len(t, committed, 7, "every kind of change that a draft can make")
}

func TestARecordLeavesOutConditions(t *testing.T) {
	f := newFixture(t)
	n, task := f.node("n", "cpu=1"), f.task("t", "cpu=1")
	d := f.draft()
	require.NoError(t, d.Place(task, n))
	d.Require(0, func(placement.View) bool { return false })
	requireCause(t, placement.GroundGone, f.Commit(d.Proposal()))
	require.NoError(t, f.Commit(must(f.Snapshot().Replay(d.Proposal().Record()))))
	assert.NotNil(t, f.View().RunOf(task))
}

func TestABadRecordIsRefused(t *testing.T) {
	type changes = []placement.ChangeRecord
	snapshot := beforeSavedProposal(t).Snapshot()
	for want, spoil := range map[string]func(changes){
		`change "0": app "x": not known`:                                        func(c changes) { c[0].App = "x" },
		`change "0": run "1893456000000000000": not known`:                      func(c changes) { c[0].App = "waiter" },
		`change "0": invalid: a proposal has no change of the kind "run ended"`: func(c changes) { c[0].Kind = placement.RunEnded },
		`change "1": group "x": not known`:                                      func(c changes) { c[1].Group = "x" },
		`change "1": task "x": not known`:                                       func(c changes) { c[1].Task = "x" },
		`change "1": invalid: unknown kind of hold`:                             func(c changes) { c[1].HoldKind = 0 },
		`change "2": invalid: the hold has no node`:                             func(c changes) { c[2].Node = "" },
		`change "2": hold "7": not known`:                                       func(c changes) { c[2].Replaces = 7 },
		`change "2": hold "13835058055282163713": already exists`:               func(c changes) { c[2].Hold = c[1].Hold },
		`change "4": node "x": not known`:                                       func(c changes) { c[4].Node = "x" },
		`change "4": task "": not known`:                                        func(c changes) { c[4].Task = "" },
		`change "4": invalid: the new run has no id`:                            func(c changes) { c[4].Run = 0 },
	} {
		record, _ := readSample[placement.ProposalRecord](t, savedProposal)
		spoil(record.Changes)
		p, err := snapshot.Replay(record)
		require.EqualError(t, err, want)
		assert.Zero(t, p.Len())
	}
	_, err := snapshot.Replay(placement.ProposalRecord{Version: 2})
	assert.ErrorIs(t, err, placement.ErrInvalid)
}

// FuzzProposalRecord checks that any record is refused, or rejected without a trace, or keeps the sums.
func FuzzProposalRecord(f *testing.F) {
	_, text := readSample[placement.ProposalRecord](f, savedProposal)
	f.Add(text)
	f.Fuzz(func(t *testing.T, data []byte) {
		var record placement.ProposalRecord
		if json.Unmarshal(data, &record) != nil {
			return
		}
		l := beforeSavedProposal(t).Ledger
		before := savedFacts(l)
		p, err := l.Snapshot().Replay(record)
		if err != nil {
			require.ErrorAs(t, err, new(*placement.InputError))
		}
		if l.Commit(p) != nil {
			require.Equal(t, before, savedFacts(l))
		}
		requireSums(t, l.View())
	})
}
