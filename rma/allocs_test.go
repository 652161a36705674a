package rma

import (
	"cmp"
	"context"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestCallsOnAHostDoNotAllocate(t *testing.T) {
	if jobtest.Race {
		t.Skip("its guards are copies")
	}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		w, err := New[int64](ctx, c, twoBlocks)
		if err != nil {
			return err
		}
		buf := make([]int64, twoBlocks)
		allocations := testing.AllocsPerRun(100, func() {
			_, added := Add(ctx, w, 0, 0, 1)
			_, swapped := CompareAndSwap(ctx, w, 0, 0, 1, 0)
			_, got := w.Iget(buf, 0, 0).Wait(ctx)
			_, put := w.Iput(buf, 0, 0).Wait(ctx)
			err = cmp.Or(err, added, swapped, got, put, w.Get(ctx, buf, 0, 0), w.Put(ctx, buf, 0, 0),
				Accumulate(ctx, w, buf[:2], 0, 0), Accumulate(ctx, w, buf, 0, 0))
		})
		if allocations > 0 {
			t.Errorf("the calls took %v allocations", allocations)
		}
		return cmp.Or(err, w.Close(ctx))
	})
}
