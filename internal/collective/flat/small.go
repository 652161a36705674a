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
	err = directBarrier(ctx, x.Everyone().Board)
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
	step, err := b.Share(ctx, src)
	sources := x.Parts(collective.Sources, b.Size)
	sources[b.Rank] = src
	for member := 0; err == nil && member < len(sources); member++ {
		if member != b.Rank {
			sources[member], err = b.Read(ctx, member, step)
		}
	}
	if err == nil {
		b.AllPosted(step)
		if len(sources) == 2 {
			k.Apply(dst, sources[0], sources[1])
		} else {
			k.Fold(dst, sources)
		}
	}
	sources[b.Rank] = nil // it would keep the caller's buffer alive
	x.Bytes = len(src)
	x.End(err)
	return err
}
