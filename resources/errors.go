package resources

import (
	"errors"
	"fmt"
)

// The causes of an [Error], for use with [errors.Is].
var (
	ErrNegative  = errors.New("amount is negative")
	ErrOverflow  = errors.New("amount is too large")
	ErrSyntax    = errors.New("malformed")
	ErrPrecision = errors.New("amount is finer than the resource's unit")
	ErrName      = errors.New("invalid name")
	ErrDuplicate = errors.New("named twice")
)

// Error is the type of every error that this package returns.
type Error struct {
	Resource string // empty if the input was too malformed to name one
	Input    string // the text at fault, if text was being parsed
	Err      error  // is, or wraps, one of the package's Err values
}

func (e *Error) Error() string {
	switch {
	case e.Input == "":
		return fmt.Sprintf("resource %.80q: %v", e.Resource, e.Err)
	case e.Resource == "":
		return fmt.Sprintf("resources %.80q: %v", e.Input, e.Err)
	}
	return fmt.Sprintf("resource %.80q: %.80q: %v", e.Resource, e.Input, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
