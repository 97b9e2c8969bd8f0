package yamlin_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/yamlin"
	"github.com/berth-scheduler/berth/resources"
)

var bounds = yamlin.QueueFileBounds

func read(t *testing.T, text string) yamlin.Value {
	t.Helper()
	v, err := yamlin.Read("f", strings.NewReader(text), bounds)
	require.NoError(t, err)
	return v
}

// wide returns text in UTF-16.
func wide(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "name: né\n\ncount: 2\n"
	for _, saved := range []string{
		text, "\ufeff" + text, wide(text, binary.LittleEndian), wide(text, binary.BigEndian),
		strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text), text + "---\n",
		"{\"name\": \"né\",\n\n\"count\": \"2\"}",
	} {
		f := read(t, saved).Fields("name", "count")
		assert.Equal(t, []any{"né", 2, 3}, []any{f.Get("name").Text(), f.Get("count").Int(), f.Get("count").Line()}, "%q", saved)
		require.NoError(t, f.Err())
	}
}

func TestAccessors(t *testing.T) {
	f := read(t, `{texts: [n, y, 1.10, 010], ints: [010, "8", 8.0], flag: "True", wait: 1h30m, empty: ,
		style: HARD, limit: {vcore: 0.5, gpu: 0}, labels: {a: 1, b: }}`).AnyFields()
	assert.Equal(t, []string{"n", "y", "1.10", "010"}, f.Get("texts").Texts())
	ints := f.Get("ints")
	assert.Equal(t, []int{10, 8, 8, 0}, []int{ints.Item(0).Int(), ints.Item(1).Int(), ints.Item(2).Int(), ints.Item(3).Int()})
	assert.True(t, f.Get("flag").Bool())
	assert.Equal(t, 90*time.Minute, f.Get("wait").Duration())
	assert.Equal(t, "hard", f.Get("style").OneOf("hard", "soft"))
	assert.Equal(t, resources.MustParseLimit("cpu=500m, gpu=0"), f.Get("limit").Limit())
	assert.Equal(t, map[string]string{"a": "1", "b": ""}, f.Get("labels").TextMap())
	assert.True(t, f.Get("empty").Present() && f.Get("empty").IsNull())
	assert.False(t, f.Get("absent").Present())
	require.NoError(t, f.Err())
}

func TestMergeKeys(t *testing.T) {
	f := read(t, "a: &a {x: a, y: a}\nb: &b {<<: *a, x: b, z: b}\nc: {<<: [*b, {x: c, w: c}], z: own}").AnyFields()
	assert.Equal(t, map[string]string{"x": "b", "y": "a", "z": "own", "w": "c"}, f.Get("c").TextMap())
	require.NoError(t, f.Err())
}

func TestAccessorErrors(t *testing.T) {
	type value = yamlin.Value
	for _, c := range []struct {
		text string
		use  func(value)
		want string
	}{
		{"{anme: 1}", func(v value) { v.Fields("count", "name") }, `unknown key "anme": did you mean "name"?`},
		{"{colour: 1}", func(v value) { v.Fields("at", "name") }, `unknown key "colour": want one of at, name`},
		{"{a: 1, a: 2}", func(v value) { v.Entries() }, "a: the key is repeated; it is also on line 2"},
		{`{"a\nb": []}`, func(v value) { v.TextMap() }, `a\nb: want text, got a list`},
		{"{[a]: 1}", func(v value) { v.Entries() }, "k: want text as a key, got a list"},
		{"{<<: 1}", func(v value) { v.Entries() }, `<<: want a mapping to merge, got "1"`},
		{"{}", func(v value) { v.AnyFields().Require("name") }, "name: a value is required"},
		{"{}", func(v value) { v.List(); v.Int() }, "k: want a list, got a mapping"},
		{"1.5", func(v value) { v.Int() }, `k: want a whole number, got "1.5"`},
		{"1.000", func(v value) { v.Int() }, `k: want a whole number, got "1.000"`},
		{"99999999999999999999", func(v value) { v.Int() }, `k: "99999999999999999999" is out of range`},
		{"0", func(v value) { v.IntIn(1, 5) }, "k: want 1 to 5, got 0"},
		{"maybe", func(v value) { v.Bool() }, `k: want true or false, got "maybe"`},
		{"10", func(v value) { v.Duration() }, `k: want a duration with its unit, such as 30s, 5m or 1h30m, got "10"`},
		{"-1s", func(v value) { v.Duration() }, "k: -1s is negative"},
		{"sotf", func(v value) { v.OneOf("hard", "soft") }, `k: unknown value "sotf": did you mean "soft"?`},
		{"{cpu: -1}", func(v value) { v.Vector() }, `resource "cpu": "-1": amount is negative`},
		{"{cpu: 1, vcore: 1}", func(v value) { v.Vector() }, `k: resource "cpu": named twice, since vcore is the same as cpu`},
	} {
		top := read(t, "\nk: "+c.text)
		c.use(top.AnyFields().Get("k"))
		require.EqualError(t, top.Err(), "f:2: "+c.want)
	}
}

func TestSyntaxErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "f:1: invalid YAML: the document is empty",
		"# only a comment":           "f:1: invalid YAML: the document is empty",
		"a: 1\nb: &b [*b]":           `f:2: invalid YAML: alias "b" is inside its own anchor`,
		"a: 1\n---\nb: 2":            "f:3: invalid YAML: a second document",
		"a: 1\nb:\n\tc: 1":           "f: invalid YAML: yaml: line 3: ",
		"a: 1\nb: *nowhere":          "nowhere",
		"a: 1\nc: caf\xe9 au lait\n": "UTF-8",
	} {
		_, err := yamlin.Read("f", strings.NewReader(text), bounds)
		require.ErrorIs(t, err, yamlin.ErrSyntax, text)
		require.ErrorContains(t, err, want)
	}
	_, err := yamlin.Read("f", iotest.ErrReader(io.ErrClosedPipe), bounds)
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestEmbeddedDocumentsCountOuterLines(t *testing.T) {
	f := read(t, "quoted: \"a: 1\\nb: 2\"\nblock: |\n\n  a: 1\n  b: 2\nbad: |\n  a: 1\n  b: c: d\n").AnyFields()
	assert.Equal(t, 1, f.Get("quoted").Embedded().AnyFields().Get("b").Line())
	assert.Equal(t, 5, f.Get("block").Embedded().AnyFields().Get("b").Line())
	require.NoError(t, f.Err())
	f.Get("bad").Embedded()
	require.ErrorContains(t, f.Err(), "line 8: ")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestBoundsAreEnforcedInLittleMemory(t *testing.T) {
	chain := func(links int, item string) io.Reader {
		var text strings.Builder
		text.WriteString("a0: &a0 x\n")
		for i := range links {
			fmt.Fprintf(&text, "a%d: &a%[1]d [%s]\n", i+1, strings.ReplaceAll(item, "*", fmt.Sprintf("*a%d", i)))
		}
		return strings.NewReader(text.String())
	}
	for _, c := range []struct {
		input io.Reader
		want  string
	}{
		{endless{}, "more than 4 MiB"},
		{strings.NewReader("[" + strings.Repeat("a,", bounds.Marks) + "]"), "of the characters"},
		{strings.NewReader(strings.Repeat("#\n\n", bounds.Marks) + "a: 1"), "of the characters"},
		{strings.NewReader(strings.Repeat("[", 101) + strings.Repeat("]", 101)), "100 deep"},
		{strings.NewReader("{" + strings.Repeat("a,", yamlin.MaxKeys+1) + "}"), "10000 keys"},
		{chain(200, "*"), "100 deep"},
		{chain(30, "*, *, *, *, *"), "aliases expand"},
		{strings.NewReader("- &a " + strings.Repeat("x", 1<<20) + strings.Repeat("\n- *a", 1000)), "aliases expand"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := yamlin.Read("f", c.input, bounds)
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, yamlin.ErrTooLarge, c.want)
		require.ErrorContains(t, err, c.want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(6*bounds.Bytes), c.want)
	}
}

func TestATagDirectiveIsRefused(t *testing.T) {
	const text = "%TAG !a! prefix\n---\n!a!b c"
	for _, saved := range []string{text, wide(text, binary.LittleEndian), wide(text, binary.BigEndian)} {
		_, err := yamlin.Read("f", strings.NewReader(saved), bounds)
		require.ErrorContains(t, err, "%TAG directive")
	}
	assert.Equal(t, "app:%TAG%", read(t, "%YAML 1.1\n---\napp:%TAG%").Text())
}

func TestEscapesDoNotHideAnEmbeddedDocumentsSize(t *testing.T) {
	top, err := yamlin.Read("f", strings.NewReader(`"[`+strings.Repeat(`a\x2c`, 10)+`]"`), yamlin.Bounds{Bytes: 100, Marks: 10})
	require.NoError(t, err)
	top.Embedded()
	require.ErrorIs(t, top.Err(), yamlin.ErrTooLarge)
}

func BenchmarkRead50kNodes(b *testing.B) {
	var text strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&text, "- {name: node-%d, resources: {cpu: 64, memory: 512Gi, gpu: 8}, labels: {rack: r-%d, zone: z-1}}\n", i, i/40)
	}
	b.ReportAllocs()
	for b.Loop() {
		top, err := yamlin.Read("f", strings.NewReader(text.String()), yamlin.ScenarioBounds)
		require.NoError(b, err)
		for _, node := range top.List() {
			node.Fields("name", "resources", "labels").Get("resources").Vector()
		}
		require.NoError(b, top.Err())
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a: &a {x: 1, y: [1s, true]}\nb: {<<: *a, cpu: 1}\nc: |\n  d: 1\n")
	var walk func(v yamlin.Value)
	walk = func(v yamlin.Value) {
		var children []yamlin.Value
		if v.IsMapping() {
			children = v.Entries()
		} else if v.IsList() {
			children = v.List()
		}
		for _, child := range children {
			walk(child)
		}
		v.Limit()
		v.Duration()
		v.Embedded()
	}
	f.Fuzz(func(t *testing.T, text string) {
		top, err := yamlin.Read("f", strings.NewReader(text), bounds)
		if err == nil {
			walk(top) // nothing is both a mapping and a duration, so this records an error
			err = top.Err()
		}
		var typed *yamlin.Error
		require.ErrorAs(t, err, &typed)
		require.Equal(t, "f", typed.File)
	})
}
