// Package admit is the one copy of the rule by which a limit admits work.
// The ledger, queue.Usage and the list of unmet demand each keep their own sums, and ask here.
package admit

// Room returns how much more a limit admits. Usage above a lowered limit stops only those who ask for more.
func Room(limit, taken int64) int64 { return max(limit-taken, 0) }

// App reports whether a cap on running apps, of which zero is none, lets an app be charged. One that runs already always may be.
func App(most, running int, runsAlready bool) bool { return most == 0 || running < most || runsAlready }
