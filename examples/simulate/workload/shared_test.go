package workload_test

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/testdata/shared"
)

// An endedTest records how a test would have ended.
type endedTest struct {
	testing.TB
	outcome string
}

func (e *endedTest) Skipf(string, ...any)  { e.outcome = "skipped"; runtime.Goexit() }
func (e *endedTest) Fatalf(string, ...any) { e.outcome = "failed"; runtime.Goexit() }

func TestPublicDataIsSkippedOnlyWithoutItsFolder(t *testing.T) {
	top := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(top, "checkout", "package"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(top, "checkout", "go.mod"), nil, 0o600))
	t.Chdir(filepath.Join(top, "checkout", "package"))
	lookUp := func() string {
		test := &endedTest{TB: t}
		var running sync.WaitGroup
		running.Go(func() { test.outcome = shared.Path(test, "trace") })
		running.Wait()
		return test.outcome
	}
	assert.Equal(t, "skipped", lookUp())
	require.NoError(t, os.Mkdir(filepath.Join(top, "shared"), 0o700))
	assert.Equal(t, "failed", lookUp())
	path := filepath.Join(top, "shared", "trace")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.Equal(t, path, lookUp())
}
