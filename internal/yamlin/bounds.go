package yamlin

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// Bounds limit what one file may cost.
type Bounds struct {
	Bytes int
	// Marks bounds the characters -?:,[{#& in the file. The YAML library keeps
	// every value, comment and anchor, and cannot be stopped halfway. Each of them needs
	// a mark, so counting marks bounds its time and memory before it runs.
	//
	// Aliases may add as many values again. Every 64 bytes of text count as one more.
	Marks int
}

var (
	// QueueFileBounds leave room for a few times the 1 MiB of a ConfigMap.
	QueueFileBounds = Bounds{Bytes: 4 << 20, Marks: 500_000}
	// ScenarioBounds leave room for about 70,000 apps that are written out one by one.
	ScenarioBounds = Bounds{Bytes: 16 << 20, Marks: 1_500_000}
)

// MaxDepth bounds the nesting of lists and mappings, through aliases too.
const MaxDepth = 100

// MaxKeys bounds the keys of one mapping.
const MaxKeys = 10_000

const marks = "-?:,[{#&"

// tagDirective matches "%TAG !", with or without the zero bytes of UTF-16. The
// library copies such a prefix into each value that uses it, and compares each
// directive with all the others, so a small file could take gigabytes or minutes.
var tagDirective = regexp.MustCompile(`%\x00?T\x00?A\x00?G[\x00 \t]+!`)

// check refuses a text that would cost too much to parse.
func (b Bounds) check(text []byte) error {
	if len(text) > b.Bytes {
		return fmt.Errorf("%w: more than %d MiB", ErrTooLarge, b.Bytes>>20)
	}
	count := 0
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	if count > b.Marks {
		return fmt.Errorf("%w: more than %d of the characters %s", ErrTooLarge, b.Marks, marks)
	}
	if tagDirective.Match(text) {
		return errors.New("YAML's %TAG directive is not supported; delete it")
	}
	return nil
}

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
		anchored, complete := m.anchors[n.Alias]
		if !complete {
			return total, m.errorAt(n.Line, fmt.Errorf("%w: alias %.80q is inside its own anchor", ErrSyntax, n.Value))
		}
		total = anchored
		m.aliased += anchored.values
		if most := m.file.bounds.Marks; m.aliased > most {
			return total, m.errorAt(n.Line, fmt.Errorf("%w: aliases expand to more than %d values", ErrTooLarge, most))
		}
	}
	if depth+total.height-1 > MaxDepth {
		return total, m.errorAt(n.Line, fmt.Errorf("%w: nested more than %d deep", ErrTooLarge, MaxDepth))
	}
	if n.Kind == yaml.MappingNode && len(n.Content)/2 > MaxKeys {
		return total, m.errorAt(n.Line, fmt.Errorf("%w: more than %d keys in a mapping", ErrTooLarge, MaxKeys))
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
