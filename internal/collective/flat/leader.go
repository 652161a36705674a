package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Leader: member 0 hears from everyone, and the rest hear only its answer.
//
// Cost: on a board, two steps, but 2p cache lines move where direct moves p².

// LeaderBarrier calls meanwhile, if not nil, on member 0 once all have arrived.
func LeaderBarrier(ctx context.Context, t *collective.Team, meanwhile func() error) error {
	err := GatherToLeader(ctx, t, func(int) []byte { return nil }, nil)
	if err == nil && t.Rank == 0 && meanwhile != nil {
		err = meanwhile()
	}
	if err != nil {
		return err
	}
	if t.Board == nil {
		return Bcast(ctx, t, nil, 0)
	}
	arrival := t.Board.Step()
	err = directBcast(ctx, t.Board, nil, 0)
	t.Board.AllPosted(arrival)
	return err
}

func leaderAllreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	b := t.Board
	if err := directReduce(ctx, t, dst, src, op, 0); err != nil {
		return err
	}
	contributed := b.Step()
	err := directBcast(ctx, b, dst, 0)
	if len(src) < choose.LendFrom { // else the last step was Settle's, which the leader need not have read
		b.AllPosted(contributed)
	}
	return err
}

// GatherToLeader puts member i's src in member 0's dst(i). On a board, all must be of one length.
func GatherToLeader(ctx context.Context, t *collective.Team, dst func(member int) []byte, src []byte) error {
	b := t.Board
	if b == nil {
		return Gatherv(ctx, t, dst, src, 0)
	}
	for piece := range Cut(len(src), b.Room, 1).All {
		step, err := b.Share(ctx, piece.Of(src))
		for member := 0; err == nil && b.Rank == 0 && member < b.Size; member++ {
			var data []byte
			data, err = b.Read(ctx, member, step)
			copy(piece.Of(dst(member)), data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
