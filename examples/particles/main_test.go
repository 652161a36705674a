package main

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func pictureOf(t *testing.T, layout string, o options) []byte {
	t.Helper()
	o.picture = filepath.Join(t.TempDir(), "particles.png")
	commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, o) })
	file, err := os.Open(o.picture)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	return picture.(*image.Paletted).Pix
}

func TestAnyRanksDrawTheSamePicture(t *testing.T) {
	for _, n := range []int{2, 3000} {
		o := options{particles: n, steps: 10}
		want := pictureOf(t, "A", o)
		if lit := len(want) - bytes.Count(want, []byte{0}); lit <= n/2 || lit > n {
			t.Errorf("%d particles lit %d pixels", n, lit)
		}
		for _, layout := range []string{"AAA", "AABBC"} {
			if !bytes.Equal(pictureOf(t, layout, o), want) {
				t.Errorf("%d particles on %s give another picture than on one rank", n, layout)
			}
		}
	}
}

func TestItGoesOnFromACheckpointOnOtherRanks(t *testing.T) {
	folder := t.TempDir()
	pictureOf(t, "AAB", options{particles: 500, steps: 4, folder: folder})
	if !bytes.Equal(pictureOf(t, "AA", options{steps: 9, folder: folder}), pictureOf(t, "A", options{particles: 500, steps: 9})) {
		t.Error("the picture is not that of an unbroken run")
	}
}

func TestParticlesInOneCellTurnTogetherAndWrapRound(t *testing.T) {
	particles := []particle{{1, side - 0.1, 3.5, 1.5}, {2, side - 0.2, 3.5, -1.5}}
	advance(particles, 0)
	for _, p := range particles {
		if math.Abs(p.Heading) > noise/2 || p.X > speed {
			t.Errorf("got %+v", p)
		}
	}
}
