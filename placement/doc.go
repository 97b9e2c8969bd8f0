// Package placement keeps the record of what runs where, and lets any number
// of goroutines propose changes to it.
//
// The [Ledger] is the one true record. The host tells it facts: nodes, apps,
// tasks, ends. A proposer takes a [Snapshot], tries changes on a [Draft] of
// it, and commits them as a [Proposal]:
//
//	draft := ledger.Snapshot().Draft(now)
//	for node := range set.Candidates(draft.View(), task.Shape()) {
//		if draft.Place(task, node) == nil {
//			break
//		}
//	}
//	err := ledger.Commit(draft.Proposal()) // nil, or a *Conflict that names the cause
//
// Commit checks meaning, not versions: two proposals for one node both pass
// while both fit. Whoever proposes, no commit overfills a node, a device or a
// limit, starts a member without its gang, or evicts protected work.
// [Config.Observe] hears of what was committed.
//
// # Plug-ins
//
// A [Set] says where to try a shape, and an [Order] ranks nodes for the built-in
// sets. A [SetFunc] gives each task or gang a set of its own, and a [RankFunc]
// gives each app its place in its leaf; a berth.Scheduler calls both. All four
// are advice, and the draft checks each node that they lead to.
//
// A [Rule] keeps work apart or spread. It is plain data, which a restart keeps and
// the ledger answers from counts. A [Constraint] is a function that closes nodes
// for any other cause. Both bind every draft and commit.
//
// Package placementtest checks each kind of function.
//
// # Holds
//
// A [Hold] keeps capacity for one app, and is charged to its queue. Others may
// take only what is neither used nor held. A hold may overlap runs, and is
// ready once what is used, the earlier holds and itself all fit. Packages gang
// and preempt build on holds.
//
// # Handles
//
// [Node], [App], [Group], [Task], [Shape], [Run], [Hold] and [Pool] are
// immutable, and safe to keep and share. Their state lives in the ledger, and
// is read through a [View]. Specs, records, changes and conflicts are plain
// values, which the package never changes once it has handed them out.
//
// The package reads no clock and starts no goroutine, and a ledger has no turn
// order, wake-ups or timers. So write a scheduler on package berth: its
// Scheduler.Turns says whose turn it is, and gives you a draft to fill.
package placement
