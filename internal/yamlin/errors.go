package yamlin

import (
	"errors"
	"fmt"
	"strings"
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
	Line int // from 1; 0 if the fault is in no one line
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
	name string
	err  error
}

func (f *file) record(err error) {
	if f.err == nil {
		f.err = err
	}
}

// A source is a text within a file: the whole of it, or an embedded document.
type source struct {
	file   *file
	offset int  // the line of the file after which the text starts
	pinned bool // the text's lines are not the file's, as in a quoted string
}

func (s source) fileLine(line int) int {
	if s.pinned {
		return s.offset
	}
	return s.offset + line
}

func (s source) errorAt(line int, cause error) *Error {
	return &Error{File: s.file.name, Line: s.fileLine(line), Err: cause}
}

// Suggest returns the known word that word is likely a misspelling of.
func Suggest(word string, known []string) (string, bool) {
	best, least := "", 1+min(1+len(word)/4, 3)
	for _, k := range known {
		if len(word) > len(k)+least {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(k)); d < least && d < len(k) {
			best, least = k, d
		}
	}
	return best, best != ""
}

// hint tells the writer of an unknown word what to write instead.
func hint(word string, known []string) string {
	if meant, ok := Suggest(word, known); ok {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "want one of " + strings.Join(known, ", ")
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
