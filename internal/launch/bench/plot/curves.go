package plot

import (
	"bytes"
	"math"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// Curve is one benchmark's times, in order of size.
type Curve struct {
	Name   string
	Points []Point
}

// Point is a time at a size.
type Point struct {
	Bytes int
	Nanos float64
}

// An empty message stands one doubling to the left of one byte.
func (p Point) x() float64 { return math.Log2(max(float64(p.Bytes), 0.5)) }
func (p Point) y() float64 { return math.Log10(max(p.Nanos, 1)) }

// dashes tell curves apart once the colours have all been used.
var dashes = []string{"", ` stroke-dasharray="6 3"`, ` stroke-dasharray="2 3"`, ` stroke-dasharray="8 3 2 3"`}

// Curves draws time against size, both on logarithmic axes. There must be a point.
// Under that go the histograms, and then the notes.
func Curves(w *bytes.Buffer, title, subtitle string, curves []Curve, histograms []Histogram, notes []string) {
	const top, left, right, legendRow, maxTicks = 72.0, 76.0, width - 290, 18.0, 9
	bottom := top + max(380, legendRow*float64(len(curves)))
	below := bottom + 56
	notesTop := below + histogramHeight*float64(len(histograms))
	c := begin(w, notesTop+notesHeight(notes), title, subtitle)

	xs, ys := scale{math.Inf(1), math.Inf(-1), left, right}, scale{math.Inf(1), math.Inf(-1), bottom, top}
	for _, curve := range curves {
		for _, p := range curve.Points {
			xs.include(p.x())
			ys.include(p.y())
		}
	}
	xs.high, ys.high = max(xs.high, xs.low+1), max(ys.high, ys.low+1)
	for x := xs.low; x <= xs.high; x += math.Ceil((xs.high - xs.low) / maxTicks) {
		c.line(xs.at(x), top, xs.at(x), bottom, grid, "")
		c.text(xs.at(x), bottom+14, muted, centred, spec.FormatSize(int(math.Exp2(x))))
	}
	for y := ys.low; y <= ys.high; y++ {
		c.line(left, ys.at(y), right, ys.at(y), grid, "")
		c.text(left-8, ys.at(y), muted, toLeft, spec.FormatTime(math.Pow(10, y)))
	}
	c.text((left+right)/2, bottom+36, muted, centred, "size")

	for i, curve := range curves {
		colour, style := palette[i%len(palette)], thick+dashes[i/len(palette)%len(dashes)]
		for j, p := range curve.Points {
			c.dot(xs.at(p.x()), ys.at(p.y()), colour)
			if j > 0 {
				before := curve.Points[j-1]
				c.line(xs.at(before.x()), ys.at(before.y()), xs.at(p.x()), ys.at(p.y()), colour, style)
			}
		}
		y := top + 6 + legendRow*float64(i)
		c.line(right+20, y, right+44, y, colour, style)
		c.text(right+50, y, ink, "", curve.Name)
	}
	for i, h := range histograms {
		c.histogram(below+histogramHeight*float64(i), left, h)
	}
	c.notes(notesTop, notes)
	c.end()
}

// include widens the scale to whole numbers around value.
func (s *scale) include(value float64) {
	s.low, s.high = min(s.low, math.Floor(value)), max(s.high, math.Ceil(value))
}
