package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// These are whole collectives by the direct algorithm, for calls so small that
// choosing and dispatching would take longer than the call itself. They make
// the same posts, so ranks need not agree on using them. The communicator's
// shape must say that the call takes one step.

// SmallBarrier is a whole Barrier.
func SmallBarrier(ctx context.Context, c *collective.Comm, call *collective.Call) error {
	x, err := c.Begin(call)
	if err != nil {
		return err
	}
	err = x.Everyone().Board.Meet(ctx, nil, nil)
	x.End(err)
	return err
}

// SmallAllreduce is a whole allreduce.
func SmallAllreduce(ctx context.Context, c *collective.Comm, call *collective.Call, dst, src []byte, k *kernel.Kernel) error {
	x, err := c.Begin(call)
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
	x.Bytes = len(src)
	x.End(err)
	return err
}
