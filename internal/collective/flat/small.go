package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// The direct algorithm for calls that take one step, where choosing, cutting and
// lending would take longer than the call itself. These make the same posts as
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

// SmallBcast, like those below, runs inside a collective.
func SmallBcast(ctx context.Context, b *board.Board, buf []byte, root int) error {
	if b.Rank == root {
		_, err := b.Share(ctx, buf)
		return err
	}
	data, err := b.Hear(ctx, root)
	copy(buf, data)
	return err
}

// SmallReduce leaves the result with one member, or with All.
func SmallReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	b, posted := t.Board, src
	if root == b.Rank {
		posted = nil
	} else if root != All {
		_, err := b.Share(ctx, src)
		return err
	}
	sources := t.Parts(collective.Sources, b.Size)
	err := b.Meet(ctx, posted, sources)
	sources[b.Rank] = src
	switch {
	case err != nil:
	case len(sources) == 2:
		op.Apply(dst, sources[0], sources[1])
	default:
		op.Fold(dst, sources)
	}
	sources[b.Rank] = nil // it would keep the caller's buffer alive
	return err
}

func SmallGather(ctx context.Context, b *board.Board, dst, src []byte, root int) error {
	if b.Rank != root {
		_, err := b.Share(ctx, src)
		return err
	}
	step, err := b.Share(ctx, nil)
	if err != nil {
		return err
	}
	Place(Block(dst, root, len(src)), src)
	for member := range b.Size {
		if member != root {
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			copy(Block(dst, member, len(src)), data)
		}
	}
	b.AllPosted(step)
	return nil
}

func SmallScatter(ctx context.Context, b *board.Board, dst, src []byte, root int) error {
	size := len(dst)
	if b.Rank != root {
		data, err := b.Hear(ctx, root)
		if err == nil {
			copy(dst, data[entryIndex(root, b.Rank)*size:])
		}
		return err
	}
	room, err := b.Prepare(ctx, len(src)-size)
	if err != nil {
		return err
	}
	before, own, after := src[:root*size], Block(src, root, size), src[(root+1)*size:]
	if len(before) > 0 {
		b.Stage(room, before)
	}
	if len(after) > 0 {
		b.Stage(room[len(before):], after)
	}
	b.Post()
	Place(dst, own)
	return nil
}
