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

// uneven describes a call in which this rank hands over or takes these parts.
func uneven[T any](kind engine.Kind, root int, parts ...[]T) typed.Call {
	call := typed.Call{Kind: kind, Type: datatype.Of[T](), Count: engine.NoCount, Root: root}
	for _, part := range parts {
		call.Bytes += len(sys.Bytes(part))
	}
	return call
}

// Gatherv puts rank i's src in the root's dst[i], which must be just as long.
// Sub-slices of one buffer give what MPI calls counts and displacements.
func Gatherv[T any](ctx context.Context, c *comm.Comm, dst [][]T, src []T, root int) error {
	call := uneven(engine.Gatherv, root, src)
	return call.Run(c, func(g *engine.Group) error {
		if g.Rank() == root {
			if err := checkGathered(g, dst, src); err != nil {
				return err
			}
		}
		return algo.Gatherv(ctx, g, func(rank int) []byte { return sys.Bytes(dst[rank]) }, sys.Bytes(src), root)
	})
}

// Allgatherv is [Gatherv] to every rank.
func Allgatherv[T any](ctx context.Context, c *comm.Comm, dst [][]T, src []T) error {
	call := uneven(engine.Allgatherv, 0, src)
	return call.Run(c, func(g *engine.Group) error {
		if err := checkGathered(g, dst, src); err != nil {
			return err
		}
		return algo.Allgatherv(ctx, g, func(rank int) []byte { return sys.Bytes(dst[rank]) }, sys.Bytes(src))
	})
}

// Scatterv puts the root's src[i] in rank i's dst, which must be just as long.
func Scatterv[T any](ctx context.Context, c *comm.Comm, dst []T, src [][]T, root int) error {
	call := uneven(engine.Scatterv, root, dst)
	return call.Run(c, func(g *engine.Group) error {
		if g.Rank() == root {
			if err := checkScattered(g, dst, src); err != nil {
				return err
			}
		}
		return algo.Scatterv(ctx, g, sys.Bytes(dst), func(rank int) []byte { return sys.Bytes(src[rank]) }, root)
	})
}

// Alltoallv sends src[i] to rank i, and puts what rank i sends in dst[i], which
// must be just as long.
func Alltoallv[T any](ctx context.Context, c *comm.Comm, dst, src [][]T) error {
	call := uneven(engine.Alltoallv, 0, src...)
	return call.Run(c, func(g *engine.Group) error {
		if err := checkExchanged(g, dst, src); err != nil {
			return err
		}
		return algo.Alltoallv(ctx, g,
			func(rank int) []byte { return sys.Bytes(dst[rank]) },
			func(rank int) []byte { return sys.Bytes(src[rank]) })
	})
}
