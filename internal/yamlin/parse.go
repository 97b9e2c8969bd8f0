// Package yamlin is the one place where YAML files are read. It bounds what a
// file may cost, and gives strict accessors whose errors name file and line.
//
// A document remembers its first error. After that, accessors still return
// values (zero ones where the input is wrong), so a reader checks once:
//
//	top, err := yamlin.Read(name, r)
//	if err != nil {
//		return err
//	}
//	fields := top.Fields("name", "count")
//	name, count := fields.Require("name").Text(), fields.Get("count").Int()
//	return top.Err()
//
// The values of one document are not safe for concurrent use.
package yamlin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The bounds on one file.
const (
	MaxBytes = 32 << 20
	// MaxMarks bounds the characters -?:,[{ in a file. Every value needs one, so
	// counting them bounds the parser's memory before it runs.
	MaxMarks = 4_000_000
	// MaxDepth bounds the nesting of lists and mappings, through aliases too.
	MaxDepth = 100
	// MaxAliased bounds the values that aliases add. Every 64 bytes of text count as one more.
	MaxAliased = 4_000_000
)

// skimAbove is the number of marks up to which a file is cheap enough to parse
// first, which gives the better message if it is also malformed.
const skimAbove = 50_000

// Parse reads a file of one YAML document, in UTF-8 or in UTF-16 with a
// byte-order mark, and returns its top node. An error is an [*Error].
func Parse(name string, r io.Reader) (*yaml.Node, error) {
	v, err := Read(name, r)
	return v.node, err
}

// Read is [Parse] for callers that use this package's accessors. Given a
// [*Parsed], it returns that document and reads nothing.
func Read(name string, r io.Reader) (Value, error) {
	if p, ok := r.(*Parsed); ok {
		return p.Top, nil
	}
	return only(ReadAll(name, r))
}

// Parsed is a file's text together with its document. It lets a second reader,
// whose exported API takes only an [io.Reader], share the work of the first.
type Parsed struct {
	io.Reader
	Top Value
}

// ReadShared is [Read] for a file that will be read again.
func ReadShared(name string, r io.Reader) (*Parsed, error) {
	var text bytes.Buffer
	top, err := Read(name, io.TeeReader(r, &text))
	if err != nil {
		return nil, err
	}
	return &Parsed{&text, top}, nil
}

// ReadAll reads a file of one or more documents, and skips the empty ones.
// They share one error.
func ReadAll(name string, r io.Reader) ([]Value, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	return parse(source{file: &file{name: name}}, text)
}

// Embedded parses a string as a document of its own, as a ConfigMap holds one.
// Its errors go to the outer document and count the outer file's lines.
func (v Value) Embedded() Value {
	text := v.Text()
	inner := source{file: v.file, offset: v.Line(), pinned: true}
	if !v.IsNull() && v.node.Style&yaml.LiteralStyle != 0 {
		inner.offset, inner.pinned = v.fileLine(v.node.Line), v.pinned
	}
	top, err := only(parse(inner, []byte(text)))
	if err != nil {
		v.file.record(err)
		return Value{source: v.source, line: v.line}
	}
	return top
}

func only(documents []Value, err error) (Value, error) {
	if err != nil {
		return Value{}, err
	}
	if len(documents) > 1 {
		second := documents[1]
		return Value{}, second.errorAt(second.line, fmt.Errorf("%w: a second document, where one is expected", ErrSyntax))
	}
	return documents[0], nil
}

