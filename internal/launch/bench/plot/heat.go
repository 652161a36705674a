package plot

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// CPU is a row and a column of a heat map.
type CPU struct{ Number, Cache, Socket int }

// HeatMap is a time for each pair of CPUs.
type HeatMap struct {
	Name  string
	Times [][]float64 // for each CPU, to those before it
	Facts [][2]string // each a name and a figure, to stand beside the map
}

const (
	shades  = 32
	mapLeft = 56.0
	keyTop  = 82.0 // where the facts begin, below the colours
	factRow = 38.0
)

// shade is from a ramp that darkens steadily, so it also reads in grey.
func shade(n int) string {
	stops := [][3]float64{{255, 247, 200}, {160, 218, 180}, {65, 182, 196}, {34, 94, 168}, {8, 29, 88}}
	at := float64(n*(len(stops)-1)) / (shades - 1)
	i := min(int(at), len(stops)-2)
	colour := "#"
	for channel, from := range stops[i] {
		colour += fmt.Sprintf("%02x", int(from+(at-float64(i))*(stops[i+1][channel]-from)))
	}
	return colour
}

// square places the cells of a map.
type square struct {
	cpus      []CPU
	top, cell float64
}

func (s square) side() float64   { return s.cell * float64(len(s.cpus)) }
func (s square) x(i int) float64 { return mapLeft + s.cell*float64(i) }
func (s square) y(i int) float64 { return s.top + s.cell*float64(i) }

// HeatMaps draws the maps one under another, each with its own scale. There must be a map, and two CPUs.
func HeatMaps(w *bytes.Buffer, title, subtitle string, cpus []CPU, maps []HeatMap, notes []string) {
	const top, heading, widestSide, widestCell = 66.0, 52.0, 640.0, 64.0
	s := square{cpus: cpus, cell: min(widestSide/float64(len(cpus)), widestCell)}
	height := heading + max(s.side(), keyTop+factRow*float64(len(maps[0].Facts))) + margin
	bottom := top + height*float64(len(maps))
	if slices.ContainsFunc(cpus, func(cpu CPU) bool { return cpu.Cache != cpus[0].Cache }) {
		notes = append([]string{"Near CPUs stand side by side. White lines part L3 caches, and orange lines sockets."}, notes...)
	}
	c := begin(w, bottom+notesHeight(notes), title, subtitle)
	for i, m := range maps {
		s.top = top + height*float64(i) + heading
		c.text(margin, s.top-38, ink, `font-size="14" `+bold, m.Name)
		colours := colourScale(slices.Concat(m.Times...))
		c.cells(s, m.Times, colours)
		c.axes(s)
		c.key(mapLeft+s.side()+margin, s.top, colours, m.Facts)
	}
	c.notes(bottom, notes)
	c.end()
}

// colourScale maps a time's logarithm to a shade. It spans at least a factor of 2, so
// that noise does not look like structure, and a few stalled pairs do not stretch it.
func colourScale(times []float64) scale {
	low := math.Log2(max(slices.Min(times), 1))
	return scale{low, max(math.Log2(spec.Quantile(times, 0.99)), low+1), 0, shades - 1}
}

// cells draws one path for each shade, which keeps a map of many CPUs small.
func (c canvas) cells(s square, times [][]float64, colours scale) {
	shadeOf := func(ns float64) int { return min(int(colours.at(math.Log2(max(ns, 1)))+0.5), shades-1) }
	var paths [shades]strings.Builder
	for i, row := range times {
		for j, ns := range row {
			fmt.Fprintf(&paths[shadeOf(ns)], "M%d %dh1v1h-1zM%[2]d %[1]dh1v1h-1z", i, j)
		}
	}
	c.rect(mapLeft, s.top, s.side(), s.side(), grid)
	for n := range paths {
		if paths[n].Len() > 0 {
			fmt.Fprintf(c, `<path transform="translate(%g %g) scale(%g)" shape-rendering="crispEdges" fill="%s" d="%s"/>`+"\n",
				mapLeft, s.top, s.cell, shade(n), &paths[n])
		}
	}
	const roomForFigures = 26
	if s.cell < roomForFigures {
		return
	}
	for i, row := range times {
		for j, ns := range row {
			colour, figure := ink, fmt.Sprintf("%.0f", ns)
			if shadeOf(ns) > shades*5/8 {
				colour = paper
			}
			c.text(s.x(i)+s.cell/2, s.y(j)+s.cell/2, colour, centred, figure)
			c.text(s.x(j)+s.cell/2, s.y(i)+s.cell/2, colour, centred, figure)
		}
	}
}

// axes numbers as many CPUs as fit, and rules off the caches and sockets.
func (c canvas) axes(s square) {
	const labelWidth = 26
	every := 1
	for float64(every)*s.cell < labelWidth {
		every *= 2
	}
	c.text(mapLeft-12, s.top-10, muted, toLeft, "CPU")
	for i, cpu := range s.cpus {
		if i%every == 0 {
			c.text(s.x(i)+s.cell/2, s.top-10, muted, centred, strconv.Itoa(cpu.Number))
			c.text(mapLeft-6, s.y(i)+s.cell/2, muted, toLeft, strconv.Itoa(cpu.Number))
		}
		colour, style := paper, ""
		switch before := s.cpus[max(i-1, 0)]; {
		case cpu.Socket != before.Socket:
			colour, style = palette[1], thick
		case cpu.Cache == before.Cache:
			continue
		}
		c.line(s.x(i), s.top, s.x(i), s.top+s.side(), colour, style)
		c.line(mapLeft, s.y(i), mapLeft+s.side(), s.y(i), colour, style)
	}
}

// key is the colours' scale, with the facts below it.
func (c canvas) key(x, y float64, colours scale, facts [][2]string) {
	const step = 4.0
	for n := range shades {
		c.rect(x+step*float64(n), y, step+0.5, 14, shade(n))
	}
	for _, part := range []float64{0, 0.5, 1} {
		c.text(x+part*step*shades, y+26, muted, centred, fmt.Sprintf("%.0f", math.Exp2(colours.low+part*(colours.high-colours.low))))
	}
	c.text(x, y+keyTop-24, muted, "", "median (least to most)")
	for i, fact := range facts {
		c.text(x, y+keyTop+factRow*float64(i), ink, bold, fact[0])
		c.text(x, y+keyTop+15+factRow*float64(i), ink, "", fact[1])
	}
}
