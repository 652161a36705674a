package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Sliced: on one host, a reduce-scatter and then a gather, piece by piece.
// Each member reduces its own slice of a piece, from all sources at once and in
// rank order. A piece is posted before the results of the last are collected,
// which gives the slowest member that much slack.
//
// Cost: two steps for each piece; each rank reads about 2n of the others'.

// slicedReduce leaves the result with one member of the board, or with All.
func slicedReduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op, root int) error {
	b := g.Board()
	wanted, lend := root == All || root == b.Rank, len(src) >= lendFrom
	var last span
	var lastStep uint64
	collect := func() error {
		for i := 1; wanted && lastStep != 0 && i < b.Size; i++ {
			member := (b.Rank + i) % b.Size
			data, err := b.Read(ctx, member, lastStep)
			if err != nil {
				return err
			}
			if slice := last.share(member, b.Size, op.Element).of(dst); len(dst) >= streamResultFrom && !sys.Same(dst, src) {
				sys.Stream(slice, data)
			} else {
				copy(slice, data)
			}
		}
		return nil
	}

	for piece := range cut(len(src), b.Room, op.Element).all {
		slice := piece.share(b.Rank, b.Size, op.Element)
		inPost := span{slice.start - piece.start, slice.end - piece.start}
		step, err := postAllBut(ctx, b, piece.of(src), inPost, lend)
		if err == nil {
			err = collect()
		}
		if err != nil {
			return err
		}

		result := slice.of(dst)
		if !wanted {
			if result, err = b.Prepare(ctx, slice.len()); err != nil {
				return err
			}
		}
		if err := fold(ctx, g, result, slice.of(src), op, step, inPost, b.Size); err != nil {
			return err
		}
		switch {
		case !wanted:
			lastStep = b.Post()
		case root == All:
			lastStep, err = offer(ctx, b, result, lend)
		default:
			lastStep, err = b.Share(ctx, nil)
		}
		if last = piece; err != nil {
			return err
		}
	}
	if err := collect(); err != nil {
		return err
	}
	return settle(ctx, b, len(src))
}

// postAllBut posts data, leaving a gap where nobody will read.
func postAllBut(ctx context.Context, b *engine.Board, data []byte, gap span, lend bool) (uint64, error) {
	if lend && b.CanLend(data) {
		return b.Lend(ctx, data)
	}
	room, err := b.Prepare(ctx, len(data))
	if err != nil {
		return 0, err
	}
	b.Stage(room, data[:gap.start])
	b.Stage(room[gap.end:], data[gap.end:])
	return b.Post(), nil
}
