package spmd_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/filetest"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestARankReadsLittleBeyondItsShareAndItsLines(t *testing.T) {
	if _, err := filetest.BytesRead("thread-self"); err != nil {
		t.Skip(err)
	}
	const ranks, share, little = 5, 400_000, 70_000
	path := filesOf(t, strings.Repeat("x", 7*share/2-1)+"\n"+strings.Repeat("abc\n", 3*share/2/4))[0]
	commtest.Run(t, ranks, func(_ context.Context, c *comm.Comm) error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		before, _ := filetest.BytesRead("thread-self")
		own := 0
		for line, err := range spmd.Lines(c, path) {
			if err != nil {
				return err
			}
			own += len(line) + 1
		}
		after, err := filetest.BytesRead("thread-self")
		if after-before > max(own, share)+little {
			t.Errorf("rank %d read %d bytes for %d of lines", c.Rank(), after-before, own)
		}
		return err
	})
}
