package yamlin

import (
	"cmp"
	"errors"
	"fmt"
)

// The causes of an [Error] that come from this package.
var (
	ErrSyntax     = errors.New("invalid YAML")
	ErrTooLarge   = errors.New("too large")
	ErrUnknownKey = errors.New("unknown key")
)

// Error is a fault in a file.
type Error struct {
	File string
	Line int // from 1; 0 if the fault is in no one line, or in the syntax, whose message has the line
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// A file keeps the first error of all its values.
type file struct {
	name   string
	bounds Bounds
	err    error
}

func (f *file) record(err error) {
	if f.err == nil {
		f.err = err
	}
}

// A source is a text within a file: the whole of it, or an embedded document.
type source struct {
	file *file
	// pinnedTo, unless zero, is the line of the file for all of a text whose
	// lines are not the file's, as in a quoted string.
	pinnedTo int
}

func (s source) fileLine(line int) int { return cmp.Or(s.pinnedTo, line) }

func (s source) errorAt(line int, cause error) *Error {
	return &Error{File: s.file.name, Line: s.fileLine(line), Err: cause}
}
