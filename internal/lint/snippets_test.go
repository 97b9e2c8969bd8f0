package lint_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/doc/comment"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/queue/queuefile"
)

// A snippet is a block of code in a page or in a package comment.
type snippet struct {
	file           string
	line           int // of its first line of code
	language, text string
}

// implied are the packages that a fragment may use without importing them.
var implied = []string{
	"encoding/json", "errors", "fmt", "io", "log", "testing", "time",
	module, module + "/gang", module + "/placement", module + "/" + testAid, module + "/preempt",
	module + "/queue", module + "/queue/queuefile", module + "/resources",
	module + "/examples/simulate/engine", module + "/examples/simulate/workload",
}

// givenFile names the declarations that the fragments of a file take for granted.
func givenFile(file string) string {
	return "testdata/given/" + strings.ReplaceAll(file, "/", "-") + ".txt"
}

// A snippetChecker checks snippets against the packages as they are compiled now.
type snippetChecker struct {
	positions *token.FileSet
	packages  types.Importer
}

func newSnippetChecker(t *testing.T) snippetChecker {
	t.Helper()
	var stderr strings.Builder
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, implied...)...)
	list.Dir, list.Stderr = moduleRoot, &stderr
	listed, err := list.Output()
	require.NoError(t, err, stderr.String())
	compiled := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		imported, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[imported] = file
	}
	positions := token.NewFileSet()
	return snippetChecker{positions, importer.ForCompiler(positions, "gc", func(imported string) (io.ReadCloser, error) {
		if compiled[imported] == "" {
			return nil, errors.New("it is not among the implied packages")
		}
		return os.Open(compiled[imported])
	})}
}

func (c snippetChecker) check(s snippet) error {
	switch s.language {
	case "go":
		return c.compile(s)
	case "yaml":
		return load(s)
	case "sh", "text", "mermaid":
		return nil
	}
	return fmt.Errorf("%s:%d: a block in the language %q would go unchecked", s.file, s.line, s.language)
}

// compile type-checks a whole program, or a fragment of declarations or statements.
func (c snippetChecker) compile(s snippet) error {
	code := fmt.Sprintf("\n//line %s:%d\n%s\n", s.file, s.line, s.text)
	program, err := parser.ParseFile(c.positions, "", code, 0)
	isFragment := err != nil
	if isFragment {
		given, err := os.ReadFile(givenFile(s.file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		head := fmt.Sprintf("package p; import (\"%s\")\n//line %s:1\n%s", strings.Join(implied, `"; "`), givenFile(s.file), given)
		if program, err = parser.ParseFile(c.positions, "", head+code, 0); err != nil {
			if program, err = parser.ParseFile(c.positions, "", head+"\nfunc _() {"+code+"}", 0); err != nil {
				return err
			}
		}
	}
	var faults []error
	config := types.Config{Importer: c.packages, Error: func(err error) {
		// A fragment may leave its results to the reader.
		if !isFragment || !strings.Contains(err.Error(), "and not used") {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("p", c.positions, []*ast.File{program}, nil) // faults has all its errors
	return errors.Join(faults...)
}

// load reads a queue file, which must yield no warning, or else a scenario.
func load(s snippet) error {
	text := strings.NewReader(strings.Repeat("\n", s.line-1) + s.text) // so that errors give the page's line
	if !strings.HasPrefix(s.text, "partitions:") {
		_, err := workload.ReadScenario(s.file, text)
		return err
	}
	file, err := queuefile.Read(s.file, text)
	if err == nil && len(file.Warnings) > 0 {
		return errors.New(file.Warnings[0].String())
	}
	return err
}

// packageSnippets returns the code in the comments of the packages that users can import.
func packageSnippets(t *testing.T, root fs.FS) (snippets []snippet) {
	t.Helper()
	for _, name := range filesIn(t, root, ".go") {
		if folders := strings.Split(path.Dir(name), "/"); slices.Contains(folders, "internal") || slices.Contains(folders, "testdata") {
			continue
		}
		text, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		syntax, err := parser.ParseFile(token.NewFileSet(), name, text, parser.PackageClauseOnly|parser.ParseComments)
		require.NoError(t, err)
		if syntax.Name.Name == "main" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, block := range new(comment.Parser).Parse(syntax.Doc.Text()).Content {
			if code, ok := block.(*comment.Code); ok {
				first, _, _ := strings.Cut(code.Text, "\n")
				before, _, _ := strings.Cut(string(text), "//\t"+first)
				snippets = append(snippets, snippet{name, 1 + strings.Count(before, "\n"), "go", code.Text})
			}
		}
	}
	return snippets
}

func TestEverySnippetCompilesOrLoads(t *testing.T) {
	root, checker := os.DirFS(moduleRoot), newSnippetChecker(t)
	snippets := packageSnippets(t, root)
	for _, p := range pagesIn(t, root) {
		snippets = append(snippets, p.snippets()...)
	}
	found := map[string]bool{}
	for _, s := range snippets {
		t.Run(fmt.Sprint(s.file, ":", s.line), func(t *testing.T) { require.NoError(t, checker.check(s)) })
		found[givenFile(s.file)] = true
	}
	// This also fails if snippets are no longer found.
	for _, name := range filesIn(t, os.DirFS("."), ".txt") {
		assert.True(t, found[name], "%s serves no snippet", name)
	}
}

func TestStaleSnippetsAreCaught(t *testing.T) {
	checker := newSnippetChecker(t)
	for _, c := range []struct{ language, text, want string }{
		{"go", `_ = placement.Empty`, "docs/embedding.md:3: undefined: placement.Empty"},
		{"go", `spec := berth.AppSpec{Groups: nil}`, "unknown field Groups"},
		{"go", `s.RemoveApp("a")`, "not enough arguments"},
		{"go", `func f(d *placement.Draft) { d.Spare(nil) }`, "d.Spare undefined"},
		{"go", `ledger.Snapshot()`, "undefined: ledger"}, // it is given only to other pages
		{"go", `for {`, "expected"},
		{"go", `package main; func main() { fmt.Println() }`, "undefined: fmt"},
		{"go", `package main; func main() { unused := 1 }`, "not used"},
		{"yaml", `settings: {polcy: pack}`, `docs/embedding.md:3: unknown key "polcy"`},
		{"yaml", `partitions: [{name: default, queues: [{name: a, parnet: true}]}]`, `unknown key "parnet"`},
		{"yaml", `partitions: [{name: default, queues: [{name: a, properties: {old: x}}]}]`, "old"},
		{"golang", `x`, "unchecked"},
		{"", `x`, "unchecked"},

		{"go", `err := s.RemoveApp(time.Now(), "a")`, ""},
		{"go", `func f(d *placement.Draft) { d.CancelEviction(nil) }`, ""},
	} {
		snippets := page{"docs/embedding.md", "Text\n```" + c.language + "\n" + c.text + "\n```\n"}.snippets()
		require.Len(t, snippets, 1)
		if err := checker.check(snippets[0]); c.want == "" {
			assert.NoError(t, err, c.text)
		} else {
			assert.ErrorContains(t, err, c.want, c.text)
		}
	}
}
