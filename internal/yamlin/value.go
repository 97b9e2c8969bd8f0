package yamlin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Value is a place in a document, with aliases followed. It may be absent, as
// for a key that a mapping lacks. Accessors give their zero value for what is
// absent or null, and record an error for what has the wrong form.
type Value struct {
	source
	node *yaml.Node // nil if absent
	key  string
	line int
}

func (s source) value(n *yaml.Node, key string, line int) Value {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return Value{s, n, key, line}
}

// Key returns the key that leads to the value, or to the list that holds it.
func (v Value) Key() string { return v.key }

// File returns the name under which the file was read.
func (v Value) File() string { return v.file.name }

// Line returns the line of the value's key, or of a list's item. For an absent
// value it is that of the mapping that lacks it.
func (v Value) Line() int { return v.fileLine(v.line) }

// Present reports whether the value was written, even if as null.
func (v Value) Present() bool { return v.node != nil }

// IsNull reports whether the value is absent, empty, ~ or null.
func (v Value) IsNull() bool {
	return v.node == nil || v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null"
}

// IsMapping reports whether the value is a mapping.
func (v Value) IsMapping() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return v.node != nil && v.node.Kind == yaml.SequenceNode }

// Err returns the first error in the whole file, an [*Error], or nil.
func (v Value) Err() error { return v.file.err }

// Fail records cause as an error at the value's line, unless the file has one already.
func (v Value) Fail(cause error) { v.file.record(v.errorAt(v.line, cause)) }

// Failf is [Value.Fail] with [fmt.Errorf], and puts the value's key first.
func (v Value) Failf(format string, args ...any) {
	if v.file.err != nil {
		return
	}
	cause := fmt.Errorf(format, args...)
	if v.key != "" {
		quoted := strconv.Quote(fmt.Sprintf("%.80s", v.key))
		cause = fmt.Errorf("%s: %w", quoted[1:len(quoted)-1], cause)
	}
	v.Fail(cause)
}

// is reports whether the value is of a kind, and records an error if it is of another.
func (v Value) is(kind yaml.Kind, want string) bool {
	if v.IsNull() {
		return false
	}
	if v.node.Kind != kind {
		v.mismatch(want)
	}
	return v.node.Kind == kind
}

func (v Value) mismatch(want string) {
	switch {
	case v.IsMapping():
		v.Failf("want %s, got a mapping", want)
	case v.IsList():
		v.Failf("want %s, got a list", want)
	default:
		v.Failf("want %s, got %.80q", want, v.node.Value)
	}
}

// Text returns a scalar as it was written, so n, y and 1.10 stay what they are.
func (v Value) Text() string {
	if !v.is(yaml.ScalarNode, "text") {
		return ""
	}
	return v.node.Value
}

// scalar converts a scalar, quoted or not.
func scalar[T any](v Value, want string, convert func(string) (T, error)) T {
	var zero T
	if !v.is(yaml.ScalarNode, want) {
		return zero
	}
	result, err := convert(strings.TrimSpace(v.node.Value))
	switch {
	case errors.Is(err, strconv.ErrRange):
		v.Failf("%.80q is out of range", v.node.Value)
	case err != nil:
		v.mismatch(want)
	default:
		return result
	}
	return zero
}

// Int returns a decimal integer. 8.0 is 8.
func (v Value) Int() int {
	return scalar(v, "a whole number", func(s string) (int, error) {
		if whole, fraction, ok := strings.Cut(s, "."); ok && fraction == "0" {
			s = whole
		}
		return strconv.Atoi(s)
	})
}

// IntIn is [Value.Int] for a number that must lie in a closed range.
func (v Value) IntIn(least, most int) int {
	n := v.Int()
	if !v.IsNull() && (n < least || n > most) {
		v.Failf("want %d to %d, got %d", least, most, n)
		return 0
	}
	return n
}

// Float returns a number, which may be infinite or NaN.
func (v Value) Float() float64 {
	return scalar(v, "a number", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })
}

// Bool reads true, yes and on, or false, no and off, in any case.
func (v Value) Bool() bool {
	return scalar(v, "true or false", func(s string) (bool, error) {
		switch strings.ToLower(s) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, strconv.ErrSyntax
	})
}

// Duration returns a Go duration that is not negative.
func (v Value) Duration() time.Duration {
	d := scalar(v, "a duration with its unit, such as 30s, 5m or 1h30m", time.ParseDuration)
	if d < 0 {
		v.Failf("%v is negative", d)
		return 0
	}
	return d
}

// OneOf returns the choice that the value spells, in any case, or "" for null.
func (v Value) OneOf(choices ...string) string {
	text := strings.TrimSpace(v.Text())
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
		return choices[i]
	}
	if !v.IsNull() {
		v.Failf("unknown value %.80q: %s", text, Hint(text, choices))
	}
	return ""
}

// List returns the items of a list.
func (v Value) List() []Value {
	if !v.is(yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i := range items {
		items[i] = v.Item(i)
	}
	return items
}

// Item returns one item of a list, which is absent if i is out of range.
func (v Value) Item(i int) Value {
	if !v.is(yaml.SequenceNode, "a list") || i < 0 || i >= len(v.node.Content) {
		return Value{v.source, nil, v.key, v.line}
	}
	return v.value(v.node.Content[i], v.key, v.node.Content[i].Line)
}

// Texts returns a list of scalars.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.List() {
		texts = append(texts, item.Text())
	}
	return texts
}

// TextMap returns a mapping of scalars, such as labels. It is nil if empty.
func (v Value) TextMap() map[string]string {
	entries := v.Entries()
	if len(entries) == 0 {
		return nil
	}
	texts := make(map[string]string, len(entries))
	for _, e := range entries {
		texts[e.key] = e.Text()
	}
	return texts
}
