package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

const (
	zoom = 5  // pixels along the edge of a cell
	hues = 15 // colours 1 and up; 0 is the background
)

// draw has each rank plot its particles, and rank 0 write all the plots as one PNG.
func draw(ctx context.Context, world *comm.Comm, particles []particle, path string) error {
	palette := color.Palette{color.Black}
	for hue := range hues {
		wave := func(shift float64) uint8 { return uint8(160 + 95*math.Cos(2*math.Pi*(float64(hue)/hues+shift))) }
		palette = append(palette, color.RGBA{R: wave(0), G: wave(1.0 / 3), B: wave(2.0 / 3), A: 255})
	}
	picture := image.NewPaletted(image.Rect(0, 0, zoom*side, zoom*side), palette)
	for _, p := range particles {
		x, y, hue := int(zoom*p.X), int(zoom*p.Y), int((p.Heading/(2*math.Pi)+1)*hues)%hues
		picture.SetColorIndex(x, y, max(picture.ColorIndexAt(x, y), uint8(1+hue)))
	}
	if err := coll.Reduce(ctx, world, picture.Pix, picture.Pix, coll.Max, 0); err != nil || world.Rank() != 0 {
		return err
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
