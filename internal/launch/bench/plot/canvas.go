// Package plot draws the benchmark's charts as SVG.
package plot

import (
	"bytes"
	"fmt"
	"html"
)

const (
	width  = 880.0
	margin = 20.0

	paper = "#ffffff"
	ink   = "#1f2328"
	muted = "#59636e"
	grid  = "#e1e4e8"
)

// palette can be told apart with any common colour blindness.
var palette = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"}

type canvas struct{ *bytes.Buffer }

// begin paints its own background, so that the chart also reads on a dark page.
func begin(w *bytes.Buffer, height float64, title, subtitle string) canvas {
	c := canvas{w}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="12" role="img">`+"\n", width, height)
	fmt.Fprintf(c, "<title>%s</title>\n", html.EscapeString(title))
	c.rect(0, 0, width, height, paper)
	c.text(margin, 26, ink, `font-size="17" font-weight="bold"`, title)
	c.text(margin, 46, muted, "", subtitle)
	return c
}

func (c canvas) end() { c.WriteString("</svg>\n") }

// Attributes for text and lines.
const (
	centred = `text-anchor="middle"`
	toLeft  = `text-anchor="end"`
	bold    = `font-weight="bold"`
	thick   = `stroke-width="2"`
)

// text is centred on y.
func (c canvas) text(x, y float64, colour, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" fill="%s" %s>%s</text>`+"\n", x, y+4, colour, attributes, html.EscapeString(text))
}

func (c canvas) line(x1, y1, x2, y2 float64, colour, attributes string) {
	fmt.Fprintf(c, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" %s/>`+"\n", x1, y1, x2, y2, colour, attributes)
}

func (c canvas) rect(x, y, w, h float64, colour string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, w, h, colour)
}

func (c canvas) dot(x, y float64, colour string) {
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="2.5" fill="%s"/>`+"\n", x, y, colour)
}

const noteRow = 18.0

func notesHeight(notes []string) float64 { return noteRow * float64(len(notes)+1) }

// notes are lines of text at the foot of a chart.
func (c canvas) notes(top float64, notes []string) {
	for i, note := range notes {
		c.text(margin, top+noteRow*(float64(i)+0.5), ink, "", note)
	}
}

// scale maps the values from low to high onto the positions from start to end.
type scale struct{ low, high, start, end float64 }

func (s scale) at(value float64) float64 {
	return s.start + (value-s.low)/(s.high-s.low)*(s.end-s.start)
}
