package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/algo"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/typed"
)

// Reduce combines every rank's src, element by element, into the root's dst.
func Reduce[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T], root int) error {
	return typed.Reduction(ctx, c, engine.Reduce, dst, src, op.reducer(), root)
}

// Allreduce combines every rank's src, element by element, into every rank's dst.
func Allreduce[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	g, r, info, in, out := (*engine.Group)(c), op.reducer(), datatype.Of[T](), sys.Bytes(src), sys.Bytes(dst)
	if k := r.Code.Kernel(info); k != nil && len(out) == len(in) && algo.Small(g, len(in)) && (sys.Same(out, in) || !sys.Overlap(out, in)) {
		call := engine.Call{Kind: engine.Allreduce, Type: info.ID, Count: int64(len(src)), Op: r.Code, Root: engine.NoRoot}
		return typed.Wrap(g, engine.Allreduce, algo.SmallAllreduce(ctx, g, call, out, in, k))
	}
	return typed.Reduction(ctx, c, engine.Allreduce, dst, src, r, 0)
}

// Scan combines into dst the src of every rank up to and including this one.
func Scan[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	return typed.Reduction(ctx, c, engine.Scan, dst, src, op.reducer(), 0)
}

// Exscan combines into dst the src of every rank before this one. Rank 0's dst
// is left alone.
func Exscan[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	return typed.Reduction(ctx, c, engine.Exscan, dst, src, op.reducer(), 0)
}

// ReduceScatter combines every rank's src and gives block i of the result to
// rank i. The length of src is Size times that of dst, which may be one of its blocks.
func ReduceScatter[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	r, in, out := op.reducer(), sys.Bytes(src), sys.Bytes(dst)
	call := typed.Call{Kind: engine.ReduceScatter, Type: datatype.Of[T](), Count: len(dst), Op: r.Code, Bytes: len(in)}
	return call.Run(c, func(g *engine.Group) error {
		shared := g.Rank()
		if sys.Overlap(out, in) {
			shared = int(sys.Address(out)-sys.Address(in)) / len(out)
		}
		if err := checkBlocks(g, "src", src, "dst", dst, shared); err != nil {
			return err
		}
		var op reduce.Op
		r.Bind(&op, call.Type)
		return algo.ReduceScatter(ctx, g, out, in, &op)
	})
}