func parse(src source, text []byte) ([]Value, error) {
	if len(text) > MaxBytes {
		return nil, src.errorAt(0, fmt.Errorf("%w: more than %d MiB", ErrTooLarge, MaxBytes>>20))
	}
	marks := 0
	for _, mark := range []byte("-?:,[{") {
		marks += bytes.Count(text, []byte{mark})
	}
	if marks > MaxMarks {
		return nil, src.errorAt(0, fmt.Errorf("%w: more than %d of the characters -?:,[{", ErrTooLarge, MaxMarks))
	}
	if marks > skimAbove {
		if line, err := skim(text, MaxDepth, MaxAliased); err != nil {
			return nil, src.errorAt(line, err)
		}
	}
	var documents []Value
	m := meter{source: src, anchors: map[*yaml.Node]extent{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(src, text, err)
		}
		top := document.Content[0]
		if _, err := m.measure(top, 1); err != nil {
			return nil, err
		}
		if v := src.value(top, "", top.Line); !v.IsNull() {
			documents = append(documents, v)
		}
	}
	if len(documents) == 0 {
		return nil, src.errorAt(1, fmt.Errorf("%w: the document is empty", ErrSyntax))
	}
	return documents, nil
}

// The YAML library reports its errors only as text.
var (
	libraryError  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	// For these the library counts lines from zero.
	grammarProblem = regexp.MustCompile(`^did not find expected (key|node content|'-'|',' or|<document start>)`)
)

func syntaxError(src source, text []byte, err error) *Error {
	parts := libraryError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // zero if absent
	problem := parts[2]
	switch anchor := unknownAnchor.FindStringSubmatch(problem); {
	case anchor != nil:
		line = firstLine(text, func(l []byte) bool { return bytes.Contains(l, []byte("*"+anchor[1])) })
	case strings.Contains(problem, "UTF-8"):
		line = firstLine(text, func(l []byte) bool { return !utf8.Valid(l) })
		problem += "; save the file as UTF-8"
	case strings.Contains(problem, "control characters"), strings.Contains(problem, "UTF-16"):
		// The library does not say where.
	case strings.Contains(problem, "exceeded max depth"):
		return src.errorAt(max(line, 1), errTooDeep)
	case strings.Contains(problem, "cannot start any token"):
		line = max(line, 1)
		problem += "; indent with spaces, not tabs, and quote text that starts with @, % or `"
	case strings.Contains(problem, "mapping values are not allowed"):
		line = max(line, 1)
		problem += "; check the indentation, and that a plain space follows each key's colon here and just above"
	case grammarProblem.MatchString(problem):
		line++
		problem += " in what starts here; check its indentation and brackets"
	default:
		line = max(line, 1)
	}
	return src.errorAt(line, fmt.Errorf("%w: %.200s", ErrSyntax, problem))
}

func firstLine(text []byte, matches func(line []byte) bool) int {
	n := 0
	for line := range bytes.Lines(text) {
		if n++; matches(line) {
			return n
		}
	}
	return 0
}

var (
	errTooDeep    = fmt.Errorf("%w: nested more than %d deep", ErrTooLarge, MaxDepth)
	errTooAliased = fmt.Errorf("%w: aliases expand to more than %d values", ErrTooLarge, MaxAliased)
)

// A meter finds how large a document would be with its aliases expanded,
// without expanding them.
type meter struct {
	source
	anchors map[*yaml.Node]extent
	aliased int
}

type extent struct{ values, height int }

func (m *meter) measure(n *yaml.Node, depth int) (extent, *Error) {
	total := extent{values: 1 + len(n.Value)/64, height: 1}
	if n.Kind == yaml.AliasNode {
		var complete bool
		if total, complete = m.anchors[n.Alias]; !complete {
			return total, m.errorAt(n.Line, fmt.Errorf("%w: alias %.80q is inside its own anchor", ErrSyntax, n.Value))
		}
		if m.aliased += total.values; m.aliased > MaxAliased {
			return total, m.errorAt(n.Line, errTooAliased)
		}
	}
	if depth+total.height-1 > MaxDepth {
		return total, m.errorAt(n.Line, errTooDeep)
	}
	for _, child := range n.Content {
		e, err := m.measure(child, depth+1)
		if err != nil {
			return total, err
		}
		total = extent{total.values + e.values, max(total.height, e.height+1)}
	}
	if n.Anchor != "" {
		m.anchors[n] = total
	}
	return total, nil
}
