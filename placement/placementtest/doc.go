// Package placementtest checks your own plug-in in one call:
//
//	err := placementtest.CheckOrder(myOrder, placementtest.Options{Nodes: nodes, Tasks: tasks})
//
// There is a check for each kind: [CheckSet], [CheckOrder], [CheckConstraint],
// [CheckSetFunc] for the set of each task or gang, and [CheckRankFunc] for the
// rank of each app. A [placement.Rule] is plain data, and needs none.
//
// A check takes a ledger through a seeded history, in which runs start, leave
// and end, holds and foreign runs come and go, and nodes are changed, cordoned
// and removed. After each step it asks the plug-in. Those that judge nodes are
// also asked on views that assume some load away. Every plug-in must
//
//   - not panic;
//   - be deterministic: two new ones give the same answer;
//   - be pure: one that has been asked before, about older or newer states, answers as a new one does;
//   - give those answers also when several goroutines ask at once.
//
// A check takes a function that makes the plug-in, since only a new one shows
// what an old one wrongly remembers. Each call must return one that has not been asked.
//
// The error says what differed, and at which step of which seed. The same
// options find the same fault again, unless it is itself a matter of chance.
// Run the test with -race, which sees data races that no answer shows. A check
// samples states, so to pass it is evidence and not proof.
//
// The checks are safe for concurrent use. Unlike the rest of the library, they start goroutines.
package placementtest
