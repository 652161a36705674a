package main

import (
	"context"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestInterleavedHosts(t *testing.T) {
	var out strings.Builder
	commtest.RunHosts(t, "ABAC", func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, &out) })
	const want = `rank 0: leads on the host of [0 2]; sum by levels 6, in one call 6
rank 1: leads on the host of [1]; sum by levels 6, in one call 6
rank 2: follows on the host of [0 2]; sum by levels 6, in one call 6
rank 3: leads on the host of [3]; sum by levels 6, in one call 6
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}
