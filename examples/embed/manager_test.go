package main

import (
	"bufio"
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/resources"
)

// A rig is a running manager. Tests keep in step with its processes by reading what they print.
type rig struct {
	*manager
	t       *testing.T
	submits chan job
	printed *bufio.Scanner
	log     strings.Builder
	done    chan error
}

func newRig(ctx context.Context, t *testing.T, grace time.Duration) *rig {
	s, err := newScheduler(grace)
	require.NoError(t, err)
	read, write, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { read.Close() })
	r := &rig{t: t, submits: make(chan job), printed: bufio.NewScanner(read), done: make(chan error, 1)}
	r.manager = newManager(s, log.New(&r.log, "", 0), write)
	go func() {
		defer write.Close()
		r.done <- r.serve(ctx, r.submits)
	}()
	return r
}

func (r *rig) line() string {
	require.True(r.t, r.printed.Scan())
	return r.printed.Text()
}

// finish waits for all jobs and returns the events.
func (r *rig) finish() []string {
	close(r.submits)
	require.NoError(r.t, <-r.done)
	assert.Empty(r.t, slices.Collect(r.scheduler.Snapshot().View().Apps()))
	return strings.Split(strings.TrimSpace(r.log.String()), "\n")
}

// shell returns a job that takes the whole machine.
func shell(name, queue, script string, args ...string) job {
	return job{name: name, queue: queue, demand: resources.MustParse("cpu=2"),
		command: append([]string{"sh", "-c", script, name}, args...)}
}

func TestJobsTakeTurnsAndFailuresAreReported(t *testing.T) {
	r := newRig(t.Context(), t, time.Hour)
	r.submits <- shell("lost", "root.nowhere", "true")
	r.submits <- job{name: "empty", queue: "root.batch"}
	r.submits <- shell("first", "root.batch", "true")
	r.submits <- shell("second", "root.batch", "exit 3")
	missing := shell("third", "root.batch", "")
	missing.command = []string{"/no/such/program"}
	r.submits <- missing

	events := r.finish()
	assert.Contains(t, events[0], "no such queue")
	assert.Equal(t, []string{
		`refused: a job needs a command`,
		`start "first" task "main" on "local"`,
		`"first" finished`,
		`start "second" task "main" on "local"`,
		`"second" failed: exit status 3`,
		`start "third" task "main" on "local"`,
		`"third" failed: fork/exec /no/such/program: no such file or directory`,
	}, events[1:])
}

func TestARunEndsAtItsLimit(t *testing.T) {
	r := newRig(t.Context(), t, time.Hour)
	endless := shell("endless", "root.batch", "exec sleep 3600")
	endless.limit = 20 * time.Millisecond
	r.submits <- endless
	assert.Equal(t, []string{`start "endless" task "main" on "local"`, `"endless" failed: it reached its run limit`}, r.finish())
}

func TestAVictimGivesWayAndRunsAgain(t *testing.T) {
	for name, c := range map[string]struct {
		prelude string
		grace   time.Duration
		leaves  []string
	}{
		"when asked": {"", time.Hour, []string{`"victim" gave way: signal: terminated`}},
		"when overdue": {`trap "" TERM;`, 20 * time.Millisecond, []string{
			`overdue "victim" task "main" on "local" for "urgent" (reclaim)`, `"victim" gave way: signal: killed`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t.Context(), t, c.grace)
			// The first run never ends by itself, and the second ends at once.
			script := c.prelude + `test -e "$1" && exit; : > "$1"; echo up; exec sleep 3600`
			r.submits <- shell("victim", "root.batch", script, filepath.Join(t.TempDir(), "ran"))
			require.Equal(t, "up", r.line())
			r.submits <- shell("urgent", "root.web", "true")

			assert.Equal(t, slices.Concat([]string{
				`start "victim" task "main" on "local"`,
				`evict "victim" task "main" on "local" for "urgent" (reclaim)`,
			}, c.leaves, []string{
				`start "urgent" task "main" on "local"`,
				`"urgent" finished`,
				`start "victim" task "main" on "local"`,
				`"victim" finished`,
			}), slices.Compact(r.finish())) // Overdue repeats until the exit is seen
		})
	}
}

func TestAnInterruptLeavesNoProcess(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	r := newRig(ctx, t, time.Hour)
	r.submits <- shell("endless", "root.batch", "echo $$; exec sleep 3600")
	pid, err := strconv.Atoi(r.line())
	require.NoError(t, err)
	interrupt()
	require.ErrorIs(t, <-r.done, context.Canceled)
	process, err := os.FindProcess(pid)
	require.NoError(t, err)
	assert.ErrorIs(t, process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

func TestTheDemoEndsEveryJob(t *testing.T) {
	var events strings.Builder
	require.NoError(t, demo(t.Context(), log.New(&events, "", 0)))
	for _, end := range []string{`"report" finished`, `"request" finished`, `"runaway" failed: it reached its run limit`} {
		assert.Contains(t, events.String(), end)
	}
}
