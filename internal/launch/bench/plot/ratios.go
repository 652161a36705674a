package plot

import (
	"bytes"
	"fmt"
)

// Bar is our time for one row, as a fraction of a rival's.
type Bar struct {
	Group, Label string
	Panel        string // heads the bar's panel within its group; may be empty
	Second       bool   // it stands in the right-hand panel
	Ratio        float64
	Spread       [2]float64
	Detail       string // stands after the ratio
}

const (
	rowHeight  = 16.0
	panelsLeft = 236.0
	panelWidth = 312.0
	axisWidth  = 152.0
	maxRatio   = 2.0
	tick       = 0.5
)

var faster, slower = palette[0], palette[1]

// Ratios draws the bars in two panels, under a heading for each group. Neighbours
// with one label share a row. The axis starts at zero; a bar too long for it is
// drawn broken, and its number says how long it is.
func Ratios(w *bytes.Buffer, title, subtitle, note string, bars []Bar) {
	const top, headingHeight = 80.0, 2.75 * rowHeight
	ys, y := make([]float64, len(bars)), top
	for i, bar := range bars {
		if startsGroup(bars, i) {
			y += headingHeight
		}
		if startsGroup(bars, i) || bar.Label != bars[i-1].Label {
			y += rowHeight
		}
		ys[i] = y
	}
	c := begin(w, y+margin, title, subtitle)
	c.rect(margin, 63, 14, 10, faster)
	c.text(margin+20, 68, muted, "", "faster")
	c.rect(margin+65, 63, 14, 10, slower)
	c.text(margin+85, 68, muted, "", "slower")
	c.line(margin+135, 68, margin+149, 68, ink, "")
	c.text(margin+155, 68, muted, "", "quartiles")
	c.text(panelsLeft, 68, ink, "", note)

	for first := 0; first < len(bars); {
		end := first + 1
		for end < len(bars) && !startsGroup(bars, end) {
			end++
		}
		c.group(bars[first:end], ys[first:end])
		first = end
	}
	c.end()
}

func startsGroup(bars []Bar, i int) bool { return i == 0 || bars[i].Group != bars[i-1].Group }

// group gives each of its panels an axis, so that one is always close by in a long chart.
func (c canvas) group(bars []Bar, ys []float64) {
	top, bottom := ys[0]-rowHeight/2, ys[len(ys)-1]+rowHeight/2
	c.text(margin, top-1.5*rowHeight, ink, bold, bars[0].Group)
	for y := top; y < bottom; y += 2 * rowHeight { // bands lead the eye from a label to its bars
		c.rect(margin, y, width-2*margin, rowHeight, band)
	}
	hasAxis := map[bool]bool{}
	for i, bar := range bars {
		xs := scale{0, maxRatio, panelsLeft, panelsLeft + axisWidth}
		if bar.Second {
			xs.start, xs.end = xs.start+panelWidth, xs.end+panelWidth
		}
		if !hasAxis[bar.Second] {
			hasAxis[bar.Second] = true
			c.axis(xs, top, bottom, bar.Panel)
		}
		if i == 0 || ys[i] != ys[i-1] {
			c.text(panelsLeft-8, ys[i], ink, toLeft, bar.Label)
		}
		c.bar(xs, ys[i], bar)
	}
}

func (c canvas) axis(xs scale, top, bottom float64, heading string) {
	for x := 0.0; x <= xs.high; x += tick {
		c.line(xs.at(x), top, xs.at(x), bottom, grid, "")
		c.text(xs.at(x), top-rowHeight/2, muted, centred, fmt.Sprint(x))
	}
	c.line(xs.at(1), top, xs.at(1), bottom, muted, "")
	c.text(xs.end+42, top-rowHeight/2, ink, bold, heading)
}

func (c canvas) bar(xs scale, y float64, bar Bar) {
	at := func(ratio float64) float64 { return xs.at(min(ratio, xs.high)) }
	colour := faster
	if bar.Ratio > 1 {
		colour = slower
	}
	c.rect(xs.start, y-5, at(bar.Ratio)-xs.start, 10, colour)
	c.line(at(bar.Spread[0]), y, at(bar.Spread[1]), y, ink, "")
	if bar.Ratio > xs.high {
		c.line(xs.end-12, y+6, xs.end-7, y-6, paper, thick)
	}
	c.text(xs.end+36, y, colour, toLeft+" "+bold, FormatRatio(bar.Ratio))
	c.text(xs.end+42, y, muted, `font-size="11"`, bar.Detail)
}

// FormatRatio gives two decimals, or three where two would say too little.
func FormatRatio(ratio float64) string {
	if ratio < 0.095 {
		return fmt.Sprintf("%.3f", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}
