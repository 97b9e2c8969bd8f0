// Package shared finds the public data sets that are kept in a folder named
// shared beside the checkout. It is only for tests, and lies under testdata
// because the library's own packages touch no files.
//
// A test is skipped if that folder is absent. If the folder is there and the
// test's file is not, the test fails, so that a renamed file cannot turn it off.
package shared

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of one file, given its name within the folder.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	return Glob(tb, name)[0]
}

// Glob returns the paths that match a pattern within the folder. There is at least one.
func Glob(tb testing.TB, pattern string) []string {
	tb.Helper()
	folder := filepath.Join(filepath.Dir(moduleRoot(tb)), "shared")
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		tb.Skipf("there is no folder %s", folder)
	}
	paths, err := fs.Glob(os.DirFS(folder), pattern)
	if err != nil || len(paths) == 0 {
		tb.Fatalf("nothing in %s matches %s", folder, pattern)
	}
	for i, path := range paths {
		paths[i] = filepath.Join(folder, path)
	}
	return paths
}

// moduleRoot returns the nearest folder with a go.mod, at or above the test's own.
func moduleRoot(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Fatal("the test is not in a module")
	return ""
}
