package lint_test

import (
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// output builds a program from its files, which must be formatted, and returns what it prints.
func output(t *testing.T, files map[string]string) string {
	t.Helper()
	folder, arguments := t.TempDir(), []string{"run"}
	for name, text := range files {
		formatted, err := format.Source([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, string(formatted), text, name)
		arguments = append(arguments, filepath.Join(folder, name))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	var stderr strings.Builder
	run := exec.CommandContext(t.Context(), "go", arguments...)
	run.Dir, run.Stderr = moduleRoot, &stderr
	printed, err := run.Output()
	require.NoError(t, err, stderr.String())
	return string(printed)
}

func snippetsOf(t *testing.T, name string) []snippet {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(moduleRoot, name))
	require.NoError(t, err)
	return page{name, string(text)}.snippets()
}

func TestTheREADMEProgramPrintsWhatTheREADMESays(t *testing.T) {
	snippets := snippetsOf(t, "README.md")
	i := slices.IndexFunc(snippets, func(s snippet) bool { return s.language == "go" })
	require.True(t, 0 <= i && i+1 < len(snippets) && snippets[i+1].language == "text", "the README needs a go block, and then a text block")
	assert.Equal(t, snippets[i+1].text, output(t, map[string]string{"main.go": snippets[i].text}))
}

// A text block is the output of the files above it.
func TestEachStepOfTheTutorialPrintsWhatThePageSays(t *testing.T) {
	files, steps, allHaveRun := map[string]string{}, 0, true
	for _, s := range snippetsOf(t, "docs/tutorial.md") {
		switch s.language {
		case "go":
			require.NotEmpty(t, s.goFile(), "line %d: the block must begin with the name of its file", s.line)
			files[s.goFile()], allHaveRun = s.text, false
		case "text":
			assert.Equal(t, s.text, output(t, files), "docs/tutorial.md:%d", s.line)
			steps, allHaveRun = steps+1, true
		}
	}
	assert.Positive(t, steps)
	assert.True(t, allHaveRun, "the last code has no output")
}
