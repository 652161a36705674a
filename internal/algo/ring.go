package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Ring: each rank passes blocks to the next. Reductions must be commutative.
//
// Cost: p-1 rounds for an allgather. An allreduce is a reduce-scatter and an
// allgather: 2(p-1) rounds, in which each rank sends under 2n bytes in all.

func ringAllgather(ctx context.Context, t *team, dst func(member int) []byte, src []byte) error {
	place(dst(t.rank), src)
	previous, next := t.after(t.rank, -1), t.after(t.rank, 1)
	for round := range t.size - 1 {
		if err := t.exchange(ctx, dst(t.after(previous, -round)), previous, dst(t.after(t.rank, -round)), next); err != nil {
			return err
		}
	}
	return nil
}

// ringAllreduce cuts slices that may differ by an element, or be empty.
func ringAllreduce(ctx context.Context, t *team, dst, src []byte, op *reduce.Op) error {
	previous, next := t.after(t.rank, -1), t.after(t.rank, 1)
	for lap := range cut(len(src), t.size*t.Segment(), op.Element).all {
		slice := func(member int) span { return lap.share(member, t.size, op.Element) }
		outgoing := slice(previous).of(src)
		for round := range t.size - 1 {
			s := slice(t.after(previous, -1-round))
			incoming := t.Scratch(incomingScratch, s.len())
			if err := t.exchange(ctx, incoming, previous, outgoing, next); err != nil {
				return err
			}
			outgoing = s.of(dst)
			op.Apply(outgoing, incoming, s.of(src))
		}
		if err := ringAllgather(ctx, t, func(member int) []byte { return slice(member).of(dst) }, outgoing); err != nil {
			return err
		}
	}
	return nil
}
