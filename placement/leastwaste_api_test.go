package placement_test

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// exportData finds the compiled imports of this package, which are far quicker to read than their source.
func exportData(t *testing.T) importer.Lookup {
	list, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}").Output()
	require.NoError(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(list)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
}

func TestLeastWasteUsesOnlyTheExportedAPI(t *testing.T) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range must(build.ImportDir(".", 0)).GoFiles {
		files = append(files, must(parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)))
	}
	info := types.Info{Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", exportData(t))}
	pkg, err := config.Check("placement", positions, files, &info)
	require.NoError(t, err)

	// hidden lists what the files with a prefix use that a user's package could not.
	hidden := func(prefix string) (uses []string) {
		within := func(p token.Pos) bool { return strings.HasPrefix(positions.Position(p).Filename, prefix) }
		for name, object := range info.Uses {
			if !within(name.Pos()) || within(object.Pos()) || object.Pkg() == nil {
				continue
			}
			if object.Pkg() == pkg && !object.Exported() || strings.Contains(object.Pkg().Path(), "/internal/") {
				uses = append(uses, positions.Position(name.Pos()).String()+": "+name.Name)
			}
		}
		return uses
	}
	assert.Empty(t, hidden("leastwaste"))
	assert.NotEmpty(t, hidden("order"), "Pack reads a node's row, which the check must notice")
}
