package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Each function here runs the algorithm that select.go picks.

// All stands for a root when every rank wants the result.
const All = engine.NoRoot

// place is copy, but free when the call is in place.
func place(dst, src []byte) {
	if !sys.Same(dst, src) {
		copy(dst, src)
	}
}

// Barrier returns once every rank has entered it.
func Barrier(ctx context.Context, g *engine.Group) error {
	if g.Size() == 1 {
		return nil
	}
	switch pickBarrier(g) {
	case direct:
		return directBarrier(ctx, g.Board())
	case leader:
		return leaderBarrier(ctx, g.Board(), nil)
	case twoLevel:
		return twoLevelBarrier(ctx, g)
	default:
		return disseminationBarrier(ctx, everyone(g))
	}
}

// Bcast copies root's buf to everyone's.
func Bcast(ctx context.Context, g *engine.Group, buf []byte, root int) error {
	if g.Size() == 1 {
		return nil
	}
	switch a := pickBcast(g, len(buf)); a {
	case direct:
		return directBcast(ctx, g.Board(), buf, root)
	case twoLevel:
		return TwoLevelBcast(ctx, g, buf, root)
	default:
		return bcastByMessages(ctx, everyone(g), a, buf, root)
	}
}

func bcastByMessages(ctx context.Context, t *team, a algorithm, buf []byte, root int) error {
	if a == pipeline {
		return pipelineBcast(ctx, t, buf, root)
	}
	return binomialBcast(ctx, t, buf, root)
}

// Allreduce combines everyone's src into everyone's dst.
func Allreduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op) error {
	if g.Size() == 1 {
		place(dst, src)
		return nil
	}
	switch a := pickAllreduce(g, len(src), op); a {
	case direct:
		return directReduce(ctx, g, dst, src, op, All)
	case leader:
		return leaderAllreduce(ctx, g, dst, src, op)
	case sliced:
		return slicedReduce(ctx, g, dst, src, op, All)
	case twoLevel:
		return TwoLevelAllreduce(ctx, g, dst, src, op)
	default:
		return allreduceByMessages(ctx, everyone(g), a, dst, src, op)
	}
}

func allreduceByMessages(ctx context.Context, t *team, a algorithm, dst, src []byte, op *reduce.Op) error {
	switch a {
	case ring:
		return ringAllreduce(ctx, t, dst, src, op)
	case doubling:
		return doublingAllreduce(ctx, t, dst, src, op)
	default:
		return pipelineAllreduce(ctx, t, dst, src, op)
	}
}

// Reduce combines everyone's src into root's dst, which is nil elsewhere.
func Reduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op, root int) error {
	if g.Size() == 1 {
		place(dst, src)
		return nil
	}
	switch pickReduce(g, len(src), op) {
	case direct:
		return directReduce(ctx, g, dst, src, op, root)
	case sliced:
		return slicedReduce(ctx, g, dst, src, op, root)
	case twoLevel:
		return twoLevelReduce(ctx, g, dst, src, op, root)
	case binomial:
		return binomialReduce(ctx, everyone(g), dst, src, op, root)
	default:
		return pipelineReduce(ctx, everyone(g), dst, src, op, root)
	}
}

// Scan combines the src of the ranks up to this one, or if exclusive before it.
func Scan(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op, exclusive bool) error {
	if g.Size() == 1 {
		if !exclusive {
			place(dst, src)
		}
		return nil
	}
	switch pickScan(g, len(src), op) {
	case direct:
		return directScan(ctx, g, dst, src, op, exclusive)
	case doubling:
		return doublingScan(ctx, everyone(g), dst, src, op, exclusive)
	default:
		return pipelineScan(ctx, everyone(g), dst, src, op, exclusive)
	}
}

// ReduceScatter combines block i of everyone's src into rank i's dst, which
// may be any one block of its src.
func ReduceScatter(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op) error {
	switch {
	case g.Size() == 1:
		place(dst, src)
		return nil
	case pickReduceScatter(g, op) == direct:
		return directReduceScatter(ctx, g, dst, src, op)
	default:
		return pairwiseReduceScatter(ctx, everyone(g), dst, src, op)
	}
}

// Allgather puts rank i's src in block i of everyone's dst.
func Allgather(ctx context.Context, g *engine.Group, dst, src []byte) error {
	size := len(src)
	part := func(rank int) []byte { return block(dst, rank, size) }
	if g.Size() == 1 {
		place(dst, src)
		return nil
	}
	switch pickAllgather(g, size) {
	case direct:
		return directAllgather(ctx, g.Board(), part, src, size)
	case twoLevel:
		return twoLevelAllgather(ctx, g, dst, src)
	case ring:
		return ringAllgather(ctx, everyone(g), part, src)
	default:
		place(part(g.Rank()), src)
		return disseminationAllgather(ctx, everyone(g), dst, func(rank int) int { return rank * size })
	}
}

// Allgatherv puts rank i's src in everyone's dst(i).
func Allgatherv(ctx context.Context, g *engine.Group, dst func(rank int) []byte, src []byte) error {
	if g.Size() > 1 && pickAllgatherv(g) == direct {
		return directAllgatherv(ctx, g, dst, src)
	}
	return ringAllgather(ctx, everyone(g), dst, src)
}

// Alltoall sends block i of src to rank i, and puts rank i's in block i of dst.
func Alltoall(ctx context.Context, g *engine.Group, dst, src []byte) error {
	size := len(src) / g.Size()
	if g.Size() > 1 && pickAlltoall(g, size) == direct {
		return directAlltoall(ctx, g.Board(), dst, src)
	}
	return Alltoallv(ctx, g,
		func(rank int) []byte { return block(dst, rank, size) },
		func(rank int) []byte { return block(src, rank, size) })
}
