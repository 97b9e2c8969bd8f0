package lint_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A release is a released commit, unpacked and compiled.
type release struct {
	dir      string
	tree     fs.FS
	pages    []page            // its user docs, apart from the package comments
	packages []compiledPackage // of all its modules, each after those that it imports
}

var fullCommit = regexp.MustCompile(`(?m)^[0-9a-f]{40}\b`)

// releasedCommit returns the commit in .ci/released, if the checkout has it.
func releasedCommit(t *testing.T, checkout string) (string, error) {
	text, err := os.ReadFile(filepath.Join(checkout, ".ci/released"))
	if err != nil {
		return "", err
	}
	commits := fullCommit.FindAllString(string(text), -1)
	if len(commits) != 1 {
		return "", errors.New(".ci/released must name one commit, in full and on a line of its own")
	}
	commit := commits[0]
	if _, err = run(t, checkout, "git", "cat-file", "-e", commit+"^{commit}"); err == nil {
		return commit, nil
	}
	if mustRun(t, checkout, "git", "rev-parse", "--is-shallow-repository") == "true\n" {
		return "", fmt.Errorf("this clone is shallow and lacks the release %s; run: git fetch --unshallow", commit)
	}
	return "", fmt.Errorf("%s, from .ci/released, is not a commit of this repository", commit)
}

// openRelease keeps the release's files in cache, since Go compiles a package again whenever its folder changes.
func openRelease(t *testing.T, checkout, commit, cache string) release {
	t.Helper()
	dir := filepath.Join(cache, commit)
	if _, err := os.Stat(dir); err != nil {
		unpack(t, checkout, commit, dir)
	}
	r := release{dir: dir, tree: os.DirFS(dir), packages: compileModule(t, dir)}
	r.pages = slices.DeleteFunc(pagesIn(t, r.tree), func(p page) bool { return p.name != "README.md" && path.Dir(p.name) != "docs" })

	modules, err := fs.Glob(r.tree, "examples/*/go.mod")
	require.NoError(t, err)
	for _, file := range modules {
		for _, p := range compileModule(t, filepath.Join(dir, path.Dir(file))) {
			if !slices.ContainsFunc(r.packages, func(known compiledPackage) bool { return known.ImportPath == p.ImportPath }) {
				r.packages = append(r.packages, p)
			}
		}
	}
	return r
}

// unpack makes dir appear whole or not at all, so that an interrupted run leaves no partial release to be trusted.
func unpack(t *testing.T, checkout, commit, dir string) {
	t.Helper()
	archive := strings.NewReader(mustRun(t, checkout, "git", "archive", "--format=zip", commit))
	files, err := zip.NewReader(archive, archive.Size())
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(dir), 0o700))
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial")
	require.NoError(t, err)
	defer os.RemoveAll(partial)
	require.NoError(t, os.CopyFS(partial, files))
	if err := os.Rename(partial, dir); !errors.Is(err, fs.ErrExist) { // another run may have been quicker
		require.NoError(t, err)
	}
}
