package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Reduce combines every rank's src, element by element, into the root's dst.
func Reduce[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T], root int) error {
	return typed.Reduce(ctx, c, reduceKind, typed.ToRoot, dst, src, op.reducer(), root)
}

// Allreduce combines every rank's src, element by element, into every rank's dst.
func Allreduce[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	core, r, info, in, out := (*collective.Comm)(c), op.reducer(), datatype.Of[T](), sys.Bytes(src), sys.Bytes(dst)
	alike := len(out) == len(in) && (sys.Same(out, in) || !sys.Overlap(out, in))
	if k := r.Code.Kernel(info); k != nil && alike && core != nil && core.OneStep(len(in)) {
		call := collective.Call{Kind: allreduceKind, Type: info, Count: len(src), Op: r.Code, Bytes: len(in)}
		return typed.Wrap(c, allreduceKind, flat.SmallAllreduce(ctx, core, &call, out, in, k))
	}
	return typed.Reduce(ctx, c, allreduceKind, typed.ToAll, dst, src, r, 0)
}

// Scan combines into dst the src of every rank up to and including this one.
func Scan[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	return typed.Reduce(ctx, c, scanKind, typed.Inclusive, dst, src, op.reducer(), 0)
}

// Exscan combines into dst the src of every rank before this one. Rank 0's dst
// is left alone.
func Exscan[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	return typed.Reduce(ctx, c, exscanKind, typed.Exclusive, dst, src, op.reducer(), 0)
}

// ReduceScatter combines every rank's src and gives block i of the result to
// rank i. The length of src is Size times that of dst, which may be one of its blocks.
func ReduceScatter[T any](ctx context.Context, c *comm.Comm, dst, src []T, op Op[T]) error {
	r, in, out := op.reducer(), sys.Bytes(src), sys.Bytes(dst)
	call := typed.Call{Kind: reduceScatterKind, Type: datatype.Of[T](), Count: len(dst), Op: r.Code, Bytes: len(in)}
	return call.Run(ctx, c, func(x *collective.Context) error {
		if err := checkReduceScatter(c, dst, src); err != nil {
			return err
		}
		var op reduce.Op
		r.Bind(&op, call.Type)
		return levels.ReduceScatter(ctx, x, out, in, &op)
	})
}
