package yamlin

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// FuzzSkim checks that the skimmer never counts more than the meter does, so it refuses no good file.
func FuzzSkim(f *testing.F) {
	for _, text := range []string{
		"a: &a {x: 1, y: [1s, true]}\nb: {<<: *a, cpu: 1}\nc: |\n  [[[[[ *a\n  - - - - -\nd: [*a, *a]\n",
		"a: &a\n  - &b k: v\n    l: 'it''s [[[['\n  - \"\\\" [[[[\" # [[[[\nb: *a\nc: *b\n",
		"a: one\n  [[[[ two\n  - - - - three\nb: x[[[[\r\n",
		"%YAML 1.1\n---\n- &a !!seq [a, &b , c]\n- ? &a\n  : *a\n- *b\n...\n---\n>\n [[[[\n",
		"k: &a\n- x\n- &c\n  y: &d\n    z\nl: [*a, *c, {\"j\":*d}]\n&e [a]: *e\n",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkSkim(t, text) })
}

// checkSkim reports whether the text is valid.
func checkSkim(t *testing.T, text []byte) bool {
	_, _ = skim(text, MaxDepth, MaxAliased) // bad text must not make it panic or spin
	m, depth := meter{source: source{file: &file{}}, anchors: map[*yaml.Node]extent{}}, 0
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false
		}
		e, err := m.measure(document.Content[0], 1)
		if err != nil {
			return false
		}
		depth = max(depth, e.height)
	}
	_, err := skim(text, depth, m.aliased)
	assert.NoError(t, err, "%q", text)
	return true
}

func TestSkimRefusesNoSoupOfTokens(t *testing.T) {
	tokens := []string{"a", "b", "k: ", "k:", "- ", "- ", "? ", ": ", "\n", "\n", "\n ", "\n  ", "\n    ", "\r\n", " ", "\t", "[", "]", "{", "}", "[a]", ",",
		"&x ", "&x", "*x", "\nz: *x", "\n- *x", "'", "\"", "\\", "|", ">", "|1", "#", " #", "!t ", "--- ", "-", ":", "%"}
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		var text []byte
		for range 2 + random.IntN(12) {
			text = append(text, tokens[random.IntN(len(tokens))]...)
		}
		if checkSkim(t, text) {
			valid++
		}
	}
	assert.Greater(t, valid, 2000)
}

func TestSkimFindsTheLine(t *testing.T) {
	for _, c := range []struct {
		text           string
		depth, aliased int
		line           int
	}{
		{"a: 1\nb: [[x]]", 3, 0, 2},
		{"a:\n  b:\n    c: 1", 3, 0, 3},
		{"- x\n- - - x", 3, 0, 2},
		{"a: &a [x]\nb: &b [*a]\nc: [*b]", 4, math.MaxInt, 3},
		{"a: &a [x, x]\nb: *a\nc: *a", 9, 5, 3},
		{"a: &a\n  - x\n  - x\nb: *a\nc: *a", 9, 3, 5},
	} {
		line, err := skim([]byte(c.text), c.depth, c.aliased)
		require.ErrorIs(t, err, ErrTooLarge, c.text)
		assert.Equal(t, c.line, line, c.text)
	}
}
