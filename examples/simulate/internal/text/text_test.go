package text_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
)

func TestSpanRoundsToTwoUnits(t *testing.T) {
	for seconds, want := range map[float64]string{
		0: "0s", 4.14: "4.1s", 59.96: "1m", 90: "1m30s", 3599.6: "1h", 5430: "1h31m", 86399: "1d", 90000: "1d1h",
	} {
		assert.Equal(t, want, text.Span(seconds))
	}
}

func TestInstantIsExact(t *testing.T) {
	for seconds, want := range map[float64]string{0: "0s", 0.01: "10ms", 600: "10m", 3600: "1h", 3601.5: "1h1.5s", 4200: "1h10m"} {
		assert.Equal(t, want, text.Instant(seconds))
	}
}
