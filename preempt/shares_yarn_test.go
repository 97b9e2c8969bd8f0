package preempt_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/preempt"
)

// The numbers are those of TestProportionalCapacityPreemptionPolicy in Apache
// Hadoop (Apache-2.0), from 2016, 2017 and 3.x. A leaf is written as
// guarantee, used, pending. Leaves missing from take lose nothing.
func TestSharesAgreeWithYARN(t *testing.T) {
	type (
		loads = []preempt.Load
		takes = map[string]int64
	)
	leaf, group, protected, limited := leafLoad, parentLoad, protectedLoad, limitedLoad
	on, off := []bool{true}, []bool{false}
	for _, c := range []struct {
		name      string
		total     int64
		rebalance []bool // nil: the case holds both ways
		damping   int
		take      takes
		tolerance float64
		queues    loads
	}{
		{name: "no-demand", total: 100, queues: loads{
			leaf("a", 40, 0, 0), leaf("b", 40, 60, 0), leaf("c", 20, 40, 0),
		}},
		// Berth takes 3 from b, whose exact share is 57 1/7; YARN rounds its offers up to 58.
		{name: "proportional-rebalance", total: 100, rebalance: on, take: takes{"a": 16, "b": 2}, tolerance: 1, queues: loads{
			leaf("a", 10, 30, 20), leaf("b", 40, 60, 5), leaf("c", 20, 10, 20), leaf("d", 30, 0, 0),
		}},
		{name: "proportional-guarantee-only", total: 100, rebalance: off, take: takes{"a": 10}, queues: loads{
			leaf("a", 10, 30, 20), leaf("b", 40, 60, 5), leaf("c", 20, 10, 20), leaf("d", 30, 0, 0),
		}},
		{name: "claimant-at-max", total: 100, queues: loads{
			leaf("a", 40, 55, 10), limited(45, leaf("b", 40, 45, 10)), leaf("c", 20, 0, 0),
		}},
		{name: "furthest-over-pays", total: 100, take: takes{"c": 10}, queues: loads{
			leaf("a", 40, 0, 10), leaf("b", 40, 60, 0), leaf("c", 20, 40, 0),
		}},
		{name: "dead-zone", total: 100, queues: loads{
			leaf("a", 40, 39, 10), leaf("b", 40, 43, 0), leaf("c", 20, 21, 0),
		}},
		{name: "flat-protected", total: 100, take: takes{"c": 10}, queues: loads{
			leaf("a", 55, 0, 10), protected(leaf("b", 25, 54, 0)), leaf("c", 20, 46, 0),
		}},
		{name: "flat-unprotected", total: 100, take: takes{"b": 4, "c": 6}, queues: loads{
			leaf("a", 55, 0, 10), leaf("b", 25, 54, 0), leaf("c", 20, 46, 0),
		}},
		{name: "nested-unprotected", total: 200, take: takes{"b": 10}, queues: loads{
			group("a", 100, leaf("b", 50, 60, 0), leaf("c", 50, 50, 0)),
			group("d", 100, leaf("e", 10, 90, 0), leaf("f", 90, 0, 10)),
		}},
		{name: "nested-protected", total: 200, take: takes{"e": 10}, queues: loads{
			group("a", 100, protected(leaf("b", 50, 60, 0)), leaf("c", 50, 50, 0)),
			group("d", 100, leaf("e", 10, 90, 0), leaf("f", 90, 0, 10)),
		}},
		{name: "broad-unprotected", total: 1000, take: takes{"b": 27, "e": 23}, tolerance: 1, queues: loads{
			group("a", 350, leaf("b", 150, 200, 0), leaf("c", 200, 200, 0)),
			group("d", 400, leaf("e", 200, 250, 0), leaf("f", 200, 150, 50)),
			group("g", 250, leaf("h", 100, 150, 0), leaf("i", 150, 50, 0)),
		}},
		// Exact arithmetic takes 27 and 23; these numbers come from a float32 guarantee.
		{name: "broad-unprotected-float32", total: 1000, take: takes{"b": 28, "e": 22}, tolerance: 2, queues: loads{
			group("a", 350, leaf("b", 150, 200, 0), leaf("c", 200, 200, 0)),
			group("d", 400, leaf("e", 200, 250, 0), leaf("f", 200, 150, 50)),
			group("g", 250, leaf("h", 100, 150, 0), leaf("i", 150, 50, 0)),
		}},
		{name: "broad-one-protected", total: 1000, take: takes{"e": 50}, queues: loads{
			group("a", 350, protected(leaf("b", 150, 200, 0)), leaf("c", 200, 200, 0)),
			group("d", 400, leaf("e", 200, 250, 0), leaf("f", 200, 150, 50)),
			group("g", 250, leaf("h", 100, 150, 0), leaf("i", 150, 50, 0)),
		}},
		{name: "broad-two-protected", total: 1000, queues: loads{
			group("a", 350, protected(leaf("b", 150, 200, 0)), leaf("c", 200, 200, 0)),
			group("d", 400, protected(leaf("e", 200, 250, 0)), leaf("f", 200, 150, 50)),
			group("g", 250, leaf("h", 100, 150, 0), leaf("i", 150, 50, 0)),
		}},
		{name: "inherit-unprotected", total: 1000, take: takes{"c": 17, "d": 183}, tolerance: 1, queues: loads{
			group("a", 500, leaf("b", 200, 0, 0), leaf("c", 200, 350, 0), leaf("d", 100, 350, 0)),
			group("e", 500, leaf("f", 200, 0, 200), leaf("g", 200, 200, 0), leaf("h", 100, 100, 0)),
		}},
		{name: "inherit-parent-protected", total: 1000, queues: loads{
			group("a", 500, protected(leaf("b", 200, 0, 0)), protected(leaf("c", 200, 350, 0)), protected(leaf("d", 100, 350, 0))),
			group("e", 500, leaf("f", 200, 0, 200), leaf("g", 200, 200, 0), leaf("h", 100, 100, 0)),
		}},
		{name: "partly-untouchable", total: 2000, take: takes{"d": 100}, queues: loads{
			group("a", 1000, leaf("b", 800, 300, 0), protected(leaf("c", 100, 800, 0)), leaf("d", 100, 200, 0)),
			group("e", 1000, leaf("f", 500, 500, 0), leaf("g", 300, 0, 300), leaf("h", 200, 200, 0)),
		}},
		{name: "root-protected", total: 1000, queues: loads{
			group("a", 500, protected(leaf("b", 250, 0, 200)), protected(leaf("c", 250, 20, 0))),
			group("d", 250, protected(leaf("e", 100, 240, 0)), protected(leaf("f", 150, 250, 0))),
			group("g", 250, protected(leaf("h", 100, 240, 0)), protected(leaf("i", 150, 250, 0))),
		}},
		{name: "protected-above-max", total: 1000, queues: loads{
			group("a", 725, leaf("b", 360, 396, 0), leaf("c", 365, 345, 20)),
			limited(550, group("d", 275, limited(109, protected(leaf("e", 17, 110, 20))), protected(leaf("f", 258, 149, 0)))),
		}},
		{name: "surplus-rebalance", total: 100, rebalance: on, take: takes{"a": 5}, queues: loads{
			leaf("a", 40, 55, 10), leaf("b", 40, 45, 10), leaf("c", 20, 0, 0),
		}},
		{name: "surplus-guarantee-only", total: 100, rebalance: off, queues: loads{
			leaf("a", 40, 55, 10), leaf("b", 40, 45, 10), leaf("c", 20, 0, 0),
		}},
		// Berth takes 1: it rounds half a unit up, so that rounds reach the ideal.
		{name: "damping-rebalance", total: 100, rebalance: on, damping: 10, tolerance: 1, queues: loads{
			leaf("a", 40, 55, 10), leaf("b", 40, 45, 10), leaf("c", 20, 0, 0),
		}},
		{name: "damping-guarantee-only", total: 100, rebalance: off, damping: 10, queues: loads{
			leaf("a", 40, 55, 10), leaf("b", 40, 45, 10), leaf("c", 20, 0, 0),
		}},
		{name: "nested", total: 200, take: takes{"b": 10}, queues: loads{
			group("a", 100, leaf("b", 50, 60, 0), leaf("c", 50, 50, 0)),
			group("d", 100, leaf("e", 10, 90, 0), leaf("f", 90, 0, 10)),
		}},
		// In the cases with reservations, pending is what they do not cover.
		{name: "nested-reserved", total: 200, take: takes{"b": 10}, queues: loads{
			group("a", 100, leaf("b", 50, 60, 0), leaf("c", 50, 50, 0)),
			group("d", 100, leaf("e", 10, 90, 0), leaf("f", 90, 0, 10)),
		}},
		{name: "zero-guarantee-idle-room", total: 200, queues: loads{
			group("a", 100, leaf("b", 0, 60, 0), leaf("c", 99, 20, 0)),
			group("d", 100, leaf("e", 10, 90, 0), leaf("f", 90, 0, 10)),
		}},
		{name: "zero-guarantee-rebalance", total: 200, rebalance: on, take: takes{"d": 15}, queues: loads{
			group("a", 100, leaf("b", 0, 60, 30), leaf("c", 99, 20, 10), leaf("d", 0, 90, 10)),
			group("e", 100, leaf("f", 100, 0, 20)),
		}},
		{name: "zero-guarantee-guarantee-only", total: 200, rebalance: off, queues: loads{
			group("a", 100, leaf("b", 0, 60, 30), leaf("c", 100, 20, 10), leaf("d", 0, 90, 10)),
			group("e", 100, leaf("f", 100, 0, 20)),
		}},
		// Berth takes 10 and 5: YARN rounds its last offer to g down to nothing.
		{name: "wide", total: 400, take: takes{"b": 9, "h": 6}, tolerance: 1, queues: loads{
			group("a", 200, leaf("b", 60, 70, 0), leaf("c", 140, 140, 0)),
			group("d", 100, leaf("e", 70, 50, 0), leaf("f", 30, 50, 0)),
			group("g", 100, leaf("h", 10, 90, 0), leaf("i", 90, 0, 15)),
		}},
		// Berth takes 10, for the same reason.
		{name: "deep", total: 400, take: takes{"e": 9}, tolerance: 1, queues: loads{
			group("a", 200, leaf("b", 60, 60, 0), group("c", 140, leaf("d", 100, 100, 0), leaf("e", 40, 50, 0))),
			group("f", 100, leaf("g", 70, 50, 0), leaf("h", 30, 50, 0)),
			group("i", 100, leaf("j", 10, 10, 0), leaf("k", 90, 80, 10)),
		}},
		{name: "deep-reserved", total: 400, take: takes{"e": 9}, tolerance: 1, queues: loads{
			group("a", 200, leaf("b", 60, 60, 0), group("c", 140, leaf("d", 100, 100, 0), leaf("e", 40, 50, 0))),
			group("f", 100, leaf("g", 70, 50, 0), leaf("h", 30, 50, 0)),
			group("i", 100, leaf("j", 10, 10, 0), leaf("k", 90, 80, 10)),
		}},
		{name: "lone-queue-reserved", total: 100, queues: loads{
			leaf("a", 40, 70, 0), leaf("b", 40, 0, 0), leaf("c", 20, 0, 0),
		}},
		{name: "masters-spared", total: 100, take: takes{"a": 50}, queues: loads{
			leaf("a", 50, 100, 20), leaf("b", 50, 0, 50),
		}},
		{name: "masters-last", total: 100, take: takes{"a": 90}, queues: loads{
			leaf("a", 10, 100, 20), leaf("b", 90, 0, 90),
		}},
		{name: "masters-share", total: 100, take: takes{"a": 90}, queues: loads{
			leaf("a", 10, 100, 20), leaf("b", 90, 0, 90),
		}},
	} {
		if c.rebalance == nil {
			c.rebalance = []bool{false, true}
		}
		for _, rebalance := range c.rebalance {
			t.Run(fmt.Sprintf("%s/rebalance=%t", c.name, rebalance), func(t *testing.T) {
				root := limited(c.total, group("root", c.total, c.queues...))
				shares := slotShares(t, c.total, root, preempt.ShareOptions{
					Rebalance: rebalance, DeadZonePercent: 10, CapPercent: 100, DampingPercent: c.damping,
				})
				for _, q := range leafLoads(root) {
					assert.InDelta(t, c.take[q.Name], slotsIn(shares.Of(q.Name).Take), c.tolerance, q.Name)
				}
				if c.name == "deep" || c.name == "deep-reserved" {
					assert.Equal(t, slots(10), shares.Of("e").Preemptable)
					assert.Equal(t, slots(10), shares.Of("a").Preemptable)
					assert.Zero(t, slotsIn(shares.Of("a").Untouchable))
				}
			})
		}
	}
}
