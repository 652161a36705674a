package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// uneven describes a call in which this rank hands over or takes these parts.
func uneven[T any](k *kind, root int, parts ...[]T) typed.Call {
	call := typed.Call{Kind: k, Type: datatype.Of[T](), Count: collective.NoCount, Root: root}
	for _, part := range parts {
		call.Bytes += len(sys.Bytes(part))
	}
	return call
}

// Gatherv puts rank i's src in the root's dst[i], which must be just as long.
// Sub-slices of one buffer give what MPI calls counts and displacements.
func Gatherv[T any](ctx context.Context, c *comm.Comm, dst [][]T, src []T, root int) error {
	call := uneven(gathervKind, root, src)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if x.Rank() == root {
			if err := checkGathered(x, dst, src); err != nil {
				return err
			}
		}
		return levels.Gatherv(ctx, x, func(rank int) []byte { return sys.Bytes(dst[rank]) }, sys.Bytes(src), root)
	})
}

// Allgatherv is [Gatherv] to every rank.
func Allgatherv[T any](ctx context.Context, c *comm.Comm, dst [][]T, src []T) error {
	call := uneven(allgathervKind, 0, src)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if err := checkGathered(x, dst, src); err != nil {
			return err
		}
		return levels.Allgatherv(ctx, x, func(rank int) []byte { return sys.Bytes(dst[rank]) }, sys.Bytes(src))
	})
}

// Scatterv puts the root's src[i] in rank i's dst, which must be just as long.
func Scatterv[T any](ctx context.Context, c *comm.Comm, dst []T, src [][]T, root int) error {
	call := uneven(scattervKind, root, dst)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if x.Rank() == root {
			if err := checkScattered(x, dst, src); err != nil {
				return err
			}
		}
		return levels.Scatterv(ctx, x, sys.Bytes(dst), func(rank int) []byte { return sys.Bytes(src[rank]) }, root)
	})
}

// Alltoallv sends src[i] to rank i, and puts what rank i sends in dst[i], which
// must be just as long.
func Alltoallv[T any](ctx context.Context, c *comm.Comm, dst, src [][]T) error {
	call := uneven(alltoallvKind, 0, src...)
	return call.Run(ctx, c, func(x *collective.Context) error {
		if err := checkExchanged(x, dst, src); err != nil {
			return err
		}
		return levels.Alltoallv(ctx, x,
			func(rank int) []byte { return sys.Bytes(dst[rank]) },
			func(rank int) []byte { return sys.Bytes(src[rank]) })
	})
}

// ReduceScatterv combines every rank's src[i], element by element, into rank i's dst.
// Src[i] must be as long as that dst on every rank, and rank i's own may be its dst.
func ReduceScatterv[T any](ctx context.Context, c *comm.Comm, dst []T, src [][]T, op Op[T]) error {
	r, call := op.reducer(), uneven(reduceScattervKind, 0, src...)
	call.Op, call.Count = r.Code, collective.CountOfParts(len(src), func(i int) int { return len(src[i]) })
	return call.Run(ctx, c, func(x *collective.Context) error {
		if err := checkReduced(x, dst, src); err != nil {
			return err
		}
		var op reduce.Op
		r.Bind(&op, call.Type)
		return levels.ReduceScatterv(ctx, x, sys.Bytes(dst), func(rank int) []byte { return sys.Bytes(src[rank]) }, &op)
	})
}
