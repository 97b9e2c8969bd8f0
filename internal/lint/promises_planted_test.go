package lint_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tinyRelease shows each name of its library in just one way. A ~ stands for a backtick.
var tinyRelease = map[string]string{
	"go.mod": "module " + module + "\n\ngo 1.26.0\n",
	"berth.go": `// Package berth is tiny:
//
//	berth.InComment()
package berth
func InComment() {}
func InSnippet(n int) {}
func InExample() {}
func InPlugIn() {}
func InTest() {}
func InHost() {}
func InHostsInternal() {}
func Unshown() {}
type Given struct{}
type Config struct{ InProse int }
type Other struct{ InProse int }
type PlugIn interface{ Name() }
`,
	"berth_test.go": `package berth_test
import ("testing"; "` + module + `")
type plugIn struct{}
func (plugIn) Name() { berth.InPlugIn() }
func Example() { berth.InExample(); var _ berth.PlugIn = plugIn{} }
func TestIt(*testing.T) { berth.InTest() }
`,
	"internal/aid/aid.go":  `package aid; import "` + module + `"; func Help() { berth.InHostsInternal() }`,
	"examples/host/go.mod": "module " + module + "/examples/host\n\ngo 1.26.0\n\nrequire " + module + " v0.0.0\n\nreplace " + module + " => ../..\n",
	"examples/host/host.go": `package main
import ("` + module + `"; "` + module + `/internal/aid")
func main() { aid.Help(); berth.InHost() }
`,
	"examples/tool/main.go": `package main
import ("flag"; "os")
func main() {
	if os.Args[1] == "run" {
		flag.Bool("shown", false, "")
		flag.Bool("unshown", false, "")
		os.Args = os.Args[1:]
	}
	flag.Bool("own", false, "")
	flag.Parse()
	os.Exit(flag.NArg())
}
`,
	"README.md":                  "Set ~Config.InProse~. Give ~-shown~ to ~tool run~, or ~-own~ to ~tool~, but not to ~tool nonsense~.\n",
	"docs/a.md":                  "~~~go\nberth.InSnippet(1)\n_ = given\n~~~\n",
	givenFile("docs/a.md"):       "var given berth.Given\n",
	"testdata/formats/v1/a.json": "{}\n",
}

// A repository is a Git checkout that a test may change.
type repository struct {
	t   *testing.T
	dir string
}

func (r repository) git(args ...string) string {
	r.t.Helper()
	return strings.TrimSpace(mustRun(r.t, r.dir, "git", slices.Concat([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args)...))
}

func (r repository) write(name, text string) {
	r.t.Helper()
	name = filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(r.t, os.WriteFile(name, []byte(strings.ReplaceAll(text, "~", "`")), 0o600))
}

// edit writes a file of the release again, with old texts replaced by new ones.
func (r repository) edit(name string, oldNew ...string) {
	r.t.Helper()
	r.write(name, strings.NewReplacer(oldNew...).Replace(tinyRelease[name]))
}

// newRepository commits tinyRelease, and then marks it as released. It also returns the changelog, which has no step.
func newRepository(t *testing.T) (r repository, changelog string) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	r = repository{t, t.TempDir()}
	r.git("init")
	for name, text := range tinyRelease {
		r.write(name, text)
	}
	r.git("add", "--all")
	r.git("commit", "--message=Release")
	commit := r.git("rev-parse", "HEAD")
	changelog = "# Changelog\n\n## Upgrading from " + commit[:7] + "\n"
	r.write(".ci/released", "# A comment\n"+commit+"\n")
	r.write("CHANGELOG.md", changelog)
	r.git("add", "--all")
	r.git("commit", "--message=Mark the release")
	return r, changelog
}

func step(lines ...string) string {
	return "\n### Mend it\n\nDo this.\n\n```text\n" + strings.Join(lines, "\n") + "\n```\n"
}

