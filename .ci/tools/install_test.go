// Package tools_test uses the module as someone outside the checkout does.
package tools_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const (
	berth    = "github.com/berth-scheduler/berth"
	checkout = "../.."
)

// A shell runs commands in one folder, with some more variables in its environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(s.t.Context(), name, args...)
	command.Dir, command.Stderr = s.dir, &stderr
	command.Env = append(command.Environ(), s.env...)
	out, err := command.Output()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return string(out)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return text
}

// isolatedGit keeps the user's configuration out, and Git away from the network.
var isolatedGit = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}

// commitWorkTree returns a new repository with all that a commit of the checkout would have.
func commitWorkTree(t *testing.T) string {
	root, err := filepath.Abs(checkout)
	check(t, err)
	// The same files then make the same version, which the build cache knows again.
	const date = "2020-01-01T00:00:00Z"
	git := shell{t, t.TempDir(), slices.Concat(isolatedGit, []string{"GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date})}
	git.run("git", "init", "--initial-branch=main")
	git.run("git", "--work-tree="+root, "add", "--all")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=The work tree")
	git.run("git", "checkout", "--", ".")
	return git.dir
}

// newUser has an empty folder and an empty module cache. Dependencies come from
// the cache of whoever runs the test, and nothing from the network.
func newUser(t *testing.T, proxies []string, env ...string) shell {
	library := shell{t: t, dir: checkout}
	library.run("go", "mod", "download")
	cache := filepath.Join(strings.TrimSpace(library.run("go", "env", "GOMODCACHE")), "cache", "download")
	return shell{t, t.TempDir(), slices.Concat(isolatedGit, []string{
		"GOPROXY=file://" + strings.Join(append(proxies, cache), ",file://"), "GOMODCACHE=" + t.TempDir(), "GOBIN=" + t.TempDir(),
		"GOENV=off", "GOWORK=off", "GOTOOLCHAIN=local", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=",
		"GOFLAGS=-modcacherw -trimpath", // without paths, the build cache serves any module cache
	}, env)}
}

// runsTheREADME writes the README's program, lets the go command with these arguments find Berth, and runs it.
func (s shell) runsTheREADME(depend ...string) {
	blocks := regexp.MustCompile("(?ms)^```go\n(.*?)^```$.*?^```text\n(.*?)^```$").FindSubmatch(read(s.t, checkout, "README.md"))
	if blocks == nil {
		s.t.Fatal("the README needs a go block, and then a text block")
	}
	check(s.t, os.WriteFile(filepath.Join(s.dir, "main.go"), blocks[1], 0o600))
	s.run("go", "mod", "init", "example.invalid/host")
	s.run("go", depend...)
	s.run("go", "mod", "tidy")
	if got := s.run("go", "run", "."); got != string(blocks[2]) {
		s.t.Errorf("the README's program prints:\n%s", got)
	}
}

func (s shell) runsTheDemo(version string) {
	s.dir = s.t.TempDir()
	s.run("go", "install", berth+"/examples/simulate@"+version)
	got := s.run(filepath.Join(strings.TrimSpace(s.run("go", "env", "GOBIN")), "simulate"), "-report", "demo.html")
	if want := read(s.t, checkout, "examples/simulate/testdata/transcripts/demo.txt"); !strings.HasPrefix(got, string(want)) {
		s.t.Errorf("the demo prints:\n%s", got)
	}
	if !bytes.Contains(read(s.t, s.dir, "demo.html"), []byte("<svg")) {
		s.t.Error("the demo's report has no chart")
	}
}

func TestFromAClone(t *testing.T) {
	newUser(t, nil).runsTheREADME("mod", "edit", "-replace", berth+"="+commitWorkTree(t))
}

func TestFromAGitURL(t *testing.T) {
	user := newUser(t, nil, "GOPRIVATE="+berth, "GIT_CONFIG_GLOBAL="+filepath.Join(t.TempDir(), "gitconfig"))
	user.run("git", "config", "--global", "url.file://"+commitWorkTree(t)+".insteadOf", "https://"+berth)
	user.runsTheREADME("get", berth+"@main")
	user.runsTheDemo("main")
}

func TestFromAModuleZip(t *testing.T) {
	const version = "v0.0.1"
	var archive bytes.Buffer
	check(t, zip.CreateFromVCS(&archive, module.Version{Path: berth, Version: version}, commitWorkTree(t), "main", ""))
	proxy := t.TempDir()
	versions := filepath.Join(proxy, berth, "@v")
	check(t, os.MkdirAll(versions, 0o700))
	for name, content := range map[string][]byte{
		"list":            []byte(version + "\n"),
		version + ".info": []byte(`{"Version": "` + version + `"}`),
		version + ".mod":  read(t, checkout, "go.mod"),
		version + ".zip":  archive.Bytes(),
	} {
		check(t, os.WriteFile(filepath.Join(versions, name), content, 0o600))
	}
	user := newUser(t, []string{proxy})
	user.runsTheREADME("get", berth+"@"+version)
	user.runsTheDemo(version)
}
