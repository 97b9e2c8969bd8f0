// Package queue describes who may use how much, and whose turn it is.
//
// A [Config] is plain data. [New] checks it and returns an immutable [Tree],
// in which inheritance is already resolved:
//
//	tree, err := queue.New(queue.Config{Children: []queue.Config{
//		{Name: "research", Guarantee: resources.MustParseLimit("gpu=8")},
//		{Name: "batch", Max: resources.MustParseLimit("gpu=4")},
//	}})
//
// Queues are known by paths such as "root.research". Apps run in leaves:
// [Tree.Leaf] says where a new app may go, making a queue on demand where a
// template allows it. [Queue.Quotas] lists every limit that binds a user there.
//
// To reload, build a new tree. A configuration that is refused leaves the old
// tree as it was. [Tree.Retain] finds the apps that already exist a place in
// the new tree, in a draining queue if theirs is gone.
//
// A tree records no usage. The scheduler keeps that in its ledger; a program
// that wants only quotas and fair shares can keep it in a [Usage], and
// across a restart with [Usage.Accounts] and [RestoreUsage].
//
// Package queuefile reads a tree from Apache YuniKorn's queues.yaml.
package queue
