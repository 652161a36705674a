package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// Pipeline: segments pass down a chain of all the ranks. Reductions are
// strictly ((r0 op r1) op r2) …, which no other message-based algorithm gives.
//
// Cost: p-2 rounds more than there are segments; each rank sends n bytes, or 2n of 16-bit floats.

func pipelineBcast(ctx context.Context, t *collective.Team, buf []byte, root int) error {
	previous, next := t.After(t.Rank, -1), t.After(t.Rank, 1)
	if t.Rank == root {
		previous = collective.Nobody
	}
	if next == root {
		next = collective.Nobody
	}
	for segment := range Cut(len(buf), t.Room(), 1).All {
		// This also completes the last segment's send.
		if err := t.Recv(ctx, segment.Of(buf), previous); err != nil {
			return err
		}
		if next != collective.Nobody {
			t.StartSend(next, segment.Of(buf))
		}
	}
	return t.Complete(ctx)
}

// chain passes one segment along. It returns the reduction of the ranks before
// this one, nil on the first, and that of the ranks up to it.
func chain(ctx context.Context, t *collective.Team, src []byte, op *reduce.Op) (before, upTo []byte, err error) {
	if op.IsNarrow() {
		return widenedChain(ctx, t, src, op)
	}
	return plainChain(ctx, t, src, op)
}

// widenedChain passes float32s along, so that each result is rounded once.
func widenedChain(ctx context.Context, t *collective.Team, src []byte, op *reduce.Op) (before, upTo []byte, err error) {
	own := t.Scratch(collective.Partial, 2*len(src))
	kernel.Widen(op.Narrow, own, src)
	narrowed := func(b []byte) []byte {
		kernel.Narrow(op.Narrow, b[:len(b)/2], b)
		return b[:len(b)/2]
	}
	before, upTo, err = plainChain(ctx, t, own, op.Widened())
	return narrowed(before), narrowed(upTo), err
}

// plainChain's src may be the Partial scratch.
func plainChain(ctx context.Context, t *collective.Team, src []byte, op *reduce.Op) (before, upTo []byte, err error) {
	upTo = src
	if t.Rank > 0 {
		before, upTo = t.Scratch(collective.Incoming, len(src)), t.Scratch(collective.Partial, len(src))
		if err := t.Recv(ctx, before, t.Rank-1); err != nil {
			return nil, nil, err
		}
		op.Apply(upTo, before, src)
	}
	return before, upTo, t.Send(ctx, upTo, t.InLine(1))
}

func pipelineScan(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	for segment := range Cut(len(src), t.Room(), op.Element).All {
		result, upTo, err := chain(ctx, t, segment.Of(src), op)
		if err != nil {
			return err
		}
		if !exclusive {
			result = upTo
		}
		Place(segment.Of(dst), result)
	}
	return nil
}

func pipelineAllreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	if err := pipelineScan(ctx, t, dst, src, op, false); err != nil {
		return err
	}
	return Bcast(ctx, t, dst, t.Size-1)
}

func pipelineReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	last := t.Size - 1
	for segment := range Cut(len(src), t.Segment(), op.Element).All {
		_, result, err := chain(ctx, t, segment.Of(src), op)
		switch {
		case err != nil:
		case t.Rank == last && root == last:
			copy(segment.Of(dst), result)
		case t.Rank == last:
			err = t.Send(ctx, result, root)
		case t.Rank == root:
			err = t.Recv(ctx, segment.Of(dst), last)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
