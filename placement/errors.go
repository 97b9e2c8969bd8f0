package placement

import (
	"errors"
	"fmt"
)

// The causes of an [InputError]. It may also wrap an error of package queue or resources.
var (
	ErrInvalid    = errors.New("invalid")
	ErrDuplicate  = errors.New("already exists")
	ErrUnknown    = errors.New("not known")
	ErrAboveLimit = errors.New("can never fit its limit")
)

// An InputError reports a fact that was refused. Nothing has changed.
type InputError struct {
	// Kind is what was wrong, such as "node", "app" or "task", and Name says which.
	Kind, Name string
	Err        error
}

func (e *InputError) Error() string { return fmt.Sprintf("%s %q: %v", e.Kind, e.Name, e.Err) }

func (e *InputError) Unwrap() error { return e.Err }

func refuse(kind, name string, err error) error { return &InputError{Kind: kind, Name: name, Err: err} }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
