package workload_test

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/internal/testdata/shared"
)

// publicData returns the path of a data set that is kept beside the checkout.
func publicData(t *testing.T, name string) string {
	t.Helper()
	return shared.Path(t, "data/"+name)
}

func mustRead[T any](t *testing.T, read func(string, io.Reader) (T, error), text string) T {
	t.Helper()
	result, err := read("in", strings.NewReader(text))
	require.NoError(t, err)
	return result
}

// A fault is a file, and the line and message of its error.
type fault struct {
	text    string
	line    int
	message string
}

func requireFaults[T any](t *testing.T, read func(string, io.Reader) (T, error), faults []fault) {
	t.Helper()
	for _, f := range faults {
		t.Run(f.message, func(t *testing.T) {
			_, err := read("in", strings.NewReader(f.text))
			var e *workload.Error
			require.ErrorAs(t, err, &e)
			require.ErrorContains(t, e, f.message)
			require.Equal(t, "in", e.File)
			require.Equal(t, f.line, e.Line, e)
		})
	}
}

// cheap is how many bytes a refusal may allocate.
const cheap uint64 = 8 << 20

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// requireRefusedCheaply checks that input is too large, and that finding so is cheap.
func requireRefusedCheaply[T any](t *testing.T, read func(string, io.Reader) (T, error), input io.Reader, message string) {
	t.Helper()
	var err error
	cost := allocatedBy(func() { _, err = read("in", input) })
	require.ErrorIs(t, err, workload.ErrTooLarge)
	require.ErrorContains(t, err, message)
	require.Less(t, cost, cheap, message)
}

// requireSameHoweverSaved reads text in each encoding and with each line ending.
func requireSameHoweverSaved[T any](t *testing.T, read func(string, io.Reader) (T, error), text string) {
	t.Helper()
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	want := mustRead(t, read, text)
	for name, saved := range map[string]string{
		"byte-order mark": "\ufeff" + text,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(text, "\n", "\r"),
		"blank lines":     "\n" + strings.ReplaceAll(text, "\n", "\n\n  \n"),
		"no last newline": strings.TrimSuffix(text, "\n"),
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, mustRead(t, read, saved)) })
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}
