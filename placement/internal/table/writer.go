package table

import "go.uber.org/atomic"

// stampBlock is how many stamps a Writer draws from the shared counter at once.
const stampBlock = 1 << 10

// A Writer is the right to change chunks in place. Chunks made by any other
// Writer may be shared, and are copied first. It belongs to one goroutine.
type Writer struct {
	stamps *atomic.Uint64 // shared by all forks, so that no stamp is used twice
	id     uint64
	next   uint64
}

// NewWriter starts a family of Writers.
func NewWriter() Writer { return Writer{stamps: atomic.NewUint64(0)}.Fork() }

// Fork returns a Writer of the same family that owns nothing yet.
func (w Writer) Fork() Writer {
	first := w.stamps.Add(stampBlock)
	return Writer{stamps: w.stamps, id: first, next: first}
}

// ID is unique in the family and never zero. Rows use it to mark who may change them.
func (w *Writer) ID() uint64 { return w.id }

// Stamp returns a number that no Writer of the family has returned before.
func (w *Writer) Stamp() uint64 {
	if w.next++; w.next%stampBlock == 0 {
		w.next = w.stamps.Add(stampBlock)
	}
	return w.next
}

// copied returns a copy of old, or a zero value if that is nil.
func copied[T any](old *T) *T {
	if old == nil {
		return new(T)
	}
	return new(*old)
}
