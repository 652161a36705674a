package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// These are their namesakes in package flat, for every rank of a communicator.

func Barrier(ctx context.Context, x *collective.Context) error {
	if x.Comm().Shape().Barrier() == choose.TwoLevel {
		return stackOf(x, 0).barrierFrom(ctx, 0)
	}
	return flat.Barrier(ctx, x.Everyone())
}

func Bcast(ctx context.Context, x *collective.Context, buf []byte, root int) error {
	if x.Comm().OneStep(len(buf)) {
		return flat.SmallBcast(ctx, x.Everyone().Board, buf, root)
	}
	a := x.Comm().Shape().Bcast(len(buf))
	if a == choose.TwoLevel {
		return BcastByLevel(ctx, x, buf, root)
	}
	return flat.BcastBy(ctx, x.Everyone(), a, buf, root)
}

func Allreduce(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	if x.Comm().OneStep(max(len(src), op.Element)) {
		return flat.SmallReduce(ctx, x.Everyone(), dst, src, op, flat.All)
	}
	a := x.Comm().Shape().Allreduce(len(src), op)
	if a == choose.TwoLevel {
		return AllreduceByLevel(ctx, x, dst, src, op)
	}
	return flat.AllreduceBy(ctx, x.Everyone(), a, dst, src, op)
}

func Reduce(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op, root int) error {
	if x.Comm().OneStep(max(len(src), op.Element)) {
		return flat.SmallReduce(ctx, x.Everyone(), dst, src, op, root)
	}
	a := x.Comm().Shape().Reduce(len(src), op)
	if a == choose.TwoLevel {
		return reduceByLevel(ctx, x, dst, src, op, root)
	}
	return flat.ReduceBy(ctx, x.Everyone(), a, dst, src, op, root)
}

func Allgather(ctx context.Context, x *collective.Context, dst, src []byte) error {
	if x.Comm().Shape().Allgather(len(src)) == choose.TwoLevel {
		return allgatherByLevel(ctx, x, dst, src)
	}
	return flat.Allgather(ctx, x.Everyone(), dst, src)
}

// BcastBlob returns root's blob: bytes whose length only it knows.
func BcastBlob(ctx context.Context, x *collective.Context, blob []byte, root int) ([]byte, error) {
	size := int64(len(blob))
	if err := Bcast(ctx, x, sys.BytesOf(&size), root); err != nil {
		return nil, err
	}
	if x.Rank() != root {
		blob = make([]byte, size)
	}
	return blob, Bcast(ctx, x, blob, root)
}

// AllgatherBlobs returns everyone's blob.
func AllgatherBlobs(ctx context.Context, x *collective.Context, blob []byte) ([][]byte, error) {
	size, sizes := int64(len(blob)), make([]int64, x.Size())
	if err := Allgather(ctx, x, sys.Bytes(sizes), sys.BytesOf(&size)); err != nil {
		return nil, err
	}
	blobs := make([][]byte, x.Size())
	for rank := range blobs {
		blobs[rank] = make([]byte, sizes[rank])
	}
	return blobs, flat.Allgatherv(ctx, x.Everyone(), func(rank int) []byte { return blobs[rank] }, blob)
}
