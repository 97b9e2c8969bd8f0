package report

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
)

// maxListedWaits is how many apps have a bar of their own. More are counted in a histogram.
const maxListedWaits = 16

// A meter is a row of a horizontal bar chart.
type meter struct {
	Label, Value, Class string
	Percent             float64
}

// waits charts the time from each app's submission to its first start.
func (r *Recorder) waits() (meters []meter) {
	waits := map[*app]float64{}
	for _, s := range r.spans {
		if _, started := waits[s.app]; !started && s.hold == 0 && !s.refused {
			waits[s.app] = s.from - s.app.submitted
		}
	}
	if len(waits) > maxListedWaits {
		return scaleMeters(histogram(waits))
	}
	for _, a := range r.apps {
		if wait, started := waits[a]; started {
			meters = append(meters, meter{a.name, text.Span(wait), a.pool.class(), wait})
		}
	}
	return scaleMeters(meters)
}

func histogram(waits map[*app]float64) []meter {
	const minute, hour, day = 60, 3600, 86400
	bounds := []float64{0, 10, minute, 10 * minute, hour, 6 * hour, day, 7 * day}
	counts, longest := make([]int, len(bounds)+1), 0
	for _, wait := range waits {
		i, _ := slices.BinarySearch(bounds, wait)
		counts[i]++
		longest = max(longest, i)
	}
	meters := make([]meter, longest+1)
	for i := range meters {
		label := "no wait"
		if i == len(bounds) {
			label = "over " + text.Span(bounds[i-1])
		} else if i > 0 {
			label = fmt.Sprintf("%s to %s", text.Span(bounds[i-1]), text.Span(bounds[i]))
		}
		meters[i] = meter{label, text.Count(counts[i], "app"), "q1", float64(counts[i])}
	}
	return meters
}

// scaleMeters makes the longest bar 100%.
func scaleMeters(meters []meter) []meter {
	longest := 0.0
	for _, m := range meters {
		longest = max(longest, m.Percent)
	}
	for i := range meters {
		if m := &meters[i]; m.Percent > 0 {
			m.Percent = max(pixel(100*m.Percent/longest), 0.5)
		}
	}
	return meters
}
