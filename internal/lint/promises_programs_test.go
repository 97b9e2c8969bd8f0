package lint_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// brokenPrograms returns the faults that the release's snippets, Examples and hosts have with today's packages.
func (r release) brokenPrograms(t *testing.T, today []compiledPackage) (faults []error) {
	t.Helper()
	// A host keeps its own dependencies, whatever Berth's are today.
	dependencies := slices.DeleteFunc(slices.Clone(r.packages), compiledPackage.isOurs)
	checker := newSnippetChecker(r.tree, slices.Concat(today, dependencies))

	snippets := packageSnippets(t, r.tree)
	for _, p := range r.pages {
		snippets = append(snippets, p.snippets()...)
	}
	for _, s := range snippets {
		if s.language == "go" {
			faults = append(faults, checker.compile(s)...)
		} else if err := checker.check(s); err != nil {
			faults = append(faults, err)
		}
	}
	for _, p := range r.packages {
		if p.isImportable() {
			faults = append(faults, r.brokenExamples(t, checker.compiler, p)...)
		}
	}
	return append(faults, r.brokenHosts(t, checker.compiler)...)
}

func (r release) parse(t *testing.T, c compiler, p compiledPackage, names []string) (files []*ast.File) {
	t.Helper()
	for _, name := range names {
		name = path.Join(p.folder(), name)
		text, err := fs.ReadFile(r.tree, name)
		require.NoError(t, err)
		syntax, err := parser.ParseFile(c.positions, name, text, parser.SkipObjectResolution)
		require.NoError(t, err)
		files = append(files, syntax)
	}
	return files
}

// A hostImporter prefers the packages that a host brings along.
type hostImporter struct {
	own   map[string]*types.Package
	today types.Importer
}

func (h hostImporter) Import(importPath string) (*types.Package, error) {
	if own := h.own[importPath]; own != nil {
		return own, nil
	}
	return h.today.Import(importPath)
}

// brokenHosts checks all that the release has in examples. Someone who copied a host had to copy the internal packages
// that it imports, so those come from the release too, and today's are free to change.
func (r release) brokenHosts(t *testing.T, c compiler) (faults []error) {
	t.Helper()
	ofAHost, imported := map[string]bool{}, map[string]bool{}
	for _, p := range slices.Backward(r.packages) { // importers come first
		if beneath(p.ImportPath, module+"/examples") || imported[p.ImportPath] && beneath(p.ImportPath, module+"/internal") {
			ofAHost[p.ImportPath] = true
			for _, importPath := range p.Imports {
				imported[importPath] = true
			}
		}
	}
	host := hostImporter{map[string]*types.Package{}, c.packages}
	c.packages = host
	for _, p := range r.packages {
		if ofAHost[p.ImportPath] {
			checked := c.typeCheck(p.ImportPath, r.parse(t, c, p, p.GoFiles))
			host.own[p.ImportPath] = checked.types
			for _, fault := range checked.faults {
				faults = append(faults, fault)
			}
		}
	}
	return faults
}

// brokenExamples checks a package's Examples. The tests that share their files promise nothing.
func (r release) brokenExamples(t *testing.T, c compiler, p compiledPackage) (faults []error) {
	t.Helper()
	files := r.parse(t, c, p, p.XTestGoFiles)
	checked := c.typeCheck(p.ImportPath+"_test", files)
	shown := shownByExamples(files, checked)
	for _, fault := range checked.faults {
		if enclosing(shown, fault.Pos) != nil {
			faults = append(faults, fault)
		}
	}
	return faults
}

// shownByExamples returns the Example functions, and the declarations that they need, directly or not.
func shownByExamples(files []*ast.File, checked checkedPackage) (shown []ast.Node) {
	var declarations []ast.Node
	for _, file := range files {
		for _, declaration := range file.Decls {
			switch d := declaration.(type) {
			case *ast.FuncDecl:
				declarations = append(declarations, d)
				if d.Recv == nil && strings.HasPrefix(d.Name.Name, "Example") {
					shown = append(shown, d)
				}
			case *ast.GenDecl:
				for _, spec := range d.Specs {
					declarations = append(declarations, spec)
				}
			}
		}
	}
	show := func(object types.Object) {
		if d := enclosing(declarations, object.Pos()); d != nil && !slices.Contains(shown, d) {
			shown = append(shown, d)
		}
	}
	for i := 0; i < len(shown); i++ { // the list grows meanwhile
		for node := range ast.Preorder(shown[i]) {
			name, _ := node.(*ast.Ident)
			object := checked.uses[name]
			if object == nil {
				continue
			}
			show(object)
			// A plug-in's methods are called by the library, and never named.
			if named, ok := object.Type().(*types.Named); ok {
				for method := range named.Methods() {
					show(method)
				}
			}
		}
	}
	return shown
}

// enclosing returns the node that spans a position, or nil.
func enclosing(nodes []ast.Node, at token.Pos) ast.Node {
	for _, node := range nodes {
		if node.Pos() <= at && at < node.End() {
			return node
		}
	}
	return nil
}
