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

// A valueCall is a value collective in progress. A plain value goes through
// the slice algorithms and any other through those for blobs. Results are
// always copies, even of a rank's own value.
type valueCall[T any] struct {
	g      *engine.Group
	info   *datatype.Info
	packed *int // the bytes that this rank has encoded; nil if the type is plain
}

// runValue runs body as a value collective, and returns the zero R with an error.
func runValue[T, R any](c *comm.Comm, call typed.Call, body func(valueCall[T]) (R, error)) (R, error) {
	var result, none R
	call.Type, call.Count = datatype.Of[T](), engine.NoCount
	err := call.Run(c, func(g *engine.Group) (err error) {
		if call.Type.Plain {
			if call.Bytes = call.Type.Size; call.Kind == engine.AlltoallValue {
				call.Bytes *= g.Size()
			}
			result, err = body(valueCall[T]{g, call.Type, nil})
			return err
		}
		var packed int // it escapes, which only an encoded value can afford
		result, err = body(valueCall[T]{g, call.Type, &packed})
		call.Bytes = packed
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// stage copies a plain value to the heap without allocating.
func (v valueCall[T]) stage(x T) []byte {
	staged := v.g.Scratch(algo.ValueScratch, v.info.Size)
	copy(staged, sys.BytesOf(&x))
	return staged
}

func (v valueCall[T]) unstage(staged []byte, err error) (x T, _ error) {
	copy(sys.BytesOf(&x), staged)
	return x, err
}

func (v valueCall[T]) pack(x T) ([]byte, error) {
	blob, err := datatype.Pack(x, v.info)
	*v.packed += len(blob)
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
	return runValue(c, typed.Call{Kind: engine.BcastValue, Root: root}, func(call valueCall[T]) (_ T, err error) {
		if call.info.Plain {
			staged := call.stage(v)
			return call.unstage(staged, algo.Bcast(ctx, call.g, staged, root))
		}
		var blob []byte
		if call.g.Rank() == root {
			if blob, err = call.pack(v); err != nil {
				return v, err
			}
		}
		return call.unpack(algo.BcastBlob(ctx, call.g, blob, root))
	})
}

// GatherValue returns every rank's v, in rank order, at the root, and nil elsewhere.
func GatherValue[T any](ctx context.Context, c *comm.Comm, v T, root int) ([]T, error) {
	return runValue(c, typed.Call{Kind: engine.GatherValue, Root: root}, func(call valueCall[T]) (all []T, _ error) {
		if call.info.Plain {
			if call.g.Rank() == root {
				all = make([]T, call.g.Size())
			}
			return all, algo.Gatherv(ctx, call.g, func(rank int) []byte { return blockOf(all, rank, 1) }, call.stage(v), root)
		}
		blob, err := call.pack(v)
		if err != nil {
			return nil, err
		}
		return call.unpackAll(algo.GatherBlobs(ctx, call.g, blob, root))
	})
}

// AllgatherValue returns every rank's v, in rank order, on every rank.
func AllgatherValue[T any](ctx context.Context, c *comm.Comm, v T) ([]T, error) {
	return runValue(c, typed.Call{Kind: engine.AllgatherValue}, func(call valueCall[T]) ([]T, error) {
		if call.info.Plain {
			all := make([]T, call.g.Size())
			return all, algo.Allgather(ctx, call.g, sys.Bytes(all), call.stage(v))
		}
		blob, err := call.pack(v)
		if err != nil {
			return nil, err
		}
		return call.unpackAll(algo.AllgatherBlobs(ctx, call.g, blob))
	})
}

// ScatterValue returns the root's vs[i] on rank i.
func ScatterValue[T any](ctx context.Context, c *comm.Comm, vs []T, root int) (T, error) {
	return runValue(c, typed.Call{Kind: engine.ScatterValue, Root: root}, func(call valueCall[T]) (none T, err error) {
		if call.g.Rank() != root {
			vs = nil
		} else if err := checkOneEach(call.g, "vs", len(vs)); err != nil {
			return none, err
		}
		if call.info.Plain {
			staged := call.stage(none)
			return call.unstage(staged, algo.Scatterv(ctx, call.g, staged, func(rank int) []byte { return blockOf(vs, rank, 1) }, root))
		}
		blobs, err := call.packAll(vs)
		if err != nil {
			return none, err
		}
		return call.unpack(algo.ScatterBlobs(ctx, call.g, blobs, root))
	})
}

// AlltoallValue sends vs[i] to rank i, and returns what each rank sent this one.
func AlltoallValue[T any](ctx context.Context, c *comm.Comm, vs []T) ([]T, error) {
	return runValue(c, typed.Call{Kind: engine.AlltoallValue}, func(call valueCall[T]) ([]T, error) {
		if err := checkOneEach(call.g, "vs", len(vs)); err != nil {
			return nil, err
		}
		if call.info.Plain {
			received := make([]T, len(vs))
			return received, algo.Alltoall(ctx, call.g, sys.Bytes(received), sys.Bytes(vs))
		}
		blobs, err := call.packAll(vs)
		if err != nil {
			return nil, err
		}
		return call.unpackAll(algo.AlltoallBlobs(ctx, call.g, blobs))
	})
}
