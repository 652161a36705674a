package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Pipeline: segments pass down a chain of all the ranks. Reductions are
// strictly ((r0 op r1) op r2) …, which no other message-based algorithm gives.
//
// Cost: p-2 rounds more than there are segments; each rank sends n bytes.

func pipelineBcast(ctx context.Context, t *team, buf []byte, root int) error {
	previous, next := t.after(t.rank, -1), t.after(t.rank, 1)
	if t.rank == root {
		previous = nobody
	}
	if next == root {
		next = nobody
	}
	for segment := range cut(len(buf), t.Room(), 1).all {
		// This also completes the last segment's send.
		if err := t.recv(ctx, segment.of(buf), previous); err != nil {
			return err
		}
		if next != nobody {
			t.startSend(next, segment.of(buf))
		}
	}
	return t.Complete(ctx)
}

// chain passes one segment along. It returns the reduction of the ranks before
// this one, nil on the first, and that of the ranks up to it.
func chain(ctx context.Context, t *team, src []byte, op *reduce.Op) (before, upTo []byte, err error) {
	if upTo = src; t.rank > 0 {
		before, upTo = t.Scratch(incomingScratch, len(src)), t.Scratch(partialScratch, len(src))
		if err := t.recv(ctx, before, t.rank-1); err != nil {
			return nil, nil, err
		}
		op.Apply(upTo, before, src)
	}
	return before, upTo, t.send(ctx, upTo, t.inLine(1))
}

func pipelineScan(ctx context.Context, t *team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	for segment := range cut(len(src), t.Room(), op.Element).all {
		result, upTo, err := chain(ctx, t, segment.of(src), op)
		if err != nil {
			return err
		}
		if !exclusive {
			result = upTo
		}
		place(segment.of(dst), result)
	}
	return nil
}

func pipelineAllreduce(ctx context.Context, t *team, dst, src []byte, op *reduce.Op) error {
	if err := pipelineScan(ctx, t, dst, src, op, false); err != nil {
		return err
	}
	return bcastByMessages(ctx, t, choose(t.Group).bcastByMessages(t.size, len(dst)), dst, t.size-1)
}

func pipelineReduce(ctx context.Context, t *team, dst, src []byte, op *reduce.Op, root int) error {
	last := t.size - 1
	for segment := range cut(len(src), t.Segment(), op.Element).all {
		_, result, err := chain(ctx, t, segment.of(src), op)
		switch {
		case err != nil:
		case t.rank == last && root == last:
			copy(segment.of(dst), result)
		case t.rank == last:
			err = t.send(ctx, result, root)
		case t.rank == root:
			err = t.recv(ctx, segment.of(dst), last)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
