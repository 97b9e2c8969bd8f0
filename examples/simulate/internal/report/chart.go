package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
)

// Sizes in pixels. Wide charts and the timeline share their margins, so their times line up.
const (
	wideWidth, wideLeft, wideHeight    = 1080, 96, 170
	halfWidth, thirdWidth              = 531, 348
	smallLeft, smallHeight             = 44, 130
	marginTop, marginRight, axisHeight = 8, 20, 22
)

// A frame maps values to the pixels of a picture.
type frame struct {
	Width, Height            float64
	Left, Right, Top, Bottom float64
	XTicks                   []tick
	end                      float64
}

type tick struct {
	At    float64
	Label string
}

// An axis is the horizontal one: time, or else a count of pods.
type axis struct {
	end    float64
	counts bool
	edges  []float64
}

func (a axis) frame(width, left, height float64) frame {
	f := frame{Width: width, Height: height, Left: left, Right: width - marginRight, Top: marginTop, Bottom: height - axisHeight, end: a.end}
	least := a.end / math.Floor((f.Right-f.Left)/70)
	stride, label := timeStride(least), text.Span
	if a.counts {
		stride, label = roundUp(max(least, 1)), number
	}
	for at := 0.0; at <= a.end; at += stride {
		f.XTicks = append(f.XTicks, tick{f.x(at), label(at)})
	}
	return f
}

func (f frame) x(at float64) float64 { return pixel(f.Left + (f.Right-f.Left)*min(at, f.end)/f.end) }

func pixel(v float64) float64 { return math.Round(v*10) / 10 }

func timeStride(least float64) float64 {
	const minute, hour, day = 60, 3600, 86400
	for _, stride := range []float64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour} {
		if stride >= least {
			return stride
		}
	}
	return day * roundUp(max(least/day, 1))
}

// roundUp returns the next of 1, 2 and 5 times a power of ten.
func roundUp(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= v {
			return factor * power
		}
	}
	return 10 * power
}

func number(v float64) string { return scaled(v, 1000, 10_000, "k", "M", "G", "T", "P", "E") }
func bytes(v float64) string  { return scaled(v, 1024, 1024, "Ki", "Mi", "Gi", "Ti", "Pi", "Ei") }

func scaled(v, base, from float64, suffixes ...string) string {
	suffix := ""
	for ; v >= from && len(suffixes) > 0; from = base {
		v, suffix, suffixes = v/base, suffixes[0], suffixes[1:]
	}
	return strconv.FormatFloat(exact(v), 'f', -1, 64) + suffix
}

// A chart shows amounts of one resource along the axis.
type chart struct {
	frame
	Title, Note string
	Class       string
	YTicks      []tick
	Shapes      []shape
}

type shape struct{ Class, Name, Path string }

// A layer is an area, stacked on those before it, or a line. A line has gaps where its value is NaN.
type layer struct {
	class, name string
	values      []float64
}

// emptyChart is sized to be one of so many that share the width of the page.
func (a axis) emptyChart(among int) chart {
	switch among {
	case 1:
		return chart{frame: a.frame(wideWidth, wideLeft, wideHeight), Class: "whole scroll"}
	case 2, 4:
		return chart{frame: a.frame(halfWidth, smallLeft, smallHeight), Class: "half"}
	}
	return chart{frame: a.frame(thirdWidth, smallLeft, smallHeight), Class: "third"}
}

func (a axis) chart(title, resource string, among int, areas, lines []layer) chart {
	c := a.emptyChart(among)
	c.Title = title
	tops := [][]float64{make([]float64, len(a.edges)-1)}
	for _, area := range areas {
		top := slices.Clone(tops[len(tops)-1])
		for i, v := range area.values {
			top[i] += v
		}
		tops = append(tops, top)
	}
	peak := slices.Max(tops[len(tops)-1])
	for _, line := range lines {
		for _, v := range line.values {
			if v > peak {
				peak = v
			}
		}
	}
	if peak <= 0 {
		peak = 1
	}
	y := func(v float64) float64 { return pixel(c.Bottom - (c.Bottom-c.Top)*v/peak) }

	stride, label := valueScale(resource, peak)
	for v := 0.0; v <= peak*(1+1e-9); v += stride {
		c.YTicks = append(c.YTicks, tick{y(v), label(v)})
	}
	// Each area reaches down to zero and the lower ones are painted over it, which leaves no seams.
	for i, area := range slices.Backward(areas) {
		if slices.Max(area.values) > 0 {
			path := fmt.Sprintf("%sV%vH%vZ", c.steps(a.edges, tops[i+1], y), c.Bottom, c.Left)
			c.Shapes = append(c.Shapes, shape{"area " + area.class, area.name, path})
		}
	}
	for _, line := range lines {
		if path := c.steps(a.edges, line.values, y); path != "" {
			c.Shapes = append(c.Shapes, shape{"line " + line.class, line.name, path})
		}
	}
	return c
}

// valueScale counts in powers of two for memory, and for peaks such as 32 or 48.
func valueScale(resource string, peak float64) (stride float64, label func(float64) string) {
	binary := math.Exp2(math.Ceil(math.Log2(peak / 4)))
	switch {
	case resource == "memory":
		return binary, bytes
	case peak <= 4096 && math.Mod(peak, 4) == 0 && math.Mod(peak, 10) != 0:
		return binary, number
	}
	return roundUp(peak / 4), number
}

// steps returns an SVG path along the values.
func (f frame) steps(edges, values []float64, y func(float64) float64) string {
	var path strings.Builder
	for i, v := range values {
		switch {
		case math.IsNaN(v):
			continue
		case i == 0 || math.IsNaN(values[i-1]):
			fmt.Fprintf(&path, "M%v %v", f.x(edges[i]), y(v))
		case y(v) != y(values[i-1]):
			fmt.Fprintf(&path, "V%v", y(v))
		}
		if i+1 == len(values) || y(values[i+1]) != y(v) {
			fmt.Fprintf(&path, "H%v", f.x(edges[i+1]))
		}
	}
	return path.String()
}
