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
// Cost: ⌈p / choose.MessagesAtOnce⌉ rounds, and p-1 peers; each byte moves once.

// eachPartner calls start for every other member, and completes what it starts.
func eachPartner(ctx context.Context, t *collective.Team, start func(partner int) error) error {
	return meetEach(ctx, t, func(int) {}, start)
}

// meetEach is eachPartner, but first calls expect for all the partners that are
// to be in flight together, so that no message comes before its receive.
func meetEach(ctx context.Context, t *collective.Team, expect func(partner int), start func(partner int) error) error {
	for rounds := range Cut(t.Size, choose.MessagesAtOnce, 1).All {
		for round := rounds.Start; round < rounds.End; round++ {
			if partner := t.After(round, -t.Rank); partner != t.Rank {
				expect(partner)
			}
		}
		for round := rounds.Start; round < rounds.End; round++ {
			if partner := t.After(round, -t.Rank); partner != t.Rank {
				if err := start(partner); err != nil {
					return err
				}
			}
		}
		if err := t.Complete(ctx); err != nil {
			return err
		}
	}
	return nil
}

// PairwiseAlltoall exchanges the blocks that are at least shortest bytes long.
//
// Blocks go in segments, so that a rank working in place needs little scratch.
// There is always one, even if empty, which shows any difference in length.
func PairwiseAlltoall(ctx context.Context, t *collective.Team, dst, src func(rank int) []byte, shortest int) error {
	for partner := range t.Size {
		if in := dst(partner); partner != t.Rank && len(in) >= max(shortest, 1) && sys.Same(in, src(partner)) {
			return pairwiseInPlace(ctx, t, dst, src, shortest)
		}
	}
	segments := func(begin func(peer int, part []byte, whole int), partner int, block []byte) {
		if len(block) >= shortest {
			for segment := range Cut(len(block), t.Segment(), 1).All {
				begin(partner, segment.Of(block), len(block))
			}
		}
	}
	return meetEach(ctx, t, func(partner int) { segments(t.StartRecvPart, partner, dst(partner)) }, func(partner int) error {
		segments(t.StartSendPart, partner, src(partner))
		return nil
	})
}

// pairwiseInPlace waits after each segment that it had to copy. So it must not
// post receives ahead: it would wait for partners that are waiting for it.
func pairwiseInPlace(ctx context.Context, t *collective.Team, dst, src func(rank int) []byte, shortest int) error {
	limit := t.Segment()
	return eachPartner(ctx, t, func(partner int) error {
		in, out := dst(partner), src(partner)
		inPlace := len(in) >= max(shortest, 1) && sys.Same(in, out)
		for start := 0; start < max(len(in), len(out), 1); start += limit {
			segment := Span{start, start + limit}
			outgoing := segment.Of(out)
			if inPlace {
				outgoing = append(t.Scratch(collective.Partial, len(outgoing))[:0], outgoing...)
			}
			if start < max(len(in), 1) && len(in) >= shortest {
				t.StartRecvPart(partner, segment.Of(in), len(in))
			}
			if start < max(len(out), 1) && len(out) >= shortest {
				t.StartSendPart(partner, outgoing, len(out))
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
func pairwiseReduceScatter(ctx context.Context, t *collective.Team, dst []byte, src func(member int) []byte, longest int, op *reduce.Op) error {
	shape := t.Shape()
	for piece := range Cut(longest, shape.Workspace()/t.Size, op.Element).All {
		result := piece.Of(dst)
		incoming, sources := t.Scratch(collective.Incoming, t.Size*len(result)), t.Parts(collective.Sources, t.Size)
		err := meetEach(ctx, t, func(partner int) {
			sources[partner] = Block(incoming, partner, len(result))
			t.StartRecv(partner, sources[partner])
		}, func(partner int) error {
			t.StartSend(partner, piece.Of(src(partner)))
			return nil
		})
		if err != nil {
			return err
		}
		sources[t.Rank] = piece.Of(src(t.Rank))
		op.Fold(result, sources)
		clear(sources)
	}
	return nil
}
