// Package queueyaml reads lists of queues out of parsed YAML. Queue files and the
// simulator's scenarios share it, so that a queue means the same in both.
//
// Faults are recorded in the document, as [yamlin.Value.Fail] does.
package queueyaml

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/internal/yamlin"
	"github.com/berth-scheduler/berth/queue"
)

// A Warning has the fields of the public queuefile.Warning, to which it converts.
type Warning struct {
	File    string
	Line    int
	Key     string
	Message string
}

// ReadList reads a list of the root's children that stands alone, with no
// admission. The tree is nil if the document has a fault.
func ReadList(list yamlin.Value, speller yamlin.Speller) (*queue.Tree, []Warning) {
	fr := &FileReader{speller: speller}
	r := NewTreeReader(fr, list)
	r.standalone = true
	tree := r.Build(r.Root(list))
	if list.Err() != nil {
		return nil, nil
	}
	return tree, fr.SortedWarnings()
}

// A FileReader has what all the parts of one file share.
type FileReader struct {
	speller  yamlin.Speller
	warnings []Warning
}

// Warn records a warning about a key.
func (fr *FileReader) Warn(at yamlin.Value, format string, args ...any) {
	fr.warnings = append(fr.warnings, Warning{at.File(), at.Line(), at.Key(), fmt.Sprintf(format, args...)})
}

// Ignore warns that a key, if it is there, has no effect.
func (fr *FileReader) Ignore(at yamlin.Value, format string, args ...any) {
	if at.Present() {
		fr.Warn(at, "has no effect: "+format, args...)
	}
}

// SortedWarnings returns the warnings so far, in the order of their lines.
func (fr *FileReader) SortedWarnings() []Warning {
	slices.SortStableFunc(fr.warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	return fr.warnings
}
