package lint_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const moduleRoot = "../.."

func TestTheLibraryKeepsItsRules(t *testing.T) {
	violations, files, err := check(os.DirFS(moduleRoot))
	require.NoError(t, err)
	assert.Empty(t, violations)
	assert.Greater(t, files, len(floors), "the library was not found")
}

func TestPlantedViolationsAreCaught(t *testing.T) {
	const btree = `import "github.com/google/btree"; `
	for _, c := range []struct{ file, source, want string }{
		{"queue/x.go", `import "~/placement"`, "lower floor"},
		{"placement/x.go", `import "~/internal/seat"`, "lower floor"},
		{"placement/x.go", `import "~/internal/reserve"`, "lower floor"},
		{"gang/x.go", `import "~/preempt"`, "lower floor"},
		{"preempt/x.go", `import "~/gang"`, "lower floor"},
		{"gang/x.go", `import "~"`, "lower floor"},
		{"x.go", `import "~/examples/simulate/workload"`, "lower floor"},
		{"novel/x.go", ``, "has no floor"},
		{"queue/x.go", `import "go.yaml.in/yaml/v3"`, "not for this package"},
		{"x.go", `import "~/queue/queuefile"`, "not for this package"},
		{"placement/x.go", `import "~/internal/yamlin"`, "not for this package"},
		{"x.go", `import "~/internal/queueyaml"`, "not for this package"},
		{"x.go", `import "io"`, "not for this package"},
		{"x.go", `import "k8s.io/api/core/v1"`, "dependencies"},
		{"x.go", `import "os"`, "reaches outside"},
		{"queue/queuefile/x.go", `import "io/ioutil"`, "reaches outside"},
		{"x.go", `import "net/http"`, "reaches outside"},
		{"x.go", `import "time"; var t = time.Now()`, "time.Now"},
		{"x.go", `import clock "time"; var since = clock.Since`, "time.Since"},
		{"x.go", `import . "time"`, "dot import"},
		{"x.go", `import "fmt"; func f() { fmt.Println() }`, "fmt.Println"},
		{"x.go", `func f() { go f() }`, "goroutine"},
		{"x.go", `import "sync"; func f(g *sync.WaitGroup) { g.Go(nil) }`, "goroutine"},
		{"placement/x.go", `func f() { go f() }`, "goroutine"},
		{"placement/x.go", `import "math/rand/v2"`, "not for this package"},
		{"x.go", `import "~/placement/placementtest"`, "not for this package"},
		{testAid + "/x.go", `import "math/rand/v2"; var n = rand.IntN(2)`, "not seeded"},
		{testAid + "/x.go", `import "math/rand"`, "reaches outside"},
		{testAid + "/x.go", `import "time"; var t = time.Now()`, "time.Now"},
		{testAid + "/x.go", `import "~/gang"`, "lower floor"},
		{testAid + "/x.go", `import "~/placement/internal/table"`, "exported API"},
		{"x.go", btree + `func F(tree *btree.BTree) {}`, "exports"},
		{"x.go", btree + `func (t *T[K]) F() btree.Item { return nil }`, "exports"},
		{"x.go", btree + `type T struct{ Tree []*btree.BTree }`, "exports"},
		{"x.go", btree + `type T struct{ btree.BTree }`, "exports"},
		{"x.go", btree + `type T = btree.BTree`, "exports"},

		{"x.go", btree + `type T struct{ tree btree.BTree }; func F() { btree.New(2) }; func (t) F(btree.Item) {}`, ""},
		{"internal/timers/x.go", btree + `func F(btree.Item) {}`, ""},
		{"gang/x.go", `import ("time"; "~/placement"); func f(t time.Time) bool { return t.After(t) }`, ""},
		{testAid + "/x.go", `import "math/rand/v2"; func f() { go rand.New(rand.NewPCG(1, 2)).Int() }`, ""},
		{"x_test.go", `import "os"`, ""},
		{"examples/embed/x.go", `import "os"`, ""},
	} {
		source := "package p; " + strings.ReplaceAll(c.source, "~", module)
		violations, _, err := check(fstest.MapFS{c.file: {Data: []byte(source)}})
		require.NoError(t, err)
		if c.want == "" {
			assert.Empty(t, violations, c.source)
		} else if assert.Len(t, violations, 1, c.source) {
			assert.Contains(t, violations[0], c.want)
		}
	}
}
