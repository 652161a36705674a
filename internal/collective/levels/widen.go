package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// Widen: a partial sum or product of float16s can leave their range when the whole does
// not. So where one would be stored, each piece of the operands is converted to float32,
// goes through the same collective as that, and is rounded once, at the end.
//
// The piece is borrowed, since that collective needs the Context's scratch for itself.
// It is returned only after success: a failed call's messages may still be using it.
//
// Cost: that of the collective on twice the bytes.

// widened calls run, which reduces float32s in place, for each piece. Dst is nil on a rank that gets no result.
func widened(x *collective.Context, dst, src []byte, op *reduce.Op, run func(wide []byte, op *reduce.Op) error) error {
	for piece := range flat.Cut(len(src), x.Comm().Shape().WidenedPiece(), op.Element).All {
		wide := reduce.BorrowRoom(2 * piece.Len())
		kernel.Widen(op.Narrow, *wide, piece.Of(src))
		if err := run(*wide, op.Widened()); err != nil {
			return err
		}
		if dst != nil {
			kernel.Narrow(op.Narrow, piece.Of(dst), *wide)
		}
		reduce.ReturnRoom(wide)
	}
	return nil
}

// widenedReduceScatter is widened for a part for each rank, of at most longest bytes. If even, all are that long.
func widenedReduceScatter(ctx context.Context, x *collective.Context, dst []byte, src func(rank int) []byte, longest int, even bool, op *reduce.Op) (err error) {
	for piece := range flat.Cut(longest, x.Comm().Shape().WidenedPiece()/x.Size(), op.Element).All {
		wide := reduce.BorrowRoom(x.Size() * 2 * piece.Len())
		part := func(rank int) []byte { return flat.Block(*wide, rank, 2*piece.Len())[:2*len(piece.Of(src(rank)))] }
		for rank := range x.Size() {
			kernel.Widen(op.Narrow, part(rank), piece.Of(src(rank)))
		}
		own := part(x.Rank())
		if even {
			err = reduceScatter(ctx, x, own, *wide, op.Widened())
		} else {
			err = reduceScatterv(ctx, x, own, part, op.Widened())
		}
		if err != nil {
			return err
		}
		kernel.Narrow(op.Narrow, piece.Of(dst), own)
		reduce.ReturnRoom(wide)
	}
	return nil
}
