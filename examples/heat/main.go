// Heat spreads warmth from three heaters across a square plate with cold edges,
// and draws the result. Each rank owns a band of rows, and before every step it
// trades its outermost rows with the neighbouring ranks.
//
//	shmrun -n 4 heat [-size 256] [-steps 4000] [-o heat.png]
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

const maxSize = 16384

func main() {
	size := flag.Int("size", 256, "`cells` along each side of the plate")
	steps := flag.Int("steps", 4000, "`number` of time steps")
	path := flag.String("o", "heat.png", "`file` to write")
	flag.Parse()
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		return run(ctx, world, *size, *steps, *path)
	})
}

func run(ctx context.Context, world *comm.Comm, size, steps int, path string) error {
	if size < 1 || size > maxSize || steps < 0 {
		return fmt.Errorf("-size must be from 1 to %d, and -steps at least 0", maxSize)
	}
	// With more ranks than rows, the last ranks have nothing to do.
	rank, working := world.Rank(), min(world.Size(), size)
	above, below := rank-1, rank+1
	if above < 0 || rank >= working {
		above = comm.NoRank
	}
	if below >= working {
		below = comm.NoRank
	}

	rows := spmd.Divide(size, world.Size(), rank, spmd.Block)
	now, next, heated := newBand(rows.Len, size), newBand(rows.Len, size), heaters(rows, size)
	for range steps {
		const tag = 0
		if _, err := comm.Sendrecv(ctx, world, now[rows.Len+1], below, now[1], above, tag); err != nil {
			return err
		}
		if _, err := comm.Sendrecv(ctx, world, now[0], above, now[rows.Len], below, tag); err != nil {
			return err
		}
		for y := 1; y <= rows.Len; y++ {
			up, row, down := now[y-1], now[y], now[y+1]
			for x := 1; x <= size; x++ {
				next[y][x] = max(heated[y][x], (row[x]+row[x-1]+row[x+1]+up[x]+down[x])/5)
			}
		}
		now, next = next, now
	}

	bands, err := coll.GatherValue(ctx, world, shades(now), 0)
	if err != nil || rank != 0 {
		return err
	}
	return draw(path, size, bytes.Join(bands, nil))
}

// A band is one rank's temperatures, from 0 to 1, inside a border one cell wide.
// The border holds the neighbours' rows, or stays cold at the edge of the plate.
type band [][]float64

func newBand(rows, columns int) band {
	b := make(band, rows+2)
	for y := range b {
		b[y] = make([]float64, columns+2)
	}
	return b
}

// heaters returns the temperature below which each cell never falls.
func heaters(rows spmd.Share, size int) band {
	b := newBand(rows.Len, size)
	for _, disc := range []struct{ x, y, radius, heat float64 }{{0.3, 0.3, 0.09, 1}, {0.72, 0.45, 0.05, 0.9}, {0.42, 0.75, 0.07, 0.7}} {
		for y := range rows.Len {
			for x := range size {
				if math.Hypot(float64(x)/float64(size)-disc.x, float64(rows.Start+y)/float64(size)-disc.y) < disc.radius {
					b[y+1][x+1] = disc.heat
				}
			}
		}
	}
	return b
}

// shades returns a byte for each cell inside b's border.
func shades(b band) (pixels []byte) {
	for _, row := range b[1 : len(b)-1] {
		for _, heat := range row[1 : len(row)-1] {
			pixels = append(pixels, byte(255*heat))
		}
	}
	return pixels
}

// draw writes a PNG that runs from black through red and yellow to white.
func draw(path string, size int, pixels []byte) error {
	palette := make(color.Palette, 256)
	for i := range palette {
		ramp := func(from int) uint8 { return uint8(min(max(3*(i-from), 0), 255)) }
		palette[i] = color.RGBA{R: ramp(0), G: ramp(85), B: ramp(170), A: 255}
	}
	var file bytes.Buffer
	picture := &image.Paletted{Pix: pixels, Stride: size, Rect: image.Rect(0, 0, size, size), Palette: palette}
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	if err := os.WriteFile(path, file.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Println("wrote", path)
	return nil
}