func TestPlantedBreaksFailUntilTheyHaveAnUpgradeStep(t *testing.T) {
	origin, changelog := newRepository(t)
	cache := t.TempDir()
	for _, c := range []struct {
		name   string
		change func(repository)
		want   []string
	}{
		{"what was not shown", func(r repository) {
			r.edit("berth.go", "Unshown", "A", "InTest", "B", "Other", "C")
			r.edit("internal/aid/aid.go", "Help", "A")
			r.edit("examples/tool/main.go", `"unshown"`, `"a"`)
			r.write("testdata/formats/v1/b.json", "{}")
			r.git("add", "--all")
		}, nil},
		{"removed names", func(r repository) {
			r.edit("berth.go", "InComment", "A", "InExample", "B", "InPlugIn", "C", "InHostsInternal", "D", "InHost", "E",
				"Given", "F", "Config struct{ InProse", "Config struct{ G")
			r.edit("internal/aid/aid.go", "InHostsInternal", "D")
			r.write("README.md", "Today's docs do not count.")
		}, []string{
			"break: README.md: Config.InProse is gone",
			"break: berth.go:3: undefined: berth.InComment",
			"break: berth_test.go:4:30: undefined: berth.InPlugIn",
			"break: berth_test.go:5:24: undefined: berth.InExample",
			"break: examples/host/host.go:3:33: undefined: berth.InHost",
			"break: internal/aid/aid.go:1:77: undefined: berth.InHostsInternal",
			"break: internal/lint/testdata/given/docs-a.md.txt:1: undefined: berth.Given",
		}},
		{"changed signatures", func(r repository) { r.edit("berth.go", "(n int)", "(n, m int)", "Name()", "Name(); More()") }, []string{
			"break: berth_test.go:5:58: cannot use plugIn{} (value of struct type plugIn) as berth.PlugIn value in variable declaration: " +
				"plugIn does not implement berth.PlugIn (missing method More)",
			"break: docs/a.md:2: not enough arguments in call to berth.InSnippet have (number) want (int, int)",
		}},
		{"removed flags", func(r repository) { r.edit("examples/tool/main.go", `"shown"`, `"shown-not"`, `"own"`, `"a"`) },
			[]string{"break: tool -own is gone", "break: tool run -own is gone", "break: tool run -shown is gone"}},
		{"a removed subcommand", func(r repository) { r.edit("examples/tool/main.go", `"run"`, `"walk"`) },
			[]string{"break: tool run is gone"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := repository{t, t.TempDir()}
			origin.git("worktree", "add", "--detach", r.dir)
			c.change(r)
			require.Equal(t, c.want, brokenPromises(t, r.dir, cache))
			if c.want != nil {
				r.write("CHANGELOG.md", changelog+step(c.want...))
				assert.Empty(t, brokenPromises(t, r.dir, cache))
			}
		})
	}
}

func TestNoUpgradeStepAcceptsAChangedSample(t *testing.T) {
	const sample = "testdata/formats/v1/a.json"
	const fault = sample + " is a stored sample, and must stay as it was released"
	r, changelog := newRepository(t)
	cache := t.TempDir()
	r.write(sample, "[]\n")
	r.write("CHANGELOG.md", changelog+step(fault, breakMark+fault))
	assert.Contains(t, brokenPromises(t, r.dir, cache), fault)

	r.git("checkout", "--", ".")
	r.git("mv", sample, "testdata/formats/v1/b.json")
	assert.Equal(t, []string{fault}, brokenPromises(t, r.dir, cache))
}

func TestAStepAcceptsOnlyTheBreaksThatItQuotes(t *testing.T) {
	const (
		a, ab          = "break: a.md:1: undefined: berth.A", "break: a.md:1: undefined: berth.AB"
		present, older = "\n## Upgrading from 1234567\n", "\n## Upgrading from 7654321\n"
	)
	for changelog, want := range map[string][]string{
		present + step(a) + step("    "+ab+"\r"): nil,
		present + step(a):                        {ab},
		present + step(ab):                       {a},
		present + step(a) + older + step(ab):     {ab},
		present + a + "\n" + step(ab):            {a},
		older + step(a, ab):                      {`CHANGELOG.md has no section "## Upgrading from 1234567"`, a, ab},
		present + step(a, ab, "break: b"):        {"CHANGELOG.md quotes what is no break today: b"},

		present + strings.Replace(step(a, ab), "Do this.", "", 1): {`CHANGELOG.md: the step "Mend it" does not say what to do`},
	} {
		assert.Equal(t, want, compareWithChangelog([]string{a, ab}, changelog, "123456789"), changelog)
	}
}

func TestAMissingReleaseIsExplained(t *testing.T) {
	origin, _ := newRepository(t)
	clone := repository{t, t.TempDir()}
	clone.git("clone", "--depth=1", "file://"+origin.dir, ".")
	gate := func() string { return strings.Join(brokenPromises(t, clone.dir, t.TempDir()), "\n") }
	assert.Contains(t, gate(), "run: git fetch --unshallow")
	clone.git("fetch", "--unshallow")
	assert.Empty(t, gate())

	clone.write(".ci/released", strings.Repeat("1", 40))
	assert.Contains(t, gate(), "is not a commit of this repository")
	clone.write(".ci/released", "# None\n")
	assert.Contains(t, gate(), "must name one commit")
}
