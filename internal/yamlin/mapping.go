package yamlin

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Entries returns the values of a mapping, each with its [Value.Key]: its own
// in order, then those that merge keys (<<) add. A repeated key is an error.
// Once the file has an error there are none, so that a refusal costs no more work.
func (v Value) Entries() []Value {
	if !v.is(yaml.MappingNode, "a mapping") || v.Err() != nil {
		return nil
	}
	return v.collect(make([]Value, 0, len(v.node.Content)/2), map[string]int{})
}

// collect appends the entries whose keys are not yet taken, and notes where each key is in entries.
func (v Value) collect(entries []Value, taken map[string]int) []Value {
	var merged []Value
	own := len(entries)
	for pair := range slices.Chunk(v.node.Content, 2) {
		if v.Err() != nil {
			return entries
		}
		key := v.value(pair[0], v.key, pair[0].Line)
		if key.node.Kind != yaml.ScalarNode {
			key.mismatch("text as a key")
			continue
		}
		entry := v.value(pair[1], key.node.Value, key.line)
		switch i, repeated := taken[entry.key]; {
		case key.node.Tag == "!!merge" && entry.IsList():
			merged = append(merged, entry.List()...)
		case key.node.Tag == "!!merge":
			merged = append(merged, entry)
		case !repeated:
			taken[entry.key] = len(entries)
			entries = append(entries, entry)
		case i >= own:
			entry.Failf("the key is repeated; it is also on line %d", entries[i].Line())
		}
	}
	for _, m := range merged {
		if m.is(yaml.MappingNode, "a mapping to merge") {
			entries = m.collect(entries, taken)
		}
	}
	return entries
}

// Fields is a mapping whose values are found by key.
type Fields struct {
	Value
	entries []Value
}

// Fields reads a mapping that has only known keys. The error for another key
// suggests the one that was meant.
func (v Value) Fields(known ...string) Fields {
	f := v.AnyFields()
	for _, e := range f.entries {
		if !slices.Contains(known, e.key) && v.Err() == nil {
			e.Fail(fmt.Errorf("%w %.80q: %s", ErrUnknownKey, e.key, Hint(e.key, known)))
		}
	}
	return f
}

// AnyFields reads a mapping without checking its keys.
func (v Value) AnyFields() Fields { return Fields{v, v.Entries()} }

// Get returns the value of a key, which may be absent.
func (f Fields) Get(key string) Value {
	for _, e := range f.entries {
		if e.key == key {
			return e
		}
	}
	return Value{f.source, nil, key, f.line}
}

// Optional is [Fields.Get] for a value that may be absent, but must not be left empty.
func (f Fields) Optional(key string) Value {
	if v := f.Get(key); !v.Present() {
		return v
	}
	return f.Require(key)
}

// Require is [Fields.Get] for a value that must not be absent or null.
func (f Fields) Require(key string) Value {
	v := f.Get(key)
	if v.IsNull() {
		v.Failf("a value is required")
	}
	return v
}
