package main

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func picture(t *testing.T, ranks, size int) *image.Paletted {
	t.Helper()
	path := filepath.Join(t.TempDir(), "heat.png")
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, size, 100, path) })
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return decoded.(*image.Paletted)
}

func TestThePictureIsTheSameOnAnyNumberOfRanks(t *testing.T) {
	for size, ranks := range map[int]int{42: 5, 7: 9} {
		alone, shared := picture(t, 1, size), picture(t, ranks, size)
		if slices.Max(alone.Pix) == 0 || !bytes.Equal(alone.Pix, shared.Pix) {
			t.Errorf("size %d: blank, or different on 1 and %d ranks", size, ranks)
		}
	}
}

func TestHeatFallsAwayFromAHeater(t *testing.T) {
	p := picture(t, 2, 40)
	centre, near, edge := p.ColorIndexAt(12, 12), p.ColorIndexAt(6, 12), p.ColorIndexAt(0, 12)
	if centre != 255 || near >= centre || edge >= near {
		t.Errorf("shades from the heater to the edge: %d, %d, %d", centre, near, edge)
	}
}
