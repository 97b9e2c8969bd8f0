// Package berth decides what runs where. It is the core of a scheduler or
// resource manager without the daemon: it reads no clock, does no I/O and
// starts no goroutine. The program that embeds it, the host, tells it facts and
// carries out its decisions.
//
// # Setting up
//
// The zero [Config] gives one queue and packs nodes:
//
//	s, err := berth.New(berth.Config{})
//	err = s.PutNode(berth.NodeSpec{Name: "a", Capacity: resources.MustParse("cpu=8, memory=32Gi")})
//	err = s.Submit(now, berth.AppSpec{ID: "build", Tasks: []berth.TaskSpec{
//		{ID: "compile", Demand: resources.MustParse("cpu=2")},
//	}})
//
// # The loop
//
// After any facts, and when [Scheduler.NextWake] comes, the host runs a pass:
//
//	for {
//		for _, d := range s.Schedule(time.Now(), berth.Options{}) {
//			switch d.Kind {
//			case berth.Start:
//				// Start d.Run.Task() on d.Run.Node().
//			case berth.Evict, berth.Overdue:
//				// Tell d.Run to stop.
//			case berth.Failed:
//				// Cancel d.App with s.StopApp.
//			}
//		}
//		// Wait for a fact, such as s.End(now, id, outcome), or for s.NextWake().
//	}
//
// # The host's duties
//
//  1. Report the end of each run with [Scheduler.End]. A run is charged from its
//     Start until then, even if it is a victim. A start that cannot be carried
//     out ends as [placement.Refused].
//  2. Stop victims, or say why not with [Scheduler.RefuseEviction]. One that is
//     to run again ends with Outcome{Retry: true}; without Retry its task is removed.
//  3. End a run at its declared run limit.
//  4. Remove apps that are done. Memory follows what is alive.
//  5. Cancel work with [Scheduler.Stop] or [Scheduler.StopApp], which keep its
//     room charged until it has left. To remove it would overcommit its node.
//
// A host may ignore any kind of decision that it has no use for.
//
// # A cluster that changes
//
// [Scheduler.UpdateApp] changes an app's priority, queue or run limit, or pauses it.
// [Scheduler.Drain] empties a node, [Scheduler.Replace] puts a new task in a run's
// place, and a node's Windows close or book it for a time.
//
// # Restarts
//
// [Scheduler.Save] gives the host the puts and deletes of keyed records, to store
// in one transaction. Call it after each pass, before acting on the decisions.
// [ReadRecords] and [Restore] go on from those records, and the restart changes no
// decision. The host then compares the runs with what really runs, since it may
// have died before it began one.
//
// [Scheduler.Fork] copies a Scheduler in memory, to try out what would happen.
//
// # Your own scheduler
//
// Policy is data and pure functions, and the Scheduler keeps the order of turns,
// the wake-ups and the timers. In the [Config], Order says which node is best,
// Rank which app of a leaf goes first, and SetFor where each task or gang may go
// and for how long it holds out. A task's Rules keep it apart from others, or spread.
//
// To place work yourself, from any number of goroutines, run the pass with
// [Scheduler.Turns]. A turn that you do not answer goes to the built-in rules:
//
//	for turn := range s.Turns(now) {
//		if turn.Task == nil {
//			continue // a gang
//		}
//		draft := turn.Draft()
//		node := placement.First(turn.Set, draft.View(), turn.Task.Shape()) // or your own choice
//		if node != nil && draft.Place(turn.Task, node) == nil {
//			_ = turn.Commit(draft.Proposal()) // after a collision, the turn comes again
//		}
//	}
//	decisions := s.Flush()
//
// # Other packages
//
// Packages forecast and replay build on a Scheduler, to say when work will start
// and to make its calls again. The others work without one. Package resources has the exact
// arithmetic, queue the tree of guarantees and limits, and placement the ledger
// with its snapshots, drafts and proposals. Packages gang and preempt write
// into drafts, and placementtest checks plug-ins.
//
// # Reservations in detail
//
// docs/reservations.md introduces reservations. The rest of this comment has the rules that few hosts need.
//
// A leaf's first blocked work reserves once it has waited ReserveAfter. Until then, those behind it that
// could use just the same nodes do not reserve either. The next reserves too if it could use none of the
// nodes that the others could. Selectors, partitions and sizes tell that, but sets and constraints do not.
// These do not reserve, and the next in turn order may do so instead:
//
//   - work that would not fit an empty cluster or its limits, or that a cap on apps holds back;
//   - an app that pauses after an expiry, a task that backs off or holds out, and a claimant with earmarks;
//   - a member that fits only in the place of its fellows, since it never counts on their end.
//
// Where siblings share by weight, a queue is above its share if its weighted share is higher than that of all the
// siblings that wait, taken together. Work beneath it does not reserve while a sibling with a lower weighted share has
// work that comes first in turn order, could use the same nodes, is within its limits and has waited for ReserveAfter.
//
// Work that a limit blocks first reserves that quota, with no node. Once that is ready it goes on to the next
// wider limit in its way, and then to nodes. A hold for a queue's limit blocks all work under its limits, and
// counts as one of the leaf's reservations. One for a user's limit blocks that user's work, and one for a
// group's blocks that user's and that group's. Those two say so in Hold.Under, do not count as the leaf's,
// start no gang's timeout, and are charged to neither the app nor its queues. Such a hold is given up if it
// is ready while the leaf's reservation on those nodes is an older one, so that the user's other work can go
// on.
//
// Reservations never overlap. Work that only others' reservations keep from making its own is held up, and
// nobody after it in turn order may then reserve anew on nodes that it could use, or under the limit that
// holds it up. Turn order follows shares, and might never favour its queue. So once it has waited ReserveFor
// longer than ReserveAfter, it reserves its user's quota alone, which may be none at all. A reservation that
// has its quota, and waits only for other reservations, goes before every new one. In a fair leaf, work that
// a later app has overtaken is held up too, for that leaf alone.
//
// Others get reserved room in three ways:
//
//   - Backfill. A task with a RunLimit may use what is idle, if it will end no later than the last declared
//     end that the reservation waits for. A reservation lends nothing if none of those runs has a declared
//     end, or while a later placeholder or earmark shares its node or a limit. A gang borrows as its members
//     would, but a placeholder has no run limit, and takes no quota that is reserved.
//   - Giving way. Any work may take the room if the reservation can stay or move, and be ready no later. So
//     one that waits for any run without a declared end does not give way. Where several share a node or a
//     limit, all must have room by the time of the first. A gang that requires a domain gives way only within
//     it.
//   - Rank. Within a leaf, higher priority outranks a reservation, unless the leaf ignores priority. At equal
//     priority, any other work outranks a member above its gang's minimum, and an earlier app outranks a
//     later one, except in a fair leaf or with Config.Rank. A change of shares takes nothing over.
//
// Each place moves in its owner's turn, to the node or the devices that will be ready soonest. A gang that
// requires a domain, and has no member or placeholder yet, also moves whole to a domain that will be ready
// sooner.
//
// A reservation that waits for a run without a limit is renewed by the end of any run that it has been
// waiting for since it was made or moved. That comes with Updated for one of its holds. After an expiry the
// app pauses for ReserveAfter, and at least a twelfth of ReserveFor. Each further pause doubles, up to four
// times ReserveFor, until the work has started. The next reservation takes other nodes than those that did
// not come free, if it can, and otherwise the one that was tried longest ago. It never moves to one of them.
package berth
