package report

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"strings"
)

const heatColumns, maxHeatRows, heatHeight = wideWidth - wideLeft - marginRight, 256, 256

// A heatGrid adds up shares of nodes over the cells of a picture.
type heatGrid struct {
	end float64
	// A row holds the differences between neighbouring cells, so a long span costs no more than a short one.
	rows [][heatColumns + 2]float64
}

func (g *heatGrid) add(row int, during interval, share float64) {
	g.change(row, during.from, share)
	g.change(row, during.to, -share)
}

func (g *heatGrid) change(row int, at, by float64) {
	column := min(at, g.end) / g.end * heatColumns
	whole := int(column)
	part := column - float64(whole)
	g.rows[row][whole] += by * (1 - part)
	g.rows[row][whole+1] += by * part
}

func (r *Recorder) heatMap(a axis) timeline {
	perRow := (len(r.nodes) + maxHeatRows - 1) / maxHeatRows
	rows := (len(r.nodes) + perRow - 1) / perRow
	used := heatGrid{a.end, make([][heatColumns + 2]float64, rows)}
	held := heatGrid{a.end, make([][heatColumns + 2]float64, rows)}
	var evictions []image.Point
	for _, s := range r.spans {
		row, grid := s.node.index/perRow, &used
		if s.hold != 0 {
			grid = &held
		}
		grid.add(row, s.interval, float64(s.share)/float64(min(perRow, len(r.nodes)-row*perRow)))
		if s.evicted <= a.end {
			evictions = append(evictions, image.Pt(min(int(s.evicted/a.end*heatColumns), heatColumns-1), row))
		}
	}

	// These are the colours of the legend in page.css.
	idle, busy := color.RGBA{0xf1, 0xf4, 0xf8, 0xff}, color.RGBA{0x3b, 0x6f, 0xc4, 0xff}
	kept, evicted := color.RGBA{0xf0, 0xa8, 0x30, 0xff}, color.RGBA{0xd1, 0x24, 0x2f, 0xff}
	picture := image.NewRGBA(image.Rect(0, 0, heatColumns, rows))
	for y := range rows {
		var inUse, onHold float64
		for x := range heatColumns {
			inUse, onHold = inUse+used.rows[y][x], onHold+held.rows[y][x]
			picture.SetRGBA(x, y, blend(blend(idle, busy, inUse), kept, min(onHold, 1-inUse)))
		}
	}
	for _, p := range evictions {
		picture.SetRGBA(p.X, p.Y, evicted)
	}
	var url strings.Builder
	url.WriteString("data:image/png;base64,")
	encoder := base64.NewEncoder(base64.StdEncoding, &url)
	_ = png.Encode(encoder, picture) // the picture is not empty, and a Builder takes every write
	_ = encoder.Close()

	t := timeline{frame: a.frame(wideWidth, wideLeft, marginTop+heatHeight+axisHeight), HeatMap: template.URL(url.String())}
	t.Note = "Colour shows how full each node is, by its GPUs if it has any and else by its CPUs."
	if perRow > 1 {
		t.Note += fmt.Sprintf(" Each row is %d nodes.", perRow)
	}
	for row := 0; row < rows; row += (rows + 7) / 8 {
		t.Rows = append(t.Rows, tick{pixel(t.Top + (float64(row)+0.5)*heatHeight/float64(rows)), shorten(r.nodes[row*perRow].name, wideLeft-10)})
	}
	t.markRestarts(r.restarts)
	return t
}

// blend goes part of the way from a to b, in few enough steps that the picture compresses well.
func blend(a, b color.RGBA, part float64) color.RGBA {
	const steps = 16
	step := int(min(max(part, 0), 1)*steps + 0.5)
	mix := func(a, b uint8) uint8 { return uint8((int(a)*(steps-step) + int(b)*step) / steps) }
	return color.RGBA{mix(a.R, b.R), mix(a.G, b.G), mix(a.B, b.B), 0xff}
}
