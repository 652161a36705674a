package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/algo"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/typed"
)

// Barrier returns once every rank has called it.
func Barrier(ctx context.Context, c *comm.Comm) error {
	if g := (*engine.Group)(c); algo.Small(g, 0) {
		return typed.Wrap(g, engine.Barrier, algo.SmallBarrier(ctx, g))
	}
	call := typed.Call{Kind: engine.Barrier}
	return call.Run(c, func(g *engine.Group) error { return algo.Barrier(ctx, g) })
}

// Bcast copies the root's buf into every other rank's.
func Bcast[T any](ctx context.Context, c *comm.Comm, buf []T, root int) error {
	return typed.Bcast(ctx, c, engine.Bcast, buf, root)
}

// even describes a call in which each rank's block is like this one.
func even[T any](kind engine.Kind, block []T, root int) typed.Call {
	return typed.Call{Kind: kind, Type: datatype.Of[T](), Count: len(block), Root: root, Bytes: len(sys.Bytes(block))}
}

// blockOf is the bytes of one of the blocks of count elements in whole.
func blockOf[T any](whole []T, rank, count int) []byte { return sys.Bytes(whole[rank*count:][:count]) }

// Gather puts rank i's src in block i of the root's dst, whose length is Size
// times that of src.
func Gather[T any](ctx context.Context, c *comm.Comm, dst, src []T, root int) error {
	call := even(engine.Gather, src, root)
	return call.Run(c, func(g *engine.Group) error {
		if g.Rank() == root {
			if err := checkBlocks(g, "dst", dst, "src", src, root); err != nil {
				return err
			}
		}
		return algo.Gatherv(ctx, g, func(rank int) []byte { return blockOf(dst, rank, len(src)) }, sys.Bytes(src), root)
	})
}

// Allgather is [Gather] to every rank.
func Allgather[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	call := even(engine.Allgather, src, 0)
	return call.Run(c, func(g *engine.Group) error {
		if err := checkBlocks(g, "dst", dst, "src", src, g.Rank()); err != nil {
			return err
		}
		return algo.Allgather(ctx, g, sys.Bytes(dst), sys.Bytes(src))
	})
}

// Scatter puts block i of the root's src in rank i's dst. The length of src is
// Size times that of dst.
func Scatter[T any](ctx context.Context, c *comm.Comm, dst, src []T, root int) error {
	call := even(engine.Scatter, dst, root)
	return call.Run(c, func(g *engine.Group) error {
		if g.Rank() == root {
			if err := checkBlocks(g, "src", src, "dst", dst, root); err != nil {
				return err
			}
		}
		return algo.Scatterv(ctx, g, sys.Bytes(dst), func(rank int) []byte { return blockOf(src, rank, len(dst)) }, root)
	})
}

// Alltoall sends block i of src to rank i, and puts what rank i sends in block
// i of dst. Both have Size blocks of equal length.
func Alltoall[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	call := even(engine.Alltoall, src, 0)
	return call.Run(c, func(g *engine.Group) error {
		if len(src)%g.Size() != 0 {
			return typed.Invalid("len(src) is %d, which %d ranks cannot share equally", len(src), g.Size())
		}
		if err := typed.CheckAlike(dst, src); err != nil {
			return err
		}
		return algo.Alltoall(ctx, g, sys.Bytes(dst), sys.Bytes(src))
	})
}
