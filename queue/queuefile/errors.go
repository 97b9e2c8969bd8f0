package queuefile

import (
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/internal/queueyaml"
	"github.com/berth-scheduler/berth/internal/yamlin"
)

// Error says why a file was refused. Its cause may be a queue.Error or a
// resources.Error.
type Error struct {
	File string
	Line int // from 1; 0 if the fault is in no one line, or in the syntax, whose message has the line
	Err  error
}

func (e *Error) Error() string { return (*yamlin.Error)(e).Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// exported turns the reader's error into this package's.
func exported(err error) error {
	if e, ok := errors.AsType[*yamlin.Error](err); ok {
		return (*Error)(e)
	}
	return err
}

// Warning names a key that has no effect, or an effect that is likely to hurt.
type Warning struct {
	File    string
	Line    int
	Key     string
	Message string
}

func (w Warning) String() string {
	return fmt.Sprintf("%s:%d: %.80q: %s", w.File, w.Line, w.Key, w.Message)
}

// exportedWarnings turns the reader's warnings into this package's.
func exportedWarnings(found []queueyaml.Warning) (warnings []Warning) {
	for _, w := range found {
		warnings = append(warnings, Warning(w))
	}
	return warnings
}
