package lint_test

import (
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheREADMEProgramPrintsWhatTheREADMESays(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(moduleRoot, "README.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?ms)^```go\n(.*?)^```$.*?^```text\n(.*?)^```$").FindSubmatch(readme)
	require.NotNil(t, blocks, "the README needs a go block, and then a text block")
	program, want := blocks[1], blocks[2]

	formatted, err := format.Source(program)
	require.NoError(t, err)
	assert.Equal(t, string(formatted), string(program))

	source := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(source, program, 0o600))
	var stderr strings.Builder
	run := exec.CommandContext(t.Context(), "go", "run", source)
	run.Dir, run.Stderr = moduleRoot, &stderr
	got, err := run.Output()
	require.NoError(t, err, stderr.String())
	assert.Equal(t, string(want), string(got))
}
