package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
)

// draw brings the plate to rank 0, which writes a PNG that runs from black through red and yellow to white.
func draw(ctx context.Context, world *comm.Comm, plate *grid.Field[float64], o options) error {
	pixels, err := gatherShades(ctx, world, plate, o.size)
	if err != nil || world.Rank() != 0 {
		return err
	}
	palette := make(color.Palette, 256)
	for i := range palette {
		ramp := func(from int) uint8 { return uint8(min(max(3*(i-from), 0), 255)) }
		palette[i] = color.RGBA{R: ramp(0), G: ramp(85), B: ramp(170), A: 255}
	}
	picture := &image.Paletted{Pix: pixels, Stride: o.size, Rect: image.Rect(0, 0, o.size, o.size), Palette: palette}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	if err := os.WriteFile(o.picture, file.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Println("wrote", o.picture)
	return nil
}

// gatherShades gives rank 0 a byte for each cell. It first copies the blocks into bands of
// whole rows, which need only be joined.
func gatherShades(ctx context.Context, world *comm.Comm, plate *grid.Field[float64], size int) ([]byte, error) {
	rows, err := grid.New(ctx, world, grid.Config{Shape: []int{size, size}, Ranks: []int{world.Size(), 1}})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	band, err := grid.NewField[float64](rows, 0)
	if err != nil {
		return nil, err
	}
	if err := grid.Copy(ctx, band, plate); err != nil {
		return nil, err
	}
	shades := make([]byte, len(band.Data))
	for i, heat := range band.Data {
		shades[i] = byte(255 * heat)
	}
	bands, err := coll.GatherValue(ctx, world, shades, 0)
	return bytes.Join(bands, nil), err
}
