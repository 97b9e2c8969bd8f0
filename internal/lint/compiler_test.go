package lint_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// run returns what a command prints. Its error includes the command's own complaint.
func run(t *testing.T, dir, name string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir, command.Stderr = dir, &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", command, err, &stderr)
	}
	return string(out), nil
}

func mustRun(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	out, err := run(t, dir, name, args...)
	require.NoError(t, err)
	return out
}

// A compiledPackage is what "go list" says of a package. Export names the file with its compiled declarations.
type compiledPackage struct {
	ImportPath, Name, Export       string
	GoFiles, XTestGoFiles, Imports []string
}

// compileModule compiles the module in a folder, and returns its packages, the standard ones, and all that these import.
func compileModule(t *testing.T, dir string) (packages []compiledPackage) {
	t.Helper()
	list := []string{"list", "-export", "-deps", "-buildvcs=false", "-json=ImportPath,Name,Export,GoFiles,XTestGoFiles,Imports", "./..."}
	listed := json.NewDecoder(strings.NewReader(mustRun(t, dir, "go", slices.Concat(list, standard)...)))
	for listed.More() {
		var p compiledPackage
		require.NoError(t, listed.Decode(&p))
		packages = append(packages, p)
	}
	return packages
}

func (p compiledPackage) isOurs() bool { return beneath(p.ImportPath, module) }

// isImportable reports whether this is a package of Berth that another module can import.
func (p compiledPackage) isImportable() bool {
	return p.isOurs() && p.Name != "main" && len(p.GoFiles) > 0 && !strings.Contains(p.ImportPath+"/", "/internal/")
}

// folder is where one of our packages lies in its tree.
func (p compiledPackage) folder() string { return "." + strings.TrimPrefix(p.ImportPath, module) }

func importable(packages []compiledPackage) (paths []string) {
	for _, p := range packages {
		if p.isImportable() {
			paths = append(paths, p.ImportPath)
		}
	}
	return paths
}

// A compiler type-checks source against compiled packages. Unlike "go build", it goes on past a package with faults.
type compiler struct {
	positions *token.FileSet
	packages  types.Importer
}

func newCompiler(packages []compiledPackage) compiler {
	exports := map[string]string{}
	for _, p := range packages {
		exports[p.ImportPath] = p.Export
	}
	positions := token.NewFileSet()
	return compiler{positions, importer.ForCompiler(positions, "gc", func(imported string) (io.ReadCloser, error) {
		if exports[imported] == "" {
			return nil, errors.New("it is not among the compiled packages")
		}
		return os.Open(exports[imported])
	})}
}

type checkedPackage struct {
	types  *types.Package
	uses   map[*ast.Ident]types.Object
	faults []types.Error
}

func (c compiler) typeCheck(importPath string, files []*ast.File) checkedPackage {
	checked := checkedPackage{uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: c.packages, Error: func(err error) {
		fault, _ := errors.AsType[types.Error](err) // Config promises this type
		checked.faults = append(checked.faults, fault)
	}}
	checked.types, _ = config.Check(importPath, c.positions, files, &types.Info{Uses: checked.uses}) // faults has all its errors
	return checked
}
