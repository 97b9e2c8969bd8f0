package engine_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

// starts returns when the tasks of an app, or of its copies, have started.
func (l eventLog) starts(app string) (times []time.Duration) {
	for _, e := range l {
		if e.Kind == engine.Start && (e.App == app || strings.HasPrefix(e.App, app+"-")) {
			times = append(times, time.Duration(e.T*float64(time.Second)))
		}
	}
	return times
}

func (l eventLog) first(app string) time.Duration {
	return slices.Min(append(l.starts(app), math.MaxInt64))
}

// A fault is a decision about reservations that an operator would reject, as a scenario with its right outcome.
// It is played for each resource, and for single tasks and gangs, and with nodes and limits as what is scarce.
type fault struct {
	name string
	// room is how much there is of the resource R, on one node or under one limit. If it is zero, the scenario says.
	room int
	// In the scenario, `LARGE(n)` begins the tasks of an app that needs n at once: one task, or a gang.
	scenario string
	check    func(*testing.T, eventLog)
}

func startsAt(app string, want time.Duration, alsoStart ...string) func(*testing.T, eventLog) {
	return func(t *testing.T, l eventLog) {
		t.Helper()
		assert.Equal(t, want, l.first(app), app)
		for _, other := range alsoStart {
			assert.NotEmpty(t, l.starts(other), other)
		}
	}
}

func startsBy(app string, latest time.Duration) func(*testing.T, eventLog) {
	return func(t *testing.T, l eventLog) {
		t.Helper()
		assert.LessOrEqual(t, l.first(app), latest, app)
	}
}

func both(checks ...func(*testing.T, eventLog)) func(*testing.T, eventLog) {
	return func(t *testing.T, l eventLog) {
		t.Helper()
		for _, check := range checks {
			check(t, l)
		}
	}
}

