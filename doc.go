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
//				// Remove d.App.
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
//  4. Remove apps that are done or have failed. Memory follows what is alive.
//
// A host may ignore any kind of decision that it has no use for.
//
// # Restarts
//
// The simplest host saves [Scheduler.Facts] after each pass, before it acts on
// the decisions, and hands them to [Restore]. The restart then changes no
// decision. One with a database may keep the records piece by piece:
//
//   - the spec of each node, foreign run and app. An app's has the Submitted and
//     Sequence of its handle, and only the tasks that wait or run, in the order
//     in which they were added and each with Since;
//   - d.Run.Record() of a Start, Evict or Updated, until the run ends;
//   - d.Hold.Record() of a Held or Updated, until it is Released;
//   - d.Gang of an Updated, until the app is removed;
//   - the highest id of a run or a hold that it has seen, and the Version of the facts.
//
// Those bring back every run, hold and deadline. They lack what only
// [Scheduler.Facts] tells: the order of nodes, the settings of draining queues,
// back-offs, and what orders have learned.
//
// [Scheduler.Fork] copies a Scheduler in memory, to try out what would happen.
//
// # Beneath
//
// Each package works without those above it. Package resources has the exact
// arithmetic, queue the tree of guarantees and limits, and placement the ledger
// with its snapshots, drafts and proposals. Packages gang and preempt write
// into drafts. Authors who want to place work themselves, from any number of
// goroutines, use [Scheduler.Snapshot] and [Scheduler.Commit], or a bare ledger.
package berth
