package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Sliced: on one host, a reduce-scatter and then a gather, piece by piece.
// Each member reduces its own slice of a piece, from all sources at once and in
// rank order. A piece is posted before the results of the last are collected,
// which gives the slowest member that much slack.
//
// Cost: two steps for each piece; each rank reads about 2n of the others'.

// slicedReduce leaves the result with one member of the board, or with all.
func slicedReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	b := t.Board
	wanted, lend := root == All || root == b.Rank, len(src) >= choose.LendFrom
	var last Span
	var lastStep uint64
	collect := func() error {
		for i := 1; wanted && lastStep != 0 && i < b.Size; i++ {
			member := (b.Rank + i) % b.Size
			data, err := b.Read(ctx, member, lastStep)
			if err != nil {
				return err
			}
			slice := last.Share(member, b.Size, op.Element).Of(dst)
			if len(dst) >= choose.StreamResultFrom && !sys.Same(dst, src) {
				sys.Stream(slice, data)
			} else {
				copy(slice, data)
			}
		}
		return nil
	}

	for piece := range Cut(len(src), b.Room, op.Element).All {
		slice := piece.Share(b.Rank, b.Size, op.Element)
		inPost := Span{slice.Start - piece.Start, slice.End - piece.Start}
		step, err := postAllBut(ctx, b, piece.Of(src), inPost, lend)
		if err == nil {
			err = collect()
		}
		if err != nil {
			return err
		}

		result := slice.Of(dst)
		if !wanted {
			if result, err = b.Prepare(ctx, slice.Len()); err != nil {
				return err
			}
		}
		if err := fold(ctx, t, result, slice.Of(src), op, step, inPost, b.Size); err != nil {
			return err
		}
		switch {
		case !wanted:
			lastStep = b.Post()
		case root == All:
			lastStep, err = publish(ctx, b, result, lend)
		default:
			lastStep, err = b.Share(ctx, nil)
		}
		if err != nil {
			return err
		}
		last = piece
	}
	if err := collect(); err != nil {
		return err
	}
	return settle(ctx, b, len(src))
}

// postAllBut posts data, leaving a gap where nobody will read.
func postAllBut(ctx context.Context, b *board.Board, data []byte, gap Span, lend bool) (uint64, error) {
	if lend && b.WorthLending(data) {
		return b.Lend(ctx, data)
	}
	room, err := b.Prepare(ctx, len(data))
	if err != nil {
		return 0, err
	}
	b.Stage(room, data[:gap.Start])
	b.Stage(room[gap.End:], data[gap.End:])
	return b.Post(), nil
}
