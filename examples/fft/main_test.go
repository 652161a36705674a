package main

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
)

func TestBothWavesAreFoundOnAnyRanks(t *testing.T) {
	const want = `a wave of height 2.000, with 3 periods down and 5 across
a wave of height 0.500, with 7 periods down and 12 across
`
	for _, hosts := range []string{"A", "ABA", strings.Repeat("A", 18)} {
		var out strings.Builder
		path := filepath.Join(t.TempDir(), "spectrum.npy")
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, 16, path, &out) })
		if shape, err := grid.FileShape(path); out.String() != want || !slices.Equal(shape, []int{16, 16}) {
			t.Errorf("on %s: the file's shape is %v (%v), and the output\n%s", hosts, shape, err, &out)
		}
	}
}
