package berth_test

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	fuzz "github.com/google/gofuzz"
	"github.com/stretchr/testify/assert"
)

var (
	histories = flag.Int("histories", 64, "how many random histories each test of the laws runs")
	firstSeed = flag.Int("seed", 0, "the seed of the first history")
)

// A history is all that happens to one Scheduler.
type history struct {
	World uint64
	Steps []step
	// restarts has the host restart after every step.
	restarts bool
	// twice plays it again as an incurious host, which must give the same decisions.
	twice, incurious bool
}

func randomHistory(f *fuzz.Fuzzer) (h history) {
	f.NilChance(0).NumElements(20, 120).Fuzz(&h)
	return h
}

// play runs a history and returns the law that it breaks, if any.
func (h history) play() (w *world, broken string) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case brokenLaw:
			broken = string(p)
		default:
			broken = fmt.Sprintf("L12: panic: %v\n%s", p, debug.Stack())
		}
	}()
	w = newWorld(h.World)
	w.incurious = h.incurious
	for _, s := range h.Steps {
		if w.take(s); h.restarts {
			w.restart()
		}
	}
	w.settleEvictions()
	w.removeAll()
	if h.twice {
		h.twice, h.incurious = false, true
		again, _ := h.play()
		holdThat(slices.Equal(w.log, again.log), "L11: the same history gives other decisions:\n%s", strings.Join(again.log, "\n"))
	}
	return w, ""
}

// shrunk returns the history without the steps that it does not need to break a law.
func (h history) shrunk() history {
	for size := len(h.Steps); size > 0; size /= 2 {
		for end := len(h.Steps); end >= size; end = min(end-size, len(h.Steps)) {
			shorter := h
			shorter.Steps = slices.Delete(slices.Clone(h.Steps), end-size, end)
			if _, broken := shorter.play(); broken != "" {
				h = shorter
			}
		}
	}
	return h
}

// check plays a history, and fails with a short one that breaks a law too.
func (h history) check(t *testing.T) *world {
	t.Helper()
	w, broken := h.play()
	if broken != "" {
		h = h.shrunk().shrunk()
		w, broken = h.play()
		t.Fatalf("%s\nqueues: %s\n%s\n%#v", broken, describe(w), strings.Join(w.log, "\n"), h)
	}
	return w
}

func describe(w *world) (text string) {
	for q := range w.config.Queues.All() {
		text += fmt.Sprintf("\n  %v guarantee={%v} max={%v} apps=%d %v protected=%v fence=%v inqueue=%v minrun=%v quotas=%d", q, q.Guarantee(), q.Max(),
			q.MaxApps(), q.Order(), q.Protected(), q.PreemptionFence(), q.InQueuePreemption(), q.MinRunTime(), len(q.Quotas("u", nil))-q.Depth()-1)
	}
	return text + fmt.Sprintf("\n  delay=%v reserveAfter=%v", *w.config.PreemptionDelay, *w.config.ReserveAfter)
}

func forEachHistory(t *testing.T, count int, do func(*testing.T, history)) {
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { do(t, randomHistory(fuzz.NewWithSeed(int64(seed)))) })
	}
}

// TestLaws checks all laws but L8 and L11 after each step of random
// histories, L8 at their end, and that an app has a reason exactly when it waits.
func TestLaws(t *testing.T) {
	seen := map[string]int{}
	forEachHistory(t, *histories, func(t *testing.T, h history) {
		for what, n := range h.check(t).counts {
			seen[what] += n
		}
	})
	if *histories >= 50 && len(seen) > 0 {
		for _, what := range []string{"start", "evict", "overdue", "ended", "failed", "timed out", "placeholder", "earmark", "reservation", "proposed", "conflict"} {
			assert.Positive(t, seen[what], "no history has %q", what)
		}
	}
}

func TestL4AndL10WithARestartAfterEveryStep(t *testing.T) {
	forEachHistory(t, *histories/4, func(t *testing.T, h history) {
		h.restarts = true
		h.check(t)
	})
}

func TestL11SameCallsGiveSameDecisions(t *testing.T) {
	forEachHistory(t, *histories/8, func(t *testing.T, h history) {
		h.twice = true
		h.check(t)
	})
}

func FuzzLaws(f *testing.F) {
	f.Add([]byte("a history of sorts, which the fuzzer will make longer and stranger than this"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h := randomHistory(fuzz.NewFromGoFuzz(data))
		h.restarts, h.twice = h.World%8 == 0, h.World%4 == 1
		h.check(t)
	})
}
