package main

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestCountsAreTheSameOnAnyNumberOfRanks(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, fstest.MapFS{
		"a.txt":      {Data: []byte("\ufeffThe cat,\tthe CAFÉ\r\nthe")},
		"deep/b.txt": {Data: []byte("café 42 cat\xffdog\n")},
		"empty.txt":  {},
		"binary":     {Data: []byte("the\x00the")},
	}); err != nil {
		t.Fatal(err)
	}
	const topTwo = "8 words, 4 distinct, in 3 files (1 more skipped as binary)\n        3 the\n        2 café\n"
	for top, want := range map[int]string{2: topTwo, 0: topTwo + "        2 cat\n        1 dog\n"} {
		for _, n := range []int{1, 3, 8} {
			var out strings.Builder
			commtest.Run(t, n, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, folder, top, &out) })
			if out.String() != want {
				t.Errorf("%d ranks printed\n%s", n, out.String())
			}
		}
	}
}
