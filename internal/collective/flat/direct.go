package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Direct: on one host, each rank posts its data and whoever needs it reads it.
//
// Cost: one step for each piece. A rank that wants the result reads from all p.

// publish posts data, as a loan if lend allows and that pays.
func publish(ctx context.Context, b *board.Board, data []byte, lend bool) (uint64, error) {
	if lend && b.WorthLending(data) {
		return b.Lend(ctx, data)
	}
	return b.Share(ctx, data)
}

// settle ends a collective of a size at which members may have lent.
func settle(ctx context.Context, b *board.Board, size int) error {
	if size < choose.LendFrom {
		return nil
	}
	return b.Settle(ctx)
}

// fold sets dst to the reduction of part of the posts of the first n members.
// Own, if not nil, stands in for this member's.
func fold(ctx context.Context, t *collective.Team, dst, own []byte, op *reduce.Op, step uint64, part Span, n int) error {
	b, sources := t.Board, t.Parts(collective.Sources, n)
	for member := range sources {
		if member == b.Rank && own != nil {
			sources[member] = own
			continue
		}
		data, err := b.Read(ctx, member, step)
		if err != nil {
			return err
		}
		sources[member] = part.Of(data)
	}
	op.Fold(dst, sources)
	if b.Rank < n {
		sources[b.Rank] = nil // it would keep the caller's buffer alive
	}
	return nil
}

func directBcast(ctx context.Context, b *board.Board, buf []byte, root int) error {
	for piece := range Cut(len(buf), choose.PostSize(len(buf), b.Room), 1).All {
		if b.Rank == root {
			if _, err := publish(ctx, b, piece.Of(buf), len(buf) >= choose.LendFrom); err != nil {
				return err
			}
			continue
		}
		data, err := b.Hear(ctx, root)
		if err != nil {
			return err
		}
		copy(piece.Of(buf), data)
	}
	return settle(ctx, b, len(buf))
}

// directReduce leaves the result with one member of the board, or with all.
func directReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	b := t.Board
	lend, limit := len(src) >= choose.LendFrom && !sys.Same(dst, src), choose.PostSize(len(src), b.Room)
	if root == All {
		limit = b.Room // everyone writes and reads, so there is nothing to overlap
	}
	for piece := range Cut(len(src), limit, op.Element).All {
		own := piece.Of(src)
		posted := own
		if b.Rank == root {
			posted = nil
		}
		step, err := publish(ctx, b, posted, lend)
		if err == nil && (root == All || root == b.Rank) {
			err = fold(ctx, t, piece.Of(dst), own, op, step, Span{0, len(own)}, b.Size)
			b.AllPosted(step)
		}
		if err != nil {
			return err
		}
	}
	return settle(ctx, b, len(src))
}

func directScan(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	b := t.Board
	n := b.Rank + 1
	if exclusive {
		n--
	}
	lend := len(src) >= choose.LendFrom && !sys.Same(dst, src)
	for piece := range Cut(len(src), choose.PostSize(len(src), b.Room), op.Element).All {
		own := piece.Of(src)
		posted := own
		if b.Rank == b.Size-1 {
			posted = nil
		}
		step, err := publish(ctx, b, posted, lend)
		if err == nil && n > 0 {
			err = fold(ctx, t, piece.Of(dst), own, op, step, Span{0, len(own)}, n)
		}
		if err != nil {
			return err
		}
	}
	return settle(ctx, b, len(src))
}

// directAllgather is for parts that every member knows to be at most longest.
func directAllgather(ctx context.Context, b *board.Board, dst func(member int) []byte, src []byte, longest int) error {
	for piece := range Cut(longest, b.Room, 1).All {
		step, err := publish(ctx, b, piece.Of(src), longest >= choose.LendFrom)
		if err != nil {
			return err
		}
		Place(piece.Of(dst(b.Rank)), piece.Of(src))
		for i := 1; i < b.Size; i++ {
			member := (b.Rank + i) % b.Size
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			copy(piece.Of(dst(member)), data)
		}
		b.AllPosted(step)
	}
	return settle(ctx, b, longest)
}

