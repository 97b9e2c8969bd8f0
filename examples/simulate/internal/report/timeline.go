package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"

	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
	"github.com/berth-scheduler/berth/placement"
)

// A timeline is drawn bar by bar up to these sizes, and as a heat map above them.
const (
	maxBars  = 1500
	maxLanes = 120
)

const laneHeight, rowGap, letterWidth = 20, 8, 6.6

// A timeline has a row for each node, and either bars or a heat map.
type timeline struct {
	frame
	Note     string
	Rows     []tick
	Rules    []float64
	Bars     []bar
	Restarts []float64
	HeatMap  template.URL
}

type bar struct {
	X, Y, Width, Height float64
	Class, Label, Title string
}

// A bundle is the spans of one app on one node that begin and end together.
type bundle struct {
	span
	count int
}

func (r *Recorder) timeline(a axis) timeline {
	lanes, ok := r.lanes(a.end)
	if !ok {
		return r.heatMap(a)
	}
	t := timeline{frame: a.frame(wideWidth, wideLeft, 0), Note: "Each bar is an app's runs or holds on one node. Point at it for details."}
	y := t.Top
	for _, n := range r.nodes {
		height := float64(max(len(lanes[n.index]), 1)*laneHeight + rowGap)
		t.Rows, t.Rules = append(t.Rows, tick{y + height/2, shorten(n.name, wideLeft-10)}), append(t.Rules, y)
		for _, absence := range n.absences {
			if from, to := t.x(absence.from), t.x(absence.to); from < to {
				t.Bars = append(t.Bars, bar{from, y, pixel(to - from), height, "absent", "", n.name + " is not in the cluster"})
			}
		}
		for i, lane := range lanes[n.index] {
			for _, b := range lane {
				t.draw(b, y+rowGap/2+float64(i*laneHeight)+1)
			}
		}
		y += height
	}
	t.Bottom, t.Height = y, y+axisHeight
	t.markRestarts(r.restarts)
	return t
}

func (t *timeline) markRestarts(times []float64) {
	for _, at := range times {
		t.Restarts = append(t.Restarts, t.x(at))
	}
	t.Restarts = slices.Compact(t.Restarts)
}

func (t *timeline) draw(b bundle, y float64) {
	class, noun := fmt.Sprintf("run q%d", b.app.pool.colour), "run"
	if b.hold != 0 {
		class, noun = fmt.Sprintf("%v q%d", b.hold, b.app.pool.colour), b.hold.String()
	}
	title := fmt.Sprintf("%s in %s: %s on %s from %s", b.app.name, b.app.pool.path, text.Count(b.count, noun), b.node.name, text.Instant(b.from))
	if b.to != never {
		title += " to " + text.Instant(b.to)
	}
	label := b.app.name
	if b.count > 1 {
		label += fmt.Sprintf(" ×%d", b.count)
	}
	from, to := t.x(b.from), t.x(b.to)
	room := min(to, t.x(b.evicted)) - from - 8
	t.Bars = append(t.Bars, bar{from, y, pixel(max(to-from-1, 1)), laneHeight - 2, class, shorten(label, room), title})
	if b.evicted != never {
		from = min(t.x(b.evicted), to-4) // one that leaves at once still shows
		t.Bars = append(t.Bars, bar{from, y, pixel(to - from - 1), laneHeight - 2, "evicted", "", title + ", evicted at " + text.Instant(b.evicted)})
	}
}

// shorten fits a label into about so many pixels, or leaves nothing. It keeps the end, where names differ.
func shorten(label string, pixels float64) string {
	letters, room := []rune(label), int(pixels/letterWidth)
	switch {
	case len(letters) <= room:
		return label
	case room < 4:
		return ""
	}
	return string(letters[:(room-1)/2]) + "…" + string(letters[len(letters)-room/2:])
}

// lanes lays out the bundles of each node so that none overlap, unless they are too many.
func (r *Recorder) lanes(end float64) (_ [][][]bundle, ok bool) {
	var bundles []bundle
	index := map[span]int{}
	for _, s := range r.spans {
		if s.from > end || s.from == s.to && (s.hold != 0 || s.refused) {
			continue
		}
		s.share = 0
		if i, known := index[s]; known {
			bundles[i].count++
		} else if index[s], bundles = len(bundles), append(bundles, bundle{s, 1}); len(bundles) > maxBars {
			return nil, false
		}
	}
	slices.SortStableFunc(bundles, func(a, b bundle) int { return cmp.Compare(a.from, b.from) })
	lanes, total := make([][][]bundle, len(r.nodes)), len(r.nodes)
	for _, b := range bundles {
		row := &lanes[b.node.index]
		last := func(lane []bundle) bundle { return lane[len(lane)-1] }
		// A run goes on in the lane of the hold that it replaces.
		i := slices.IndexFunc(*row, func(l []bundle) bool { return last(l).to == b.from && last(l).app == b.app })
		if i < 0 {
			i = slices.IndexFunc(*row, func(l []bundle) bool { return last(l).to <= b.from })
		}
		if i < 0 {
			i, total, *row = len(*row), total+min(len(*row), 1), append(*row, nil)
		}
		(*row)[i] = append((*row)[i], b)
	}
	return lanes, total <= maxLanes
}

// holdKinds returns the kinds of hold that lasted for any time.
func (r *Recorder) holdKinds() (kinds []placement.HoldKind) {
	for _, s := range r.spans {
		if s.hold != 0 && s.from < s.to && !slices.Contains(kinds, s.hold) {
			kinds = append(kinds, s.hold)
		}
	}
	slices.Sort(kinds)
	return kinds
}
