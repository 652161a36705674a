package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A valueCall is a value collective in progress. A plain value goes through
// the slice algorithms and any other through those for blobs. Results are
// always copies, even of a rank's own value.
type valueCall[T any] struct {
	*collective.Context
	info *datatype.Info
}

// runValue runs body as a value collective, and returns the zero R with an error.
func runValue[T, R any](ctx context.Context, c *comm.Comm, call typed.Call, body func(valueCall[T]) (R, error)) (R, error) {
	var result, none R
	call.Type, call.Count, call.Helper = datatype.Of[T](), collective.NoCount, collective.HelperOf(ctx)
	if call.Type.Plain { // else pack counts the bytes
		call.Bytes = call.Type.Size
	}
	err := call.Run(ctx, c, func(x *collective.Context) (err error) {
		result, err = body(valueCall[T]{x, call.Type})
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// stage copies a plain value to the heap without allocating.
func (v valueCall[T]) stage(x T) []byte {
	staged := v.Scratch(collective.Value, v.info.Size)
	copy(staged, sys.BytesOf(&x))
	return staged
}

func (v valueCall[T]) unstage(staged []byte, err error) (x T, _ error) {
	copy(sys.BytesOf(&x), staged)
	return x, err
}

func (v valueCall[T]) pack(x T) ([]byte, error) {
	blob, err := datatype.Pack(x, v.info)
	v.Bytes += len(blob)
	return blob, err
}

func (v valueCall[T]) packAll(xs []T) (blobs [][]byte, err error) {
	blobs = make([][]byte, len(xs))
	for i := 0; err == nil && i < len(xs); i++ {
		blobs[i], err = v.pack(xs[i])
	}
	return blobs, err
}

// unpack and unpackAll take an algorithm's results as they come.
func (v valueCall[T]) unpack(blob []byte, err error) (x T, _ error) {
	if err != nil {
		return x, err
	}
	return datatype.Unpack[T](blob, v.info)
}

func (v valueCall[T]) unpackAll(blobs [][]byte, err error) ([]T, error) {
	if blobs == nil {
		return nil, err
	}
	xs := make([]T, len(blobs))
	for i := 0; err == nil && i < len(xs); i++ {
		xs[i], err = v.unpack(blobs[i], nil)
	}
	return xs, err
}

// BcastValue returns the root's v on every rank.
func BcastValue[T any](ctx context.Context, c *comm.Comm, v T, root int) (T, error) {
	return runValue(ctx, c, typed.Call{Kind: bcastValueKind, Root: root}, func(call valueCall[T]) (_ T, err error) {
		if call.info.Plain {
			staged := call.stage(v)
			return call.unstage(staged, levels.Bcast(ctx, call.Context, staged, root))
		}
		var blob []byte
		if call.Rank() == root {
			if blob, err = call.pack(v); err != nil {
				return v, err
			}
		}
		return call.unpack(levels.BcastBlob(ctx, call.Context, blob, root))
	})
}

// GatherValue returns every rank's v, in rank order, at the root, and nil elsewhere.
func GatherValue[T any](ctx context.Context, c *comm.Comm, v T, root int) ([]T, error) {
	return runValue(ctx, c, typed.Call{Kind: gatherValueKind, Root: root}, func(call valueCall[T]) (all []T, _ error) {
		if call.info.Plain {
			if call.Rank() == root {
				all = make([]T, call.Size())
			}
			return all, levels.Gather(ctx, call.Context, sys.Bytes(all), call.stage(v), root)
		}
		blob, err := call.pack(v)
		if err != nil {
			return nil, err
		}
		return call.unpackAll(levels.GatherBlobs(ctx, call.Context, blob, root))
	})
}

// AllgatherValue returns every rank's v, in rank order, on every rank.
func AllgatherValue[T any](ctx context.Context, c *comm.Comm, v T) ([]T, error) {
	return runValue(ctx, c, typed.Call{Kind: allgatherValueKind}, func(call valueCall[T]) ([]T, error) {
		if call.info.Plain {
			all := make([]T, call.Size())
			return all, levels.Allgather(ctx, call.Context, sys.Bytes(all), call.stage(v))
		}
		blob, err := call.pack(v)
		if err != nil {
			return nil, err
		}
		return call.unpackAll(levels.AllgatherBlobs(ctx, call.Context, blob))
	})
}

// ScatterValue returns the root's vs[i] on rank i.
func ScatterValue[T any](ctx context.Context, c *comm.Comm, vs []T, root int) (T, error) {
	return runValue(ctx, c, typed.Call{Kind: scatterValueKind, Root: root}, func(call valueCall[T]) (none T, err error) {
		if call.Rank() != root {
			vs = nil
		} else if err := checkOneEach(call.Context, "vs", len(vs)); err != nil {
			return none, err
		}
		if call.info.Plain {
			staged := call.stage(none)
			return call.unstage(staged, levels.Scatter(ctx, call.Context, staged, sys.Bytes(vs), root))
		}
		blobs, err := call.packAll(vs)
		if err != nil {
			return none, err
		}
		return call.unpack(levels.ScatterBlobs(ctx, call.Context, blobs, root))
	})
}

// AlltoallValue sends vs[i] to rank i, and returns what each rank sent this one.
func AlltoallValue[T any](ctx context.Context, c *comm.Comm, vs []T) ([]T, error) {
	return runValue(ctx, c, typed.Call{Kind: alltoallValueKind}, func(call valueCall[T]) ([]T, error) {
		if err := checkOneEach(call.Context, "vs", len(vs)); err != nil {
			return nil, err
		}
		if call.info.Plain {
			call.Bytes *= len(vs)
			received := make([]T, len(vs))
			return received, levels.Alltoall(ctx, call.Context, sys.Bytes(received), sys.Bytes(vs))
		}
		blobs, err := call.packAll(vs)
		if err != nil {
			return nil, err
		}
		return call.unpackAll(levels.AlltoallBlobs(ctx, call.Context, blobs))
	})
}
