// Package cliffs_test measures how the cost of a decision grows with the cluster or the backlog. docs/performance.md has the figures.
package cliffs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A step does some work and returns how many units that was, and whether it can be repeated.
type step func() (units int, again bool)

// A cycle is one end, one arrival that replaces it, and the pass after them.
var workloads = []struct {
	name  string
	size  int
	unit  string
	build func(h *host, size int) step
}{
	{"control", 2000, "cycle", control},
	{"run-limits", 2000, "cycle", runLimits},
	{"demands", 2000, "cycle", demands},
	{"shapes-300", 2000, "cycle", shapes(300)},
	{"pinned", 1000, "cycle", pinned},
	{"selectors", 500, "start", selectors},
	{"spread-rules", 500, "cycle", spreadRules},
	{"users-claim", 500, "cycle", usersClaim},
	{"priorities", 200, "cycle", priorities},
	{"leaves-claim", 300, "cycle", leavesClaim},
	{"report-waits", 1000, "cycle", reportWaits},
	{"heartbeat", 1000, "pass", heartbeat},
	{"gang-groups", 1000, "start", gangGroups},
	{"gang-arrives", 1000, "member", gangArrives},
	{"gang-ends", 1000, "end", gangEnds},
	{"gang-victims-leave", 1000, "end", gangVictimsLeave},
	{"gangs-topology", 200, "cycle", gangsTopology},
	{"gangs-mixed", 200, "cycle", gangsMixed},
	{"gangs-apart", 200, "cycle", gangsApart},
	{"gangs-claim", 50, "cycle", gangsClaim},
	{"node-churn", 2000, "node", nodeChurn},
	{"node-update", 1000, "node", nodeUpdate},
	{"evictions-leaves", 200, "eviction", evictionsLeaves},
	{"evictions-trickle", 200, "eviction", evictionsTrickle},
	{"budget-timeouts", 200, "pass", budgetTimeouts},
	{"budget-gang", 1000, "pass", budgetGang},
}

// BenchmarkCliffs runs each workload at its size and at ten times that.
func BenchmarkCliffs(b *testing.B) {
	for _, w := range workloads {
		for _, size := range []int{w.size, 10 * w.size} {
			b.Run(fmt.Sprintf("%s/n=%d", w.name, size), func(b *testing.B) {
				var next step
				units, again := 0, false
				for b.Loop() {
					if !again {
						b.StopTimer()
						next = w.build(&host{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(1, 2))}, size)
						b.StartTimer()
					}
					var done int
					done, again = next()
					units += done
				}
				require.Positive(b, units)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(units), "ns/"+w.unit)
			})
		}
	}
}
