package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Direct: on one host, each rank posts its data and whoever needs it reads it.
//
// Cost: one step for each piece. A rank that wants the result reads from all p.

// readAll waits until every member has posted a step.
func readAll(ctx context.Context, b *engine.Board, step uint64) error {
	for member := range b.Size {
		if member != b.Rank {
			if _, err := b.Read(ctx, member, step); err != nil {
				return err
			}
		}
	}
	b.AllPosted(step)
	return nil
}

// offer posts data, as a loan if lend allows and it can be one.
func offer(ctx context.Context, b *engine.Board, data []byte, lend bool) (uint64, error) {
	if lend {
		return b.Lend(ctx, data)
	}
	return b.Share(ctx, data)
}

// settle ends a collective of a size at which members may have lent.
func settle(ctx context.Context, b *engine.Board, size int) error {
	if size < lendFrom {
		return nil
	}
	return b.Settle(ctx)
}

// fold sets dst to the reduction of part of the posts of the first n members.
// Own, if not nil, stands in for this member's.
func fold(ctx context.Context, g *engine.Group, dst, own []byte, op *reduce.Op, step uint64, part span, n int) error {
	b, sources := g.Board(), g.Parts(sourceParts, n)
	for member := range sources {
		if sources[member] = own; member != b.Rank || own == nil {
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			sources[member] = part.of(data)
		}
	}
	op.Fold(dst, sources)
	if b.Rank < n {
		sources[b.Rank] = nil // it would keep the caller's buffer alive
	}
	return nil
}

func directBarrier(ctx context.Context, b *engine.Board) error {
	step, err := b.Share(ctx, nil)
	if err != nil {
		return err
	}
	return readAll(ctx, b, step)
}

func directBcast(ctx context.Context, b *engine.Board, buf []byte, root int) error {
	for piece := range cut(len(buf), postSize(b, len(buf)), 1).all {
		if b.Rank == root {
			if _, err := offer(ctx, b, piece.of(buf), len(buf) >= lendFrom); err != nil {
				return err
			}
			continue
		}
		step, err := b.Share(ctx, nil)
		if err != nil {
			return err
		}
		data, err := b.Read(ctx, root, step)
		if err != nil {
			return err
		}
		copy(piece.of(buf), data)
	}
	return settle(ctx, b, len(buf))
}

// directReduce leaves the result with one member of the board, or with All.
func directReduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op, root int) error {
	b := g.Board()
	lend, limit := len(src) >= lendFrom && !sys.Same(dst, src), postSize(b, len(src))
	if root == All {
		limit = b.Room // everyone writes and reads, so there is nothing to overlap
	}
	for piece := range cut(len(src), limit, op.Element).all {
		own := piece.of(src)
		posted := own
		if b.Rank == root {
			posted = nil
		}
		step, err := offer(ctx, b, posted, lend)
		if err == nil && (root == All || root == b.Rank) {
			err = fold(ctx, g, piece.of(dst), own, op, step, span{0, len(own)}, b.Size)
			b.AllPosted(step)
		}
		if err != nil {
			return err
		}
	}
	return settle(ctx, b, len(src))
}

func directScan(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op, exclusive bool) error {
	b := g.Board()
	n := b.Rank + 1
	if exclusive {
		n--
	}
	lend := len(src) >= lendFrom && !sys.Same(dst, src)
	for piece := range cut(len(src), postSize(b, len(src)), op.Element).all {
		own := piece.of(src)
		posted := own
		if b.Rank == b.Size-1 {
			posted = nil
		}
		step, err := offer(ctx, b, posted, lend)
		if err == nil && n > 0 {
			err = fold(ctx, g, piece.of(dst), own, op, step, span{0, len(own)}, n)
		}
		if err != nil {
			return err
		}
	}
	return settle(ctx, b, len(src))
}

// directAllgather is for parts that every member knows to be at most longest.
func directAllgather(ctx context.Context, b *engine.Board, dst func(member int) []byte, src []byte, longest int) error {
	for piece := range cut(longest, b.Room, 1).all {
		step, err := offer(ctx, b, piece.of(src), longest >= lendFrom)
		if err != nil {
			return err
		}
		place(piece.of(dst(b.Rank)), piece.of(src))
		for i := 1; i < b.Size; i++ {
			member := (b.Rank + i) % b.Size
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			copy(piece.of(dst(member)), data)
		}
	}
	return settle(ctx, b, longest)
}

// directAllgatherv compares lengths first, since they set the number of steps.
func directAllgatherv(ctx context.Context, g *engine.Group, dst func(member int) []byte, src []byte) error {
	b := g.Board()
	room, err := b.Prepare(ctx, 8)
	if err != nil {
		return err
	}
	*sys.At[int64](room) = int64(len(src))
	step, longest := b.Post(), 0
	for member := range b.Size {
		data, err := b.Read(ctx, member, step)
		if err != nil {
			return err
		}
		size := int(*sys.At[int64](data))
		if size != len(dst(member)) {
			return g.LengthMismatch(member, size, len(dst(member)))
		}
		longest = max(longest, size)
	}
	return directAllgather(ctx, b, dst, src, longest)
}

// postBlocks posts the same piece of every block of src but this member's own.
func postBlocks(ctx context.Context, b *engine.Board, src []byte, piece span) (uint64, error) {
	room, err := b.Prepare(ctx, b.Size*piece.len())
	if err != nil {
		return 0, err
	}
	for member := range b.Size {
		if member != b.Rank {
			b.Stage(block(room, member, piece.len()), piece.of(block(src, member, len(src)/b.Size)))
		}
	}
	return b.Post(), nil
}

func directAlltoall(ctx context.Context, b *engine.Board, dst, src []byte) error {
	size := len(src) / b.Size
	for piece := range cut(size, b.Room/b.Size, 1).all {
		step, err := postBlocks(ctx, b, src, piece)
		if err != nil {
			return err
		}
		place(piece.of(block(dst, b.Rank, size)), piece.of(block(src, b.Rank, size)))
		for i := 1; i < b.Size; i++ {
			member := (b.Rank + i) % b.Size
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			copy(piece.of(block(dst, member, size)), block(data, b.Rank, piece.len()))
		}
	}
	return nil
}

func directReduceScatter(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op) error {
	b := g.Board()
	for piece := range cut(len(dst), b.Room/b.Size, op.Element).all {
		step, err := postBlocks(ctx, b, src, piece)
		if err != nil {
			return err
		}
		own, mine := piece.of(block(src, b.Rank, len(dst))), span{b.Rank * piece.len(), (b.Rank + 1) * piece.len()}
		if err := fold(ctx, g, piece.of(dst), own, op, step, mine, b.Size); err != nil {
			return err
		}
	}
	return nil
}
