package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func init() {
	// The other ranks fail as soon as Map lets them, so they race the panic's report.
	programs["map-panic"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			results, err := spmd.Map(ctx, c, []int{0, 1, 2, 3}, explodingTask)
			for _, r := range results {
				if r.Err != nil {
					return r.Err
				}
			}
			return err
		})
	}
}

func explodingTask(_ context.Context, n int) (int, error) {
	if strconv.Itoa(n) == os.Args[1] {
		panic("boom")
	}
	return n, nil
}

func TestPanicInATaskEndsTheJobWithItsStack(t *testing.T) {
	t.Parallel()
	for round := range jobtest.Rounds(1, 20) * len(layouts) {
		for _, rank := range []string{"0", "2"} {
			result := jobtest.Run(t, append(layouts[round%len(layouts)], jobtest.Self(), "map-panic", rank)...)
			result.Ended(t, 2, "panic: boom", "explodingTask")
			if !strings.HasPrefix(result.Stderr, "shmrun: rank "+rank+" ") {
				t.Errorf("rank %s is not named first\n%v", rank, result)
			}
		}
	}
}
