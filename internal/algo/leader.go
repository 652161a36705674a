package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Leader: on one host, member 0 reads every post and the rest read only its answer.
//
// Cost: two steps, but 2p cache lines move where direct moves p².

// leaderBarrier calls meanwhile, if not nil, on member 0 once all have arrived.
func leaderBarrier(ctx context.Context, b *engine.Board, meanwhile func() error) error {
	arrival, err := b.Share(ctx, nil)
	if err == nil && b.Rank == 0 {
		if err = readAll(ctx, b, arrival); err == nil && meanwhile != nil {
			err = meanwhile()
		}
	}
	if err == nil {
		err = directBcast(ctx, b, nil, 0)
	}
	b.AllPosted(arrival)
	return err
}

func leaderAllreduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op) error {
	b := g.Board()
	if err := directReduce(ctx, g, dst, src, op, 0); err != nil {
		return err
	}
	contributed := b.Step()
	err := directBcast(ctx, b, dst, 0)
	if len(src) < lendFrom { // else the last step was Settle's, which the leader need not have read
		b.AllPosted(contributed)
	}
	return err
}

// gatherToLeader puts member i's src in block i of member 0's dst.
func gatherToLeader(ctx context.Context, b *engine.Board, dst, src []byte) error {
	for piece := range cut(len(src), b.Room, 1).all {
		step, err := b.Share(ctx, piece.of(src))
		for member := 0; err == nil && b.Rank == 0 && member < b.Size; member++ {
			var data []byte
			data, err = b.Read(ctx, member, step)
			copy(piece.of(block(dst, member, len(src))), data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
