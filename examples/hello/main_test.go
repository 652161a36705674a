package main

import (
	"context"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestEachRankHearsFromTheOneBefore(t *testing.T) {
	for n, want := range map[int]string{
		1: "rank 0 of 1: hello from rank 0; the ranks add up to 0\n",
		3: "rank 0 of 3: hello from rank 2; the ranks add up to 3\n" +
			"rank 1 of 3: hello from rank 0; the ranks add up to 3\n" +
			"rank 2 of 3: hello from rank 1; the ranks add up to 3\n",
	} {
		var out strings.Builder
		commtest.Run(t, n, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, &out) })
		if out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}
