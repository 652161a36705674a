package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/algo"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/typed"
)

// ReduceValue combines every rank's v. It returns the result at the root, and
// the zero value elsewhere.
func ReduceValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T], root int) (T, error) {
	return reduceValue(ctx, c, engine.ReduceValue, v, op.reducer(), root)
}

// AllreduceValue combines every rank's v, and returns the result on every rank.
func AllreduceValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, engine.AllreduceValue, v, op.reducer(), 0)
}

// ScanValue combines the v of every rank up to and including this one.
func ScanValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, engine.ScanValue, v, op.reducer(), 0)
}

// ExscanValue combines the v of every rank before this one. On rank 0 it
// returns the zero value.
func ExscanValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, engine.ExscanValue, v, op.reducer(), 0)
}

func reduceValue[T any](ctx context.Context, c *comm.Comm, kind engine.Kind, v T, r reduce.Reducer[T], root int) (T, error) {
	return runValue(c, typed.Call{Kind: kind, Op: r.Code, Root: root}, func(call valueCall[T]) (none T, _ error) {
		rank := call.g.Rank()
		wanted := !(kind == engine.ReduceValue && rank != root || kind == engine.ExscanValue && rank == 0)
		if !call.info.Plain {
			blob, err := call.reduceBlobs(ctx, kind, v, r.Combiner, root)
			if !wanted {
				return none, err
			}
			return call.unpack(blob, err)
		}
		var op reduce.Op
		r.Bind(&op, call.info)
		staged := call.stage(v)
		if !wanted {
			return none, typed.Reduce(ctx, call.g, kind, nil, staged, &op, root)
		}
		return call.unstage(staged, typed.Reduce(ctx, call.g, kind, staged, staged, &op, root))
	})
}

func (v valueCall[T]) reduceBlobs(ctx context.Context, kind engine.Kind, x T, op reduce.Combiner[T], root int) ([]byte, error) {
	blob, err := v.pack(x)
	if err != nil {
		return nil, err
	}
	combine := func(a, b []byte) ([]byte, error) {
		left, err := v.unpack(a, nil)
		right, err := v.unpack(b, err)
		if err != nil {
			return nil, err
		}
		return datatype.Pack(op.Combine(left, right), v.info)
	}
	if kind == engine.ScanValue || kind == engine.ExscanValue {
		return algo.ScanBlobs(ctx, v.g, blob, combine, kind == engine.ExscanValue)
	}
	if blob, err = algo.ReduceBlobs(ctx, v.g, blob, combine, root); err != nil || kind == engine.ReduceValue {
		return blob, err
	}
	return algo.BcastBlob(ctx, v.g, blob, root)
}
