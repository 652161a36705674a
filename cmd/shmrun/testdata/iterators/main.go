// Iterators is a job of two ranks that hang in iterators. The compiler names the closures
// that it inlines for their callers, so here, unlike in a test, they seem to be of package main.
package main

import (
	"context"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

func main() {
	stuck.After = 400 * time.Millisecond
	comm.Main(run)
}

func run(ctx context.Context, c *comm.Comm) error {
	request := comm.Irecv(c, []int{0}, 1-c.Rank(), 0)
	if c.Rank() == 0 {
		for done := range comm.WaitEach(ctx, request) {
			return done.Err
		}
	}
	return slices.Collect(comm.WaitEach(ctx, request))[0].Err
}
