package placement

import (
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/queue"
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
	// What is the kind of thing that was wrong, such as "node", "app" or "task", and Name says which.
	What, Name string
	Err        error
}

func (e *InputError) Error() string {
	return fmt.Sprintf("%s %s: %v", e.What, input.Quote(e.Name), e.Err)
}

func (e *InputError) Unwrap() error { return e.Err }

func refuse(what, name string, err error) error { return &InputError{What: what, Name: name, Err: err} }

// A queueError is an error of package queue that also matches one of ours.
type queueError struct{ error }

func (e queueError) Unwrap() []error {
	if errors.Is(e.error, queue.ErrUnknown) {
		return []error{e.error, ErrUnknown}
	}
	return []error{e.error, ErrInvalid}
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
