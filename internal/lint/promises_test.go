package lint_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var promises = flag.Bool("promises", false, "hold the work tree to the promises of the release in .ci/released")

func TestTheWorkTreeKeepsThePromises(t *testing.T) {
	if !*promises {
		t.Skip("this needs the Git history and compiles the Kubernetes adapter, so only `make promises` runs it")
	}
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	if faults := brokenPromises(t, moduleRoot, filepath.Join(cache, "berth", "releases")); len(faults) > 0 {
		t.Errorf("Mend each of these, or give a break its upgrade step (see CONTRIBUTING.md):\n%s", strings.Join(faults, "\n"))
	}
}

// brokenPromises returns a line for each reason why a checkout fails the gate.
func brokenPromises(t *testing.T, checkout, cache string) (faults []string) {
	t.Helper()
	commit, err := releasedCommit(t, checkout)
	if err != nil {
		return []string{err.Error()}
	}
	changelog, err := os.ReadFile(filepath.Join(checkout, "CHANGELOG.md"))
	require.NoError(t, err)
	r, today := openRelease(t, checkout, commit, cache), compileModule(t, checkout)

	var breaks []string
	for _, err := range slices.Concat(r.brokenPrograms(t, today), r.lostNames(t, today), r.lostFlags(t, checkout)) {
		breaks = append(breaks, breakMark+oneLine(err.Error()))
	}
	slices.Sort(breaks)
	return slices.Concat(changedSamples(t, checkout, commit), compareWithChangelog(slices.Compact(breaks), string(changelog), commit))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func changedSamples(t *testing.T, checkout, commit string) (faults []string) {
	t.Helper()
	const allButAdded = "--diff-filter=a"
	changed := mustRun(t, checkout, "git", "diff", "--name-only", "--no-renames", allButAdded, commit, "--", ":(glob)**/testdata/formats/**")
	for name := range strings.Lines(changed) {
		faults = append(faults, oneLine(name)+" is a stored sample, and must stay as it was released")
	}
	return faults
}

const breakMark = "break: "

var breakLine = regexp.MustCompile(`(?m)^[ \t]*` + breakMark + `.*$`)

// compareWithChangelog returns the breaks that no upgrade step quotes, and the quotes that are at fault.
func compareWithChangelog(breaks []string, changelog, commit string) (faults []string) {
	title := "## Upgrading from " + commit[:7]
	_, section, found := strings.Cut(changelog, "\n"+title)
	if !found {
		faults = append(faults, fmt.Sprintf("CHANGELOG.md has no section %q", title))
	}
	section, _, _ = strings.Cut(section, "\n## ")

	accepted := map[string]bool{}
	for _, step := range strings.Split(section, "\n### ")[1:] {
		name, body, _ := strings.Cut(step, "\n")
		if oneLine(breakLine.ReplaceAllString(page{text: body}.prose(), "")) == "" {
			faults = append(faults, fmt.Sprintf("CHANGELOG.md: the step %q does not say what to do", oneLine(name)))
		}
		for _, line := range breakLine.FindAllString(body, -1) {
			quoted := oneLine(line)
			accepted[quoted] = true
			if !slices.Contains(breaks, quoted) {
				faults = append(faults, "CHANGELOG.md quotes what is no break today: "+strings.TrimPrefix(quoted, breakMark))
			}
		}
	}
	for _, b := range breaks {
		if !accepted[b] {
			faults = append(faults, b)
		}
	}
	return faults
}
