package queue

import (
	"errors"
	"fmt"
)

// The causes of an [Error], for use with [errors.Is].
var (
	ErrInvalid = errors.New("invalid")
	ErrUnknown = errors.New("no such queue")
	ErrNotLeaf = errors.New("not a leaf")
)

// Error says what is wrong with a configuration or a path.
type Error struct {
	Queue string // the path
	// Field is the part of the queue's Config that is at fault, such as "Max",
	// "Limits[1]" or "Template.Guarantee". It is empty if no one part is.
	Field string
	Err   error // is, or wraps, one of the package's Err values
}

func (e *Error) Error() string { return fmt.Sprintf("queue %.200q: %v", e.Queue, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func invalid(path, field, format string, args ...any) *Error {
	return &Error{Queue: path, Field: field, Err: fmt.Errorf("%w %s", ErrInvalid, fmt.Sprintf(format, args...))}
}
