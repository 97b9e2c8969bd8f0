// Package gang starts a set of tasks together or not at all.
//
// A gang is an app with groups, each with a minimum ([placement.GangSpec]).
// Its whole minimum is found in one proposal, so two gangs never each hold a
// part of what both need:
//
//	needs := gang.Needs(draft.View(), app, nil)
//	if planner.Gather(draft, needs, set) {
//		err = ledger.Commit(draft.Proposal())
//	}
//
// Members that are there start at once. For the others Gather makes
// placeholders, which [Replace] hands to members as they come.
//
// The rest are the rules for what can happen on the way. Each looks at the
// draft and does nothing where it does not apply:
//
//   - [StartClock] and [Expire] run the timeout.
//   - [UnusedSince] and [ReleaseUnused] end the placeholders of a gang that has none.
//   - [Promote] secures a gang whose earmarks or reservations have all become ready.
//   - [PlaceLost] and [MemberLost] follow a loss.
//   - [ReleaseOutgrown] gives up placeholders that are too small for their members.
//
// The package keeps no state: the ledger has it all, and refuses any proposal
// that would start a member too soon. A berth.Scheduler calls all of this by
// itself; the package is for authors who write their own loop.
package gang