var reservationFaults = []fault{
	{"a member above the minimum waits for its own gang", 8, `
settings: {until: 2h}
apps:
  - {name: elastic, gang: {}, tasks: [{count: 3, min: 2, resources: {R: 3}}]}
  - {name: filler, at: 10m, tasks: [{resources: {R: 2}, runs: 5m}]}`,
		startsAt("filler", 10*time.Minute)},
	{"idle room is kept from higher priority", 8, `
apps:
  - {name: half, tasks: [{resources: {R: 4}, runs: 1h, limit: 1h}]}
  - {name: lesser, at: 1m, LARGE(8), runs: 5h, limit: 5h}]}
  - {name: urgent, at: 10m, priority: 9, LARGE(4), runs: 2h, limit: 2h}]}`,
		startsAt("urgent", 10*time.Minute, "lesser")},
	{"the earlier reservation goes before higher priority", 8, `
apps:
  - {name: half, tasks: [{resources: {R: 4}, runs: 1h, limit: 1h}]}
  - {name: lesser, at: 1m, LARGE(8), runs: 5h, limit: 5h}]}
  - {name: urgent, at: 10m, priority: 9, LARGE(8), runs: 1h, limit: 1h}]}`,
		startsAt("urgent", time.Hour, "lesser")},
	{"room is kept that will not be needed", 6, `
settings: {reserveAfter: 0s}
apps:
  - {name: present, LARGE(4), runs: 1h, limit: 1h}]}
  - {name: head, at: 1s, LARGE(4), runs: 1h, limit: 1h}]}
  - {name: extra, at: 2s, LARGE(2), runs: 9h}]}`,
		both(startsAt("extra", 2*time.Second), startsAt("head", time.Hour))},
	{"room is given away that will be needed", 6, `
settings: {reserveAfter: 0s}
apps:
  - {name: present, LARGE(4), runs: 1h, limit: 1h}]}
  - {name: head, at: 1s, LARGE(6), runs: 1h, limit: 1h}]}
  - {name: extra, at: 2s, LARGE(2), runs: 9h}]}`,
		both(startsAt("extra", 2*time.Hour), startsAt("head", time.Hour))},
	{"a hopeless reservation takes most of the day", 8, `
settings: {until: 24h}
apps:
  - {name: service, tasks: [{resources: {R: 1}}]}
  - {name: hopeless, at: 1s, LARGE(8), runs: 10m}]}
  - {name: brief, at: 2s, tasks: [{count: 300, resources: {R: 7}, runs: 5m}]}`,
		func(t *testing.T, l eventLog) { assert.GreaterOrEqual(t, len(l.starts("brief")), 288/3) }},
	{"work that outranks a hopeless reservation renews it", 8, `
settings: {until: 24h}
apps:
  - {name: service, tasks: [{resources: {R: 1}}]}
  - {name: hopeless, at: 1s, LARGE(8), runs: 10m}]}
  - {name: brief, at: 2s, tasks: [{count: 300, resources: {R: 6}, runs: 5m}]}
  - {name: cron, at: 10m, priority: 1, count: 48, every: 30m, tasks: [{resources: {R: 1}, runs: 10s}]}`,
		func(t *testing.T, l eventLog) { assert.GreaterOrEqual(t, len(l.starts("brief")), 288/3) }},
	{"a reservation that is getting somewhere expires", 4, `
apps:
  - {name: stream, count: 60, every: 30m, tasks: [{resources: {R: 1}, runs: 2h}]}
  - {name: whole, at: 100m, LARGE(4), runs: 10m}]}`,
		startsBy("whole", 4*time.Hour)},
	{"optional members go before another gang's minimum", 8, `
settings: {until: 1h}
apps:
  - {name: one, gang: {}, tasks: [{count: 8, min: 4, resources: {R: 1}}]}
  - {name: two, gang: {}, tasks: [{count: 8, min: 4, resources: {R: 1}}]}`,
		both(startsAt("one", 0), startsAt("two", 0))},
	{"a victim loses its turn", 8, `
settings: {preemptionDelay: 0s, exitTime: 10s}
apps:
  - {name: senior, LARGE(8), runs: 1h, limit: 1h}]}
  - {name: junior, at: 19m, tasks: [{resources: {R: 2}, runs: 5h, limit: 5h}]}
  - {name: urgent, at: 20m, priority: 9, tasks: [{resources: {R: 2}, runs: 2m, limit: 2m}]}`,
		func(t *testing.T, l eventLog) {
			assert.Equal(t, 22*time.Minute+10*time.Second, slices.Max(l.starts("senior")))
			assert.Len(t, l.starts("junior"), 1)
		}},

	{"a reservation stays on the node that frees last", 0, `
settings: {reserveAfter: 1m}
nodes: [{name: n, count: 3, resources: {R: 8}}]
apps:
  - {name: soon, tasks: [{resources: {R: 8}, runs: 1h, limit: 1h}]}
  - {name: late, tasks: [{resources: {R: 8}, runs: 4h, limit: 4h}]}
  - {name: early, tasks: [{resources: {R: 8}, runs: 10m, limit: 8h}]}
  - {name: pair, at: 1m, gang: {}, tasks: [{count: 2, resources: {R: 8}, runs: 30m, limit: 30m}]}
  - {name: junior, at: 20m, LARGE(8), runs: 6h, limit: 6h}]}`,
		startsAt("pair", time.Hour, "junior")},
	{"a gang stays in the domain that frees last", 0, `
settings: {reserveAfter: 1m}
nodes:
  - {name: a, count: 2, resources: {R: 8}, labels: {rack: a}}
  - {name: b, count: 2, resources: {R: 8}, labels: {rack: b}}
apps:
  - {name: late, tasks: [{count: 2, resources: {R: 8}, runs: 4h, limit: 4h, selector: {rack: a}}]}
  - {name: soon, tasks: [{resources: {R: 8}, runs: 1h, limit: 1h}]}
  - {name: early, tasks: [{resources: {R: 8}, runs: 10m, limit: 8h}]}
  - {name: pair, at: 1m, gang: {require: rack}, tasks: [{count: 2, resources: {R: 8}, runs: 30m, limit: 30m}]}
  - {name: junior, at: 20m, LARGE(8), runs: 6h, limit: 6h}]}`,
		startsAt("pair", time.Hour, "junior")},
	{"an idle node is kept although another will do as well", 0, `
settings: {reserveAfter: 0s}
nodes: [{name: n, count: 3, resources: {R: 2}}]
apps:
  - {name: present, gang: {}, tasks: [{count: 2, resources: {R: 2}, runs: 1h, limit: 1h}]}
  - {name: head, at: 1s, gang: {}, tasks: [{count: 2, resources: {R: 2}, runs: 1h, limit: 1h}]}
  - {name: extra, at: 2s, LARGE(2), runs: 9h, limit: 9h}]}`,
		both(startsAt("extra", 2*time.Second), startsAt("head", time.Hour))},
	{"one reservation keeps its leaf from reserving other nodes", 0, `
settings: {reserveAfter: 1m}
nodes:
  - {name: x, resources: {R: 4}, labels: {pool: x}}
  - {name: z, resources: {R: 4}, labels: {pool: z}}
apps:
  - {name: long, tasks: [{resources: {R: 4}, runs: 10h, limit: 10h, selector: {pool: x}}]}
  - {name: stream, count: 160, every: 3m, tasks: [{resources: {R: 1}, runs: 10m, selector: {pool: z}}]}
  - {name: forx, count: 3, at: 1m, LARGE(4), runs: 10m, selector: {pool: x}}]}
  - {name: forz, at: 10m, LARGE(4), runs: 10m, selector: {pool: z}}]}`,
		both(startsBy("forz", time.Hour), startsAt("forx", 10*time.Hour))},
	{"nodes that differ only in size count as the same", 0, `
settings: {reserveAfter: 1m}
nodes:
  - {name: tall, resources: {R: 1, disk: 64}}
  - {name: wide, resources: {R: 4, disk: 8}}
apps:
  - {name: long, tasks: [{resources: {R: 1, disk: 64}, runs: 10h, limit: 10h}]}
  - {name: stream, count: 160, every: 3m, tasks: [{resources: {R: 1, disk: 1}, runs: 10m}]}
  - {name: fortall, count: 3, at: 1m, tasks: [{resources: {R: 1, disk: 60}, runs: 10m}]}
  - {name: forwide, at: 10m, tasks: [{resources: {R: 4, disk: 1}, runs: 10m}]}`,
		startsBy("forwide", time.Hour)},
	{"a reservation goes back to the node that never frees", 0, `
settings: {until: 12h}
nodes:
  - {name: a, resources: {R: 8}, labels: {host: a}}
  - {name: b, resources: {R: 8}}
apps:
  - {name: service, tasks: [{resources: {R: 7}, selector: {host: a}}]}
  - {name: stream, count: 360, every: 2m, tasks: [{resources: {R: 2}, runs: 7m}]}
  - {name: whole, at: 11m, LARGE(8), runs: 10m}]}`,
		startsBy("whole", 2*time.Hour)},
	{"two leaves never let go at the same time", 0, `
settings: {until: 30h}
queues: [{name: idle}, {name: one}, {name: two}]
nodes: [{name: n, count: 2, resources: {R: 1}}]
apps:
  - {name: one, queue: root.one, count: 400, every: 4m, tasks: [{resources: {R: 1}, runs: 10m, limit: 10m}]}
  - {name: two, queue: root.two, at: 5m, count: 400, every: 4m, tasks: [{resources: {R: 1}, runs: 10m, limit: 10m}]}
  - {name: pair, queue: root.idle, at: 1h, gang: {}, tasks: [{count: 2, resources: {R: 1}, runs: 1m}]}`,
		startsBy("pair", 2*time.Hour)},
	{"two pools of a fair leaf never let go at the same time", 0, `
settings: {until: 12h}
queues: [{name: default, properties: {application.sort.policy: fair}}]
nodes:
  - {name: x, resources: {R: 4}, labels: {pool: x}}
  - {name: z, resources: {R: 4}, labels: {pool: z}}
apps:
  - {name: forx, count: 90, every: 8m, tasks: [{resources: {R: 4}, runs: 10m, limit: 10m, selector: {pool: x}}]}
  - {name: forz, at: 3m, count: 90, every: 8m, tasks: [{resources: {R: 4}, runs: 10m, limit: 10m, selector: {pool: z}}]}
  - {name: either, at: 2h, LARGE(4), runs: 10m}]}`,
		startsBy("either", 5*time.Hour)},
	{"a sibling's reservations keep a parent's limit for ever", 0, `
settings: {until: 12h}
queues: [{name: p, resources: {max: {R: 8}}, queues: [{name: a}, {name: b}]}]
nodes: [{name: n, resources: {R: 64, disk: 1}}]
apps:
  - {name: share, queue: root.p.a, tasks: [{resources: {disk: 1}, runs: 50h, limit: 50h}]}
  - {name: stream, queue: root.p.b, count: 60, every: 12m, tasks: [{resources: {R: 3}, runs: 34m, limit: 34m}]}
  - {name: whole, queue: root.p.a, at: 1h, LARGE(8), runs: 10m, limit: 10m}]}`,
		startsBy("whole", 6*time.Hour)},
	{"overdue work and a reservation of quota wait for each other", 0, `
settings: {until: 12h}
queues: [{name: p, resources: {max: {R: 8}}, queues: [{name: a}, {name: b}]}, {name: c}]
nodes: [{name: n, count: 2, resources: {R: 4}}, {name: m, resources: {disk: 1}}]
apps:
  - {name: share, queue: root.p.a, tasks: [{resources: {disk: 1}, runs: 50h}]}
  - {name: small, queue: root.c, count: 33, every: 22m, tasks: [{resources: {R: 1}, runs: 39m}]}
  - {name: stream, queue: root.p.b, count: 51, every: 14m, tasks: [{resources: {R: 3}, runs: 36m}]}
  - {name: more, queue: root.c, count: 28, every: 26m, tasks: [{resources: {R: 1}, runs: 41m}]}
  - {name: whole, queue: root.p.a, at: 1h, gang: {}, tasks: [{count: 2, resources: {R: 4}, runs: 10m}]}`,
		startsBy("whole", 6*time.Hour)},
	{"a victim loses its turn to a claimant of another leaf", 0, `
settings: {preemptionDelay: 0s, exitTime: 30s}
queues: [{name: a}, {name: b, resources: {guaranteed: {R: 2}}}]
nodes: [{name: n, resources: {R: 8}}]
apps:
  - {name: senior, queue: root.a, LARGE(8), runs: 1h, limit: 1h}]}
  - {name: junior, queue: root.a, at: 19m, tasks: [{resources: {R: 2}, runs: 5h, limit: 5h}]}
  - {name: urgent, queue: root.b, at: 20m, tasks: [{resources: {R: 2}, runs: 2m, limit: 2m}]}`,
		func(t *testing.T, l eventLog) {
			assert.Equal(t, 22*time.Minute+30*time.Second, slices.Max(l.starts("senior")))
		}},
	{"a reservation stays on the device that frees last", 3, `
apps:
  - {name: soon, tasks: [{resources: {R: 1}, runs: 1h, limit: 1h}]}
  - {name: late, tasks: [{resources: {R: 1}, runs: 4h, limit: 4h}]}
  - {name: early, tasks: [{resources: {R: 1}, runs: 20m, limit: 8h}]}
  - {name: pair, at: 1m, LARGE(2), runs: 1h, limit: 1h}]}
  - {name: junior, at: 10m, tasks: [{resources: {R: 1}, runs: 6h, limit: 6h}]}`,
		startsAt("pair", time.Hour, "junior")},
	{"a gang times out behind its user's own work", 0, `
queues: [{name: default, limits: [{limit: each, users: ["*"], maxresources: {R: 4}}]}]
nodes: [{name: n, resources: {R: 8}}]
apps:
  - {name: one, user: ann, tasks: [{resources: {R: 4}, runs: 1h, limit: 1h}]}
  - {name: two, user: ann, at: 1m, gang: {timeout: 15m}, tasks: [{count: 2, resources: {R: 2}, runs: 1h, limit: 1h}]}`,
		startsAt("two", time.Hour)},
	{"a user's quota lies idle behind another's reservation", 0, `
queues: [{name: default, limits: [{limit: each, users: ["*"], maxresources: {R: 4}}]}]
nodes: [{name: x, resources: {R: 4}, labels: {pool: x}}, {name: z, resources: {R: 4}, labels: {pool: z}}]
apps:
  - {name: long, user: bob, tasks: [{resources: {R: 4}, runs: 10h, limit: 10h, selector: {pool: x}}]}
  - {name: first, user: ann, tasks: [{resources: {R: 1}, runs: 20m, limit: 20m}]}
  - {name: head, user: dee, at: 1m, LARGE(4), runs: 1h, limit: 1h, selector: {pool: x}}]}
  - {name: behind, user: ann, at: 2m, LARGE(4), runs: 1h, limit: 1h, selector: {pool: x}}]}
  - {name: quick, user: ann, at: 1h, tasks: [{resources: {R: 1}, runs: 5m, limit: 5m}]}`,
		startsAt("quick", time.Hour, "behind")},
	{"a user's small tasks starve their large one", 0, `
queues: [{name: default, limits: [{limit: each, users: ["*"], maxresources: {R: 4}}]}]
nodes: [{name: n, resources: {R: 8}}]
apps:
  - {name: stream, user: ann, count: 160, every: 3m, tasks: [{resources: {R: 1}, runs: 10m}]}
  - {name: whole, user: ann, at: 10m, priority: 9, LARGE(4), runs: 10m}]}
  - {name: other, user: bob, at: 16m, LARGE(4), runs: 1m}]}`,
		both(startsBy("whole", 30*time.Minute), startsAt("other", 16*time.Minute))},
}

