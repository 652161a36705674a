package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func picture(t *testing.T, ranks, size int) *image.Paletted {
	t.Helper()
	path := filepath.Join(t.TempDir(), "heat.png")
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		return run(ctx, c, options{size: size, steps: 100, every: 1, picture: path})
	})
	decoded, err := png.Decode(bytes.NewReader(read(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	return decoded.(*image.Paletted)
}

func TestThePictureIsTheSameOnAnyNumberOfRanks(t *testing.T) {
	for size, ranks := range map[int]int{42: 6, 7: 11} {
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

// read returns the one file that matches.
func read(t *testing.T, pattern string) []byte {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %v", pattern, paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestResumingOnOtherRanksChangesNoByte(t *testing.T) {
	runTo := func(dir, hosts string, steps int) {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			return run(ctx, c, options{size: 45, steps: steps, every: 25, picture: filepath.Join(dir, "heat.png"), folder: dir})
		})
	}
	alone, resumed := t.TempDir(), t.TempDir()
	runTo(alone, "A", 90)
	runTo(resumed, "AAAAAAAA", 31)
	runTo(resumed, "AAA", 64)
	runTo(resumed, "AABB", 90)
	for _, name := range []string{"heat.png", "temperature-*.npy"} {
		if !bytes.Equal(read(t, filepath.Join(alone, name)), read(t, filepath.Join(resumed, name))) {
			t.Errorf("%s differs", name)
		}
	}

	// Starting afresh would give the same bytes, but would not notice this.
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		if err := run(ctx, c, options{size: 45, steps: 89, every: 1, folder: resumed}); !strings.Contains(fmt.Sprint(err), "step 90") {
			t.Errorf("resuming past the last step: %v", err)
		}
		return nil
	})
}
