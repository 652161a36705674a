package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Pairwise: in round k, ranks whose sum is k modulo p exchange their blocks.
// Several rounds are in flight at once.
//
// Cost: p rounds; each byte moves once.

// eachPartner calls start for every other member, and completes what it starts.
func (t *team) eachPartner(ctx context.Context, start func(partner int) error) error {
	for round := range t.size {
		var err error
		if partner := t.after(round, -t.rank); partner != t.rank {
			err = start(partner)
		}
		if err == nil && (round+1)%messagesAtOnce == 0 {
			err = t.Complete(ctx)
		}
		if err != nil {
			return err
		}
	}
	return t.Complete(ctx)
}

// Alltoallv sends src(i) to rank i, and puts what that sends in dst(i).
//
// Blocks go in segments, so that a rank working in place needs little scratch.
// There is always one, even if empty, which shows any difference in length.
func Alltoallv(ctx context.Context, g *engine.Group, dst, src func(rank int) []byte) error {
	t, limit := everyone(g), g.Segment()
	err := t.eachPartner(ctx, func(partner int) error {
		in, out := dst(partner), src(partner)
		inPlace := len(in) > 0 && sys.Same(in, out)
		for start := 0; start < max(len(in), len(out), 1); start += limit {
			segment := span{start, start + limit}
			if start < max(len(out), 1) {
				outgoing := segment.of(out)
				if inPlace {
					outgoing = append(g.Scratch(partialScratch, len(outgoing))[:0], outgoing...)
				}
				g.StartSendPart(partner, outgoing, len(out))
			}
			if start < max(len(in), 1) {
				g.StartRecvPart(partner, segment.of(in), len(in))
			}
			if inPlace {
				if err := t.Complete(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil {
		place(dst(t.rank), src(t.rank))
	}
	return err
}

// pairwiseReduceScatter collects one piece from everyone and folds them in rank order.
func pairwiseReduceScatter(ctx context.Context, t *team, dst, src []byte, op *reduce.Op) error {
	for piece := range cut(len(dst), 2*t.Segment()/t.size, op.Element).all {
		incoming, sources := t.Scratch(incomingScratch, t.size*piece.len()), t.Parts(sourceParts, t.size)
		err := t.eachPartner(ctx, func(partner int) error {
			sources[partner] = block(incoming, partner, piece.len())
			t.startSend(partner, piece.of(block(src, partner, len(dst))))
			t.startRecv(partner, sources[partner])
			return nil
		})
		if err != nil {
			return err
		}
		sources[t.rank] = piece.of(block(src, t.rank, len(dst)))
		op.Fold(piece.of(dst), sources)
		clear(sources)
	}
	return nil
}
