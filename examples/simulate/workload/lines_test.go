package workload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The readers start just short of each bound, to save reading that far.
func TestLineReaderStopsAtItsBounds(t *testing.T) {
	const text = "a\nb\n"
	for _, c := range []struct {
		linesLeft, bytesLeft int
		message              string
	}{
		{2, len(text), ""},
		{1, len(text), "more than 10000000 lines"},
		{2, len(text) - 1, "more than 128 MiB"},
	} {
		l := newLineReader("in", strings.NewReader(text))
		l.number = MaxLines - c.linesLeft
		l.source.N -= int64(MaxTextBytes - c.bytesLeft)
		lines := 0
		for l.next() {
			lines++
		}
		if c.message == "" {
			require.NoError(t, l.err)
			require.Equal(t, 2, lines)
		} else {
			require.ErrorIs(t, l.err, ErrTooLarge)
			require.ErrorContains(t, l.err, c.message)
		}
	}
}
