package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Ring: each rank passes blocks to the next. Reductions must be commutative.
//
// Cost: p-1 rounds for an allgather. An allreduce is a reduce-scatter and an
// allgather: 2(p-1) rounds, in which each rank sends under 2n bytes in all.

func ringAllgather(ctx context.Context, t *collective.Team, dst func(member int) []byte, src []byte) error {
	Place(dst(t.Rank), src)
	previous, next := t.After(t.Rank, -1), t.After(t.Rank, 1)
	for round := range t.Size - 1 {
		if err := t.Exchange(ctx, dst(t.After(previous, -round)), previous, dst(t.After(t.Rank, -round)), next); err != nil {
			return err
		}
	}
	return nil
}

// ringAllreduce cuts slices that may differ by an element, or be empty.
func ringAllreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	previous, next := t.After(t.Rank, -1), t.After(t.Rank, 1)
	for lap := range Cut(len(src), t.Size*t.Segment(), op.Element).All {
		slice := func(member int) Span { return lap.Share(member, t.Size, op.Element) }
		outgoing := slice(previous).Of(src)
		// Slices arrive in two buffers by turns, so that the next receive is posted while the last is reduced.
		expect := func(round int) []byte {
			use := [...]collective.ScratchUse{collective.Incoming, collective.Ahead}[round%2]
			incoming := t.Scratch(use, slice(t.After(previous, -1-round)).Len())
			t.StartRecv(previous, incoming)
			return incoming
		}
		incoming := expect(0)
		for round := range t.Size - 1 {
			if err := t.Send(ctx, outgoing, next); err != nil {
				return err
			}
			s, arrived := slice(t.After(previous, -1-round)), incoming
			if round+2 < t.Size {
				incoming = expect(round + 1)
			}
			outgoing = s.Of(dst)
			op.Apply(outgoing, arrived, s.Of(src))
		}
		if err := ringAllgather(ctx, t, func(member int) []byte { return slice(member).Of(dst) }, outgoing); err != nil {
			return err
		}
	}
	return nil
}
