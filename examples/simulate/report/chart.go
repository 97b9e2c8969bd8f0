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
	smallWidth, smallLeft, smallHeight = 348, 44, 130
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
	Wide        bool
	YTicks      []tick
	Shapes      []shape
}

type shape struct{ Class, Name, Path string }

// A layer is an area, stacked on those before it, or a line. A line has gaps where its value is NaN.
type layer struct {
	class, name string
	values      []float64
}

func (a axis) chart(title, resource string, wide bool, areas, lines []layer) chart {
	c := chart{frame: a.frame(smallWidth, smallLeft, smallHeight), Title: title, Wide: wide}
	if wide {
		c.frame = a.frame(wideWidth, wideLeft, wideHeight)
	}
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

	stride, label := roundUp(peak/4), number
	if whole := math.Round(peak); resource == "memory" || whole >= 4 && math.Mod(whole, 4) == 0 && math.Mod(whole, 10) != 0 && whole <= 4096 {
		stride = math.Exp2(math.Ceil(math.Log2(peak/4) - 1e-9))
	}
	if resource == "memory" {
		label = bytes
	}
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
