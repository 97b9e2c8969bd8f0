// Package yamlin is the one place where YAML files are read. It bounds what a
// file may cost, and gives strict accessors whose errors name file and line.
//
// A document remembers its first error. After that, accessors still return
// values (zero ones where the input is wrong), so a reader checks once:
//
//	top, err := yamlin.Read(name, r, yamlin.ScenarioBounds)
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
	"strings"

	"go.yaml.in/yaml/v3"
)

// Read reads a file of one YAML document, in UTF-8 or in UTF-16 with a
// byte-order mark. An error is an [*Error].
func Read(name string, r io.Reader, bounds Bounds) (Value, error) {
	return only(ReadAll(name, r, bounds))
}

// ReadAll reads a file of one or more documents, and skips the empty ones.
// They share one error.
func ReadAll(name string, r io.Reader, bounds Bounds) ([]Value, error) {
	text, err := io.ReadAll(io.LimitReader(r, int64(bounds.Bytes)+1))
	if err == nil {
		err = bounds.check(text)
	}
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	return parse(source{file: &file{name: name, bounds: bounds}}, text, 1)
}

// Embedded parses a string as a document of its own, as a ConfigMap holds one.
// Its errors go to the outer document and count the outer file's lines.
func (v Value) Embedded() Value {
	top, err := v.parseText()
	if err != nil {
		v.file.record(err)
		return Value{source: v.source, line: v.line}
	}
	return top
}

func (v Value) parseText() (Value, error) {
	text := v.Text()
	// Escapes in a quoted string can spell marks that the outer file does not show.
	if err := v.file.bounds.check([]byte(text)); err != nil {
		return Value{}, v.errorAt(v.line, err)
	}
	if v.IsNull() || v.node.Style&yaml.LiteralStyle == 0 {
		return only(parse(source{file: v.file, pinnedTo: v.Line()}, []byte(text), 1))
	}
	// Blank lines put the text where it is in the file, so that the library counts the file's lines.
	placed := strings.Repeat("\n", v.node.Line) + text
	return only(parse(v.source, []byte(placed), v.node.Line+1))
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

// syntaxAdvice names the usual causes, which the library's messages do not.
const syntaxAdvice = "check brackets, quotes and indentation, which takes spaces and not tabs"

func parse(src source, text []byte, firstLine int) ([]Value, error) {
	var documents []Value
	m := meter{source: src, anchors: map[*yaml.Node]extent{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil { // the library gives the line only in its message
			return nil, src.errorAt(0, fmt.Errorf("%w: %.200s; %s", ErrSyntax, err.Error(), syntaxAdvice))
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
		return nil, src.errorAt(firstLine, fmt.Errorf("%w: the document is empty", ErrSyntax))
	}
	return documents, nil
}
