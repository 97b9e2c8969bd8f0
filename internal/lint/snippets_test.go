package lint_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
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
	// beside are the other files of its program, if it is one of several.
	beside []snippet
}

var goFileName = regexp.MustCompile(`^// (\w+\.go)\n`)

// goFile returns the name in the first line of a block that is one file of its page's program, or "".
func (s snippet) goFile() string {
	if name := goFileName.FindStringSubmatch(s.text); name != nil && s.language == "go" {
		return name[1]
	}
	return ""
}

// placed returns the code with a directive, so that errors give the page's line.
func (s snippet) placed() string { return fmt.Sprintf("\n//line %s:%d\n%s\n", s.file, s.line, s.text) }

// standard are the packages that a fragment may use without importing them, besides the module's own.
var standard = []string{"encoding/json", "errors", "fmt", "io", "log", "testing", "time"}

const givenFolder = "internal/lint/testdata/given"

// givenFile names the declarations that the fragments of a file take for granted.
func givenFile(file string) string {
	return path.Join(givenFolder, strings.ReplaceAll(file, "/", "-")+".txt")
}

// A snippetChecker checks the snippets of one tree against compiled packages, which may be those of another.
type snippetChecker struct {
	compiler
	tree    fs.FS    // has the given files
	implied []string // what a fragment may use without importing it
}

func newSnippetChecker(tree fs.FS, packages []compiledPackage) snippetChecker {
	return snippetChecker{newCompiler(packages), tree, slices.Concat(standard, importable(packages))}
}

func (c snippetChecker) check(s snippet) error {
	switch s.language {
	case "go":
		return errors.Join(c.compile(s)...)
	case "yaml":
		return load(s)
	case "sh", "text", "mermaid":
		return nil
	}
	return fmt.Errorf("%s:%d: a block in the language %q would go unchecked", s.file, s.line, s.language)
}

// compile type-checks a whole program, or a fragment of declarations or statements.
func (c snippetChecker) compile(s snippet) []error {
	code := s.placed()
	program, err := parser.ParseFile(c.positions, "", code, 0)
	isFragment := err != nil
	if isFragment {
		given, err := fs.ReadFile(c.tree, givenFile(s.file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return []error{err}
		}
		head := fmt.Sprintf("package p; import (\"%s\")\n//line %s:1\n%s", strings.Join(c.implied, `"; "`), givenFile(s.file), given)
		if program, err = parser.ParseFile(c.positions, "", head+code, 0); err != nil {
			if program, err = parser.ParseFile(c.positions, "", head+"\nfunc _() {"+code+"}", 0); err != nil {
				return []error{err}
			}
		}
	}
	files := []*ast.File{program}
	for _, other := range s.beside {
		file, err := parser.ParseFile(c.positions, "", other.placed(), 0)
		if err != nil {
			return []error{err}
		}
		files = append(files, file)
	}
	var faults []error
	for _, fault := range c.typeCheck("p", files).faults {
		if len(s.beside) > 0 && c.positions.File(fault.Pos) != c.positions.File(program.Package) {
			continue // that file has a block of its own
		}
		// A fragment may leave its results to the reader.
		if !isFragment || !strings.Contains(fault.Msg, "and not used") {
			faults = append(faults, fault)
		}
	}
	return faults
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
				snippets = append(snippets, snippet{file: name, line: 1 + strings.Count(before, "\n"), language: "go", text: code.Text})
			}
		}
	}
	return snippets
}

func TestEverySnippetCompilesOrLoads(t *testing.T) {
	root := os.DirFS(moduleRoot)
	checker := newSnippetChecker(root, compileModule(t, moduleRoot))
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
	for _, name := range filesIn(t, os.DirFS(path.Join(moduleRoot, givenFolder)), ".txt") {
		assert.True(t, found[path.Join(givenFolder, name)], "%s serves no snippet", name)
	}
}

func TestANamedBlockIsCheckedWithTheLatestFilesAboveIt(t *testing.T) {
	checker := newSnippetChecker(os.DirFS(moduleRoot), compileModule(t, moduleRoot))
	var text string
	for _, file := range [][2]string{
		{"a", "func old() { gone() }"}, {"main", "func main() { old() }"}, {"a", "func renamed() {}"}, {"main", "func main() { old(); renamed() }"},
	} {
		text += fmt.Sprintf("```go\n// %s.go\npackage main\n%s\n```\n", file[0], file[1])
	}
	var faults []string
	for _, s := range (page{"a.md", text}).snippets() {
		faults = append(faults, fmt.Sprint(checker.check(s)))
	}
	assert.Equal(t, []string{"a.md:4: undefined: gone", "<nil>", "<nil>", "a.md:19: undefined: old"}, faults)
}

func TestStaleSnippetsAreCaught(t *testing.T) {
	checker := newSnippetChecker(os.DirFS(moduleRoot), compileModule(t, moduleRoot))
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
