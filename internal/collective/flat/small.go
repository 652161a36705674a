package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// The direct algorithm for a Barrier or an Allreduce that takes one step, where choosing,
// cutting and lending would add a sixth to its time. These make the same posts as
// the general ones, so ranks need not agree on using them.

// SmallBarrier is a whole Barrier.
func SmallBarrier(ctx context.Context, c *collective.Comm, call *collective.Call) error {
	x, err := c.Begin(ctx, call)
	if err != nil {
		return err
	}
	err = x.Everyone().Board.Meet(ctx, nil, nil)
	x.End(err)
	return err
}

// SmallAllreduce is a whole allreduce.
func SmallAllreduce(ctx context.Context, c *collective.Comm, call *collective.Call, dst, src []byte, k *kernel.Kernel) error {
	x, err := c.Begin(ctx, call)
	if err != nil {
		return err
	}
	b := x.Everyone().Board
	sources := x.Parts(collective.Sources, b.Size)
	err = b.Meet(ctx, src, sources)
	switch {
	case err != nil:
	case len(sources) == 2:
		k.Apply(dst, sources[0], sources[1])
	default:
		k.Fold(dst, sources)
	}
	sources[b.Rank] = nil // it would keep the caller's buffer alive
	x.End(err)
	return err
}
