package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Barrier returns once every rank has called it.
func Barrier(ctx context.Context, c *comm.Comm) error {
	if core := (*collective.Comm)(c); core != nil && core.OneStep(0) {
		return typed.Wrap(c, barrierKind, flat.SmallBarrier(ctx, core, &collective.Call{Kind: barrierKind}))
	}
	call := typed.Call{Kind: barrierKind}
	return call.Run(ctx, c, func(x *collective.Context) error { return levels.Barrier(ctx, x) })
}

// Bcast copies the root's buf into every other rank's.
func Bcast[T any](ctx context.Context, c *comm.Comm, buf []T, root int) error {
	call := typed.Even(new(typed.Call), bcastKind, buf, root)
	return call.Run(ctx, c, func(x *collective.Context) error { return levels.Bcast(ctx, x, sys.Bytes(buf), root) })
}

// blockOf is the bytes of one of the blocks of count elements in whole.
func blockOf[T any](whole []T, rank, count int) []byte { return sys.Bytes(whole[rank*count:][:count]) }

// Gather puts rank i's src in block i of the root's dst, whose length is Size
// times that of src.
func Gather[T any](ctx context.Context, c *comm.Comm, dst, src []T, root int) error {
	call := typed.Even(new(typed.Call), gatherKind, src, root)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if x.Rank() == root {
			if err := checkBlocks(c, "dst", dst, "src", src, root); err != nil {
				return err
			}
		}
		return levels.Gather(ctx, x, sys.Bytes(dst), sys.Bytes(src), root)
	})
}

// Allgather is [Gather] to every rank.
func Allgather[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	call := typed.Even(new(typed.Call), allgatherKind, src, 0)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if err := checkBlocks(c, "dst", dst, "src", src, x.Rank()); err != nil {
			return err
		}
		return levels.Allgather(ctx, x, sys.Bytes(dst), sys.Bytes(src))
	})
}

// Scatter puts block i of the root's src in rank i's dst. The length of src is
// Size times that of dst.
func Scatter[T any](ctx context.Context, c *comm.Comm, dst, src []T, root int) error {
	call := typed.Even(new(typed.Call), scatterKind, dst, root)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if x.Rank() == root {
			if err := checkBlocks(c, "src", src, "dst", dst, root); err != nil {
				return err
			}
		}
		return levels.Scatter(ctx, x, sys.Bytes(dst), sys.Bytes(src), root)
	})
}

// Alltoall sends block i of src to rank i, and puts what rank i sends in block
// i of dst. Both have Size blocks of equal length.
func Alltoall[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	call := typed.Even(new(typed.Call), alltoallKind, src, 0)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if err := checkAlltoall(c, dst, src); err != nil {
			return err
		}
		return levels.Alltoall(ctx, x, sys.Bytes(dst), sys.Bytes(src))
	})
}
