package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// These are their namesakes in package flat, for every rank of a communicator.

func Barrier(ctx context.Context, x *collective.Context) error {
	if x.Comm().Shape().Barrier() == choose.TwoLevel {
		return stackOf(x, 0, 0).barrierFrom(ctx, 0)
	}
	return flat.Barrier(ctx, x.Everyone())
}

func Bcast(ctx context.Context, x *collective.Context, buf []byte, root int) error {
	a := x.Comm().Shape().Bcast(len(buf))
	if a == choose.TwoLevel {
		return BcastByLevel(ctx, x, buf, root)
	}
	return flat.BcastBy(ctx, x.Everyone(), a, buf, root)
}

func Allreduce(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	if x.Comm().Shape().Widens(op) {
		return widened(x, dst, src, op, func(wide []byte, op *reduce.Op) error { return Allreduce(ctx, x, wide, wide, op) })
	}
	a := x.Comm().Shape().Allreduce(len(src), op)
	if a == choose.TwoLevel {
		return AllreduceByLevel(ctx, x, dst, src, op)
	}
	return flat.AllreduceBy(ctx, x.Everyone(), a, dst, src, op)
}

// Reduce takes a nil dst on all but the root.
func Reduce(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op, root int) error {
	if x.Comm().Shape().Widens(op) {
		return widened(x, dst, src, op, func(wide []byte, op *reduce.Op) error { return Reduce(ctx, x, wide, wide, op, root) })
	}
	a := x.Comm().Shape().Reduce(len(src), op)
	if a == choose.TwoLevel {
		return reduceByLevel(ctx, x, dst, src, op, root)
	}
	return flat.ReduceBy(ctx, x.Everyone(), a, dst, src, op, root)
}

func Scan(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op, exclusive bool) error {
	if !x.Comm().Shape().Widens(op) {
		return flat.Scan(ctx, x.Everyone(), dst, src, op, exclusive)
	}
	if exclusive && x.Rank() == 0 {
		dst = nil
	}
	return widened(x, dst, src, op, func(wide []byte, op *reduce.Op) error { return flat.Scan(ctx, x.Everyone(), wide, wide, op, exclusive) })
}

func ReduceScatter(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	if x.Comm().Shape().Widens(op) {
		return widenedReduceScatter(ctx, x, dst, blocks(src, len(dst)), len(dst), true, op)
	}
	return reduceScatter(ctx, x, dst, src, op)
}

func reduceScatter(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	shape := x.Comm().Shape()
	switch a := shape.ReduceScatter(len(dst), op); {
	case a == choose.TwoLevel && shape.CarriersReduce(len(dst), op):
		return carriedReduceScatter(ctx, x, dst, src, op)
	case a == choose.TwoLevel:
		return reduceScatterByLevel(ctx, x, dst, src, op)
	case a == choose.Bruck:
		return relayedReduceScatter(ctx, x, dst, src, op)
	default:
		return flat.ReduceScatterBy(ctx, x.Everyone(), a, dst, src, op)
	}
}

// ReduceScatterv combines everyone's src(i), on whose lengths all agree, into rank i's dst.
func ReduceScatterv(ctx context.Context, x *collective.Context, dst []byte, src func(rank int) []byte, op *reduce.Op) error {
	if !x.Comm().Shape().Widens(op) {
		return reduceScatterv(ctx, x, dst, src, op)
	}
	longest := 0
	for rank := range x.Size() {
		longest = max(longest, len(src(rank)))
	}
	return widenedReduceScatter(ctx, x, dst, src, longest, false, op)
}

func reduceScatterv(ctx context.Context, x *collective.Context, dst []byte, src func(rank int) []byte, op *reduce.Op) error {
	total, longest, before := 0, 0, 0
	for rank := range x.Size() {
		if rank == x.Rank() {
			before = total
		}
		total, longest = total+len(src(rank)), max(longest, len(src(rank)))
	}
	if !x.Comm().Shape().AllreducesParts(total) {
		return flat.ReduceScatterParts(ctx, x.Everyone(), dst, src, longest, op)
	}
	whole := x.Scratch(collective.Value, total)[:0]
	for rank := range x.Size() {
		whole = append(whole, src(rank)...)
	}
	err := Allreduce(ctx, x, whole, whole, op)
	if err == nil {
		copy(dst, whole[before:])
	}
	return err
}

// blocks gives the ranks' blocks of whole.
func blocks(whole []byte, size int) func(rank int) []byte {
	return func(rank int) []byte { return flat.Block(whole, rank, size) }
}

func Gather(ctx context.Context, x *collective.Context, dst, src []byte, root int) error {
	a := x.Comm().Shape().Gather(len(src))
	if relays(a) {
		return relayOf(x, a).gather(ctx, inbox{part: blocks(dst, len(src))}, src, root)
	}
	return flat.GatherBy(ctx, x.Everyone(), a, dst, src, root)
}

func Gatherv(ctx context.Context, x *collective.Context, dst func(rank int) []byte, src []byte, root int) error {
	a := x.Comm().Shape().Uneven()
	if relays(a) {
		return relayOf(x, a).gather(ctx, inbox{part: dst}, src, root)
	}
	return flat.GathervBy(ctx, x.Everyone(), a, dst, src, root)
}

func Scatter(ctx context.Context, x *collective.Context, dst, src []byte, root int) error {
	a := x.Comm().Shape().Scatter(len(dst))
	if relays(a) {
		return relayOf(x, a).scatter(ctx, inbox{part: func(int) []byte { return dst }}, blocks(src, len(dst)), root)
	}
	return flat.ScatterBy(ctx, x.Everyone(), a, dst, src, root)
}

func Scatterv(ctx context.Context, x *collective.Context, dst []byte, src func(rank int) []byte, root int) error {
	a := x.Comm().Shape().Uneven()
	if relays(a) {
		return relayOf(x, a).scatter(ctx, inbox{part: func(int) []byte { return dst }}, src, root)
	}
	return flat.ScattervBy(ctx, x.Everyone(), a, dst, src, root)
}

func Allgather(ctx context.Context, x *collective.Context, dst, src []byte) error {
	a := x.Comm().Shape().Allgather(len(src))
	if a == choose.TwoLevel {
		return allgatherByLevel(ctx, x, blocks(dst, len(src)), src)
	}
	return flat.AllgatherBy(ctx, x.Everyone(), a, dst, src)
}

func Allgatherv(ctx context.Context, x *collective.Context, dst func(rank int) []byte, src []byte) error {
	a := x.Comm().Shape().Allgatherv()
	if relays(a) {
		return relayOf(x, a).allgather(ctx, inbox{part: dst}, src)
	}
	return flat.AllgathervBy(ctx, x.Everyone(), a, dst, src)
}

func Alltoall(ctx context.Context, x *collective.Context, dst, src []byte) error {
	shape, size := x.Comm().Shape(), len(src)/x.Size()
	switch a := shape.Alltoall(size); {
	case a == choose.TwoLevel && !shape.SpeakersRelay(size):
		return carriedAlltoall(ctx, x, dst, src)
	case relays(a):
		return relayOf(x, a).alltoall(ctx, inbox{part: blocks(dst, size)}, blocks(src, size))
	default:
		return flat.AlltoallBy(ctx, x.Everyone(), a, dst, src)
	}
}

func Alltoallv(ctx context.Context, x *collective.Context, dst, src func(rank int) []byte) error {
	a := x.Comm().Shape().Alltoallv()
	if relays(a) {
		return relayOf(x, a).alltoall(ctx, inbox{part: dst}, src)
	}
	return flat.AlltoallvBy(ctx, x.Everyone(), a, dst, src)
}
