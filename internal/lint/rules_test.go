// Package lint_test checks what the compiler cannot: the floors, the library's
// freedom from clocks, goroutines and I/O, the snippets and links of the manual,
// and the promises of the latest release.
package lint_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/berth-scheduler/berth"

// floors places each package of the library. A package imports only from lower floors.
var floors = map[string]int{
	"resources":                0,
	"internal/enum":            0,
	"internal/filekind":        0,
	"internal/input":           0,
	"internal/admit":           0,
	"internal/fair":            2,
	"internal/slots":           0,
	"internal/sampletest":      0,
	"internal/timers":          0,
	"placement/internal/index": 0,
	"placement/internal/table": 1,
	"internal/rank":            1,
	"internal/units":           1,
	"internal/yamlin":          1,
	"queue":                    3,
	"internal/queueyaml":       4,
	"placement":                4,
	"queue/queuefile":          5,
	"placement/placementtest":  5,
	"internal/seat":            5,
	"internal/history":         5,
	"internal/backoff":         5,
	"internal/records":         5,
	"internal/waits":           7,
	"internal/backlog":         8,
	"internal/victims":         6,
	"internal/drains":          6,
	"internal/windows":         5,
	"queue/yarnfile":           6,
	"gang":                     6,
	"preempt":                  6,
	"internal/gangwatch":       7,
	"internal/holds":           7,
	"internal/reserve":         9,
	".":                        10,
	"forecast":                 11,
	"replay":                   11,
}

// testAid checks users' plug-ins. It alone may start goroutines, and draw numbers from a generator that it seeds.
const testAid = "placement/placementtest"

// confined lists the imports that only some packages of the library may have.
var confined = map[string][]string{
	"go.yaml.in/yaml/v3":                 {"internal/yamlin", "queue/queuefile"},
	module + "/internal/yamlin":          {"internal/queueyaml", "queue/queuefile", "queue/yarnfile"},
	module + "/internal/queueyaml":       {"queue/queuefile"},
	module + "/queue/queuefile":          {"queue/yarnfile"},
	module + "/queue/yarnfile":           nil,
	"golang.org/x/text/encoding/unicode": {"queue/yarnfile", "replay"},
	"golang.org/x/text/transform":        {"queue/yarnfile", "replay"},
	module + "/internal/sampletest":      nil,
	module + "/" + testAid:               nil,
	"math/rand/v2":                       {testAid},
	"io":                                 {"internal/yamlin", "queue/queuefile", "queue/yarnfile", "replay"}, // they use what the caller has opened
	"bufio":                              {"replay"},
}

var (
	dependencies = []string{"github.com/google/btree", "go.uber.org/atomic", "golang.org/x/exp"}
	// impure packages, and those beneath them, reach the world outside.
	impure = []string{"bufio", "context", "crypto/rand", "database", "expvar", "flag", "io", "log", "math/rand", "net",
		"os", "path/filepath", "plugin", "runtime", "syscall"}
	impureNames = map[string][]string{
		"time": {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker", "Local", "LoadLocation"},
		"fmt":  {"Print", "Printf", "Println", "Scan", "Scanf", "Scanln"},
	}
	// seededNames are those of math/rand/v2 that do not draw from its global generator.
	seededNames = []string{"New", "NewPCG", "Rand"}
)

// check returns the violations in a module's library, which is all but its examples, its tests and their model.
func check(root fs.FS) (violations []string, files int, err error) {
	positions := token.NewFileSet()
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "examples" || name == "internal/model" || entry.Name() == "testdata" || name != "." && entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		syntax, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		f := file{pkg: path.Dir(name), imports: map[string]string{}, report: func(at ast.Node, format string, args ...any) {
			violations = append(violations, fmt.Sprintf("%v: %s", positions.Position(at.Pos()), fmt.Sprintf(format, args...)))
		}}
		f.check(syntax)
		files++
		return nil
	})
	return violations, files, err
}

type file struct {
	pkg     string
	imports map[string]string // by local name
	report  func(at ast.Node, format string, args ...any)
}

