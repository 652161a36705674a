package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Pairwise: in round k, ranks whose sum is k modulo p exchange their blocks.
// Several rounds are in flight at once.
//
// Cost: p rounds; each byte moves once.

// eachPartner calls start for every other member, and completes what it starts.
func eachPartner(ctx context.Context, t *collective.Team, start func(partner int) error) error {
	for round := range t.Size {
		var err error
		if partner := t.After(round, -t.Rank); partner != t.Rank {
			err = start(partner)
		}
		if err == nil && (round+1)%choose.MessagesAtOnce == 0 {
			err = t.Complete(ctx)
		}
		if err != nil {
			return err
		}
	}
	return t.Complete(ctx)
}

// pairwiseAlltoall exchanges the blocks that are at least shortest bytes long.
//
// Blocks go in segments, so that a rank working in place needs little scratch.
// There is always one, even if empty, which shows any difference in length.
func pairwiseAlltoall(ctx context.Context, t *collective.Team, dst, src func(rank int) []byte, shortest int) error {
	limit := t.Segment()
	return eachPartner(ctx, t, func(partner int) error {
		in, out := dst(partner), src(partner)
		inPlace := len(in) >= max(shortest, 1) && sys.Same(in, out)
		for start := 0; start < max(len(in), len(out), 1); start += limit {
			segment := Span{start, start + limit}
			if start < max(len(out), 1) && len(out) >= shortest {
				outgoing := segment.Of(out)
				if inPlace {
					outgoing = append(t.Scratch(collective.Partial, len(outgoing))[:0], outgoing...)
				}
				t.StartSendPart(partner, outgoing, len(out))
			}
			if start < max(len(in), 1) && len(in) >= shortest {
				t.StartRecvPart(partner, segment.Of(in), len(in))
			}
			if inPlace {
				if err := t.Complete(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// pairwiseReduceScatter collects one piece from everyone and folds them in rank order.
func pairwiseReduceScatter(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	for piece := range Cut(len(dst), 2*t.Segment()/t.Size, op.Element).All {
		incoming, sources := t.Scratch(collective.Incoming, t.Size*piece.Len()), t.Parts(collective.Sources, t.Size)
		err := eachPartner(ctx, t, func(partner int) error {
			sources[partner] = Block(incoming, partner, piece.Len())
			t.StartSend(partner, piece.Of(Block(src, partner, len(dst))))
			t.StartRecv(partner, sources[partner])
			return nil
		})
		if err != nil {
			return err
		}
		sources[t.Rank] = piece.Of(Block(src, t.Rank, len(dst)))
		op.Fold(piece.Of(dst), sources)
		clear(sources)
	}
	return nil
}
