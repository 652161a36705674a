package rma_test

import (
	"context"
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/rma"
)

func TestARequestOutOfRangeIsReportedOnceEvenIfNeverWaitedFor(t *testing.T) {
	starters := map[string]func(*rma.Window[int], []int, int, int) comm.Request{
		"Iput": (*rma.Window[int]).Iput, "Iget": (*rma.Window[int]).Iget,
	}
	for name, start := range starters {
		for _, layout := range []string{"AA", "AB"} {
			// Both ranks make the mistake, and only rank 1 waits.
			errs := commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
				w, err := rma.New[int](ctx, c, 4)
				if err != nil {
					return err
				}
				request := start(w, make([]int, 3), 1-c.Rank(), 2)
				if c.Rank() == 1 {
					err = wantError(comm.WaitAll(ctx, request), comm.ErrInvalid, "rma."+name)
				}
				if err := errors.Join(err, w.Sync(ctx), w.Close(ctx)); err != nil {
					t.Errorf("%s on %s: %v", name, layout, err)
				}
				return c.Close()
			})
			err := wantError(errs[0], comm.ErrInvalid, "never waited for", "3 elements at index 2 are not within rank 1's part")
			if err := errors.Join(err, errs[1]); err != nil {
				t.Errorf("%s on %s: %v", name, layout, err)
			}
		}
	}
}
