package lint_test

import (
	"fmt"
	"go/types"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	backticked = regexp.MustCompile("`[^`]+`")
	dottedName = regexp.MustCompile(`\w+(\.\w+)*`)
	shownFlag  = regexp.MustCompile("[\\s`]--?(\\w[\\w-]*)")
	flagInHelp = regexp.MustCompile(`(?m)^  -(\S+)`) // as package flag prints it
)

// lostNames returns the exported names that the release's pages put in backticks, and that are gone.
func (r release) lostNames(t *testing.T, today []compiledPackage) (faults []error) {
	t.Helper()
	// A page may write berth.Scheduler.End as that, as Scheduler.End or as End.
	meanings := map[string][]string{}
	for name := range exportedNames(t, r.packages) {
		for short, more := name, true; more; _, short, more = strings.Cut(short, ".") {
			meanings[short] = append(meanings[short], name)
		}
	}
	exists := exportedNames(t, today)
	for _, p := range r.pages {
		for _, mention := range dottedName.FindAllString(strings.Join(backticked.FindAllString(p.prose(), -1), " "), -1) {
			names := meanings[mention]
			if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return exists[name] }) {
				faults = append(faults, fmt.Errorf("%s: %s is gone", p.name, mention))
			}
		}
	}
	return faults
}

// exportedNames returns a set of names such as berth.Scheduler and berth.Scheduler.End.
func exportedNames(t *testing.T, packages []compiledPackage) map[string]bool {
	t.Helper()
	names, c := map[string]bool{}, newCompiler(packages)
	for _, importPath := range importable(packages) {
		p, err := c.packages.Import(importPath)
		require.NoError(t, err)
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			names[p.Name()+"."+name] = true
			if _, isType := object.(*types.TypeName); !isType {
				continue
			}
			for _, member := range members(object.Type()) {
				if member.Exported() {
					names[p.Name()+"."+name+"."+member.Name()] = true
				}
			}
		}
	}
	return names
}

// members returns the methods of a type, and its fields with those of the structs that it embeds.
func members(of types.Type) (found []types.Object) {
	for _, receiver := range []types.Type{of, types.NewPointer(of)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			found = append(found, method.Obj())
		}
	}
	if structure, ok := of.Underlying().(*types.Struct); ok {
		for field := range structure.Fields() {
			found = append(found, field)
			if field.Embedded() {
				found = append(found, members(field.Type())...)
			}
		}
	}
	return found
}

// lostFlags returns the commands, subcommands and flags that the release's pages show, and that are gone.
// The release's own help tells which of them takes which flag, so that no prose has to be understood.
func (r release) lostFlags(t *testing.T, checkout string) (faults []error) {
	t.Helper()
	var code strings.Builder
	for _, p := range r.pages {
		fmt.Fprintln(&code, strings.Join(backticked.FindAllString(p.prose(), -1), "\n"))
		for _, s := range p.snippets() {
			fmt.Fprintln(&code, s.text)
		}
	}
	shown := captured(shownFlag, code.String())
	for _, p := range r.packages {
		if p.Name != "main" || !slices.Contains(p.Imports, "flag") {
			continue
		}
		command := path.Base(p.ImportPath)
		subcommands := captured(regexp.MustCompile(`\b`+regexp.QuoteMeta(command)+` ([a-z][\w-]*)`), code.String())
		for _, subcommand := range append(subcommands, "") {
			released, err := flagsOf(t, filepath.Join(r.dir, p.folder()), subcommand)
			if err != nil && subcommand != "" {
				continue // the word was no subcommand
			}
			require.NoError(t, err)
			present, err := flagsOf(t, filepath.Join(checkout, p.folder()), subcommand)
			if err != nil {
				t.Log(err)
				faults = append(faults, fmt.Errorf("%s %s is gone", command, subcommand))
				continue
			}
			for _, name := range released {
				if slices.Contains(shown, name) && !slices.Contains(present, name) {
					faults = append(faults, fmt.Errorf("%s %s -%s is gone", command, subcommand, name))
				}
			}
		}
	}
	return faults
}

// flagsOf asks the command in a folder for the flags of a subcommand, or with "" for its own.
func flagsOf(t *testing.T, dir, subcommand string) ([]string, error) {
	command := exec.CommandContext(t.Context(), "go", strings.Fields("run . "+subcommand+" -h")...)
	command.Dir = dir
	help, err := command.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%v in %s: %w\n%s", command, dir, err, help)
	}
	return captured(flagInHelp, string(help)), nil
}

// captured returns the distinct texts that a pattern's first group matches.
func captured(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}
