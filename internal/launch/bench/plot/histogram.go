package plot

import (
	"fmt"
	"math"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// Histogram is the samples of one benchmark at one size. It must have a bin.
type Histogram struct {
	Name string
	spec.Timing
}

const histogramHeight = 310.0

// histogram has both axes logarithmic, so that one slow call shows beside a million quick ones.
func (c canvas) histogram(y, left float64, h Histogram) {
	const right, markRow = width - 110, 15.0 // a label fits beyond right
	top, bottom := y+36+4*markRow, y+histogramHeight-50
	c.text(margin, y+14, ink, `font-size="14" `+bold, fmt.Sprintf("%s: %d samples", h.Name, h.Calls))

	// The counts start below 1, so that one sample has a bar.
	xs, ys := scale{math.Inf(1), math.Inf(-1), left, right}, scale{-0.5, 1, bottom, top}
	for _, bin := range h.Histogram {
		xs.include(math.Log10(bin.From))
		xs.include(math.Log10(bin.To()))
		ys.include(math.Log10(float64(bin.Count)))
	}
	at := func(ns float64) float64 { return xs.at(math.Log10(max(ns, 1))) }
	for x := xs.low; x <= xs.high; x++ {
		c.line(xs.at(x), top, xs.at(x), bottom, grid, "")
		c.text(xs.at(x), bottom+14, muted, centred, spec.FormatTime(math.Pow(10, x)))
	}
	for y := 0.0; y <= ys.high; y++ {
		c.line(left, ys.at(y), right, ys.at(y), grid, "")
		c.text(left-8, ys.at(y), muted, toLeft, fmt.Sprintf("%.0f", math.Pow(10, y)))
	}
	c.text(left-8, top-18, muted, toLeft, "samples")
	c.text((left+right)/2, bottom+34, muted, centred, "time")
	for _, bin := range h.Histogram {
		height := bottom - ys.at(math.Log10(float64(bin.Count)))
		c.rect(at(bin.From), bottom-height, at(bin.To())-at(bin.From)-0.5, height, palette[0])
	}

	// Each label has a row of its own, below the one before, so that no line crosses one to its right.
	marks := []struct {
		name string
		ns   float64
	}{{"p50", h.Median}, {"p99", h.P99}, {"p99.9", h.P999}, {"max", h.Max}}
	for row, mark := range marks {
		if mark.ns == 0 {
			continue
		}
		x, y := at(mark.ns), top-markRow*float64(len(marks)-row)
		c.line(x, y-6, x, bottom, palette[1], `stroke-dasharray="3 2"`)
		c.text(x+4, y, ink, "", mark.name+" "+spec.FormatTime(mark.ns))
	}
}
