package preempt_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/queue"
)

// upwards returns a queue's path and those of its ancestors beneath the root.
func upwards(path string) (list []string) {
	for ; path != "root"; path = path[:strings.LastIndex(path, ".")] {
		list = append(list, path)
	}
	return list
}

// flagOn reads an inherited flag from the settings, and not from the tree.
func (st *stage) flagOn(path string, flag func(queue.PreemptionConfig) queue.Flag) bool {
	for _, p := range upwards(path) {
		if f := flag(st.configs[p].Preemption); f != queue.Inherit {
			return f == queue.On
		}
	}
	return false
}

func TestL5ProtectedWorkIsNeverAVictim(t *testing.T) {
	forEachTrial(t, func(tr trial) {
		t, claimant := tr.t, tr.claim.Needs[0].App()
		for _, v := range tr.plan.Victims {
			owner := ownerOf(v)
			if tr.before.View().Evicted(tr.claim.Needs[0].Task) {
				require.Equal(t, tr.plan.Victims[0].Ground, v.Ground, "evicted work claims on one ground")
			}
			if v.Ground == placement.HigherPriority {
				require.True(t, tr.flagOn(claimant.Queue(), func(c queue.PreemptionConfig) queue.Flag { return c.InQueue }))
				require.Equal(t, claimant.Queue(), owner.Queue())
				require.Less(t, owner.Priority(), claimant.Priority())
			} else if v.Hold == nil || v.Hold.Kind() != placement.Reservation {
				require.NotEqual(t, claimant.Queue(), owner.Queue())
			}
			if tr.flagOn(claimant.Queue(), func(c queue.PreemptionConfig) queue.Flag { return c.SpareHigherPriority }) {
				require.LessOrEqual(t, owner.Priority(), claimant.Priority())
			}
			for _, p := range upwards(claimant.Queue()) {
				require.True(t, !tr.configs[p].Preemption.Fence || slices.Contains(upwards(owner.Queue()), p), "the fence of %s", p)
			}
			if v.Hold != nil && v.Hold.Kind() == placement.Reservation {
				continue // it yields even if its owner is protected
			}
			require.False(t, tr.flagOn(owner.Queue(), func(c queue.PreemptionConfig) queue.Flag { return c.Disabled }))
			if owner.Gang() != nil && (v.Run != nil || v.Hold.Kind() == placement.Placeholder) {
				require.Zero(t, tr.before.View().HoldCount(owner, placement.Earmark), "a gang that has an earmark")
			}
			if v.Hold != nil {
				continue
			}
			require.False(t, v.Run.Task().Spec().Protected)
			for _, p := range upwards(owner.Queue()) {
				if tr.configs[p].Preemption.MinRunTime != nil {
					require.GreaterOrEqual(t, tr.now.Sub(v.Run.Started()), time.Minute)
				}
			}
		}
	})
}

// units groups the victims that go together: an app's reservations, and a gang that cannot do without them.
func (tr trial) units() (units [][]preempt.Victim) {
	together := map[*placement.App]int{}
	for _, v := range tr.plan.Victims {
		app := ownerOf(v)
		whole := v.Hold != nil && v.Hold.Kind() == placement.Reservation
		if after, isGang := tr.draft.View().Gang(app); isGang {
			whole = !after.Secured() && (!app.Gang().StartOnly || !after.Started())
		}
		if i, known := together[app]; whole && known {
			units[i] = append(units[i], v)
			continue
		}
		if whole {
			together[app] = len(units)
		}
		units = append(units, []preempt.Victim{v})
	}
	return units
}

// fitsWithout tries every choice of nodes for the claimant, once these victims have gone.
func (tr trial) fitsWithout(victims []preempt.Victim) bool {
	d := tr.before.Draft(tr.now)
	for _, v := range victims {
		if v.Run != nil {
			require.NoError(tr.t, d.Evict(tr.before.View().RunOf(v.Run.Task()), placement.Eviction{For: tr.claim.Needs[0].App().ID(), Ground: v.Ground}))
		} else {
			require.NoError(tr.t, d.Release(v.Hold, placement.Evicted))
		}
	}
	var seat func([]placement.Need) bool
	seat = func(needs []placement.Need) bool {
		if len(needs) == 0 {
			return true
		}
		for n := range tr.before.View().Nodes() {
			mark := d.Mark()
			if _, err := d.Hold(placement.HoldSpec{Kind: placement.Earmark, Need: needs[0], Node: n.Node()}); err == nil && seat(needs[1:]) {
				return true
			}
			d.Undo(mark)
		}
		return false
	}
	return seat(tr.claim.Needs)
}

