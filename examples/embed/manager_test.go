package main

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobsTakeTurnsAndFailuresAreReported(t *testing.T) {
	m := newMachine(t)
	assert.Equal(t, []string{`start "first"`, `"first" finished`, `start "second"`, `"second" failed: exit status 3`},
		m.start().submit(whole("first", "batch", "true"), whole("second", "batch", "exit 3")).finish())
	results, _ := m.results()
	assert.Equal(t, map[string]string{"first": "finished", "second": "failed: exit status 3"}, results)
}

func TestABadJobIsRefusedAndTheNextIsRead(t *testing.T) {
	h := newMachine(t).start()
	for line, why := range map[string]string{
		`{"name": `:                                    "unexpected EOF",
		`{"colour": "a"}`:                              `unknown field "colour"`,
		whole("a", "batch", ""):                        "needs a command",
		whole("a", "nowhere", "true"):                  "no such queue",
		whole("", "batch", "true"):                     "invalid",
		whole("a", "batch", strings.Repeat(":", 2000)): "bytes",
		job("a", "batch", "1", "true", "soon"):         "invalid duration",
		job("a", "batch", "3", "true", ""):             "lacks cpu",
	} {
		assert.Regexp(t, "refused: .*"+why, h.submit(line).events.line())
	}
	assert.Equal(t, []string{`start "a"`, `"a" finished`}, h.submit("", whole("a", "batch", "true")).finish())
}

func TestAJobRunsOnceHoweverOftenItIsSent(t *testing.T) {
	m, once := newMachine(t), whole("once", "batch", "echo ran")
	m.start().submit(once, once).finish()
	assert.Empty(t, m.start().submit(once).finish())
	_, printed := m.results()
	assert.Equal(t, []string{"ran"}, printed)
}

func TestARunEndsAtItsLimit(t *testing.T) {
	h := newMachine(t).start().submit(job("endless", "batch", "1", blocks, "20ms"))
	assert.Equal(t, []string{`start "endless"`, `"endless" failed: it reached its run limit`}, h.finish())
}

func TestWhatACommandLeavesBehindIsKilled(t *testing.T) {
	m := newMachine(t)
	m.start().submit(whole("parent", "batch", "(read line < gate) &")).finish()
	results, _ := m.results()
	assert.Equal(t, "finished", results["parent"])
}

// blocksOnce is a command whose second run ends at once.
const blocksOnce = `test -e ran && exit; : > ran; ` + blocks

func TestAVictimGivesWayAndRunsAgain(t *testing.T) {
	for name, c := range map[string]struct {
		prelude, grace string
		leaves         []string
	}{
		"when asked":   {"", "1h", []string{`"victim" evicted: signal: terminated`}},
		"when overdue": {`trap "" TERM;`, "20ms", []string{`overdue "victim" for "urgent" (reclaim)`, `"victim" evicted: it did not leave in time`}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			h := m.start("-grace", c.grace).submit(whole("victim", "batch", c.prelude+blocksOnce))
			require.Equal(t, "up", m.printed.line())
			h.submit(whole("urgent", "web", "true"))
			assert.Equal(t, slices.Concat(
				[]string{`start "victim"`, `evict "victim" for "urgent" (reclaim)`},
				c.leaves,
				[]string{`start "urgent"`, `"urgent" finished`, `start "victim"`, `"victim" finished`},
			), slices.Compact(h.finish())) // Overdue repeats until the exit is seen
		})
	}
}

func TestAStartThatFailsIsTriedAgain(t *testing.T) {
	m := newMachine(t)
	m.environment = []string{"PATH=" + m.folder} // which has no sh
	h := m.start().submit(whole("job", "batch", "true")).expect(`start "job"`)
	assert.Contains(t, h.events.line(), `"job" refused: exec: "sh"`)
	shell, err := exec.LookPath("sh")
	require.NoError(t, err)
	require.NoError(t, os.Symlink(shell, m.path("sh")))
	assert.Contains(t, h.finish(), `"job" finished`)
}

func TestMetricsShowWaitsAndEnds(t *testing.T) {
	m := newMachine(t)
	h := m.start().submit(whole("fails", "batch", "false"), whole("runs", "batch", blocks), whole("waits", "batch", "true"), whole("", "batch", "true"))
	for refused, running := false, false; !refused || !running; { // the refusal shows that all were read
		next := event(h.events.line())
		refused, running = refused || strings.HasPrefix(next, "refused"), running || next == `start "runs"`
	}
	for series, want := range map[string]string{
		`berth_waiting_tasks{queue="root"}`:                  "1",
		`berth_waiting_tasks{queue="root.batch"}`:            "1",
		`berth_waiting_tasks{queue="root.web"}`:              "0",
		`berth_oldest_wait_seconds{queue="root.web"}`:        "0",
		`berth_start_wait_seconds_count{queue="root.batch"}`: "2",
		`berth_runs_ended_total{cause="failed"}`:             "1",
		`berth_runs_ended_total{cause="finished"}`:           "0",
	} {
		assert.Equal(t, want, h.metric(series), series)
	}
	for _, series := range []string{`berth_oldest_wait_seconds{queue="root.batch"}`, `berth_start_wait_seconds_sum{queue="root.batch"}`} {
		seconds, err := strconv.ParseFloat(h.metric(series), 64)
		require.NoError(t, err)
		assert.Positive(t, seconds, series)
	}
	m.release()
	h.finish()
}

func TestASecondManagerIsTurnedAway(t *testing.T) {
	m := newMachine(t)
	first, second := m.start(), m.launch()
	assert.Contains(t, second.events.line(), "another manager has")
	require.Error(t, second.process.Wait())
	first.finish()
}

func TestTheDemoEndsEveryJob(t *testing.T) {
	m := newMachine(t)
	m.start("-stdin=false").finish()
	results, _ := m.results()
	assert.Equal(t, map[string]string{"report": "finished", "request": "finished", "runaway": "failed: it reached its run limit"}, results)
}
