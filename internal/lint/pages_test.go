package lint_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A page is a Markdown file.
type page struct{ name, text string }

var (
	fenced   = regexp.MustCompile("(?ms)^[ \t]*```([^\n]*)\n(.*?)^[ \t]*```$")
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link     = regexp.MustCompile(`\]\(([^):]*)\)`) // one with a scheme leads outside
	unlinked = regexp.MustCompile(`[^\pL\pN _-]`)   // what a heading loses in its anchor
)

// filesIn returns the names of the files with an extension.
func filesIn(t *testing.T, root fs.FS, extension string) (names []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if path.Ext(name) == extension {
			names = append(names, name)
		}
		return err
	}))
	require.NotEmpty(t, names)
	return names
}

func pagesIn(t *testing.T, root fs.FS) (pages []page) {
	t.Helper()
	for _, name := range filesIn(t, root, ".md") {
		text, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		pages = append(pages, page{name, string(text)})
	}
	return pages
}

// snippets returns the page's blocks. Those that name a file make up one program, in which a later block replaces its namesake.
func (p page) snippets() (snippets []snippet) {
	var program []snippet
	for _, at := range fenced.FindAllStringSubmatchIndex(p.text, -1) {
		line := 1 + strings.Count(p.text[:at[4]], "\n")
		s := snippet{file: p.name, line: line, language: p.text[at[2]:at[3]], text: p.text[at[4]:at[5]]}
		if name := s.goFile(); name != "" {
			program = slices.DeleteFunc(program, func(earlier snippet) bool { return earlier.goFile() == name })
			s.beside = slices.Clone(program)
			program = append(program, s)
		}
		snippets = append(snippets, s)
	}
	return snippets
}

func (p page) prose() string { return fenced.ReplaceAllString(p.text, "") }

func (p page) anchors() (anchors []string) {
	for _, h := range heading.FindAllStringSubmatch(p.prose(), -1) {
		anchors = append(anchors, strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return anchors
}

// deadLinks returns the relative links that lead to no file, or to no heading in it.
func deadLinks(root fs.FS, pages []page) (dead []string) {
	anchors := map[string][]string{}
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages {
		for _, l := range link.FindAllStringSubmatch(p.prose(), -1) {
			file, anchor, hasAnchor := strings.Cut(l[1], "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			if _, err := fs.Stat(root, target); err != nil || hasAnchor && !slices.Contains(anchors[target], anchor) {
				dead = append(dead, fmt.Sprintf("%s: %s", p.name, l[1]))
			}
		}
	}
	return dead
}

func TestLinksLeadSomewhere(t *testing.T) {
	root := os.DirFS(moduleRoot)
	assert.Empty(t, deadLinks(root, pagesIn(t, root)))
}

func TestDeadLinksAreCaught(t *testing.T) {
	root := fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs/a.md#the-go-back-off) [b](#top) [c](docs) [d](https://example.com/x) [e](a.md) [f](#the-go-back-off)")},
		"docs/a.md": {Data: []byte("## The `Go` back-off\n```sh\n# comment\nf[0](x)\n```\n[a](../README.md#top) [b](#comment)")},
	}
	assert.Equal(t, []string{"README.md: a.md", "README.md: #the-go-back-off", "docs/a.md: #comment"}, deadLinks(root, pagesIn(t, root)))
}