// sheds reports whether a victim may be there to bring the claimant within a guarantee on which another's ground rests.
func (tr trial) sheds(v preempt.Victim) bool {
	return slices.ContainsFunc(upwards(tr.claim.Needs[0].App().Queue()), func(side string) bool {
		isOutside := func(v preempt.Victim) bool { return !slices.Contains(upwards(ownerOf(v).Queue()), side) }
		return !isOutside(v) && slices.ContainsFunc(tr.plan.Victims, isOutside)
	})
}

func TestL6TheClaimantFitsAndNoUnitCouldBeSpared(t *testing.T) {
	forEachTrial(t, func(tr trial) {
		if tr.miss != nil {
			require.Zero(tr.t, tr.draft.Proposal().Len())
			require.Equal(tr.t, tr.before.View().Facts(), tr.draft.View().Facts(), "a miss leaves no trace")
			return
		}
		require.Len(tr.t, tr.plan.Earmarks, len(tr.claim.Needs))
		require.True(tr.t, tr.fitsWithout(tr.plan.Victims), describe(tr.plan))
		units := tr.units()
		for i := range units {
			if tr.sheds(units[i][0]) {
				continue
			}
			require.False(tr.t, tr.fitsWithout(slices.Concat(slices.Concat(units[:i]...), slices.Concat(units[i+1:]...))),
				"%q could be spared from %q", describe(preempt.Plan{Victims: units[i]}), describe(tr.plan))
		}
	})
}

func TestL7WhatAnEvictionFreesGoesToItsClaimant(t *testing.T) {
	forEachTrial(t, func(tr trial) {
		if tr.miss != nil {
			return
		}
		claimant := tr.claim.Needs[0].App()
		for _, run := range tr.leaving() {
			tr.end(run, placement.Evicted)
			for _, rival := range slices.Collect(tr.View().Apps()) {
				if rival != claimant {
					tr.start(rival)
				}
			}
		}
		require.Equal(tr.t, len(tr.claim.Needs), tr.View().HoldCount(claimant, placement.Earmark))
		tr.start(claimant)
		require.Zero(tr.t, tr.View().HoldCount(claimant, placement.Earmark), describe(tr.plan))
		for _, need := range tr.claim.Needs {
			require.True(tr.t, need.Task == nil || tr.View().RunOf(need.Task) != nil, describe(tr.plan))
		}
	})
}

func TestAPlannerWithMemoryAgreesWithAFreshOne(t *testing.T) {
	forEachTrial(t, func(tr trial) {
		plan, miss := new(preempt.Planner).Plan(tr.before.Draft(tr.now), tr.claim)
		require.Equal(tr.t, describe(plan), describe(tr.plan))
		if miss != nil && tr.miss != nil { // which guarantees have stood in the way depends on what was tried before
			miss.RetryIf = tr.miss.RetryIf
		}
		require.Equal(tr.t, fmt.Sprintf("%+v", miss), fmt.Sprintf("%+v", tr.miss))
	})
}

func TestASettledMissStandsUntilTheProspectsChange(t *testing.T) {
	settledAt, repeats := map[placement.Need]uint64{}, 0
	forEachTrial(t, func(tr trial) {
		need, prospects := tr.claim.Needs[0], tr.planner.Prospects(tr.before.View())
		if at, settled := settledAt[need]; settled && at == prospects {
			repeats++
			_, miss := new(preempt.Planner).Plan(tr.before.Draft(tr.now), tr.claim)
			require.NotNil(tr.t, miss)
		}
		if delete(settledAt, need); tr.miss != nil && tr.miss.Settled && tr.miss.RetryAt.IsZero() {
			settledAt[need] = prospects
		}
	})
	require.NotZero(t, repeats)
}