func (f *file) check(syntax *ast.File) {
	if _, placed := floors[f.pkg]; !placed {
		f.report(syntax, "package %s has no floor", f.pkg)
	}
	for _, spec := range syntax.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		name := path.Base(imported)
		if strings.HasPrefix(name, "v") && strings.Trim(name, "v0123456789") == "" {
			name = path.Base(path.Dir(imported))
		}
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if f.imports[name] = imported; name == "." {
			f.report(spec, "a dot import hides names from these checks")
		}
		if why := forbidden(f.pkg, imported); why != "" {
			f.report(spec, "%s %s", imported, why)
		}
	}
	ast.Inspect(syntax, f.checkPurity)
	if !strings.Contains("/"+f.pkg+"/", "/internal/") {
		ast.Inspect(syntax, f.checkExported)
	}
}

// forbidden says why a package must not have an import, or returns "".
func forbidden(pkg, imported string) string {
	users, isConfined := confined[imported]
	switch {
	case isConfined && !slices.Contains(users, pkg):
		return "is not for this package"
	case pkg == testAid && strings.Contains(imported, "/internal/"):
		return "is not the exported API"
	case beneath(imported, module):
		if floor, placed := floors[path.Join(".", strings.TrimPrefix(imported, module))]; !placed || floor >= floors[pkg] {
			return "is not on a lower floor"
		}
	case isConfined:
	case beneath(imported, impure...):
		return "reaches outside"
	case isDependency(imported) && !beneath(imported, dependencies...):
		return "is not among the library's dependencies"
	}
	return ""
}

func beneath(imported string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") })
}

func isDependency(imported string) bool {
	host, _, _ := strings.Cut(imported, "/")
	return strings.Contains(host, ".") && !beneath(imported, module)
}

// origin returns the import that qualifies a name, or "".
func (f *file) origin(name *ast.SelectorExpr) string {
	if qualifier, ok := name.X.(*ast.Ident); ok {
		return f.imports[qualifier.Name]
	}
	return ""
}

func (f *file) checkPurity(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.GoStmt:
		f.reportGoroutine(n)
	case *ast.SelectorExpr:
		if from := f.origin(n); slices.Contains(impureNames[from], n.Sel.Name) {
			f.report(n, "%s.%s reaches outside", from, n.Sel.Name)
		} else if from == "math/rand/v2" && !slices.Contains(seededNames, n.Sel.Name) {
			f.report(n, "%s.%s is not seeded", from, n.Sel.Name)
		} else if n.Sel.Name == "Go" { // as of a sync.WaitGroup
			f.reportGoroutine(n)
		}
	}
	return true
}

func (f *file) reportGoroutine(at ast.Node) {
	if f.pkg != testAid {
		f.report(at, "starts a goroutine")
	}
}

// checkExported descends into what a user of the package can see.
func (f *file) checkExported(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.FuncDecl:
		if n.Name.IsExported() && (n.Recv == nil || ast.IsExported(typeName(n.Recv.List[0].Type))) {
			ast.Inspect(n.Type, f.checkExported)
		}
		return false
	case *ast.TypeSpec:
		return n.Name.IsExported()
	case *ast.ValueSpec:
		return slices.ContainsFunc(n.Names, (*ast.Ident).IsExported)
	case *ast.StructType:
		for _, field := range n.Fields.List {
			if len(field.Names) == 0 || slices.ContainsFunc(field.Names, (*ast.Ident).IsExported) {
				ast.Inspect(field.Type, f.checkExported)
			}
		}
		return false
	case *ast.SelectorExpr:
		// A constraint stands for a set of built-in types, so no caller ever names it.
		if from := f.origin(n); isDependency(from) && from != "golang.org/x/exp/constraints" {
			f.report(n, "exports %s.%s", from, n.Sel.Name)
		}
	}
	return true
}

// typeName returns the first name in a receiver's type, which is the type's own.
func typeName(receiver ast.Expr) string {
	for node := range ast.Preorder(receiver) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}