// directGather is for parts that are all of one length.
func directGather(ctx context.Context, t *collective.Team, dst func(member int) []byte, src []byte, root int) error {
	b := t.Board
	for piece := range Cut(len(src), choose.PostSize(len(src), b.Room), 1).All {
		if b.Rank != root {
			if _, err := b.Share(ctx, piece.Of(src)); err != nil {
				return err
			}
			continue
		}
		step, err := b.Share(ctx, nil)
		if err != nil {
			return err
		}
		if piece.Start == 0 { // while the first pieces are on their way
			Place(dst(root), src)
		}
		for i := 1; i < b.Size; i++ {
			member := t.After(root, i)
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			copy(piece.Of(dst(member)), data)
		}
		b.AllPosted(step)
	}
	return nil
}

func directScatter(ctx context.Context, b *board.Board, dst, src []byte, root int) error {
	for piece := range Cut(len(dst), min(choose.PostSize(len(dst), b.Room), b.Room/(b.Size-1)), 1).All {
		if b.Rank == root {
			if _, err := postBlocks(ctx, b, func(member int) []byte { return Block(src, member, len(dst)) }, piece); err != nil {
				return err
			}
			continue
		}
		data, err := b.Hear(ctx, root)
		if err != nil {
			return err
		}
		copy(piece.Of(dst), Block(data, entryIndex(root, b.Rank), piece.Len()))
	}
	if b.Rank == root {
		Place(dst, Block(src, root, len(dst)))
	}
	return nil
}

// postBlocks posts the same piece of every block of src but this member's own.
func postBlocks(ctx context.Context, b *board.Board, src func(member int) []byte, piece Span) (uint64, error) {
	room, err := b.Prepare(ctx, (b.Size-1)*piece.Len())
	if err != nil {
		return 0, err
	}
	for member := range b.Size {
		if member != b.Rank {
			b.Stage(Block(room, entryIndex(b.Rank, member), piece.Len()), piece.Of(src(member)))
		}
	}
	return b.Post(), nil
}

func directAlltoall(ctx context.Context, b *board.Board, dst, src []byte) error {
	size := len(src) / b.Size
	for piece := range Cut(size, b.Room/b.Size, 1).All {
		step, err := postBlocks(ctx, b, func(member int) []byte { return Block(src, member, size) }, piece)
		if err != nil {
			return err
		}
		Place(piece.Of(Block(dst, b.Rank, size)), piece.Of(Block(src, b.Rank, size)))
		for i := 1; i < b.Size; i++ {
			member := (b.Rank + i) % b.Size
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			copy(piece.Of(Block(dst, member, size)), Block(data, entryIndex(member, b.Rank), piece.Len()))
		}
		b.AllPosted(step)
	}
	return nil
}

func directReduceScatter(ctx context.Context, t *collective.Team, dst []byte, src func(member int) []byte, longest int, op *reduce.Op) error {
	b := t.Board
	for piece := range Cut(longest, b.Room/b.Size, op.Element).All {
		step, err := postBlocks(ctx, b, src, piece)
		if err != nil {
			return err
		}
		result, sources := piece.Of(dst), t.Parts(collective.Sources, b.Size)
		for i := 1; i < b.Size; i++ {
			member := t.After(b.Rank, i)
			data, err := b.Read(ctx, member, step)
			if err != nil {
				return err
			}
			sources[member] = Block(data, entryIndex(member, b.Rank), piece.Len())[:len(result)]
		}
		b.AllPosted(step)
		sources[b.Rank] = piece.Of(src(b.Rank))
		op.Fold(result, sources)
		sources[b.Rank] = nil // it would keep the caller's buffer alive
	}
	return nil
}