var largeTasks = regexp.MustCompile(`LARGE\((\d+)\)`)

// variants yields the scenario in each of its forms.
func (f fault) variants(yield func(name, text string) bool) {
	const evicts = "properties: {preemption.inqueue: enabled}"
	policy := ""
	if strings.Contains(f.scenario, "preemptionDelay") {
		policy = ", " + evicts
	}
	clusters := [][2]string{{"given", ""}}
	if f.room > 0 {
		node := func(room int) string { return fmt.Sprintf("\nnodes: [{name: n, resources: {R: %d}}]", room) }
		clusters = [][2]string{
			{"node", fmt.Sprintf("queues: [{name: default%s}]", policy) + node(f.room)},
			{"limit", fmt.Sprintf("queues: [{name: default%s, resources: {max: {R: %d}}}]", policy, f.room) + node(64)},
			{"user's limit", fmt.Sprintf(`queues: [{name: default%s, limits: [{limit: each, users: ["*"], maxresources: {R: %d}}]}]`, policy, f.room) + node(64)},
		}
	}
	for _, cluster := range clusters {
		for _, resource := range []string{"cpu", "gpu"} {
			for _, members := range []int{1, 2} {
				text := largeTasks.ReplaceAllStringFunc(f.scenario, func(large string) string {
					size, _ := strconv.Atoi(largeTasks.FindStringSubmatch(large)[1]) // it is digits
					if members == 1 {
						return fmt.Sprintf("tasks: [{resources: {R: %d}", size)
					}
					return fmt.Sprintf("gang: {}, tasks: [{count: %d, resources: {R: %d}", members, size/members)
				})
				if !yield(fmt.Sprintf("%s,%s,members=%d", cluster[0], resource, members), strings.ReplaceAll(cluster[1]+text, "{R:", "{"+resource+":")) {
					return
				}
			}
		}
	}
}

func TestFaultsOfReservationsAreGone(t *testing.T) {
	for _, f := range reservationFaults {
		for variant, text := range f.variants {
			t.Run(f.name+"/"+variant, func(t *testing.T) {
				scenario := read(t, text)
				_, events := play(t, scenario)
				f.check(t, events)
				for at := 3 * time.Minute; at < 6*time.Hour; at += 11 * time.Minute {
					scenario.Events = append(scenario.Events, workload.Event{At: at, Kind: workload.Restart})
				}
				_, restarted := play(t, scenario)
				assert.Equal(t, events.of(engine.Start), restarted.of(engine.Start), "with restarts")
			})
		}
	}
}
