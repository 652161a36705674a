package spmd_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

// bytesRead is the kernel's count for this thread.
func bytesRead() (n int, _ error) {
	counts, err := os.ReadFile("/proc/thread-self/io")
	if err == nil {
		_, err = fmt.Sscanf(string(counts), "rchar: %d", &n)
	}
	return n, err
}

func TestARankReadsLittleBeyondItsShareAndItsLines(t *testing.T) {
	if _, err := bytesRead(); err != nil {
		t.Skip(err)
	}
	const ranks, share, little = 5, 400_000, 70_000
	path := filesOf(t, strings.Repeat("x", 7*share/2-1)+"\n"+strings.Repeat("abc\n", 3*share/2/4))[0]
	commtest.Run(t, ranks, func(_ context.Context, c *comm.Comm) error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		before, _ := bytesRead()
		own := 0
		for line, err := range spmd.Lines(c, path) {
			if err != nil {
				return err
			}
			own += len(line) + 1
		}
		after, err := bytesRead()
		if after-before > max(own, share)+little {
			t.Errorf("rank %d read %d bytes for %d of lines", c.Rank(), after-before, own)
		}
		return err
	})
}
