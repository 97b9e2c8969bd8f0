// Package preempt decides whom to evict, and holds what that frees for the claimant.
//
// A [Planner] writes the victims and the claimant's earmarks into one draft, so
// that the capacity is held before anything is told to stop:
//
//	plan, miss := planner.Plan(draft, preempt.Claim{Needs: needs, Set: set})
//	if miss == nil {
//		err = ledger.Commit(draft.Proposal())
//	}
//
// It evicts nothing unless the whole claimant then fits, and puts back every
// victim that it can spare. Each victim has its own ground:
//
//   - Reclaim: below the ancestor that claimant and victim share, the claimant's side stays within its
//     highest guarantee, and the victim's is above its own or has none, in the resources that the claimant lacks.
//   - HigherPriority: the victim has a strictly lower priority, in a leaf that allows it or as a borrower
//     beneath a queue with CrossQueue.
//   - FairShare: beneath a queue that allows it, the victim's side has borrowed more for its weight.
//   - Stalled: the victim is a gang that has long lacked a member.
//
// [Planner.Move] needs no ground, since it takes only movable runs and keeps room for each.
//
// The ledger enforces protection whoever proposes. Only [Claim.Spare] is the planner's to
// heed, and a refused eviction the Scheduler's.
//
// [IdealShares] divides a cluster among queues. The planner uses it to decide
// who pays first. It is a pure function on plain data, and with [Round] it also
// serves authors who preempt in rounds.
//
// docs/preemption.md introduces preemption. The rest of this comment has the rules that few hosts need.
//
// # Claims
//
// In a Scheduler, a task whose starts have been refused seven times in a row does not claim. Nor does a gang
// that needs a place for such a task, or for one that never preempts. A gang claims at the lowest priority
// among its missing places. With SpareHigherPriority, both priorities are taken as the shared ancestor sees
// them, after offsets and fences. Apps that a reload has left in a parent count as a child with no guarantee.
//
// A resource is contested if the claimant lacks it on the victim's node, or under the limit for which the
// victim goes. A queue is judged by the contested resources that its guarantee names, or if there are none,
// by all that it names. Usage here is runs, placeholders and earmarks, without runs that are leaving. A
// reservation counts only when the question is whether it must yield.
//
// A claimant that is above a guarantee may first evict on its own side, to come within it. It does so only
// in resources for which it has a ground beneath that queue, and only if the excess is at most four times
// the claim. Fair share takes, for each place, only from the sides that could afford one before it is sought.
//
// Evictions can only go round if evicted work evicts. So from when it loses a run, an earmark or a
// placeholder until it starts again, work
//
//   - claims on only one ground at a time;
//   - must be within its guarantee in every resource that this names;
//   - does not take a queue from within its guarantee to above it by a claim of priority;
//   - does not take so much from a queue that one of its victims could come back within the guarantee.
//
// Owners go before borrowers: work that is about to start first lets any waiting work take its turn that
// could then evict it, whatever their priorities. No pass evicts a run that it started. If a start is what
// exposes its own queue, the claim comes with the next pass, at most a second later.
//
// # Victims
//
// Rather than reclaim a run, a claimant takes a reservation of its own leaf that is beyond the guarantee and
// has no higher priority. Of the queues that borrow, those that are above their ideal shares by more than
// half of the claimant's size pay first. Each will have to pay, so they are tied. Then come the others above
// their ideal shares, and then the rest.
//
// What goes together is a unit: a run, a hold, an app's reservation, or a whole gang. Plans are compared
// across nodes, topology domains and tied queues. Two faults add to a plan's lost work, as so much work of
// the claimant's size:
//
//   - victims that cannot start elsewhere at once count as 6 hours, and 2 more for each;
//   - a victim's side that is left below its guarantee counts as 4 hours.
//
// So among runs of a similar age those faults decide, but no day of work is lost to avoid one.
//
// The search visits the paying queues' nodes, first those with the least important and youngest victim. It
// compares up to 8 nodes or domains, or up to 256 nodes while a later one promises better, as any may with
// TimeLost. Where only a limit is in the way, it chooses among the runs of those nodes together.
//
// # Earmarks
//
// What a victim is leaving beyond the earmarks is only for claimants that could have evicted it themselves.
// Others wait until it has gone, and evict nothing on its node.
//
// An earmark ends when its claimant starts, there or anywhere that frees first, or is removed; when a
// claimant with a ground against its owner takes it over; when its node goes or is cordoned; and when the
// victims' leaving would no longer make it ready.
//
// A rule or a constraint binds only its own task, so victims may come back beside an earmark and spoil it.
// Work to which that has happened three times evicts no more. Give both kinds of task the rule.
//
// # A loop of your own
//
// Call [Planner.Plan] on a draft, and decide yourself who has waited long enough. The commit checks the
// ground again, so claims that were planned on one snapshot cannot together take too much. After a [Miss]
// that is Settled, there is no use in asking again until [Planner.Prospects] returns another number, a gang
// or a budget changes, RetryAt comes, or [Claim.Spare] spares fewer. After one that is Unproven any change
// may help, and after any other, room that is freed. A loop with thousands of claims can ask less often
// still, by watching what [Miss.RetryIf] names.
//
// # Ideal shares
//
// A queue's extra is its usage above its guarantee. For each resource:
//
//   - A protected leaf's extra is all untouchable, and any other leaf's is all preemptable. A parent's
//     untouchable extra is max(extra − its children's preemptable, 0).
//   - A queue's floor is its usage up to its guarantee, plus its untouchable extra.
//   - A queue's ceiling is what it can use, up to its limit. For a leaf that is used + pending, and for a
//     parent the sum of its children's ceilings. Without Rebalance, a leaf's is at most max(guarantee, used).
//   - From the root down, each child gets clamp(level × guarantee, floor, ceiling), with the one level that
//     spends its parent's share. [IdealShares] says how weights and siblings without a guarantee fit in.
//
// [ShareOptions] are for authors who preempt in rounds, and apply in the order of their fields. The defaults
// of Apache Hadoop YARN are no Rebalance, a DeadZonePercent and a CapPercent of 10, and a DampingPercent of
// 20. The cap takes from each leaf in proportion to what it owes. [Shares.Round] turns the amounts into whole
// runs.
//
// # Differences from YARN
//
// The tests hold the numbers of Hadoop's TestProportionalCapacityPreemptionPolicy (Apache-2.0). Berth matches
// them exactly, but for the rounding in the last three items. Leaves are written guarantee/used/pending, in a
// cluster of 100.
//
//   - A parent of 20/20/30 (limit 20) and 30/0/0, beside 50/80/0: YARN takes 30 that nobody can use. Berth
//     takes nothing, since ceilings add up and not demand.
//   - 50/0/20, 50/70/0 and a protected 0/30/0: YARN takes nothing. Berth takes 20, since all floors are
//     charged first.
//   - 9/0/9 beside 91/100/0, with a dead zone of 10%: YARN takes nothing, for ever. Berth takes 9, since a
//     resource has no dead zone while a leaf that is owed some is further than that below its guarantee.
//   - A run of 20, with a cap of 10%: YARN never takes it. In Berth the last run of a round may overshoot.
//   - Where several groups of siblings owe, YARN scales each group to the cap, and Berth all leaves together.
//   - Where damping leaves a fraction, YARN rounds down or half up. Berth rounds up, so that rounds reach the
//     ideal (damping-rebalance: 1, not 0).
//   - In YARN the last unit of a pool may go astray as offers are rounded. Berth is exact
//     (proportional-rebalance: 3, not 2; wide: 10 and 5, not 9 and 6; deep and deep-reserved: 10, not 9).
//   - Before 3.x, YARN has large guarantees in single precision. Berth is exact (broad-unprotected-float32:
//     27 and 23, not 28 and 22).
//
// As in YARN, when protection shrinks a parent's share, a claimant below that parent reclaims from its own
// siblings (nested-protected). They pay only what they have borrowed, and Untouchable shows which queue is
// the cause.
//
// These cases are left out, as not about shares: the wait between warning and kill (wait-warn, wait-no-repeat
// and wait-kill, whose shares are those of furthest-over-pays), observe-only, the order of victims, and which
// apps pay in the masters-* cases, whose amounts are tested.
package preempt
