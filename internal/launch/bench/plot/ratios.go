package plot

import (
	"bytes"
	"fmt"
	"math"
)

// Bar is our time for one row, as a fraction of a rival's.
type Bar struct {
	Group, Label  string
	Ratio, Target float64
	Detail        string // stands at the right
}

// Ratios draws a bar a row, under a heading for each group. The axis starts at
// zero; a bar too long for it is drawn broken, and its number says how long it is.
func Ratios(w *bytes.Buffer, title, subtitle string, bars []Bar) {
	const top, left, right, rowHeight, maxRatio, tick = 100.0, 270.0, width - 230, 17.0, 2.0, 0.25
	faster, slower := palette[0], palette[1]
	rows, xs := 0, scale{0, 1 + tick, left, right}
	for i, bar := range bars {
		rows++
		if startsGroup(bars, i) {
			rows++
		}
		xs.high = max(xs.high, math.Ceil(min(max(bar.Ratio, bar.Target), maxRatio)/tick)*tick)
	}
	bottom := top + rowHeight*float64(rows)
	c := begin(w, bottom+margin, title, subtitle)

	c.rect(margin, 63, 14, 10, faster)
	c.text(margin+20, 68, muted, "", "faster")
	c.rect(margin+70, 63, 14, 10, slower)
	c.text(margin+90, 68, muted, "", "slower")
	c.line(margin+150, 61, margin+150, 75, ink, thick)
	c.text(margin+158, 68, muted, "", "target")
	for x := 0.0; x <= xs.high; x += tick {
		c.line(xs.at(x), top, xs.at(x), bottom, grid, "")
		c.text(xs.at(x), top-10, muted, centred, fmt.Sprint(x))
	}
	c.line(xs.at(1), top, xs.at(1), bottom, muted, "")

	y := top + rowHeight/2
	for i, bar := range bars {
		if startsGroup(bars, i) {
			c.text(margin, y, ink, bold, bar.Group)
			y += rowHeight
		}
		colour := faster
		if bar.Ratio > 1 {
			colour = slower
		}
		c.text(left-8, y, ink, toLeft, bar.Label)
		c.rect(left, y-5.5, xs.at(min(bar.Ratio, xs.high))-left, 11, colour)
		if bar.Ratio > xs.high {
			c.line(right-12, y+6, right-7, y-6, paper, thick)
		}
		c.line(xs.at(bar.Target), y-7, xs.at(bar.Target), y+7, ink, thick)
		c.text(right+42, y, colour, toLeft+" "+bold, FormatRatio(bar.Ratio))
		c.text(right+54, y, muted, "", bar.Detail)
		y += rowHeight
	}
	c.end()
}

func startsGroup(bars []Bar, i int) bool { return i == 0 || bars[i].Group != bars[i-1].Group }

// FormatRatio gives two decimals, or three where two would say too little.
func FormatRatio(ratio float64) string {
	if ratio < 0.095 {
		return fmt.Sprintf("%.3f", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}
