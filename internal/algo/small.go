package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// These are Run around the direct algorithm, for calls so small that choosing
// and dispatching would take longer than the call itself. They make the same
// posts, so ranks need not agree on using them. Call them only if Small.

// SmallBarrier is a whole Barrier.
func SmallBarrier(ctx context.Context, g *engine.Group) error {
	if err := g.Begin(engine.Call{Kind: engine.Barrier, Root: engine.NoRoot}); err != nil {
		return err
	}
	err := directBarrier(ctx, g.Board())
	g.End(err, 0)
	return err
}

// SmallAllreduce is a whole allreduce, with the given signature.
func SmallAllreduce(ctx context.Context, g *engine.Group, call engine.Call, dst, src []byte, k *kernel.Kernel) error {
	if err := g.Begin(call); err != nil {
		return err
	}
	b := g.Board()
	step, err := b.Share(ctx, src)
	sources := g.Parts(sourceParts, b.Size)
	for member := 0; err == nil && member < len(sources); member++ {
		if sources[member] = src; member != b.Rank {
			sources[member], err = b.Read(ctx, member, step)
		}
	}
	if err == nil {
		if b.AllPosted(step); len(sources) == 2 {
			k.Apply(dst, sources[0], sources[1])
		} else {
			k.Fold(dst, sources)
		}
	}
	sources[b.Rank] = nil // it would keep the caller's buffer alive
	g.End(err, len(src))
	return err
}
