package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Each function here runs the algorithm that package choose picks for the team.
// One whose name ends in By takes a pick that the caller has made.

// All stands for a root when every member wants the result.
const All = -1

// Barrier returns once every member has entered it.
func Barrier(ctx context.Context, t *collective.Team) error {
	shape := t.Shape()
	switch a := shape.Barrier(); {
	case t.Size == 1:
		return nil
	case a == choose.Direct:
		return t.Board.Meet(ctx, nil, nil)
	case a == choose.Leader:
		return LeaderBarrier(ctx, t, nil)
	default:
		return disseminationBarrier(ctx, t)
	}
}

// Bcast copies root's buf to everyone's.
func Bcast(ctx context.Context, t *collective.Team, buf []byte, root int) error {
	shape := t.Shape()
	return BcastBy(ctx, t, shape.Bcast(len(buf)), buf, root)
}

func BcastBy(ctx context.Context, t *collective.Team, a choose.Algorithm, buf []byte, root int) error {
	switch {
	case t.Size == 1:
		return nil
	case a == choose.Direct:
		return directBcast(ctx, t.Board, buf, root)
	case a == choose.Pipeline:
		return pipelineBcast(ctx, t, buf, root)
	default:
		return binomialBcast(ctx, t, buf, root)
	}
}

// Allreduce combines everyone's src into everyone's dst.
func Allreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	shape := t.Shape()
	return AllreduceBy(ctx, t, shape.Allreduce(len(src), op), dst, src, op)
}

func AllreduceBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte, op *reduce.Op) error {
	if t.Size == 1 {
		Place(dst, src)
		return nil
	}
	switch a {
	case choose.Direct:
		return directReduce(ctx, t, dst, src, op, All)
	case choose.Leader:
		return leaderReduce(ctx, t, dst, src, op, All)
	case choose.Sliced:
		return slicedReduce(ctx, t, dst, src, op, All)
	case choose.Ring:
		return ringAllreduce(ctx, t, dst, src, op)
	case choose.Halving:
		return rabenseifnerAllreduce(ctx, t, dst, src, op)
	case choose.Doubling:
		return doublingAllreduce(ctx, t, dst, src, op)
	default:
		return pipelineAllreduce(ctx, t, dst, src, op)
	}
}

// Reduce combines everyone's src into root's dst, which is not used elsewhere.
func Reduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	shape := t.Shape()
	return ReduceBy(ctx, t, shape.Reduce(len(src), op), dst, src, op, root)
}

func ReduceBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte, op *reduce.Op, root int) error {
	if t.Size == 1 {
		Place(dst, src)
		return nil
	}
	switch a {
	case choose.Direct:
		return directReduce(ctx, t, dst, src, op, root)
	case choose.Leader:
		return leaderReduce(ctx, t, dst, src, op, root)
	case choose.Sliced:
		return slicedReduce(ctx, t, dst, src, op, root)
	case choose.Halving:
		return rabenseifnerReduce(ctx, t, dst, src, op, root)
	case choose.Binomial:
		return binomialReduce(ctx, t, dst, src, op, root)
	default:
		return pipelineReduce(ctx, t, dst, src, op, root)
	}
}

// Scan combines the src of the members up to this one, or if exclusive before it.
func Scan(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	if t.Size == 1 {
		if !exclusive {
			Place(dst, src)
		}
		return nil
	}
	switch shape := t.Shape(); shape.Scan(len(src), op) {
	case choose.Direct:
		return directScan(ctx, t, dst, src, op, exclusive)
	case choose.Doubling:
		return doublingScan(ctx, t, dst, src, op, exclusive)
	case choose.Tree:
		return treeScan(ctx, t, dst, src, op, exclusive)
	default:
		return pipelineScan(ctx, t, dst, src, op, exclusive)
	}
}

// ReduceScatterBy combines block i of everyone's src into member i's dst, which
// may be any one block of its src.
func ReduceScatterBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte, op *reduce.Op) error {
	block := func(member int) []byte { return Block(src, member, len(dst)) }
	if t.Size > 1 && a == choose.Halving {
		return halvingReduceScatter(ctx, t, dst, block, op)
	}
	return reduceScatterPartsBy(ctx, t, a, dst, block, len(dst), op)
}

// ReduceScatterParts is that for blocks src(i), on whose lengths, of at most longest, all agree.
func ReduceScatterParts(ctx context.Context, t *collective.Team, dst []byte, src func(member int) []byte, longest int, op *reduce.Op) error {
	shape := t.Shape()
	return reduceScatterPartsBy(ctx, t, shape.ReduceScatterParts(op), dst, src, longest, op)
}

func reduceScatterPartsBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst []byte, src func(member int) []byte, longest int, op *reduce.Op) error {
	switch {
	case t.Size == 1:
		Place(dst, src(0))
		return nil
	case a == choose.Direct:
		return directReduceScatter(ctx, t, dst, src, longest, op)
	default:
		return pairwiseReduceScatter(ctx, t, dst, src, longest, op)
	}
}

// GatherBy puts member i's src in block i of root's dst.
func GatherBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte, root int) error {
	part := func(member int) []byte { return Block(dst, member, len(src)) }
	switch {
	case t.Size > 1 && a == choose.Direct:
		return directGather(ctx, t, part, src, root)
	case t.Size > 1 && a == choose.Leader:
		return leaderGather(ctx, t, dst, src, root)
	default:
		return linearGather(ctx, t, part, src, root)
	}
}

func partLimit(t *collective.Team) int {
	shape := t.Shape()
	shape.Room = t.Board.Room // a channel's is smaller
	return shape.PartLimit()
}

// GathervBy puts member i's src in root's dst(i).
func GathervBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst func(member int) []byte, src []byte, root int) error {
	if t.Size > 1 && a == choose.Direct {
		return directGatherv(ctx, t, dst, src, root)
	}
	return linearGather(ctx, t, dst, src, root)
}

// ScatterBy puts block i of root's src in member i's dst.
func ScatterBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte, root int) error {
	if t.Size > 1 && a == choose.Direct {
		return directScatter(ctx, t.Board, dst, src, root)
	}
	return linearScatter(ctx, t, dst, func(member int) []byte { return Block(src, member, len(dst)) }, root)
}

// ScattervBy puts root's src(i) in member i's dst.
func ScattervBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst []byte, src func(member int) []byte, root int) error {
	if t.Size > 1 && a == choose.Direct {
		return directScatterv(ctx, t, dst, src, root, partLimit(t))
	}
	return linearScatter(ctx, t, dst, src, root)
}

// Allgather puts member i's src in block i of everyone's dst.
func Allgather(ctx context.Context, t *collective.Team, dst, src []byte) error {
	shape := t.Shape()
	return AllgatherBy(ctx, t, shape.Allgather(len(src)), dst, src)
}

func AllgatherBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte) error {
	size := len(src)
	part := func(member int) []byte { return Block(dst, member, size) }
	switch {
	case t.Size > 1 && a == choose.Direct:
		return directAllgather(ctx, t.Board, part, src, size)
	case t.Size > 1 && a == choose.Leader:
		return leaderGather(ctx, t, dst, src, All)
	case a == choose.Ring:
		return ringAllgather(ctx, t, part, src)
	default:
		Place(part(t.Rank), src)
		return AllgatherInPlace(ctx, t, dst, func(member int) int { return member * size })
	}
}

// AllgatherInPlace fills buf, in which member i's block runs from start(i) to
// start(i+1) and this member's is already there.
func AllgatherInPlace(ctx context.Context, t *collective.Team, buf []byte, start func(member int) int) error {
	if shape := t.Shape(); shape.Spread(len(buf)) == choose.Doubling {
		return doublingAllgather(ctx, t, buf, start)
	}
	return disseminationAllgather(ctx, t, buf, start)
}

// AllgathervBy puts member i's src in everyone's dst(i).
func AllgathervBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst func(member int) []byte, src []byte) error {
	if t.Size > 1 && a == choose.Direct {
		return directAllgatherv(ctx, t, dst, src)
	}
	return ringAllgather(ctx, t, dst, src)
}

// AlltoallBy sends block i of src to member i, and puts member i's in block i of dst.
func AlltoallBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src []byte) error {
	if t.Size > 1 && a == choose.Direct {
		return directAlltoall(ctx, t.Board, dst, src)
	}
	size := len(src) / t.Size
	return AlltoallvBy(ctx, t, choose.Pairwise,
		func(member int) []byte { return Block(dst, member, size) },
		func(member int) []byte { return Block(src, member, size) })
}

// AlltoallvBy sends src(i) to member i, and puts what that sends in dst(i).
func AlltoallvBy(ctx context.Context, t *collective.Team, a choose.Algorithm, dst, src func(member int) []byte) error {
	var err error
	if t.Size > 1 && a == choose.Direct {
		err = directAlltoallv(ctx, t, dst, src, partLimit(t))
	} else {
		err = PairwiseAlltoall(ctx, t, dst, src, 0)
	}
	if err == nil {
		Place(dst(t.Rank), src(t.Rank))
	}
	return err
}
